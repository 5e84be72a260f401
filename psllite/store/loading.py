"""Checking a sheet against a relation, and adding its rows as atoms."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from psllite._util.arrays import Floats, Ids
from psllite.errors import DataError
from psllite.store import symmetry
from psllite.store.atoms import Atoms, Partition
from psllite.store.constants import ArgumentType, is_whole
from psllite.store.distinct import factorize, first_listings, first_repeat
from psllite.store.doubts import doubts_about
from psllite.store.messages import excerpt, wrong_width
from psllite.store.relation import Load, Relation
from psllite.store.sheet import Column, NumberColumn, Sheet, Source

_EXCLUDES = {Partition.OBSERVED: Partition.TARGET, Partition.TARGET: Partition.OBSERVED}
ROLES = {
    Partition.OBSERVED: "observed",
    Partition.TARGET: "a target",
    Partition.TRUTH: "in the truth",
}

_PLAIN_INTEGERS = re.compile(r"(?:(?:0|-?[1-9][0-9]{0,8})\n)*+")


def add(relation: Relation, partition: Partition, source: Source) -> list[str]:
    """Add a source's rows, or raise `DataError` and add none. Returns what to warn of."""
    sheet = source.sheet(relation.arity, [kind.numeric for kind in relation.types])
    doubts = list(sheet.doubts)
    if len(sheet):
        _check_partition(relation, partition)
        _check_width(relation, sheet)
        values = _values(relation, sheet)
        ids = np.empty((relation.arity, len(sheet)), np.int32)
        known = len(relation.constants)
        for position in range(relation.arity):
            texts = _texts(relation, sheet, position)
            ids[position] = relation.constants.intern(texts).take(sheet.columns[position].codes)
        if relation.symmetric:
            ids = symmetry.ordered(ids, relation.constants)
            new = _new_pairs(relation, partition, sheet, ids, values)
        else:
            _check_new(relation, partition, sheet, ids)
        doubts += doubts_about(relation, sheet, ids, known)
        if relation.symmetric:
            ids, values = ids.compress(new, axis=1), values[new]
        relation.editors[partition].extend(Atoms(ids, values))
        pairs = zip(relation.whole, sheet.columns, strict=False)
        relation.whole = [whole or column.whole for whole, column in pairs]
        if relation.symmetric:
            relation.whole = [any(relation.whole)] * 2
    relation.targeted |= partition is Partition.TARGET
    return doubts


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


def reread(
    old: Relation, types: Sequence[ArgumentType], loads: Sequence[Load]
) -> tuple[Relation, list[str]]:
    """A relation like ``old`` with other types, filled from ``loads``; and what to warn of."""
    relation = Relation(old.name, types, old.constants)
    relation.forced_open, relation.targeted = old.forced_open, old.targeted
    relation.numeric, relation.symmetric = old.numeric, old.symmetric
    return relation, [doubt for load in loads for doubt in add(relation, *load)]


def sheet_of(relation: Relation, partition: Partition) -> Sheet:
    """A partition's atoms, as they would be loaded."""
    table = relation.atoms(partition)
    columns: list[Column] = []
    for ids, constants in zip(table.ids, relation.decode(table.ids), strict=True):
        codes, first = factorize(ids)
        columns.append(Column(constants[first].tolist(), codes))
    columns.append(NumberColumn(table.values))
    return Sheet(f"{relation.name} ({partition})", columns, valued=True)


def _check_partition(relation: Relation, partition: Partition) -> None:
    if relation.numeric and partition is not Partition.OBSERVED:
        raise DataError(
            f"{relation.name} is numeric, so its atoms are observed and cannot be "
            f"{ROLES[partition]}"
        )


def _check_width(relation: Relation, sheet: Sheet) -> None:
    row, width, arity = 0, len(sheet.columns), relation.arity
    if sheet.valued is None:
        if width in (arity, arity + 1):
            return
    elif width == arity + sheet.valued:
        return
    elif sheet.short_row is not None:
        row, width = (sheet.short_row, width - 1) if width <= arity else (sheet.long_row, width)
    else:
        raise DataError(
            f"{sheet.name}: its atoms have {width - sheet.valued} arguments, "
            f"but {relation.name} has arity {arity}"
        )
    cells = [column.cell(row) for column in sheet.columns[:width]]
    advice = "; the option columns picks some" if width > arity + 1 else ""
    raise sheet.error(row, wrong_width(cells, arity) + advice)


