"""Simulated annealing, for an answer in time where HiGHS has no good one."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator

import numpy as np

from psllite._util.arrays import Floats, Indices, Mask, sums
from psllite.discrete.chain import PENALTIES, Chain, Moves
from psllite.discrete.graph import Graph
from psllite.problem import Deadline

_WORK_AT_ONCE = 200_000
_LAST_SWEEPS = 2


class Annealer:
    """Works on the ``wanted`` components, until the deadline."""

    def __init__(self, graph: Graph, wanted: Mask, seed: int, deadline: Deadline) -> None:
        self._graph, self._wanted, self._deadline = graph, wanted, deadline
        self._moves = Moves(graph, sampling=False)
        self._chain = Chain(self._moves, np.random.default_rng(seed))

    def run(self, seconds: float) -> Floats:
        """Cool once, in about so long. Returns the atoms' values, which may break hard rows."""
        graph, chain, end = self._graph, self._chain, time.monotonic() + seconds
        broken = graph.broken(chain.states) & self._wanted
        if broken.any():
            variables = graph.members(broken)
            for sweeps, penalty in self._ramp(variables, seconds / 2, *PENALTIES):
                chain.sweep(variables, sweeps, 0.0, penalty)
            broken = graph.broken(chain.states)
        variables = graph.members(self._wanted & ~broken)
        if len(variables):
            hot, cold = _temperatures(graph, variables)
            for sweeps, beta in self._ramp(variables, end - time.monotonic(), 1 / hot, 1 / cold):
                chain.sweep(variables, sweeps, beta)
            chain.sweep(variables, _LAST_SWEEPS, 1e6 / cold)
        return graph.values_in(chain.states)

    def _ramp(
        self, variables: Indices, seconds: float, low: float, high: float
    ) -> Iterator[tuple[int, float]]:
        """Sweeps to make, and a number that rises geometrically with the clock."""
        began, done = time.monotonic(), 0.0
        sweeps = max(_WORK_AT_ONCE // self._moves.work(variables), 1)
        while done < 1 and not self._deadline.passed:
            done = min((time.monotonic() - began) / seconds, 1.0) if seconds > 0 else 1.0
            yield sweeps, low * (high / low) ** done


def _temperatures(graph: Graph, variables: Indices) -> tuple[float, float]:
    """Hot enough that a typical variable changes freely, and cold enough for the light rows."""
    factors, first = graph.factors, graph.first[:-1]
    steps = graph.weights[factors.owners] * np.abs(factors.coefficients) ** np.where(
        factors.exponents[factors.owners] == 2, 2, 1
    )
    own = graph.cost_ranges()
    swings = own**2 + sums(graph.factor_variables, steps**2, len(first)) / (graph.sizes - 1)
    hot = 0.6 * math.sqrt(swings[variables].mean()) or 1.0
    sizes = np.r_[steps[np.isin(graph.factor_variables, variables)], (own / graph.sizes)[variables]]
    light = float(np.quantile(sizes[sizes > 0], 0.1)) if sizes.any() else hot
    return hot, min(max(light / 8, hot / 1000), hot / 10)
