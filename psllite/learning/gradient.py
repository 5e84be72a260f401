"""The default learner: a supervised loss, differentiated through the optimum."""

import numpy as np

from psllite._util.arrays import Floats
from psllite._util.diagnostics import warn
from psllite.learning import losses
from psllite.learning.sensitivity import Sensitivity
from psllite.learning.training import TINY, Training, descend


def fit(training: Training) -> tuple[Floats, list[float]]:
    weights, goals, chosen = training.weights, training.goals, training.options.loss
    names = [str(chosen or losses.suited_to(goal)) for goal in goals]
    examples = np.array([losses.evidence(*pair) for pair in zip(goals, names, strict=True)])
    sensitivity = Sensitivity(weights.problem(weights.given))

    def objective(current: Floats) -> tuple[float, Floats]:
        """The geometric mean of the predicates' losses, which differ in scale."""
        problem = weights.problem(current)
        solution = training.solve(problem)
        total, slope = 1.0, np.zeros(problem.size)
        for goal, name, share in zip(goals, names, examples / examples.sum(), strict=True):
            loss, gradient = losses.LOSSES[name](goal, goal.pick(solution.values))
            total *= (loss + TINY) ** share
            slope[goal.columns] += share * gradient[: len(goal.columns)] / (loss + TINY)
        return float(total), weights.collect(sensitivity(problem, solution, slope))

    def errors(current: Floats) -> Floats:
        values = training.solve(weights.problem(current)).values
        return np.array([goal.error(values) for goal in goals])

    before = errors(weights.given)
    best, history = descend(training, objective, examples.sum())
    # A loss of our choosing only stands in for the metric, so the metric has the last word.
    if chosen is None and best is not weights.given and np.all(errors(best) > 1.01 * before):
        metrics = " and ".join(f"{goal.evaluation.main_metric} of {goal.name}" for goal in goals)
        warn(
            "weights-kept",
            f"the given weights are kept: the learned ones had a worse {metrics} on the training "
            "data; the search method optimises a metric directly",
        )
        return weights.given, [*history, history[0]]
    return best, history
