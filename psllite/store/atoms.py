"""The atoms of one partition of one relation."""

from enum import StrEnum
from functools import cached_property, reduce
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from psllite._util.arrays import Floats, Ids, Indices
from psllite._util.distinct import GOLDEN
from psllite.store.index import Index

Key = tuple[int, ...]

# Sorting the hashes of a table, and making a dict of it, cost about as much as this many scans.
_SCANS_BEFORE_HASHING = 10
_SCANS_BEFORE_INDEXING = 200
_ALWAYS_INDEXED = 64
_MOST_INHERITED = 4
_LONG_STRETCH = 1000  # So many rows are copied faster as a slice than one by one.
LARGE = 4096
NEARLY_ALL = 64  # A table is nearly all of another if it has this many rows for each one added.


class Partition(StrEnum):
    """What is known of an atom: its value, that it is to be inferred, or the right answer."""

    OBSERVED = "observed"
    TARGET = "target"
    TRUTH = "truth"


class Atoms:
    """A read-only snapshot: ``ids`` has shape (arity, n), and ``values`` has shape (n,).

    ``base`` is a large, earlier snapshot whose ids begin these and are nearly all of them, so that
    its indexes still serve. Its values may differ.
    """

    def __init__(self, ids: Ids, values: Floats, base: "Atoms | None" = None) -> None:
        ids.flags.writeable = values.flags.writeable = False
        self.ids, self.values, self.base = ids, values, base
        self.scans = 0  # By every copy of its store.

    def __len__(self) -> int:
        return len(self.values)

    @property
    def layers(self) -> tuple["Atoms", ...]:
        """The snapshots that hold the arrays, in order."""
        return (self,)

    def constants_at(self, position: int, rows: Ids) -> Ids:
        """One argument of some rows. A row out of range is read as the nearest."""
        return self.ids[position].take(rows, mode="clip")

    def values_at(self, rows: Ids) -> Floats:
        return self.values.take(rows, mode="clip")

    @cached_property
    def hashed(self) -> Index:
        """Rows by their hashes. It is kept here, so every copy of a store gains by it."""
        return Index().add(_hashes(self.ids), 0)

    @classmethod
    def empty(cls, arity: int) -> "Atoms":
        return cls(np.empty((arity, 0), np.int32), np.empty(0))


