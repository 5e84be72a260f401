"""The arguments that the commands share: a model, its data, and how to ground and solve it."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from psllite.errors import OptionError
from psllite.progress import Progress

if TYPE_CHECKING:
    from psllite.config import Setup
    from psllite.grounding import Potentials
    from psllite.result import Result
    from psllite.store import Store

_PATH = click.Path(path_type=Path)
_READING = ("separator", "header", "skip_rows", "decimal", "encoding", "quoted")

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def together(*decorators: Decorator) -> Decorator:
    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


model_options = together(
    click.argument("model", type=_PATH),
    click.option("--data", type=_PATH, help="A .data file, a saved store or a folder of tables."),
    click.option("--rules", type=_PATH, help="A .psl file that replaces MODEL's rules."),
    click.option(
        "--unlisted",
        type=click.Choice(["error", "add", "drop"]),
        help="For an open atom that is not listed: fail, add it as a target, or drop the rule.",
    ),
    click.option("--memory-limit", metavar="SIZE", help="Refuse a grounding past this, as in 4GB."),
    click.option("--separator", help="Tables: tab, comma, semicolon, pipe, space or a character."),
    click.option("--header/--no-header", default=None, help="Tables: is the first row a header?"),
    click.option("--skip-rows", type=click.IntRange(0), help="Tables: lines to pass over first."),
    click.option("--decimal", type=click.Choice([".", ","]), help="Tables: the decimal mark."),
    click.option("--encoding", help="Tables: the text encoding, as in cp1250."),
    click.option("--quoted/--no-quoted", default=None, help="Tables: do quotes wrap the cells?"),
)

solver_options = together(
    click.option("--solver", metavar="NAME", help="auto (the default), admm, lbfgs or osqp."),
    click.option("--tolerance", type=float, default=1e-4, help="The relative gap to prove [1e-4]."),
    click.option("--max-iterations", type=click.IntRange(1), help="When to give up."),
)


@dataclass
class Job:
    """A command's shared arguments, as click gives them. A flag wins over the config's option."""

    flags: dict[str, Any]
    progress: Progress
    seconds: dict[str, float] = field(default_factory=dict)

    def load(self, phase: str = "infer") -> Setup:
        from psllite.config import load

        began = time.perf_counter()
        setup = load(
            self.flags["model"],
            data=self.flags["data"],
            rules=self.flags["rules"],
            phase=phase,
            reading={name: self.flags[name] for name in _READING},
            progress=self.progress,
        )
        self.seconds["load"] = time.perf_counter() - began
        return setup

    def store(self, setup: Setup) -> Store:
        if setup.store is None:
            raise OptionError(
                f"{self.flags['model']} has rules but no data; give --data a .data file, "
                "a saved store or a folder of tables"
            )
        return setup.store

    def grounding(self, setup: Setup) -> dict[str, Any]:
        """The keyword arguments of `Model.ground`."""
        return {
            "unlisted": self.flags.get("unlisted") or setup.options.unlisted,
            "memory_limit": self.flags.get("memory_limit"),
            "progress": self.progress,
        }

    def solving(self, setup: Setup) -> dict[str, Any]:
        """The keyword arguments that `Model.infer` and `Model.learn` add."""
        return {
            "solver": self.flags.get("solver") or setup.options.solver,
            "tolerance": self.flags.get("tolerance", 1e-4),
            "max_iterations": self.flags.get("max_iterations") or setup.options.max_iterations,
        }

    def ground(self, setup: Setup) -> Potentials:
        from psllite.model import Model

        began = time.perf_counter()
        potentials = Model(setup.program.rules).ground(self.store(setup), **self.grounding(setup))
        self.seconds["ground"] = time.perf_counter() - began
        return potentials

    def infer(self, setup: Setup) -> Result:
        from psllite.model import Model

        options = self.grounding(setup) | self.solving(setup)
        result = Model(setup.program.rules).infer(self.store(setup), **options)
        self.seconds |= result.seconds
        return result
