"""How to learn."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from psllite._util.arrays import Floats
from psllite._util.checks import check_choice, check_count, check_range
from psllite.errors import OptionError
from psllite.evaluation.evaluators import Evaluation
from psllite.evaluation.scoring import Scored
from psllite.language import Rule
from psllite.learning.losses import LOSSES
from psllite.solvers import SolverOptions
from psllite.store import Store

# Each learner is the ``fit`` of the module with its name. The number is its default steps.
METHODS = {"gradient": 40, "perceptron": 40, "search": 200, "em": 500, "pseudolikelihood": 100}
# These read the rules as a distribution over 0/1 values, so their predictions are marginals.
BOOLEAN_METHODS = ("em", "pseudolikelihood")


@dataclass(frozen=True, kw_only=True)
class Options(SolverOptions):
    """Checked when made. `Model.learn` says what they mean, and has the learners' defaults."""

    method: str
    loss: str | Callable[[Floats, Floats], float] | None
    evaluations: Iterable[Evaluation] | Evaluation | None
    steps: int | None
    regularization: float
    seed: int
    validation: Store | float | None = None
    start: tuple[Rule, ...] | None = None

    def __post_init__(self) -> None:
        check_choice("learning method", self.method, METHODS)
        if self.loss is not None and self.method not in ("gradient", "search"):
            raise OptionError(
                f"the {self.method} method takes no loss; use the gradient method to choose one"
            )
        if callable(self.loss) and self.method != "search":
            raise OptionError("only the search method takes a function as its loss")
        if self.loss is not None and not callable(self.loss):
            check_choice("loss", self.loss, LOSSES)
        if self.start is not None and self.method != "em":
            raise OptionError("only the em method takes a start")
        if not isinstance(self.evaluations, Iterable | Evaluation | None):
            raise OptionError(f"evaluations must be a list of Evaluation, not {self.evaluations!r}")
        share = isinstance(self.validation, Real) and 0 < float(self.validation) < 1
        if not (share or isinstance(self.validation, Store | None)):
            raise OptionError(
                "validation must be a Store, or the share of the truth to hold out, between 0 and "
                f"1; not {self.validation!r:.80}"
            )
        check_count("steps", self.most_steps)
        check_count("seed", self.seed, 0)
        check_range("regularization", self.regularization, 0)
        super().__post_init__()

    @property
    def most_steps(self) -> int:
        return METHODS[self.method] if self.steps is None else self.steps

    def error(self, goals: list[Scored], values: Floats) -> float:
        """The goals' mean loss if one is chosen, and else their mean error by their metrics."""
        errors = []
        for goal in goals:
            if callable(self.loss):
                errors.append(_as_number(self.loss(goal.truth, goal.pick(values)), goal.name))
            elif self.loss is not None:
                errors.append(LOSSES[self.loss](goal, goal.pick(values))[0])
            else:
                errors.append(goal.error(values))
        return float(np.mean(errors))


def _as_number(loss: Any, predicate: str) -> float:
    try:
        number = float(loss)
    except (TypeError, ValueError):
        number = math.nan
    if math.isnan(number):
        raise OptionError(
            f"the loss function must return one number, but gave {loss!r:.80} for {predicate}"
        )
    return number
