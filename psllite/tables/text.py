"""A text file: which characters could separate its columns, and its rows under each."""

import csv
import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import dropwhile, islice
from typing import Any

import numpy as np

from psllite.errors import DataError, Location
from psllite.tables import fields
from psllite.tables.cells import excerpt
from psllite.tables.columns import Column
from psllite.tables.grid import HEAD_ROWS, TAB, Grid, Row, filled, usual_width
from psllite.tables.options import ReadingOptions, suffix_of
from psllite.tables.table import MAX_COLUMNS, Table, check_size

_MOST_TITLES = 5
_LINE = re.compile(r".*\n|.+")
_EXCEL_HINT = re.compile(r'\s*"?sep=([^\n])(?:(?<!\t)")? *(?:\n|$)', re.IGNORECASE)
_SEPARATING_COMMA = r"(?<!\d),\S|,[^\d\s]"
# A cell in quotes, which may span lines. One that starts with a break is rather a lone quote.
_IN_QUOTES = r'"(?![\t\n])(?:[^"]|"")*+"'
_WITH_QUOTE = rf'(?<![^\t\n])(?:{_IN_QUOTES}(?![^\t\n])|[^\t\n"]*+"[^\t\n]*)'
_QUOTED_CELL = rf"(?<![^\t\n,;|]) ?{_IN_QUOTES}(?![^\t\n,;|])"
# The dashes under the header of a Markdown table.
_UNDERLINE = r"(?m)\A((?:.*\n){1,8}?)[ |:]*+---[-|:+ ]*$"
_SAMPLED = 10**6
_WRAPPED = r'\s*"(?:[^"]|"")*+"\s*'


class Text:
    """``written`` is the file's text; ``content`` has composed accents and no skipped rows.

    ``declared`` is the separator of Excel's ``sep=`` line, if any.
    """

    def __init__(self, name: str, written: str, options: ReadingOptions) -> None:
        self.name, self.options, self.written = name, options, written
        content = unicodedata.normalize("NFC", written)
        self.is_csv = suffix_of(name) == ".csv"
        skip = options.get("skip_rows") or 0
        *skipped, rest = content.split("\n", min(skip, len(content)))
        # Skipped lines stay as empty ones, so that the others keep their numbers.
        self.content = "\n" * len(skipped) + (rest if len(skipped) == skip else "")
        self._hint = _EXCEL_HINT.match(self.content)
        self.declared = self._hint[1] if self._hint else None
        self._cuts: dict[tuple[str, bool], Grid] = {}

    @cached_property
    def sample(self) -> list[str]:
        """The first rows that hold something. Comments are passed over, if there is more."""
        first = _first_lines(self.content)
        if any(line.count('"') % 2 for line in first):  # A cell may span lines.
            start = self.content.lstrip("\n")[:_SAMPLED]
            first = _first_lines(re.sub(_QUOTED_CELL, lambda at: at[0].replace("\n", " "), start))
        return [line for line in first if line[:2] != "# " or TAB in line.strip()] or first

    @property
    def is_from_r(self) -> bool:
        """Whether it has the spaces and the row numbers of R's ``write.table``."""
        return len(self.sample) > 1 and self.sample[1].startswith('"1" ')

    @cached_property
    def separators(self) -> list[str]:
        """The characters that divide most lines alike, best first; or else a space.

        A tab wins wherever it divides the lines, as in LINQS PSL. A comma may be a decimal mark or
        part of a name, so the rarer characters come before it.
        """
        if given := self.options.get("separator") or self.declared:
            return [given]
        if self.is_from_r:
            return [" "]
        tabbed = sum(TAB in line.strip() for line in self.sample)
        if tabbed * 2 >= len(self.sample):
            return [TAB]
        scores = {separator: self._evenly_divided(separator) for separator in ";|,"}
        best = max(scores.values())
        if tabbed and tabbed >= best:
            return [TAB]
        found = [separator for separator, score in scores.items() if score == best > 0]
        if found[1:] and not re.search(_SEPARATING_COMMA, "\n".join(self.sample)):
            found = [separator for separator in found if separator != ","]
        return found or [" "]

    def _evenly_divided(self, separator: str) -> int:
        lines = list(dropwhile(lambda line: separator not in line, self.sample))
        if len(lines) + _MOST_TITLES < len(self.sample):
            return 0
        # Only the shape of a row matters here, and the csv module limits a cell's length.
        rows = [next(_reader([line[:100_000]], separator)) for line in lines]
        widths = [len(row.cells) for row in filled(enumerate(map(list, rows)))]
        width = usual_width(widths)
        if width == 1:  # Most rows have nothing after their first cell, but separators.
            return len(lines) if all(len(row) > 1 for row in rows) else 0
        divided = sum(len(row) > 1 for row in rows)
        return widths.count(width) if divided * 2 > len(rows) else 0

    @cached_property
    def quoted_cell(self) -> str | None:
        """A cell that shows that a program has put quotes around cells between tabs.

        Programs quote where they must, or else everywhere, and leave no quote bare.
        """
        cells = re.findall(_WITH_QUOTE, self.content) if '"' in self.content else []
        if not cells or not all(map(re.compile(_WRAPPED).fullmatch, cells)):
            return None
        needed = (cell for cell in cells if re.search('^$|[",;\t\n]', cell.strip()[1:-1]))
        lines = sum(map(bool, map(str.strip, self.content.split("\n"))))
        return next(needed, cells[0] if len(cells) * 2 > lines else None)

    def cut(self, separator: str, quoted: bool | None = None) -> Grid:
        """By default, quotes wrap cells unless tabs separate them."""
        choices = (self.options.get("quoted"), quoted, separator != TAB)
        key = separator, next(choice for choice in choices if choice is not None)
        if key not in self._cuts:
            content = self.content
            if self._hint and (separator != TAB or self.declared == TAB):
                content = "\n" * self._hint[0].count("\n") + content[self._hint.end() :]
            if separator == "|":
                content = re.sub(_UNDERLINE, r"\1", content, count=1)
            self._cuts[key] = _Cut(self.name, self.options, content, *key)
        return self._cuts[key]


