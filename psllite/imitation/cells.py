"""The rows of a token-per-line file, whatever separates its cells.

Tokens include commas, quotes and ``#``, so the guesses of a general CSV reader do not serve.
"""

import csv
import re
from typing import NamedTuple

from psllite.errors import DataError

_SAMPLE = 1000
_QUOTED = re.compile(r'"(?:[^"]|"")+"')
# Prose has commas too, but a space and words follow them, and a full stop.
_LAST_CELL = re.compile(r"\S*[^\s.!?]|\S?| +[A-Z][A-Z_$-]*")
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?')

Row = tuple[int, list[str]]
"""A line number and its cells; an empty row has none."""


class Rows(NamedTuple):
    rows: list[Row]
    separator: str  # a space stands for any run of spaces and tabs


def read_rows(text: str, source: str) -> Rows:
    lines = text.split("\n")
    if declared := _SEPARATOR_LINE.fullmatch(lines[0]):
        lines[0] = ""
    separator = declared[1] if declared else _separator(lines)
    if separator == " ":
        rows = [_on_spaces(line) for line in lines]
    elif separator == "\t":
        rows = _unquoted([line.split("\t") for line in lines])
    else:
        rows = [_csv(line, separator, f"{source}:{n}") for n, line in enumerate(lines, 1)]
    return Rows([(n, _trimmed(cells)) for n, cells in enumerate(rows, 1)], separator)


def read_names(text: str, source: str) -> list[str]:
    """A name a line, as typed or as a spreadsheet saves one column."""
    names = []
    for number, line in enumerate(text.split("\n"), 1):
        name = line.strip().strip(",;")
        if "\t" in name:
            raise DataError(f"{source}:{number}: expected one name, not the columns {name[:60]!r}")
        if name:
            names.append(name[1:-1].replace('""', '"') if _QUOTED.fullmatch(name) else name)
    if not names:
        raise DataError(f"{source} holds no names")
    return names


def _separator(lines: list[str]) -> str:
    sample = [line for line in lines[:_SAMPLE] if line.strip() and not _is_comment(line)]
    if 2 * sum("\t" in line.strip() for line in sample) > len(sample):
        return "\t"
    for separator in ",;|":
        found = [line for line in sample if separator in line]
        if 2 * len(found) <= len(sample):
            continue
        tails = [line.rstrip(f" {separator}").rpartition(separator)[2] for line in found]
        if sum(map(bool, map(_LAST_CELL.fullmatch, tails))) >= 0.8 * len(found):
            return separator
    return " "


def _is_comment(line: str) -> bool:
    """``# text`` is a comment, though ``#`` followed by its tags is a token."""
    return line.startswith("# ") and "\t" not in line.strip()


def _on_spaces(line: str) -> list[str]:
    # Not str.split: a no-break space is part of a token.
    return [cell for cell in line.replace("\t", " ").split(" ") if cell]


def _unquoted(rows: list[list[str]]) -> list[list[str]]:
    """Undo a spreadsheet's quoting. One bare quote among the tokens shows that there is none."""
    quoted = [cell for cells in rows for cell in cells if '"' in cell]
    # A spreadsheet quotes only where it must, or else everywhere; "Hi" alone is a token.
    needed = any(mark in cell[1:-1] for cell in quoted for mark in '",;')
    everywhere = len(quoted) > len([cells for cells in rows if any(cells)]) // 2
    if not (needed or everywhere) or not all(_QUOTED.fullmatch(c) or c == '""' for c in quoted):
        return rows
    return [[c[1:-1].replace('""', '"') if '"' in c else c for c in cells] for cells in rows]


def _csv(line: str, separator: str, place: str) -> list[str]:
    if '"' not in line:
        return line.split(separator)
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error as error:
        raise DataError(
            f'{place}: a quote is out of place; between {separator!r}, write the token " as """", '
            "or separate the columns with tabs"
        ) from error


def _trimmed(cells: list[str]) -> list[str]:
    cells = [cell.strip(" ") for cell in cells]
    while cells and not cells[-1].strip():
        cells.pop()
    return cells
