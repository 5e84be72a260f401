"""The first rows of a text file, from which its layout is worked out."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from psllite.store import headers
from psllite.store.headers import Row
from psllite.store.options import ReadingOptions, chosen_columns
from psllite.store.separators import TAB, cells_of, usual_width
from psllite.store.sheet import Header, parse_value

_SAMPLE_LINES = 60
_FILLED_LINE = re.compile(r"^[^\S\n]*\S.*", re.MULTILINE)


@dataclass(frozen=True)
class Line:
    number: int
    offset: int
    text: str


def first_lines(text: str, skip: int) -> list[Line]:
    lines: list[Line] = []
    number, previous = 1, 0
    for match in _FILLED_LINE.finditer(text):
        number += text.count("\n", previous, match.start())
        previous = match.start()
        if number > skip:
            lines.append(Line(number, previous, match[0]))
        if len(lines) == _SAMPLE_LINES:
            break
    return lines


class Sample:
    """The first rows of a file, cut at its separator. ``doubts`` gathers what to warn of."""

    def __init__(
        self,
        name: str,
        lines: Sequence[Line],
        separator: str,
        arity: int | None,
        numeric: Sequence[bool],
        options: ReadingOptions,
    ) -> None:
        self.name, self.separator, self.arity, self.options = name, separator, arity, options
        self.numeric, self.doubts = numeric, list[str]()
        self.picking = options.get("columns") is not None or options.get("value") is not None
        rows = [cells_of(line.text, separator, self.quoted_if(separator != TAB)) for line in lines]
        self.lines = [line for line, row in zip(lines, rows, strict=True) if row]
        self.rows = [row for row in rows if row]
        if not self.rows:
            return
        # A spreadsheet's table need not start in its first column.
        self.margin = min(next(i for i, cell in enumerate(row) if cell) for row in self.rows[-3:])
        self.rows = [row if any(row[: self.margin]) else row[self.margin :] for row in self.rows]
        self.width = self._width()

    def quoted_if(self, default: bool) -> bool:
        quoted = self.options.get("quoted")
        return default if quoted is None else quoted

    def place(self, row: int) -> str:
        return f"{self.name}:{self.lines[row].number}"

    def _width(self) -> int:
        usual = usual_width(self.rows)
        if self.picking:
            return max(usual, len(self.rows[0]))
        if self.arity is None:
            return usual
        fitting = [len(row) for row in self.rows if len(row) - self.arity in (0, 1)]
        last = len(self.rows[-1])
        if not fitting or (usual == last == self.arity + 2 and len(self.rows[0]) < usual):
            return usual
        # The first row decides whether there are values, unless it is a title or a header.
        return usual if usual in fitting and last in (usual, 1) else fitting[0]

    def after_gap(self, row: int) -> bool:
        return self.lines[row].number > self.lines[row - 1].number + 1

    def valued(self, top: int) -> bool:
        if self.arity is not None and not self.picking:
            return self.width == self.arity + 1
        rows = self.table(top)
        if self.arity is not None:
            return bool(rows) and len(rows[0]) == self.arity + 1
        values = [0 <= parse_value(row[-1].strip('"'), None) <= 1 for row in rows[1:]]
        return self.width > 1 and sum(values) * 2 > len(values)

    def table(self, top: int) -> list[Row]:
        """The rows from ``top`` that have the table's width, cut to the chosen columns."""
        rows: list[Row] = [row for row in self.rows[top:] if len(row) == self.width]
        if not (self.picking and rows):
            return rows
        chosen = chosen_columns(self.name, rows[0], self.width, self.options)
        return [[row[column] for column in chosen] for row in rows]

    def judge(self, top: int) -> Header:
        if len(self.rows[top]) != self.width:
            return Header.NO
        row, *below = self.table(top)
        return headers.judge(row, below, self.valued(top), self.numeric)

    def numbered(self, start: int) -> bool:
        return all(row[0].strip('"').isdigit() for row in self.rows[start:])
