"""The 0/1 values of least cost: by elimination where a component is thin, or else by HiGHS."""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from psllite._util.arrays import Floats, Indices, Mask, sums
from psllite._util.progress import Progress, silent
from psllite.discrete.annealing import Annealer
from psllite.discrete.assistant import prove_with_help
from psllite.discrete.elimination import Elimination
from psllite.discrete.graph import Graph
from psllite.discrete.limits import Background, share_of, too_large
from psllite.discrete.proof import Best, Effort, prove, settle_light_rows
from psllite.discrete.rows import presolve
from psllite.errors import PSLError
from psllite.problem import Deadline, Outcome, Rows, Status

# The cells that cost as much as a call of HiGHS, as each state costs in one, and as its start.
_CELLS, _CELLS_PER_STATE, _CELLS_TO_START = 2.0**17, 128.0, 2.0**22
# Components are tried in batches of so many atoms, and apart if a batch needs branching.
_BATCH = 1000
_ANNEALED = 0.15  # of a time limit, so that none of several components is left without an answer


@dataclass(frozen=True, eq=False, kw_only=True)
class BooleanSolution(Outcome):
    """0/1 values, what they cost, and a ``bound`` below which no such values cost.

    The cost is infinite if no values that keep the hard rows were found, and the bound too if there
    are none.
    """

    objective: float
    bound: float
    gap: float
    max_violation: float

    def costing(self, objective: float, bound: float) -> BooleanSolution:
        """The same values and status. With negative weights, either number may be below 0."""
        unproved = objective - bound
        gap = unproved / max(abs(objective), unproved) if unproved > 0 else 0.0
        return replace(self, objective=objective, bound=bound, gap=gap)

    @classmethod
    def of(
        cls,
        values: Floats,
        cost: float,
        bound: float,
        tolerance: float,
        solver: str,
        nodes: int = 0,
    ) -> BooleanSolution:
        bound = min(max(bound, 0.0), cost)
        if cost == math.inf:
            gap, status = cost, Status.INFEASIBLE if bound == math.inf else Status.TIME_LIMIT
        else:
            gap = (cost - bound) / cost if cost else 0.0
            status = Status.OPTIMAL if gap <= tolerance else Status.FEASIBLE
        return cls(
            status=status,
            values=values,
            iterations=nodes,
            solver=solver,
            objective=cost,
            bound=bound,
            gap=gap,
            max_violation=math.inf if cost == math.inf else 0.0,
        )


def search(
    rows: Rows,
    tolerance: float,
    deadline: Deadline,
    seed: int | None = 0,
    progress: Progress = silent,
    *,
    start: Floats | None = None,
    memory: float = math.inf,
) -> BooleanSolution:
    """Stop within a relative gap of ``tolerance``, or at the deadline.

    Other methods run beside HiGHS, unless their ``seed`` is None. The answer is no worse than the
    rounded ``start``, if that keeps the hard rows. ``memory`` is the bytes that solvers may take.
    """
    left, fixed = presolve(rows)
    if left.impossible().any():
        return BooleanSolution.of(np.zeros(rows.size), math.inf, math.inf, tolerance, "elimination")
    effort = Effort(tolerance, deadline, deadline, memory)
    found = _Search(Graph(left, fixed), effort, seed, progress, start).run()
    if found.objective < math.inf and rows.broken(found.values).any():
        raise PSLError(f"the answer of {found.solver} breaks a hard rule; please report this")
    return found


