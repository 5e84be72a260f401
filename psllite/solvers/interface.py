"""One way in to all solvers."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np

from psllite._util.checks import check_choice, check_count, check_positive
from psllite._util.progress import Progress, silent
from psllite.errors import OptionError
from psllite.problem import Deadline, Problem, Start
from psllite.solvers import auto
from psllite.solvers.certificate import Monitor
from psllite.solvers.first_order import passes
from psllite.solvers.first_order.engine import Engine
from psllite.solvers.merging import Merged, is_worth_merging
from psllite.solvers.native import LIBRARY
from psllite.solvers.scaling import Scaled, scales_of
from psllite.solvers.solution import Solution
from psllite.solvers.sources import RowSource

SOLVERS = ("auto", "admm", "osqp", "lbfgs")

_MAX_ITERATIONS = 100_000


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
        if source is None and (other := _restated(problem)):
            return other.solution(self.solve(other.problem, other.start(start), progress, deadline))
        monitor = Monitor(problem, self.tolerance, self.iteration_limit, progress, deadline, source)
        if source is not None:
            if self.solver == "osqp":
                raise OptionError("osqp must hold every ground rule; use auto, admm or lbfgs")
        elif problem.size == 0 or (self.solver == "auto" and problem.entries <= auto.SMALL):
            return auto.solve(problem, start, monitor)
        elif self.solver == "osqp" or not LIBRARY.compiled:
            from psllite.solvers.exact import quadratic

            return quadratic.solve(problem, start, monitor)
        elif self.solver == "auto":
            return auto.solve(problem, start, monitor)
        return passes.solve(Engine(problem, start, monitor, source), self.solver)


def solve(
    problem: Problem, *, start: Start | None = None, progress: Progress = silent, **options: Any
) -> Solution:
    """`SolverOptions.solve` under these options."""
    return SolverOptions(**options).solve(problem, start, progress)


def _restated(problem: Problem) -> Merged | Scaled | None:
    """The same problem in a form that suits the solvers better, if there is one."""
    if is_worth_merging(problem):
        return Merged(problem)
    scales = scales_of(problem)
    return Scaled(problem, scales) if scales else None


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
