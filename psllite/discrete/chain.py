"""One Markov chain over a graph's states, for annealing and for sampling."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from psllite._util.arrays import Floats, Ids, Indices
from psllite.discrete.elimination import seeds
from psllite.discrete.graph import Addresses, Graph
from psllite.discrete.native import CLUSTERS, GIBBS, REPAIRS
from psllite.discrete.native import offsets as at

# While a chain looks for states that keep the hard rows, a broken one costs from this to that.
PENALTIES = 0.25, 16.0
_NARROW = 16
_TIGHT = 0.5  # the least weight of a row along which clusters are worth growing
_CLUSTER_RATE = 1 / 32
_FEW_VARIABLES = 1000

Move = tuple[Callable[..., None], Floats]
"""A compiled loop, and the rate at which it works on each variable."""


class Chain:
    """It starts at random. ``totals`` adds up each state's conditional probability."""

    def __init__(self, graph: Graph, moves: list[Move], random: np.random.Generator) -> None:
        self._graph = graph
        variables, states = len(graph.sizes), len(graph.variables)
        self.states: Ids = np.zeros(variables, np.int32)
        self.totals, self._excess = np.zeros(states), np.zeros(len(graph.factors))
        self._memory = Addresses(
            {
                at.STATES: self.states,
                at.EXCESS: self._excess,
                at.SEED: seeds(random),
                at.SOFT: np.zeros(states),
                at.ODDS: np.zeros(states),
                at.TOTALS: self.totals,
                at.LOCKS: np.zeros(variables, np.int64),
                at.GOALS: np.full(variables, -1, np.int32),
                at.PATH: np.zeros(at.STEP * (variables + 1), np.int32),
                at.STACK: np.zeros(len(graph.factors.columns), np.int32),
                at.WALKS: np.zeros(1, np.int64),
            }
        )
        self._sweep, self._moves, self._shared = GIBBS.load().sweep, moves, graph.addresses
        self.place(graph.first[:-1] + random.integers(graph.sizes))

    def place(self, states: Ids | Indices) -> None:
        self.states[:] = states
        self._excess[:] = self._graph.factors.excess(self._graph.indicator(states))

    def sweep(self, variables: Ids, sweeps: int, beta: float, penalty: float = at.HUGE) -> None:
        """At the inverse temperature β. Without a ``penalty``, hard rows hold before and after."""
        where = self._shared.at, self._memory.at, variables.ctypes.data, len(variables)
        if penalty < at.HUGE or not self._moves:
            self._sweep(*where, sweeps, beta, penalty)
            return
        # Each kind of move takes several turns in a row where one would cost less than the call.
        turns = min(max(_FEW_VARIABLES // len(variables), 1), 16)
        repeated = np.tile(variables, turns)
        for done in range(0, sweeps, turns):
            count = min(turns, sweeps - done)
            self._sweep(*where, count, beta, penalty)
            for move, rates in self._moves:
                run = repeated.ctypes.data, count * len(variables)
                move(*where[:2], *run, rates.ctypes.data, beta)


def crossings(graph: Graph) -> list[Move]:
    """Exchanges, for the variables of hard or wide rows, and repairs, for those of hard ones.

    A repair reads whole rows, so it is tried seldom where they are wide.
    """
    factors, variables = graph.factors, graph.factor_variables
    widest = np.zeros(len(graph.sizes), np.int64)
    np.maximum.at(widest, variables, (factors.widths * factors.hard)[factors.owners])
    entries = np.bincount(variables, minlength=len(widest))
    rates = np.where(widest > 0, (entries + _NARROW) / np.maximum(widest, 1), -1.0)
    rates[variables[(factors.widths > 3)[factors.owners] & (widest[variables] == 0)]] = 0
    return [(REPAIRS.load().cross, rates)] if (rates >= 0).any() else []


def cluster_moves(graph: Graph) -> list[Move]:
    """For the variables of heavy or hard rows of two atoms."""
    factors, rates = graph.factors, np.zeros(len(graph.sizes))
    tight = (factors.widths == 2) & (factors.hard | (graph.weights >= _TIGHT))
    rates[graph.factor_variables[tight[factors.owners]]] = _CLUSTER_RATE
    return [(CLUSTERS.load().turn_clusters, rates)] if tight.any() else []


def sweep_work(graph: Graph, variables: Ids) -> int:
    """The states and entries that a sweep visits."""
    entries = np.bincount(graph.factor_variables, minlength=len(graph.sizes))
    return int((entries + 4 * graph.sizes)[variables].sum())
