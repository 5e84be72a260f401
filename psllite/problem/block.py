"""Rows of one kind, as the grounder makes them and the loops read them."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from psllite._util.arrays import Floats, Ids, Indices, Mask
from psllite._util.records import record
from psllite.errors import DataError


@record
class Block:
    """Rows e = a·x + b of one kind, which cost weight·d^exponent, or must have d = 0 if hard.

    d is max(0, e), or |e| for an ``equality``. An ``exponent`` of 0 marks hard rows, whose
    weights mean nothing. ``weights`` has one entry for the whole block, or one for each row.

    A block is *uniform* if ``starts`` is None: ``columns`` is C-ordered (rows, width), and all rows
    share the ``width`` coefficients. Otherwise ``starts``, ``columns`` and ``coefficients`` are
    CSR. A column may occur twice in a row; its coefficients then add up.
    """

    columns: Ids
    coefficients: Floats
    constants: Floats
    weights: Floats
    exponent: int
    equality: bool = False
    starts: Indices | None = None

    def __len__(self) -> int:
        return len(self.constants)

    @property
    def hard(self) -> bool:
        return self.exponent == 0

    def check(self, size: int) -> None:
        """Make sure that a compiled loop, which follows addresses blindly, may read the block."""
        if self._least_size > size:
            raise DataError(f"a block has a column outside 0 to {size - 1}")

    @cached_property
    def _least_size(self) -> int:
        rows, entries, starts = len(self), len(self.coefficients), self.starts
        if starts is None:
            fits = self.columns.shape == (rows, entries)
        else:
            fits = self.columns.shape == (entries,) and len(starts) == rows + 1
            fits = fits and (starts[0], starts[-1]) == (0, entries)
            fits = fits and bool((np.diff(starts) >= 0).all())
        if not fits or not (self.hard or len(self.weights) in (1, rows)):
            raise DataError(f"the arrays of a block of {rows} rows do not fit together")
        # As an unsigned number, a negative column is too large.
        columns = np.ascontiguousarray(self.columns, np.int32).view(np.uint32)
        return int(columns.max()) + 1 if columns.size else 0

    def product(self, values: Floats) -> Floats:
        """a·x for each row."""
        if self.starts is None:
            total = np.zeros(len(self))  # a matrix product is slow on rows this short
            for columns, coefficient in zip(self.columns.T, self.coefficients, strict=True):
                total += coefficient * values.take(columns)
            return total
        rows = np.repeat(np.arange(len(self)), np.diff(self.starts))
        terms = values[self.columns] * self.coefficients
        return np.bincount(rows, terms, len(self)).astype(np.float64, copy=False)

    def distances(self, values: Floats) -> Floats:
        """d for each row."""
        excess = self.product(values) + self.constants
        return np.abs(excess) if self.equality else np.maximum(excess, 0.0)

    def largest(self) -> Floats:
        """The size of each row's largest coefficient, or one size for a uniform block's rows."""
        sizes = np.abs(self.coefficients)
        if self.starts is None:
            return np.array([sizes.max(initial=0.0)])
        found, filled = np.zeros(len(self)), np.diff(self.starts) > 0
        found[filled] = np.maximum.reduceat(sizes, self.starts[:-1][filled])
        return found

    def csr(self) -> tuple[Floats, Ids, Indices]:
        """Coefficients, columns and row starts, whichever the layout."""
        if self.starts is not None:
            return self.coefficients, self.columns, self.starts
        starts = np.arange(len(self) + 1) * len(self.coefficients)
        return np.tile(self.coefficients, len(self)), self.columns.ravel(), starts

    def entries_of(self, wanted: Mask) -> tuple[Indices, Indices]:
        """Each entry whose column is wanted: its row, and its place among the flat ``columns``."""
        entries = np.flatnonzero(wanted.take(self.columns.ravel()))
        if self.starts is None:
            return entries // len(self.coefficients), entries
        return np.searchsorted(self.starts, entries, side="right") - 1, entries

    def take(self, rows: Indices, renumbered: Ids | None = None) -> Block:
        """Some of the rows. With ``renumbered``, column j becomes ``renumbered[j]``."""
        coefficients, starts = self.coefficients, None
        if self.starts is None:
            columns = self.columns.take(rows, axis=0)
        else:
            widths = self.starts[rows + 1] - self.starts[rows]
            starts = np.concatenate([[0], np.cumsum(widths)])
            entries = np.arange(starts[-1]) + np.repeat(self.starts[rows] - starts[:-1], widths)
            columns, coefficients = self.columns[entries], coefficients[entries]
        return Block(
            columns if renumbered is None else renumbered.take(columns),
            coefficients,
            self.constants[rows],
            self.weights[:1] if self.hard or len(self.weights) == 1 else self.weights[rows],
            self.exponent,
            self.equality,
            starts,
        )
