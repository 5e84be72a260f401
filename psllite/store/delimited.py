"""A table in a text file."""

import csv
import io
import re
from collections.abc import Sequence

from psllite._util.text import decode
from psllite.errors import DataError
from psllite.store import fields
from psllite.store.layout import Layout, layout_of
from psllite.store.messages import excerpt, wrong_width
from psllite.store.options import ReadingOptions
from psllite.store.separators import TAB
from psllite.store.sheet import Column, Sheet

Cut = tuple[Sequence[Column], Sequence[int]]

_DIVIDING_TAB = re.compile(r"\S *+\t[^\S\n]*+\S")


class TextFile:
    """A file's text, which is cut into columns as its predicate's arity requires."""

    def __init__(self, name: str, content: bytes, options: ReadingOptions) -> None:
        self._name, self._options = name, options
        self._text = decode(content, name, options.get("encoding"))
        self._cuts: dict[Layout, Cut] = {}

    def arities(self) -> Sequence[int]:
        try:
            layout = layout_of(self._name, self._text, None, (), self._options)
            arities = self._sheet(layout, None).arities()
        except DataError:
            # Lines with differing numbers of commas are still whole constants.
            if self._has_tabs() or self._name.lower().endswith(".csv"):
                raise
            return (1,)
        if layout and layout.named_values:
            arities = sorted(arities)
        whole_lines = len(arities) == 2 and 1 not in arities and not self._has_tabs()
        return (*arities, 1) if whole_lines else arities

    def _has_tabs(self) -> bool:
        """Whether a tab divides some line, and does not merely pad it."""
        return TAB in self._text and bool(_DIVIDING_TAB.search(self._text))

    def sheet(self, arity: int, numeric: Sequence[bool]) -> Sheet:
        return self._sheet(layout_of(self._name, self._text, arity, numeric, self._options), arity)

    def _sheet(self, layout: Layout | None, arity: int | None) -> Sheet:
        if layout is None:
            return Sheet(self._name, [])
        if layout not in self._cuts:
            self._cuts[layout] = self._cut(layout, arity)
        columns, lines = self._cuts[layout]
        return Sheet(
            self._name,
            columns if layout.chosen is None else [columns[column] for column in layout.chosen],
            lines,
            valued=None if self._options.get("value") is None else True,
            doubts=layout.doubts,
            header=layout.header,
        )

    def _cut(self, layout: Layout, arity: int | None) -> Cut:
        body, separator = self._text[layout.offset :], layout.separator
        decimal = self._options.get("decimal")
        how = separator.encode(), layout.width, decimal
        if (layout.quoted and '"' in body) or separator == " " or not separator.isascii():
            rows, numbers = self._parse(body, layout)
        else:
            columns = fields.split(f"{body.rstrip()}\n".encode(), *how)
            # With no empty cell at either end, trimming the lines would change nothing.
            if columns and not (columns[0].has_empty or columns[-1].has_empty):
                return columns, range(layout.first_line, layout.first_line + len(columns[0]))
            lines, numbers = self._trim(body, layout)
            columns = fields.split("\n".join([*lines, ""]).encode(), *how)
            if columns:
                return columns, numbers
            rows = [line.split(separator) for line in lines]
        self._even_out(rows, numbers, layout, arity)
        return [fields.text_column(cells, decimal) for cells in zip(*rows, strict=True)], numbers

    def _trim(self, body: str, layout: Layout) -> tuple[list[str], list[int]]:
        """The lines that hold something, less the empty cells at their ends, and their numbers."""
        if layout.separator == TAB and self._options.get("columns") is None:
            lines = [line.strip() for line in body.split("\n")]
        else:
            blanks = f" \t\xa0{layout.separator}"
            lines = [line.rstrip(blanks) for line in body.split("\n")]
        numbers = [number for number, line in enumerate(lines, layout.first_line) if line]
        return list(filter(None, lines)), numbers

    def _parse(self, body: str, layout: Layout) -> tuple[list[list[str]], list[int]]:
        if layout.separator == " ":
            body = body.replace(TAB, " ")
        reader = csv.reader(
            (line.strip(" ") for line in io.StringIO(body)),
            delimiter=layout.separator,
            quoting=csv.QUOTE_MINIMAL if layout.quoted else csv.QUOTE_NONE,
            skipinitialspace=True,
        )
        rows, numbers, number = [], [], layout.first_line
        try:
            for row in reader:
                while row and not row[-1].strip():
                    row.pop()
                if number != layout.first_line + reader.line_num - 1 or not row:
                    self._check_line_breaks(row, number)
                if row:
                    rows.append(row)
                    numbers.append(number)
                number = layout.first_line + reader.line_num
        except csv.Error as error:
            raise DataError(f"{self._name}:{number}: {error}; is a quote left open?") from None
        return rows, numbers

    def _check_line_breaks(self, row: Sequence[str], number: int) -> None:
        # A constant seldom spans lines; a quote left open swallows the rows below it.
        if row and not self._options.get("quoted"):
            raise DataError(
                f"{self._name}:{number}: a quote in {excerpt(list(row))} is not closed on its "
                "line; the option quoted says whether quotes wrap cells, which may then span lines"
            )

    def _even_out(
        self, rows: list[list[str]], numbers: Sequence[int], layout: Layout, arity: int | None
    ) -> None:
        """Refuse a row of another width, unless it has all the columns that were asked for."""
        picking = self._options.get("columns") is not None and layout.chosen is not None
        for row, number in zip(rows, numbers, strict=True):
            if len(row) == layout.width:
                continue
            if picking and max(layout.chosen or ()) < len(row) < layout.width:
                row.extend([""] * (layout.width - len(row)))
                continue
            problem = f"other rows have {layout.width} columns, but {excerpt(row)} has {len(row)}"
            if arity is not None and not layout.chosen and len(row) - arity not in (0, 1):
                problem = wrong_width(row, arity)
            if not layout.quoted and any(cell.startswith('"') for cell in row):
                problem += "; if quotes wrap cells, say so with the option quoted"
            raise DataError(f"{self._name}:{number}: {problem}")
