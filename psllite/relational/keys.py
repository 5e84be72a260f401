"""Comparing rows of id columns, in NumPy."""

from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np

from psllite._util.arrays import Ids, Indices, Mask
from psllite._util.distinct import factorize, first_listings
from psllite._util.distinct import pack as pack

Columns = Sequence[Ids]

_UNSORTED_SEARCH = 2000
_SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")


def stable_sort(keys: Indices) -> tuple[Indices, Indices]:
    """A stable order, and the keys in it. A plain sort is several times quicker than argsort."""
    bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + bits > 63:
        order = np.argsort(keys, kind="stable")
        return order, keys[order]
    tagged, order = keys << bits, np.arange(len(keys))
    tagged |= order
    tagged.sort()
    np.bitwise_and(tagged, (1 << bits) - 1, out=order)
    tagged >>= bits
    return order, tagged


def group(keys: Indices) -> tuple[Indices, Indices]:
    """The first place of each distinct key, in key order, and for each key its group."""
    order, ordered = stable_sort(keys)
    new = np.ones(len(keys), bool)
    new[1:] = ordered[1:] != ordered[:-1]
    inverse = np.empty(len(keys), np.int64)
    inverse[order] = np.cumsum(new) - 1
    return order[new], inverse


def firsts(columns: Columns) -> Indices:
    """In rising order, where each distinct row first occurs."""
    return factorize(pack(columns))[1]


def count(keys: Ids | Indices) -> tuple[Indices, Indices]:
    """The distinct keys in order, and how often each occurs. Dense keys need no sort."""
    if len(keys) and keys.min() >= 0 and keys.max() < 4 * len(keys):
        counts = np.bincount(keys)
        present = np.flatnonzero(counts)
        return present, counts[present]
    return np.unique(keys, return_counts=True)


def distinct(columns: Columns) -> tuple[list[Ids], Indices]:
    """The distinct rows, and for each row its place among them."""
    first, inverse = group(pack(columns))
    return [column[first] for column in columns], inverse


def among(column: Ids, wanted: Ids) -> Mask:
    """Like ``np.isin``, but quick for the long columns of small integers that ids are."""
    if not len(wanted):
        return np.zeros(len(column), bool)
    if len(wanted) == 1 or (wanted == wanted[0]).all():
        return np.asarray(column == wanted[0])
    high = int(wanted.max())
    table = np.zeros(high + 2, bool)
    table[wanted[wanted >= 0]] = True
    return table.take(column, mode="clip")


def narrowed(columns: Columns, wanted: Columns) -> Indices:
    """The rows that have a wanted id in every column: for one wanted row, its equals."""
    if not len(wanted[0]):
        return np.zeros(0, np.int64)
    low, high = int(wanted[0].min()), int(wanted[0].max())
    close = low < high < low + len(columns[0]) // 256  # two comparisons are quicker than `among`
    near = (columns[0] >= low) & (columns[0] <= high) if close else among(columns[0], wanted[0])
    rows = near.nonzero()[0]
    for column, ids in list(zip(columns, wanted, strict=True))[0 if close else 1 :]:
        rows = rows[among(column[rows], ids)]
    return rows


def runs(left: Columns, right: Columns) -> tuple[Indices, Indices, Indices]:
    """Left row i equals the right rows ``order[starts[i] : starts[i] + counts[i]]``."""
    size = len(left[0])
    candidates = None
    if size == 1 or 8 * size < len(right[0]):  # a scan of a long table is cheaper than a sort
        candidates = narrowed(right, left)
        if size <= 1:
            return candidates, np.zeros(size, np.int64), np.full(size, len(candidates))
        right = [column[candidates] for column in right]
    keys = pack([np.concatenate(pair) for pair in zip(left, right, strict=True)])
    order, ordered = stable_sort(keys[size:])
    starts, ends = search(ordered, keys[:size], ends=True)
    return order if candidates is None else candidates[order], starts, ends - starts


def search(ordered: Indices, wanted: Indices, ends: bool = False) -> Indices:
    """Where the run of each wanted key starts among sorted ones; with ``ends``, two such rows."""
    order = None
    if min(len(ordered), len(wanted)) >= _UNSORTED_SEARCH and (wanted[1:] < wanted[:-1]).any():
        order, wanted = stable_sort(wanted)  # searching in order stays in the cache
    found = np.empty((2 if ends else 1, len(wanted)), np.int64)
    for places, side in zip(found, _SIDES, strict=False):
        places[slice(None) if order is None else order] = ordered.searchsorted(wanted, side)
    return found if ends else found[0]


def expand(starts: Indices, counts: Indices) -> tuple[Indices, Indices]:
    """For every member of the runs: its run, and its position."""
    run = np.repeat(np.arange(len(counts)), counts)
    return run, np.arange(len(run)) + (starts - (np.cumsum(counts) - counts))[run]


def expand_some(starts: Indices, counts: Indices, picks: Indices) -> tuple[Indices, Indices]:
    """Those entries of `expand` that have the places ``picks``, without making the others."""
    ends = np.cumsum(counts)
    run = ends.searchsorted(picks, side="right")
    return run, picks + (starts - (ends - counts))[run]


def expand_in_chunks(
    starts: Indices, counts: Indices, size: int
) -> Iterator[tuple[Indices, Indices]]:
    """`expand`, so many members at a time. A long run is cut."""
    ends = np.cumsum(counts)
    for begin in range(0, int(counts.sum()), size):
        first, last = ends.searchsorted([begin, begin + size], side="right")
        some = slice(first, last + 1)
        skipped = np.maximum(begin - (ends[some] - counts[some]), 0)
        taken = counts[some] - skipped - np.maximum(ends[some] - (begin + size), 0)
        run, places = expand(starts[some] + skipped, taken)
        yield run + first, places


def find(left: Columns, right: Columns) -> Indices:
    """For each left row, the first right row that equals it, or -1."""
    found = np.full(len(left[0]), -1)
    if not len(found) or not len(right[0]):
        return found
    # A scan of a far longer table is cheaper than hashing it.
    asked = narrowed(left, right) if 8 * len(right[0]) < len(found) else slice(None)
    near = narrowed(right, left) if 8 * len(found) < len(right[0]) else None
    if near is not None:
        right = [column[near] for column in right]
    both = [np.concatenate([theirs, ours[asked]]) for ours, theirs in zip(left, right, strict=True)]
    first = first_listings(both)[len(right[0]) :]
    found[asked] = np.where(first < len(right[0]), first, -1)
    return found if near is None else np.append(near, -1)[found]
