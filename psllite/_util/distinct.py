"""Finding equal entries in integer arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from psllite._util.arrays import Ids, Indices

GOLDEN = np.uint64(0x9E3779B97F4A7C15)
"""2^64 divided by the golden ratio: multiplying by it spreads keys over the high bits."""


def factorize(keys: NDArray[Any]) -> tuple[Ids, Indices]:
    """Number the distinct integer keys in the order of their first appearance.

    Returns each entry's number, and the position at which each number first appears.
    """
    first = _first_equal(
        keys.view(np.uint64) if keys.dtype == np.int64 else keys.astype(np.uint64, copy=False),
        GOLDEN,
    )
    positions = np.flatnonzero(first == np.arange(len(keys), dtype=np.int32))
    if len(positions) == len(keys):
        return first, positions
    numbers = np.empty(len(keys), np.int32)
    numbers[positions] = np.arange(len(positions), dtype=np.int32)
    return numbers.take(first), positions


def _first_equal(keys: NDArray[np.uint64], multiplier: np.uint64) -> Ids:
    """For each key, the position of the first that equals it.

    A hash table filled in one step, which is several times faster than sorting. The keys that
    lose their slot to another key go round again with another hash.
    """
    if len(keys) and (bound := int(keys.max()) + 1) <= 2 * len(keys):  # No hash is needed.
        table = np.full(bound, len(keys), np.int32)
        np.minimum.at(table, keys.view(np.int64), np.arange(len(keys), dtype=np.int32))
        return table.take(keys.view(np.int64))
    bits = max(len(keys).bit_length(), min(len(keys).bit_length() + 6, 14))  # Roomy, if small.
    hashed = keys * multiplier
    hashed >>= np.uint64(64 - bits)
    slots = hashed.view(np.int64)
    table = np.full(2**bits, len(keys), np.int32)
    np.minimum.at(table, slots, np.arange(len(keys), dtype=np.int32))
    first = table.take(slots)
    lost = np.flatnonzero(keys.take(first) != keys)
    if len(lost):
        another = np.uint64(int(multiplier) * int(GOLDEN) % 2**64)
        first[lost] = lost[_first_equal(keys[lost], another)]
    return first


def first_repeat(ids: Ids) -> tuple[int, int] | None:
    """The first atom of an (arity, n) array that was listed before: (earlier, later) positions."""
    if ids.shape[1] < 2:
        return None
    keys = pack(ids)
    ordered = np.sort(keys.astype(np.uint32) if keys.max() < 2**32 else keys)
    if not (ordered[1:] == ordered[:-1]).any():
        return None
    first = first_listings(ids)
    later = int(np.argmax(first != np.arange(len(keys))))
    return int(first[later]), later


def first_listings(ids: Sequence[Ids] | Ids) -> Ids:
    """For each atom of an (arity, n) array, the position at which it is first listed."""
    return _first_equal(pack(ids).view(np.uint64), GOLDEN)


def pack(columns: Sequence[Ids] | Ids) -> Indices:
    """One key a row, ordered as the rows are. Keys of different calls cannot be compared."""
    keys = columns[0].astype(np.int64)
    keys += 1  # an unknown constant has the id -1
    for column in columns[1:]:
        radix = int(column.max(initial=0)) + 2
        if (int(keys.max(initial=0)) + 1) * radix >= 2**63:
            keys = np.unique(keys, return_inverse=True)[1]
        keys *= radix
        keys += column
        keys += 1
    return keys
