"""Marginals by Gibbs sampling: several chains, run until they agree."""

from __future__ import annotations

import itertools
import math
from typing import NamedTuple

import numpy as np

from psllite._util.arrays import Floats, Ids, Indices, Mask, sums
from psllite._util.progress import Progress
from psllite.compiled.threads import run_all, thread_count
from psllite.discrete.chain import Chain, Moves
from psllite.discrete.graph import Graph
from psllite.problem import Deadline

TOLERANCE = 0.007
_WORST = 4  # times the tolerance, for any one atom
_AIM = 1.25  # the same, while more sweeps are cheap
_DISAGREEMENT = 0.05  # with a larger standard error, some chain is elsewhere than the others
_LEAST_SWEEPS = 384  # that count; the spread of shorter chains means nothing
_LEAST_GAP, _MOST_GAP = 5, 100  # sweeps between two samples
_WORK_AT_ONCE = 1_000_000
# For each chain. A small model is sampled well past the tolerance. Chains that still disagree after
# the second figure are left to tempering, if a sweep takes no more than `TEMPERED_WORK`.
_LEAST_WORK, _PATIENCE, _MOST_WORK = 3e6, 1e7, 2e9
TEMPERED_WORK = 1.2e5
_LADDERS, _RUNGS = 4, 16


class Estimate(NamedTuple):
    """Each state's probability and standard error; and each component's mean and largest error.

    The last two are infinite where the chains ran too briefly, or met costs too large to weigh.
    """

    probabilities: Floats
    errors: Floats
    mean_errors: Floats
    largest_errors: Floats

    @classmethod
    def of(cls, graph: Graph, means: Floats, *, long_enough: bool) -> Estimate:
        """From a row of means for each chain. Their spread holds whatever their autocorrelation."""
        errors = means.std(axis=0, ddof=1) / math.sqrt(len(means)) * graph.has_atom
        components = graph.state_components
        atoms = sums(components, graph.has_atom.astype(float), graph.count)
        mean = sums(components, errors, graph.count) / atoms
        largest = np.maximum.reduceat(errors, graph.first[graph.component_starts[:-1]])
        if not long_enough:
            mean[:] = largest[:] = np.inf
        return cls(means.mean(axis=0).clip(0, 1), errors, mean, largest)

    def within(self, tolerance: float) -> Mask:
        worst = min(_WORST * tolerance, _DISAGREEMENT)
        return (self.mean_errors <= tolerance) & (self.largest_errors <= worst)

    def well_within(self, tolerance: float) -> Mask:
        return self.within(tolerance) & (self.largest_errors <= _AIM * tolerance)

    def trusted(self, tolerance: float) -> Mask:
        """To miss a finer tolerance than the usual one is no reason for doubt."""
        return self.within(max(tolerance, TOLERANCE))


