"""Optimises a metric itself, without gradients, by SciPy's differential evolution."""

import math
from typing import Any

import numpy as np
from scipy.optimize import differential_evolution

from psllite._util.arrays import Floats
from psllite._util.diagnostics import warn
from psllite.errors import OptionError
from psllite.learning.losses import LOSSES
from psllite.learning.training import Training

_REACH = math.log(1000)
_POPULATION = 12


class _OutOfStepsError(Exception):
    pass


def fit(training: Training) -> tuple[Floats, list[float]]:
    """Each step is one solve. The history holds the lowest error so far."""
    weights, steps = training.weights, training.options.most_steps
    if training.options.regularization != 1:
        warn("unused-option", "the search method has no prior, so regularization is not used")
    searched = np.flatnonzero(weights.learnable)
    spread = np.where(weights.shared[searched], 1.0, 0.5)
    best, history = weights.given, [_error(training, weights.given)]

    def error(move: Floats) -> float:
        nonlocal best
        if len(history) > steps:
            raise _OutOfStepsError
        training.progress("learning", len(history), steps)
        offsets = weights.start.copy()
        offsets[searched] += move
        found = _error(training, weights.at(offsets))
        if found < history[-1]:
            best = weights.at(offsets)
        history.append(min(found, history[-1]))
        return found

    generator = np.random.default_rng(training.options.seed)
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
            maxiter=steps,
            tol=0,
            atol=-1,  # a population on a plateau has not converged
            polish=False,
            seed=generator,
        )
    except RuntimeError as wrapped:
        # SciPy reports a ValueError or TypeError of the user's loss as a fault of its own "map".
        raise wrapped.__cause__ or wrapped from None
    except _OutOfStepsError:
        training.progress("learning", steps, steps)
    return best, history


def _error(training: Training, weights: Floats) -> float:
    values = training.solve(training.weights.problem(weights)).values
    loss, errors = training.options.loss, []
    for goal in training.goals:
        if callable(loss):
            errors.append(_as_number(loss(goal.truth, goal.pick(values)), goal.name))
        elif loss is not None:
            errors.append(LOSSES[loss](goal, goal.pick(values))[0])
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
