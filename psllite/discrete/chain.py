"""One Markov chain over a graph's states, for annealing and for sampling."""

from __future__ import annotations

import numpy as np

from psllite._util.arrays import Floats, Ids, Indices
from psllite.discrete.elimination import seeds
from psllite.discrete.graph import Addresses, Graph
from psllite.discrete.native import SAMPLING
from psllite.discrete.native import offsets as at

# While a chain looks for states that keep the hard rows, a broken one costs from this to that.
PENALTIES = 0.25, 16.0
_NARROW = 16


class Chain:
    """It starts at random. ``totals`` adds up each state's conditional probability."""

    def __init__(self, graph: Graph, efforts: Floats, random: np.random.Generator) -> None:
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
                at.EFFORTS: efforts,
                at.LOCKS: np.zeros(variables, np.int64),
                at.GOALS: np.full(variables, -1, np.int32),
                at.PATH: np.zeros(at.STEP * (variables + 1), np.int32),
                at.STACK: np.zeros(len(graph.factors.columns), np.int32),
                at.WALKS: np.zeros(1, np.int64),
            }
        )
        self._sweep, self._shared = SAMPLING.load().sweep, graph.addresses
        self.place(graph.first[:-1] + random.integers(graph.sizes))

    def place(self, states: Ids | Indices) -> None:
        self.states[:] = states
        self._excess[:] = self._graph.factors.excess(self._graph.indicator(states))

    def sweep(self, variables: Ids, sweeps: int, beta: float, penalty: float = at.HUGE) -> None:
        """At the inverse temperature β. Without a ``penalty``, hard rows hold before and after."""
        where = self._shared.at, self._memory.at, variables.ctypes.data
        self._sweep(*where, len(variables), sweeps, beta, penalty)


def efforts(graph: Graph) -> Floats:
    """How often each variable tries a repair, or −1 if it has no use for an exchange either.

    A repair reads whole rows, so it is tried seldom where they are wide.
    """
    factors, variables = graph.factors, graph.factor_variables
    widest = np.zeros(len(graph.sizes), np.int64)
    np.maximum.at(widest, variables, (factors.widths * factors.hard)[factors.owners])
    entries = np.bincount(variables, minlength=len(widest))
    found = np.where(widest > 0, (entries + _NARROW) / np.maximum(widest, 1), -1.0)
    found[variables[(factors.widths > 3)[factors.owners] & (widest[variables] == 0)]] = 0
    return found


def sweep_work(graph: Graph, variables: Ids) -> int:
    """The states and entries that a sweep visits."""
    entries = np.bincount(graph.factor_variables, minlength=len(graph.sizes))
    return int((entries + 4 * graph.sizes)[variables].sum())
