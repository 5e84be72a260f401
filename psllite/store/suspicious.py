"""Data that is legal, but probably not what was meant."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from psllite._util.arrays import Ids
from psllite.errors import DataError, Diagnostic
from psllite.store.constants import ArgumentType
from psllite.store.relation import Relation
from psllite.tables import Table
from psllite.tables.cells import ERROR_CELLS, parse_value
from psllite.tables.columns import Column
from psllite.tables.headers import ENOUGH_ROWS, is_value_name
from psllite.tables.table import Header

_SAMPLE = 20
_TYPED_ROWS = 5000  # No one types a longer file by hand.
_DIGITS = re.compile("[0-9]+")
_WHOLE_AS_FLOAT = re.compile(r"-?\d+\.0|-?\d\.\d+[eE]\+\d\d")
_FORMATTED_INTEGER = r"\d+(\.0)?|\d([.,]\d+)?E\+\d\d|[1-9]\d{0,2}([.,\s]\d{3})+|#\S+[!?A]"
_FRACTION = r"0?\.\d+|0,\d*[1-9]\d*|[\d.,]+ ?%|\d([.,]\d+)?[eE]-\d+"


def suspicious(relation: Relation, table: Table, ids: Ids, known: int) -> Iterator[Diagnostic]:
    """The doubts about a table that gave ``ids`` when the store had ``known`` constants."""
    if _starts_with_header(table, ids, known):
        atom = relation.atom(ids[:, 0].tolist())
        message = (
            f"the first row may be a header, and not the atom {atom}; "
            "the option header says whether there is one"
        )
        yield table.doubted("possible-header", 0, message).warnings[-1]
    if table.lines and (found := _respelt(relation, table, ids)):
        yield found
    for text in ("",) if table.literal else ("", *ERROR_CELLS):
        if (missing := relation.constants.id(text)) is not None and (ids == missing).any():
            row, position = np.argwhere(missing == ids.T)[0]
            message = f"argument {position + 1} of {relation.name} is {text or 'empty'}"
            yield table.doubt("empty-argument", int(row), message)
    for position in range(relation.arity):
        if not relation.takes_numbers(position):
            yield from _about_numbers(relation, table, position, ids[position])


def _about_numbers(relation: Relation, table: Table, at: int, ids: Ids) -> Iterator[Diagnostic]:
    """An argument that holds numbers may be a column of values, or ids that were reformatted."""
    column, argument = table.columns[at], f"argument {at + 1} of {relation.name}"
    if column.rounded:
        message = f"{argument} holds floats too large to be exact; give integers or text"
        raise DataError(message, table.place(None))
    if column.textual or (column.integers is not None and not table.names):
        return
    if relation.types[at] is ArgumentType.STRING:
        return
    texts = relation.constants.texts(ids[:_SAMPLE]).tolist()
    way_out = "declare that argument a Double or a String"
    if _is_named_for_values(table, at):
        raise DataError(
            f"the column {table.names[at]!r} looks like values, but would be {argument}; "
            f"if no column is missing, rename it, or {way_out}",
            table.place(None),
        )
    if _are_values(texts, table, at, relation):
        message = f"{argument} looks like values; if no column is missing or out of place, "
        if not table.picked:
            yield table.doubt("values-as-argument", None, message + way_out)
    elif column.trimmed and all(map(_WHOLE_AS_FLOAT.fullmatch, chain(texts, column.cells))):
        yield table.doubt(
            "inexact-ids",
            0,
            f"{argument} is the text {texts[0]!r}, which does not match {float(texts[0]):.0f}; "
            f"save ids as integers, or {way_out}",
        )
    elif column.trimmed and (code := _reformatted_id(texts, column)) is not None:
        yield table.doubt(
            "inexact-ids",
            column.first_row(code),
            f"{argument} is the text {column.cells[code]!r} among integers, and matches none of "
            f"them; save ids as plain integers, or {way_out}",
        )


def _is_digits(column: Column) -> bool:
    """Whether a file's column holds plain ids, as most do."""
    return column.trimmed and "".join(column.cells).encode().isdigit()


def _is_named_for_values(table: Table, at: int) -> bool:
    if table.picked or at != table.width - 1 or not table.names:
        return False
    column = table.columns[at]
    return is_value_name(table.names[at]) and bool(
        ((column.numbers >= 0) & (column.numbers <= 1)).all()
    )


def _respelt(relation: Relation, table: Table, ids: Ids) -> Diagnostic | None:
    """A constant that occurs once, and is a usual one but for its case, width or a full stop."""
    arguments = table.columns[: relation.arity]
    if len(table) > _TYPED_ROWS or all(map(_is_digits, arguments)):
        return None
    distinct, counts = np.unique(ids, return_counts=True)
    texts = relation.constants.texts(distinct).tolist()
    keys = [unicodedata.normalize("NFKC", text).casefold().removesuffix(".") for text in texts]
    # Where many differ so, as words do, the differences are meant.
    if not 0 < len(keys) - len(set(keys)) <= 2:
        return None
    key = Counter(keys).most_common(1)[0][0]
    alike = [at for at, other in enumerate(keys) if other == key]
    rare, *_, usual = sorted(alike, key=lambda at: (counts[at], texts[at] == key))
    if len(key) < 2 or counts[rare] > 1:
        return None
    message = f"{texts[rare]!r} occurs only here, and is another constant than {texts[usual]!r}"
    return table.warning(
        "respelt-constant", int((ids == distinct[rare]).any(axis=0).argmax()), message
    )


def _reformatted_id(first: Sequence[str], column: Column) -> int | None:
    """Which of a column's distinct cells is an integer id written as 1.001E+03 or 1,001."""
    if not any(map(str.isdigit, first)) or _is_digits(column):
        return None
    cells = column.cells
    odd = [code for code, cell in enumerate(cells) if not _DIGITS.fullmatch(cell)]
    formatted = odd and all(re.fullmatch(_FORMATTED_INTEGER, cells[code]) for code in odd)
    return odd[0] if formatted else None


def _are_values(texts: list[str], table: Table, position: int, relation: Relation) -> bool:
    last = position == table.width - 1
    if not all(0 <= parse_value(text, None) <= 1 for text in texts):
        return last and relation.numeric and not np.isnan(table.columns[-1].numbers).any()
    if not any(re.fullmatch(_FRACTION, text) for text in texts):
        return False
    return table.width == relation.arity or not (
        table.valued or (table.columns[-1].numbers % 1).any()
    )


def _starts_with_header(table: Table, ids: Ids, known: int) -> bool:
    """Whether a doubtful first row has only constants that are met nowhere else."""
    first, rest = ids[:, 0], ids[:, 1:]
    if table.header is Header.NO or any((rest == constant).any() for constant in first):
        return False
    if table.header is Header.LIKELY:
        return True
    if len(table) == 1 or (first < known).any():
        return False
    rest_known = len(table) > ENOUGH_ROWS and bool((rest < known).all(axis=1).any())
    return table.header is Header.POSSIBLE or rest_known or not table.literal
