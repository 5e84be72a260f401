"""Names for the array types that the stages pass to each other."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ids = NDArray[np.int32]
Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]


def starts_of(widths: Indices) -> Indices:
    """Where each of some runs begins, and then where the last ends."""
    starts = np.zeros(len(widths) + 1, np.int64)
    starts[1:] = widths
    return starts.cumsum(out=starts)


def spans(begins: Indices, widths: Indices) -> Indices:
    """The runs begin, begin + 1, ... of these widths, end to end."""
    starts = starts_of(widths)
    return np.arange(starts[-1]) + np.repeat(begins - starts[:-1], widths)


def sums(labels: Ids | Indices, terms: Floats, size: int) -> Floats:
    """The sum of the terms with each label. Floats, even if there are none."""
    return np.bincount(labels, terms, size).astype(np.float64, copy=False)
