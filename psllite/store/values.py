"""The values of atoms: in [0, 1], or any finite numbers for a numeric predicate."""

import re
from typing import Any

import numpy as np

from psllite._util.arrays import Floats
from psllite.store.named import HOW_TO_PICK
from psllite.store.relation import Relation
from psllite.tables import Table
from psllite.tables.cells import decimal_mark, excerpt, parse_value, ungrouped
from psllite.tables.columns import Column
from psllite.tables.headers import is_name, is_spoilt

# A cosine or a sum of probabilities, even in 32-bit floats, passes 0 or 1 by less than this.
ROUNDING = 1e-6

_MARKED = r"[,\s'’−]|\.\d*\."


def allowed(values: Any, relation: Relation) -> Any:
    if relation.numeric:
        return abs(values) < np.inf
    return (values >= -ROUNDING) & (values <= 1 + ROUNDING)


def values_in(table: Table, relation: Relation) -> Floats:
    if table.width == relation.arity:
        return np.ones(len(table))
    column = table.columns[-1]
    values = _amounts(table, column) if relation.numeric and column.trimmed else column.numbers
    if (fine := allowed(values, relation)).all():
        return (values if relation.numeric else values.clip(0, 1)) + 0.0  # A copy, without -0.
    row = int(fine.argmin())
    cell, arity = column.cell(row), relation.arity
    wanted = "finite number" if relation.numeric else "number in [0, 1]"
    error = table.error(
        row,
        f"the value {excerpt(cell)} is not a {wanted} ({relation.name} has arity {arity}, so "
        f"column {arity + 1} is its value){_advice(table, relation, values, row)}",
    )
    # A stray 1.5 is a mistake. Values that are mostly outside [0, 1] may be meant as amounts.
    error.amounts = bool(
        np.isfinite(values).all() and fine.mean() <= 0.5 and abs(values).max() >= 2
    )
    raise error


def _advice(table: Table, relation: Relation, values: Floats, row: int) -> str:
    cell, first = str(table.columns[-1].cell(row)), not row and table.lines and not table.names
    like_name = is_name(cell) and not is_spoilt(cell) and not np.isnan(values[1:]).all()
    if first and (like_name or (table.header and cell.isdigit())):
        return "; if this row is a header, say so with the option header"
    advice = []
    if relation.loads is not None and not table.valued:
        advice.append(
            "if the last column is an argument, first call "
            f"store.declare({relation.name!r}, {relation.arity + 1})"
        )
    if not (allowed(values, relation).any() or (is_spoilt(cell) and np.isnan(values[row]))):
        advice.append(f"if that column holds no values, {HOW_TO_PICK}")
    if np.isfinite(values[row]):
        advice.append("a predicate that holds other numbers must be numeric")
    return "".join(f"; {one}" for one in advice)


def _amounts(table: Table, column: Column) -> Floats:
    """Numbers of any size, as written in a file: there, a point or a comma may mark thousands."""
    if column.decimal != "," and not re.search(_MARKED, "|".join(column.cells)):
        return column.numbers
    numbers, decimal = [], column.decimal or decimal_mark(column.cells)
    for code, cell in enumerate(column.cells):
        try:
            numbers.append(parse_value(ungrouped(cell, decimal)))
        except ValueError as error:
            raise table.error(column.first_row(code), str(error)) from None
    return np.array(numbers)[column.codes]
