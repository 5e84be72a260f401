"""Optimises a metric itself, without gradients, by SciPy's differential evolution."""

import math

import numpy as np
from scipy.optimize import differential_evolution

from psllite.arrays import Floats
from psllite.errors import OptionError
from psllite.learning.losses import LOSSES
from psllite.learning.training import Training

_REACH = math.log(1000)
_POPULATION = 12


class _OutOfStepsError(Exception):
    pass


def fit(training: Training) -> tuple[Floats, list[float]]:
    """Each step is one solve. The history holds the lowest error so far."""
    weights = training.weights
    searched = np.flatnonzero(weights.learnable)
    spread = np.where(weights.shared[searched], 1.0, 0.5)
    best, history = weights.given, [_error(training, weights.given)]

    def error(move: Floats) -> float:
        nonlocal best
        if len(history) > training.steps:
            raise _OutOfStepsError
        training.progress("learning", len(history), training.steps)
        offsets = weights.start.copy()
        offsets[searched] += move
        found = _error(training, weights.at(offsets))
        if found < history[-1]:
            best = weights.at(offsets)
        history.append(min(found, history[-1]))
        return found

    generator = np.random.default_rng(training.seed)
    population = generator.normal(0, spread, (_POPULATION, len(searched)))
    population[0] = 0
    try:
        differential_evolution(
            error,
            [(-_REACH, _REACH)] * len(searched),
            init=population,
            strategy="currenttobest1bin",  # greedy, since each trial costs a solve
            mutation=(0.4, 0.8),
            recombination=0.9,
            maxiter=training.steps,
            tol=0,
            atol=-1,  # a population on a plateau has not converged
            polish=False,
            seed=generator,
        )
    except _OutOfStepsError:
        training.progress("learning", training.steps, training.steps)
    return best, history


def _error(training: Training, weights: Floats) -> float:
    values = training.solve(training.weights.problem(weights)).values
    loss, errors = training.loss, []
    for goal in training.goals:
        if callable(loss):
            errors.append(float(loss(goal.truth, goal.pick(values))))
            if math.isnan(errors[-1]):
                raise OptionError(f"the loss function returned NaN for {goal.name}")
        elif loss is not None:
            errors.append(LOSSES[loss](goal, goal.pick(values))[0])
        else:
            errors.append(goal.error(values))
    return float(np.mean(errors))
