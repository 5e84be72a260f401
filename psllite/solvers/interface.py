"""One way in to all solvers."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from psllite._util.checks import check_choice, check_count, check_positive
from psllite._util.progress import Progress, silent
from psllite.errors import OptionError
from psllite.solvers.certificate import Monitor
from psllite.solvers.deadline import Deadline
from psllite.solvers.native import LIBRARY
from psllite.solvers.problem import Problem, Solution, Start, Status
from psllite.solvers.sources import RowSource

if TYPE_CHECKING:
    from psllite.solvers.engine import Engine

SOLVERS = ("auto", "admm", "osqp", "lbfgs")

_MAX_ITERATIONS = 100_000
_DENSE_ATOMS = 60
_DENSE_ROWS = 600
# Who works in turn, and for how many iterations. ADMM starts fast, L-BFGS follows a long flat
# valley faster, and ADMM copes best with weights that lie far apart.
_SMOOTH_PLAN = (("lbfgs", 300), ("admm", 700))
_CONSTRAINED_PLAN = (("admm", 500), ("lbfgs", 1000))
_LINEAR_PLAN = (("admm", 100), ("lbfgs", 1000))


@dataclass(frozen=True)
class SolverOptions:
    """Checked when made, so that a wrong option need not wait for the grounding."""

    solver: str = "auto"
    tolerance: float = 1e-4
    max_iterations: int | None = None
    time_limit: float | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        check_choice("solver", self.solver, SOLVERS)
        if not (isinstance(self.tolerance, Real) and 0 < self.tolerance < 1):
            raise OptionError(
                f"the tolerance must be a number between 0 and 1, not {self.tolerance!r}"
            )
        check_count("max_iterations", self.iteration_limit)
        if self.time_limit is not None:
            check_positive("time_limit", self.time_limit)

    @property
    def iteration_limit(self) -> int:
        return _MAX_ITERATIONS if self.max_iterations is None else self.max_iterations

    def solve(
        self,
        problem: Problem,
        start: Start | None = None,
        progress: Progress = silent,
        deadline: Deadline | None = None,
        source: RowSource | None = None,
    ) -> Solution:
        """Minimise the problem's cost, and certify the answer.

        The status is optimal if the relative gap to a proven lower bound is at most ``tolerance``,
        no hard row is broken by more than that (or 1e-4, if less), and every atom has settled.
        Time counts from this call, unless a ``deadline`` that began earlier is given.
        The rows of a ``source`` count too, and their multipliers stay with it.
        """
        if start is not None:
            _check_start(problem, start)
        deadline = deadline or Deadline(self.time_limit)
        monitor = Monitor(problem, self.tolerance, self.iteration_limit, progress, deadline, source)
        if source is not None:
            _check_source(self.solver, source)
            return _solve_by_passes(problem, self.solver, start, monitor, source)
        if problem.size == 0:
            return _solve_without_atoms(problem, self.solver, monitor)
        if self.solver == "osqp":
            from psllite.solvers import quadratic

            return quadratic.solve(problem, start, monitor)
        if self.solver == "auto" and start is None and _is_tiny(problem):
            from psllite.solvers import interior

            solution = interior.solve(problem, monitor)
            if solution.status is not Status.ITERATION_LIMIT or monitor.exhausted:
                return solution
            start = solution.start
        if not LIBRARY.compiled:
            from psllite.solvers import quadratic

            return quadratic.solve(problem, start, monitor)
        return _solve_by_passes(problem, self.solver, start, monitor)


def solve(
    problem: Problem, *, start: Start | None = None, progress: Progress = silent, **options: Any
) -> Solution:
    """`SolverOptions.solve` under these options."""
    return SolverOptions(**options).solve(problem, start, progress)


def _is_tiny(problem: Problem) -> bool:
    return problem.size <= _DENSE_ATOMS and problem.rows <= _DENSE_ROWS


def _solve_by_passes(
    problem: Problem,
    solver: str,
    start: Start | None,
    monitor: Monitor,
    source: RowSource | None = None,
) -> Solution:
    from psllite.solvers import admm, interior, lbfgs
    from psllite.solvers.engine import Engine

    engine = Engine(problem, start, monitor, source)
    for name, share in _plan(engine) if solver == "auto" else [(solver, math.inf)]:
        monitor.limit = int(min(monitor.max_iterations, monitor.iterations + share))
        if name == "interior":
            solution = interior.solve(problem, monitor, sparse=True)
            if solution.status is not Status.ITERATION_LIMIT:
                return solution
            continue
        measures = (admm if name == "admm" else lbfgs).run(engine)
        if monitor.shortfall <= 1 and (monitor.shortfall <= monitor.aim or not monitor.exhausted):
            break
        if engine.infeasible or monitor.spent:
            break
    return engine.solution(name, measures)


def _plan(engine: Engine) -> Iterator[tuple[str, float]]:
    from psllite.solvers.factors import cost_in_passes

    few, monitor = 0.2 * engine.size, engine.monitor
    linear = monitor.outline.linear_entries
    if monitor.outline.streamed:
        yield "lbfgs", math.inf
        return
    if linear >= few:
        yield from _LINEAR_PLAN
    else:
        yield from _SMOOTH_PLAN if linear + engine.loose_entries < few else _CONSTRAINED_PLAN
    # Factorising waits until the passes have cost as much, so at worst it doubles the time.
    worth_asking = monitor.shortfall > 1 and engine.source is None
    cost = cost_in_passes(engine.shard.problem) if worth_asking else math.inf
    if cost > monitor.iterations:
        yield "admm", cost - monitor.iterations + 1
    if engine.source is None:
        yield "interior", math.inf
    yield "admm", math.inf


def _solve_without_atoms(problem: Problem, solver: str, monitor: Monitor) -> Solution:
    from psllite.solvers.flat import Flat

    flat, x = Flat(problem), np.zeros(0)
    wanted = np.where(flat.squared, 2 * flat.weights * flat.constants, np.sign(flat.constants))
    x, y = flat.feasible(x, np.where(flat.linear, flat.weights, 1.0) * wanted)
    measures = flat.measure(x, y * ~flat.hard, monitor.lightest)
    monitor.stops(measures, x)
    if (ray := flat.ray(y)) is not None:
        return monitor.infeasible(solver, x, ray, measures)
    return monitor.solution(solver, x, y * ~flat.hard, measures)


def _check_source(solver: str, source: RowSource) -> None:
    if solver == "osqp" or (solver == "admm" and source.outline.streamed):
        raise OptionError(f"the solver {solver!r} must hold every ground rule; use auto or lbfgs")


def _check_start(problem: Problem, start: Start) -> None:
    if np.shape(start.values) != (problem.size,) or not np.isfinite(start.values).all():
        raise OptionError(f"a start needs a finite value for each of the {problem.size} atoms")
    if start.multipliers is not None and (
        len(start.multipliers) != len(problem.blocks)
        or any(
            y is not None and (len(y) != len(block) or not math.isfinite(np.sum(y)))
            for block, y in zip(problem.blocks, start.multipliers, strict=True)
        )
    ):
        raise OptionError("a start's multipliers must be finite, and match the problem's blocks")
