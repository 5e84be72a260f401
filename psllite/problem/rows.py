"""A problem's rows as one list of entries, for work in NumPy or by another library."""

from __future__ import annotations

from dataclasses import fields, replace
from functools import cached_property

import numpy as np

from psllite._util.arrays import Floats, Indices, Mask, spans, starts_of, sums
from psllite._util.records import record
from psllite.problem.block import Block
from psllite.problem.problem import Problem


@record
class Rows:
    """Entry k adds coefficients[k]·x[columns[k]] to the excess e of row owners[k].

    Entries are ordered by row. Each later field has a value for each row. A hard row has the
    exponent 0 and the weight 0, and holds while its distance is at most its ``slack``. A soft
    row's slack is infinite.
    """

    size: int
    owners: Indices
    columns: Indices
    coefficients: Floats
    constants: Floats
    weights: Floats
    exponents: Indices
    equality: Mask
    slack: Floats

    @classmethod
    def of(cls, problem: Problem) -> Rows:
        """The same rows in the same order."""
        coefficients, columns, starts = problem.csr()
        constants, weights = np.empty((2, problem.rows))
        exponents, equality = np.empty(problem.rows, np.int64), np.empty(problem.rows, bool)
        first = 0
        for block in problem.blocks:
            rows = slice(first, first + len(block))
            constants[rows], weights[rows] = block.constants, 0.0 if block.hard else block.weights
            exponents[rows], equality[rows] = block.exponent, block.equality
            first = rows.stop
        widths = starts[1:] - starts[:-1]
        owners = np.arange(problem.rows).repeat(widths)
        traits = constants, weights, exponents, equality, np.where(exponents, np.inf, 0.0)
        made = Rows(problem.size, owners, columns.astype(np.int64), coefficients, *traits)
        vars(made).update(starts=starts, widths=widths)
        return made

    def __len__(self) -> int:
        return len(self.constants)

    @cached_property
    def hard(self) -> Mask:
        return self.exponents == 0

    @cached_property
    def widths(self) -> Indices:
        return np.bincount(self.owners, minlength=len(self))

    @cached_property
    def starts(self) -> Indices:
        return starts_of(self.widths)

    @cached_property
    def lowest(self) -> Floats:
        """The least excess that each row can have."""
        return self.constants + self.total(np.minimum(self.coefficients, 0.0))

    @cached_property
    def highest(self) -> Floats:
        return self.constants + self.total(np.maximum(self.coefficients, 0.0))

    @cached_property
    def largest(self) -> Floats:
        """The size of each row's largest coefficient."""
        return self.reduce(np.maximum, np.abs(self.coefficients))

    def total(self, per_entry: Floats) -> Floats:
        return sums(self.owners, per_entry, len(self))

    def reduce(self, how: np.ufunc, per_entry: np.ndarray) -> np.ndarray:
        """One value for each row; 0 for a row without entries."""
        found, filled = np.zeros(len(self), per_entry.dtype), self.widths > 0
        found[filled] = how.reduceat(per_entry, self.starts[:-1][filled])
        return found

    def touching(self, atoms: Mask) -> Mask:
        """The rows that have any of these atoms."""
        return self.reduce(np.logical_or, atoms[self.columns])

    def labels(self) -> Indices:
        """The component of each atom."""
        columns, no_weights = self.columns.astype(np.int32), np.zeros(1)
        block = Block(columns, self.coefficients, self.constants, no_weights, 0, False, self.starts)
        return Problem(self.size, (block,)).labels.astype(np.int64)

    def excess(self, values: Floats) -> Floats:
        return self.constants + self.total(self.coefficients * values[self.columns])

    def distances(self, excess: Floats, rows: Indices | slice = slice(None)) -> Floats:
        """d at the given excesses of the given rows."""
        return np.where(self.equality[rows], np.abs(excess), np.maximum(excess, 0.0))

    def losses(self, excess: Floats, rows: Indices | slice = slice(None)) -> Floats:
        """d^exponent, and d for a hard row."""
        distances = self.distances(excess, rows)
        return np.where(self.exponents[rows] == 2, distances * distances, distances)

    def costs(self, values: Floats) -> Floats:
        return self.weights * self.losses(self.excess(values))

    def cost(self, values: Floats) -> float:
        return float(self.costs(values).sum())

    def broken(self, values: Floats) -> Mask:
        return self.distances(self.excess(values)) > self.slack

    def impossible(self) -> Mask:
        """The hard rows whose whole range of excess breaks them."""
        return (self.lowest > self.slack) | (self.equality & (self.highest < -self.slack))

    def idle(self) -> Mask:
        """The rows that no values can break, or make cost anything."""
        worst = np.maximum(self.highest, -self.lowest * self.equality)
        return np.where(self.hard, worst <= self.slack, (worst <= 0) | (self.weights == 0))

    def forces(self, y: Floats) -> Floats:
        """Aᵀy."""
        return sums(self.columns, self.coefficients * y[self.owners], self.size)

    def incidence(self) -> tuple[list[dict[int, float]], list[dict[int, float]]]:
        """The coefficients of each row by atom, and of each atom by row, for a walk in Python."""
        of_row: list[dict[int, float]] = [{} for _ in range(len(self))]
        of_atom: list[dict[int, float]] = [{} for _ in range(self.size)]
        entries = self.owners.tolist(), self.columns.tolist(), self.coefficients.tolist()
        for row, atom, a in zip(*entries, strict=True):
            of_row[row][atom] = of_atom[atom][row] = of_row[row].get(atom, 0.0) + a
        return of_row, of_atom

    def take(self, rows: Indices | Mask) -> Rows:
        chosen = np.flatnonzero(rows) if rows.dtype == bool else rows.astype(np.int64, copy=False)
        widths = self.widths[chosen]
        entries = spans(self.starts[chosen], widths)
        owners = np.repeat(np.arange(len(chosen)), widths)
        traits = (getattr(self, field.name)[chosen] for field in fields(self)[4:])
        return Rows(self.size, owners, self.columns[entries], self.coefficients[entries], *traits)

    def joined(self, other: Rows) -> Rows:
        """These rows, and then the other's."""
        other = replace(other, owners=other.owners + len(self))
        names = (field.name for field in fields(self)[1:])
        return Rows(self.size, *(np.r_[getattr(self, n), getattr(other, n)] for n in names))

    def over(self, atoms: Indices) -> Rows:
        """With column j for ``atoms[j]``. They are in order, and include all that the rows use."""
        return replace(self, size=len(atoms), columns=np.searchsorted(atoms, self.columns))

    def renumbered(self, places: Indices, size: int) -> Rows:
        """With column j moved to ``places[j]``, and `merged`."""
        return replace(self, size=size, columns=places[self.columns]).merged()

    def merged(self) -> Rows:
        """With each row's entries ordered by column, one for a column, and none of them 0."""
        owners, columns, coefficients = self.owners, self.columns, self.coefficients
        keys = owners * self.size + columns
        if not (keys[1:] > keys[:-1]).all():
            order = np.argsort(keys, kind="stable")
            firsts = np.flatnonzero(np.diff(keys[order], prepend=-1))
            coefficients = np.add.reduceat(coefficients[order], firsts)
            owners, columns = owners[firsts], columns[order[firsts]]
        used = coefficients != 0
        return replace(
            self, owners=owners[used], columns=columns[used], coefficients=coefficients[used]
        )

    def given(self, fixed: Floats) -> Rows:
        """With the atoms whose value is not NaN moved into the constants."""
        free = np.isnan(fixed)[self.columns]
        if free.all():
            return self
        return replace(
            self,
            owners=self.owners[free],
            columns=self.columns[free],
            coefficients=self.coefficients[free],
            constants=self.excess(np.nan_to_num(fixed)),
        )
