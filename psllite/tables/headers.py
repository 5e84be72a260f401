"""Telling a header, and titles above it, from the first rows of data."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from psllite.tables.cells import is_number, parse_value
from psllite.tables.table import Header

Cells = Sequence[str]

DIRECTED_PAIRS = ("source target", "src dst", "from to", "head tail", "subject object")
"""The names of two columns whose order goes without saying."""

ENOUGH_ROWS = 4
"""Below a first row, so many rows show that it is unlike them."""

COMMENT_MARKS = ("#", "%", "//")

_YEARS = frozenset(range(1951, 2050)) - {2000}  # A round number is more likely an amount.
_VALUE_NAMES = frozenset(
    "confidence prob probability rating score sim similarity truth val value weight".split()  # noqa: SIM905
)
_NAMES = _VALUE_NAMES.union(
    " ".join(DIRECTED_PAIRS).split(),
    """arg argument attribute author category child class col column dest destination doc document
    edge entity field friend group id index key label mention movie name neighbor neighbour node
    paper parent people person predicate product relation tag token topic type var vertex
    user item word""".split(),  # noqa: SIM905
)
# What stands in a cell that should hold a number: NA, #DIV/0!, about 0.5.
_SPOILT = r"^(nan?|n/a|null|none|nil|missing|inf(inity)?|yes|no|error)$|^#\S+[!?A]$|\b\d[.,]?\d*$"
_WORD = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*")
_DIGITS = re.compile(r"\d+")


def judge(row: Cells, below: Sequence[Cells], numeric: Collection[int]) -> Header:
    """How surely a row is a header. Data must have numbers at the positions in ``numeric``."""
    row = [cell.strip('"') for cell in row]
    names = list(filter(None, row))
    if len(row) > 1 and len(row) - 1 in numeric and _is_lone_year(row[-1], below):
        # As in country,2020. But 2020 may be an amount, so the row is only doubted.
        return min(judge(row[:-1], [cells[:-1] for cells in below], ()), Header.POSSIBLE)
    if not is_heading(names):
        return Header.NO
    columns = [[cell.strip('"') for cell in cells] for cells in zip(*below, strict=True)]
    if verdict := _judge_unnamed(row, columns, numeric):
        return verdict
    if not all(map(is_name, names)) or any(is_spoilt(row[at]) for at in numeric):
        return Header.NO
    pairs = [(name, cells) for name, cells in zip(row, columns, strict=False) if name]
    over_numbers = [name for name, cells in pairs if _are_numbers(cells)]
    if numeric and any(map(is_value_name, over_numbers if below else names)):
        return Header.CERTAIN
    if not {cell for cells in columns for cell in cells}.isdisjoint(names):
        return Header.NO
    usual = all(map(_is_usual_name, names)) or names[:2] in (["V1"], ["V1", "V2"])  # R's own
    if any(_DIGITS.search(name) and _prefix(name) == _prefix(cells[0]) for name, cells in pairs):
        return Header.NO
    # A bad cell further down must not make the header look like the bad row.
    if any(row[at] and (over_numbers or _has_values(row[at], below, at)) for at in numeric):
        return Header.CERTAIN
    if usual and not any(all(map(_is_usual_name, cells)) for cells in below[:3]):
        return Header.LIKELY
    if (over_numbers and len(below) > 1) or any(_is_over_ids(*pair) for pair in pairs):
        return Header.LIKELY
    if any(_DIGITS.search(name) and _DIGITS.search(cells[0]) for name, cells in pairs):
        return Header.NO
    return Header.POSSIBLE if any(_stands_out(*pair) for pair in pairs) else Header.UNLIKELY


def _judge_unnamed(row: Cells, columns: Sequence[Cells], numeric: Collection[int]) -> Header:
    """For the headers that pandas writes over its row numbers, and over columns with no names."""
    last, numbering = len(row) - 1, [str(at) for at in range(len(row))]
    if last and last in numeric and row[:-1] == numbering[:-1] and is_value_name(row[-1]):
        return Header.CERTAIN  # pslpython calls the last column "truth".
    if row == numbering and columns:
        has_words = any(not any(map(is_number, cells)) for cells in columns)
        if last > 1 and last in numeric:
            valued = all(0 <= parse_value(cell, None) <= 1 for cell in columns[-1])
            return Header.CERTAIN if has_words or valued else Header.NO
        return Header.LIKELY if has_words else Header.NO
    row_numbers = not row[0] and columns and all(map(str.isdigit, columns[0]))
    return Header.CERTAIN if row_numbers else Header.NO


def _is_lone_year(cell: str, below: Sequence[Cells]) -> bool:
    """Whether a row's last cell is a year, above numbers of which none is near it."""
    if not (len(cell) == 4 and cell.isdecimal() and int(cell) in _YEARS):
        return False
    numbers = [cells[-1].strip('"') for cells in below]
    return _are_numbers(numbers) and not any(1000 <= parse_value(n) < 3000 for n in numbers)


def _has_values(name: str, below: Sequence[Cells], at: int) -> bool:
    return is_value_name(name) or any(is_number(row[at]) or is_spoilt(row[at]) for row in below)


def _is_over_ids(name: str, cells: Cells) -> bool:
    return len(cells) > 2 and not _DIGITS.search(name) and all(map(_DIGITS.search, cells))


def _stands_out(name: str, cells: Cells) -> bool:
    """Whether the cells below a name nearly all recur, or share a form that it lacks."""
    if len(cells) < ENOUGH_ROWS:
        return False
    singles = sum(count == 1 for count in Counter(cells).values())
    forms = set(map(_form, cells))
    return singles * 10 < len(cells) or (len(forms) == 1 and _form(name) not in forms)


def _form(cell: str) -> tuple[bool, ...]:
    return cell[:1].isupper(), " " in cell, bool(_DIGITS.search(cell))


def is_heading(names: Cells) -> bool:
    """Whether these cells could all name columns, in words or by pandas' numbers."""
    return all(is_name(name) or name == str(at) for at, name in enumerate(names))


def is_title(row: Cells, below: Sequence[Cells]) -> bool:
    """Whether a row that does not fit its table is prose, and not a row with a mistake."""
    words = " ".join(row).replace(",", " ").replace(";", " ").split()
    if words and words[0].startswith(COMMENT_MARKS):
        return True
    seen = {cell for other in below for cell in other}
    prose = sum(map(bool, row)) == 1 and len(words) > 1 and any(map(is_name, words))
    return prose and sum(word in seen for word in words) * 2 < len(words)


def is_name(cell: str) -> bool:
    return cell.lstrip('#%_ "')[:1].isalpha() and len(cell) <= 64 and not is_number(cell)


def is_spoilt(cell: str) -> bool:
    return bool(re.search(_SPOILT, cell, re.IGNORECASE))


def is_value_name(name: object) -> bool:
    words = _WORD.findall(str(name).partition("(")[0])
    return bool(words) and words[-1].lower().removesuffix("s") in _VALUE_NAMES


def _is_usual_name(cell: str) -> bool:
    words = [word.lower() for word in _WORD.findall(cell)]
    if words[-1:] in (["id"], ["name"]):
        return True
    long = [word for word in words if len(word) > 1]
    return bool(long) and all(word in _NAMES or word.removesuffix("s") in _NAMES for word in long)


def _prefix(cell: str) -> str:
    """What ids such as u7 and u12 have in common."""
    return _DIGITS.sub("0", cell)


def _are_numbers(cells: Cells) -> bool:
    return any(cells[:3]) and all(is_number(cell) for cell in cells[:3] if cell)
