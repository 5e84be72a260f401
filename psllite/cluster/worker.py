"""What runs on a worker: one shard's rows, as a Dask actor."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from psllite._util.arrays import Floats, Ids, Indices, Mask
from psllite._util.diagnostics import collect
from psllite.analysis.explain.uses import rows_resting_on
from psllite.cluster.splitting import share_of
from psllite.errors import Diagnostic, LimitError, PSLError
from psllite.grounding import GroundAtom, GroundingOptions, Potentials
from psllite.grounding.forms import Form
from psllite.grounding.grounder import ground_prepared, joins_of
from psllite.grounding.rows.pieces import Piece
from psllite.grounding.rows.weights import WeightKeys
from psllite.language import Program
from psllite.learning.gradient import as_squares
from psllite.learning.weights import Weights
from psllite.problem import Problem, Start
from psllite.questions import SoftQuestion, Solved
from psllite.relational.plans import Plan
from psllite.solvers import Solution
from psllite.solvers.first_order.shards import Shard
from psllite.solvers.native import offsets as at
from psllite.solvers.solution import Multipliers
from psllite.solvers.sources import Outline, Pass, Sums
from psllite.store import Store

_SHARE_OF_MEMORY = 0.7  # Dask pauses a worker at 0.8

SolvedRows = list[tuple[Piece, Floats]]
"""Some rows, with their multipliers."""


@dataclass(frozen=True)
class Job:
    """All that a worker needs to ground any shard."""

    program: Program
    store: Store
    options: GroundingOptions


class ShardSummary(NamedTuple):
    """What the driver learns of a shard. ``atoms`` are the columns that its rows have."""

    counts: tuple[int, ...]
    seconds: tuple[float, ...]
    atoms: Mask
    undetermined: Mask
    keys: dict[int, list[Ids]]
    warnings: list[Diagnostic]
    broken: Mapping[int, float]
    lean: bool  # it has no room for the squared rows' multipliers


@dataclass(frozen=True)
class Message:
    """Dask takes lists and tuples apart, but sends any other object whole."""

    content: Any


class ShardActor:
    """`call` runs the method that it names. A solve is `begin`, many of `sweep`, and `end`."""

    def __init__(self) -> None:
        from distributed import get_worker

        self._worker = get_worker()
        self._start: Start | None = None

    def call(self, request: Message) -> Message:
        """An error in the user's input is an answer, so that it is not taken for a fault."""
        name, arguments = request.content
        try:
            return Message(getattr(self, name)(*arguments))
        except PSLError as error:
            return Message(error)
        except MemoryError:
            return Message(LimitError("it ran out of memory; add workers, or narrow the rules"))

    def _go_on(self, *_: object) -> None:
        if self not in list(self._worker.state.actors.values()):
            raise PSLError("the run was cancelled")

    def ground(self, job: Job, number: int, shards: int, neighbours: int) -> ShardSummary:
        """One of so many ``shards``, of which ``neighbours`` share this worker's memory."""
        limit, allowed = job.options.max_bytes, self._worker.memory_manager.memory_limit
        if job.options.memory_limit is None and allowed:
            limit = _SHARE_OF_MEMORY * allowed
        limit /= neighbours

        def share(form: Form) -> list[Plan]:
            return [part for join in joins_of(form) for part in share_of(join, number, shards)]

        def ground(lean: bool) -> tuple[Potentials, list[Diagnostic]]:
            options = replace(job.options, memory_limit=limit, lean=lean)
            with collect(hold=True) as found:
                made = ground_prepared(job.program, job.store, options, self._go_on, joins=share)
            return made, [one for one in found if one.code == "broken-hard-rule"]

        try:
            potentials, warnings = ground(lean=False)
        except LimitError:
            # Squared rows can do without multipliers, if L-BFGS alone solves them.
            if not any(rule.squared for rule in job.program.rules):
                raise
            potentials, warnings = ground(lean=True)
        self._potentials, size = potentials, potentials.catalog.size
        undetermined = np.zeros(size, bool)
        undetermined[potentials.undetermined] = True
        self._atoms = ~undetermined
        for block in potentials.problem.blocks:
            if not (block.hard or block.weights.all()):  # learning may give these a weight
                self._atoms[block.columns] = True
        self._buffers = np.zeros((2, size))
        keys = {index: own.columns for index, own in potentials.weight_keys.items()}
        return ShardSummary(
            potentials.counts,
            potentials.seconds,
            self._atoms,
            undetermined,
            keys,
            warnings,
            potentials.broken,
            potentials.options.lean,
        )

    def begin(
        self, weights: Floats | None, smoothed_at: Floats | None, start: Floats | None
    ) -> Outline:
        """With ``start``, the multipliers are those of the last solve."""
        problem = self._potentials.problem if weights is None else self._weights.problem(weights)
        self._problem = problem if smoothed_at is None else as_squares(problem, smoothed_at)
        last = self._start.multipliers if self._start else None
        warm = None if start is None else Start(start, last)
        self._shard = Shard(self._problem, warm)
        self._shard.threads = min(self._shard.threads, self._worker.state.nthreads)
        return self._shard.outline

    def sweep(self, request: Pass) -> Sums:
        """The request and the answer have only this shard's atoms."""
        atoms, (x, scale) = self._atoms, self._buffers
        x[atoms], scale[atoms] = request.x, 0.0 if request.scale is None else request.scale
        request = request._replace(x=x, scale=scale)
        if self._potentials.options.lean and 2 in request.exponents and request.mode != at.COUNT:
            others = tuple(exponent for exponent in request.exponents if exponent != 2)
            sums = self._shard.sweep(request._replace(exponents=others))
            sums.add(self._shard.sweep(Pass(at.GRADIENT, x, np.zeros(at.SETTINGS), (2,))))
        else:
            sums = self._shard.sweep(request)
        totals, forces, stiffness = sums
        return Sums(totals, forces[atoms], stiffness[atoms] if len(stiffness) else stiffness)

    def end(self, solution: Solution) -> None:
        multipliers = self._shard.multipliers(solution.values, solution.status)
        self._solution = replace(solution, multipliers=multipliers)
        self._start = self._solution.start
        del self._shard

    @property
    def _solved(self) -> Solved:
        return Solved(self._potentials, SoftQuestion(), self._solution, whole=False)

    def tallies(self) -> Floats:
        return self._potentials.access.tallies(self._solved)

    def rows_with(self, atoms: list[GroundAtom]) -> SolvedRows:
        """The rows that have any of these targets, and the strongest that rest on other atoms."""
        found = [
            rows_resting_on(self._solved, atom)[0]
            if atom.column is None
            else self._potentials.rows_with(atom.column)
            for atom in atoms
        ]
        rows = np.unique(np.concatenate([np.zeros(0, np.int64), *found]))
        starts = self._potentials.starts
        ends = rows.searchsorted(starts)
        return self._taken(lambda i: rows[ends[i] : ends[i + 1]] - starts[i])

    def ray(self) -> SolvedRows:
        """The hard rows that the proof of infeasibility uses."""
        blocks, ray = self._problem.blocks, self._solution.multipliers
        return self._taken(lambda i: np.flatnonzero(blocks[i].hard and ray[i]))

    def _taken(self, choose: Callable[[int], Indices]) -> SolvedRows:
        taken, values = [], self._solution.values
        for index, whole in enumerate(self._potentials.origins):
            if len(rows := choose(index)):
                piece, stored = whole.take(rows), self._solution.multipliers.stored[index]
                # A squared row's multiplier is worked out here, lest all its block's be.
                own = None if stored is None else stored[rows]
                y = Multipliers.of(Problem(len(values), (piece.block,)), (own,), values)
                taken.append((piece, y[0]))
        return taken

    def number_weights(self, keys: Mapping[int, list[Ids]]) -> Floats:
        """Lay the weights out as the driver does. Returns how many rows each one has."""
        old, constants = self._potentials, self._potentials.store.constants
        known = {index: WeightKeys(columns, constants) for index, columns in keys.items()}
        pieces = [replace(piece, keys=None) for piece in old.origins]
        self._potentials = replace(old, weight_keys=known).with_rows(pieces)
        self._weights = Weights(self._potentials, wanted=lambda _: False)
        return self._weights.rows

    def cost_changes(self, before: Floats, after: Floats) -> Floats:
        """For each weight, how the cost of its rows changes between two points."""
        changes = np.zeros(self._problem.rows)
        for block, own in zip(self._problem.blocks, self._problem.split(changes), strict=True):
            if not block.hard:
                old, new = (block.distances(x) ** block.exponent for x in (before, after))
                own[:] = block.weights * (new - old)
        return self._weights.collect(changes)
