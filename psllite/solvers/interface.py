"""One way in to all solvers."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from psllite._util.checks import check_choice, check_count
from psllite._util.progress import Progress, silent
from psllite.errors import OptionError
from psllite.solvers.certificate import Referee
from psllite.solvers.problem import Problem, Solution, Start, Status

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

    def __post_init__(self) -> None:
        check_choice("solver", self.solver, SOLVERS)
        if not (isinstance(self.tolerance, Real) and 0 < self.tolerance < 1):
            raise OptionError(
                f"the tolerance must be a number between 0 and 1, not {self.tolerance!r}"
            )
        check_count("max_iterations", self._limit)

    @property
    def _limit(self) -> int:
        return _MAX_ITERATIONS if self.max_iterations is None else self.max_iterations

    def solve(
        self, problem: Problem, start: Start | None = None, progress: Progress = silent
    ) -> Solution:
        """Minimise the problem's cost, and certify the answer.

        The status is optimal if the relative gap to a proven lower bound is at most ``tolerance``,
        no hard row is broken by more than that (or 1e-4, if less), and every atom has settled.
        """
        if start is not None:
            _check_start(problem, start)
        referee = Referee(problem, self.tolerance, self._limit, progress)
        if problem.size == 0:
            return _solve_without_atoms(problem, self.solver, referee)
        if self.solver == "osqp":
            from psllite.solvers import quadratic

            return quadratic.solve(problem, start, referee)
        if self.solver == "auto" and start is None and _is_tiny(problem):
            from psllite.solvers import interior

            solution = interior.solve(problem, referee)
            if solution.status is not Status.ITERATION_LIMIT or referee.exhausted:
                return solution
            start = solution.start
        return _solve_on_kernels(problem, self.solver, start, referee)


def solve(
    problem: Problem, *, start: Start | None = None, progress: Progress = silent, **options: Any
) -> Solution:
    """`SolverOptions.solve` under these options."""
    return SolverOptions(**options).solve(problem, start, progress)


def _is_tiny(problem: Problem) -> bool:
    return problem.size <= _DENSE_ATOMS and problem.rows <= _DENSE_ROWS


def _solve_on_kernels(
    problem: Problem, solver: str, start: Start | None, referee: Referee
) -> Solution:
    from psllite.solvers import admm, interior, lbfgs
    from psllite.solvers.engine import Engine

    engine = Engine(problem, start, referee)
    for name, share in _plan(engine) if solver == "auto" else [(solver, math.inf)]:
        referee.limit = int(min(referee.max_iterations, referee.iterations + share))
        if name == "interior":
            solution = interior.solve(problem, referee, sparse=True)
            if solution.status is not Status.ITERATION_LIMIT:
                return solution
            continue
        measures = (admm if name == "admm" else lbfgs).run(engine)
        if referee.shortfall <= 1 and (referee.shortfall <= referee.aim or not referee.exhausted):
            break
        if engine.infeasible or referee.iterations >= referee.max_iterations:
            break
    return engine.solution(name, measures)


def _plan(engine: Engine) -> Iterator[tuple[str, float]]:
    from psllite.solvers.factors import cost_in_passes

    linear = sum(block.columns.size for block, _ in engine.table.blocks if block.exponent == 1)
    few, referee = 0.2 * engine.size, engine.referee
    if linear >= few:
        yield from _LINEAR_PLAN
    else:
        yield from _SMOOTH_PLAN if linear + engine.loose_entries < few else _CONSTRAINED_PLAN
    # Factorising waits until the passes have cost as much, so at worst it doubles the time.
    cost = cost_in_passes(engine.problem) if referee.shortfall > 1 else math.inf
    if cost > referee.iterations:
        yield "admm", cost - referee.iterations + 1
    yield "interior", math.inf
    yield "admm", math.inf


def _solve_without_atoms(problem: Problem, solver: str, referee: Referee) -> Solution:
    from psllite.solvers.flat import Flat

    flat, x = Flat(problem), np.zeros(0)
    wanted = np.where(flat.squared, 2 * flat.weights * flat.constants, np.sign(flat.constants))
    x, y = flat.feasible(x, np.where(flat.linear, flat.weights, 1.0) * wanted)
    measures = flat.measure(x, y * ~flat.hard, referee.lightest)
    referee.stops(measures)
    if (ray := flat.ray(y)) is not None:
        return referee.infeasible(solver, x, ray, measures)
    return referee.solution(solver, x, y * ~flat.hard, measures)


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
