"""Cutting regular delimited text into columns with NumPy, with no Python object per row.

DuckDB's reader takes longer to split the same files than this takes to split and intern them.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from psllite.arrays import Ids, Indices
from psllite.store.distinct import GOLDEN, factorize
from psllite.store.sheet import Column

_NEWLINE = ord("\n")
_FEW_BYTES = 2000
_LONGEST_HASHED = 128
_MASKS = np.array([2 ** (8 * length) - 1 for length in range(9)], np.uint64)


def split(data: bytes, separator: bytes, width: int, decimal: str | None) -> list[Column]:
    """The trimmed columns of UTF-8 lines that each end in a newline.

    There are none unless every line has ``width`` fields.
    """
    if len(data) <= _FEW_BYTES:
        rows = [line.split(separator.decode()) for line in data.decode().split("\n")[:-1]]
        if any(len(row) != width for row in rows):
            return []
        return [text_column(cells, decimal) for cells in zip(*rows, strict=True)]
    padded = np.frombuffer(data + bytes(8), np.uint8)
    breaks = padded == _NEWLINE
    lines = np.count_nonzero(breaks)
    breaks |= padded == separator[0]
    ends = np.flatnonzero(breaks)
    if len(ends) != lines * width or (padded.take(ends[width - 1 :: width]) != _NEWLINE).any():
        return []
    spaced = not data.isascii() or b" " in data or separator != b"\t"
    columns = []
    for position in range(width):
        if position:
            starts = ends[position - 1 :: width] + 1
        else:
            starts = np.concatenate([[0], ends[width - 1 : -1 : width] + 1])
        lengths = ends[position::width] - starts
        codes, first = _factorize(data, padded, starts, lengths)
        cells = _texts(padded, starts[first], lengths[first])
        cells = [cell.strip() for cell in cells] if spaced else cells
        columns.append(Column(cells, codes, trimmed=True, decimal=decimal))
    return columns


def text_column(cells: Sequence[str], decimal: str | None) -> Column:
    """A column of the fields of a file."""
    code_of: dict[str, int] = {}
    codes = np.array([code_of.setdefault(cell, len(code_of)) for cell in cells], np.int32)
    return Column([cell.strip() for cell in code_of], codes, trimmed=True, decimal=decimal)


def _factorize(
    data: bytes, padded: NDArray[np.uint8], starts: Indices, lengths: Indices
) -> tuple[Ids, Indices]:
    """Number the distinct fields, by reading their bytes eight at a time as integers."""
    longest = int(lengths.max())
    eights = np.ndarray(len(data), "<u8", padded, strides=(1,))
    if longest <= 8:
        return factorize(eights[starts] & _MASKS.take(lengths))
    if longest <= _LONGEST_HASHED:
        words = [
            eights[np.minimum(starts + offset, len(data) - 1)]
            & _MASKS.take(lengths - offset, mode="clip")
            for offset in range(0, longest, 8)
        ]
        hashed = np.zeros(len(starts), np.uint64)
        for word in words:
            hashed ^= word
            hashed *= GOLDEN
            hashed ^= hashed >> np.uint64(29)
        codes, first = factorize(hashed)
        if all((word[first][codes] == word).all() for word in words):
            return codes, first
    code_of: dict[bytes, int] = {}
    spans = zip(starts.tolist(), (starts + lengths).tolist(), strict=True)
    return factorize(np.array([code_of.setdefault(data[a:b], len(code_of)) for a, b in spans]))


def _texts(padded: NDArray[np.uint8], starts: Indices, lengths: Indices) -> list[str]:
    """Some fields as text, decoded in one call."""
    sizes = lengths + 1
    stops = np.cumsum(sizes)
    positions = np.repeat((starts - stops + sizes).astype(np.int32), sizes)
    positions += np.arange(stops[-1], dtype=np.int32)
    joined = padded[positions]
    joined[stops - 1] = _NEWLINE
    return joined[:-1].tobytes().decode().split("\n")