def _values(relation: Relation, sheet: Sheet) -> Floats:
    if len(sheet.columns) == relation.arity:
        return np.ones(len(sheet))
    values = sheet.columns[-1].numbers
    if relation.numeric:
        if np.isfinite(values).all():
            return values + 0.0
        row = int(np.argmin(np.isfinite(values)))
        cell = excerpt(sheet.columns[-1].cell(row))
        raise sheet.error(row, f"the value {cell} is not a finite number")
    if values.min() >= 0 and values.max() <= 1:
        return values + 0.0  # A copy, and one without -0.
    row = int(np.argmin((values >= 0) & (values <= 1)))
    advice = ""
    if relation.loads is not None and not sheet.valued:
        advice = (
            "; if the last column is an argument, first call "
            f"store.declare({relation.name!r}, {relation.arity + 1})"
        )
    if np.isnan(values).all():
        advice = "; the options columns and value say which columns to read"
        advice += ", and separator where they divide" * bool(sheet.lines)
    elif sheet.lines and sheet.lines[row] == 1 and np.isnan(values[0]):
        advice += "; if this row is a header, say so with the option header"
    raise sheet.error(
        row,
        f"the value {excerpt(sheet.columns[-1].cell(row))} is not a number "
        f"in [0, 1] ({relation.name} has arity {relation.arity}, so column "
        f"{relation.arity + 1} is its value){advice}",
    )


def _texts(relation: Relation, sheet: Sheet, position: int) -> Sequence[str]:
    column, kind = sheet.columns[position], relation.types[position]
    argument = f"argument {position + 1} of {relation.name}"
    if (row := column.first_missing()) is not None:
        cell = excerpt(column.cell(row))
        raise sheet.error(row, f"{argument} is {cell}, which is not a constant")
    texts = column.texts()
    if not kind.numeric or _are_plain_integers(texts):
        return texts
    canonical = []
    for code, text in enumerate(texts):
        try:
            double = kind is ArgumentType.DOUBLE
            canonical.append(kind.canonical(_pointed(text, column.decimal) if double else text))
        except ValueError as error:
            raise sheet.error(column.first_row(code), f"{argument}: {error}") from None
    return canonical


def _are_plain_integers(texts: Sequence[str]) -> bool:
    """Whether all are spelt as every numeric type would, as ids mostly are. One match sees all."""
    lines = "\n".join([*texts, ""])
    return lines.count("\n") == len(texts) and bool(_PLAIN_INTEGERS.fullmatch(lines))


def _pointed(number: str, decimal: str | None) -> str:
    """A number with a point for its decimal mark."""
    if decimal == ",":
        return (number.replace(".", "") if _grouped(number, ".") else number).replace(",", ".")
    if decimal is None and _grouped(number, ","):
        raise ValueError(f"the comma of {number} may mark thousands; give the option decimal")
    return number.replace(",", ".") if decimal is None else number


def _grouped(number: str, mark: str) -> bool:
    return bool(re.match(rf"[+-]?[1-9]\d{{0,2}}[{mark}]\d{{3}}(?!\d)", number))


def _new_pairs(
    relation: Relation, partition: Partition, sheet: Sheet, ids: Ids, values: Floats
) -> Any:
    """Which pairs are not listed yet. One that is listed again must have the same value."""
    other = _EXCLUDES.get(partition)
    old, barred = relation.atoms(partition), relation.atoms(other) if other else Atoms.empty(2)
    before = len(barred) + len(old)
    first = first_listings(np.concatenate([barred.ids, old.ids, ids], axis=1))[before:]
    earlier = np.concatenate([np.full(len(barred), np.nan), old.values, values])[first]
    if len(clashes := np.flatnonzero(earlier != values)):
        row = int(clashes[0])
        atom = relation.atom(ids[:, row].tolist())
        if other and first[row] < len(barred):
            problem = f"is already {ROLES[other]}; it cannot be observed and a target"
        else:
            where = f"at {sheet.place(first[row] - before)}" if first[row] >= before else "already"
            problem = f"has the value {values[row]:g} here, but {earlier[row]:g} {where}"
        raise sheet.error(row, f"{atom} {problem} ({relation.name} is symmetric)")
    return first == np.arange(before, before + len(values))


def _check_new(relation: Relation, partition: Partition, sheet: Sheet, ids: Ids) -> None:
    if repeat := first_repeat(ids):
        earlier, later = repeat
        raise sheet.error(
            later,
            f"{relation.atom(ids[:, later].tolist())} is listed twice; "
            f"it is also at {sheet.place(earlier)}",
        )
    for other in filter(None, (partition, _EXCLUDES.get(partition))):
        row = _first_listed(relation, other, ids)
        if row is not None:
            why = (
                "it is listed twice" if other is partition else "it cannot be observed and a target"
            )
            if other is partition and not sheet.lines:
                why += " (store.set changes one atom, and store.clear removes them all)"
            atom = relation.atom(ids[:, row].tolist())
            raise sheet.error(row, f"{atom} is already {ROLES[other]}; {why}")


def _first_listed(relation: Relation, partition: Partition, ids: Ids) -> int | None:
    if not len(relation.editors[partition]):
        return None
    listed = np.flatnonzero(relation.editors[partition].values_of(ids) > -np.inf)
    return int(listed[0]) if len(listed) else None
