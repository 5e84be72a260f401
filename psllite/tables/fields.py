"""Cutting regular delimited text into columns with NumPy, with no Python object per row.

DuckDB's reader takes longer to split the same files than this takes to split and intern them.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from psllite._util.arrays import Floats, Ids, Indices
from psllite._util.distinct import GOLDEN, factorize
from psllite.tables.columns import Column, LazyColumn

Words = list[NDArray[np.uint64]]

_NEWLINE = ord("\n")
_FEW_BYTES = 2000
_LONGEST_HASHED = 128
_MASKS = np.array([2 ** (8 * length) - 1 for length in range(9)], np.uint64)


def split(data: bytes, separator: bytes, width: int, decimal: str | None) -> list[Column]:
    """The trimmed columns of UTF-8 lines that each end in a newline and hold no zero byte.

    There are none unless every line has ``width`` fields.
    """
    if len(data) <= _FEW_BYTES:
        rows = [line.split(separator.decode()) for line in data.decode().split("\n")[:-1]]
        if any(len(row) != width for row in rows):
            return []
        return [text_column(cells, decimal) for cells in zip(*rows, strict=True)]
    data += bytes(8)
    characters = np.frombuffer(data, np.uint8)
    breaks = characters == _NEWLINE
    lines = np.count_nonzero(breaks)
    breaks |= characters == separator[0]
    ends = np.flatnonzero(breaks)
    if len(ends) != lines * width or (characters.take(ends[width - 1 :: width]) != _NEWLINE).any():
        return []
    columns: list[Column] = []
    for position in range(width):
        if position:
            starts = ends[position - 1 :: width] + 1
        else:
            starts = np.concatenate([[0], ends[width - 1 : -1 : width] + 1])
        columns.append(_Fields(data, starts, ends[position::width] - starts, decimal))
    return columns


def text_column(cells: Sequence[str], decimal: str | None) -> Column:
    """A column of the fields of a file."""
    code_of: dict[str, int] = {}
    codes = np.array([code_of.setdefault(cell, len(code_of)) for cell in cells], np.int32)
    return Column([cell.strip() for cell in code_of], codes, trimmed=True, decimal=decimal)


class _Fields(LazyColumn):
    """Stretches of some bytes, which are followed by at least eight more."""

    trimmed = True

    def __init__(self, data: bytes, starts: Indices, lengths: Indices, decimal: str | None) -> None:
        self._data, self._starts, self._lengths = data, starts, lengths
        self._longest = int(lengths.max())
        self.decimal = decimal

    def __len__(self) -> int:
        return len(self._starts)

    def cell(self, row: int) -> str:
        start = self._starts[row]
        return self._data[start : start + self._lengths[row]].decode().strip()

    @property
    def has_empty(self) -> bool:
        return self._long_numbers is None and super().has_empty

    @cached_property
    def numbers(self) -> Floats:
        return super().numbers if self._long_numbers is None else self._long_numbers

    @cached_property
    def _long_numbers(self) -> Floats | None:
        """Fractions of many digits seldom repeat, so they are parsed without looking for that."""
        start = self._data[self._starts[0] : self._starts[0] + 2]
        if not (8 < self._longest <= 32 and start in (b"0.", b"1.")):
            return None
        texts = np.stack(self._words(), axis=1).astype("<u8", copy=False)
        try:
            if not (texts.view(np.uint8) == ord("_")).any():
                return texts.view(f"S{texts.shape[1] * 8}").ravel().astype(float)
        except ValueError:
            pass
        return None

    def _find_distinct(self) -> tuple[Sequence[str], Ids]:
        found = self._by_hashing() if self._longest <= _LONGEST_HASHED else None
        joined, codes = found or self._one_by_one()
        cells = joined.decode().split("\n")
        return list(map(str.strip, cells)), codes

    def _words(self) -> Words:
        """The fields' bytes as integers, eight at a time, padded with zeros."""
        eights = np.ndarray(len(self._data) - 7, "<u8", self._data, strides=(1,))
        words = [eights[self._starts] & _MASKS.take(self._lengths, mode="clip")]
        for offset in range(8, self._longest, 8):
            starts = np.minimum(self._starts + offset, len(eights) - 1)
            words.append(eights[starts] & _MASKS.take(self._lengths - offset, mode="clip"))
        return words

    def _by_hashing(self) -> tuple[bytes, Ids] | None:
        """The distinct fields, one a line, and each row's; None if two of them share a hash."""
        words = self._words()
        hashed = words[0]
        for word in words[1:]:
            hashed = hashed * GOLDEN
            hashed ^= hashed >> np.uint64(29)
            hashed ^= word
        codes, first = factorize(hashed)
        distinct = [word[first] for word in words]
        pairs = zip(distinct, words, strict=True)
        if len(words) > 1 and any((few.take(codes) != word).any() for few, word in pairs):
            return None
        lines = np.stack([*distinct, np.full(len(first), _NEWLINE, np.uint64)], axis=1)
        return lines.astype("<u8", copy=False).tobytes().translate(None, b"\0")[:-1], codes

    def _one_by_one(self) -> tuple[bytes, Ids]:
        code_of: dict[bytes, int] = {}
        spans = zip(self._starts.tolist(), (self._starts + self._lengths).tolist(), strict=True)
        codes = [code_of.setdefault(self._data[start:end], len(code_of)) for start, end in spans]
        return b"\n".join(code_of), np.array(codes, np.int32)
