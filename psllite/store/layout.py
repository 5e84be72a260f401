"""Working out from a text file's first lines where its table starts and how it is written.

A file that is a clean LINQS table is always read as one; a doubt about it becomes a warning.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from psllite.errors import DataError, LimitError
from psllite.store import headers, separators
from psllite.store.headers import Row
from psllite.store.loading import excerpt, wrong_width
from psllite.store.options import ReadingOptions, chosen_columns
from psllite.store.separators import TAB, cells_of, is_number
from psllite.store.sheet import Header, parse_value

MAX_COLUMNS = 10_000

_SAMPLE_LINES = 60
_MOST_TITLES = 20
_FILLED_LINE = re.compile(r"^[^\S\n]*\S.*", re.MULTILINE)
_EXCEL_HINT = re.compile(r'"?sep=(.)"?', re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    """How to cut a file. Its data starts on ``first_line``, at the character ``offset``.

    ``chosen`` lists the columns to keep, if not all. ``header`` is how likely the first row of
    data is a header after all.
    """

    separator: str
    quoted: bool
    first_line: int
    offset: int
    width: int
    chosen: tuple[int, ...] | None = field(default=None, compare=False)
    header: Header = field(default=Header.NO, compare=False)
    doubts: tuple[str, ...] = field(default=(), compare=False)


@dataclass(frozen=True)
class _Line:
    number: int
    offset: int
    text: str


def layout_of(
    name: str, text: str, arity: int | None, numeric: Sequence[bool], options: ReadingOptions
) -> Layout | None:
    """The layout of a file for a predicate of this arity; None if it has no rows."""
    lines = _first_lines(text, options.get("skip_rows") or 0)
    separator, doubt = options.get("separator"), None
    if lines and (hint := _EXCEL_HINT.fullmatch(lines[0].text.strip(" "))):
        separator, lines = separator or hint[1], lines[1:]
    if not lines:
        return None
    for line in lines:
        if len(line.text) > MAX_COLUMNS <= max(map(line.text.count, separator or "\t,;|")):
            raise LimitError(f"{name}:{line.number}: a line may have {MAX_COLUMNS:,} columns")
    if separator is None:
        known = arity if options.get("columns") is None else None
        texts = [line.text for line in lines]
        separator, doubt = separators.choose(name, texts, known, name.lower().endswith(".csv"))
    sample = _Sample(name, lines, separator, arity, numeric, options)
    sample.doubts += filter(None, [doubt])
    return sample.layout() if sample.rows else None


def _first_lines(text: str, skip: int) -> list[_Line]:
    lines: list[_Line] = []
    number, previous = 1, 0
    for match in _FILLED_LINE.finditer(text):
        number += text.count("\n", previous, match.start())
        previous = match.start()
        if number > skip:
            lines.append(_Line(number, previous, match[0]))
        if len(lines) == _SAMPLE_LINES:
            break
    return lines


class _Sample:
    """The first rows of a file, cut at its separator."""

    def __init__(
        self,
        name: str,
        lines: Sequence[_Line],
        separator: str,
        arity: int | None,
        numeric: Sequence[bool],
        options: ReadingOptions,
    ) -> None:
        self.name, self.separator, self.arity, self.options = name, separator, arity, options
        self.numeric, self.doubts = numeric, list[str]()
        self.picking = options.get("columns") is not None or options.get("value") is not None
        rows = [cells_of(line.text, separator, self._quoted_if(separator != TAB)) for line in lines]
        self.lines = [line for line, row in zip(lines, rows, strict=True) if row]
        self.rows = [row for row in rows if row]
        if not self.rows:
            return
        # A spreadsheet's table need not start in its first column.
        self.margin = min(next(i for i, cell in enumerate(row) if cell) for row in self.rows[-3:])
        self.rows = [row if any(row[: self.margin]) else row[self.margin :] for row in self.rows]
        self.width = self._width()

    def layout(self) -> Layout | None:
        start, names, verdict = self._start()
        if start >= len(self.rows):
            return None
        chosen = self._chosen(names, start)
        if self.margin or chosen:
            chosen = tuple(self.margin + column for column in chosen or range(self.width))
        line, width = self.lines[start], self.margin + self.width
        quoted, doubts = self._quoted(start), tuple(self.doubts)
        return Layout(
            self.separator, quoted, line.number, line.offset, width, chosen, verdict, doubts
        )

    def _quoted_if(self, default: bool) -> bool:
        quoted = self.options.get("quoted")
        return default if quoted is None else quoted

    def _place(self, row: int) -> str:
        return f"{self.name}:{self.lines[row].number}"

    def _width(self) -> int:
        usual = separators.usual_width(self.rows)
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

    def _start(self) -> tuple[int, Row, Header]:
        """The first row of data, the names of the columns, and whether that row may be them."""
        top = self._top()
        row, option = self.rows[top], self.options.get("header")
        picked = [*(self.options.get("columns") or ()), self.options.get("value")]
        if option is None and any(isinstance(column, str) for column in picked):
            option = True
        if option is not False and top and self._is_ragged_header(top - 1):
            self._check_titles(top - 1, announced=True)
            return top, [cell for cell in self.rows[top - 1] if cell], Header.NO
        verdict = self._judge(top) if option is None else Header.NO
        clean = self.separator == TAB and top == 0
        skip = option or verdict is Header.CERTAIN or (verdict is Header.LIKELY and not clean)
        self._check_titles(top, announced=bool(skip))
        if not skip:
            if verdict is Header.POSSIBLE and (self.separator == TAB or self.width == 1):
                verdict = Header.UNLIKELY
            return top, (), verdict
        if option is None and not headers.is_plain(row):
            self.doubts.append(
                f"{self._place(top)}: {excerpt(list(row))} is taken for a header and left out; "
                "the option header says whether there is one"
            )
        return top + 1, row, Header.NO

    def _top(self) -> int:
        """The first row of the table: its header or its first atom."""
        top = next((i for i, row in enumerate(self.rows) if len(row) == self.width), 0)
        if self.options.get("skip_rows") is not None:
            return int(top == 1 and self._is_ragged_header(0))
        if top > _MOST_TITLES:
            return 0
        comments = next((i for i, line in enumerate(self.lines) if line.text[:2] != "# "), 0)
        if comments > top and (self.separator != TAB or top):
            return comments
        if comments > top and self._judge(top) is not Header.CERTAIN:
            self._doubt_title()
        # A title may be as wide as the table by chance. Then an empty line sets it apart.
        for later in range(top + 1, min(top + 5, len(self.rows))):
            if self._after_gap(later) and len(self.rows[later]) == self.width:
                above, below = self.rows[top:later], self.rows[later:]
                prose = self.width == 1 and headers.is_title(above[0], below)
                prose = prose and not any(" " in row[0] for row in below)
                if self._valued(later) and any(is_number(row[-1]) for row in above):
                    break
                verdict = self._judge(later)
                if verdict is Header.CERTAIN or prose or verdict is Header.LIKELY:
                    if verdict is Header.CERTAIN or self.separator != TAB or top:
                        return later
                    self._doubt_title()
                break
        return top

    def _doubt_title(self) -> None:
        doubt = (
            f"{self._place(0)}: {excerpt(self.lines[0].text)} is read as an atom; "
            "if it is a title, pass over it with the option skip_rows"
        )
        self.doubts += [doubt] * (doubt not in self.doubts)

    def _after_gap(self, row: int) -> bool:
        return self.lines[row].number > self.lines[row - 1].number + 1

    def _valued(self, top: int) -> bool:
        if self.arity is not None and not self.picking:
            return self.width == self.arity + 1
        rows = self._table(top)
        if self.arity is not None:
            return bool(rows) and len(rows[0]) == self.arity + 1
        values = [0 <= parse_value(row[-1].strip('"'), None) <= 1 for row in rows[1:]]
        return self.width > 1 and sum(values) * 2 > len(values)

    def _table(self, top: int) -> list[Row]:
        """The rows from ``top`` that have the table's width, cut to the chosen columns."""
        rows: list[Row] = [row for row in self.rows[top:] if len(row) == self.width]
        if not (self.picking and rows):
            return rows
        chosen = chosen_columns(self.name, rows[0], self.width, self.options)
        return [[row[column] for column in chosen] for row in rows]

    def _judge(self, top: int) -> Header:
        if len(self.rows[top]) != self.width:
            return Header.NO
        row, *below = self._table(top)
        return headers.judge(row, below, self._valued(top), self.numeric)

    def _is_ragged_header(self, at: int) -> bool:
        """Whether a row heads a table whose row labels have no name, or whose values are empty."""
        names = [cell for cell in self.rows[at] if cell]
        if not headers.names_columns(names) or self._after_gap(at + 1):
            return False
        if len(names) == self.width + 1:
            return self.lines[at + 1].text.endswith(self.separator) and headers.is_plain(names)
        start = self.lines[at].text[0]
        labelled = start == self.separator or (start == '"' and self._numbered(at + 1))
        return labelled and len(names) == self.width - 1

    def _numbered(self, start: int) -> bool:
        return all(row[0].strip('"').isdigit() for row in self.rows[start:])

    def _check_titles(self, top: int, announced: bool) -> None:
        """Refuse rows above the table that may be data with a mistake in it."""
        if not top:
            return
        announced = announced or self._after_gap(top)
        below = self.rows[top:]
        seen = {cell for row in below for cell in row}
        for at, row in enumerate(self.rows[:top]):
            if not (headers.is_title(row, below) or (announced and not seen.issuperset(row))):
                problem = f"{excerpt(row)} has {len(row)} of the {self.width} columns below it"
                if self.arity is not None and len(row) - self.arity not in (0, 1):
                    problem = wrong_width(row, self.arity)
                raise DataError(
                    f"{self._place(at)}: {problem}; if it is a title, pass over it with the "
                    f"option skip_rows={self.lines[top].number - 1}"
                )
        if not announced or self._judge(top) is not Header.CERTAIN:
            self.doubts.append(
                f"{self._place(0)}: {excerpt(self.lines[0].text)} is taken for a title, so the "
                f"table starts on line {self.lines[top].number}; the option skip_rows says where"
            )

    def _chosen(self, names: Row, start: int) -> tuple[int, ...] | None:
        labelled = bool(names) and (len(names) == self.width - 1 or not names[0])
        if self.picking:
            names = [""] * (self.width - len(names)) + [*names] if names else names
            return tuple(chosen_columns(self.name, names, self.width, self.options))
        if not labelled or not self._numbered(start):
            return None
        # pandas and R write row labels, with no name. They are an argument only if one is lacking.
        if self.arity is None or self.width == self.arity:
            needed = self.arity is not None or (self.width == 2 and self._valued(start))
        else:
            needed = self.width == self.arity + 1 and self._has_fractions(start)
        return None if needed else tuple(range(1, self.width))

    def _has_fractions(self, start: int) -> bool:
        return any(is_number(row[-1]) and not row[-1].isdigit() for row in self.rows[start:])

    def _quoted(self, start: int) -> bool:
        """Whether quotes wrap cells. In a clean LINQS file they are part of the constants."""
        if self.separator != TAB or self.options.get("quoted") is not None:
            return self._quoted_if(True)
        rows = [row for row in self.rows[start:] if len(row) == self.width]
        if not any('"' in line.text for line in self.lines[start:]) or not rows:
            return False
        columns = list(zip(*rows, strict=True))
        always = [all(map(_is_wrapped, cells)) for cells in columns]
        if any(always) and (start or (always[-1] and self._valued(start))):
            return True
        escaped = [c for row in rows for c in row if _is_wrapped(c) and re.search(',|""', c)]
        if any(always) or escaped:
            example = escaped[0] if escaped else rows[0][always.index(True)]
            self.doubts.append(
                f"{self.name}: the quotes of {excerpt(example)} are read as part of the constant, "
                "as in LINQS PSL; the option quoted says whether they are"
            )
        return False


def _is_wrapped(cell: str) -> bool:
    return len(cell) > 1 and cell[0] == cell[-1] == '"'
