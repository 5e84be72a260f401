"""Models too large to ground: rows are made as they are violated, and targets as they rise.

A row that was never made has the multiplier 0, so the certificate holds over all rows.
"""

from psllite.lazy.answers import answer, is_streamed, omission, returned
from psllite.lazy.potentials import LazyPotentials, ground_lazily, reground_lazily

__all__ = [
    "LazyPotentials",
    "answer",
    "ground_lazily",
    "is_streamed",
    "omission",
    "reground_lazily",
    "returned",
]
