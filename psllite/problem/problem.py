"""All that a solver is given."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from psllite._util.arrays import Floats, Ids, Indices
from psllite._util.records import record
from psllite.problem.block import Block
from psllite.problem.labels import label

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@record
class Problem:
    """Minimise the blocks' cost over x in [0, 1]^size. Rows are numbered through the blocks.

    ``spare`` is how many bytes a solver may take beyond what its passes need. A method that would
    need more is not tried.
    """

    size: int
    blocks: tuple[Block, ...]
    spare: float = math.inf

    @cached_property
    def rows(self) -> int:
        return sum(map(len, self.blocks))

    @cached_property
    def entries(self) -> int:
        return sum(block.columns.size for block in self.blocks)

    @cached_property
    def labels(self) -> Ids:
        """The component of each atom."""
        return label(self.blocks, self.size)

    def split(self, per_row: NDArray[Any]) -> tuple[NDArray[Any], ...]:
        """An array over all rows, as a view for each block."""
        ends = accumulate(map(len, self.blocks), initial=0)
        return tuple(per_row[first:last] for first, last in pairwise(ends))

    def per_row(self, read: Callable[[Block], Any], dtype: type = float) -> Any:
        """What ``read`` gives for each block: one number, or one for each of its rows."""
        values: np.ndarray = np.empty(self.rows, dtype)
        for block, part in zip(self.blocks, self.split(values), strict=True):
            part[:] = read(block)
        return values

    def row_weights(self) -> Floats:
        """0 for a hard row."""
        return self.per_row(lambda block: 0.0 if block.hard else block.weights)

    def forces(self, y: Floats) -> Floats:
        """Aᵀy. A block costs its own entries, however many atoms there are."""
        total = np.zeros(self.size)
        for block, own in zip(self.blocks, self.split(y), strict=True):
            if not own.any():
                continue
            if block.starts is None:
                for columns, coefficient in zip(block.columns.T, block.coefficients, strict=True):
                    np.add.at(total, columns, coefficient * own)
            else:
                terms = block.coefficients * np.repeat(own, np.diff(block.starts))
                np.add.at(total, block.columns, terms)
        return total

    def csr(self) -> tuple[Floats, Ids, Indices]:
        """The coefficients, columns and row starts of all blocks, in new arrays."""
        coefficients, columns = np.empty(self.entries), np.empty(self.entries, np.int32)
        starts = np.zeros(self.rows + 1, np.int64)
        first = 0
        for block, widths in zip(self.blocks, self.split(starts[1:]), strict=True):
            entries = slice(first, first + block.columns.size)
            columns[entries] = block.columns.ravel()
            coefficients[entries].reshape(block.columns.shape)[:] = block.coefficients
            widths[:] = len(block.coefficients) if block.starts is None else np.diff(block.starts)
            first = entries.stop
        return coefficients, columns, starts.cumsum(out=starts)

    def matrix(self) -> csr_array:
        """All rows a, as a new (rows, size) matrix."""
        from scipy.sparse import csr_array

        matrix = csr_array(self.csr(), shape=(self.rows, self.size))
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        return matrix
