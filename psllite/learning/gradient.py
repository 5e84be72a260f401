"""The default learner: a supervised loss, differentiated through the optimum."""

import numpy as np

from psllite._util.arrays import Floats
from psllite._util.diagnostics import warn
from psllite.learning import losses
from psllite.learning.descent import TINY, Step, descend
from psllite.learning.sensitivity import NotConvergedError, Sensitivity
from psllite.learning.training import Training


def fit(training: Training) -> None:
    weights, goals, chosen = training.weights, training.goals, training.options.loss
    names = [str(chosen or losses.suited_to(goal)) for goal in goals]
    examples = np.array([losses.evidence(*pair) for pair in zip(goals, names, strict=True)])
    sensitivity = Sensitivity(weights.problem(weights.given))
    errors = []

    def objective(current: Floats) -> Step:
        """The geometric mean of the predicates' losses, which differ in scale."""
        problem = weights.problem(current)
        solution = training.solve(problem)
        total, slope = 1.0, np.zeros(problem.size)
        for goal, name, share in zip(goals, names, examples / examples.sum(), strict=True):
            loss, gradient = losses.LOSSES[name](goal, goal.pick(solution.values))
            total *= (loss + TINY) ** share
            slope[goal.columns] += share * gradient[: len(goal.columns)] / (loss + TINY)
        errors.append(np.array([goal.error(solution.values) for goal in goals]))
        return Step(
            float(total),
            solution.values,
            lambda: weights.collect(sensitivity(problem, solution, slope).log_weights),
        )

    try:
        descend(training, objective, examples.sum())
    except NotConvergedError as error:
        warn(
            "no-gradient",
            f"learning stopped at step {len(training.history) - 1}, with the best weights so far: "
            f"{error}; the perceptron and search methods need no such solve",
        )
    finally:
        # A loss of our choosing only stands in for the metric, so the metric has the last word.
        unchecked = chosen is None and training.validation is None and training.best_step
        if unchecked and np.all(errors[training.best_step] > 1.01 * errors[0]):
            _keep_given(training)


def _keep_given(training: Training) -> None:
    metrics = " and ".join(f"{g.evaluation.main_metric} of {g.name}" for g in training.goals)
    warn(
        "weights-kept",
        f"the given weights are kept: the learned ones had a worse {metrics} on the training "
        "data; the search method optimises a metric directly",
    )
    training.best = training.weights.given
    training.history.append(training.history[0])
