"""From the shared flags to the library's calls."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from psllite._util.progress import Progress, silent
from psllite.cli.output import progress_bar
from psllite.cli.paths import check_distinct
from psllite.errors import OptionError

if TYPE_CHECKING:
    from psllite.config import Setup
    from psllite.grounding import Potentials
    from psllite.language import Rule
    from psllite.model import Model
    from psllite.result import Result
    from psllite.store import Store


class Job:
    """A model's files and a command's ``flags``, which win over the config's options.

    ``outputs`` are the paths that the command will write, and ``options`` are LINQS PSL's.
    """

    def __init__(
        self,
        flags: dict[str, Any],
        outputs: Iterable[Path | str | None] = (),
        options: Mapping[str, Any] | None = None,
    ) -> None:
        from psllite.config import ModelFiles
        from psllite.store.options import TEXT_OPTIONS

        check_distinct([flags["model"], flags["data"], flags["rules"]], outputs)
        self.flags = flags
        self.progress: Progress = silent
        self.seconds: dict[str, float] = {}
        with self.timing("load"):
            self.files = ModelFiles(
                flags["model"],
                data=flags["data"],
                rules=flags["rules"],
                options=options,
                reading={name: flags[name] for name in TEXT_OPTIONS},
            )

    @contextmanager
    def working(self) -> Iterator[None]:
        """Show progress. Print nothing inside, or it mixes with the bar."""
        with progress_bar() as self.progress:
            yield

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self.seconds[stage] = self.seconds.get(stage, 0.0) + time.perf_counter() - began

    def load(self, phase: str = "infer", learned: Iterable[Rule] | None = None) -> Setup:
        with self.timing("load"):
            return self.files.load(phase, learned=learned, progress=self.progress)

    def store(self, setup: Setup) -> Store:
        if setup.store is None:
            raise OptionError(
                f"{self.flags['model']} has rules but no data; give --data a .data file, "
                "a saved store or a folder of tables"
            )
        return setup.store

    def ground(self, setup: Setup) -> Potentials:
        model = _model(setup)
        with self.timing("ground"):
            return model.ground(self.store(setup), **self._grounding(setup))

    def infer(self, setup: Setup) -> Result:
        result = _model(setup).infer(self.store(setup), **self._solving(setup))
        self.seconds |= result.seconds
        return result

    def learn(self, setup: Setup) -> Model:
        options, model = setup.options, _model(setup)
        asked: dict[str, Any] = {"method": options.learner, "seed": options.seed}
        if self.flags.get("method") in (None, options.learner):
            asked |= {"loss": options.loss, "steps": options.steps}
        names = ("method", "loss", "steps", "regularization", "seed")
        asked |= {name: self.flags[name] for name in names if self.flags.get(name) is not None}
        with self.timing("learn"):
            return model.learn(
                self.store(setup), evaluations=setup.evaluations, **asked, **self._solving(setup)
            )

    def _grounding(self, setup: Setup) -> dict[str, Any]:
        return {
            "unlisted": self.flags["unlisted"] or setup.options.unlisted,
            "memory_limit": self.flags["memory_limit"],
            "progress": self.progress,
        }

    def _solving(self, setup: Setup) -> dict[str, Any]:
        return self._grounding(setup) | {
            "solver": self.flags["solver"] or setup.options.solver,
            "tolerance": self.flags["tolerance"],
            "max_iterations": self.flags["max_iterations"] or setup.options.max_iterations,
        }


def _model(setup: Setup) -> Model:
    from psllite.model import Model

    return Model(setup.rules)