class _Cut(Grid):
    def __init__(
        self, name: str, options: ReadingOptions, content: str, separator: str, quoted: bool
    ) -> None:
        super().__init__(name, options)
        self.separator, self._quoted, self._content = separator, quoted and '"' in content, content
        self._bodies: dict[tuple[int, int], Table] = {}

    def rows(self) -> Iterator[Row]:
        return filled(self._parsed() if self._quoted else self._split())

    def _lines(self) -> Iterator[str]:
        for number, match in enumerate(_LINE.finditer(self._content), 1):
            line = match[0]
            if len(line) > MAX_COLUMNS:
                check_size(f"{self.name}:{number}", 0, line.count(self.separator) + 1)
            yield line.replace(TAB, " ").lstrip(" ") if self.separator == " " else line

    def _split(self) -> Iterator[tuple[int, list[str]]]:
        for number, line in enumerate(self._lines(), 1):
            cells = line.rstrip("\n").split(self.separator)
            yield number, list(filter(None, cells)) if self.separator == " " else cells

    def _parsed(self) -> Iterator[tuple[int, list[str]]]:
        # The csv module passes over plain spaces before a quote, but not over no-break ones.
        spaces = re.compile(rf'(^|{re.escape(self.separator)})[^\S\t\n]++(?=")')
        lines = (line if line.isascii() else spaces.sub(r"\1 ", line) for line in self._lines())
        written: list[str] = []  # the lines of the row that is being read

        def noted() -> Iterator[str]:
            for line in lines:
                written.append(line.rstrip("\n") + "\n")
                yield written[-1]

        reader, number = _reader(noted(), self.separator), 1
        try:
            for cells in reader:
                unusual = "\n" in "".join(cells) or '\\"' in written[0]
                if unusual and not self._closes_its_quotes(written, cells):
                    raise DataError(
                        f'a quote in {excerpt(cells)} is not closed; write the cell " as """", or '
                        "say with the option quoted that quotes do not wrap cells",
                        Location(self.name, number),
                    )
                written.clear()
                yield number, cells
                number = reader.line_num + 1
        except csv.Error as error:
            place = Location(self.name, number)
            raise DataError(f"{error}; is a quote left open?", place) from None

    def _closes_its_quotes(self, lines: list[str], cells: list[str]) -> bool:
        """Whether a row spans lines on purpose. A quote left open swallows the rows below it."""
        try:
            list(csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True))
        except csv.Error:
            return False
        return bool(self.options.get("quoted")) or not any(cell[:1] == "\n" for cell in cells)

    def body(self, line: int, width: int, end: int | None = None) -> Table:
        if end is not None:
            return super().body(line, width, end)
        if (line, width) not in self._bodies:
            self._bodies[line, width] = self._regular(line, width) or super().body(line, width)
        return self._bodies[line, width]

    def _regular(self, line: int, width: int) -> Table | None:
        """The fast path: every line has all its cells, and no cell spans lines."""
        if self.separator == " " or not self.separator.isascii():
            return None
        text = self._content.split("\n", line - 1)[-1].rstrip()
        # Stripping takes the tabs of the last line's empty cells too.
        lost = width - 1 - text[text.rfind("\n") + 1 :].count(self.separator)
        data = (text + self.separator * lost + "\n").encode()
        decimal = self.options.get("decimal")
        columns = fields.split(data, self.separator.encode(), width, decimal, self._quoted)
        if not columns or "" in columns[0].cells:
            return None
        lines = range(line, line + len(columns[0]))
        return Table(self.name, columns, lines=lines, uneven=_short_rows(columns))


def _short_rows(columns: list[Column]) -> dict[int, Sequence[str]] | None:
    """The rows that end in empty cells, without those."""
    last = columns[-1]
    if "" not in last.cells:
        return None
    rows = np.flatnonzero(np.array([not cell for cell in last.cells])[last.codes])
    cells = zip(*(np.array(one.cells, object)[one.codes[rows]] for one in columns), strict=True)
    return dict(filled(zip(rows.tolist(), map(list, cells), strict=True)))


def _first_lines(text: str) -> list[str]:
    lines = (line[0].rstrip("\n") for line in _LINE.finditer(text))
    return list(islice(filter(str.strip, lines), HEAD_ROWS))


def _reader(lines: Iterator[str] | list[str], separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)
