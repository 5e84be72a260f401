"""From a proof of infeasibility to a few hard rows that cannot hold together."""

from dataclasses import replace

import numpy as np

from psllite._util.arrays import Floats, Indices
from psllite.errors import OptionError
from psllite.solvers.deadline import Deadline
from psllite.solvers.flat import Flat
from psllite.solvers.interface import SolverOptions
from psllite.solvers.problem import Block, Problem, Solution, Status

_MOST_SOLVES = 300
_MOST_ENTRIES = 2_000_000  # over all solves, so that a huge conflict is not pruned for hours


def find_conflict(problem: Problem, solution: Solution, time_limit: float | None = None) -> Indices:
    """The numbers of hard rows that cannot hold together, given an infeasible solution.

    No row can be left out of the set, unless it is so large that the search for rows to drop runs
    out of its budget or of time. Either way, a ray over the set proves the conflict.
    """
    if solution.status is not Status.INFEASIBLE:
        raise OptionError(f"only an infeasible model has a conflict; this one is {solution.status}")
    numbers, flat, ray = _support(problem, solution)
    kept = _best_component(flat, ray)
    kept = kept[np.argsort(-np.abs(ray[kept]), kind="stable")]
    search = _Search(flat, Deadline(time_limit))

    # The strongest rows are likely to conflict by themselves.
    count = 1
    while count < len(kept):
        if search.refutes(kept[:count]):
            kept = kept[:count]
        count *= 2

    # Drop runs of rows from the weak end, in ever shorter runs.
    run = len(kept)
    while run > 1 and search.affordable:
        run = (run + 1) // 2
        for end in range(len(kept), 0, -run):
            fewer = np.concatenate([kept[: max(end - run, 0)], kept[end:]])
            if search.refutes(fewer):
                kept = fewer
    return np.sort(numbers[kept])


def _support(problem: Problem, solution: Solution) -> tuple[Indices, Flat, Floats]:
    """The rows that the ray uses: their numbers, the rows themselves, and the ray over them."""
    numbers, blocks, ray, offset = [], [], [], 0
    for block, y in zip(problem.blocks, solution.multipliers, strict=True):
        if block.hard:
            used = np.flatnonzero(y)
            numbers.append(offset + used)
            blocks.append(block.take(used))
            ray.append(y[used])
        offset += len(block)
    return np.concatenate(numbers), Flat(Problem(problem.size, tuple(blocks))), np.concatenate(ray)


def _best_component(flat: Flat, ray: Floats) -> Indices:
    """The proof is a sum over connected sets of rows; take the smallest that has a fair share."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    nodes = flat.count + flat.size
    edges = coo_array(
        (np.ones(len(flat.rows)), (flat.rows, flat.count + flat.columns)), (nodes,) * 2
    )
    count, labels = connected_components(edges, directed=False)
    terms = np.concatenate([ray * flat.constants, np.minimum(flat.forces(ray), 0.0)])
    proofs = np.bincount(labels, terms, count)
    sizes = np.bincount(labels[: flat.count], minlength=count)
    best = np.argmin(np.where(proofs >= 1e-3 * proofs.max(), sizes, np.inf))
    return np.flatnonzero(labels[: flat.count] == best)


class _Search:
    """Tests subsets of the rows, within a budget."""

    def __init__(self, flat: Flat, deadline: Deadline) -> None:
        self._deadline = deadline
        starts = np.searchsorted(flat.rows, np.arange(flat.count + 1))
        columns = flat.columns.astype(np.int32)
        self._all = Block(columns, flat.coefficients, flat.constants, np.ones(1), 0, False, starts)
        self._equality = flat.equality
        self._solves = self._entries = 0

    @property
    def affordable(self) -> bool:
        return (
            self._solves < _MOST_SOLVES
            and self._entries < _MOST_ENTRIES
            and not self._deadline.passed
        )

    def refutes(self, rows: Indices) -> bool:
        if not len(rows) or not self.affordable:
            return False
        parts = [self._all.take(rows[self._equality[rows] == kind]) for kind in (False, True)]
        atoms = np.unique(np.concatenate([part.columns for part in parts]))
        blocks = tuple(
            replace(
                part, columns=np.searchsorted(atoms, part.columns).astype(np.int32), equality=kind
            )
            for part, kind in zip(parts, (False, True), strict=True)
        )
        self._solves += 1
        self._entries += sum(part.columns.size for part in parts)
        solution = SolverOptions(max_iterations=2000).solve(
            Problem(len(atoms), blocks), deadline=self._deadline
        )
        return solution.status is Status.INFEASIBLE
