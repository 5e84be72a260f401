"""Metrics on plain arrays: the truth first, then the prediction. A ratio x/0 is 0."""

from typing import SupportsFloat

import numpy as np

from psllite._util.arrays import Floats, Indices, Mask


def _ratio(part: SupportsFloat, whole: SupportsFloat) -> float:
    return float(part) / float(whole) if whole else 0.0


def mse(truth: Floats, values: Floats) -> float:
    return _ratio(np.square(values - truth).sum(), len(truth))


def rmse(truth: Floats, values: Floats) -> float:
    return float(np.sqrt(mse(truth, values)))


def mae(truth: Floats, values: Floats) -> float:
    return _ratio(np.abs(values - truth).sum(), len(truth))


def accuracy(positive: Mask, predicted: Mask) -> float:
    return _ratio(np.sum(positive == predicted), len(positive))


def precision(positive: Mask, predicted: Mask) -> float:
    return _ratio(np.sum(positive & predicted), np.sum(predicted))


def recall(positive: Mask, predicted: Mask) -> float:
    return _ratio(np.sum(positive & predicted), np.sum(positive))


def f1(positive: Mask, predicted: Mask) -> float:
    return _ratio(2 * np.sum(positive & predicted), np.sum(positive) + np.sum(predicted))


def _curve(positive: Mask, values: Floats) -> tuple[Indices, Indices]:
    """True and false positives at each distinct value, from the highest: ties pass together."""
    order = np.argsort(-values)
    last = np.append(np.flatnonzero(np.diff(values[order])), len(values) - 1)
    true = np.cumsum(positive[order])[last]
    return true, last + 1 - true


def auroc(positive: Mask, values: Floats) -> float:
    """The chance that a positive outranks a negative, a tie counting half.

    It is 0 without positives, and otherwise 1 without negatives.
    """
    if not positive.any() or positive.all():
        return float(positive.any())
    true, false = _curve(positive, values)
    return float(np.trapezoid(np.append(0, true / true[-1]), np.append(0, false / false[-1])))


def auprc(positive: Mask, values: Floats) -> float:
    """The area under precision against recall, by trapezoids from (recall 0, precision 1)."""
    if not positive.any():
        return 0.0
    true, false = _curve(positive, values)
    return float(np.trapezoid(np.append(1, true / (true + false)), np.append(0, true / true[-1])))


def categorical_accuracy(positive: Mask, values: Floats, items: Indices) -> float:
    """The share of positives that have the top value of their item; k tied tops score 1/k each.

    ``items`` numbers from 0 the item to which each value belongs.
    """
    if not positive.any():
        return 0.0
    best = np.full(items.max() + 1, -np.inf)
    np.maximum.at(best, items, values)
    top = values == best[items]
    tied = np.bincount(items, top)
    return _ratio(np.sum(1 / tied[items[top & positive]]), np.sum(positive))
