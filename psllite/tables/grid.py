"""The rows of a text file or a worksheet, before titles and header are told from data."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import dropwhile, islice
from typing import NamedTuple

from psllite.tables.columns import text_column
from psllite.tables.options import ReadingOptions
from psllite.tables.table import Table

TAB = "\t"
HEAD_ROWS = 60


class Row(NamedTuple):
    line: int
    cells: list[str]


class Grid:
    """Its layout is worked out from ``head``: the first rows, trimmed and without their margin."""

    separator = ""

    def __init__(self, name: str, options: ReadingOptions, rows: Sequence[Row] = ()) -> None:
        self.name, self.options, self._rows = name, options, rows

    def rows(self) -> Iterator[Row]:
        """The rows that hold something, with their cells as written, up to the last filled one."""
        return iter(self._rows)

    @cached_property
    def _first(self) -> list[Row]:
        rows = islice(self.rows(), HEAD_ROWS)
        return [Row(line, [cell.strip() for cell in cells]) for line, cells in rows]

    @cached_property
    def margin(self) -> int:
        """A spreadsheet's table need not start in its first column."""
        rows = [cells for _, cells in self._first]
        full = [cells for cells in rows if sum(map(bool, cells)) > 1]
        return min(map(_indent, full or rows), default=0)

    @property
    def _may_be_padded(self) -> bool:
        """To LINQS PSL, tabs before a row are padding. Under a header, they are empty cells."""
        return self.separator == TAB and not self.options.get("header")

    @cached_property
    def width(self) -> int:
        rows = [cells for _, cells in self._first]
        if self._may_be_padded and len(widths := {len(c) - _indent(c) for c in rows}) == 1:
            return widths.pop()
        return usual_width([len(cells) - min(self.margin, _indent(cells)) for cells in rows])

    @cached_property
    def head(self) -> list[Row]:
        return [Row(line, self._aligned(cells)) for line, cells in self._first]

    def _aligned(self, cells: list[str]) -> list[str]:
        if cells[0].strip():
            return cells
        padded = self._may_be_padded and len(cells) - _indent(cells) == self.width
        return cells[_indent(cells) if padded else min(self.margin, _indent(cells)) :]

    def body(self, line: int, width: int, end: int | None = None) -> Table:
        """The rows from a line on, as columns."""
        rows = list(dropwhile(lambda row: row.line < line, self.rows()))[:end]
        return Table.of_rows(
            self.name,
            [self._aligned(cells) for _, cells in rows],
            width,
            column=partial(text_column, decimal=self.options.get("decimal")),
            lines=[row.line for row in rows],
        )


def filled(rows: Iterable[tuple[int, list[str]]]) -> Iterator[Row]:
    """Without the empty cells at the end of each row, and without the rows that leaves empty."""
    for line, cells in rows:
        while cells and not cells[-1].strip():
            cells.pop()
        if cells:
            yield Row(line, cells)


def usual_width(widths: Sequence[int]) -> int:
    """The number of cells in the table proper, which titles above it do not have."""
    wide = [width for width in widths if width > 1]
    if not wide or (widths[-1] == 1 and len(wide) * 2 < len(widths)):
        return 1
    counts = Counter(wide)
    return max(counts, key=lambda width: (counts[width], width))


def _indent(cells: Sequence[str]) -> int:
    return 0 if cells[0].strip() else next(at for at, cell in enumerate(cells) if cell.strip())
