"""Supervised losses. Each returns its mean and its gradient in the scored atoms' values."""

from collections.abc import Callable

import numpy as np

from psllite._util.arrays import Floats, Indices, Mask
from psllite.evaluation.scoring import Scored

Loss = Callable[[Scored, Floats], tuple[float, Floats]]

# Inferred values reach 0 and 1 exactly, where a plain logarithm would be infinite.
_MARGIN = 0.02
# Pairs are compared on a sigmoid this many standard deviations of the values wide.
_PAIR_WIDTH = 0.1
_CATEGORY_WIDTH = 0.1


def squared(scored: Scored, values: Floats) -> tuple[float, Floats]:
    error = values - scored.truth
    return float(np.mean(error**2)), 2 * error / len(error)


def cross_entropy(scored: Scored, values: Floats) -> tuple[float, Floats]:
    """Less the truth's own entropy, so that a perfect answer costs 0."""
    shrink = 1 - 2 * _MARGIN
    p, t = (_MARGIN + shrink * np.clip(v, 0, 1) for v in (values, scored.truth))
    loss = np.mean(t * np.log(t / p) + (1 - t) * np.log((1 - t) / (1 - p)))
    return float(loss), shrink * (p - t) / (p * (1 - p)) / len(p)


def ranking(scored: Scored, values: Floats) -> tuple[float, Floats]:
    """A smooth share of mistakes in order: within each item if there are categories."""
    if scored.items is not None:
        return _wrong_categories(scored.positive, values, scored.items)
    return _wrong_pairs(scored.positive, values)


def _wrong_categories(positive: Mask, values: Floats, items: Indices) -> tuple[float, Floats]:
    """1 - accuracy, with a softmax in place of each item's top value."""
    odds = np.exp(values / _CATEGORY_WIDTH)
    chance = odds / np.bincount(items, odds)[items]
    right = np.bincount(items, chance * positive)
    gradient = chance * (right[items] - positive) / (_CATEGORY_WIDTH * len(right))
    return float(1 - right.mean()), gradient


def _wrong_pairs(positive: Mask, values: Floats) -> tuple[float, Floats]:
    """1 - AUROC, with a sigmoid in place of each comparison of a positive with a negative.

    Values are standardised, since the metric ignores their scale, and spread over a grid, so that
    all pairs cost one convolution.
    """
    spread = np.sqrt(values.var() + 1e-12)
    scores = (values - values.mean()) / spread
    spacing = _PAIR_WIDTH / 4
    cells = np.floor(scores / spacing)
    upper = scores / spacing - cells
    cell = (cells - cells.min()).astype(np.int64)
    size = int(cell.max()) + 2
    share = np.where(positive, 1 / positive.sum(), 1 / (~positive).sum())

    def density(side: Mask) -> Floats:
        at, mass = cell[side], share[side]
        above = mass * upper[side]
        total = np.bincount(at, mass - above, size) + np.bincount(at + 1, above, size)
        return total.astype(np.float64, copy=False)

    wrong = 0.5 - 0.5 * np.tanh(np.arange(1 - size, size) * spacing / (2 * _PAIR_WIDTH))
    positives = density(positive)
    as_positive = _convolve(density(~positive), wrong)
    as_negative = _convolve(positives, wrong[::-1])
    slopes = np.where(positive, np.diff(as_positive)[cell], np.diff(as_negative)[cell])
    gradient = share * slopes / spacing
    gradient = (gradient - gradient.mean() - scores * np.mean(gradient * scores)) / spread
    return max(float(positives @ as_positive), 0.0), gradient


def _convolve(density: Floats, kernel: Floats) -> Floats:
    size = len(density)
    length = 1 << (3 * size).bit_length()
    full = np.fft.irfft(np.fft.rfft(density, length) * np.fft.rfft(kernel, length), length)
    return full[size - 1 : 2 * size - 1]


LOSSES: dict[str, Loss] = {"squared": squared, "cross-entropy": cross_entropy, "ranking": ranking}


def can_rank(scored: Scored) -> bool:
    return scored.items is not None or 0 < scored.positive.sum() < len(scored.truth)


def suited_to(scored: Scored) -> str:
    """The name of the loss that best stands in for the evaluation's metric."""
    evaluator = scored.evaluation.evaluator
    if evaluator == "auc" and can_rank(scored):
        return "ranking"
    return "squared" if evaluator == "continuous" else "cross-entropy"


def evidence(scored: Scored, loss: str) -> float:
    """About how many independent examples the loss rests on."""
    if scored.items is not None:
        return float(scored.items.max() + 1)
    if loss == "ranking":  # every pair needs one atom of the rarer class
        rarer = min(scored.positive.sum(), (~scored.positive).sum())
        return float(min(len(scored.truth), 10 * rarer))
    return float(len(scored.truth))