class _Search:
    """Keeps the best values so far. A component is *found* if they keep its hard rows, and *open*
    until they are proved best.
    """

    def __init__(
        self,
        graph: Graph,
        effort: Effort,
        seed: int | None,
        progress: Progress,
        start: Floats | None,
    ) -> None:
        self._graph, self._seed, self._progress, self._start = graph, seed, progress, start
        self._effort, self._nodes = replace(effort, waiting=self._waiting), 0
        cells = _CELLS and max(_CELLS, _CELLS_TO_START / max(graph.joined.sum(), 1))
        elimination = Elimination(graph, cells, _CELLS_PER_STATE, memory=effort.memory)
        states, energies = elimination.minimise(share_of(effort.deadline, 0.5, least=0.2))
        self._values = graph.values_in(states)
        self._open: Mask = ~elimination.solved
        self._found: Mask = elimination.solved.copy()
        self._infeasible = bool(np.isinf(energies[elimination.solved]).any())
        self._out_of_memory, self._solver = False, "elimination"

    def run(self) -> BooleanSolution:
        graph, rows, effort = self._graph, self._graph.rows, self._effort
        settled = ~rows.touching(graph.atoms_of(self._open))
        bound = math.inf if self._infeasible else float(rows.costs(self._values)[settled].sum())
        if self._open.any() and bound < math.inf:
            self._solver = "highs"
            if self._start is not None:
                rounded = np.where(np.isnan(graph.fixed), self._start > 0.5, graph.fixed)
                self._adopt(rounded, "start")
            is_timed = effort.deadline.left < math.inf
            anneals = is_timed and self._seed is not None and self._open.sum() > 1
            bound += self._solve_open(share_of(effort.deadline, 1 - _ANNEALED if anneals else 1))
            if anneals and self._open.any() and bound < math.inf:
                self._anneal()
            if self._out_of_memory and bound < math.inf and not (is_timed and self._found.all()):
                raise too_large("HiGHS needs more memory to decide this", effort.memory)
        has_answer = bound < math.inf and self._found.all()
        values = self._values if has_answer else np.zeros(rows.size)
        cost = rows.cost(values) if has_answer else math.inf
        bound = cost if settled.all() else bound
        return BooleanSolution.of(values, cost, bound, effort.tolerance, self._solver, self._nodes)

    def _waiting(self) -> bool:
        self._progress("deciding", len(self._open) - int(self._open.sum()), len(self._open))
        return False

    def _anneal(self) -> None:
        """On a thread, since laying out a large graph's moves cannot be cut short."""
        annealed: list[Floats] = []

        def anneal(deadline: Deadline) -> None:
            annealer = Annealer(self._graph, self._open, self._seed or 0, deadline)
            annealed.append(annealer.run(0.9 * deadline.left))

        with Background(anneal, self._effort.deadline.left) as background:
            background.is_done(patience=background.left)
        if annealed:
            self._adopt(annealed[0], "annealing")

    def _adopt(self, values: Floats, solver: str) -> None:
        """Take them for the open components where they keep the hard rows, and cost less."""
        graph, rows = self._graph, self._graph.rows

        def costs(values: Floats) -> Floats:
            per_row = np.where(rows.broken(values), np.inf, rows.costs(values))
            return sums(graph.row_components + 1, per_row, graph.count + 1)[1:]

        better = self._open & (costs(values) < np.where(self._found, costs(self._values), np.inf))
        if better.any():
            self._values = np.where(graph.atoms_of(better), values, self._values)
            self._found, self._solver = self._found | better, solver

    def _solve_open(self, deadline: Deadline) -> float:
        """The smallest first. Returns a lower bound on the cost of the open components."""
        sizes = np.bincount(self._graph.atom_components + 1)[1:]
        components = np.flatnonzero(self._open)[np.argsort(sizes[self._open], kind="stable")]
        ends = np.flatnonzero(np.diff(np.cumsum(sizes[components]) // _BATCH)) + 1
        batches, atoms_left, total = deque(np.split(components, ends)), sizes[components].sum(), 0.0
        while batches and total < math.inf and not deadline.passed:
            batch = batches.popleft()
            # Most components need far less than their share, so each may take several.
            share = share_of(deadline, min(4 * sizes[batch].sum() / atoms_left, 1))
            bound = self._solve(batch, replace(self._effort, share=share, deadline=deadline))
            if len(batch) > 1 and self._open[batch[0]] and bound < math.inf and not deadline.passed:
                batches.extendleft(batch[::-1, None])
            else:
                total, atoms_left = total + bound, atoms_left - sizes[batch].sum()
        return total

    def _solve(self, components: Indices, effort: Effort) -> float:
        atoms, rows = self._graph.cut(components)
        best, is_alone = Best(rows), len(components) == 1
        effort = replace(effort, nodes=None if is_alone else 1)
        if self._found[components].all():
            best.offer(self._values[atoms], self._solver)
        if is_alone and self._seed is not None:
            start = None if self._start is None else self._start[atoms]
            prove_with_help(best, effort, self._seed, start)
        else:
            prove(best, effort)
        proved = best.is_within(effort.tolerance)
        if proved and best.solver != "elimination":
            settle_light_rows(best, effort)
        self._nodes += best.nodes
        self._out_of_memory |= best.out_of_memory and is_alone
        if best.values is not None:
            self._values[atoms], self._solver = best.values, best.solver
            self._found[components], self._open[components] = True, not proved
        return min(best.bound, best.cost)
