"""The state and the passes that ADMM and L-BFGS share, so that one can take over from the other."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from psllite.compiled.threads import run_all, thread_count
from psllite.solvers.addresses import BlockList, Vector
from psllite.solvers.certificate import RAY_MARGIN, Measures, Monitor
from psllite.solvers.native import LIBRARY
from psllite.solvers.native import offsets as at
from psllite.solvers.problem import Multipliers, Problem, Solution, Start

_MOST_LANES = 32
_LANE_ENTRIES = 40_000  # fewer are not worth waking a thread for
_PART_ATOMS = 20_000
_ENTRIES_PER_ATOM = 24  # each lane has sums of its own to clear and merge


class Engine:
    """Holds x, a multiplier y and a penalty σ for each row, and a multiplier μ for each group.

    A pass leaves Aᵀy in ``forces``, Σ a²·k in ``stiffness``, and its sums in ``totals``.
    """

    def __init__(self, problem: Problem, start: Start | None, monitor: Monitor) -> None:
        self.loops = LIBRARY.load()
        self.problem, self.monitor, self.size = problem, monitor, problem.size
        size, count = problem.size, problem.rows
        self.lines = BlockList.of(problem)
        self.hard = self.lines.only(0)

        self.lanes = _lanes(count + sum(block.columns.size for block in problem.blocks), size)
        self.parts = min(self.lanes, 2 * (size // (2 * _PART_ATOMS)) or 1)
        self.threads = thread_count() if self.lanes > 1 else 1
        self._memory = Vector(self.lanes * (at.SUMS + 2 * size))
        self.totals = self._memory.data[: at.TOTALS]
        # Pages that are never written cost nothing, and a smooth model writes none of these.
        self.y, self.sigma = Vector(count), Vector(count, np.float32)
        self.anchor = self.y
        self.x, self.forces, self.stiffness = Vector(size), Vector(size), Vector(size)
        self.scale, self.tau = Vector(size), Vector(size)
        self.projected, self.work = Vector(size), Vector(size)
        self.settings, self.results = Vector(at.SETTINGS), Vector(_MOST_LANES)
        self.settings.data[at.LIGHTEST] = monitor.lightest

        self.implicit = False
        """Whether squared rows' multipliers are 2w·d, in place of what y holds."""
        self.warm = start is not None
        self.infeasible = False
        self._violation = math.inf
        self._choose_groups()
        if start is not None:
            self._recall(start)
        if len(self.mu.data):
            self.tau.data[:] = 1.0
            self.project(self.x, self.forces, 0.0, self.tau, Vector(len(self.mu.data)), self.work)
            self.x, self.work = self.work, self.x

    def _choose_groups(self) -> None:
        most = min(sum(len(block) for block, _ in self.hard.blocks), self.size)
        self.groups = Vector(1 + (most + 1) * at.GROUP_FIELDS, np.int64)
        self._owner = Vector(self.size, np.int32)
        if most:
            self.loops.choose_groups(
                self.hard.at, self.hard.count, self._owner.at, self.sigma.at, self.groups.at
            )
        self.loose_entries = sum(
            int(np.count_nonzero(self.sigma.data[rows])) * max(block.columns.size / len(block), 1)
            for block, rows in self.hard.blocks
        )
        """About how many entries lie in hard rows that no projection takes care of."""
        found = int(self.groups.data[0])
        self.mu = Vector(found)
        self._group_rows = self.groups.data[1 + at.ROW :: at.GROUP_FIELDS][:found]

    def _recall(self, start: Start) -> None:
        """Take over a start, moved into range."""
        self.x.data[:] = start.values.clip(0.0, 1.0)
        given = start.multipliers or [None] * len(self.problem.blocks)
        offset = 0
        for block, y in zip(self.problem.blocks, given, strict=True):
            if y is None:
                self.implicit |= block.exponent == 2
            else:
                upper = np.inf if block.hard else block.weights
                if block.exponent == 2:
                    upper = np.where(upper, np.inf, 0.0)
                mine = self.y.data[offset : offset + len(block)]
                np.maximum(np.minimum(y, upper), -upper if block.equality else 0.0, out=mine)
            offset += len(block)
        self.mu.data[:] = self.y.data[self._group_rows]
        for _, rows in self.hard.blocks:
            self.y.data[rows] *= self.sigma.data[rows] > 0

    def store_squared(self) -> None:
        if self.implicit:
            self.sweep(at.GRADIENT, self.x, commit=True, lines=self.lines.only(2))
            self.implicit = False

    def sweep(
        self, mode: int, x: Vector, *, commit: bool = False, lines: BlockList | None = None
    ) -> None:
        """One pass. With ``commit``, the forces that it finds become the multipliers."""
        lines = lines or self.lines
        self.settings.data[at.COMMIT] = commit
        state = self.y, self.anchor, self.sigma, self.scale, self.settings, self._memory
        self.share(self.loops.sweep, self.lanes, lines, lines.count, mode, x, self.size, *state)
        sums = self._memory, self.lanes, self.size, commit or mode != at.STEP
        self.share(self.loops.merge, self.parts, *sums, self.forces, self.stiffness)

    def share(self, loop: Callable[..., None], parts: int, *arguments: Any) -> None:
        """Run a loop whose last two arguments say which part of the work to do, of how many."""
        plain = [getattr(argument, "at", argument) for argument in arguments]
        if parts == 1:
            loop(*plain, 0, 1)
            return

        def task(part: int, kept_alive: object = (self, arguments)) -> None:
            loop(*plain, part, parts)

        run_all(task, parts, self.threads)

    def rescale(self, penalty: float, reach: float, lines: BlockList) -> None:
        """Choose σ for some blocks' rows, from the atoms' ``scale``."""
        self.settings.data[at.PENALTY], self.settings.data[at.REACH] = penalty, reach
        self.sweep(at.RESCALE, self.x, lines=lines)

    def project(
        self, x: Vector, g: Vector, length: float, tau: Vector, mu: Vector, out: Vector
    ) -> None:
        domain = self.groups, self._owner, self.size
        self.share(self.loops.project, self.parts, *domain, x, g, length, tau, mu, out)

    def _balance(self, rate: Vector) -> list[float]:
        self.loops.balance(
            *(self.groups.at, self.size, self.x.at, self.forces.at, self.mu.at),
            *(rate.at, self.work.at, self.results.at),
        )
        return self.results.data[:2].tolist()

    def certify(self, tau: Vector, rate: Vector) -> Measures:
        """The certificate at x, after a pass there. Leaves x's step by τ in ``projected``.

        ``rate`` is how far a unit of force would move each atom.
        """
        self.project(self.x, self.forces, 1.0, tau, self.mu, self.projected)
        gap, residual = self._balance(rate)
        totals = self.totals.tolist()
        return Measures(
            objective=totals[at.OBJECTIVE],
            bound=totals[at.LAGRANGIAN] - gap,
            violation_cost=totals[at.VIOLATION_COST],
            violation=abs(totals[at.VIOLATION]),
            residual=max(residual, totals[at.RESIDUAL]),
        )

    def measure(self, rate: Vector) -> Measures:
        """The certificate of x and the stored multipliers. Fills ``rate``."""
        self.sweep(at.MEASURE, self.x)
        np.reciprocal(self.stiffness.data + self.monitor.lightest, out=rate.data)
        return self.certify(rate, rate)

    def shortfalls(self, measures: Measures) -> tuple[float, float]:
        """The latest certificate's shortfall: that of the atoms, and that of the rows."""
        objective, totals = measures.objective, self.totals.tolist()
        atoms_gap = totals[at.LAGRANGIAN] - measures.bound
        rows_gap = abs(objective - totals[at.LAGRANGIAN]) + measures.violation_cost
        of_atoms = Measures(objective, objective, atoms_gap, 0.0, float(self.results.data[1]))
        of_rows = Measures(objective, objective, rows_gap, measures.violation, totals[at.RESIDUAL])
        return self.monitor.shortfall_of(of_atoms), self.monitor.shortfall_of(of_rows)

    def stops(self, measures: Measures) -> bool:
        """Ask the monitor, and look for a ray while the hard rows come no nearer to holding."""
        stop = self.monitor.stops(measures, self.x.data)
        stuck = measures.violation > max(0.5 * self._violation, RAY_MARGIN)
        self._violation = measures.violation
        if stuck and self.monitor.shortfall > 1:
            self.sweep(at.MEASURE, self.x, lines=self.hard)
            proof = self.totals[at.LAGRANGIAN] - self._balance(self.tau)[0]
            norm = sum(np.abs(self.y.data[rows]).sum() for _, rows in self.hard.blocks)
            self.infeasible = bool(proof > RAY_MARGIN * (norm + np.abs(self.mu.data).sum()))
        return stop or self.infeasible

    def solution(self, solver: str, measures: Measures) -> Solution:
        """End the solve."""
        x, y = self.x.data, self.y.data
        if self.warm and x[(self.stiffness.data == 0) & (self._owner.data == 0)].any():
            self.sweep(at.COUNT, self.x)
            x[self.stiffness.data == 0] = 0.0  # no row holds these atoms any more
        y[self._group_rows] = self.mu.data
        if self.infeasible:
            for _, rows in self.lines.only(1, 2).blocks:
                y[rows] = 0.0
            return self.monitor.infeasible(solver, x, y, measures)
        multipliers = Multipliers(self.problem, y, x if self.implicit else None)
        return self.monitor.solution(solver, x, multipliers, measures)


def _lanes(entries: int, size: int) -> int:
    """How many parts a pass has. The thread count has no say, so it cannot change the answer."""
    if entries < 2 * _LANE_ENTRIES:
        return 1
    most = min(entries // (4 * _LANE_ENTRIES), entries // (_ENTRIES_PER_ATOM * size), _MOST_LANES)
    return 1 << max(1, most.bit_length() - 1)