class Sampler:
    """Runs ``chains`` over the ``wanted`` components. ``sweeps`` counts those of one chain."""

    first_round = 64
    cheap_work = 1e8
    """Up to this work, every atom is brought near the tolerance."""

    def __init__(self, chains: list[Chain], wanted: Mask, progress: Progress) -> None:
        self.chains, self._moves, self.graph = chains, chains[0].moves, chains[0].moves.graph
        self.wanted, self._progress, self.sweeps = wanted, progress, 0
        self.variables = self.graph.members(wanted)

    def estimate(self, tolerance: float, deadline: Deadline) -> Estimate:
        """Run in rounds of doubling length. The last two count, so the first quarter is burn-in."""
        graph, active, is_timed = self.graph, self.wanted.copy(), deadline.left < math.inf
        means, totals = np.zeros((2, len(self.chains), len(graph.variables)))
        counts, work = np.zeros((len(self.chains), 1)), 0
        for number in itertools.count():
            variables = graph.members(active)
            earlier_totals, earlier_counts = totals, counts
            work += self._round(variables, self.first_round << number, deadline)
            totals = np.array([chain.totals for chain in self.chains])
            counts = np.array([chain.ladder.counted for chain in self.chains])
            live, counted = active[graph.state_components], counts + earlier_counts
            means[:, live] = (totals + earlier_totals)[:, live] / np.maximum(counted, 1)
            estimate = Estimate.of(graph, means, long_enough=counted.min() >= _LEAST_SWEEPS)
            if self.sweeps >= _LEAST_SWEEPS:
                good = estimate.well_within if work < self.cheap_work else estimate.within
                active &= ~(good(tolerance) & (work >= _LEAST_WORK))
                active &= ~self._stuck(estimate, work, is_timed)
                active &= is_timed or 2 * work <= _MOST_WORK
            if deadline.passed or not active.any():
                break
        for chain in self.chains:
            estimate.largest_errors[chain.is_flattened()] = np.inf
        return estimate

    def _stuck(self, estimate: Estimate, work: float, is_timed: bool) -> Mask:
        """The components that more sweeps will not settle."""
        ratios = estimate.largest_errors / _DISAGREEMENT
        for_tempering = (self._moves.component_work <= TEMPERED_WORK) & (work >= _PATIENCE)
        # An error falls no faster than the root of the work.
        out_of_reach = (work * ratios**2 >= _MOST_WORK) & (not is_timed)
        return (for_tempering & (ratios > 1)) | out_of_reach

    def _round(self, variables: Indices, sweeps: int, deadline: Deadline) -> int:
        for chain in self.chains:
            chain.restart()
        return self.advance(variables, sweeps, deadline)

    def advance(self, variables: Indices, sweeps: int, deadline: Deadline) -> int:
        """Returns the work that there was time for: at least one sweep."""
        work, done = self.chains[0].ladder.rungs * self._moves.work(variables), 0
        # Short calls would only pass Python's lock back and forth.
        threads = thread_count() if work * sweeps > _WORK_AT_ONCE / 20 else 1

        def sweep(number: int) -> None:
            self.chains[number].temper(variables, at_once)

        while done < sweeps and not (done and deadline.passed):
            at_once = min(max(_WORK_AT_ONCE // work, 1), sweeps - done)
            run_all(sweep, len(self.chains), threads)
            done, self.sweeps = done + at_once, self.sweeps + at_once
            self._progress("sampling", self.sweeps, None)
        return done * work

    def sample(self, count: int) -> Mask:
        """Rows of values for the wanted atoms. Chains that were slow to agree leave wider gaps."""
        gap, done = min(max(self.sweeps // 500, _LEAST_GAP), _MOST_GAP), 0
        states = np.zeros((count, len(self.graph.sizes)), np.int32)
        while done < count:
            self.advance(self.variables, gap, Deadline())
            for chain in self.chains:
                if done < count and chain.keeps_hard_rows():
                    states[done], done = chain.states, done + 1
        return self.graph.truths(states, self.graph.atoms_of(self.wanted))


class Tempering(Sampler):
    """Parallel tempering, for a graph of one component whose chains stay in far-apart modes.

    A *ladder* has replicas at several temperatures, which swap places. Only the factors are
    tempered, so the hottest replica draws each variable by its own costs. Hard rows are heavy soft
    ones, and only the cold states that keep them count. Several ladders start from different
    ``modes``, of which there is a row for each chain that was run, and must agree.
    """

    first_round, cheap_work = 16, 2e8

    def __init__(
        self, graph: Graph, modes: Ids, random: np.random.Generator, progress: Progress
    ) -> None:
        moves = Moves(graph, sampling=True, softened=True)
        chains = [Chain(moves, random, _RUNGS) for _ in range(_LADDERS)]
        modes = modes[np.argsort([graph.energies(states)[0] for states in modes], kind="stable")]
        for chain, states in zip(chains, _far_apart(modes, _LADDERS), strict=True):
            chain.place(states)
            chain.ladder.betas[:] = np.geomspace(1, moves.hot, _RUNGS)
        super().__init__(chains, np.ones(1, bool), progress)

    def _stuck(self, estimate: Estimate, work: float, is_timed: bool) -> Mask:
        """Ladders that disagree may come to agree at any time."""
        return ~self.wanted

    def _round(self, variables: Indices, sweeps: int, deadline: Deadline) -> int:
        """Afterwards the rungs move, so that each pair refuses as many swaps as any other."""
        work = super()._round(variables, sweeps, deadline)
        refusals: Floats = np.sum([chain.ladder.refusals[:-1] for chain in self.chains], axis=0)
        barrier = np.r_[0, np.cumsum(refusals + 0.02 * refusals.mean() + 1e-9)]
        logs = np.log(self.chains[0].ladder.betas)
        betas = np.exp(np.interp(np.linspace(0, barrier[-1], _RUNGS), barrier, logs))
        for chain in self.chains:
            chain.ladder.betas[:] = betas
        return work


def _far_apart(modes: Ids, count: int) -> Ids:
    """The first row, and then each time the one that differs most from those so far."""
    chosen, distances = [0], np.full(len(modes), modes.shape[1])
    while len(chosen) < count:
        distances = np.minimum(distances, (modes != modes[chosen[-1]]).sum(axis=1))
        chosen.append(int(distances.argmax()) if distances.any() else chosen[-2 % len(chosen)])
    return modes[chosen]
