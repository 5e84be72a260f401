"""Rows over 0/1 atoms as a mixed-integer linear program, in the tightest form that is cheap.

- A row that is linear on its whole range goes into the atoms' costs.
- A row of two atoms is a multiple of their product, plus linear terms. Equal pairs are merged.
- A row that only one state violates is a clause, whatever its constant and its exponent.
- Any other row gets a variable for its distance d. If it is squared, a second variable lies above
  lines t ≥ (p + q)·d − p·q, which are exact at p and q, and valid if d is never between them.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from psllite._util.arrays import Floats, Indices, Mask
from psllite.discrete.rows import Rows, sums

_EXACT = 1e-9
_ENUMERATED = 4
# The first lines of a square, as steps of its lattice. Others are added where answers fall.
_FIRST_STEPS = np.r_[np.arange(12), np.unique(np.geomspace(12, 1e12, 80).astype(np.int64))]
_FIRST_SHARES = np.geomspace(1e-3, 1, 20)


class Formulation:
    """Minimise costs·z + offset. The first of the variables z are the atoms."""

    def __init__(self, rows: Rows) -> None:
        self._rows, self._hard = rows, rows.take(rows.hard)
        self._costs, self._upper = [np.zeros(rows.size)], [np.ones(rows.size)]
        self._entries: list[tuple[Indices, Indices, Floats]] = []
        self._limits: list[tuple[Floats, Floats]] = []
        self._width, self._height, self.offset = rows.size, 0, 0.0
        self._add_rows(self._hard)
        soft = rows.take(~rows.hard)
        self._add_narrow(soft.take(soft.widths <= 2))
        self._add_hinges(_hinges(soft.take(soft.widths > 2)))

    @property
    def floor(self) -> float:
        """A lower bound on the cost that needs no solver."""
        return max(self.offset + np.minimum(self._costs[0], 0.0).sum(), 0.0)

    @property
    def is_matching(self) -> bool:
        """Whether it looks like a transport problem, whose linear relaxation has 0/1 optima."""
        hard = self._hard
        return bool(
            self._width == hard.size
            and (np.abs(hard.coefficients) == 1).all()
            and np.bincount(hard.columns).max(initial=0) <= 2
        )

    def arrays(self) -> dict[str, Any]:
        """What `highs.solve` takes. A last variable, fixed at 1, carries the offset."""
        rows, columns, coefficients = map(np.concatenate, zip(*self._entries, strict=True))
        costs = np.concatenate([*self._costs, [self.offset]])
        return {
            "costs": costs,
            "integers": self._rows.size,
            "bounds": (np.r_[np.zeros(self._width), 1], np.concatenate([*self._upper, [1]])),
            "entries": (coefficients, (rows.astype(np.int32), columns.astype(np.int32))),
            "limits": tuple(map(np.concatenate, zip(*self._limits, strict=True))),
        }

    def refine(self, values: Floats) -> bool:
        """Make the program exact at these values of the atoms. Says whether it was not."""
        hard, squares = self._hard, self._squares
        broken = hard.take(hard.broken(values))
        # HiGHS calls 0.9999999 whole, which matters beside a large coefficient. Forbid that state.
        signs = 2 * values[broken.columns] - 1
        limits = 1 - broken.total(values[broken.columns])
        equality = np.zeros(len(broken), bool)
        self._add_rows(replace(broken, coefficients=signs, constants=limits, equality=equality))
        distances = squares.distances(squares.excess(values))
        owners, p, q = self._lines
        below = np.zeros(len(squares))
        np.maximum.at(below, owners, (p + q) * distances[owners] - p * q)
        short = np.flatnonzero(below < distances**2 * (1 - _EXACT) - _EXACT**2)
        self._add_lines(short, distances[short], distances[short] + self._steps[short])
        return bool(len(broken) or len(short))

    def _add_variables(self, costs: Floats, upper: Floats) -> Indices:
        self._costs.append(costs)
        self._upper.append(upper)
        self._width += len(costs)
        return np.arange(self._width - len(costs), self._width)

    def _add_limits(self, upper: Floats, equality: Mask | bool = False) -> Indices:
        self._limits.append((np.where(equality, upper, -np.inf), upper))
        self._height += len(upper)
        return np.arange(self._height - len(upper), self._height)

    def _add_rows(self, rows: Rows, costs: Floats | None = None) -> Indices:
        """e ≤ 0; or, with ``costs``, e ≤ a new variable. Returns those."""
        numbers = self._add_limits(-rows.constants, rows.equality)
        self._entries.append((numbers[rows.owners], rows.columns, rows.coefficients))
        if costs is None:
            return numbers[:0]
        variables = self._add_variables(costs, rows.highest)
        self._entries.append((numbers, variables, np.full(len(rows), -1.0)))
        return variables

    def _add_linear(self, columns: Indices, costs: Floats) -> None:
        self._costs[0] += sums(columns, costs, self._rows.size)

    def _add_narrow(self, rows: Rows) -> None:
        def cost(shift: Floats, which: Indices) -> Floats:
            return rows.weights[which] * rows.losses(rows.constants[which] + shift, which)

        base = rows.weights * rows.losses(rows.constants)
        alone = cost(rows.coefficients, rows.owners) - base[rows.owners]
        self.offset += float(base.sum())
        self._add_linear(rows.columns, alone)
        pairs = np.flatnonzero(rows.widths == 2)
        left, right = rows.starts[pairs], rows.starts[pairs] + 1
        both = cost(rows.coefficients[left] + rows.coefficients[right], pairs)
        products = both - alone[left] - alone[right] - base[pairs]
        products[np.abs(products) <= 1e-14 * (both + base[pairs])] = 0
        keys = rows.columns[left] * rows.size + rows.columns[right]
        keys, merged = np.unique(keys, return_inverse=True)
        products = sums(merged, products, len(keys))
        (x, y), products = np.divmod(keys[products != 0], rows.size), products[products != 0]
        # x·y ≥ x + y − 1, and a reward for x·y is a reward for x and a cost for x·(1 − y) ≥ x − y.
        signs, ones = np.sign(products), np.ones(len(x))
        self._add_linear(x, np.minimum(products, 0.0))
        numbers = self._add_limits(1.0 * (products > 0))
        variables = self._add_variables(np.abs(products), ones)
        self._entries += [(numbers, x, ones), (numbers, y, signs), (numbers, variables, -ones)]

    def _add_hinges(self, rows: Rows) -> None:
        smallest = rows.reduce(np.minimum, np.abs(rows.coefficients))
        clause = rows.highest <= smallest * (1 + _EXACT)
        squared = ~clause & (rows.exponents == 2)
        linear = ~squared & (rows.lowest >= 0)

        own = rows.take(clause)
        signs = np.sign(own.coefficients)
        literals = replace(own, coefficients=signs, constants=1 - own.total(np.maximum(signs, 0)))
        self._add_rows(literals, own.weights * own.losses(own.highest))
        own = rows.take(linear & ~clause)
        self.offset += float(own.weights @ own.constants)
        self._add_linear(own.columns, own.weights[own.owners] * own.coefficients)
        own = rows.take(~(clause | squared | linear))
        self._add_rows(own, own.weights)

        self._squares = own = rows.take(squared)
        self._distances = self._add_rows(own, np.zeros(len(own)))
        self._squared = self._add_variables(own.weights, own.highest**2)
        self._steps = _lattice_steps(own)
        self._lines: tuple[Any, ...] = (np.zeros(0, np.int64), np.zeros(0), np.zeros(0))
        for lines in _first_lines(own, self._steps):
            self._add_lines(*lines)

    def _add_lines(self, owners: Indices, p: Floats, q: Floats) -> None:
        self._lines = tuple(map(np.concatenate, zip(self._lines, (owners, p, q), strict=True)))
        numbers = self._add_limits(p * q)
        self._entries.append((numbers, self._distances[owners], p + q))
        self._entries.append((numbers, self._squared[owners], np.full(len(p), -1.0)))


def _hinges(rows: Rows) -> Rows:
    """|e| as max(0, e) + max(0, −e), without the halves that are always 0."""
    both = rows.take(np.r_[np.arange(len(rows)), np.flatnonzero(rows.equality)])
    signs = np.where(np.arange(len(both)) < len(rows), 1.0, -1.0)
    both = replace(
        both,
        coefficients=both.coefficients * signs[both.owners],
        constants=both.constants * signs,
        equality=np.zeros(len(both), bool),
    )
    return both.take(both.highest > 0)


def _lattice_steps(rows: Rows) -> Floats:
    """A number of which all of a row's coefficients are whole multiples, or 0."""
    sizes = np.abs(rows.coefficients)
    smallest, steps = rows.reduce(np.minimum, sizes), np.zeros(len(rows))
    for unit in (np.full(len(rows), 0.01), smallest):
        counts = np.minimum(sizes / unit[rows.owners], 2.0**62)
        whole = rows.reduce(np.logical_and, np.abs(counts - counts.round()) <= _EXACT)
        whole &= rows.reduce(np.maximum, counts) < 1e12
        steps[whole] = (unit * rows.reduce(np.gcd, counts.round().astype(np.int64)))[whole]
    return steps