class AtomsEditor:
    """Appends, updates and removes atoms in amortised constant time, keeping their order.

    Snapshots share its arrays. Appends go past their end, a removal is only noted until the next
    snapshot, and the first update after a snapshot copies the values.
    """

    def __init__(self, table: Atoms) -> None:
        self._reset(table)

    def _reset(self, table: Atoms) -> None:
        self._ids, self._values, self._size = table.ids, table.values, len(table)
        self._snapshot: Atoms | None = table
        self._shared = len(table)
        self._removed: set[int] = set()
        self._index: dict[Key, int] | None = None
        self._scans = 0
        self._base = table
        # Indexes of the first rows that others made, each with how many rows they then had.
        self._inherited: list[tuple[Index, int]] = []
        self._hashed, self._covered = Index(), len(table)  # Of the rows that came after those.

    def copy(self) -> "AtomsEditor":
        other = AtomsEditor(self.atoms())
        if len(self._hashed) and len(self._inherited) < _MOST_INHERITED:
            other._inherited, other._covered = self._indexes(), self._covered
        elif not len(self._hashed) and self._inherited:
            other._inherited, other._covered = self._inherited, self._covered
        return other

    def __len__(self) -> int:
        return self._size - len(self._removed)

    @property
    def has_room(self) -> bool:
        """Whether an atom can be appended without copying the others."""
        return self._size < len(self._values)

    def atoms(self) -> Atoms:
        if self._removed:
            self._reset(
                Atoms(self._without_removed(self._ids), self._without_removed(self._values))
            )
        if self._snapshot is None:
            earlier, size = filter(None, (self._base.base, self._base)), self._size
            near = (base for base in earlier if len(base) > LARGE and _few_rows_added(base, size))
            self._snapshot = Atoms(self._ids[:, :size], self._values[:size], next(near, None))
            self._shared = self._size
        return self._snapshot

    def _without_removed(self, array: NDArray[Any]) -> NDArray[Any]:
        cuts = sorted(self._removed)
        if len(cuts) * _LONG_STRETCH > self._size:
            return array.take(np.delete(np.arange(self._size), cuts), axis=-1)
        stretches = pairwise([-1, *cuts, self._size])
        return np.concatenate([array[..., cut + 1 : end] for cut, end in stretches], axis=-1)

    def get(self, key: Key) -> float | None:
        row = self._find(key)
        return None if row is None else float(self._values[row])

    def values_of(self, ids: Ids) -> Floats:
        """`get` for an (arity, n) array, with NaN for None, in a time that grows with n alone."""
        values = np.full(ids.shape[1], np.nan)
        if not len(self):
            return values
        if max(self._size, len(values)) <= _ALWAYS_INDEXED or self._index is not None:
            unsure = np.arange(len(values))
        else:
            rows = self._by_hash(ids)
            hits = np.flatnonzero(rows >= 0)
            if not len(hits):
                return values
            rows = rows[hits]
            values[hits] = self._values[rows]
            # Two atoms may share a hash, and a row may have been removed.
            stale = np.isin(rows, list(self._removed))
            unsure = hits[stale | (self._ids[:, rows] != ids[:, hits]).any(axis=0)]
        values[unsure] = np.array(list(map(self.get, keys_of(ids[:, unsure]))), float)
        return values

    def set(self, key: Key, value: float) -> None:
        row = self._find(key)
        if row is None:
            self._reserve(1)
            row = self._size
            self._ids[:, row] = key
            self._size += 1
            if self._index is not None:
                self._index[key] = row
        elif row < self._shared:
            self._values, self._shared = self._values.copy(), 0
        self._values[row] = value
        self._snapshot = None

    def remove(self, key: Key) -> bool:
        row = self._find(key)
        if row is not None:
            self._removed.add(row)
            self._snapshot = None
            if self._index is not None:
                del self._index[key]
            if len(self._removed) > max(len(self), _ALWAYS_INDEXED):
                self.atoms()
        return row is not None

    def extend(self, table: Atoms) -> None:
        """Append atoms, none of which is here yet."""
        if not len(table):
            return
        if not self._size:
            self._reset(table)
            return
        self._reserve(len(table))
        start, self._size = self._size, self._size + len(table)
        self._ids[:, start : self._size] = table.ids
        self._values[start : self._size] = table.values
        self._snapshot = None
        if len(table) > start:
            self._index, self._scans = None, 0
        elif self._index is not None:
            self._index.update(zip(keys_of(table.ids), range(start, self._size), strict=True))

    def _reserve(self, more: int) -> None:
        size = self._size
        if size + more > len(self._values):
            capacity = max(size + more, size * 3 // 2 + 8)
            ids, values = np.empty((len(self._ids), capacity), np.int32), np.empty(capacity)
            ids[:, :size], values[:size] = self._ids[:, :size], self._values[:size]
            self._ids, self._values, self._shared = ids, values, 0

    def _find(self, key: Key) -> int | None:
        if self._index is None:
            self._scans += 1
            if self._size > _ALWAYS_INDEXED and self._scans <= _SCANS_BEFORE_INDEXING:
                return self._scan(key)
            keys = enumerate(keys_of(self._ids[:, : self._size]))
            self._index = {atom: row for row, atom in keys if row not in self._removed}
        return self._index.get(key)

    def _indexes(self) -> list[tuple[Index, int]]:
        first = self._inherited or [(self._base.hashed, len(self._base))]
        return [*first, (self._hashed, self._covered)]

    def _by_hash(self, ids: Ids) -> Indices:
        """For each atom, -1 if it is not here, or else a row that probably holds it."""
        if self._covered < self._size:
            rest = self._ids[:, self._covered : self._size]
            self._hashed.add(_hashes(rest), self._covered)
            self._covered = self._size
        hashes = _hashes(ids)
        # A row past the bound was added to another store, but may hide one of ours.
        found = (np.minimum(index.find(hashes), bound - 1) for index, bound in self._indexes())
        return reduce(np.maximum, found)

    def _scan(self, key: Key) -> int | None:
        if self._base.scans < _SCANS_BEFORE_HASHING:
            self._base.scans += 1
        elif (row := int(self._by_hash(np.array(key, np.int32)[:, None])[0])) < 0:
            return None
        elif row not in self._removed and tuple(self._ids[:, row].tolist()) == key:
            return row
        rows = np.flatnonzero(self._ids[0, : self._size] == key[0])
        for column, wanted in zip(self._ids[1:], key[1:], strict=True):
            rows = rows[column[rows] == wanted]
        return next((row for row in rows.tolist() if row not in self._removed), None)


def _few_rows_added(base: Atoms, size: int) -> bool:
    return NEARLY_ALL * (size - len(base)) <= len(base)


def _hashes(ids: Ids) -> Indices:
    hashed = ids[0].astype(np.uint64)
    for column in ids[1:]:
        hashed *= GOLDEN
        hashed += column.astype(np.uint64)
    return hashed.view(np.int64)


def keys_of(ids: Ids) -> list[Key]:
    """Each atom of an (arity, n) array as a tuple."""
    return list(zip(*ids.tolist(), strict=True))
