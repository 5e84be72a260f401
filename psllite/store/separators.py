"""Which character separates the columns of a text file."""

import csv
import math
import re
from collections import Counter
from collections.abc import Sequence

from psllite.errors import DataError
from psllite.store.messages import excerpt
from psllite.store.options import name_of
from psllite.store.sheet import parse_value

TAB = "\t"

# A comma may be a decimal mark or part of a name, so the rarer characters come first.
_CANDIDATES = (";", "|", ",")
_MOST_ROWS_ABOVE = 5
# Fewer distinct constants than this may all end in ,0 or ,1 by chance.
_BEYOND_CHANCE = 4
_SEPARATING_COMMA = re.compile(r"(?<!\d),\S|,[^\d\s]")


def cells_of(line: str, separator: str, quoted: bool) -> list[str]:
    """The trimmed cells of a line, without the empty ones at its end."""
    if separator == " ":
        line = " ".join(line.split())
    elif separator == TAB:
        line = line.strip()
    if quoted and '"' in line:
        # Only the shape of the row matters here, and the csv module limits a cell's length.
        reader = csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True)
        cells = [cell.strip() for cell in next(reader)]
    else:
        cells = [cell.strip() for cell in line.split(separator)]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def is_number(cell: str) -> bool:
    return not math.isnan(parse_value(cell.strip('"'), None))


def usual_width(rows: Sequence[Sequence[str]]) -> int:
    """The number of cells in the table proper, which titles above it do not have."""
    wide = [len(row) for row in rows if len(row) > 1]
    if not wide or (len(rows[-1]) == 1 and len(wide) * 2 < len(rows)):
        return 1
    return Counter(wide).most_common(1)[0][0]


def choose(name: str, lines: Sequence[str], arity: int | None, csv_file: bool) -> str:
    """The separator of a file that starts with these lines.

    A tab wins wherever it divides a line, as in LINQS PSL.
    """
    tabbed = sum(TAB in line.strip() for line in lines)
    if tabbed * 2 >= len(lines):
        return TAB
    tables = _cuts(lines, spaces=arity is not None)
    scores = {separator: _fitting(rows, arity) for separator, rows in tables.items()}
    best = max(scores, key=scores.__getitem__, default=TAB)
    if tabbed and tabbed >= scores.get(best, 0):
        return TAB
    if best == " " or not scores.get(best):
        # Nothing but spaces fits. If a real separator is on most lines, the error is about it.
        for separator, rows in tables.items():
            if separator != " " and (usual_width(rows) > 1 or _padded(lines, separator)):
                return separator
        if arity != 1 and scores.get(" ", 0) * 2 > len(lines):
            return " "
        return "," if csv_file else TAB
    if best != "," and scores.get(",") == len(lines) and _SEPARATING_COMMA.search("\n".join(lines)):
        raise DataError(
            f"{name}: both {best!r} and ',' could separate the columns of {lines[0][:100]!r}; "
            "say which with the option separator"
        )
    return best


def _cuts(lines: Sequence[str], spaces: bool) -> dict[str, list[list[str]]]:
    """The rows that each separator in these lines would give."""
    return {
        separator: rows
        for separator in (*_CANDIDATES, *" " * spaces)
        if any(separator in line for line in lines)
        if (rows := [cells for line in lines if (cells := cells_of(line, separator, True))])
    }


def _padded(lines: Sequence[str], separator: str) -> bool:
    return all(line.rstrip().endswith(separator) for line in lines)


def _fitting(rows: Sequence[Sequence[str]], arity: int | None) -> int:
    """How many rows have several cells, in the right number for an atom."""
    if arity is None:
        width = usual_width(rows)
        count = sum(len(row) == width > 1 for row in rows)
        return count if count + 5 >= len(rows) and len(rows[-1]) == width else 0
    return sum(
        len(row) == arity > 1 or (len(row) == arity + 1 and is_number(row[-1])) for row in rows
    )


def choose_for_one_argument(
    name: str, lines: Sequence[str], may_be_linqs: bool
) -> tuple[str, str | None]:
    """The separator for arity 1, and a doubt about it. Any line could be a whole constant.

    Lines that LINQS PSL would read are never split. They are refused if a column of values runs
    down all of them, which is next to impossible by chance.
    """
    if any(TAB in line.strip() for line in lines):
        return TAB, None
    for separator, rows in _cuts(lines, spaces=True).items():
        start = next((at for at, row in enumerate(rows) if _has_value(row)), len(rows))
        table = rows[start:]
        valued = list(filter(_has_value, table))
        fractions = any(not row[1].isdigit() for row in valued)
        likely = start <= min(_MOST_ROWS_ABOVE, 2 * len(valued) - 1) and (
            len(valued) * 2 > len(table)
            and (fractions or len({row[0] for row in valued}) == len(table))
        )
        if separator == " ":
            if likely and fractions:
                return TAB, one_constant(name, " ".join(valued[0]), separator)
        elif likely or (usual_width(rows) == 1 and _padded(lines, separator)):
            if not may_be_linqs:
                return separator, None
            example = separator.join(valued[0]) if valued else lines[0]
            if likely and valued == table and (fractions or len(table) >= _BEYOND_CHANCE):
                raise DataError(
                    f"{name}: {excerpt(example)} may be a constant and its value or, as in LINQS "
                    f"PSL, one constant; give the option separator as {name_of(separator)} or as "
                    "tab. A file named .csv needs no option"
                )
            return TAB, one_constant(name, example, separator)
    return TAB, None


def _has_value(row: Sequence[str]) -> bool:
    return len(row) == 2 and 0 <= parse_value(row[1], None) <= 1


def one_constant(name: str, line: str, separator: str) -> str:
    """The warning for a line that another separator would divide."""
    return (
        f"{name}: {excerpt(line)} is read as one constant, as in LINQS PSL; give the option "
        f"separator as {name_of(separator)} to divide the lines, or as tab to keep them whole"
    )
