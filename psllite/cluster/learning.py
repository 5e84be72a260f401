"""Learning on a cluster: the learners of one machine, over weights and solves that are remote."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from psllite._util.arrays import Floats
from psllite._util.progress import Progress, silent
from psllite._util.records import record
from psllite.cluster.access import check_options, ground_remotely, refuse
from psllite.cluster.shards import Shards
from psllite.evaluation.scoring import warn_of_unmatched_truth
from psllite.grounding import GroundingOptions, Potentials
from psllite.language import Program
from psllite.learning import Learned, LearningOptions, gradient, learners
from psllite.learning.training import Training
from psllite.learning.weights import Weights
from psllite.problem import Block, Deadline, Problem, Start
from psllite.solvers import Solution, SolverOptions
from psllite.store import Store

_TOLERANCE = 1e-5  # the gradient is a difference of two solves
_MOVE = 0.02
_DAMPING = 0.005
_ATTEMPTS = 4


@record
class _Remote(Problem):
    """What the workers need to weigh their rows."""

    weights: Floats = field(kw_only=True)
    smoothed_at: Floats | None = None


class _Weights(Weights):
    def __init__(self, potentials: Potentials, shards: Shards) -> None:
        keys = {index: own.columns for index, own in potentials.weight_keys.items()}
        self._counts = np.sum(shards.each("number_weights", keys), axis=0)
        super().__init__(potentials)

    def _count_rows(self) -> Floats:
        return self._counts

    def problem(self, weights: Floats) -> Problem:
        return _Remote(self._problem.size, self._problem.blocks, weights=weights)


@dataclass(frozen=True, kw_only=True)
class _Options(LearningOptions):
    """Its solves are over the shards too."""

    shards: Shards

    def solve(self, problem: Any, start: Start | None = None, *_: Any, **keywords: Any) -> Solution:
        options = SolverOptions(self.solver, self.tolerance, self.max_iterations)
        remote = problem.weights, problem.smoothed_at
        return self.shards.solve(options, problem, keywords["deadline"], silent, start, *remote)


class _Derivatives:
    """The gradient by perturbation (Domke, 2010), which needs only solves.

    Add ε times the loss's slope to the objective, and solve again. The change in a rule's cost,
    over ε, is the loss's derivative in the logarithm of that rule's weight.
    """

    def __init__(self, options: _Options, training: Training, given: Problem) -> None:
        rules = zip(training.potentials.program.rules, training.potentials.counts, strict=True)
        self.linear = any(count and not (rule.hard or rule.squared) for rule, count in rules)
        self._options, self._deadline = options, training.deadline
        self._force = _MOVE * float(training.weights.given.max() or 1.0)

    def smoothed(self, problem: Any, values: Floats) -> Problem:
        return replace(problem, smoothed_at=values if self.linear else None)

    def __call__(self, problem: Any, solution: Solution, slope: Floats) -> Floats:
        steepest = float(np.abs(slope).max(initial=0.0)) or 1.0
        solve = partial(replace(self._options, tolerance=_TOLERANCE).solve, deadline=self._deadline)
        solution = solve(problem, solution.start)
        for _ in range(_ATTEMPTS):
            step = self._force / steepest
            tilt = _tilt(solution.values, step * slope, _DAMPING * self._force / _MOVE)
            tilted = replace(problem, blocks=(*problem.blocks, tilt))
            start = Start(solution.values, (*solution.multipliers.stored, None))
            values = solve(tilted, start).values
            move = float(np.abs(values - solution.values).max())
            self._force *= float(np.clip(_MOVE / move, 0.01, 10)) if move else 1.0
            if _MOVE / 4 <= move <= 4 * _MOVE or not move:
                break
        changes = self._options.shards.each("cost_changes", solution.values, values)
        return np.sum(changes, axis=0) / step


def _tilt(values: Floats, slope: Floats, weight: float) -> Block:
    """Light squares with this slope at these values. Linear rows would solve far more slowly."""
    columns = np.flatnonzero(slope).astype(np.int32)
    constants = slope[columns] / (2 * weight) - values[columns]
    return Block(columns[:, None], np.ones(1), constants, np.array([weight]), 2, True)


def learn(
    program: Program,
    store: Store,
    cluster: object,
    options: LearningOptions,
    grounding: GroundingOptions,
    progress: Progress,
) -> Learned:
    """See `Model.learn`."""
    if options.method not in ("gradient", "search"):
        refuse(f"the learning method {options.method}")
    if isinstance(options.validation, Store):
        refuse("validation on a second store")
    deadline = Deadline(options.time_limit)
    check_options(grounding, options)
    potentials, shards = ground_remotely(program, store, cluster, grounding, progress)
    remote = _Options(**vars(options), shards=shards)

    def fit() -> Learned:
        own = partial(gradient.fit, derive=partial(_Derivatives, remote))
        method = own if options.method == "gradient" else None
        return learners.learn(
            potentials, remote, progress, deadline, _Weights(potentials, shards), method
        )

    try:
        warn_of_unmatched_truth(potentials, potentials.columns)
        return shards.surviving(fit)
    finally:
        shards.close()
