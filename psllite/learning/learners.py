"""The one way in to every learner."""

from __future__ import annotations

import importlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from psllite._util.arrays import Floats
from psllite._util.diagnostics import warn
from psllite._util.progress import Progress, silent
from psllite.errors import DataError
from psllite.evaluation.evaluators import Evaluation
from psllite.evaluation.scoring import Scored, default_evaluations, select
from psllite.language import Program
from psllite.learning.inference import WarmSolver
from psllite.learning.losses import can_rank
from psllite.learning.options import Options
from psllite.learning.training import Training
from psllite.learning.weights import Weights

if TYPE_CHECKING:
    from psllite.grounding import Potentials


@dataclass(frozen=True)
class Learned:
    """``history`` is the training loss at the given weights, and then after each step."""

    program: Program
    history: tuple[float, ...]


def learn(potentials: Potentials, options: Options, progress: Progress = silent) -> Learned:
    """Fit the weights to the truth of the targets."""
    truth = potentials.truth()
    goals = _goals(potentials, truth, options.evaluations)
    if not goals:
        raise DataError("cannot learn: no target has a truth value")
    for goal in goals:
        if options.loss == "ranking" and not can_rank(goal):
            raise DataError(
                f"the ranking loss needs both true and false atoms in the truth of {goal.name}"
            )
    weights = Weights(potentials)
    if not weights.learnable.any():
        warn(
            "nothing-to-learn",
            "there is nothing to learn: every rule is hard, frozen or without ground rules",
        )
        return Learned(potentials.program, ())
    solve = WarmSolver(options)
    training = Training(weights, goals, truth, solve, options, progress)
    best, history = importlib.import_module(f"psllite.learning.{options.method}").fit(training)
    if solve.unfinished:
        warn(
            "iteration-limit",
            f"{solve.unfinished} of the {solve.solves} solves stopped at the iteration limit, "
            "so the learned weights may be rough",
        )
    return Learned(weights.program(best), tuple(history))


def _goals(
    potentials: Potentials, truth: Floats, evaluations: Iterable[Evaluation] | Evaluation | None
) -> list[Scored]:
    """The primary evaluations, or else the first for each predicate whose targets have truth."""
    given = [evaluations] if isinstance(evaluations, Evaluation | str) else [*(evaluations or ())]
    asked = select(potentials, truth, given)
    for name in dict.fromkeys(evaluation.predicate for evaluation in given):
        if not len(potentials.store.relations[name.upper()].atoms("truth")):
            warn("no-truth", f"{name} has no truth, so learning cannot follow its evaluation")
    asked = [scored for scored in asked if len(scored.columns)]
    if primary := [scored for scored in asked if scored.evaluation.primary]:
        return primary
    goals: dict[str, Scored] = {}
    for scored in asked:
        goals.setdefault(scored.name.upper(), scored)
    for evaluation in default_evaluations(potentials, truth):
        if evaluation.predicate not in goals:
            goals[evaluation.predicate] = select(potentials, truth, evaluation)[0]
    return list(goals.values())
