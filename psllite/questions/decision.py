"""Questions whose answer is one 0/1 value for each target: the best, or the nearest to others."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from psllite._util.arrays import Floats, Indices
from psllite._util.diagnostics import collect, warn
from psllite._util.progress import silent
from psllite.discrete import BooleanSolution, DecideOptions, find_boolean_conflict, nearest
from psllite.discrete.rows import boolean_rows
from psllite.grounding import Potentials
from psllite.grounding.incremental.update import reground
from psllite.problem import Outcome, Problem, Start, Status
from psllite.questions.base import Influences, Question, Run, S, Tally
from psllite.questions.flips import Flips
from psllite.questions.negative import with_positive_weights

if TYPE_CHECKING:
    from psllite.grounding.incremental.local import LocalEdit

_ROUNDING_TOLERANCE, _LEAST_SHARE = 1e-4, 1e-6


class BooleanQuestion(Question[S]):
    """Each target is 0 or 1, and the solution is one such state, or their mean."""

    def influences(self, problem: Problem, solution: S, whole: bool) -> Influences:
        return Flips(problem, solution.values)

    def conflict(self, problem: Problem, solution: S, time_limit: float | None) -> Indices:
        return find_boolean_conflict(problem, time_limit)

    def priced(self, problem: Problem, values: Floats) -> BooleanSolution | None:
        """These values, rounded, as an answer without a proof. None if they break a hard row."""
        positive, constant = with_positive_weights(problem)
        rows, values = boolean_rows(positive), (values > 0.5).astype(float)
        if rows.broken(values).any():
            return None
        return _shifted(BooleanSolution.of(values, rows.cost(values), 0.0, 0.0, "start"), constant)


@dataclass(frozen=True)
class DecisionQuestion(BooleanQuestion[BooleanSolution]):
    """What `Model.decide` asks."""

    options: DecideOptions

    local_share = 0.9

    @property
    def time_limit(self) -> float | None:
        return self.options.time_limit

    def solve(self, problem: Problem, start: Start | None, run: Run) -> BooleanSolution:
        positive, constant = with_positive_weights(problem)
        options = self.options
        while True:
            found = options.solve(positive, start, run.progress, run.deadline)
            solution = _shifted(found, constant)
            if found.status is not Status.OPTIMAL or solution.gap <= self.options.tolerance:
                return solution
            if options is not self.options:
                return replace(solution, status=Status.FEASIBLE)
            # Rewards cancel much of the cost, so the same gap is a larger share of what is left.
            share = max(abs(solution.objective) / found.objective / 2, _LEAST_SHARE)
            options, start = replace(options, tolerance=options.tolerance * share), found.start

    def patch(self, earlier: BooleanSolution, edit: LocalEdit, run: Run) -> BooleanSolution | None:
        """The rest keeps its values, and is no further from its optimum than the whole was."""
        local = self.solve(edit.part.problem, edit.part.start(edit.start), run)
        solution = replace(local, values=edit.placed(edit.start.values, local.values))
        if self.refusal(local):
            return solution
        objective = sum(Tally.of(block, solution.values).cost for block in edit.problem.blocks)
        unproved = (earlier.objective - earlier.bound) + (local.objective - local.bound)
        solution = solution.costing(objective, objective - unproved)
        is_too_wide = local.status is Status.OPTIMAL and solution.gap > self.options.tolerance
        return None if is_too_wide else solution

    def warn_unproved(self, potentials: Potentials, solution: BooleanSolution) -> None:
        gap = f"gap {solution.gap:.1e}"
        warn("time-limit", f"time ran out before the answer was proved best ({gap})")


@dataclass(frozen=True)
class RoundingQuestion(BooleanQuestion[BooleanSolution]):
    """The answer to a ``first`` question, rounded. No 0/1 answer costs less than ``least_cost``."""

    first: Question[Any]
    own_time_limit: float | None
    least_cost: float | None = None

    @property
    def time_limit(self) -> float | None:
        return self.first.time_limit

    def answer(
        self, potentials: Potentials, start: Start | None, run: Run
    ) -> tuple[Potentials, BooleanSolution]:
        return self.round(*self.first.answer(potentials, start, run))

    def round(self, potentials: Potentials, given: Outcome) -> tuple[Potentials, BooleanSolution]:
        """Round the first question's solution."""
        if self.first.refusal(given) and given.status is not Status.INFEASIBLE:
            return potentials, self.unanswered(potentials.catalog.size)
        question = replace(self, least_cost=self.first.certificate(given).bound)
        run = Run.within(self.own_time_limit)
        potentials, start = _strictly(potentials, Start(given.values))
        return potentials.access.answer(potentials, question, start, run)

    def solve(self, problem: Problem, start: Start | None, run: Run) -> BooleanSolution:
        """The 0/1 values that are nearest to those of ``start``."""
        assert start is not None
        positive, constant = with_positive_weights(problem)
        bound = 0.0 if self.least_cost is None else self.least_cost - constant
        solution, proved = nearest(positive, start.values, bound, _ROUNDING_TOLERANCE, run.deadline)
        if not (proved or self.refusal(solution)):
            warn("time-limit", "time ran out, so there may be a nearer 0/1 answer")
        return _shifted(solution, constant)

    def caution(self, solution: BooleanSolution) -> str:
        if solution.status is Status.OPTIMAL:
            return ""
        return "the values are rounded, so they need not be the best"


def _strictly(potentials: Potentials, start: Start) -> tuple[Potentials, Start]:
    """With the hard ground rules that soft values leave out, and a decision must keep."""
    if all(form.strict or not form.rule.hard for form in potentials.forms):
        return potentials, start
    catalog = replace(potentials.catalog, options=replace(potentials.options, strict=True))
    edit = potentials.program, potentials.given_store, silent
    with collect(hold=True):  # it has warned of all else before
        return reground(replace(potentials, catalog=catalog), start, *edit)


def _shifted(solution: BooleanSolution, constant: float) -> BooleanSolution:
    if not constant or solution.objective == math.inf:
        return solution
    return solution.costing(solution.objective + constant, solution.bound + constant)
