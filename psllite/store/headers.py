"""Telling a header, and titles above it, from the first rows of data."""

import re
from collections.abc import Sequence

from psllite.store.separators import is_number
from psllite.store.sheet import Header

Row = Sequence[str]

_NAMES = frozenset(
    """arg argument attribute author category child class col column confidence dest destination
    doc document dst edge entity field friend from group head id index item key label mention movie
    name neighbor neighbour node object paper parent people person predicate prob probability
    product rating relation score similarity source src subject tag tail target to token topic
    truth type user val value var vertex weight word""".split()  # noqa: SIM905
)
_MISSING = re.compile(r"nan?|n/a|null|none|nil|missing|inf(inity)?|yes|no", re.IGNORECASE)
_SPOILT_VALUE = re.compile(r"^#|\b\d|\d[.,]\d")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*")
_DIGIT = re.compile(r"\d")


def judge(row: Row, below: Sequence[Row], valued: bool, numeric: Sequence[bool]) -> Header:
    """Judge a table's first row by the rows below it, which have the same width.

    ``valued`` says that the last column holds values, and ``numeric`` marks typed arguments.
    """
    unlabelled = not row[0] and below and all(other[0] for other in below)
    row = [cell.strip('"') for cell in row]
    if unlabelled and len(row) > 1 and names_columns(row) and not is_number(row[-1]):
        return Header.CERTAIN  # pandas gives its row labels no name.
    if _counts(row, valued):
        # pandas numbers unnamed columns, and pslpython calls the last of them "truth".
        if valued and row[-1] != "1":
            return Header.CERTAIN
        words = len(row) > 1 and below and not any(is_number(other[0]) for other in below)
        return Header.LIKELY if words else Header.NO
    if valued and (is_number(row[-1]) or _MISSING.fullmatch(row[-1])):
        return Header.NO
    if not all(map(_is_name, row)):
        return Header.NO
    seen = {cell.strip('"') for other in below for cell in other}
    if valued and _is_usual_name(row[-1]) and row[-1] not in seen:
        return Header.CERTAIN
    if seen.intersection(row) or (valued and _SPOILT_VALUE.search(row[-1])):
        return Header.NO
    usual = all(map(_is_usual_name, row))
    columns = list(zip(*below, strict=True))
    if valued or any(numeric):
        numbers = [*numeric, valued] if numeric else [False] * (len(row) - 1) + [valued]
        if any(must and is_number(cells[0]) for must, cells in zip(numbers, columns, strict=False)):
            return Header.CERTAIN
        return Header.NO
    if usual and not any(all(map(_is_usual_name, other)) for other in below[:3]):
        return Header.LIKELY
    for cell, cells in zip(row, columns, strict=False):
        if len(cells) > 1 and all(map(is_number, cells)):
            return Header.LIKELY
        if len(cells) > 2 and not _DIGIT.search(cell) and all(map(_DIGIT.search, cells)):
            return Header.LIKELY
    numbered = any(map(_DIGIT.search, row)) and any(map(_DIGIT.search, seen))
    return Header.NO if numbered else Header.POSSIBLE


def is_plain(row: Row) -> bool:
    """Whether a header is so ordinary that leaving it out needs no mention."""
    return _is_usual_name(row[-1]) or _is_usual_name(row[0]) or row[0] in ("0", "")


def names_columns(row: Row) -> bool:
    """Whether a row that is wider or narrower than its table could still be its header."""
    cells = [cell.strip('"') for cell in row if cell]
    return bool(cells) and (all(map(_is_name, cells)) or _counts(cells, True))


def is_title(row: Row, below: Sequence[Row]) -> bool:
    """Whether a row that does not fit its table is prose, and not a row with a mistake."""
    words = " ".join(row).replace(",", " ").replace(";", " ").split()
    if words and words[0].startswith(("#", "%", "//")):
        return True
    seen = {cell for other in below for cell in other}
    prose = sum(map(bool, row)) == 1 and len(words) > 1 and any(map(_is_name, words))
    return prose and sum(word in seen for word in words) * 2 < len(words)


def _counts(row: Row, valued: bool) -> bool:
    positions = [str(position) for position in range(len(row))]
    named_value = valued and len(row) > 1 and _is_usual_name(row[-1])
    return list(row[:-1]) == positions[:-1] and (row[-1] == positions[-1] or named_value)


def _is_name(cell: str) -> bool:
    start = cell.lstrip("#%_ ")[:1]
    return start.isalpha() and len(cell) <= 64 and not is_number(cell)


def _is_usual_name(cell: str) -> bool:
    words = [word.lower() for word in _WORD.findall(cell)]
    if words[-1:] in (["id"], ["name"]):
        return True
    long = [word for word in words if len(word) > 1]
    return bool(long) and all(word in _NAMES or word.removesuffix("s") in _NAMES for word in long)
