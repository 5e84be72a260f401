"""Choosing a relation's arity and types: by declaration, or by a guess that can be revised."""

import copy
from collections.abc import Sequence
from typing import Any

from psllite._util.checks import check_choice
from psllite._util.distinct import factorize
from psllite.errors import DataError, Diagnostic, LimitError, OptionError
from psllite.store import loading
from psllite.store.atoms import Partition
from psllite.store.constants import ArgumentType
from psllite.store.relation import Relation
from psllite.store.roles import UserData
from psllite.tables import RowError, Table
from psllite.tables.cells import is_collection, is_whole
from psllite.tables.columns import Column, NumberColumn

MAX_ARITY = 1000

Types = tuple[ArgumentType, ...]


class Stored:
    """The atoms of one partition, under each arity that fits them, to be loaded again."""

    def __init__(self, readings: Sequence[Relation], partition: Partition) -> None:
        self.readings, self.partition = readings, partition

    def arities(self) -> Sequence[int]:
        return [reading.arity for reading in self.readings]

    def table(self, relation: Relation) -> Table:
        old = next((one for one in self.readings if one.arity == relation.arity), None)
        if old is None:
            arity = self.readings[0].arity
            raise DataError(f"{relation.name} has arity {arity} in the data, not {relation.arity}")
        atoms = old.atoms(self.partition)
        columns: list[Column] = []
        for ids, constants in zip(atoms.ids, old.decode(atoms.ids), strict=True):
            codes, first = factorize(ids)
            columns.append(Column(constants[first].tolist(), codes))
        return Table(f"{old.name} ({self.partition})", [*columns, NumberColumn(atoms.values)])


Load = tuple[Partition, UserData | Stored]


def default_types(name: str, arity: int) -> Types:
    if not is_whole(arity) or arity < 1:
        raise OptionError(f"the arity of {name} must be a whole number from 1, not {arity!r}")
    if arity > MAX_ARITY:
        raise LimitError(f"{name} has {arity:,} arguments; the limit is {MAX_ARITY:,}")
    return (ArgumentType.UNIQUE_STRING_ID,) * int(arity)


def declared_types(
    relation: Relation, arity: int | None, types: Sequence[ArgumentType | str] | None
) -> Types | None:
    """The types that a declaration asks for, if it says anything of them."""
    if types is None:
        if arity is None:
            return None
        return relation.types if arity == relation.arity else default_types(relation.name, arity)
    names: list[Any] = list(types) if is_collection(types) else [types]
    for kind in names:
        check_choice("argument type", kind, ArgumentType)
    if len(default_types(relation.name, len(names) if arity is None else arity)) != len(names):
        raise OptionError(f"{relation.name} has arity {arity}, but {len(names)} types")
    return tuple(map(ArgumentType, names))


def with_types(relation: Relation, types: Types) -> tuple[Relation, list[Diagnostic]]:
    """The relation itself if it has these types, or else a new reading; and what to warn of."""
    return (relation, []) if types == relation.types else _read_again(relation, types)


def _read_again(relation: Relation, types: Types) -> tuple[Relation, list[Diagnostic]]:
    loads = relation.loads
    if loads is None:
        if len(types) != relation.arity:
            raise DataError(
                f"{relation.name} has arity {relation.arity} in the data, not {len(types)}"
            )
        loads = [(p, Stored([relation], p)) for p, rows in relation.editors.items() if len(rows)]
    new = relation.emptied(types)
    warnings = [one for part, data in loads for one in loading.add(new, part, data.table(new))]
    new.loads, new.arities = relation.loads, relation.arities
    return new, warnings


def redeclared(
    relation: Relation, types: Types | None, numeric: bool | None, symmetric: bool | None
) -> tuple[Relation, list[Diagnostic]]:
    """`with_types`, for all that a declaration may say of the data. None changes nothing."""
    wanted = copy.copy(relation)
    if relation.numeric_guessed and numeric is None and types is not None:
        numeric = False  # Reading the values again says what is wrong with them.
    wanted.numeric = relation.numeric if numeric is None else bool(numeric)
    wanted.symmetric = relation.symmetric if symmetric is None else bool(symmetric)
    guessed = relation.loads is not None
    if wanted.symmetric:
        types = types or (default_types(relation.name, 2) if guessed else relation.types)
        if len(types) != 2 or types[0] != types[1]:
            raise OptionError(f"to be symmetric, {relation.name} needs two arguments of one type")
    if (wanted.numeric, wanted.symmetric) == (relation.numeric, relation.symmetric):
        other, warnings = with_types(relation, types or relation.types)
    elif relation.symmetric and not wanted.symmetric and not relation.empty:
        raise DataError(f"{relation.name} already holds its atoms as symmetric; clear it first")
    elif types is None and relation.loads is not None:
        other, warnings = wanted.emptied(relation.types), []
        other.loads = []
        for load in relation.loads:
            other, _ = add_guessing(other, *load)
    else:
        other, warnings = _read_again(wanted, types or relation.types)
    if types is not None:
        other.loads = None
    other.numeric_guessed &= numeric is None
    return other, warnings


def with_arity(relation: Relation, arity: int) -> tuple[Relation, list[Diagnostic]]:
    """`with_types`, for a relation whose arity is still a guess."""
    return with_types(relation, default_types(relation.name, arity))


def add_guessing(
    relation: Relation, partition: Partition, data: UserData | Stored
) -> tuple[Relation, list[Diagnostic]]:
    """Add data under the likeliest arity that fits it and all that came before."""
    assert relation.loads is not None
    arities = narrowed(relation.arities, data.arities())
    if relation.numeric:
        arities = sorted(arities, key=lambda arity: arity != max(arities) - 1)
    failures = []
    size = len(relation.constants)
    for arity in sorted(arities, key=lambda arity: arity != relation.arity or not relation.arities):
        try:
            reading, warnings = with_arity(relation, arity)
            warnings += loading.add(reading, partition, data.table(reading))
        except DataError as error:
            relation.constants.roll_back(size)
            failures.append(error)
        else:
            break
    else:
        if failures and _may_be_numeric(relation, partition, failures[0]):
            numeric, _ = redeclared(relation, None, numeric=True, symmetric=None)
            numeric.numeric_guessed = True
            return add_guessing(numeric, partition, data)
        if failures:
            raise failures[0]
        # Either the data is empty, or it fits no earlier load, and this says why.
        reading, warnings = relation, loading.add(relation, partition, data.table(relation))
    relation.loads.append((partition, data))
    reading.arities = arities or relation.arities
    return reading, warnings


def _may_be_numeric(relation: Relation, partition: Partition, failure: DataError) -> bool:
    """Whether to keep amounts until the rules say how they are used."""
    scored = relation.open or len(relation.editors[Partition.TRUTH])
    amounts = isinstance(failure, RowError) and failure.amounts
    return amounts and partition is Partition.OBSERVED and not scored


def narrowed(earlier: Sequence[int], new: Sequence[int]) -> Sequence[int]:
    """The arities that two lists both allow. An empty list allows any."""
    return [arity for arity in earlier if arity in new] if earlier and new else earlier or new
