"""Exact answers for the components that are small or thin, by variable elimination."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from itertools import pairwise

import numpy as np

from psllite._util.arrays import Floats, Ids, Indices, Mask
from psllite.compiled.threads import run_all, thread_count
from psllite.discrete.graph import Addresses, Graph
from psllite.discrete.native import ELIMINATION, ORDERING
from psllite.discrete.native import offsets as at
from psllite.discrete.rows import starts_of, sums
from psllite.solvers import Deadline

# A message takes 16 bytes for each cell, and a component's messages are held together.
_MOST_CELLS = 2.0**25
_CELLS_AT_ONCE = 2**20  # between looks at the clock, and chances for Ctrl-C
_NEVER = Deadline()


def seeds(random: np.random.Generator) -> Indices:
    """The state of the compiled loops' generator."""
    return random.integers(1, 2**62, 1)


class Elimination:
    """Takes the components whose cliques have at most ``cells``, and ``per_state`` more each.

    ``solved`` marks them, less any that a pass had no time for. A pass returns each one's least
    energy or −log Z, which is infinite if its hard rows cannot hold.
    """

    def __init__(self, graph: Graph, cells: float, per_state: float) -> None:
        self._graph = graph
        states = np.diff(graph.first[graph.component_starts])
        budgets = np.minimum(cells + per_state * states, max(_MOST_CELLS, cells) + 64.0 * states)
        self._buckets = _Buckets.within(graph, budgets) if cells and graph.joined.any() else None
        self.solved: Mask = ~graph.joined | (self._buckets.thin if self._buckets else False)

    def minimise(self, deadline: Deadline = _NEVER) -> tuple[Ids, Floats]:
        """Each variable's best state. Among equals, that is the one without an atom."""
        graph = self._graph
        least = np.minimum.reduceat(graph.costs, graph.first[:-1])
        best = np.flatnonzero(graph.costs == least[graph.variables])
        states = best[np.searchsorted(best, graph.first[:-1])].astype(np.int32)
        energies = least[graph.component_starts[:-1]]
        if buckets := self._buckets:
            self._run(energies, deadline, at.MINIMISE, lambda batch: batch.run(at.PICK_BEST))
            states[buckets.variables] = buckets.chosen[buckets.variables]
        return states, energies

    def marginalise(self, deadline: Deadline = _NEVER) -> tuple[Floats, Floats, Floats]:
        """The probability of each state, and the expected loss of each factor."""
        graph = self._graph
        probabilities, energies = self._alone()
        losses = graph.factors.losses(graph.factors.constants)
        if buckets := self._buckets:
            buckets.losses[:], buckets.probabilities[:] = losses, probabilities
            self._run(energies, deadline, at.SUM, lambda batch: batch.run(at.SPREAD))
            probabilities, losses = buckets.probabilities.clip(0, 1), buckets.losses.clip(0)
        return probabilities, losses, energies

    def sample(self, states: Ids, random: np.random.Generator) -> Floats:
        """Draw the solved components' variables anew in each row of ``states``."""
        graph, probabilities = self._graph, self._alone()[0]
        alone = graph.members(~graph.joined)
        first, last = graph.first[alone], graph.first[alone + 1] - 1
        running = np.concatenate([[0.0], np.cumsum(probabilities)])
        for sample in states:
            points = running[first] + random.random(len(alone))
            sample[alone] = np.minimum(np.searchsorted(running, points, "right") - 1, last)
        energies = np.zeros(graph.count)
        if buckets := self._buckets:
            starts = random.integers(1, 2**62, graph.count)

            def draw(batch: _Batch) -> None:
                variables = buckets.variables[batch.begin : batch.end]
                batch.seed[0] = starts[graph.components[variables[0]]]
                for sample in states:
                    batch.run(at.PICK_RANDOM)
                    sample[variables] = buckets.chosen[variables]

            self._run(energies, _NEVER, at.SUM, draw)
        return energies

    def _alone(self) -> tuple[Floats, Floats]:
        """The answer for each variable as if it had no factors."""
        graph = self._graph
        least = np.minimum.reduceat(graph.costs, graph.first[:-1])
        odds = np.exp(least[graph.variables] - graph.costs)
        totals = sums(graph.variables, odds, len(least))
        energies = (least - np.log(totals))[graph.component_starts[:-1]]
        return odds / totals[graph.variables], energies

    def _run(
        self, energies: Floats, deadline: Deadline, mode: int, down: Callable[[_Batch], None]
    ) -> None:
        assert self._buckets is not None
        buckets, abandoned = self._buckets, False

        def run(number: int) -> None:
            begin, end = buckets.batches[number]
            roots = begin + np.flatnonzero(buckets.roots[begin:end])
            components = self._graph.components[buckets.variables[roots]]
            try:
                batch = _Batch(buckets, begin, end, lambda: abandoned or deadline.passed)
                batch.run(mode)
                totals = batch.upward[buckets.messages[roots] - buckets.messages[begin]]
                energies[components] = np.where(totals < at.IMPOSSIBLE, totals, np.inf)
                down(batch)
            except TimeoutError:
                self.solved[components] = False

        try:
            run_all(run, len(buckets.batches), thread_count())
        finally:
            abandoned = True


