"""The one way in to every learner."""

from __future__ import annotations

import importlib
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import TYPE_CHECKING

from psllite.analysis.evaluation import Scored, default_evaluations, select
from psllite.arrays import Floats
from psllite.config.evaluation import Evaluation
from psllite.errors import DataError, OptionError, check_choice, warn
from psllite.language import Program
from psllite.learning.inference import WarmSolver
from psllite.learning.losses import LOSSES, can_rank
from psllite.learning.training import Training
from psllite.learning.weights import Weights
from psllite.progress import Progress, silent

if TYPE_CHECKING:
    from psllite.grounding import Potentials

# Each learner is the ``fit`` of the module with its name. The number is its default steps.
METHODS = {"gradient": 40, "perceptron": 40, "search": 200}


@dataclass(frozen=True)
class Learned:
    """``history`` is the training loss at the given weights, and then after each step."""

    program: Program
    history: tuple[float, ...]


def learn(
    potentials: Potentials,
    *,
    method: str = "gradient",
    loss: str | Callable[[Floats, Floats], float] | None = None,
    evaluations: Iterable[Evaluation] | Evaluation | None = None,
    steps: int | None = None,
    regularization: float = 1.0,
    seed: int = 0,
    solver: str = "auto",
    tolerance: float = 1e-4,
    max_iterations: int | None = None,
    progress: Progress = silent,
) -> Learned:
    """Fit the weights to the truth of the targets. Targets without truth are latent.

    ``loss`` is ``squared``, ``cross-entropy`` or ``ranking``; by default it suits ``evaluations``.
    ``search`` also takes a function ``loss(truth, values)``. ``regularization`` scales the pull of
    the other two methods towards the given weights, and of a constant's weight towards its rule's.
    """
    _check_options(method, loss, steps, regularization, seed)
    truth = potentials.truth()
    goals = _goals(potentials, truth, evaluations)
    if not goals:
        raise DataError("cannot learn: no target has a truth value")
    for goal in goals:
        if loss == "ranking" and not can_rank(goal):
            raise DataError(
                f"the ranking loss needs both true and false atoms in the truth of {goal.name}"
            )
    weights = Weights(potentials)
    if not weights.learnable.any():
        warn("there is nothing to learn: every rule is hard, frozen or without ground rules")
        return Learned(potentials.program, ())
    solve = WarmSolver(solver, tolerance, max_iterations)
    steps = METHODS[method] if steps is None else steps
    training = Training(weights, goals, truth, solve, loss, steps, regularization, seed, progress)
    best, history = importlib.import_module(f"psllite.learning.{method}").fit(training)
    if solve.unfinished:
        warn(
            f"{solve.unfinished} of the {solve.solves} solves stopped at the iteration limit, "
            "so the learned weights may be rough"
        )
    return Learned(weights.program(best), tuple(history))


def _check_options(
    method: str, loss: object, steps: object, regularization: object, seed: object
) -> None:
    check_choice("learning method", method, METHODS)
    if loss is not None and method == "perceptron":
        raise OptionError("the perceptron takes no loss; use the gradient method to choose one")
    if callable(loss) and method != "search":
        raise OptionError("only the search method takes a function as its loss")
    if loss is not None and not callable(loss):
        check_choice("loss", loss, LOSSES)
    if steps is not None and (not isinstance(steps, Integral) or int(steps) < 1):
        raise OptionError(f"steps must be a whole number of at least 1, not {steps!r}")
    if not isinstance(seed, Integral) or int(seed) < 0:
        raise OptionError(f"seed must be a whole number of at least 0, not {seed!r}")
    if not isinstance(regularization, Real) or not 0 <= float(regularization) < math.inf:
        raise OptionError(f"regularization must be a number of at least 0, not {regularization!r}")


def _goals(
    potentials: Potentials, truth: Floats, evaluations: Iterable[Evaluation] | Evaluation | None
) -> list[Scored]:
    """The primary evaluations, or else the first for each predicate whose targets have truth."""
    asked = select(potentials, truth, evaluations or ())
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
