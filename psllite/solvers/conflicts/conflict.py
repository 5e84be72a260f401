"""From a proof of infeasibility to a few hard rows that cannot hold together."""

import numpy as np

from psllite._util.arrays import Floats, Indices, Mask
from psllite.errors import OptionError
from psllite.problem import Components, Deadline, Part, Problem, Rows, Status
from psllite.solvers.certificate import ray_in
from psllite.solvers.conflicts.propagation import refute
from psllite.solvers.conflicts.rotation import needed_rows
from psllite.solvers.interface import SolverOptions
from psllite.solvers.scaling import Scaled, scales_of
from psllite.solvers.solution import Solution

_MOST_SOLVES = 300
_MOST_ENTRIES = 2_000_000  # over all solves, so that a huge conflict is not pruned for hours
_OPTIONS = SolverOptions(max_iterations=2000)


def find_conflict(problem: Problem, solution: Solution, time_limit: float | None = None) -> Indices:
    """The numbers of hard rows that cannot hold together, given an infeasible solution.

    No row can be left out of the set, unless the search for rows to drop runs out of its budget or
    of time. Either way, the set is proved to conflict.

    The search starts from the ray's rows, and shortens the set by propagating bounds. Then it drops
    rows until none can be spared.
    """
    if solution.status is not Status.INFEASIBLE:
        raise OptionError(f"only an infeasible model has a conflict; this one is {solution.status}")
    scales = scales_of(problem)
    ray = [y / scales.get(number, 1.0) for number, y in enumerate(solution.multipliers)]
    search = _Search(Scaled(problem, scales).problem, np.concatenate(ray), Deadline(time_limit))
    search.propagate()
    search.drop_rows()
    return search.numbers


class _Search:
    """Conflicting rows, by their ``numbers``, and which of them are known to be ``needed``."""

    def __init__(self, problem: Problem, ray: Floats, deadline: Deadline) -> None:
        self._problem, self.numbers = Part.of_rows(problem, ray != 0).problem, np.flatnonzero(ray)
        self._ray, self.needed = ray[self.numbers], np.zeros(len(self.numbers), bool)
        self._deadline, self._solves, self._entries = deadline, 0, 0
        self._narrow(self._ray)

    @property
    def affordable(self) -> bool:
        within = self._solves < _MOST_SOLVES and self._entries < _MOST_ENTRIES
        return within and not self._deadline.passed

    def _keep(self, chosen: Mask) -> None:
        if not chosen.all():
            self._problem, self._ray = (
                Part.of_rows(self._problem, chosen).problem,
                self._ray[chosen],
            )
            self.numbers, self.needed = self.numbers[chosen], self.needed[chosen]

    def _narrow(self, ray: Floats) -> None:
        """Keep the fewest of a ray's strongest rows that still make a proof, in one component."""
        for share in (1e-2, 1e-4, 1e-6, 0.0):
            self._ray = ray * (np.abs(ray) > share * np.abs(ray).max())
            if ray_in(self._problem, self._ray) is not None:
                break
        self._keep(self._ray != 0)
        rows, components = Rows.of(self._problem), Components(self._problem)
        # The proof is a sum over components; take the smallest that has a fair share.
        labels = np.concatenate(components.row_labels).astype(np.int64)
        labels[labels < 0] = len(components) + np.arange(np.count_nonzero(labels < 0))
        terms = np.concatenate([self._ray * rows.constants, np.minimum(rows.forces(self._ray), 0)])
        proofs = np.bincount(np.concatenate([labels, components.labels]), terms)
        sizes = np.bincount(labels, minlength=len(proofs))
        self._keep(labels == np.argmin(np.where(proofs >= 1e-3 * proofs.max(), sizes, np.inf)))

    def propagate(self) -> None:
        """Where there are many ways to the same conflict, go over to a short one."""
        if self.affordable and (rows := refute(Rows.of(self._problem))):
            self._keep(np.bincount(rows, minlength=len(self.numbers)) > 0)

    def drop_rows(self) -> None:
        """Try the weakest rows, in runs that grow while the rest still conflict."""
        run = 1
        while self.affordable and not self.needed.all():
            doubtful = np.flatnonzero(~self.needed)
            dropped = doubtful[np.argsort(np.abs(self._ray[doubtful]), kind="stable")[:run]]
            rest = np.ones(len(self.needed), bool)
            rest[dropped] = False
            solution = self._solve(rest)
            if solution.status is Status.INFEASIBLE:
                self._keep(rest)
                self._narrow(np.concatenate(solution.multipliers))
                run *= 2
            elif len(dropped) > 1:
                run = len(dropped) // 2
            elif solution.status is Status.OPTIMAL:
                self.needed[needed_rows(Rows.of(self._problem), solution.values, dropped[0])] = True
            else:
                self.needed[dropped] = True

    def _solve(self, chosen: Mask) -> Solution:
        blocks = zip(self._problem.blocks, self._problem.split(chosen), strict=True)
        rest = tuple(block.take(np.flatnonzero(mine)) for block, mine in blocks)
        self._solves += 1
        self._entries += self._problem.entries
        return _OPTIONS.solve(Problem(self._problem.size, rest), deadline=self._deadline)