class _Buckets:
    """A bucket for each of the ``variables``, which are in their order of elimination."""

    def __init__(self, graph: Graph, thin: Mask, ranks: Ids, sizes: Ids, scopes: Ids) -> None:
        self.graph, self.thin = graph, thin
        members = graph.members(thin)
        self.variables = members[np.argsort(ranks[members])]
        count, numbers = len(members), np.arange(len(members))
        bucket_of = np.full(len(ranks), count)
        bucket_of[self.variables] = numbers
        widths = sizes[members].astype(np.int64) + 1
        starts, owners = starts_of(widths), np.repeat(numbers, widths - 1)
        keys = np.r_[numbers * (count + 1), owners * count + bucket_of[scopes[: len(owners)]]]
        cliques = np.sort(keys) % count
        self.roots: Mask = widths == 1
        parents = np.where(self.roots, count, cliques[starts[:-1] + ~self.roots])
        cliques = self.variables[cliques]
        cells = np.multiply.reduceat(graph.sizes[cliques], starts[:-1])
        self.work = starts_of(cells + 16)
        self.messages = starts_of(cells // graph.sizes[self.variables])
        factors, states = graph.factors, len(graph.variables)
        homes = factors.reduce(np.minimum, bucket_of[graph.factor_variables])
        self.chosen = graph.first[:-1].astype(np.int32)
        self.probabilities, self.losses = np.zeros(states), np.zeros(len(factors))
        self.addresses = Addresses(
            {
                at.CLIQUE_STARTS: starts,
                at.CLIQUES: cliques,
                at.BUCKET_STARTS: starts_of(np.bincount(homes, minlength=count)),
                at.BUCKET_ROWS: np.argsort(homes, kind="stable"),
                at.CHILD_STARTS: starts_of(np.bincount(parents, minlength=count)),
                at.CHILDREN: np.argsort(parents, kind="stable"),
                at.MESSAGES: self.messages,
                at.ENTRY_ROWS: factors.owners,
                at.STATE_HEADS: np.full(states, -1),
                at.NEXT_ENTRIES: np.zeros(len(factors.owners), np.int64),
                at.SAVED: np.zeros(len(factors.owners)),
                at.CHILD_HEADS: np.full(len(ranks), -1),
                at.NEXT_CHILDREN: np.zeros(count, np.int64),
                at.ROW_EXCESS: np.zeros(len(factors)),
                at.ENERGIES: np.zeros(states),
                at.CHOSEN: self.chosen,
                at.PROBABILITIES: self.probabilities,
                at.LOSSES: self.losses,
            }
        )

    @classmethod
    def within(cls, graph: Graph, budgets: Floats) -> _Buckets | None:
        """For the components that can be eliminated within their budgets of cells, if any."""
        counts, variables = np.diff(graph.component_starts), len(graph.sizes)
        changes = np.diff(graph.factor_variables, prepend=-1) != 0
        too_wide = graph.factors.total(1.0 * changes) > np.log2(budgets[graph.factor_components])
        thin = graph.joined.astype(np.int32)
        thin[graph.factor_components[too_wide]] = 0
        if not thin.any():
            return None
        rooms = np.minimum(counts * np.minimum(counts // 2, at.WIDEST), 4 * counts + 2**20) * thin
        room = int(rooms.max())
        ranks, sizes = np.full(variables, -1, np.int32), np.zeros(variables, np.int32)
        scopes = np.zeros(rooms.sum(), np.int32)
        work = Addresses(
            {
                at.RANKS: ranks,
                at.SCOPE_SIZES: sizes,
                at.SCOPES: scopes,
                at.BITS: np.log2(graph.sizes),
                at.NEIGHBOUR_BITS: np.zeros(variables),
                at.NEIGHBOURS: np.full(variables, -1, np.int32),
                at.LINKS: np.zeros(4 * room, np.int32),
                at.EDGES: np.zeros(4 * room + 2, np.int64),
                at.QUEUE: np.zeros(at.QUEUE_STEPS * at.WIDEST, np.int32),
                at.QUEUED: np.zeros(2 * (room + int(counts.max())), np.int32),
                at.CLIQUE: np.zeros(at.WIDEST + 1, np.int32),
            }
        )
        starts = graph.component_starts.ctypes.data
        limits = rooms.ctypes.data, budgets.ctypes.data, thin.ctypes.data
        ORDERING.load().order_variables(graph.addresses.at, work.at, starts, graph.count, *limits)
        return cls(graph, thin > 0, ranks, sizes, scopes) if thin.any() else None

    @cached_property
    def batches(self) -> list[tuple[int, int]]:
        """Runs of buckets that hold whole components."""
        ends = np.flatnonzero(self.roots) + 1
        return list(pairwise([0, *ends[_run_ends(self.work[ends])].tolist()]))


def _run_ends(work: Indices) -> Indices:
    """The last index of each run of about equal work, given the running total."""
    return np.flatnonzero(np.diff(work // _CELLS_AT_ONCE, append=-1))


class _Batch:
    """The messages of some components."""

    def __init__(self, buckets: _Buckets, begin: int, end: int, stop: Callable[[], bool]) -> None:
        self.begin, self.end, self._buckets, self._stop = begin, end, buckets, stop
        first, last = buckets.messages[[begin, end]].tolist()
        self.upward, self.seed = np.empty(last - first), np.ones(1, np.int64)
        self._memory = Addresses(
            {
                at.UPWARD: self.upward,
                at.DOWNWARD: np.empty(last - first),
                at.LEVELS: np.zeros((at.WIDEST + 2) * at.LEVEL),
                at.RANDOM: self.seed,
            }
        )
        # Cells are numbered through all the batches.
        self._memory.addresses[[at.UPWARD, at.DOWNWARD]] -= 8 * first
        ends = begin + 1 + _run_ends(buckets.work[begin + 1 : end + 1])
        self._runs = list(pairwise([begin, *ends.tolist()]))

    def run(self, mode: int) -> None:
        eliminate, buckets = ELIMINATION.load().eliminate, self._buckets
        arrays = buckets.graph.addresses.at, buckets.addresses.at, self._memory.at
        for begin, end in self._runs if mode <= at.SUM else self._runs[::-1]:
            if self._stop():
                raise TimeoutError
            eliminate(*arrays, begin, end, mode)
