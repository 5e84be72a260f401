"""The best 0/1 answer, and the one nearest to soft values."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from psllite._util.arrays import Floats
from psllite._util.checks import check_count
from psllite._util.progress import Progress, silent
from psllite.discrete import highs
from psllite.discrete.rows import Rows, leaning
from psllite.discrete.search import Found, search
from psllite.solvers import Block, Deadline, Problem, Solution, SolverOptions, Start, Status
from psllite.solvers.certificate import weight_range
from psllite.solvers.problem import Multipliers

_ENUMERATED = 16
_NEAREST = 1e-9


@dataclass(frozen=True, eq=False)
class BooleanSolution(Solution):
    """An answer under the Boolean reading. Its multipliers are 0, and prove nothing."""

    @classmethod
    def fields(cls, problem: Problem, status: Status, values: Floats | None) -> dict[str, Any]:
        """Those of an answer that has no cost. Without values, all are 0."""
        return {
            "status": status,
            "values": np.zeros(problem.size) if values is None else values,
            "multipliers": Multipliers(problem, np.zeros(problem.rows)),
            "objective": math.nan,
            "bound": math.inf if status is Status.INFEASIBLE else 0.0,
            "gap": math.inf,
            "max_violation": math.nan,
        }

    @property
    def answered(self) -> bool:
        return self.status not in (Status.INFEASIBLE, Status.TIME_LIMIT)


@dataclass(frozen=True, kw_only=True)
class DecideOptions:
    """Checked when made, so that a wrong option need not wait for the grounding."""

    tolerance: float = 1e-4
    time_limit: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        SolverOptions(tolerance=self.tolerance, time_limit=self.time_limit)
        check_count("seed", self.seed, 0)

    def solve(
        self,
        problem: Problem,
        start: Start | None = None,
        progress: Progress = silent,
        deadline: Deadline | None = None,
    ) -> BooleanSolution:
        """The 0/1 values of least cost that keep the hard rows. HiGHS takes no ``start``."""
        deadline = deadline or Deadline(self.time_limit)
        if problem.size > _ENUMERATED and any(map(_joins, problem.blocks)):
            highs.prepare()
        found = search(Rows.of(problem), self.tolerance, deadline, self.seed, progress)
        return _solution(problem, found, self.tolerance)


def _joins(block: Block) -> bool:
    return len(block.coefficients) > 1


def nearest(
    problem: Problem, soft: Solution, tolerance: float, deadline: Deadline
) -> tuple[BooleanSolution, bool]:
    """The 0/1 values that keep the hard rows, and are nearest to soft ones in total distance.

    The gap is to the soft bound, which no 0/1 answer can beat. Also says whether there was time to
    prove them nearest.
    """
    hard = Rows.of(Problem(problem.size, tuple(block for block in problem.blocks if block.hard)))
    found = search(hard.joined(leaning(soft.values)), _NEAREST, deadline)
    bound = math.inf if found.bound == math.inf else soft.bound if soft.bound < math.inf else 0.0
    rounded = found._replace(bound=bound, proved=False, solver="rounding")
    return _solution(problem, rounded, tolerance), found.proved


def _solution(problem: Problem, found: Found, tolerance: float) -> BooleanSolution:
    work: dict[str, Any] = {"iterations": found.nodes, "solver": found.solver}
    if found.values is None:
        status = Status.INFEASIBLE if found.bound == math.inf else Status.TIME_LIMIT
        fields = BooleanSolution.fields(problem, status, None)
        fields["bound"] = found.bound
        return BooleanSolution(**fields, **work)
    objective, violation = 0.0, 0.0
    for block in problem.blocks:
        distances = block.distances(found.values)
        if block.hard:
            violation = max(violation, float(distances.max(initial=0.0)))
        else:
            objective += float((block.weights * distances**block.exponent).sum())
    bound = min(max(found.bound, 0.0), objective)
    gap = (objective - bound) / max(objective, 1e-2 * weight_range(problem)[0])
    status = Status.OPTIMAL if found.proved or gap <= tolerance else Status.FEASIBLE
    fields = BooleanSolution.fields(problem, status, found.values)
    fields |= {"objective": objective, "bound": bound, "gap": gap, "max_violation": violation}
    return BooleanSolution(**fields, **work)
