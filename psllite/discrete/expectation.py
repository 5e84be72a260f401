"""The E-step of EM: expectations under one structure and changing weights."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from psllite._util.arrays import Floats, Mask
from psllite.discrete.elimination import MOST_BYTES, Elimination
from psllite.discrete.graph import Graph
from psllite.discrete.limits import GRAPH, room_beside
from psllite.discrete.matching import Matching, matched_components
from psllite.discrete.mean_field import MeanField
from psllite.discrete.rows import boolean_rows, propagate
from psllite.errors import GroundingError
from psllite.problem import Deadline, Problem

_CELLS, _CELLS_PER_STATE = 2.0**12, 64.0
_SWEEPS = 30
_CONFLICT = "the hard rules cannot all hold, with each target 0 or 1 and the truth as it is given"


class Expected(NamedTuple):
    """``distances`` is E[d^exponent] for each row. Where not ``exact``, log Z is an estimate."""

    probabilities: Floats
    distances: Floats
    log_partition: float
    exact: Mask


class Expectation:
    """Exact on thin components, belief propagation on matchings, and mean field on the rest.

    ``fixed`` is NaN for a free atom.
    """

    def __init__(self, problem: Problem, fixed: Floats | None = None) -> None:
        memory, rows = min(room_beside(GRAPH, problem), MOST_BYTES), boolean_rows(problem)
        fixed = propagate(rows, fixed)
        rows = rows.given(fixed)
        if rows.impossible().any():
            raise GroundingError(_CONFLICT)
        self._graph = graph = Graph(rows, fixed)
        self._elimination = Elimination(graph, _CELLS, _CELLS_PER_STATE, memory=memory)
        solved = self._elimination.solved
        matched = matched_components(graph) & ~solved
        self._matching = Matching(graph, matched) if matched.any() else None
        rest = ~(solved | matched)
        self._mean_field = MeanField(graph, rest) if rest.any() else None
        self._exact = np.append(solved, True)[graph.atom_components]

    def __call__(self, problem: Problem) -> Expected:
        """``problem`` differs from the first one only in its weights."""
        graph = self._graph
        graph.weigh(problem.row_weights())
        probabilities, losses, energies = self._elimination.marginalise()
        energy = graph.offset + float(energies[self._elimination.solved].sum())
        if energy == np.inf:
            raise GroundingError(_CONFLICT)
        if matching := self._matching:
            matching.run(_SWEEPS)
            probabilities[matching.states] = matching.probabilities[matching.states]
            energy -= matching.log_partition
        if field := self._mean_field:
            field.run(Deadline(), _SWEEPS)
            probabilities[field.states] = field.probabilities[field.states]
            losses[field.factors] = field.losses()
            energy += field.free_energy(losses[field.factors])
        distances = graph.expected_losses(probabilities, losses)
        return Expected(graph.per_atom(probabilities), distances, -energy, self._exact)
