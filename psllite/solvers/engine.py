"""A problem laid out for the kernels, with the state and the passes that ADMM and L-BFGS share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from psllite.arrays import Floats, Indices
from psllite.compiled.threads import run_all, thread_count
from psllite.solvers.certificate import RAY_MARGIN, Measures, Referee
from psllite.solvers.kernels import LIBRARY, atoms, rows
from psllite.solvers.problem import Block, Problem, Solution, Start

_NO_LIMIT = np.array([rows.HUGE])
_MOST_LANES = 32
_LANE_ENTRIES = 40_000  # fewer are not worth waking a thread for
_ENTRIES_PER_ATOM = 8  # each lane has sums of its own to clear and merge


def address(array: NDArray[Any]) -> int:
    return array.ctypes.data


class Vector:
    """An array with its address, which is slow to look up."""

    __slots__ = ("at", "data")

    def __init__(self, size: int, dtype: type = np.float64) -> None:
        self.data: NDArray[Any] = np.zeros(size, dtype)
        self.at = address(self.data)


class Table:
    """Some of the blocks, as the kernels read them."""

    def __init__(self, lines: Indices) -> None:
        self.lines = lines
        self.at, self.count = address(lines), len(lines)


class Engine:
    """Holds x, a multiplier y and a penalty σ for each row, and a multiplier μ for each group.

    A pass leaves Aᵀy in ``forces``, Σ a²·k in ``stiffness``, and its sums in ``totals``.
    """

    def __init__(self, problem: Problem, start: Start | None, referee: Referee) -> None:
        self.kernels = LIBRARY.load()
        self.problem, self.referee, self.size = problem, referee, problem.size
        size, count = problem.size, problem.rows
        self._arrays: list[NDArray[Any]] = []
        lines, offset = [], 0
        for block in problem.blocks:
            if len(block) and (block.hard or block.weights.any()):
                lines.append(self._line(block, offset))
            offset += len(block)
        self.table = Table(np.array(lines, np.int64).reshape(-1, rows.FIELDS))
        hard = [line for line in lines if line[rows.EXPONENT] == 0]
        hard.sort(key=lambda line: -line[rows.EQUALITY])
        self.hard = Table(np.array(hard, np.int64).reshape(-1, rows.FIELDS))

        self.lanes = _lanes(count + sum(block.columns.size for block in problem.blocks), size)
        self.threads = thread_count() if self.lanes > 1 else 1
        self._memory = Vector(self.lanes * (rows.TOTALS + 2 * size + 5 * rows.TILE))
        self.totals = self._memory.data[: rows.TOTALS]
        # Pages that are never written cost nothing: L-BFGS has no anchor, and σ only where needed.
        self.y, self.anchor, self.sigma = Vector(count), Vector(count), Vector(count, np.float32)
        self.x, self.forces, self.stiffness = Vector(size), Vector(size), Vector(size)
        self.scale, self.tau = Vector(size), Vector(size)
        self.projected, self.work = Vector(size), Vector(size)
        self.settings, self.results = Vector(rows.SETTINGS), Vector(2)
        self.settings.data[rows.LIGHTEST] = referee.lightest
        self._choose_groups()
        self._warm = start is not None
        if start is not None:
            np.clip(start.values, 0.0, 1.0, out=self.x.data)

    def _line(self, block: Block, offset: int) -> list[int]:
        def place(array: NDArray[Any], dtype: type) -> int:
            self._arrays.append(np.ascontiguousarray(array, dtype))
            return address(self._arrays[-1])

        def per_row(array: Floats) -> tuple[int, int]:
            shared = len(array) == 1 or array.strides[0] == 0
            return place(array[:1] if shared else array, np.float64), int(not shared)

        return [
            len(block),
            offset,
            block.exponent,
            int(block.equality),
            len(block.coefficients) if block.starts is None else 0,
            0 if block.starts is None else place(block.starts, np.int64),
            place(block.columns, np.int32),
            place(block.coefficients, np.float64),
            *per_row(block.constants),
            *per_row(_NO_LIMIT if block.hard else block.weights),
        ]

    def _choose_groups(self) -> None:
        hard = self.hard.lines
        most = min(int(hard[:, rows.LENGTH].sum()), self.size) if len(hard) else 0
        self.groups = Vector(1 + (most + 1) * atoms.GROUP_FIELDS, np.int64)
        self.loose_rows = 0
        """How many hard rows are left to the multipliers."""
        if len(hard):
            owner = Vector(self.size, np.int32)
            self.kernels.choose_groups(
                self.hard.at, len(hard), owner.at, self.sigma.at, self.groups.at
            )
            self.loose_rows = sum(int(np.count_nonzero(self.sigma.data[s])) for s in spans(hard))
        self.mu = Vector(self.groups.data[0])
        self._group_rows = self.groups.data[1 + atoms.ROW :: atoms.GROUP_FIELDS][
            : len(self.mu.data)
        ]

    def recall(self, start: Start | None, *, squared: bool) -> None:
        """Take over a start's multipliers, moved into range; those of squared rows if asked."""
        if start is None or start.multipliers is None:
            return
        mine = self.problem.split(self.y.data)
        for block, y, given in zip(self.problem.blocks, mine, start.multipliers, strict=True):
            if given is not None and (squared or block.exponent != 2):
                upper = np.where(block.weights > 0, np.inf, 0.0) if block.exponent else np.inf
                upper = block.weights if block.exponent == 1 else upper
                np.clip(given, -upper if block.equality else 0.0, upper, out=y)
        self.mu.data[:] = self.y.data[self._group_rows]
        for span in spans(self.hard.lines):
            self.y.data[span] *= self.sigma.data[span] > 0

    def sweep(
        self, mode: int, x: Vector, *, commit: bool = False, table: Table | None = None
    ) -> None:
        """One pass. With ``commit``, the forces that it finds become the multipliers."""
        table = table or self.table
        self.settings.data[rows.COMMIT] = commit

        def lane(number: int) -> None:
            self.kernels.sweep(
                *(table.at, table.count, mode, x.at, number, self.lanes, self.size),
                *(self.y.at, self.anchor.at, self.sigma.at, self.scale.at),
                *(self.settings.at, self._memory.at),
            )

        if self.lanes == 1:
            lane(0)
        else:
            run_all(lane, self.lanes, self.threads)
        self.kernels.merge(
            self._memory.at, self.lanes, self.size, self.forces.at, self.stiffness.at
        )

    def project(
        self, x: Vector, g: Vector, length: float, tau: Vector, mu: Vector, out: Vector
    ) -> None:
        self.kernels.project(self.groups.at, self.size, x.at, g.at, length, tau.at, mu.at, out.at)

    def certify(self, tau: Vector) -> Measures:
        """The certificate at x, after a pass there. Leaves x's scaled step in ``projected``."""
        self.project(self.x, self.forces, 1.0, tau, self.mu, self.projected)
        self.kernels.balance(
            *(self.groups.at, self.size, self.x.at, self.forces.at, self.mu.at),
            *(self.projected.at, self.work.at, self.results.at),
        )
        gap, residual = self.results.data.tolist()
        totals = self.totals.tolist()
        return Measures(
            objective=totals[rows.OBJECTIVE],
            bound=totals[rows.LAGRANGIAN] - gap,
            debt=totals[rows.DEBT],
            violation=totals[rows.VIOLATION],
            residual=max(residual, totals[rows.RESIDUAL]),
        )

    def measure(self, tau: Vector) -> Measures:
        """The certificate of x and the stored multipliers. Overwrites ``tau``."""
        self.sweep(rows.MEASURE, self.x)
        np.reciprocal(self.stiffness.data + self.referee.lightest, out=tau.data)
        return self.certify(tau)

    def refuted(self) -> bool:
        """Whether the hard rows' multipliers prove that they cannot hold together."""
        self.sweep(rows.MEASURE, self.x, table=self.hard)
        self.kernels.balance(
            *(self.groups.at, self.size, self.x.at, self.forces.at, self.mu.at),
            *(self.x.at, self.work.at, self.results.at),
        )
        norm = sum(np.abs(self.y.data[span]).sum() for span in spans(self.hard.lines))
        proof = self.totals[rows.LAGRANGIAN] - self.results.data[0]
        return bool(proof > RAY_MARGIN * (norm + np.abs(self.mu.data).sum()))

    def solution(self, solver: str, measures: Measures, *, infeasible: bool = False) -> Solution:
        """End the solve. The multipliers must have been committed."""
        x, y = self.x.data, self.y.data
        if self._warm and x[self.stiffness.data == 0].any():
            self.sweep(rows.COUNT, self.x)
            x[self.stiffness.data == 0] = 0.0  # no row holds these atoms any more
        y[self._group_rows] = self.mu.data
        if not infeasible:
            return self.referee.solution(solver, x, y, measures)
        for block, part in zip(self.problem.blocks, self.problem.split(y), strict=True):
            if not block.hard:
                part[:] = 0.0
        return self.referee.infeasible(solver, x, y, measures)


def spans(lines: Indices) -> list[slice]:
    """The rows of each block in a table."""
    return [slice(at, at + length) for at, length in lines[:, [rows.OFFSET, rows.LENGTH]].tolist()]


def _lanes(entries: int, size: int) -> int:
    """How many parts a pass has. The thread count has no say, so it cannot change the answer."""
    if entries < 2 * _LANE_ENTRIES:
        return 1
    most = min(
        _MOST_LANES, entries // (4 * _LANE_ENTRIES), entries // (_ENTRIES_PER_ATOM * size + 1)
    )
    return 1 << max(1, most.bit_length() - 1)
