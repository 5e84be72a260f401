"""Wide tables: relations in which every column is an argument, and has a name."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

import numpy as np

from psllite._util.arrays import Ids
from psllite._util.distinct import first_repeat
from psllite.errors import DataError
from psllite.store.constants import Constants
from psllite.store.relation import Relation
from psllite.store.roles import UserData
from psllite.tables import Table, read
from psllite.tables.cells import constant_text, decimal_mark, is_constant, is_number, ungrouped
from psllite.tables.columns import Column
from psllite.tables.sources import named_table

if TYPE_CHECKING:
    from psllite.store.store import Store

_WHOLE = r"-?\d+\.0"


def add_table(store: Store, name: str, table: Table) -> None:
    """A missing cell is the empty constant. Equal rows are told apart by a last column, ``row``."""
    if name in store and not store.relation(name).empty:
        raise DataError(f"{name} already has rows; a wide table is loaded in one piece")
    if not table.names:
        raise DataError("a wide table needs a header that names its columns", table.place(None))
    heading = [constant_text(one) for one in table.names]
    decimal = _decimal_in(table)
    columns = [_ids(column, store.constants, decimal) for column in table.columns]
    if first_repeat(np.array(columns)):
        heading.append("row")
        columns.append(store.constants.intern_integers(np.arange(1, len(table) + 1)))
    store.declare(name, len(columns))
    store.add_ids(name, np.array(columns))
    relation = store.relation(name)
    relation.heading = heading
    relation.whole[: table.width] = [column.whole for column in table.columns]


def keep_columns(store: Store, name: str) -> None:
    """Read a table again as a wide one, if `Store.observe` took it and its arity is not settled."""
    relation = store.relation(name)
    if relation.loads and len(relation.loads) == 1 and isinstance(relation.loads[0][1], UserData):
        table = relation.loads[0][1].with_all_columns()
        store.clear(name)
        add_table(store, name, table)


def rows_for(relation: Relation, data: object) -> object:
    """More rows for a wide table. Columns that have names are put in the order of its own."""
    source = read(data, relation.name, {})
    if isinstance(source, Table) and not source.names:
        return data
    table = named_table(source, {})
    names = [constant_text(name) for name in table.names]
    if sorted(names) != sorted(relation.heading):
        raise DataError(f"rows for {relation.name} need the columns {', '.join(relation.heading)}")
    constants, decimal = Constants(), _decimal_in(table)
    ordered = (table.columns[names.index(name)] for name in relation.heading)
    columns = (_ids(column, constants, decimal) for column in ordered)
    return list(zip(*map(constants.texts, columns), strict=True))


def _decimal_in(table: Table) -> str | None:
    """The decimal mark of a file, if its numbers must be respelt for the rules."""
    if table.columns[0].trimmed and table.columns[0].decimal:
        return table.columns[0].decimal
    if not any(_has_numbers(column, ",") for column in table.columns):
        return None
    cells = [cell for one in table.columns if _has_numbers(one, ",.") for cell in one.cells]
    if decimal_mark(cells) != ",":
        return None
    # Spreadsheets save decimal commas between semicolons. Elsewhere, 3,4 may be a pair.
    if table.separator == ";":
        return ","
    if doubtful := next((cell for cell in cells if "." in cell), None):
        message = f"the point of {doubtful} may mark thousands; give the option decimal"
        raise DataError(message, table.place(None))
    return None


def _has_numbers(column: Column, marks: str) -> bool:
    """Whether a file's column holds only numbers, some of them with one of these marks."""
    marked = column.trimmed and any(map("".join(column.cells).__contains__, marks))
    return marked and all(map(is_number, filter(None, column.cells)))


def _ids(column: Column, constants: Constants, decimal: str | None) -> Ids:
    if column.integers is not None:
        return constants.intern_integers(column.integers)
    if column.first_missing() is None:
        texts = column.texts()
    else:
        texts = [constant_text(cell) if is_constant(cell) else "" for cell in column.cells]
    if decimal and _has_numbers(column, ",."):
        texts = [ungrouped(text, decimal) for text in texts]
    if column.trimmed and "" in texts and all(re.fullmatch(_WHOLE, t) for t in texts if t):
        # pandas writes a column of integers as floats if it has gaps.
        texts = [text.removesuffix(".0") for text in texts]
    return constants.intern(texts).take(column.codes)
