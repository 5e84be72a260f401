"""A problem as one list of entries, for work in NumPy or by another library."""

import numpy as np

from psllite._util.arrays import Floats
from psllite.solvers.certificate import Measures
from psllite.solvers.problem import Problem, Start


class Flat:
    """Entries (``rows``, ``columns``, ``coefficients``), and an array for each trait of a row."""

    def __init__(self, problem: Problem) -> None:
        blocks = problem.blocks
        lengths = [len(block) for block in blocks]
        parts = [block.csr() for block in blocks]
        none = np.zeros(0, np.int64)
        self.size, self.count = problem.size, sum(lengths)
        widths = np.concatenate([none, *(part[2][1:] - part[2][:-1] for part in parts)])
        self.rows = np.repeat(np.arange(self.count), widths)
        self.columns = np.concatenate([none, *(part[1] for part in parts)])
        self.coefficients = np.concatenate([np.zeros(0), *(part[0] for part in parts)])
        self.constants = np.concatenate([np.zeros(0), *(block.constants for block in blocks)])
        exponents = np.repeat([block.exponent for block in blocks], lengths)
        self.equality = np.repeat([block.equality for block in blocks], lengths).astype(bool)
        self.weights = np.zeros(self.count)
        for block, weights in zip(blocks, problem.split(self.weights), strict=True):
            if not block.hard:
                weights[:] = block.weights
        self.hard = exponents == 0
        self.linear = (exponents == 1) & (self.weights > 0)
        self.squared = (exponents == 2) & (self.weights > 0)
        self.live = self.hard | self.linear | self.squared
        self.upper = np.where(self.hard | self.squared, np.inf, self.weights)
        self.lower = np.where(self.equality, -self.upper, 0.0)
        self.compliance = np.zeros(self.count)
        """1/2w on squared rows: how far a row gives under a unit of force."""
        self.compliance[self.squared] = 0.5 / self.weights[self.squared]
        self.used = self._per_column(self.coefficients**2 * self.live[self.rows]) > 0

    def _per_column(self, entries: Floats) -> Floats:
        return np.bincount(self.columns, entries, self.size).astype(np.float64, copy=False)

    def incidence(self) -> tuple[list[dict[int, float]], list[dict[int, float]]]:
        """The coefficients of each row by atom, and of each atom by row, for a walk in Python."""
        of_row: list[dict[int, float]] = [{} for _ in range(self.count)]
        of_atom: list[dict[int, float]] = [{} for _ in range(self.size)]
        entries = self.rows.tolist(), self.columns.tolist(), self.coefficients.tolist()
        for row, atom, a in zip(*entries, strict=True):
            of_row[row][atom] = of_atom[atom][row] = of_row[row].get(atom, 0.0) + a
        return of_row, of_atom

    def excess(self, x: Floats) -> Floats:
        terms = self.coefficients * x[self.columns]
        return np.bincount(self.rows, terms, self.count) + self.constants

    def forces(self, y: Floats) -> Floats:
        return self._per_column(self.coefficients * y[self.rows])

    def feasible(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        """The nearest values and multipliers that are in range."""
        return np.clip(x, 0.0, 1.0) * self.used, np.clip(y, self.lower, self.upper)

    def multipliers(self, problem: Problem, start: Start) -> Floats:
        y = 2 * self.weights * self.squared * self.excess(start.values)
        for mine, given in zip(problem.split(y), start.multipliers or (), strict=False):
            if given is not None:
                mine[:] = given
        return np.clip(y, self.lower, self.upper)

    def measure(self, x: Floats, y: Floats, lightest: float) -> Measures:
        excess, forces = self.excess(x), self.forces(y)
        distances = np.where(self.equality, np.abs(excess), np.maximum(excess, 0.0))
        costs = self.weights * np.where(self.squared, distances**2, distances)
        dual = y * (self.constants - 0.5 * self.compliance * y)
        stiffness = np.where(self.squared & (y != 0), 2 * self.weights, np.abs(y))
        scale = self._per_column(self.coefficients**2 * stiffness[self.rows]) + lightest
        atoms = np.abs(x - np.clip(x - forces / scale, 0.0, 1.0))
        step = np.where(self.hard, np.abs(y), self.weights) + lightest
        rows = np.abs(
            y - np.clip(y + step * (excess - self.compliance * y), self.lower, self.upper)
        )
        return Measures(
            objective=float(costs.sum()),
            bound=float(dual.sum() + np.minimum(forces, 0.0).sum()),
            violation_cost=float((np.abs(y) * distances)[self.hard].sum()),
            violation=float(distances.max(where=self.hard, initial=0.0)),
            residual=float(max(atoms.max(initial=0.0), (rows / step).max(initial=0.0))),
        )
