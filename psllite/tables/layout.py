"""Where the table in a grid starts and ends: below titles and header, and above a total.

A row that LINQS PSL would read is never left out unasked: see `Table.doubt`.
"""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from psllite.errors import DataError, Location
from psllite.tables import headers
from psllite.tables.cells import excerpt, is_number, parse_value, ungrouped
from psllite.tables.grid import TAB, Grid
from psllite.tables.options import folded, picks_by_name
from psllite.tables.table import Header, Table

_MOST_TITLES = 20
_TOTALS = ("total", "totals", "sum")


def table_in(
    grid: Grid, numeric: Collection[int] = (), *, amounts: bool = False, names: Collection[str] = ()
) -> Table:
    """The table in a grid. ``numeric`` holds the columns in which data must have numbers.

    ``amounts`` says that the values may be of any size, as those of LINQS PSL may not. ``names``
    headed earlier tables, and are `folded`.
    """
    if not grid.head:
        return Table(grid.name, [])
    layout = _Layout(grid, [at for at in numeric if at < grid.width], names)
    return layout.table(may_be_linqs=grid.separator == TAB and not amounts)


class _Layout:
    """``told`` is what the options say of a header. Rows are numbered as in the grid's head."""

    def __init__(self, grid: Grid, numeric: Sequence[int], names: Collection[str]) -> None:
        self.grid, self.numeric, self.width, self.names = grid, numeric, grid.width, names
        self.rows = [cells for _, cells in grid.head]
        told = grid.options.get("header")
        self.told = True if told is None and picks_by_name(grid.options) else told

    def table(self, may_be_linqs: bool) -> Table:
        first, top = self._top()
        verdict = Header.CERTAIN if self.told or self._is_uneven_header(top) else self._judge(top)
        if may_be_linqs and not first and verdict is not Header.CERTAIN:
            if not top:
                return replace(self._from(0, self.width, literal=True), header=verdict)
            title = f"{self._text(0)} is data to LINQS PSL; if it is a title, {self._skip(top)}"
            return self._from(0, self.width, literal=True).doubted("possible-title", 0, title)
        self._check_titles(top, headed=verdict >= Header.LIKELY)
        if verdict < Header.LIKELY:
            return replace(self._from(top, self.width), header=verdict)
        names = [cell.strip('"') for cell in self.rows[top]]
        # R gives its row labels no name, and the last columns may be empty in most rows.
        names = [""] * (self.width - len(names)) + names
        width = max((len(row) for row in self.rows[top + 1 :] if len(row) <= len(names)), default=0)
        width = len(names) if self.told else max(width, self.width)
        return replace(self._from(top + 1, width), names=names[:width])

    def _from(self, start: int, width: int, literal: bool = False) -> Table:
        if start >= len(self.rows):
            return Table.of_rows(self.grid.name, [], width)
        line = self.grid.head[start].line
        table = replace(self.grid.body(line, width), literal=literal)
        if not _ends_in_totals(table):
            return table
        if not literal:
            return replace(self.grid.body(line, width, -1), literal=False)
        message = "this is data to LINQS PSL, but looks like a row of totals; if so, delete it"
        return table.doubted("total-row", len(table) - 1, message)

    def _judge(self, at: int) -> Header:
        if len(self.rows[at]) != self.width or self.told is False:
            return Header.NO
        if all(folded(cell) in self.names for cell in self.rows[at]):
            return Header.CERTAIN
        below = [row for row in self.rows[at + 1 :] if len(row) == self.width]
        return headers.judge(self.rows[at], below, self.numeric)

    def _after_gap(self, at: int) -> bool:
        return self.grid.head[at].line > self.grid.head[at - 1].line + 1

    def _is_comment(self, at: int) -> bool:
        return self.rows[at][0].startswith("# ")

    def _top(self) -> tuple[int, int]:
        """The first row that is as wide as the table, and the table's header or first row."""
        rows = range(min(len(self.rows), _MOST_TITLES + 1))
        if self.grid.options.get("skip_rows") is not None:
            return 0, 0
        fitting = (
            at for at in rows if len(self.rows[at]) == self.width or self._is_uneven_header(at)
        )
        first = next(fitting, 0)
        if not self._is_comment(first):
            return first, self._below_title(first)
        top = next((at for at in rows[first:] if not self._is_comment(at)), first)
        # NumPy writes its header as a comment.
        is_header = (
            self._judge(top - 1) is Header.CERTAIN and self._judge(top) is not Header.CERTAIN
        )
        return first, top - 1 if top > first and is_header else top

    def _below_title(self, first: int) -> int:
        """A title may be as wide as the table. Then a header or a gap must show where it ends."""
        later = range(first + 1, min(first + 5, len(self.rows)))
        if later and not self._after_gap(later[0]) and (self.told or self._is_uneven_header(first)):
            return first
        for at in later:
            above, below = self.rows[at - 1], self.rows[at:]
            if any(is_number(above[column]) for column in self.numeric if column < len(above)):
                break
            verdict = self._judge(at)
            if verdict is Header.CERTAIN and any(map(headers.is_value_name, below[0])):
                return at
            over_words = self.width == 1 and not any(" " in row[0] for row in below)
            prose = over_words and headers.is_title(self.rows[first], below)
            if self._after_gap(at) and (prose or verdict >= Header.LIKELY):
                return at
        return first

    def _is_uneven_header(self, at: int) -> bool:
        """Whether a row heads a table whose row labels have no name, or whose end is empty."""
        names, below = self.rows[at], self.rows[at + 1 :]
        if self.told is False or len(names) == self.width or not below or self._is_comment(at):
            return False
        if len(names) > self.width:
            widest, named = (
                max(map(len, below)),
                self.told or any(map(headers.is_value_name, names)),
            )
            fits = len(names) == widest or (len(names) > widest and not self._after_gap(at + 1))
            fits = fits and bool(named)
        else:
            numbered = all(row[0].strip('"') == str(n) for n, row in enumerate(below, 1))
            fits = len(names) == self.width - 1 and numbered and not self._after_gap(at + 1)
            fits = fits and not headers.is_title(names, below)
        return fits and (bool(self.told) or headers.is_heading(list(filter(None, names))))

    def _check_titles(self, top: int, headed: bool) -> None:
        """Refuse rows above the table that may be data with a mistake in it."""
        below = self.rows[top:]
        seen = {cell for row in below for cell in row}
        for at, row in enumerate(self.rows[:top]):
            set_apart = (headed or self._after_gap(top)) and not seen.issuperset(row)
            if not (set_apart or headers.is_title(row, below)):
                problem = (
                    f"the rows below have {self.width} columns, but {excerpt(row)} has {len(row)}"
                )
            elif not headed and self._could_be_data(row):
                problem = f"{self._text(at)} may be a row of data"
            else:
                continue
            place = Location(self.grid.name, self.grid.head[at].line)
            raise DataError(f"{problem}; if it is a title, {self._skip(top)}", place)

    def _could_be_data(self, row: Sequence[str]) -> bool:
        """Whether it has a cell for each column, perhaps typed with another separator."""
        if row[0].startswith(headers.COMMENT_MARKS):
            return False
        typed = re.split(r"[\s,;]+", " ".join(row).strip())
        return any(
            len(cells) == self.width and all(is_number(cells[at]) for at in self.numeric)
            for cells in (row, typed)
        )

    def _skip(self, top: int) -> str:
        return f"pass over it with the option skip_rows={self.grid.head[top].line - 1}"

    def _text(self, at: int) -> str:
        return excerpt((self.grid.separator or " ").join(self.rows[at]))


def _ends_in_totals(table: Table) -> bool:
    """Whether the last row is called a total, and one of its numbers is the sum of its column."""
    label, *cells = table.cells(len(table) - 1)
    is_total = label.lower().removeprefix("grand ").removesuffix(":") in _TOTALS
    if len(table) < 2 or not (is_total and all(map(is_number, filter(None, cells)))):
        return False
    for column, decimal in product(table.columns[1:], ".,"):
        amounts = [parse_value(ungrouped(cell, decimal)) for cell in column.cells]
        numbers = np.array(amounts)[column.codes]
        # The cells may have been saved as they were shown, rounded.
        if math.isclose(np.nansum(numbers[:-1]), numbers[-1], rel_tol=0.02):
            return True
    return False
