"""Which columns of a table are a predicate's arguments, and which holds its values."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from psllite import tables
from psllite._util.display import counted
from psllite.errors import DataError, Location
from psllite.store.named import HOW_TO_PICK, by_names
from psllite.store.relation import Relation
from psllite.store.separators import separator_for
from psllite.tables import TAB, Grid, ReadingOptions, Table, Text
from psllite.tables.cells import excerpt, is_blank, is_number, parse_value
from psllite.tables.columns import NumberColumn, column_of
from psllite.tables.headers import is_value_name
from psllite.tables.options import checked, chosen_columns, picks_by_name
from psllite.tables.sources import named_table


class UserData:
    """Anything that `Store.observe` takes. Its columns get their roles once the arity is known."""

    def __init__(self, data: object, name: str, options: ReadingOptions) -> None:
        self._options = options = checked(options)
        self._picking = options.get("columns") is not None or options.get("value") is not None
        self._source = tables.read(data, name, options)
        self._arities: Sequence[int] | None = None

    def arities(self) -> Sequence[int]:
        """The arities that it may have, likeliest first; none if it is empty."""
        if self._arities is None:
            source = self._source
            # With no tabs, each line may be one constant, whatever its commas and quotes.
            whole = isinstance(source, Text) and source.separators != [TAB]
            try:
                found = _arities(self._picked(self._found(None), None))
            except DataError:
                if not (whole and isinstance(source, Text) and not source.is_csv):
                    raise
                found = (1,)
            self._arities = (*found, 1) if whole and len(found) == 2 and 1 not in found else found
        return self._arities

    def with_all_columns(self) -> Table:
        """As a wide table: its first row names the columns, and none of them holds values."""
        return named_table(self._source, self._options)

    def table(self, relation: Relation) -> Table:
        """A column for each argument, and then the values if there are any."""
        table = self._picked(self._found(relation), relation)
        if not len(table):
            return table
        arity = relation.arity
        if table.uneven:
            return _with_all_values(table, relation)
        if table.valued and table.width != arity + 1:
            raise DataError(
                f"its atoms have {counted(table.width - 1, 'argument')}, but {relation.name} has "
                f"arity {arity}",
                table.place(None),
            )
        if table.width - arity not in (0, 1):
            advice = f"; {HOW_TO_PICK}" if table.width > arity else ""
            raise table.error(0, wrong_width(table.cells(0), arity) + advice)
        return table

    def _found(self, relation: Relation | None) -> Table:
        source = self._source
        if not isinstance(source, Text):
            return source if isinstance(source, Table) else self._in_grid(source, relation)
        separator = separator_for(source, relation)
        grid = source.cut(separator)
        if separator != TAB or self._options.get("quoted") is not None or not source.quoted_cell:
            return self._in_grid(grid, relation)
        unquoted = self._in_grid(source.cut(TAB, quoted=True), relation)
        valued = relation is None or unquoted.width > relation.arity
        if not unquoted.literal or (valued and grid.head[0].cells[-1].startswith('"')):
            return unquoted  # LINQS PSL could not read it.
        table = self._in_grid(grid, relation)
        if table.uneven:
            return unquoted
        message = (
            f"to LINQS PSL, the quotes of {excerpt(source.quoted_cell)} are part of the "
            "constant; the option quoted says whether they wrap the cell instead"
        )
        return table.doubted("quotes-kept", None, message)

    def _in_grid(self, grid: Grid, relation: Relation | None) -> Table:
        """The predicate tells which columns need numbers, and so helps to find the header."""
        order: Sequence[int] = range(grid.width)
        if self._picking:
            if not grid.head or picks_by_name(self._options):
                return tables.table_in(grid)
            order = chosen_columns(
                grid.name, (), max(grid.width, len(grid.head[0].cells)), self._options
            )
        if relation is None:
            values = [0 <= parse_value(row[-1].strip('"'), None) <= 1 for _, row in grid.head[1:]]
            valued = len(order) > 1 and sum(values) * 2 > len(values)
            return tables.table_in(grid, order[-1:] if valued else ())
        numeric = [*(kind.numeric for kind in relation.types), True]
        try:
            positions = list(compress(order, numeric))
            return tables.table_in(grid, positions, amounts=relation.numeric, names=relation.places)
        except DataError:
            # If the first row fits the predicate and the rows below do not, it is no title.
            fits = (relation.arity, relation.arity + 1)
            if self._picking or grid.width in fits or len(grid.head[0].cells) not in fits:
                raise
            line, cells = next(row for row in grid.head if len(row.cells) not in fits)
            raise DataError(wrong_width(cells, relation.arity), Location(grid.name, line)) from None

    def _picked(self, table: Table, relation: Relation | None) -> Table:
        """Without the columns that have no role, and with the values last."""
        if not len(table) or (table.valued and self._options.get("value") in table.names):
            return table
        from_file = not isinstance(self._source, Table)
        if self._picking:
            if table.uneven and not from_file:
                raise table.error(min(table.uneven), "this row differs in length from other rows")
            chosen = chosen_columns(table.name, table.names, table.width, self._options)
            table = replace(table, valued=self._options.get("value") is not None, picked=True)
        elif table.valued or (table.uneven and not from_file):
            return table
        else:
            chosen = _filled_columns(table, relation, from_file)
            if relation is not None:
                table, chosen = by_names(table, chosen, relation)
        for row, cells in (table.uneven or {}).items():
            if not max(chosen) < len(cells) <= table.width:
                raise table.error(row, _uneven(cells, table, relation))
        if not table.uneven and chosen == list(range(table.width)):
            return table
        return replace(table.select(chosen), uneven=None)


def wrong_width(cells: Sequence[object], arity: int) -> str:
    """The message for a row with too few or too many columns."""
    return (
        f"{excerpt(list(cells))} has {counted(len(cells), 'column')}, but arity "
        f"{arity} needs {arity}, or {arity + 1} with a value"
    )


def _uneven(cells: Sequence[str], table: Table, relation: Relation | None) -> str:
    if len(cells) < len(table.names):
        return f"{excerpt(cells)} has nothing in the column {table.names[len(cells)]!r}"
    problem = f"other rows have {table.width} columns, but {excerpt(cells)} has {len(cells)}"
    fitting = (relation.arity, relation.arity + 1) if relation else (-1, -1)
    if table.width in fitting and len(cells) not in fitting:
        problem = wrong_width(cells, fitting[0])
    if any(cell.startswith('"') for cell in cells):
        problem += "; if quotes wrap cells, say so with the option quoted"
    return problem


def _filled_columns(table: Table, relation: Relation | None, from_file: bool) -> list[int]:
    """All but the row numbers that pandas and R write, and empty columns that are not needed."""
    every = list(range(table.width))
    last, arity = table.columns[-1], relation.arity if relation else 1
    nameless = [at for at, name in enumerate(table.names) if _is_unnamed(name)]
    spare = table.width > arity + 1 or (from_file and table.width > arity)
    if relation and table.width == arity + 1 and spare:
        spare = not 0 <= parse_value(last.cell(0), None) <= 1
        spare = spare and not (relation.numeric and is_number(last.cell(0)))
    spare = spare and (from_file or (relation is not None and bool(table.names)))
    kept = [at for at in every if not ((spare or at in nameless) and table.columns[at].blank)]
    if len(kept) < arity:
        return every
    if nameless[:1] == kept[:1] == [0] and len(kept) > 1 and str(table.cells(0)[0]).isdigit():
        # The numbers are an argument only if one is lacking.
        values = last.has_fractions or is_value_name(table.names[-1])
        return kept if len(kept) <= arity + values else kept[1:]
    return kept


def _is_unnamed(name: object) -> bool:
    return isinstance(name, str) and (is_blank(name) or name.startswith("Unnamed: "))


def _with_all_values(table: Table, relation: Relation) -> Table:
    """Rows from Python, some of which leave out their value."""
    uneven, arity = table.uneven or {}, relation.arity
    wrong = [row for row, cells in uneven.items() if len(cells) - arity not in (0, 1)]
    if table.width != arity + 1 and not wrong:
        wrong = [next((row for row in range(len(table)) if row not in uneven), 0)]
    if wrong:
        raise table.error(min(wrong), wrong_width(table.cells(min(wrong)), arity))
    values = [1.0 if row in uneven else table.columns[-1].cell(row) for row in range(len(table))]
    usual = next(table.cells(row)[-2] for row in range(len(table)) if row not in uneven)
    for row, cells in uneven.items():
        if _is_value_unlike(cells[-1], usual):
            raise table.error(
                row,
                f"{excerpt(cells[-1])} may be a value after a missing argument; "
                "if it is an argument, give this row its value too",
            )
    return replace(
        table, columns=[*table.columns[:-1], column_of(values)], uneven=None, valued=True
    )


def _is_value_unlike(cell: Any, usual: Any) -> bool:
    number, other = parse_value(cell), parse_value(usual)
    return 0 <= number <= 1 and (np.isnan(other) or (number % 1 > 0 and other % 1 == 0))


def _arities(table: Table) -> Sequence[int]:
    """With its last column as an argument, or as values, or both: the likelier first."""
    if not len(table):
        return ()
    unvalued, valued, last = table.width, table.width - 1, table.columns[-1]
    if table.width == 1:
        return (1,)
    if table.valued or table.uneven:
        return (valued,)
    if not table.names and (last.textual or (isinstance(last, NumberColumn) and last.integral)):
        return (unvalued, valued)
    numbers = last.numbers[~np.isnan(last.numbers)]
    words = last.textual or not len(numbers) or (last.trimmed and len(numbers) * 2 < len(last))
    has_gaps = isinstance(last, NumberColumn) and len(numbers) < len(last)
    # Fractions are values unless a declaration says otherwise, so a bad one is caught now.
    if has_gaps or (not words and last.has_fractions):
        return (valued,)
    named = [at for at, name in enumerate(table.names) if is_value_name(name)]
    if named and (last.trimmed or table.columns[named[0]].has_fractions):
        # The columns after the values may be notes.
        return (valued, unvalued, *(at for at in named[:1] if 0 < at < valued))
    if words or numbers.min() < 0 or numbers.max() > 1:
        return (unvalued, valued)
    first = last.cell(0)
    like_id = first.isdigit() if isinstance(first, str) else type(first) is int
    headed_file = table.names and last.trimmed
    return (unvalued, valued) if like_id and not headed_file else (valued, unvalued)
