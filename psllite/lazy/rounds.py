"""Solve on the rows found so far, scan for those that the answer violates, and repeat."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np

from psllite._util.arrays import Floats
from psllite._util.diagnostics import collect, report, warn
from psllite._util.progress import silent
from psllite.errors import LimitError
from psllite.grounding import Potentials, memory
from psllite.grounding.incremental.changes import moved
from psllite.grounding.incremental.local import placed_start
from psllite.lazy.long_scans import ROW_BYTES, LongScans
from psllite.lazy.separation import ScanLimits, Separation, separate
from psllite.lazy.working_set import WorkingSet
from psllite.problem import Deadline, Outcome, OutOfTimeError, Start, Status
from psllite.questions import Question, Run, SoftQuestion, Tally
from psllite.solvers import SolverOptions
from psllite.solvers.certificate import MAX_VIOLATION, Measures, Monitor
from psllite.solvers.first_order import passes
from psllite.solvers.solution import Multipliers, Solution

if TYPE_CHECKING:
    from psllite.discrete import BooleanSolution

_ROUNDING = 1e-12
_NEAR, _NEAREST = 0.02, 1e-4  # Rows this near to breaking are taken up with those that do.
_LOOSEST = 3e-3  # the tolerance of a solve that more rows will soon outdate
_ROUGH_ITERATIONS = 24, 96, 384  # of the first, the second and each later such solve
_FEW_ROWS, _MANY_ROWS = 20_000, 200_000
_LEAST_TAKEN = 2_000_000
_HOPELESS = 3  # So many times more violated rows than fit will not go away.
_MOST_DROPS = 8  # A row that is let go may come back, so that must end.
_FITS = 3
_Learned = TypeVar("_Learned")


def solve_lazily(
    potentials: Potentials, question: Question[Any], start: Start | None, run: Run
) -> tuple[Potentials, Outcome]:
    """The answer over all rows, and the ground model with the rows that it took."""
    rounds = _Rounds(potentials, question, start, run)
    solution = rounds.boolean() if question.boolean else rounds.soft(streams=True)
    potentials, broken = rounds.held.potentials, rounds.scanned.breaches.reported()
    return replace(potentials, broken={**potentials.broken, **broken}), solution


def learn_lazily(
    potentials: Potentials, question: SoftQuestion, fit: Callable[[Potentials], _Learned], run: Run
) -> _Learned:
    """Fit on the rows that the given weights or the truth violate, and again if others then do.

    What ``fit`` gives has the learned ``program``.
    """
    given = potentials.program

    def rounds(potentials: Potentials) -> _Rounds:
        new = _Rounds(potentials, question, None, run)
        new.drops = _MOST_DROPS  # What is slack under these weights may not be under the next.
        return new

    first = rounds(potentials)
    with suppress(OutOfTimeError):
        values, truth = first.soft().values, first.held.potentials.truth()
        if not run.deadline.passed:
            first.take_violated(np.where(np.isnan(truth), values, truth))
    potentials, missed = first.held.potentials, 0
    for _ in range(_FITS):
        with collect(hold=True) as said:
            latest: Any = fit(potentials)
        if not (missed and run.deadline.passed):  # A whole fit beats one that was cut short.
            learned, warnings = latest, said
        if run.deadline.passed:
            break
        after = rounds(potentials.reweighted(learned.program))
        with suppress(OutOfTimeError):
            after.soft()
        missed = len(after.held.potentials) - len(potentials)
        potentials = after.held.potentials.reweighted(given)
        if not missed or run.deadline.passed:
            break
    for warning in warnings:
        report(warning)
    if missed:
        message = f"the weights were fitted without {missed:,} lazy ground rules that they violate"
        warn("lazy-learning", f"{message}; learn again from them to take those in")
    return learned


class _Rounds:
    def __init__(
        self, potentials: Potentials, question: Any, start: Start | None, run: Run
    ) -> None:
        self.held, self.question = WorkingSet(potentials, start), question
        self.held.stream(frozenset())
        self.long_scans = LongScans()
        self.run, self.progress, self.deadline = run, run.progress, run.deadline
        self.smooth = all(potentials.forms[index].rule.squared for index in potentials.lazy.rules)
        """Squared rows are quick to solve exactly, and one that is violated tends to stay so."""
        self.scanned = Separation()
        self.iterations = self.drops = self.rough_solves = 0
        self.solver = "auto"
        self.bound = -math.inf
        """The best bound of any 0/1 round. More rows can only raise the cost, so each holds."""
        self.overflow = math.inf
        """How many rows were wanted when they last did not fit."""

    def boolean(self) -> Outcome:
        """Each round starts from the values that were given, since a rounding aims at those."""
        best: BooleanSolution | None = None  # of the rounds' answers that keep every hard rule
        with suppress(OutOfTimeError):
            if math.isfinite(self.deadline.left):  # Only then can the rounds end at a worse answer.
                best = self._priced_start()
            while True:
                run = replace(self.run, deadline=self.deadline)
                solution = self.question.solve(self.held.potentials.problem, self.held.start, run)
                self.iterations += max(solution.iterations, 1)
                if solution.status is Status.TIME_LIMIT:
                    break
                if solution.status is not Status.INFEASIBLE:
                    self._scan_boolean(solution.values)
                last = solution.status is Status.INFEASIBLE or not self.scanned.violated
                # A last round that was cut short may have done worse than an earlier one.
                if last and (best is None or solution.status is not Status.FEASIBLE):
                    return cast(Outcome, solution)
                best = self._take_up_and_price(solution, best)
                if last or self.deadline.passed:
                    break
        return best or cast(Outcome, self.question.unanswered(self.held.potentials.catalog.size))

    def _scan_boolean(self, values: Floats) -> None:
        """With few values to take, any row whose body is true may be the next to break."""
        self._scan(_ROUNDING, _ROUNDING, -math.inf, values)

    def _priced_start(self) -> BooleanSolution | None:
        """The rounded start, if there is one that keeps every hard rule."""
        start, problem = self.held.start, self.held.potentials.problem
        if start is None or (given := self.question.priced(problem, start.values)) is None:
            return None
        self._scan_boolean(given.values)
        return self._take_up_and_price(given, None)

    def _take_up_and_price(
        self, solution: BooleanSolution, best: BooleanSolution | None
    ) -> BooleanSolution | None:
        """Add the rows that a 0/1 solution violates. Gives the better answer once they count."""
        scanned, found = self.held.potentials.catalog, self.scanned
        self.held.add(found.taken)
        potentials = self.held.potentials
        self.bound = max(self.bound, solution.bound)
        if found.violation <= _ROUNDING:
            objective = solution.objective + found.cost  # That may be more than they cost.
            if sum(map(len, found.taken.values())) >= found.violated:
                values = moved(solution.values, scanned, potentials.catalog)
                objective = sum(Tally.of(block, values).cost for block in potentials.problem.blocks)
            if best is None or objective <= best.objective:
                best = replace(solution, status=Status.FEASIBLE, objective=objective)
        if best is None:
            return None
        values = moved(best.values, scanned, potentials.catalog)
        return replace(best, values=values).costing(best.objective, self.bound)

    def soft(self, streams: bool = False) -> Solution:
        """Rough solves of what lazy rows reach, then exact ones, and last an exact one of all.

        Unless it ``streams``, every row that bears on the answer is held.
        """
        tolerance = self.question.options.tolerance
        least = min(tolerance, MAX_VIOLATION) / 2
        exact: Solution | None = self._solve(self._limited(tolerance))
        settled = True
        while True:
            feasible = exact is None or exact.status is not Status.INFEASIBLE
            if streams and feasible and self._begins_to_stream():
                exact = self._solve(self._limited(tolerance))
            if exact is None:
                self._scan(least, least, -self._near())
            elif exact.status is Status.INFEASIBLE:
                return replace(exact, iterations=self.iterations)
            else:
                self._scan(_ROUNDING, least, least)
                whole = self._with_unseen(exact)
                if whole.status is Status.OPTIMAL or self._spent():
                    return whole
                if not self.scanned.violated:
                    if least <= _ROUNDING or exact.status is not Status.OPTIMAL:
                        return whole
                    least /= 100  # The rows that are barely violated cost too much between them.
                    continue
            worst = self.scanned.worst
            if exact is None and (self._spent() or (settled and worst <= 2 * least)):
                exact = self._certified() or self._solve(self._limited(tolerance))
            else:
                self._take_up()
                used = tolerance if self.smooth else max(min(worst / 30, _LOOSEST), tolerance)
                exact, settled = self._solve_reached(used)

    def _begins_to_stream(self) -> bool:
        """Whether some more rules now have too many violated rows to hold."""
        assert self.held.start is not None
        potentials, x = self.held.potentials, self.held.start.values
        if self.question.options.solver not in ("auto", "lbfgs"):
            return False
        self.long_scans.index(potentials, x, self._room() - self.held.lazy_rows)
        if not self.long_scans.begin_streams(potentials, x, self._room()):
            return False
        self.held.stream(self.long_scans.stream.rules)
        return True

    def take_violated(self, x: Floats) -> None:
        self.held.start = Start(x)
        self._scan(_NEAR, _NEAR, _NEAR)
        self._take_up()

    def _near(self) -> float:
        """Where compiled scans cost less than passes over slack rows, few of those are held."""
        quick = self.long_scans.triangles.keys() >= self.held.potentials.lazy.rules
        if self.smooth or not quick or self.held.lazy_rows < _MANY_ROWS:
            return _NEAR
        return min(max(self.scanned.worst / 100, _NEAREST), _NEAR)

    def _take_up(self) -> None:
        wanted = self.held.lazy_rows + self.scanned.violated
        if wanted > self._room() or (wanted > _MANY_ROWS and self.drops < _MOST_DROPS):
            self.drops += 1
            self.held.drop_slack(self._near() * (wanted <= self._room()))
            wanted = self.held.lazy_rows + self.scanned.violated
        if wanted > self._room():
            if wanted > 0.8 * self.overflow or self.held.lazy_rows > 0.9 * self._room():
                raise self._too_many(wanted)
            self.overflow = wanted
        self.held.add(self.scanned.taken)
        self.scanned.taken = {}

    def _solve(self, options: SolverOptions) -> Solution:
        problem = self.held.potentials.problem
        streams = [self.long_scans.stream] if self.held.potentials.lazy.streamed else []
        solution = options.solve(problem, self.held.start, self.progress, self.deadline, *streams)
        self.iterations += max(solution.iterations, 1)
        self.held.start = solution.start
        return solution

    def _certified(self) -> Solution | None:
        """The parts' answers as one, if a single pass proves them optimal."""
        problem, start = self.held.potentials.problem, self.held.start
        if start is None or start.multipliers is None or self.held.potentials.lazy.streamed:
            return None
        stored = tuple(
            np.zeros(len(block)) if y is None and block.exponent != 2 else y
            for block, y in zip(problem.blocks, start.multipliers, strict=True)
        )
        y = np.concatenate([np.zeros(0), *Multipliers.of(problem, stored, start.values)])
        monitor = Monitor(problem, self.question.options.tolerance, 1, silent)
        solution = passes.certify(problem, self.solver, start.values, y, monitor)
        if solution.status is not Status.OPTIMAL:
            return None
        self.held.start = solution.start
        return solution

    def _solve_reached(self, tolerance: float) -> tuple[Solution | None, bool]:
        """Solve the components that lazy rows reach.

        Gives an answer if that is one for the whole, and whether more solving would be in vain.
        """
        lazy, start = self.held.potentials.lazy, self.held.start
        part = None if lazy.targets or lazy.streamed else self.held.reached()
        options, final = self._limited(tolerance), tolerance == self.question.options.tolerance
        if rough := self._rough(options, final):
            options = rough
        if part is None or start is None:
            solution = self._solve(options)
        else:
            solution = options.solve(part.problem, part.start(start), self.progress, self.deadline)
            self.iterations += max(solution.iterations, 1)
            if solution.status is Status.INFEASIBLE:
                return self._solve(self._limited(self.question.options.tolerance)), True
            self.held.start = placed_start(
                self.held.potentials.problem, start, part, solution.start
            )
            self.solver = solution.solver
        settled = final and not (rough and solution.status is Status.ITERATION_LIMIT)
        whole = part is None and (settled or solution.status is Status.INFEASIBLE)
        return solution if whole else None, settled

    def _rough(self, options: SolverOptions, final: bool) -> SolverOptions | None:
        """A short run of ADMM, while more rows may come and `auto`'s exact methods be wasted."""
        potentials, last = self.held.potentials, len(_ROUGH_ITERATIONS) - 1
        stiff = (i for i in potentials.lazy.rules if potentials.forms[i].exponent != 2)
        if options.solver != "auto" or sum(potentials.counts[i] for i in stiff) <= _FEW_ROWS:
            return None
        if final and self.rough_solves > last:
            return None
        most = min(_ROUGH_ITERATIONS[min(self.rough_solves, last)], options.iteration_limit)
        self.rough_solves += 1
        return replace(options, solver="admm", max_iterations=most)

    def _scan(self, costed: float, violated: float, taken: float, x: Floats | None = None) -> None:
        """At ``x``, or else at the last solve's values."""
        if x is None:
            assert self.held.start is not None
            x = self.held.start.values
        self.long_scans.index(self.held.potentials, x, self._room() - self.held.lazy_rows)
        room, held = self._room(), self.held.lazy_rows
        what = f"scanning for violated rules ({held:,} held)"
        checkpoint = partial(self.run.checkpoint, what, self.iterations, None)
        checkpoint()
        most = min(max(room - held, room / 10), 2.0**31)
        if self.question.boolean:  # A search cannot be stopped while it sets up its rows.
            most = min(most, max(_MANY_ROWS, held))
        elif not self.smooth:  # Few of the others end with a force.
            most = min(most, max(_LEAST_TAKEN, held))
        give_up, thorough = _HOPELESS * room, costed <= _ROUNDING
        most = max(int(most), 1)
        limits = ScanLimits(costed, violated, taken, most, give_up, thorough, checkpoint)
        self.scanned, began = Separation(), time.monotonic()
        self.scanned = separate(self.held.potentials, x, limits, self.long_scans.triangles)
        if math.isfinite(left := self.run.deadline.left):  # The last scan needs its time too.
            self.deadline = Deadline(max(left - (time.monotonic() - began), _ROUNDING))
        if self.scanned.violated > give_up:
            raise self._too_many(self.scanned.violated)

    def _with_unseen(self, solution: Solution) -> Solution:
        """What the same values and multipliers prove, once the rows that are not held count."""
        found, tolerance = self.scanned, self.question.options.tolerance
        if not (found.cost or found.violation):
            return replace(solution, iterations=self.iterations)
        unseen = Measures(found.cost, 0.0, 0.0, found.violation, found.distance)
        measures = Measures.total([Measures.of(solution), unseen])
        monitor = Monitor(self.held.potentials.problem, tolerance, 1, silent)
        status = solution.status
        if status is not Status.OPTIMAL or monitor.shortfall_of(measures) > 1:
            status = Status.ITERATION_LIMIT
            if self.deadline.passed:
                feasible = measures.violation <= min(tolerance, MAX_VIOLATION)
                status = Status.FEASIBLE if feasible else Status.TIME_LIMIT
        return replace(
            solution,
            status=status,
            objective=measures.objective,
            gap=monitor.gap(measures),
            max_violation=measures.violation,
            residual=measures.residual,
            iterations=self.iterations,
        )

    def _limited(self, tolerance: float) -> SolverOptions:
        left = max(self.question.options.iteration_limit - self.iterations, 1)
        solver = "lbfgs" if self.held.potentials.lazy.streamed else self.question.options.solver
        return replace(
            self.question.options, solver=solver, tolerance=tolerance, max_iterations=left
        )

    def _spent(self) -> bool:
        return self.deadline.passed or self.iterations >= self.question.options.iteration_limit

    def _room(self) -> float:
        """How many lazy rows fit in the memory limit."""
        potentials = self.held.potentials
        budget = memory.Budget(potentials.options.max_bytes, potentials.catalog)
        for piece in potentials.origins:
            if piece.rule not in potentials.lazy.rules:
                budget.charge(potentials.forms[piece.rule], [piece])
        return (budget.left - self.long_scans.bytes) / ROW_BYTES

    def _too_many(self, count: int) -> LimitError:
        potentials = self.held.potentials
        worst = max(
            self.scanned.counts, key=lambda i: self.scanned.counts[i] + potentials.counts[i]
        )
        problem = (
            f"this rule is grounded only where violated, but about {count:,} ground rules are, "
            f"and about {self._room():,.0f} fit"
        )
        return memory.too_large(potentials.forms[worst], problem, potentials.options.max_bytes)
