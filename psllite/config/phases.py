"""Runs a config's learn and infer phases, for `load`, the commands and the pslpython API alike."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import IO, Any

from psllite._util.atomic import write_atomically
from psllite._util.checks import checked_keywords
from psllite._util.diagnostics import warn
from psllite._util.progress import Progress, silent
from psllite.answers.result import Result
from psllite.config.loading import ModelFiles, Setup
from psllite.config.options import EVALUATORS
from psllite.errors import OptionError
from psllite.evaluation import Evaluation
from psllite.grounding import Potentials
from psllite.language import Rule
from psllite.model import Model
from psllite.store import Store

# The labels of each evaluator's metrics in LINQS PSL's log.
_LOGGED = {
    "continuous": {"mae": "MAE", "mse": "MSE", "rmse": "RMSE"},
    "discrete": {
        "accuracy": "Accuracy",
        "f1": "F1",
        "positive_precision": "Positive Class Precision",
        "positive_recall": "Positive Class Recall",
        "negative_precision": "Negative Class Precision",
        "negative_recall": "Negative Class Recall",
    },
    "auc": {
        "auroc": "AUROC",
        "positive_auprc": "Positive Class AUPRC",
        "negative_auprc": "Negative Class AUPRC",
    },
    "categorical": {"categorical_accuracy": "Categorical Accuracy"},
}
_Path = str | PathLike[str]


class Phases:
    """Calls the library as the options of ``files`` ask.

    The keywords of a method win over those options, unless they are None. ``evaluators`` score
    every open predicate that has truth, and ``fill`` adds data that the files do not hold.
    """

    def __init__(
        self,
        files: ModelFiles,
        evaluators: Sequence[str] = (),
        fill: Callable[[Store], None] | None = None,
    ) -> None:
        self.files, self._evaluators, self._fill = files, evaluators, fill
        self.progress: Progress = silent

    def load(self, phase: str = "infer", learned: Iterable[Rule] | None = None) -> Setup:
        setup = self.files.load(phase, learned=learned, progress=self.progress)
        if self._fill is not None:
            self._fill(self.store(setup))
        added = self._for_all_truth(setup, phase, self._evaluators)
        if self._evaluators and not added:
            raise OptionError("--eval needs truth for a predicate that is inferred")
        options = setup.options
        if phase == "learn" and options.learner_evaluator and not setup.evaluations:
            followed = self._for_all_truth(setup, phase, [options.learner_evaluator])
            wanted = (options.learner_predicate or "").upper()
            added = [one for one in followed if one.predicate.upper() == wanted] or followed
        return replace(setup, evaluations=(*setup.evaluations, *added))

    def _for_all_truth(self, setup: Setup, phase: str, names: Sequence[str]) -> list[Evaluation]:
        return [
            self.files.evaluation(relation.name, evaluator, phase)
            for evaluator in names
            for relation in self.store(setup).relations.values()
            if relation.open and len(relation.atoms("truth"))
        ]

    def store(self, setup: Setup) -> Store:
        if setup.store is None:
            raise OptionError(
                f"{self.files.name} has rules but no data; give --data a .data file, "
                "a saved store or a folder of tables"
            )
        return setup.store

    def ground(self, setup: Setup, **asked: Any) -> Potentials:
        return self.model(setup).ground(self.store(setup), **self.grounding(setup, asked))

    def infer(self, setup: Setup, **asked: Any) -> Result:
        return self.model(setup).infer(self.store(setup), **self.solving(setup, asked))

    def learn(self, setup: Setup, **asked: Any) -> Model:
        return self.model(setup).learn(self.store(setup), **self.learning(setup, asked))

    def model(self, setup: Setup) -> Model:
        if setup.inputs:
            name = next(iter(setup.inputs))
            outputs = [one.name for one in self.store(setup).relations.values() if one.open]
            raise OptionError(
                f"{name} is a neural predicate, so its network is given in Python:\n"
                f"    setup = psllite.config.load({self.files.name!r})\n"
                "    model = psllite.Model(setup.rules)\n"
                "    layer = psllite.torch.Layer(model, setup.store, "
                f"inputs={list(setup.inputs)}, outputs={outputs})\n"
                f"    features = torch.from_numpy(setup.inputs[{name!r}])\n"
                f"    values = layer({name}=network(features).flatten())"
            )
        return Model(setup.program.rules)

    def grounding(self, setup: Setup, asked: Mapping[str, Any]) -> dict[str, Any]:
        """The keywords of a call that grounds."""
        given = {name: value for name, value in asked.items() if value is not None}
        return {"unlisted": setup.options.unlisted, "progress": self.progress} | given

    def solving(self, setup: Setup, asked: Mapping[str, Any]) -> dict[str, Any]:
        own = {"solver": setup.options.solver, "max_iterations": setup.options.max_iterations}
        return own | self.grounding(setup, asked)

    def learning(self, setup: Setup, asked: Mapping[str, Any]) -> dict[str, Any]:
        from psllite.learning import METHODS

        options = setup.options
        own = {"method": options.learner, "seed": options.seed, "evaluations": setup.evaluations}
        if asked.get("method") in (None, options.learner):
            own |= {"loss": options.loss, "steps": options.steps}
        if asked.get("validation") is None:
            own["validation"] = self.files.validation_store(setup, self.progress)
        method = asked.get("method") or options.learner
        if method in METHODS and METHODS[method].boolean:  # The config's solver is for inference.
            return own | self.grounding(setup, asked)
        return own | self.solving(setup, asked)


def write_outputs(setup: Setup, result: Result, console: IO[str]) -> None:
    """The ground rules and the files of values, where the options ask for them."""
    options = setup.options
    if options.print_ground_rules or options.ground_rules_path:
        from psllite.analysis.ground_rules import write_ground_rules

        if left_out := result.potentials.omission:
            warn("lazy-rows", f"{left_out} To list them all, pass --lazy never.")
        with opened(options.ground_rules_path, console) as file:
            write_ground_rules(result.potentials, file)
    if options.results_folder is not None and result.status != "infeasible":
        result.save(options.results_folder)


def opened(path: Path | str | None, console: IO[str]) -> AbstractContextManager[IO[str]]:
    return write_atomically(path) if path else nullcontext(console)


def evaluation_lines(
    scores: Mapping[str, Mapping[str, float]], evaluations: Iterable[Evaluation], *, legacy: bool
) -> Iterator[str]:
    """What LINQS PSL logs for each evaluation, which scripts search for. ``legacy`` is before 2.4.

    ``scores`` are those of `Result.evaluate` for these evaluations.
    """
    by_key = {name.upper(): metrics for name, metrics in scores.items()}
    seen: list[tuple[str, str]] = []
    for evaluation in evaluations:
        key, labels = evaluation.predicate.upper(), _LOGGED[evaluation.evaluator]
        evaluator = next(name for name, kind in EVALUATORS.items() if kind == evaluation.evaluator)
        seen.append((key, evaluator))
        suffix = f"#{repeats}" if (repeats := seen.count(seen[-1])) > 1 else ""
        metrics = by_key.get(key, {})
        if all(metric + suffix in metrics for metric in labels):
            text = ", ".join(f"{label}: {metrics[m + suffix]:f}" for m, label in labels.items())
            about = (
                f" for {key}" if legacy else f": Evaluator: {evaluator}, Predicate: {key}, Results"
            )
            yield f"Evaluation results{about} -- {text}"


@dataclass(frozen=True)
class Loaded(Setup):
    """A phase that can be run as its options ask. A keyword of `Model`'s wins over them."""

    _phases: Phases
    _phase: str

    @property
    def rules(self) -> tuple[Rule, ...]:
        if names := self._phases.files.deciding_options(self._phase):
            warn(
                "unused-option",
                f"a model made from these rules does not know the config's {', '.join(names)}; "
                f"setup.{self._phase}() follows every option",
            )
        return super().rules

    def infer(self, **keywords: Any) -> Result:
        return self._phases.infer(self, **keywords)

    def learn(self, **keywords: Any) -> Model:
        return self._phases.learn(self, **keywords)


@checked_keywords
def load(
    model: _Path | Mapping[str, Any],
    *,
    data: _Path | None = None,
    rules: _Path | None = None,
    phase: str = "infer",
    options: Mapping[str, Any] | None = None,
    reading: Mapping[str, Any] | None = None,
    base: _Path = ".",
    progress: Progress = silent,
) -> Loaded:
    """One phase of a model; see `ModelFiles`. The store is None if the model names no data."""
    files = ModelFiles(model, data=data, rules=rules, options=options, reading=reading, base=base)
    phases = Phases(files)
    phases.progress = progress
    return Loaded(**vars(phases.load(phase)), _phases=phases, _phase=phase)
