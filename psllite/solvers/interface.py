"""One way in to all solvers."""

from psllite.errors import OptionError, check_choice
from psllite.progress import Progress, silent
from psllite.solvers.certificate import Referee
from psllite.solvers.problem import Problem, Solution, Start

SOLVERS = ("auto", "osqp")


def solve(
    problem: Problem,
    *,
    solver: str = "auto",
    tolerance: float = 1e-4,
    max_iterations: int | None = None,
    start: Start | None = None,
    progress: Progress = silent,
) -> Solution:
    """Minimise the problem's cost, and certify the answer."""
    from psllite.solvers import quadratic

    check_choice("solver", solver, SOLVERS)
    if not 0 < tolerance < 1:
        raise OptionError(f"the tolerance must lie between 0 and 1, not {tolerance}")
    referee = Referee(problem, tolerance, max_iterations or 100_000, progress)
    if problem.size == 0:
        from psllite.solvers.flat import Flat
        import numpy as np

        flat = Flat(problem)
        x, y = np.zeros(0), np.zeros(flat.count)
        return referee.solution("osqp", x, y, flat.measure(x, y, 1.0))
    return quadratic.solve(problem, start, referee)
