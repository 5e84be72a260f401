"""What a search is asked for: the best 0/1 answer, the nearest to soft values, or a conflict."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from psllite._util.arrays import Floats, Indices
from psllite._util.checks import check_count
from psllite._util.progress import Progress, silent
from psllite.discrete import highs
from psllite.discrete.limits import SEARCH, room_beside, share_of
from psllite.discrete.rows import boolean_rows, leaning
from psllite.discrete.search import BooleanSolution, search
from psllite.problem import Deadline, Problem, Rows, Start, Status
from psllite.solvers import SolverOptions

_ENUMERATED = 21
_NEAREST = 1e-9
_CONFLICT_SECONDS = 10.0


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
        """The 0/1 values of least cost that keep the hard rows.

        A ``start`` whose rounded values keep them is the answer to beat; another is mended.
        """
        deadline = deadline or Deadline(self.time_limit)
        if problem.size > _ENUMERATED and any(len(b.coefficients) > 1 for b in problem.blocks):
            highs.prepare()
        memory, first = room_beside(SEARCH, problem), None if start is None else start.values
        options = self.tolerance, deadline, self.seed, progress
        return search(boolean_rows(problem), *options, start=first, memory=memory)


def nearest(
    problem: Problem, values: Floats, bound: float, tolerance: float, deadline: Deadline
) -> tuple[BooleanSolution, bool]:
    """The 0/1 values that keep the hard rows, and are nearest to soft ones in total distance.

    The gap is to ``bound``, which no 0/1 answer can beat. Also says whether there was time to
    prove them nearest.
    """
    hard = replace(problem, blocks=tuple(block for block in problem.blocks if block.hard))
    memory = room_beside(SEARCH, hard)
    found = search(boolean_rows(hard).joined(leaning(values)), _NEAREST, deadline, memory=memory)
    if found.objective == math.inf:
        return found, found.status is Status.INFEASIBLE
    soft = (block for block in problem.blocks if not block.hard)
    cost = float(sum((b.weights * b.distances(found.values) ** b.exponent).sum() for b in soft))
    rounded = BooleanSolution.of(found.values, cost, bound, tolerance, "rounding", found.iterations)
    return rounded, found.status is Status.OPTIMAL


def find_boolean_conflict(problem: Problem, time_limit: float | None = None) -> Indices:
    """The numbers of a few hard rows that no 0/1 values keep, given a problem that has no answer.

    No row can be left out of the set, unless time runs out. Either way, the set is a conflict.
    """
    rows, deadline = boolean_rows(problem), Deadline(time_limit or _CONFLICT_SECONDS)
    if len(alone := np.flatnonzero(rows.impossible())):
        return alone[:1]
    kept = np.flatnonzero(rows.hard)
    run = len(kept)
    while run > 1 and not deadline.passed:
        kept = _one_component(rows, kept, deadline)
        run = (min(run, len(kept)) + 1) // 2
        for end in range(len(kept), 0, -run):
            fewer = np.concatenate([kept[: max(end - run, 0)], kept[end:]])
            if _refutes(rows, fewer, deadline):
                kept = fewer
    return kept


def _refutes(rows: Rows, numbers: Indices, deadline: Deadline) -> bool:
    """One hard test must not take all the time."""
    if not len(numbers) or deadline.passed:
        return False
    own = rows.take(numbers)
    found = search(own.over(np.unique(own.columns)), 0.5, share_of(deadline, 0.25), None)
    return found.status is Status.INFEASIBLE


def _one_component(rows: Rows, numbers: Indices, deadline: Deadline) -> Indices:
    """Halve the components, and keep the small ones if they will do."""
    own = rows.take(numbers)
    labels = own.reduce(np.maximum, own.labels()[own.columns])
    distinct, sizes = np.unique(labels, return_counts=True)
    left = distinct[np.argsort(sizes, kind="stable")]
    while len(left) > 1:
        halves = np.array_split(left, 2)
        refuted = (h for h in halves if _refutes(rows, numbers[np.isin(labels, h)], deadline))
        if (half := next(refuted, None)) is None:
            break
        left = half
    return numbers[np.isin(labels, left)]
