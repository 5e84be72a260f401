"""Atoms as a body reads them: a column of ids for each argument, and a value for each row.

A wide table is read by the names of its columns, or cell by cell. An empty cell is no atom.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import starmap
from weakref import WeakKeyDictionary

import numpy as np

from psllite._util.arrays import Floats, Ids, Mask
from psllite._util.distinct import factorize, first_repeat
from psllite._util.spelling import did_you_mean
from psllite.definitions.groups import reduced
from psllite.errors import DataError, RuleError
from psllite.language import Argument, Atom, Constant
from psllite.language.expressions import Wildcard
from psllite.relational.selection import Selection
from psllite.store import Atoms, Partition, Relation
from psllite.tables.options import folded

Pattern = tuple[int | None, ...]
"""For each argument: a constant's id, -1, -2, ... for the distinct variables, or None for ``_``."""


@dataclass(frozen=True, eq=False)
class View:
    """The distinct bindings of a pattern, numbered from 0, each with its greatest value."""

    columns: Sequence[Ids]
    values: Floats
    merged: bool = False  # whether several rows of the table gave one binding
    crisp: bool = False  # whether all values are known to be 1

    @cached_property
    def selection(self) -> Selection:
        return Selection(np.arange(len(self.values), dtype=np.int32), (*self.columns,))

    @cached_property
    def extent(self) -> tuple[float, float]:
        if self.crisp:
            return 1.0, 1.0
        return float(self.values.min(initial=1)), float(self.values.max(initial=1))


class Table:
    """Its rows are distinct, unless it says that they may ``repeat``."""

    def __init__(self, columns: Sequence[Ids], values: Floats, repeat: bool = False) -> None:
        self.columns, self.values, self._repeat = list(columns), values, repeat
        self._views: dict[tuple[Pattern, bool], View] = {}
        self._constants: dict[int, Ids] = {}

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def _crisp(self) -> bool:
        return bool((self.values == 1).all())

    def where(self, keep: Mask) -> Table:
        return Table([column[keep] for column in self.columns], self.values[keep], self._repeat)

    def constants(self, position: int) -> Ids:
        """The distinct constants of one argument."""
        if position not in self._constants:
            column = self.columns[position]
            self._constants[position] = column[factorize(column)[1]]
        return self._constants[position]

    def view(
        self, atom: Atom, id_of: Callable[[int, Constant], int], without_zeros: bool = False
    ) -> View:
        """A column for each of `names_in`. ``id_of`` finds the constant at an argument's place."""
        names = names_in(atom)

        def entry(place: int, argument: Argument) -> int | None:
            if isinstance(argument, Constant):
                return id_of(place, argument)
            return None if isinstance(argument, Wildcard) else ~names.index(argument.name)

        pattern = tuple(starmap(entry, enumerate(atom.arguments)))
        if (pattern, without_zeros) not in self._views:
            self._views[pattern, without_zeros] = self._view(pattern, without_zeros)
        return self._views[pattern, without_zeros]

    def _view(self, pattern: Pattern, without_zeros: bool) -> View:
        keep = self.values != 0 if without_zeros and not self._crisp else np.ones(len(self), bool)
        columns = []
        for position, (entry, column) in enumerate(zip(pattern, self.columns, strict=True)):
            if entry is None:
                continue
            if entry >= 0:
                keep &= column == entry
            elif pattern.index(entry) < position:
                keep &= column == self.columns[pattern.index(entry)]
            else:
                columns.append(column)
        values = self.values
        if not keep.all():
            rows = np.flatnonzero(keep)
            columns, values = [column[rows] for column in columns], values[rows]
        if None not in pattern and not self._repeat:
            return View(columns, values, crisp=self._crisp)
        columns, greatest = reduced(columns, values, "max")
        return View(columns, greatest, len(greatest) < len(values), self._crisp)


def names_in(atom: Atom) -> list[str]:
    """Its distinct variables. A computed argument is one, under its text."""
    named = (part for part in atom.arguments if not isinstance(part, Constant | Wildcard))
    return list(dict.fromkeys(variable.name for variable in named))


def both_ways(columns: Sequence[Ids], values: Floats) -> tuple[list[Ids], Floats]:
    """Pairs, followed by their mirror images."""
    first, second = columns
    turned = np.flatnonzero(first != second)
    mirrored = [np.append(first, second[turned]), np.append(second, first[turned])]
    return mirrored, np.append(values, values[turned])


# Copies of a store share their unchanged atoms, so a service indexes its background once.
_TABLES: WeakKeyDictionary[Atoms, dict[bool, Table]] = WeakKeyDictionary()


def table_of(atoms: Atoms, symmetric: bool) -> Table:
    known = _TABLES.setdefault(atoms, {})
    if symmetric not in known:
        columns, values = list(atoms.ids), atoms.values
        known[symmetric] = Table(*both_ways(columns, values) if symmetric else (columns, values))
    return known[symmetric]


def wide_table(relation: Relation, atom: Atom) -> Table:
    """A column for each of the atom's arguments."""
    if len(relation.heading) != relation.arity:
        raise DataError(
            f"the columns of {relation.name} have no names; load a table that has a header, with "
            f"store.table({relation.name!r}, ...)",
            atom.location,
        )
    atoms = relation.atoms(Partition.OBSERVED)
    if atom.columns:
        columns = [_column(relation, atoms.ids, name) for name in atom.columns]
        values = atoms.values
    else:
        columns = _cells(relation, atoms.ids, atom)
        values = np.tile(atoms.values, relation.arity - 1)
    picked = {position(relation, name) for name in atom.columns}
    repeat = bool(picked) and None not in picked and len(picked) < relation.arity
    table = Table(columns, values, repeat)
    if (empty := relation.constants.id("")) is None:
        return table
    return table.where(np.logical_and.reduce([column != empty for column in columns]))


def position(relation: Relation, name: Constant) -> int | None:
    """Where a column is; None for ``row``, which numbers the rows unless the table has its own."""
    titles = list(enumerate(relation.heading))
    places = [at for at, title in titles if title == name.text]
    places = places or [at for at, title in titles if folded(title) == folded(name.text)]
    if len(places) > 1:
        raise RuleError(f"{relation.name} has {len(places)} columns named {name}", name.location)
    if not places and name.text != "row":
        hint = did_you_mean(name.text, relation.heading)
        hint = hint or f"; it has {', '.join(relation.heading[:30])}"
        raise RuleError(f"{relation.name} has no column {name.text}{hint}", name.location)
    return places[0] if places else None


def _column(relation: Relation, ids: Ids, name: Constant) -> Ids:
    place = position(relation, name)
    if place is None:
        return relation.constants.intern_integers(np.arange(1, ids.shape[1] + 1))
    return ids[place]


def _cells(relation: Relation, ids: Ids, atom: Atom) -> list[Ids]:
    """The row, the column and the value of each cell. The first column names the rows."""
    constants, rows = relation.constants, ids[0]
    problem = "is empty in some row" if constants.id("") in rows else ""
    if repeat := first_repeat(ids[:1]):
        problem = problem or f"has {constants.text(int(rows[repeat[0]]))!r} twice"
    if problem:
        raise DataError(
            f"cell needs the first column of {relation.name} to name each row, but "
            f"{relation.heading[0]} {problem}; put a column of ids first",
            atom.location,
        )
    names = constants.intern(relation.heading[1:])
    if len(set(names.tolist())) < len(names):
        raise DataError(f"two columns of {relation.name} have the same name", atom.location)
    return [np.tile(rows, len(names)), np.repeat(names, len(rows)), ids[1:].ravel()]
