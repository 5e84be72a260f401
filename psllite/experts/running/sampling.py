"""Which (state, expert) pairs to ask (eq. 1)."""

import numpy as np

from psllite._util.arrays import Floats, Mask


def proportional(scores: Floats) -> Floats:
    """P(state, e) ∝ its score; uniform if all are 0."""
    total = scores.sum()
    return scores / total if total > 0 else np.full(scores.shape, 1 / scores.size)


def greedy(scores: Floats, budget: int, rng: np.random.Generator | None) -> Floats:
    """Equal shares for the best ``budget`` pairs. Ties go by chance, or without it by order."""
    ties = np.arange(scores.size) if rng is None else rng.random(scores.size)
    shares = np.zeros(scores.size)
    shares[np.lexsort((ties, -scores.ravel().round(9)))[:budget]] = 1
    return (shares / shares.sum()).reshape(scores.shape)


def with_floor(shares: Floats, p_min: float) -> Floats:
    """Mix (states, experts) shares so that each expert has at least p_min (18)."""
    states, experts = shares.shape
    return (1 - experts * p_min) * shares + p_min / states


def inclusion(shares: Floats, budget: int) -> Floats:
    """Each pair's chance of being among ``budget`` distinct ones: ∝ its share, capped at 1."""
    chances = np.ones(shares.shape)
    free = np.ones(shares.shape, dtype=bool)
    while free.any():
        chances[free] = (budget - (~free).sum()) * proportional(shares[free])
        if chances.max() <= 1:
            break
        free &= chances < 1
        chances[~free] = 1
    return chances


def draw(chances: Floats, rng: np.random.Generator) -> Mask:
    """Distinct pairs with exactly these chances, by systematic sampling.

    An expert's pairs lie side by side, so it is asked with chance min(1, the sum of theirs).
    """
    order = rng.permutation(chances.shape[1])
    ends = np.cumsum(chances[:, order].T)
    points = rng.uniform(1e-9, 1 - 1e-9) + np.arange(round(ends[-1]))
    places = np.minimum(np.searchsorted(ends, points), len(ends) - 1)
    experts, states = np.divmod(places, len(chances))
    asked = np.zeros(chances.shape, dtype=bool)
    asked[states, order[experts]] = True
    return asked
