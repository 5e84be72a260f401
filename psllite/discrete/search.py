"""The 0/1 values of least cost: by elimination where a component is thin, or else by HiGHS."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from psllite._util.arrays import Floats, Indices, Mask
from psllite._util.progress import Progress, silent
from psllite.discrete import highs
from psllite.discrete.annealing import Annealer
from psllite.discrete.deadlines import share_of
from psllite.discrete.elimination import Elimination
from psllite.discrete.formulation import Formulation
from psllite.discrete.graph import Graph
from psllite.discrete.rows import Rows, leaning, presolve, spans, starts_of
from psllite.solvers import Deadline

# The cells that cost as much as a call of HiGHS, and as each state costs in one.
_CELLS, _CELLS_PER_STATE = 2.0**17, 128.0
# Components are tried in batches of so many atoms, and apart if a batch needs branching.
_BATCH = 1000
_GRACE_SECONDS = 1.0


class Found(NamedTuple):
    """``values`` is None if none that keep the hard rows were found.

    The ``bound`` is infinite if there are none. ``proved`` says that the search came to its end.
    """

    values: Floats | None
    bound: float
    proved: bool
    solver: str = "elimination"
    nodes: int = 0


def search(
    rows: Rows,
    tolerance: float,
    deadline: Deadline,
    seed: int | None = 0,
    progress: Progress = silent,
) -> Found:
    """Stop within a relative gap of ``tolerance``, or at the deadline.

    Under a deadline, annealing runs beside HiGHS, unless its ``seed`` is None.
    """
    rows, fixed = presolve(rows)
    if rows.impossible().any():
        return Found(None, math.inf, True)
    return _Search(Graph(rows, fixed), tolerance, deadline, progress).run(seed)


def any_states(
    graph: Graph, components: Mask, random: np.random.Generator, deadline: Deadline
) -> tuple[Indices | None, bool]:
    """Some states that keep the components' hard rows, or None; and whether that is proved."""
    rows, atoms = graph.rows, np.append(components, False)[graph.atom_components]
    hard = rows.take(rows.hard & rows.reduce(np.logical_or, atoms[rows.columns]))
    found = search(
        hard.joined(leaning(random.random(rows.size))), 1.0, share_of(deadline, 0.5), None
    )
    if found.values is None:
        return None, found.proved
    states, true = graph.first[:-1].copy(), graph.state_of[atoms & (found.values > 0)]
    states[graph.variables[true]] = true
    return states, True


