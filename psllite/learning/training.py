"""What every learner is given, and the descent that two of them share."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from psllite._util.arrays import Floats
from psllite._util.progress import Progress
from psllite.evaluation.scoring import Scored
from psllite.learning.inference import WarmSolver
from psllite.learning.options import Options
from psllite.learning.weights import Weights

# The prior's standard deviations of a rule's log-weight, and of a constant's around its rule's.
_RULE_SPREAD = 1.0
_CONSTANT_SPREAD = 0.5
_RATE = 0.4
_MOMENTUM = 0.6
_MEMORY = 0.9
# Descent ends early once this many steps in a row differ by less than this share of the loss.
_PATIENCE = 6
_SETTLED = 1e-4
TINY = 1e-9


@dataclass(frozen=True)
class Training:
    """``goals`` holds the atoms with truth, one entry for each predicate that is learned from."""

    weights: Weights
    goals: list[Scored]
    truth: Floats
    solve: WarmSolver
    options: Options
    progress: Progress


Objective = Callable[[Floats], tuple[float, Floats]]
"""From weights to a loss, and the gradient of its logarithm in theirs."""


def descend(
    training: Training, objective: Objective, examples: float
) -> tuple[Floats, list[float]]:
    """Minimise examples/2·log(loss) plus a Gaussian prior on the offsets, by Adam.

    For squared error that is the posterior under Gaussian noise of unknown size: the prior counts
    for more where examples are few or noisy. Returns the best weights seen, and each step's loss.
    """
    weights, steps = training.weights, training.options.most_steps
    spread = np.where(weights.shared, _RULE_SPREAD, _CONSTANT_SPREAD)
    precision = training.options.regularization / spread**2
    offsets, current = weights.start, weights.given
    mean, variance = np.zeros(len(offsets)), np.zeros(len(offsets))
    best, history = current, []
    costs: list[float] = []
    trail: deque[Floats] = deque(maxlen=_PATIENCE)
    for step in range(steps + 1):
        training.progress("learning", step, steps)
        loss, gradient = objective(current)
        history.append(loss)
        cost = examples / 2 * np.log(loss + TINY) + precision @ offsets**2 / 2
        if cost < min(costs, default=np.inf):
            best = current
        costs.append(cost)
        trail.append(offsets)
        flat = step >= _PATIENCE and np.ptp(costs[-_PATIENCE:]) < _SETTLED * examples / 2
        # Linear hinges make plateaus, which the weights must be left to cross.
        if flat and np.abs(offsets - trail[0]).max() < _RATE / 2:
            break
        gradient = examples / 2 * weights.to_offsets(gradient) + precision * offsets
        mean += (1 - _MOMENTUM) * (gradient - mean)
        variance += (1 - _MEMORY) * (gradient**2 - variance)
        size = np.sqrt(variance / (1 - _MEMORY ** (step + 1)))
        rate = _RATE * (1 + np.cos(np.pi * step / (steps + 1))) / 2
        # The prior's curvature bounds the step, so that a weight with no evidence stays still.
        offsets = offsets - rate * mean / (1 - _MOMENTUM ** (step + 1)) / (size + precision + TINY)
        current = weights.at(offsets)
    return best, history
