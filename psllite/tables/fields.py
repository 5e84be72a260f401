"""Cutting regular delimited text into columns with NumPy, with no Python object per row.

DuckDB's reader takes longer to split the same files than this takes to split and intern them.
"""

import re

import numpy as np

from psllite._util.arrays import Ids, Indices
from psllite._util.distinct import GOLDEN, factorize
from psllite.tables.columns import Column, text_column

_NEWLINE = ord("\n")
_WELL_QUOTED = r'[^"]*|"(?:[^"]|"")*+"'
_LONGEST_HASHED = 128
_MASKS = np.array([2 ** (8 * length) - 1 for length in range(9)], np.uint64)


def split(
    data: bytes, separator: bytes, width: int, decimal: str | None, quoted: bool = False
) -> list[Column]:
    """The trimmed columns of UTF-8 lines that each end in a newline and hold no zero byte.

    There are none unless every line has ``width`` fields, and any quotes wrap whole fields.
    """
    data += bytes(8)  # Fields are read eight bytes at a time.
    characters = np.frombuffer(data, np.uint8)
    breaks = characters == _NEWLINE
    lines = np.count_nonzero(breaks)
    breaks |= characters == separator[0]
    if quoted:
        breaks &= ~np.logical_xor.accumulate(characters == ord('"'))
    ends = np.flatnonzero(breaks)
    if len(ends) != lines * width or (characters.take(ends[width - 1 :: width]) != _NEWLINE).any():
        return []
    columns = []
    starts = np.concatenate([[0], ends[width - 1 : -1 : width] + 1])
    for position in range(width):
        stops = ends[position::width]
        if found := _by_hashing(data, starts, stops - starts):
            cells = list(map(str.strip, found[0].decode().split("\n")))
            columns.append(Column(cells, found[1], trimmed=True, decimal=decimal))
        else:
            spans = map(slice, starts.tolist(), stops.tolist())
            columns.append(text_column([data[span].decode() for span in spans], decimal))
        starts = stops + 1
    for column in columns if quoted else ():
        if not all(map(re.compile(_WELL_QUOTED).fullmatch, column.cells)):
            return []
        column.cells = list(map(_unquoted, column.cells))
    return columns


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"').strip() if cell.startswith('"') else cell


def _by_hashing(data: bytes, starts: Indices, lengths: Indices) -> tuple[bytes, Ids] | None:
    """The distinct fields, one a line, and each row's. None if they are long or share a hash."""
    if (longest := int(lengths.max())) > _LONGEST_HASHED:
        return None
    # A word is eight bytes of each field as an integer, padded with zeros.
    eights = np.ndarray(len(data) - 7, "<u8", data, strides=(1,))
    hashed = eights[starts] & _MASKS.take(lengths, mode="clip")
    words = [hashed]
    for offset in range(8, longest, 8):
        word = eights[np.minimum(starts + offset, len(eights) - 1)]
        words.append(word & _MASKS.take(lengths - offset, mode="clip"))
        hashed = hashed * GOLDEN
        hashed ^= hashed >> np.uint64(29)
        hashed ^= words[-1]
    codes, first = factorize(hashed)
    distinct = [word[first] for word in words]
    pairs = zip(distinct, words, strict=True)
    if len(words) > 1 and any((few.take(codes) != word).any() for few, word in pairs):
        return None
    lines = np.stack([*distinct, np.full(len(first), _NEWLINE, np.uint64)], axis=1)
    return lines.astype("<u8", copy=False).tobytes().translate(None, b"\0")[:-1], codes
