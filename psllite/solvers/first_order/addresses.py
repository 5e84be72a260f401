"""Arrays and blocks by address, as the loops take them."""

from __future__ import annotations

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from psllite._util.arrays import Floats
from psllite.compiled.library import address
from psllite.problem import Block, Problem
from psllite.solvers.native import offsets as at

_NO_LIMIT = np.array([at.HUGE])


class Vector:
    """An array of zeros with its address, which is slow to look up."""

    __slots__ = ("at", "data")

    def __init__(self, size: int, dtype: type = np.float64) -> None:
        self.data: NDArray[Any] = np.zeros(size, dtype)
        self.at = address(self.data)


class _Addresses(NamedTuple):
    fields: list[int]
    arrays: list[NDArray[Any]]  # what the addresses point into


class _Line(NamedTuple):
    block: Block
    rows: slice
    addresses: _Addresses


# An update keeps most blocks, and need not pay for them again.
_ADDRESSES: WeakKeyDictionary[Block, _Addresses] = WeakKeyDictionary()


class BlockList:
    """The blocks that matter, or some of them. A block's arrays are used where they are."""

    def __init__(self, lines: list[_Line]) -> None:
        self._lines = lines
        self._fields = np.array([line.addresses.fields for line in lines], np.int64).reshape(
            -1, at.FIELDS
        )
        self._fields[:, at.OFFSET] = [line.rows.start for line in lines]
        self.at, self.count = address(self._fields), len(lines)
        self.blocks = [(line.block, line.rows) for line in lines]

    @classmethod
    def of(cls, problem: Problem) -> BlockList:
        lines, offset = [], 0
        for block in problem.blocks:
            if len(block) and (block.hard or len(block.weights) > 1 or block.weights[0] > 0):
                known = _checked(block, problem.size)
                lines.append(_Line(block, slice(offset, offset + len(block)), known))
            offset += len(block)
        return cls(lines)

    def only(self, *exponents: int) -> BlockList:
        """The blocks of some kinds, equalities first: they gain most from being projected on."""
        lines = [line for line in self._lines if line.block.exponent in exponents]
        return BlockList(sorted(lines, key=lambda line: not line.block.equality))


def _checked(block: Block, size: int) -> _Addresses:
    block.check(size)
    if (known := _ADDRESSES.get(block)) is None:
        known = _ADDRESSES[block] = _locate(block)
    return known


def _locate(block: Block) -> _Addresses:
    arrays: list[NDArray[Any]] = []

    def place(array: NDArray[Any], dtype: type) -> int:
        arrays.append(np.ascontiguousarray(array, dtype))
        return address(arrays[-1])

    def per_row(array: Floats) -> tuple[int, int]:
        shared = len(array) == 1 or array.strides[0] == 0
        return place(array[:1] if shared else array, np.float64), int(not shared)

    fields = [
        len(block),
        0,  # the offset depends on the problem
        block.exponent,
        int(block.equality),
        len(block.coefficients) if block.starts is None else 0,
        0 if block.starts is None else place(block.starts, np.int64),
        place(block.columns, np.int32),
        place(block.coefficients, np.float64),
        *per_row(block.constants),
        *per_row(_NO_LIMIT if block.hard else block.weights),
    ]
    return _Addresses(fields, arrays)
