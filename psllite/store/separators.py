"""Which character separates the columns of a text file."""

import csv
import math
import re
from collections import Counter
from collections.abc import Sequence

from psllite.errors import DataError
from psllite.store.sheet import parse_value

TAB = "\t"

# A comma may be a decimal mark or part of a name, so the rarer characters come first.
_CANDIDATES = (";", "|", ",")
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


def choose(
    name: str, lines: Sequence[str], arity: int | None, csv_file: bool
) -> tuple[str, str | None]:
    """The separator of a file that starts with these lines, and a doubt about it if there is one.

    A tab wins wherever it divides a line, as in LINQS PSL.
    """
    tabbed = sum(TAB in line.strip() for line in lines)
    if tabbed * 2 >= len(lines):
        return TAB, None
    whole = "\n".join(lines)
    tables = {
        separator: rows
        for separator in (*_CANDIDATES, *" " * (arity is not None))
        if separator in whole
        if (rows := [cells for line in lines if (cells := cells_of(line, separator, True))])
    }
    if arity == 1 and not csv_file:
        return (TAB, None) if tabbed else _of_one_argument(name, tables)
    scores = {separator: _fitting(rows, arity) for separator, rows in tables.items()}
    best = max(scores, key=scores.__getitem__, default=TAB)
    if tabbed and tabbed >= scores.get(best, 0):
        return TAB, None
    if best == " " or not scores.get(best):
        # Nothing but spaces fits. If a real separator is on most lines, the error is about it.
        for separator, rows in tables.items():
            padded = all(line.rstrip().endswith(separator) for line in lines)
            if separator != " " and (usual_width(rows) > 1 or padded):
                return separator, None
        if arity != 1 and scores.get(" ", 0) * 2 > len(lines):
            return " ", None
        return "," if csv_file else TAB, None
    if best != "," and scores.get(",") == len(lines) and _SEPARATING_COMMA.search(whole):
        raise DataError(
            f"{name}: both {best!r} and ',' could separate the columns of {lines[0][:100]!r}; "
            "say which with the option separator"
        )
    return best, None


def _fitting(rows: Sequence[Sequence[str]], arity: int | None) -> int:
    """How many rows have several cells, in the right number for an atom."""
    if arity is None:
        width = usual_width(rows)
        count = sum(len(row) == width > 1 for row in rows)
        return count if count + 5 >= len(rows) and len(rows[-1]) == width else 0
    return sum(
        len(row) == arity > 1 or (len(row) == arity + 1 and is_number(row[-1])) for row in rows
    )


def _of_one_argument(name: str, tables: dict[str, list[list[str]]]) -> tuple[str, str | None]:
    """Any line is a constant of arity 1, so only a column of values shows another separator."""
    for separator, rows in tables.items():
        pairs = [row for row in rows if len(row) == 2 and is_number(row[1])]
        valid = [row for row in pairs if 0 <= parse_value(row[1], None) <= 1]
        if len(valid) * 2 < len(pairs) or not valid or rows[-1] not in pairs:
            continue
        start = rows.index(pairs[0])
        if start > min(5, 2 * len(pairs) - 1) or len(pairs) * 2 <= len(rows) - start:
            continue
        example = separator.join(valid[0])
        fractions = any(not row[1].isdigit() for row in valid)
        if separator == " ":
            if fractions and len(valid) == len(rows) - start:
                return TAB, (
                    f"{name}: {example!r} is read as one constant; if a space separates a "
                    "constant from its value, give the option separator as space"
                )
        elif fractions and start:  # under a header, this is no LINQS file
            return separator, None
        elif fractions or len(valid) == len(rows) - start == len({row[0] for row in valid}) > 1:
            if start and len(rows[start - 1]) != 2:
                continue
            return separator, (
                f"{name}: {example!r} is read as a constant and its value; if it is one "
                "constant, give the option separator as tab"
            )
    return TAB, None
