"""A Markov chain over a graph's states, for annealing and for sampling."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from psllite._util.arrays import Floats, Ids, Indices
from psllite.compiled import thread_count
from psllite.discrete.elimination import seeds
from psllite.discrete.graph import Addresses, Graph
from psllite.discrete.native import CLUSTERS, GIBBS, REPAIRS
from psllite.discrete.native import offsets as at
from psllite.discrete.rows import Rows, starts_of, sums

# While a chain looks for states that keep the hard rows, a broken one costs from this to that.
PENALTIES = 0.25, 16.0
_NARROW = 16
_HARD_BOND, _TIGHT_BOND = 32.0, 1.0
_CLUSTERS_IN_A_SWEEP, _CLUSTER_RATES = 8, (1 / 64, 1 / 2)
_CALL = 1000  # the steps that cost as much as a call of a loop


class Moves:
    """What the chains of one graph share: its rows as they read them, and the moves that it needs.

    A soft row of two atoms is a cost for each, and a *coupling* for both. A chain keeps each
    state's sum of these, and so reads no such row. ``rows`` are the other factors.
    """

    def __init__(self, graph: Graph, *, clusters: bool) -> None:
        self.graph, factors, states = graph, graph.factors, len(graph.variables)
        pairs = factors.take(factors.widths == 2)
        left, right = pairs.coefficients.reshape(-1, 2).T
        excess = (pairs.constants + shift for shift in (0, left, right, left + right))
        none, first, second, both = (_price(pairs, each) for each in excess)
        alone = np.c_[first - none, second - none] * ~pairs.hard[:, None]
        self.costs = graph.costs + sums(pairs.columns, alone.ravel(), states)
        keys = pairs.columns * states + pairs.columns.reshape(-1, 2)[:, ::-1].ravel()
        keys, merged = np.unique(keys, return_inverse=True)
        products = (both - first - second + none)[pairs.owners]
        self.owners, self.others = np.divmod(keys, states)
        self.couplings = sums(merged, products * ~pairs.hard[pairs.owners], len(keys))
        apart = graph.variables[self.owners] != graph.variables[self.others]
        bonds = sums(merged, products, len(keys)) * apart
        self.rows = factors.take(factors.hard | (factors.widths > 2))
        self.addresses = Addresses(
            graph.arrays(self.rows, self.rows.weights)
            | {
                at.PAIR_STARTS: starts_of(np.bincount(self.owners, minlength=states)),
                at.PAIR_STATES: self.others.astype(np.int32),
                at.COUPLINGS: self.couplings,
                at.BONDS: bonds,
            }
        )
        steps = 2 * np.bincount(self.rows.columns, minlength=states) + 4
        self._work = np.add.reduceat(
            steps + np.bincount(self.owners, minlength=states), graph.first[:-1]
        )
        self.loops: list[tuple[Callable[..., None], Floats]] = []
        """The moves beside Gibbs steps, with the rate at which each works on each variable."""
        if ((rates := self._repair_rates()) >= 0).any():
            self.loops.append((REPAIRS.load().cross, rates))
        if clusters and (tight := np.abs(bonds) >= _TIGHT_BOND).any():
            sizes = np.diff(graph.component_starts)[graph.components]
            rates = np.clip(_CLUSTERS_IN_A_SWEEP / sizes, *_CLUSTER_RATES)
            rates *= np.bincount(graph.variables[self.owners[tight]], minlength=len(rates)) > 0
            self.loops.append((CLUSTERS.load().turn_clusters, rates))

    def work(self, variables: Ids) -> int:
        """About how many steps a sweep takes."""
        steps = int(self._work[variables].sum())
        return steps + (steps + _CALL) * len(self.loops)

    def threads(self, variables: Ids) -> int:
        """Short calls would only pass Python's lock back and forth."""
        return 1 if self.loops and self.work(variables) < 10 * _CALL else thread_count()

    def _repair_rates(self) -> Floats:
        """−1 where even an exchange is of no use. Wide rows make repairs dear, and so rare."""
        rows, variables = self.rows, self.graph.variables[self.rows.columns]
        widest = np.zeros(len(self.graph.sizes), np.int64)
        np.maximum.at(widest, variables, (rows.widths * rows.hard)[rows.owners])
        entries = np.bincount(variables, minlength=len(widest))
        rates = np.where(widest > 0, (entries + _NARROW) / np.maximum(widest, 1), -1.0)
        rates[variables[(rows.widths > 3)[rows.owners] & (widest[variables] == 0)]] = 0
        return rates


def _price(rows: Rows, excess: Floats) -> Floats:
    broken = rows.distances(excess) > rows.slack
    return np.where(rows.hard, _HARD_BOND * broken, rows.weights * rows.losses(excess))


class Chain:
    """It starts at random. ``totals`` adds up each state's conditional probability."""

    def __init__(self, moves: Moves, random: np.random.Generator) -> None:
        self._moves, graph, self._sweep = moves, moves.graph, GIBBS.load().sweep
        variables, states = len(graph.sizes), len(graph.variables)
        self.states: Ids = np.zeros(variables, np.int32)
        self.totals, self._fields = np.zeros(states), np.zeros(states)
        self._excess = np.zeros(len(moves.rows))
        self._memory = Addresses(
            {
                at.STATES: self.states,
                at.EXCESS: self._excess,
                at.FIELDS: self._fields,
                at.SEED: seeds(random),
                at.SOFT: np.zeros(states),
                at.ODDS: np.zeros(states),
                at.TOTALS: self.totals,
                at.LOCKS: np.zeros(variables, np.int64),
                at.GOALS: np.full(variables, -1, np.int32),
                at.PATH: np.zeros(at.STEP * (variables + 1), np.int32),
                at.STACK: np.zeros(len(moves.rows.columns), np.int32),
                at.WALKS: np.zeros(1, np.int64),
            }
        )
        self.place(graph.first[:-1] + random.integers(graph.sizes))

    def place(self, states: Ids | Indices) -> None:
        moves, on = self._moves, self._moves.graph.indicator(states)
        self.states[:], self._excess[:] = states, moves.rows.excess(on)
        self._fields[:] = moves.costs + sums(
            moves.owners, moves.couplings * on[moves.others], len(on)
        )

    def sweep(self, variables: Ids, sweeps: int, beta: float, penalty: float = at.HUGE) -> None:
        """At the inverse temperature β. Without a ``penalty``, hard rows hold before and after."""
        where, own = (self._moves.addresses.at, self._memory.at), variables.ctypes.data
        if penalty < at.HUGE or not self._moves.loops:
            self._sweep(*where, own, len(variables), sweeps, beta, penalty)
            return
        moves = [(move, rates.ctypes.data) for move, rates in self._moves.loops]
        for _ in range(sweeps):
            self._sweep(*where, own, len(variables), 1, beta, penalty)
            for move, rates in moves:
                move(*where, own, len(variables), rates, beta)