def _first_lines(rows: Rows, steps: Floats) -> list[tuple[Indices, Floats, Floats]]:
    """Tangents at all of a narrow row's distances, secants on a lattice, or else some tangents."""
    few = rows.highest <= _FIRST_STEPS[11] * steps
    narrow = (rows.widths <= _ENUMERATED) & ~few
    lines = []
    places = np.arange(len(rows.owners)) - rows.starts[rows.owners]
    for state in range(2**_ENUMERATED if narrow.any() else 0):
        chosen = state >> np.minimum(places, _ENUMERATED) & 1
        excess = rows.constants + rows.total(rows.coefficients * chosen)
        owners = np.flatnonzero(narrow & (excess > 0) & (state < 2.0 ** rows.widths.clip(0, 60)))
        lines.append((owners, excess[owners], excess[owners]))
    owners = np.flatnonzero((steps > 0) & ~narrow)
    least = np.mod(rows.constants[owners], steps[owners])
    lines.append((owners[least > _EXACT], 0 * least[least > _EXACT], least[least > _EXACT]))
    for count in _FIRST_STEPS.tolist():
        inside = least + (count + 0.5) * steps[owners] < rows.highest[owners]
        owners, least = owners[inside], least[inside]
        points = least + count * steps[owners]
        lines.append((owners, points, points + steps[owners]))
    owners = np.flatnonzero((steps == 0) & ~narrow)
    for share in _FIRST_SHARES.tolist():
        lines.append((owners, share * rows.highest[owners], share * rows.highest[owners]))
    return [line for line in lines if len(line[0])]
