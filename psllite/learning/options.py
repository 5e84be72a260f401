"""How to learn."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from psllite._util.arrays import Floats
from psllite._util.checks import check_choice, check_count, check_range
from psllite.errors import OptionError
from psllite.evaluation.evaluators import Evaluation
from psllite.learning.losses import LOSSES
from psllite.solvers import SolverOptions

# Each learner is the ``fit`` of the module with its name. The number is its default steps.
METHODS = {"gradient": 40, "perceptron": 40, "search": 200}


@dataclass(frozen=True, kw_only=True)
class Options(SolverOptions):
    """Checked when made. `Model.learn` says what they mean, and has the learners' defaults."""

    method: str
    loss: str | Callable[[Floats, Floats], float] | None
    evaluations: Iterable[Evaluation] | Evaluation | None
    steps: int | None
    regularization: float
    seed: int

    def __post_init__(self) -> None:
        check_choice("learning method", self.method, METHODS)
        if self.loss is not None and self.method == "perceptron":
            raise OptionError("the perceptron takes no loss; use the gradient method to choose one")
        if callable(self.loss) and self.method != "search":
            raise OptionError("only the search method takes a function as its loss")
        if self.loss is not None and not callable(self.loss):
            check_choice("loss", self.loss, LOSSES)
        if not isinstance(self.evaluations, Iterable | Evaluation | None):
            raise OptionError(f"evaluations must be a list of Evaluation, not {self.evaluations!r}")
        check_count("steps", self.most_steps)
        check_count("seed", self.seed, 0)
        check_range("regularization", self.regularization, 0)
        super().__post_init__()

    @property
    def most_steps(self) -> int:
        return METHODS[self.method] if self.steps is None else self.steps
