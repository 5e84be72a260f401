"""The stages that find marginals and samples. Each answers some of the components that are left.

In turn: the paths of a diagram, elimination, rounded sums, and chains with tempering or mean field.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from psllite._util.arrays import Floats, Indices, Mask
from psllite._util.progress import Progress, silent
from psllite.discrete.chain import Moves
from psllite.discrete.elimination import MOST_BYTES, Elimination, affordable_cells
from psllite.discrete.graph import Graph
from psllite.discrete.limits import GRAPH, SAMPLER, room_beside, share_of
from psllite.discrete.mean_field import MeanField
from psllite.discrete.partial_sums import Paths, room_for_states, sample_by_rounding
from psllite.discrete.rows import boolean_rows, merge_opposites, presolve
from psllite.discrete.sampling import TEMPERED_WORK, Estimate, Sampler, Tempering
from psllite.discrete.starts import NoStateError, any_states, checked_estimate, scattered_chains
from psllite.errors import LimitError
from psllite.problem import Deadline, Problem, Rows

# Enough for any component of 20 atoms, and about what sampling costs for each state of a large one.
_CELLS, _CELLS_PER_STATE = 2.0**22, 2048.0
_EXACT_CELLS, _EXACT_BYTES = 2.0**32, 2.0**32  # on request: about a minute
_EXACT_SHARE, _LEAST_SECONDS = 0.7, 0.2  # of a time limit; the rest is kept for sampling
_LONG, _MOST_LONG_ROWS = 20, 8  # bits of a row's joint states; such rows in a component
_MOST_FAILURES = 4  # of diagrams; the other components are then likely to fail too
_FINEST_TOLERANCE = 0.002  # that rounded sums are sampled to
_BURN_IN = 100


class Stages:
    """``values``, their standard ``errors`` and so many ``samples`` have a column for each atom.

    ``left``, ``exact``, ``rough`` and ``coarse``, which missed the tolerance, mark components.
    """

    def __init__(
        self,
        problem: Problem,
        seed: int,
        deadline: Deadline,
        progress: Progress = silent,
        *,
        samples: int = 0,
        fixed: Floats | None = None,
    ) -> None:
        self._problem, self._deadline, self._progress = problem, deadline, progress
        self._memory, self._random = room_beside(GRAPH, problem), np.random.default_rng(seed)
        rows, fixed = presolve(boolean_rows(problem), fixed)
        rows, fixed, self._kept, self._dropped = merge_opposites(rows, fixed)
        if rows.impossible().any():
            raise NoStateError(proved=True)
        self._graph = graph = Graph(rows, fixed)
        self.values, self.errors = fixed.copy(), np.where(np.isnan(fixed), np.nan, 0.0)
        self.samples: Mask = np.tile(fixed == 1, (samples, 1))
        self.left = np.ones(graph.count, bool)
        self.exact, self.rough, self.coarse = np.zeros((3, graph.count), bool)
        self.sweeps = 0

    def answer(self, method: str, tolerance: float | None) -> str:
        """Run the method's stages. Gives the name of the last one that was needed.

        Without a ``tolerance``, chains only burn in and are not checked.
        """
        self._solve_exactly(method)
        if method == "auto" and tolerance is not None:
            self._round_sums(tolerance)
        solver = "mean-field" if method == "mean-field" else "gibbs"
        if not self.left.any():
            solver = "elimination" if self.exact.all() else "rejection"
        elif self._deadline.passed:
            self._give_up()
        elif method == "mean-field":
            self._mean_field()
        else:
            self._run_chains(tolerance)
        self.values[self._dropped] = 1 - self.values[self._kept]
        self.errors[self._dropped] = self.errors[self._kept]
        self.samples[:, self._dropped] = ~self.samples[:, self._kept]
        return solver

    def atoms_of(self, components: Mask) -> Mask:
        """With those that were merged with their opposites."""
        atoms = self._graph.atoms_of(components)
        atoms[self._dropped] = atoms[self._kept]
        return atoms

    def _solve_exactly(self, method: str) -> None:
        """``thin`` seeks no better orders. ``gibbs`` and ``mean-field`` get only lone variables."""
        self._progress("eliminating", 0, None)
        graph, insists = self._graph, method == "exact"
        deadline = share_of(self._deadline, 1 if insists else _EXACT_SHARE, _LEAST_SECONDS)
        cells = 0 if method in ("gibbs", "mean-field") else _CELLS
        dear = {"exact": _EXACT_CELLS, "auto": affordable_cells(deadline)}.get(method, 0)
        memory = min(self._memory, _EXACT_BYTES if insists else MOST_BYTES)
        if cells:
            self._follow_paths(deadline)
        elimination = Elimination(
            graph, cells, _CELLS_PER_STATE, self.left, dear=dear, memory=memory, deadline=deadline
        )
        too_dense = self.left & ~elimination.solved
        if insists and too_dense.any() and not deadline.passed:
            atoms = np.count_nonzero(graph.atom_components == np.argmax(too_dense))
            raise LimitError(
                f"a component of {atoms:,} targets is too densely joined for exact marginals, "
                "within their limits of work and memory; the method auto samples it"
            )
        self._eliminate(elimination, deadline)
        if insists and self.left.any():
            raise NoStateError(proved=False)
        self.exact = ~self.left
        self.errors[graph.atoms_of(self.exact)] = 0

    def _with_long_rows(self, deadline: Deadline) -> Iterator[tuple[int, Indices, Rows]]:
        """Each such component that is left, its atoms in the order of states, and its rows."""
        graph, failures = self._graph, 0
        long = np.bincount(graph.factor_components, graph.factor_bits > _LONG, graph.count)
        for component in np.flatnonzero(self.left & (long > 0) & (long <= _MOST_LONG_ROWS)):
            if failures == _MOST_FAILURES or deadline.passed:
                return
            atoms, rows = graph.cut(np.array([component]))
            order = np.argsort(graph.state_of[atoms])
            yield int(component), atoms[order], rows.renumbered(np.argsort(order), rows.size)
            failures += self.left[component]

    def _follow_paths(self, deadline: Deadline) -> None:
        for component, atoms, rows in self._with_long_rows(deadline):
            if paths := Paths.of(rows, room_for_states(self._memory, deadline)):
                self.values[atoms], self.left[component] = paths.probabilities(), False
                self.samples[:, atoms] = paths.sample(len(self.samples), self._random)

    def _eliminate(self, elimination: Elimination, deadline: Deadline) -> None:
        """What it leaves has the probabilities of its own costs."""
        graph, atoms = self._graph, self._graph.atoms_of(self.left)
        if len(self.samples):
            states = np.zeros((len(self.samples), len(graph.sizes)), np.int32)
            energies = elimination.sample(states, self._random)
            self.samples[:, atoms] = graph.truths(states, atoms)
        else:
            probabilities, _, energies = elimination.marginalise(deadline)
            self.values[atoms] = graph.per_atom(probabilities)[atoms]
        if np.isinf(energies[elimination.solved]).any():
            raise NoStateError(proved=True)
        self.left &= ~elimination.solved

    def _round_sums(self, tolerance: float) -> None:
        """Independent samples, under one long sum whose sizes give too many totals."""
        if tolerance < _FINEST_TOLERANCE:
            return
        count = max(math.ceil(0.5 / tolerance**2), len(self.samples))
        deadline = share_of(self._deadline, 0.5)
        for component, atoms, rows in self._with_long_rows(deadline):
            room = room_for_states(self._memory, deadline)
            samples = sample_by_rounding(rows, count, room, self._random, deadline)
            if samples is not None:
                self.values[atoms] = means = samples.mean(axis=0)
                self.errors[atoms] = np.sqrt((means * (1 - means) + 1 / count) / len(samples))
                self.samples[:, atoms], self.left[component] = samples[: len(self.samples)], False

    def _give_up(self) -> None:
        """For want of time. Where a hard row is left, it is not even known that it can hold."""
        if self._graph.factors.hard[self.left[self._graph.factor_components]].any():
            raise NoStateError(proved=False)
        self.rough = self.left

    def _mean_field(self) -> None:
        graph, atoms = self._graph, self._graph.atoms_of(self.left)
        # Mean field would answer even if the hard rows could not hold.
        doubtful = self.left & graph.broken(graph.first[:-1])
        if doubtful.any():
            any_states(graph, doubtful, self._random, self._deadline)
        field = MeanField(graph, self.left)
        self.rough = self.left & (not field.run(self._deadline))
        self.values[atoms], self.sweeps = graph.per_atom(field.probabilities)[atoms], field.sweeps

    def _run_chains(self, tolerance: float | None) -> None:
        spare = room_beside(SAMPLER, self._problem)
        graph, moves = self._graph, Moves(self._graph, sampling=True)
        chains = scattered_chains(moves, self.left, self._random, self._deadline)
        sampler, atoms = Sampler(chains, self.left, self._progress), graph.atoms_of(self.left)
        if tolerance is None:
            sampler.advance(sampler.variables, _BURN_IN, self._deadline)
            self.samples[:, atoms] = sampler.sample(len(self.samples))
            return
        estimate = checked_estimate(sampler, tolerance, self._deadline, spare)
        self._keep(sampler, estimate, tolerance, np.flatnonzero(atoms), np.flatnonzero(self.left))
        self.sweeps = sampler.sweeps
        for component in np.flatnonzero(self.rough & (moves.component_work <= TEMPERED_WORK)):
            own, rows = graph.cut(np.array([component]))
            variables = slice(*graph.component_starts[component : component + 2])
            modes = np.array([chain.states[variables] for chain in chains])
            modes -= graph.first[variables.start]
            ladders = Tempering(Graph(rows), modes, self._random, self._progress)
            estimate = ladders.estimate(tolerance, self._deadline)
            if estimate.largest_errors[0] < np.inf:
                self._keep(ladders, estimate, tolerance, own, np.array([component]))
            if self.rough[component] or self._deadline.passed:
                break  # the whole answer is rough, however the others come out

    def _keep(
        self, sampler: Sampler, found: Estimate, tolerance: float, atoms: Indices, parts: Indices
    ) -> None:
        """What the sampler wanted has these numbers here: its ``atoms``, and their components."""
        wanted = sampler.wanted
        states = sampler.graph.state_of[sampler.graph.atoms_of(wanted)]
        self.values[atoms], self.errors[atoms] = found.probabilities[states], found.errors[states]
        self.rough[parts] = ~found.trusted(tolerance)[wanted]
        self.coarse[parts] = ~found.within(tolerance)[wanted]
        self.samples[:, atoms] = sampler.sample(len(self.samples))
