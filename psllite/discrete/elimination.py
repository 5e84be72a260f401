"""Exact answers for the components that are small or thin, by variable elimination."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable

import numpy as np

from psllite._util.arrays import Floats, Ids, Indices, Mask, sums
from psllite.compiled.threads import run_all, thread_count
from psllite.discrete.buckets import Batch, Buckets
from psllite.discrete.graph import Graph, largest_losses
from psllite.discrete.native.buckets import MINIMISE, PICK_BEST, PICK_RANDOM, SPREAD, SUM
from psllite.discrete.native.tables import LIMB_BITS
from psllite.discrete.orders import find_order
from psllite.problem import Deadline

MOST_BYTES = 1.3e9
_MOST_CELLS = 2.0**25
_DEAR_CELLS, _CELLS_IN_A_SECOND = 2.0**29.5, 1e8
_BYTES_IN_A_CELL = 2  # at least: a message has a double for every few cells of its clique
_PLAIN_ENERGY = 2.0**26  # below this, one double has a cost to eight decimals
_NEVER = Deadline()


def affordable_cells(deadline: Deadline) -> float:
    """For the components that are not thin: some seconds' work, if there is time."""
    return min(_DEAR_CELLS, _CELLS_IN_A_SECOND * deadline.left)


def seeds(random: np.random.Generator) -> Indices:
    """The state of the compiled loops' generator."""
    return random.integers(1, 2**62, 1)


