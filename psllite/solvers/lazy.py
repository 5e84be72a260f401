"""Cutting planes: solve on the rows found so far, and add those that the answer violates."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from psllite._util.arrays import Floats
from psllite._util.progress import Progress, silent
from psllite.solvers.certificate import Measures, Monitor
from psllite.solvers.deadline import Deadline
from psllite.solvers.flat import Flat
from psllite.solvers.interface import SolverOptions
from psllite.solvers.problem import Block, Problem, Solution, Start, Status
from psllite.solvers.sources import RowSource


def solve_lazily(
    options: SolverOptions,
    problem: Problem,
    violated: Callable[[Floats], Sequence[Block]],
    start: Start | None = None,
    progress: Progress = silent,
    deadline: Deadline | None = None,
    source: RowSource | None = None,
) -> tuple[Problem, Solution]:
    """The problem with all blocks that were found after its own, and its solution.

    ``violated(x)`` gives every row that x violates and that it has not given before, and may give
    others. A row that was never given costs nothing and has multiplier 0, so the certificate holds
    over all rows.
    """
    deadline, iterations = deadline or Deadline(options.time_limit), 0
    while True:
        left = replace(options, max_iterations=options.iteration_limit - iterations)
        solution = left.solve(problem, start, progress, deadline, source)
        iterations += max(solution.iterations, 1)
        found = () if solution.status is Status.INFEASIBLE else tuple(violated(solution.values))
        problem = Problem(problem.size, problem.blocks + found)
        if found:
            monitor = Monitor(problem, options.tolerance, 1, silent, deadline, source)
            solution = _with_idle_rows(solution, Problem(problem.size, found), monitor)
        spent = iterations >= options.iteration_limit or deadline.passed
        if not found or spent or solution.status is Status.OPTIMAL:
            return problem, replace(solution, iterations=iterations)
        start = solution.start


def _with_idle_rows(solution: Solution, added: Problem, monitor: Monitor) -> Solution:
    """What the same values and multipliers prove, with more rows whose multipliers are 0."""
    idle = np.zeros(added.rows)
    extra = Flat(added).measure(solution.values, idle, monitor.lightest)
    measures = Measures.total([Measures.of(solution), extra])
    multipliers = solution.multipliers.extended(added, idle)
    whole = monitor.solution(solution.solver, solution.values, multipliers, measures)
    return replace(whole, history=solution.history)
