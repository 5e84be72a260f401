"""Checking a table against a relation, and adding its rows as atoms."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from psllite._util.arrays import Floats, Ids
from psllite._util.distinct import first_listings, first_repeat
from psllite.errors import DataError, Diagnostic
from psllite.store import named, symmetry
from psllite.store.atoms import Atoms, Partition
from psllite.store.constants import ArgumentType
from psllite.store.relation import Relation
from psllite.store.suspicious import suspicious
from psllite.store.values import values_in
from psllite.tables import Table
from psllite.tables.cells import excerpt, is_whole, ungrouped

ROLES = {
    Partition.OBSERVED: "observed",
    Partition.TARGET: "a target",
    Partition.TRUTH: "in the truth",
}

_EXCLUDES = {Partition.OBSERVED: Partition.TARGET, Partition.TARGET: Partition.OBSERVED}
_PLAIN_INTEGERS = re.compile(r"(?:(?:0|-?[1-9][0-9]{0,8})\n)*+")


def add(
    relation: Relation, partition: Partition, table: Table, *, trusted: bool = False
) -> list[Diagnostic]:
    """Add a table's rows, or raise `DataError` and add none. Returns what to warn of."""
    warnings = list(table.warnings)
    if len(table):
        _check_partition(relation, partition)
        values, known = values_in(table, relation), len(relation.constants)
        ids = _ids(relation, table)
        warnings += () if trusted else suspicious(relation, table, ids, known)
        if relation.symmetric:
            ids = symmetry.ordered(ids, relation.constants)
            new = _new_pairs(relation, partition, table, ids, values)
            ids, values = ids.compress(new, axis=1), values[new]
        else:
            _check_new(relation, partition, table, ids)
        relation.editors[partition].extend(Atoms(ids, values))
        named.remember(table, relation)
        pairs = zip(relation.whole, table.columns, strict=False)
        whole = [whole or column.whole for whole, column in pairs]
        relation.whole = [any(whole)] * 2 if relation.symmetric else whole
    relation.targeted |= partition is Partition.TARGET
    return warnings


def set_atom(
    relation: Relation, partition: Partition, arguments: Sequence[Any], value: float
) -> None:
    """Add one atom or change its value, or raise `DataError` and do neither."""
    _check_partition(relation, partition)
    # An atom that is refused below is listed already, so it has added no constant.
    key = tuple(map(relation.constants.add, relation.texts(arguments)))
    other = _EXCLUDES.get(partition)
    if other and len(relation.editors[other]) and relation.editors[other].get(key) is not None:
        raise DataError(
            f"{relation.atom(key)} is already {ROLES[other]}; it cannot be observed and "
            f'a target, so first remove it, with partition="{other}"'
        )
    relation.editors[partition].set(key, value)
    for position, argument in enumerate(arguments):
        if type(argument) is not str and is_whole(argument):
            relation.whole[position] = True
            relation.whole[-1 - position] |= relation.symmetric
    relation.targeted |= partition is Partition.TARGET


def _check_partition(relation: Relation, partition: Partition) -> None:
    if relation.numeric and partition is not Partition.OBSERVED:
        raise DataError(
            f"{relation.name} is numeric, so its atoms are observed and cannot be "
            f"{ROLES[partition]}"
        )


def _ids(relation: Relation, table: Table) -> Ids:
    ids = np.empty((relation.arity, len(table)), np.int32)
    integers = {}
    for position, (column, kind) in enumerate(zip(table.columns, relation.types, strict=False)):
        found = column.integers
        if found is not None and not (kind.numeric and abs(found).max() >= 2**31):
            integers[position] = found
        else:
            texts = _texts(relation, table, position)
            ids[position] = relation.constants.intern(texts).take(column.codes)
    if integers:
        numbered = relation.constants.intern_integers(np.concatenate(list(integers.values())))
        ids[list(integers)] = numbered.reshape(len(integers), -1)
    return ids


def _texts(relation: Relation, table: Table, position: int) -> Sequence[str]:
    column, kind = table.columns[position], relation.types[position]
    argument = f"argument {position + 1} of {relation.name}"
    if (row := column.first_missing()) is not None:
        cell = excerpt(column.cell(row))
        raise table.error(row, f"{argument} is {cell}, which is not a constant")
    texts = column.texts()
    if not kind.numeric or _are_plain_integers(texts):
        return texts
    canonical, written = [], kind is ArgumentType.DOUBLE and column.trimmed
    for code, text in enumerate(texts):
        try:
            canonical.append(kind.canonical(ungrouped(text, column.decimal) if written else text))
        except ValueError as error:
            raise table.error(column.first_row(code), f"{argument}: {error}") from None
    return canonical


def _are_plain_integers(texts: Sequence[str]) -> bool:
    """Whether all are spelt as every numeric type would, as ids mostly are. One match sees all."""
    lines = "\n".join([*texts, ""])
    return lines.count("\n") == len(texts) and bool(_PLAIN_INTEGERS.fullmatch(lines))


def _check_new(relation: Relation, partition: Partition, table: Table, ids: Ids) -> None:
    if repeat := first_repeat(ids):
        earlier, later = repeat
        atom = relation.atom(ids[:, later].tolist())
        raise table.error(later, f"{atom} is listed twice; it is also at {table.place(earlier)}")
    advice = (
        "" if table.lines else " (store.set changes one atom, and store.clear removes them all)"
    )
    _check_absent(relation, partition, table, ids, f"it is listed twice{advice}")
    _check_role(relation, partition, table, ids)


def _check_role(relation: Relation, partition: Partition, table: Table, ids: Ids) -> None:
    if other := _EXCLUDES.get(partition):
        _check_absent(relation, other, table, ids, "it cannot be observed and a target")


def _check_absent(relation: Relation, part: Partition, table: Table, ids: Ids, why: str) -> None:
    editor = relation.editors[part]
    if len(editor) and not (absent := np.isnan(editor.values_of(ids))).all():
        row = absent.argmin()
        atom = relation.atom(ids[:, row].tolist())
        raise table.error(row, f"{atom} is already {ROLES[part]}; {why}")


def _new_pairs(
    relation: Relation, partition: Partition, table: Table, ids: Ids, values: Floats
) -> NDArray[np.bool_]:
    """Which pairs are not listed yet. One that is listed again must have the same value."""
    _check_role(relation, partition, table, ids)
    first, stored = first_listings(ids), relation.editors[partition].values_of(ids)
    absent = np.isnan(stored)
    earlier = np.where(absent, values[first], stored)
    if (earlier != values).any():
        row = (earlier != values).argmax()
        where = f"at {table.place(first[row])}" if absent[row] else "already"
        raise table.error(
            row,
            f"{relation.atom(ids[:, row].tolist())} has the value {values[row]} here, but "
            f"{earlier[row]} {where} ({relation.name} is symmetric)",
        )
    return absent & (first == np.arange(len(first)))
