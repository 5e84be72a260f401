"""Mean field: the independent distribution that is nearest to the model's. Quick, and biased.

Each variable in turn answers the others' probabilities. ``moments`` has the mean and the variance
of each row's excess. A hard row counts as a heavy one.
"""

import math
from collections.abc import Sequence

import numpy as np

from psllite._util.arrays import Floats, Mask
from psllite.compiled.library import Library
from psllite.compiled.source import F64, I64, shift
from psllite.discrete.graph import Graph
from psllite.discrete.native.factors import breaks, loss, traits_of
from psllite.discrete.native.records import HUGE, IMPOSSIBLE, SCALE, SLACK, Factors
from psllite.problem import Deadline

_SETTLED = 1e-6
_MOST_SWEEPS = 500
_HARD_WEIGHT = 10.0
_ENUMERATED = 6  # a wider row's excess is taken to be normal


class MeanField:
    """Over the ``wanted`` components. Each run starts from the last one's ``probabilities``."""

    def __init__(self, graph: Graph, wanted: Mask) -> None:
        self._graph = graph
        self._variables = graph.members(wanted)
        self.states: Mask = wanted[graph.state_components]
        self.factors = np.flatnonzero(wanted[graph.factor_components])
        self.probabilities: Floats = 1 / graph.sizes[graph.variables]
        self.sweeps = 0

    def run(self, deadline: Deadline, most_sweeps: int = _MOST_SWEEPS) -> bool:
        """Says whether the probabilities settled."""
        p, moments, energies = self.probabilities, self._moments(), np.zeros(len(self.states))
        arrays = self._graph.record, p, moments, energies, self._variables
        for _ in range(most_sweeps):
            before = p.copy()
            _LOOPS.run(relax, *arrays, len(self._variables))
            self.sweeps += 1
            if np.abs(p - before).max(initial=0.0) <= _SETTLED:
                return True
            if deadline.passed:
                break
        return False

    def losses(self) -> Floats:
        """The expected loss of each of its ``factors``."""
        moments, losses = self._moments(), np.zeros(len(self._graph.factors))
        arrays = self._graph.record, self.probabilities, moments, self.factors
        _LOOPS.run(expect, *arrays, len(self.factors), losses)
        return losses[self.factors]

    def free_energy(self, losses: Floats) -> float:
        """Expected cost less entropy: an upper bound on −log Z."""
        graph, p = self._graph, self.probabilities[self.states]
        factors = graph.factors
        weights = np.where(factors.hard, _HARD_WEIGHT / factors.largest, graph.weights)[
            self.factors
        ]
        return float(p @ (graph.costs[self.states] + np.log(p + (p == 0))) + weights @ losses)

    def _moments(self) -> Floats:
        factors, p = self._graph.factors, self.probabilities
        variances = factors.total(factors.coefficients**2 * (p * (1 - p))[factors.columns])
        return np.column_stack([factors.excess(p), variances])


def _price(traits: F64, excess: float) -> float:
    if traits[SLACK] < IMPOSSIBLE and not breaks(traits, excess):
        return 0.0
    return loss(traits, excess)


def _expected(graph: Factors, p: F64, moments: F64, row: int, extra: float) -> float:
    """The row's expected loss, with ``extra`` added to its excess."""
    span, traits, total = shift(graph.row_starts, row), traits_of(graph, row), 0.0
    width = span[1] - span[0]
    if width > _ENUMERATED:
        spread = math.sqrt(max(moments[2 * row + 1], 0.0))
        for node in range(-6, 7):
            excess = moments[2 * row] + extra + 0.5 * node * spread
            total += math.exp(-0.125 * node * node) / 5.008122 * _price(traits, excess)
        return total
    states, variables = shift(graph.row_states, span[0]), graph.variables
    for chosen in range(1 << width):
        chance, excess, k = 1.0, graph.constants[row] + extra, 0
        while k < width and chance > 0:
            variable, none, own, count = variables[states[k]], 1.0, 0.0, 0
            while k < width and variables[states[k]] == variable:
                none -= p[states[k]]
                if (chosen >> k) & 1:
                    own, count = p[states[k]], count + 1
                    excess += graph.row_coefficients[span[0] + k]
                k += 1
            chance *= max(none, 0.0) if count == 0 else own if count == 1 else 0.0
        total += chance * _price(traits, excess)
    return total


def _set(graph: Factors, p: F64, moments: F64, state: int, new: float) -> None:
    starts, old = graph.state_starts, p[state]
    for entry in range(starts[state], starts[state + 1]):
        row, a = graph.state_rows[entry], graph.state_coefficients[entry]
        moments[2 * row] += a * (new - old)
        moments[2 * row + 1] += a * a * (new * (1 - new) - old * (1 - old))
    p[state] = new


def relax(
    graphs: Sequence[Factors], p: F64, moments: F64, energies: F64, variables: I64, count: int
) -> None:
    """One update of each variable."""
    graph = graphs[0]
    first, starts = graph.first, graph.state_starts
    for place in range(count):
        begin, end = first[variables[place]], first[variables[place] + 1]
        for state in range(begin, end):
            _set(graph, p, moments, state, 0.0)
        least, total = HUGE, 0.0
        for state in range(begin, end):
            energy = graph.costs[state]
            for entry in range(starts[state], starts[state + 1]):
                row, a = graph.state_rows[entry], graph.state_coefficients[entry]
                hard = traits_of(graph, row)[SLACK] < IMPOSSIBLE
                weight = _HARD_WEIGHT * traits_of(graph, row)[SCALE] if hard else graph.weights[row]
                for on in range(2):
                    energy += (2 * on - 1) * weight * _expected(graph, p, moments, row, on * a)
            energies[state], least = energy, min(least, energy)
        for state in range(begin, end):
            energies[state] = math.exp(least - energies[state])
            total += energies[state]
        for state in range(begin, end):
            _set(graph, p, moments, state, energies[state] / total)


def expect(
    graphs: Sequence[Factors], p: F64, moments: F64, rows: I64, count: int, losses: F64
) -> None:
    """The expected losses of some rows."""
    for place in range(count):
        losses[rows[place]] = _expected(graphs[0], p, moments, rows[place], 0.0)


_LOOPS = Library("mean-field", (relax, expect), exact=True)
