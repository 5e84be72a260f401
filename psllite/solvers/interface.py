"""One way in to all solvers."""

import contextlib
from numbers import Integral, Real

import numpy as np

from psllite.errors import OptionError, check_choice
from psllite.progress import Progress, silent
from psllite.solvers.certificate import Referee
from psllite.solvers.problem import Problem, Solution, Start, Status

SOLVERS = ("auto", "admm", "osqp", "lbfgs")

_MAX_ITERATIONS = 100_000
_DENSE_ATOMS = 60
_DENSE_ROWS = 600
_LBFGS_PASSES = 400


def solve(
    problem: Problem,
    *,
    solver: str = "auto",
    tolerance: float = 1e-4,
    max_iterations: int | None = None,
    start: Start | None = None,
    progress: Progress = silent,
) -> Solution:
    """Minimise the problem's cost, and certify the answer.

    The status is optimal if the relative gap to a proven lower bound is at most ``tolerance``, no
    hard row is broken by more than that (or 1e-4, if less), and every atom has settled.
    """
    check_choice("solver", solver, SOLVERS)
    if not (isinstance(tolerance, Real) and 0 < tolerance < 1):
        raise OptionError(f"the tolerance must be a number between 0 and 1, not {tolerance!r}")
    limit = _MAX_ITERATIONS if max_iterations is None else max_iterations
    if not (isinstance(limit, Integral) and limit > 0):
        raise OptionError(f"max_iterations must be a positive whole number, not {limit!r}")
    if start is not None:
        _check_start(problem, start)
    referee = Referee(problem, tolerance, limit, progress)
    if problem.size == 0:
        return _solve_without_atoms(problem, solver, referee)
    if solver == "auto":
        return _solve_by_structure(problem, start, referee)
    return _run(solver, problem, start, referee)


def preload() -> None:
    """Load the kernels, say in a background thread while data is read."""
    from psllite.solvers import admm, lbfgs  # noqa: F401
    from psllite.solvers.kernels import LIBRARY

    with contextlib.suppress(Exception):  # a solve that needs them meets the same error
        LIBRARY.load()


def _run(solver: str, problem: Problem, start: Start | None, referee: Referee) -> Solution:
    if solver == "osqp":
        from psllite.solvers import quadratic

        return quadratic.solve(problem, start, referee)
    from psllite.solvers import admm, lbfgs

    return (admm if solver == "admm" else lbfgs).solve(problem, start, referee)


def _solve_by_structure(problem: Problem, start: Start | None, referee: Referee) -> Solution:
    if start is None and problem.size <= _DENSE_ATOMS and problem.rows <= _DENSE_ROWS:
        from psllite.solvers import interior

        solution = interior.solve(problem, referee)
    elif not any(block.exponent == 1 and len(block) for block in problem.blocks):
        limit = referee.max_iterations
        referee.max_iterations = min(limit, _LBFGS_PASSES)
        solution = _run("lbfgs", problem, start, referee)
        referee.max_iterations = limit
    else:
        return _run("admm", problem, start, referee)
    if solution.status is not Status.ITERATION_LIMIT or referee.exhausted:
        return solution
    return _run("admm", problem, solution.start, referee)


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
            y is not None and len(y) != len(block)
            for block, y in zip(problem.blocks, start.multipliers, strict=True)
        )
    ):
        raise OptionError("a start's multipliers must match the problem's blocks")
