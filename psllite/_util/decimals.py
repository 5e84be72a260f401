"""Many truth values as text, without formatting each."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from psllite._util.arrays import Floats

_FEW = 5000  # These are formatted sooner than the tables are made.


@cache
def _tables() -> tuple[NDArray[np.object_], ...]:
    """Groups of three digits. A table's second half is for a group that ends its number."""
    groups = [f"{number:03}" for number in range(1000)]
    short = [group.rstrip("0") for group in groups]
    starts = [f"0.{'0' * zeros}" for zeros in range(4)]
    firsts = [start + group for half in (groups, short) for start in starts for group in half]
    return tuple(np.array(t, object) for t in (firsts, groups + short, [f"{s}\n" for s in short]))


def lines(values: Floats) -> list[NDArray[np.object_]]:
    """Columns of pieces that join to ``f"{value:.9g}\\n"`` for each value."""
    pieces = [np.full(len(values), "", object) for _ in range(3)]
    plain = np.zeros(len(values), bool)
    if len(values) > _FEW:
        zeros = (values < 0.1) * 1 + (values < 0.01) + (values < 0.001)
        scaled = np.nan_to_num(values).clip(0, 1) * np.array([1e9, 1e10, 1e11, 1e12]).take(zeros)
        digits = np.rint(scaled).astype(np.int64)
        plain = (scaled >= 1e8) & (digits < 10**9) & (np.abs(scaled - digits) < 0.4999)
        first, rest = np.divmod(digits[plain], 10**6)
        second, third = np.divmod(rest, 1000)
        places = (
            first + 1000 * zeros[plain] + 4000 * (rest == 0),
            second + 1000 * (third == 0),
            third,
        )
        for column, table, own in zip(pieces, _tables(), places, strict=True):
            column[plain] = table.take(own)
    distinct, others = np.unique(values[~plain], return_inverse=True)
    pieces[0][~plain] = np.array([f"{value:.9g}\n" for value in distinct.tolist()], object)[others]
    return pieces
