"""A column as its distinct texts, and the one spelling that equal values get."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from psllite._util.arrays import Floats, Ids, Indices
from psllite._util.distinct import factorize, pack
from psllite.tables.cells import decimal_mark, parse_number, ungrouped

Codes = NDArray[np.int8]
"""For each pair, the number of its level of agreement, or -1 for no evidence."""

LOOKED_AT = 500  # values or pairs, to judge a column by
_MOSTLY = 0.8
_JOINERS = str.maketrans("", "", "-/.'’")
_MARKS = re.compile(r"[\s!-/:-@\[-`{-~]+")
_NUMBER = re.compile(r"[$€£¥]?\s?(-?\d+(?:[,.\s]\d{3})*(?:[.,]\d+)?)\s?[$€£¥]?")
# A long description would drown the title beside it.
_MOST_WORDS = 30
_WORDS_OF_PROSE = 4


@dataclass(frozen=True, eq=False)
class Cells:
    """Record i has ``values[codes[i]]``, or nothing if its code is -1.

    ``numbers`` has each value's amount or NaN, if the values are mostly numbers.
    """

    values: list[str]
    codes: Indices
    numbers: Floats | None = None

    @classmethod
    def of(cls, texts: Sequence[str], codes: Indices | Ids, numbers: Floats | None = None) -> Cells:
        """From texts that may repeat, or be empty."""
        code_of = {"": -1}
        places = np.array([code_of.setdefault(text, len(code_of) - 1) for text in texts], np.int64)
        if numbers is not None:
            amounts = np.zeros(len(code_of))
            amounts[places] = numbers
            numbers = amounts[:-1]
        return cls(list(code_of)[1:], np.append(places, -1)[codes], numbers)

    @cached_property
    def holders(self) -> Indices:
        """How many records have each value."""
        return np.bincount(self.codes[self.codes >= 0])

    @cached_property
    def prose(self) -> bool:
        """Whether the values are titles or descriptions, rather than names, dates or codes."""
        words = np.array([value.count(" ") + 1 for value in self.values])
        return bool(self.values) and words[self.codes[self.codes >= 0]].mean() >= _WORDS_OF_PROSE

    @cached_property
    def fractional(self) -> bool:
        """Whether the values are amounts, such as prices, rather than codes or counts."""
        return self.numbers is not None and bool(np.mean(self.numbers % 1 > 0) > 0.05)

    def amounts(self, rows: Indices) -> Floats:
        if self.numbers is None or not self.fractional:
            return np.full(len(rows), np.nan)
        return np.append(self.numbers, np.nan)[self.codes[rows]]

    def text(self, row: int) -> str:
        return self.values[self.codes[row]] if self.codes[row] >= 0 else ""

    def levels(
        self,
        left: Indices,
        right: Indices,
        judge: Callable[[Indices, Indices], Indices],
        of_equal: Indices | None = None,
    ) -> Codes:
        """For pairs of rows. ``judge`` gives the levels of pairs of values, and sees each once.

        If ``of_equal`` has each value's level beside itself, it sees only those that differ.
        """
        a, b = self.codes[left], self.codes[right]
        levels, pending = np.full(len(a), -1, np.int8), (a >= 0) & (b >= 0)
        if of_equal is not None:
            equal = np.flatnonzero(pending & (a == b))
            levels[equal] = of_equal[a[equal]]
            pending[equal] = False
        if len(judged := np.flatnonzero(pending)):
            a, b = a[judged], b[judged]
            which, first = factorize(a * len(self.values) + b)
            levels[judged] = judge(a[first], b[first])[which]
        return levels


def side_by_side(columns: Sequence[Cells]) -> Cells:
    """Several columns of one table as one, such as a first name and a surname."""
    if len(columns) == 1:
        return columns[0]
    codes, first = factorize(pack([cells.codes.astype(np.int32) for cells in columns]))
    texts = [" ".join(filter(None, (cells.text(row) for cells in columns))) for row in first]
    return Cells.of(texts, codes)


def stacked(sides: Sequence[Cells]) -> Cells:
    """A column of each table as one."""
    if len(sides) == 1:
        return sides[0]
    left, right = sides
    codes = np.append(left.codes, np.where(right.codes < 0, -1, right.codes + len(left.values)))
    numbers = None
    if left.numbers is not None and right.numbers is not None:
        numbers = np.append(left.numbers, right.numbers)
    return Cells.of(left.values + right.values, codes, numbers)


def folded(text: str) -> str:
    """In lower case, without accents, and with single spaces."""
    if not text.isascii():
        letters = (c for c in unicodedata.normalize("NFKD", text) if not "\u0300" <= c <= "\u036f")
        text = unicodedata.normalize("NFC", "".join(letters))
    return " ".join(text.casefold().split())


def mostly(test: Callable[[str], object], texts: Iterable[str]) -> bool:
    filled = [text for text in texts if text]
    some = filled[:: len(filled) // LOOKED_AT + 1]
    return bool(some) and sum(bool(test(text)) for text in some) >= _MOSTLY * len(some)


def cleaned(texts: list[str], codes: Ids) -> Cells:
    """A column of any kind as its first words, without marks; or as numbers, if most are."""
    if not mostly(_NUMBER.fullmatch, texts):
        return Cells.of(list(map(_words, texts)), codes)
    decimal = decimal_mark(texts) or "."
    spelt = [_plain_number(text, decimal) for text in texts]
    # Numbers keep their marks, or 3.99 and 399 would be one value.
    values = [number or _words(text) for number, text in zip(spelt, texts, strict=True)]
    return Cells.of(values, codes, np.array(list(map(parse_number, spelt))))


def _words(text: str) -> str:
    return " ".join(_MARKS.sub(" ", folded(text).translate(_JOINERS)).split()[:_MOST_WORDS])


def _plain_number(text: str, decimal: str) -> str:
    """$1,299.50 and 1.299,5 both give 1299.5. What is no number gives nothing."""
    if not (found := _NUMBER.fullmatch(text)):
        return ""
    number = ungrouped(found[1], decimal).replace(",", ".")
    if math.isnan(parse_number(number)):  # Its groups of digits are those of a code.
        return ""
    return number.rstrip("0").rstrip(".") if "." in number else number
