"""The columns of one table or two, cleaned, and which of them to compare with which."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

import numpy as np
from scipy.sparse import csgraph, csr_array, vstack

from psllite._util.arrays import Floats, Indices
from psllite._util.spelling import did_you_mean
from psllite.errors import DataError, OptionError
from psllite.records.cells import LOOKED_AT, Cells, cleaned, mostly, side_by_side, stacked
from psllite.records.comparisons import Comparison
from psllite.records.dates import day_comes_first, is_date, iso_dates
from psllite.records.frames import Records, column_named, texts_of
from psllite.records.vectors import Vectors, feature_counts
from psllite.tables import Table
from psllite.tables.options import folded as name_key

How = Comparison | Callable[[str, str], object] | None
"""A column's comparison: one of ours, a function from two texts to a level, or None for none."""

# Columns hold the same thing if likely pairs agree on them by so much more than strangers do.
_LEAST_LIFT = 0.15


class Field(NamedTuple):
    """What is compared as one: some columns of each table. One table stands on both sides."""

    left: tuple[str, ...]
    right: tuple[str, ...]

    @property
    def name(self) -> str:
        left, right = (" + ".join(side) for side in self)
        return left if name_key(left) == name_key(right) else f"{left} ~ {right}"


class Columns:
    """``cells[side][name]`` has every column but the ids, and those that ``how`` leaves out."""

    def __init__(self, known: Records, how: Mapping[str, How]) -> None:
        self.known, self._how = known, {name_key(name): one for name, one in how.items()}
        self.names = [
            _names(table, ids) for table, ids in zip(known.tables, known.id_columns, strict=True)
        ]
        listed = [name for names in self.names for name in names]
        for name, one in how.items():
            if name_key(name) not in map(name_key, listed) and len(known):
                raise OptionError(f"there is no column {name!r}{did_you_mean(str(name), listed)}")
            if not (one is None or isinstance(one, Comparison) or callable(one)):
                raise OptionError(
                    f"compare {name} by a comparison, a function or None: {one!r:.80}"
                )
        raw = [
            {name: texts_of(column_named(table, name)) for name in names if self._wanted(name)}
            for table, names in zip(known.tables, self.names, strict=True)
        ]
        _rewrite_dates(raw, known.tables)
        self.cells = [
            {name: cleaned(texts, column_named(table, name).codes) for name, texts in side.items()}
            for table, side in zip(known.tables, raw, strict=True)
        ]

    def _wanted(self, name: str) -> bool:
        return self._how.get(name_key(name), True) is not None

    def comparison(self, field: Field) -> How:
        """The one that the user chose for any of its columns."""
        chosen = (self._how.get(name_key(name)) for name in field.left + field.right)
        return next(filter(None, chosen), None)

    def has_unpaired(self, fields: Collection[Field]) -> bool:
        """Whether some column with values is in none of the fields."""
        return list(map(len, self._within(fields))) != list(map(len, self._within(())))

    def _within(self, fields: Collection[Field]) -> list[list[Cells]]:
        """Each table's columns that have values, and are in the fields if there are any."""
        paired = [{n for f in fields for n in f[side]} for side in (0, 1)]
        return [
            [cells for name, cells in side.items() if cells.values and (name in own or not fields)]
            for side, own in zip(self.cells, paired, strict=False)
        ]

    def vectors(self, fields: Collection[Field]) -> Vectors:
        """Of each record's whole text, or of that in the ``fields`` if there are any."""
        sides = self._within(fields)
        columns = [cells for side in sides for cells in side]
        counts = feature_counts([value for cells in columns for value in cells.values])
        parts, first = [], 0
        for table, side in zip(self.known.tables, sides, strict=True):
            chosen = np.full((len(table), len(side)), -1, np.int32)
            for at, cells in enumerate(side):
                chosen[:, at] = np.where(cells.codes >= 0, cells.codes + first, -1)
                first += len(cells.values)
            filled = chosen >= 0
            starts = np.concatenate([[0], np.cumsum(filled.sum(axis=1))]).astype(np.int32)
            layout = np.ones(filled.sum(), np.float32), chosen[filled], starts
            parts.append(csr_array(layout, (len(table), counts.shape[0])))
        return Vectors(vstack(parts, "csr") @ counts)

    def of(self, field: Field) -> Cells:
        """A field's values, for the rows of both tables."""
        sides = zip(self.cells, field, strict=False)
        return stacked([side_by_side([cells[name] for name in names]) for cells, names in sides])

    def fields(self, left: Indices, right: Indices) -> list[Field]:
        """Columns go together by name, or else by what they hold in these likely pairs."""
        ours, theirs = ([n for n, c in self.cells[side].items() if c.values] for side in (0, -1))
        keys = {name_key(name): name for name in theirs}
        named = {name: name if name in theirs else keys.get(name_key(name)) for name in ours}
        fields = [Field((name,), (other,)) for name, other in named.items() if other is not None]
        ours = [name for name in ours if named[name] is None]
        theirs = [name for name in theirs if name not in named.values()]
        if not (ours and theirs and len(left)):
            return fields
        step = math.ceil(len(left) / LOOKED_AT)
        lifts = self._lifts(ours, theirs, left[::step], right[::step] - self.known.starts[1])
        best = (lifts == lifts.max(axis=0)) | (lifts == lifts.max(axis=1, keepdims=True))
        graph = np.zeros((len(ours) + len(theirs),) * 2)
        graph[: len(ours), len(ours) :] = best & (lifts >= _LEAST_LIFT)
        count, groups = csgraph.connected_components(graph, directed=False)
        for group in range(count):
            a = tuple(name for at, name in enumerate(ours) if groups[at] == group)
            b = tuple(name for at, name in enumerate(theirs, len(ours)) if groups[at] == group)
            fields += [Field(a, b)] if a and b else []
        return fields

    def _lifts(self, ours: list[str], theirs: list[str], left: Indices, right: Indices) -> Floats:
        """For each two columns, their mean likeness in the pairs, less that in shuffled pairs."""
        texts = [self.cells[0][name].text(row) for name in ours for row in left]
        texts += [self.cells[1][name].text(row) for name in theirs for row in right]
        vectors, count = Vectors(feature_counts(texts)), len(left)
        filled = np.array(list(map(bool, texts)))
        amounts = [self.cells[0][name].amounts(left) for name in ours]
        amounts += [self.cells[1][name].amounts(right) for name in theirs]
        numbers = np.concatenate(amounts)

        def likeness(a: Indices, b: Indices) -> Floats:
            near = np.isclose(numbers[a], numbers[b], rtol=0.2)
            return np.maximum(vectors.cosines(a, b), near)

        lifts, pairs = np.zeros((len(ours), len(theirs))), np.arange(count)
        for i, j in np.ndindex(lifts.shape):
            a, b = i * count + pairs, (len(ours) + j) * count + pairs
            both = filled[a] & filled[b]
            a, b = a[both], b[both]
            lift = likeness(a, b) - likeness(a, np.roll(b, len(b) // 2))
            lifts[i, j] = lift.sum() / (len(a) + 2)
        return lifts

    def field_named(self, name: str) -> Field:
        """The field that a saved model means."""
        found = []
        for side in (0, -1):
            columns, table = self.cells[side], self.known.tables[side]
            keys = {name_key(column): column for column in columns}
            text = name if name_key(name) in keys else name.split(" ~ ")[side]
            wanted = [text] if name_key(text) in keys else text.split(" + ")
            for column in wanted:
                if name_key(column) not in keys:
                    raise DataError(f"the model compares {column!r}, which {table.name} lacks")
            found.append(tuple(one if one in columns else keys[name_key(one)] for one in wanted))
        return Field(*found)


def _names(table: Table, ids: object) -> list[str]:
    if len(table) and not table.names:
        raise DataError(f"{table.name} needs a header that names its columns")
    names = [str(name) for name in table.names if str(name)]
    for name in names:
        if names.count(name) > 1:
            raise DataError(f"{table.name} has two columns named {name!r}")
    id_column = None if ids is None else column_named(table, ids)
    return [name for name in names if column_named(table, name) is not id_column]


def _rewrite_dates(sides: list[dict[str, list[str]]], tables: list[Table]) -> None:
    """Each column of dates becomes year-month-day, in place."""
    keys = {name_key(n) for side in sides for n, texts in side.items() if mostly(is_date, texts)}
    columns = [
        (day_comes_first(side[name]) is None, side, name, table)
        for side, table in zip(sides, tables, strict=True)
        for name in side
        if name_key(name) in keys
    ]
    # Equal dates are equal under either reading. Between columns, take the one that fits the rest.
    seen: set[str] = set()
    for unsure, side, name, table in sorted(columns, key=lambda column: column[0]):
        readings = [iso_dates(side[name], table, first) for first in (True, False)[: 1 + unsure]]
        side[name] = max(readings, key=lambda dates: len(seen.intersection(dates)))
        seen.update(side[name])
