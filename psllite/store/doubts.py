"""Data that is legal, but probably not what was meant."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from psllite._util.arrays import Ids
from psllite.store.relation import Relation
from psllite.store.sheet import Header, Sheet, parse_value

_SAMPLE = 20
_WHOLE_AS_FLOAT = re.compile(r"-?\d+\.0|-?\d\.\d{6,}[eE]\+\d\d")
_FORMATTED_INTEGER = re.compile(r"\d+\.0|\d([.,]\d+)?E\+\d\d|[1-9]\d{0,2}([, \xa0\u202f]\d{3})+")
_FRACTION = re.compile(r"0[.,]\d*[1-9]\d*")


def doubts_about(relation: Relation, sheet: Sheet, ids: Ids, known: int) -> Iterator[str]:
    """Warnings for a sheet that gave ``ids`` when the store had ``known`` constants."""
    if _starts_with_header(sheet, ids, known):
        yield (
            f"{sheet.place(0)}: {relation.atom(ids[:, 0].tolist())} is read as an atom, but "
            "may be a header; the option header says whether there is one"
        )
    empty = relation.constants.id("")
    for position, kind in enumerate(relation.types):
        if kind.numeric:
            continue
        argument = f"argument {position + 1} of {relation.name}"
        if empty is not None and len(rows := np.flatnonzero(ids[position] == empty)):
            yield f"{sheet.place(int(rows[0]))}: {argument} is empty"
        column = sheet.columns[position]
        if column.rounded:
            yield f"{sheet.name}: {argument} holds floats too large to be exact; use integers"
        if column.textual:
            continue
        texts = relation.constants.texts(ids[position, :_SAMPLE]).tolist()
        if column.trimmed and all(map(_WHOLE_AS_FLOAT.fullmatch, texts)):
            yield (
                f"{sheet.place(0)}: {argument} is the text {texts[0]!r}, which does not match "
                f"{float(texts[0]):.0f}; save ids as integers"
            )
        elif column.trimmed and (code := _reformatted_id(texts, column.cells)) is not None:
            yield (
                f"{sheet.place(column.first_row(code))}: {argument} is the text "
                f"{column.cells[code]!r} among integers, and matches none of them; did a "
                "spreadsheet format it as a number?"
            )
        elif position == len(sheet.columns) - 1 and _are_values(texts):
            yield (
                f"{sheet.name}: the last column looks like values, but is read as {argument}; "
                "if no column is missing, declare that argument a Double"
            )


def _reformatted_id(first: Sequence[str], cells: Sequence[str]) -> int | None:
    """Which of a column's distinct cells is an integer id written as 1.001E+03 or 1,001."""
    if not any(map(str.isdigit, first)) or "".join(cells).isdigit():
        return None
    odd = [code for code, cell in enumerate(cells) if not cell.isdigit()]
    formatted = odd and all(_FORMATTED_INTEGER.fullmatch(cells[code]) for code in odd)
    return odd[0] if formatted else None


def _are_values(texts: list[str]) -> bool:
    fractions = any(map(_FRACTION.fullmatch, texts))
    return fractions and all(0 <= parse_value(text, None) <= 1 for text in texts)


def _starts_with_header(sheet: Sheet, ids: Ids, known: int) -> bool:
    """Whether a doubtful first row has only constants that are met nowhere else."""
    first, rest = ids[:, 0], ids[:, 1:]
    if sheet.header is Header.NO or (sheet.header < Header.LIKELY and (first < known).any()):
        return False
    if any((rest == constant).any() for constant in first):
        return False
    return sheet.header >= Header.POSSIBLE or (len(sheet) > 2 and bool((rest < known).all()))
