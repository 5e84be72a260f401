"""Comparing rows of id columns, in NumPy."""

from collections.abc import Sequence

import numpy as np

from psllite.arrays import Ids, Indices, Mask

Columns = Sequence[Ids]


def pack(columns: Columns) -> Indices:
    """One key a row, equal where the rows are. Keys of different calls cannot be compared."""
    keys = columns[0].astype(np.int64) + 1  # an unknown constant has the id -1
    for column in columns[1:]:
        radix = int(column.max(initial=0)) + 2
        if (int(keys.max(initial=0)) + 1) * radix >= 2**63:
            keys = np.unique(keys, return_inverse=True)[1]
        keys = keys * radix + column + 1
    return keys


def distinct(columns: Columns) -> tuple[list[Ids], Indices]:
    """The distinct rows, and for each row its place among them."""
    _, first, inverse = np.unique(pack(columns), return_index=True, return_inverse=True)
    return [column[first] for column in columns], inverse


def among(column: Ids, wanted: Ids) -> Mask:
    """Like ``np.isin``, but quick for the long columns of small integers that ids are."""
    if not len(wanted):
        return np.zeros(len(column), bool)
    low, high = int(wanted.min()), int(wanted.max())
    if low == high:
        return np.asarray(column == low)
    table = np.zeros(high + 2, bool)
    table[wanted[wanted >= 0]] = True
    return table.take(column, mode="clip")


def runs(left: Columns, right: Columns) -> tuple[Indices, Indices, Indices]:
    """Left row i equals the right rows ``order[starts[i] : starts[i] + counts[i]]``."""
    size = len(left[0])
    candidates = None
    if 8 * size < len(right[0]):  # a scan of a long table is far cheaper than a sort
        candidates = np.flatnonzero(among(right[0], left[0]))
        for wanted, column in zip(left[1:], right[1:], strict=True):
            candidates = candidates[among(column[candidates], wanted)]
        right = [column[candidates] for column in right]
    keys = pack([np.concatenate(pair) for pair in zip(left, right, strict=True)])
    order = np.argsort(keys[size:], kind="stable")
    ordered = keys[size:][order]
    starts = np.searchsorted(ordered, keys[:size])
    counts = np.searchsorted(ordered, keys[:size], side="right") - starts
    return order if candidates is None else candidates[order], starts, counts


def expand(starts: Indices, counts: Indices) -> tuple[Indices, Indices]:
    """For every member of the runs: its run, and its position."""
    run = np.repeat(np.arange(len(counts)), counts)
    return run, np.arange(len(run)) + (starts - (np.cumsum(counts) - counts))[run]


def find(left: Columns, right: Columns) -> Indices:
    """For each left row, the first right row that equals it, or -1."""
    found = np.full(len(left[0]), -1)
    if not len(found) or not len(right[0]):
        return found
    asked: Indices | slice = slice(None)
    if 8 * len(right[0]) < len(found):
        asked = np.flatnonzero(among(left[0], right[0]))
    order, starts, counts = runs([column[asked] for column in left], right)
    if len(order):
        found[asked] = np.where(counts > 0, order.take(starts, mode="clip"), -1)
    return found
