"""How a predicate's inferred values are scored against its truth."""

from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real

from psllite._util.checks import check_choice, checked_fields
from psllite.errors import OptionError

# The first metric of each evaluator is the one that learners follow unless another is named.
METRICS = {
    "continuous": ("mse", "mae", "rmse"),
    "discrete": (
        "f1",
        "accuracy",
        "positive_precision",
        "positive_recall",
        "negative_precision",
        "negative_recall",
    ),
    "auc": ("auroc", "positive_auprc", "negative_auprc"),
    "categorical": ("categorical_accuracy",),
}


@checked_fields
@dataclass(frozen=True)
class Evaluation:
    """Score the targets of ``predicate`` that have truth.

    ``evaluator`` is ``continuous``, ``discrete``, ``auc`` or ``categorical``. ``threshold`` splits
    the classes for ``discrete`` (≥) and ``auc`` (>); ``category_indexes`` marks the arguments that
    name a category. Learners follow ``metric`` (by default the evaluator's first), of the
    ``primary`` evaluation if there is one. ``close_truth`` also scores targets without truth, as 0,
    and ``include_observed`` scores observations that have truth.
    """

    predicate: str
    evaluator: str = "continuous"
    _: KW_ONLY
    threshold: float = 0.5
    category_indexes: tuple[int, ...] = (-1,)
    metric: str | None = None
    primary: bool = False
    close_truth: bool = False
    include_observed: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.predicate, str):
            raise OptionError(f"an evaluation needs a predicate's name, not {self.predicate!r}")
        check_choice("evaluator", self.evaluator, METRICS)
        if self.evaluator == "categorical" and self.metric == "accuracy":
            object.__setattr__(self, "metric", "categorical_accuracy")
        if self.metric is not None:
            check_choice(f"{self.evaluator} metric", self.metric, METRICS[self.evaluator])
        if not isinstance(self.threshold, Real) or not 0 <= self.threshold <= 1:
            raise OptionError(
                f"the threshold for {self.predicate} must lie in [0, 1], not {self.threshold!r}"
            )
        given: object = self.category_indexes
        indexes = tuple(given) if isinstance(given, tuple | list) else (given,)
        if not indexes or not all(isinstance(index, Integral) for index in indexes):
            raise OptionError(
                f"the category indexes for {self.predicate} must be argument positions, "
                f"not {given!r}"
            )
        object.__setattr__(self, "category_indexes", tuple(map(int, indexes)))

    @property
    def main_metric(self) -> str:
        """The metric that learners follow."""
        return self.metric or METRICS[self.evaluator][0]
