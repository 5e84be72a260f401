"""Columns of equal length that know where their rows came from."""

from collections.abc import Sequence
from dataclasses import replace
from enum import IntEnum
from operator import itemgetter
from typing import Any

import numpy as np

from psllite._util.arrays import Indices
from psllite._util.records import record
from psllite.errors import DataError, Diagnostic, LimitError, Location, Severity
from psllite.tables.columns import Column, column_of
from psllite.tables.options import suffix_of

MAX_COLUMNS = 10_000
MAX_ROWS = 200_000_000

# pandas and R put a header and quotes in files of these names. LINQS PSL's are named .txt.
_EXPORTED = (".tsv", ".tab", ".csv")


class Header(IntEnum):
    """How surely a table's first row names the columns."""

    NO = 0
    UNLIKELY = 1  # It holds words that occur nowhere below.
    POSSIBLE = 2  # One of them is also unlike the rest of its column.
    LIKELY = 3  # They are usual names, or stand above ids.
    CERTAIN = 4  # As data, it would be an error.


class RowError(DataError):
    """A mistake in one row. ``row`` counts from 0, for a caller that knows where it came from."""

    row = 0
    amounts = False  # Whether the table would do for a numeric predicate.


class DoubtfulTable(DataError):
    """A table that could be read in two ways. Constants from other tables may settle it."""

    warning: Diagnostic  # for a caller that knows it to be a LINQS table


@record
class Table:
    """``lines`` gives each row's line in a file, and ``names`` the columns' names if they have any.

    ``valued`` says that the source itself marks the last column as values. ``uneven`` holds, by
    row, the cells of rows of another width; in the columns, these are cut or filled with "".
    ``header`` is how likely the first row is a header after all. ``warnings`` are to be issued if
    the rows are accepted, and ``note`` ends every error about a row. ``literal`` is False for a
    file that LINQS PSL could not read: see `doubt`.
    """

    name: str
    columns: Sequence[Column]
    names: Sequence[Any] = ()
    lines: Sequence[int] | None = None
    valued: bool = False
    uneven: dict[int, Sequence[Any]] | None = None
    header: Header = Header.NO
    warnings: tuple[Diagnostic, ...] = ()
    note: str = ""
    picked: bool = False  # The user chose the columns, so their names need no second look.
    literal: bool = True
    separator: str = ""  # of a text file that was read with its header

    @classmethod
    def of_rows(cls, name: str, rows: Sequence[Sequence[Any]], width: int, **more: Any) -> "Table":
        check_size(name, len(rows), width)
        uneven = None
        if set(map(len, rows)) - {width}:
            uneven = {at: row for at, row in enumerate(rows) if len(row) != width}
            if sum(width - len(row) for row in uneven.values()) > MAX_ROWS:
                raise LimitError(f"{name}: its rows lack more than {MAX_ROWS:,} cells in all")
            rows = [[*row, *[""] * (width - len(row))] for row in rows]
        column = more.pop("column", column_of)
        columns = [column(list(map(itemgetter(at), rows))) for at in range(width)]
        return cls(name, columns, uneven=uneven, **more)

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    @property
    def width(self) -> int:
        return len(self.columns)

    def cells(self, row: int) -> list[Any]:
        if self.uneven and row in self.uneven:
            return list(self.uneven[row])
        return [column.cell(row) for column in self.columns]

    def select(self, positions: Sequence[int] | Indices) -> "Table":
        names = [self.names[at] for at in positions] if self.names else ()
        return replace(self, columns=[self.columns[at] for at in positions], names=names)

    def place(self, row: int | None) -> Location:
        if row is None:
            return Location(self.name)
        if self.lines:
            return Location(self.name, self.lines[row])
        return Location(f"{self.name}, row {row + 1}")

    def error(self, row: int | np.integer[Any], problem: str) -> RowError:
        place = self.place(int(row))
        causes = [warning.message for warning in self.warnings if warning.place == place]
        error = RowError("; ".join(filter(None, [problem, *causes, self.note])), place)
        error.row = int(row)
        return error

    def warning(self, code: str, row: int | None, message: str) -> Diagnostic:
        return Diagnostic(Severity.WARNING, code, message, self.place(row))

    def doubt(self, code: str, row: int | None, message: str) -> Diagnostic:
        """Refuse a file that could be read in two ways.

        A LINQS table and a program's objects have one meaning, so they only get this warning.
        """
        warning = self.warning(code, row, message)
        if self.literal:
            return warning
        error = DoubtfulTable(message, self.place(row))
        error.warning = warning
        raise error

    def doubted(self, code: str, row: int | None, message: str) -> "Table":
        """`doubt`, about the layout: there, the file's name must be that of a LINQS table too."""
        exported = suffix_of(self.name) in _EXPORTED
        warning = replace(self, literal=self.literal and not exported).doubt(code, row, message)
        return replace(self, warnings=(*self.warnings, warning))


def check_size(place: object, rows: int, columns: int) -> None:
    for count, limit, what in ((rows, MAX_ROWS, "rows"), (columns, MAX_COLUMNS, "columns")):
        if count > limit:
            raise LimitError(f"{place}: a table may have {limit:,} {what}")