class _Search:
    """Keeps, for each component, the best states so far, and whether any keep the hard rows."""

    def __init__(self, graph: Graph, tolerance: float, deadline: Deadline, progress: Progress):
        self._graph, self._tolerance, self._deadline = graph, tolerance, deadline
        self._progress, self._nodes = progress, 0
        elimination = Elimination(graph, _CELLS, _CELLS_PER_STATE)
        self._states, energies = elimination.minimise(share_of(deadline, 0.5, least=0.2))
        self._open: Mask = ~elimination.solved
        self._found: Mask = elimination.solved.copy()
        self._infeasible = bool(np.isinf(energies[elimination.solved]).any())

    def run(self, seed: int | None) -> Found:
        graph, rows = self._graph, self._graph.rows
        if self._infeasible:
            return Found(None, math.inf, True)
        atoms = np.append(self._open, False)[graph.atom_components]
        left = rows.reduce(np.logical_or, atoms[rows.columns])
        bound, solver = rows.take(~left).cost(self._values()), "elimination"
        if self._open.any():
            annealer = None
            if self._deadline.left < math.inf and seed is not None:
                annealer = Annealer(graph, self._open, seed, self._deadline)
            try:
                bound += self._solve_open()
                waits = self._open.any() and bound < math.inf
                solver = "annealing" if annealer and waits and self._adopt(annealer) else "highs"
            finally:
                if annealer:
                    annealer.stop()
        values = self._values() if self._found.all() and bound < math.inf else None
        return Found(values, bound, bound == math.inf or not self._open.any(), solver, self._nodes)

    def _values(self) -> Floats:
        return self._graph.per_atom(self._graph.indicator(self._states))

    def _waiting(self) -> None:
        self._progress("deciding", len(self._open) - int(self._open.sum()), len(self._open))

    def _adopt(self, annealer: Annealer) -> bool:
        """Take what it did better. On a first run it may still be compiling, and have nothing."""
        patience = Deadline(self._deadline.left + _GRACE_SECONDS)
        while annealer.running and not patience.passed:
            self._waiting()
            annealer.wait(0.1)
        states, energies = annealer.best
        better = energies < np.where(self._found, self._graph.energies(self._states), np.inf)
        variables = self._graph.members(better)
        self._states[variables] = states[variables]
        self._found |= better
        return bool(better.any())

    def _solve_open(self) -> float:
        """Returns a lower bound on the cost of the open components."""
        cut = _Cutter(self._graph)
        atoms_left, total = int(cut.sizes[self._open].sum()), 0.0
        for batch in _batches(np.flatnonzero(self._open), cut.sizes):
            if len(batch) > 1:
                bound = self._solve(batch, *cut(batch), atoms_left, branch=False)
                if bound == math.inf or not self._open[batch[0]] or self._deadline.passed:
                    total, atoms_left = total + bound, atoms_left - cut.sizes[batch].sum()
                    batch = batch[:0]
            for alone in batch[:, None]:
                total += self._solve(alone, *cut(alone), atoms_left, branch=True)
                atoms_left -= cut.sizes[alone].sum()
            if total == math.inf or self._deadline.passed:
                break
        return total

    def _solve(
        self, components: Indices, atoms: Indices, rows: Rows, atoms_left: int, branch: bool
    ) -> float:
        deadline = self._deadline
        # Most components need far less than their share, so each may take several.
        share = share_of(deadline, min(4 * len(atoms) / atoms_left, 1))
        options = {"mip_rel_gap": self._tolerance} | ({} if branch else {"node_limit": 1})
        answer = _branch_and_cut(rows, options, share, deadline, self._waiting)
        self._nodes += answer.nodes
        if answer.values is not None and (branch or answer.proved or deadline.passed):
            graph, states = self._graph, self._graph.state_of[atoms]
            self._states[graph.variables[states]] = graph.first[graph.variables[states]]
            true = states[answer.values > 0]
            self._states[graph.variables[true]] = true
            self._found[components], self._open[components] = True, not answer.proved
        return answer.bound


def _branch_and_cut(
    rows: Rows,
    options: dict[str, float],
    share: Deadline,
    deadline: Deadline,
    waiting: Callable[[], None],
) -> highs.Answer:
    """Solve again while the answer falls where the formulation is not yet exact."""
    formulation = Formulation(rows)
    best, cost, bound, nodes = None, math.inf, formulation.floor, 0
    relaxed = formulation.is_matching
    while not deadline.passed:
        program = formulation.arrays() | ({"integers": 0} if relaxed else {})
        answer = highs.solve(program, options, share, deadline, waiting)
        bound, nodes = max(bound, answer.bound), nodes + answer.nodes
        if answer.values is None:
            break
        values = answer.values[: rows.size].round() + 0.0
        if relaxed and np.abs(values - answer.values[: rows.size]).max() > 1e-6:
            relaxed = False
            continue
        if not rows.broken(values).any() and rows.cost(values) < cost:
            best, cost = values, rows.cost(values)
        close = best is not None and cost - bound <= options["mip_rel_gap"] * cost
        if close or (answer.proved and not formulation.refine(values)):
            return highs.Answer(best, min(bound, cost), True, nodes)
        if not answer.proved:
            break
    return highs.Answer(best, min(bound, cost), False, nodes)


class _Cutter:
    """The atoms and rows of any components, at the cost of their own size."""

    def __init__(self, graph: Graph) -> None:
        self._rows, labels = graph.rows, graph.atom_components + 1
        of_rows = self._rows.reduce(np.maximum, labels[self._rows.columns])
        self._lists = [
            (np.argsort(own, kind="stable"), starts_of(np.bincount(own, minlength=graph.count + 1)))
            for own in (labels, of_rows)
        ]
        self.sizes = np.diff(self._lists[0][1])[1:]

    def __call__(self, components: Indices) -> tuple[Indices, Rows]:
        atoms, rows = (
            np.sort(
                order[
                    spans(starts[components + 1], starts[components + 2] - starts[components + 1])
                ]
            )
            for order, starts in self._lists
        )
        return atoms, self._rows.take(rows).over(atoms)


def _batches(components: Indices, sizes: Indices) -> Iterator[Indices]:
    """The smallest first."""
    components = components[np.argsort(sizes[components], kind="stable")]
    numbers = np.cumsum(sizes[components]) // _BATCH
    yield from np.split(components, np.flatnonzero(np.diff(numbers)) + 1)