class Elimination:
    """Takes ``wanted`` components whose cliques have up to ``cells``, and ``per_state`` more each.

    It takes others too while they have ``dear`` cells in all, seeking good orders for them until
    the ``deadline``. The tables take at most ``memory`` bytes at once.

    ``solved`` marks those components, less any that a pass had no time for. A pass returns each
    one's least energy or −log Z, which is infinite if its hard rows cannot hold.
    """

    def __init__(
        self,
        graph: Graph,
        cells: float,
        per_state: float,
        wanted: Mask | bool = True,
        *,
        dear: float = 0,
        memory: float = MOST_BYTES,
        deadline: Deadline = _NEVER,
    ) -> None:
        self._graph, self._memory = graph, memory
        self.solved: Mask = ~graph.joined
        self._buckets: Buckets | None = None
        self._batches: list[tuple[int, int]] = []
        joined = graph.joined & wanted
        if not cells or not joined.any():
            return
        states = np.diff(graph.first[graph.component_starts])
        budgets = np.minimum(cells + per_state * states, max(_MOST_CELLS, cells) + 64.0 * states)
        order = find_order(graph, joined, budgets, dear, memory / _BYTES_IN_A_CELL, deadline)
        if len(order.variables):
            self._buckets = buckets = Buckets(graph, order)
            self._batches = [run for run in buckets.batches if buckets.bytes(*run) <= memory]
            for run in self._batches:
                self.solved[buckets.components(*run)] = True

    def minimise(self, deadline: Deadline = _NEVER) -> tuple[Ids, Floats]:
        """Each variable's best state. Among equals, that is the one without an atom."""
        graph = self._graph
        least = graph.least_costs()
        best = np.flatnonzero(graph.costs == least[graph.variables])
        states = best[np.searchsorted(best, graph.first[:-1])].astype(np.int32)
        energies = least[graph.component_starts[:-1]]
        self._run(energies, deadline, MINIMISE, lambda batch: self._pick(batch, PICK_BEST, states))
        return states, energies

    def marginalise(self, deadline: Deadline = _NEVER) -> tuple[Floats, Floats, Floats]:
        """The probability of each state, and the expected loss of each factor."""
        probabilities, energies = self._alone()
        if self._buckets is None:
            return probabilities, np.zeros(len(self._graph.factors)), energies

        def spread(batch: Batch) -> None:
            batch.pool.cells[batch.roots] = 1
            batch.run(SPREAD)

        plan = self._buckets.plan
        plan.probabilities[:] = probabilities
        self._run(energies, deadline, SUM, spread)
        return plan.probabilities.clip(0, 1), plan.losses.copy(), energies

    def sample(self, states: Ids, random: np.random.Generator) -> Floats:
        """Draw the solved components' variables anew in each row of ``states``."""
        graph, probabilities = self._graph, self._alone()[0]
        alone = graph.members(~graph.joined)
        first, last = graph.first[alone], graph.first[alone + 1] - 1
        running = np.concatenate([[0.0], np.cumsum(probabilities)])
        for sample in states:
            points = running[first] + random.random(len(alone))
            sample[alone] = np.minimum(np.searchsorted(running, points, "right") - 1, last)
        energies, starts = np.zeros(graph.count), random.integers(1, 2**62, graph.count)

        def draw(batch: Batch) -> None:
            batch.pool.seed[0] = starts[graph.components[batch.variables[0]]]
            for sample in states:
                self._pick(batch, PICK_RANDOM, sample)

        self._run(energies, _NEVER, SUM, draw)
        return energies

    def _pick(self, batch: Batch, mode: int, states: Ids) -> None:
        assert self._buckets is not None
        batch.run(mode)
        variables = batch.variables
        states[variables] = self._graph.first[variables] + self._buckets.plan.chosen[variables]

    def _alone(self) -> tuple[Floats, Floats]:
        """The answer for each variable as if it had no factors."""
        graph = self._graph
        least = graph.least_costs()
        odds = np.exp(least[graph.variables] - graph.costs)
        totals = sums(graph.variables, odds, len(least))
        energies = (least - np.log(totals))[graph.component_starts[:-1]]
        return odds / totals[graph.variables], energies

    def _run(
        self, energies: Floats, deadline: Deadline, mode: int, down: Callable[[Batch], None]
    ) -> None:
        """Go up through each batch, and then ``down``."""
        graph, buckets, stop = self._graph, self._buckets, np.zeros(1, np.int64)
        if buckets is None or not self._batches:
            return
        # No own cost is then negative, so none can cancel another and leave only its rounding.
        least = graph.least_costs()
        buckets.plan.costs[:] = graph.costs - least[graph.variables]
        floors = sums(graph.components, least, graph.count)
        rewards = np.maximum(-graph.weights, 0) * largest_losses(graph.factors)
        rewards = sums(graph.factor_components, rewards, graph.count)

        def run(number: int) -> None:
            span, limbs, needed = self._batches[number], 0, 1
            components = buckets.components(*span)
            try:
                while limbs < needed:
                    batch, limbs = None, needed  # frees the last try's tables
                    if buckets.bytes(*span, limbs) > self._memory:
                        self.solved[components] = False
                        return
                    batch = Batch(buckets, *span, limbs, stop)
                    batch.run(mode)
                    totals = batch.energies()
                    needed = _limbs_for(np.abs(totals) + 2 * rewards[components])
                assert batch is not None
                energies[components] = totals + floors[components]
                down(batch)
            except TimeoutError:
                self.solved[components] = False

        largest = max(buckets.bytes(*span) for span in self._batches)
        threads = int(max(min(thread_count(), self._memory / largest), 1))
        if deadline.left < math.inf:
            threading.Thread(target=_watch, args=(deadline, stop), daemon=True).start()
        try:
            run_all(run, len(self._batches), threads)
        finally:
            stop[0] = 1


def _watch(deadline: Deadline, stop: Indices) -> None:
    """Stop the loops once the deadline passes. Another thread may bring it forward."""
    while not (stop[0] or deadline.passed):
        time.sleep(min(deadline.left, 0.02))
    stop[0] = 1


def _limbs_for(energies: Floats) -> int:
    """How many doubles a cell needs, if the states that matter have sums of up to these sizes."""
    largest = energies[np.isfinite(energies)].max(initial=0.0)
    return 1 if largest < _PLAIN_ENERGY else max(math.ceil(math.log2(largest) / LIMB_BITS), 2)
