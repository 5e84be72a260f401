"""The optimum as a differentiable function of the ground rules' constants and weights."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from psllite._util.arrays import Floats, Indices
from psllite.learning.sensitivity import Sensitivity
from psllite.problem import Block, Problem, Start, Status
from psllite.solvers import Solution, SolverOptions

_BEST_ACCURACY = 1e-10
_QUICK_ITERATIONS = 300
_TINY = 300


@dataclass(frozen=True)
class Smoothed:
    """A problem of squared and hard rows, with slack atoms after the given ones.

    Its row i weighs ``factors[i]`` times what the given row ``sources[i]`` does, and shares that
    row's constant unless it has one of its own in ``constants``, where the others have NaN.
    """

    problem: Problem
    sources: Indices
    factors: Floats
    constants: Floats


def smoothed(problem: Problem, reach: Floats, smoothing: float) -> Smoothed:
    """Without rows that have no atom. ``reach`` bounds the distance of each row.

    A linear hinge w·d becomes w·min over s ≥ 0 of (d - s)²/2δ + s + δ·s²/2R, less a constant, where
    δ is ``smoothing`` and R the reach. That is Huber's function, bent so that ties are broken.
    """
    size, parts, end = problem.size, [], 0
    for block in problem.blocks:
        rows, end = np.arange(end, end + len(block)), end + len(block)
        if not block.columns.size:
            continue
        if block.exponent != 1:
            parts.append((block, rows, 1.0, np.nan))
            continue
        most = max(float(reach[rows].max()), smoothing)
        for side in (-1, 1)[: 1 + block.equality]:
            slacks = np.arange(size, size + len(block), dtype=np.int32)[:, None]
            cost = Block(slacks, np.ones(1), np.zeros(len(block)), np.ones(1), 2)
            parts.append((cost, rows, most * smoothing / 2, 1 / smoothing))
            block, size = _with_atom(block, slacks, side * most), size + len(block)
        parts.append((replace(block, exponent=2), rows, 1 / (2 * smoothing), np.nan))
    lengths = [len(part[0]) for part in parts]
    return Smoothed(
        Problem(size, tuple(part[0] for part in parts)),
        np.concatenate([np.zeros(0, np.int64), *(part[1] for part in parts)]),
        np.repeat([part[2] for part in parts], lengths),
        np.repeat([part[3] for part in parts], lengths),
    )


def _with_atom(block: Block, atoms: np.ndarray, coefficient: float) -> Block:
    if block.starts is None:
        columns = np.hstack([block.columns, atoms])
        return replace(
            block, columns=columns, coefficients=np.append(block.coefficients, coefficient)
        )
    return replace(
        block,
        columns=np.insert(block.columns, block.starts[1:], atoms[:, 0]),
        coefficients=np.insert(block.coefficients, block.starts[1:], coefficient),
        starts=block.starts + np.arange(len(block) + 1),
    )


class Batch:
    """Copies of one problem side by side, solved as one. Arrays have a row for each copy."""

    def __init__(self, problem: Problem, items: int, options: SolverOptions) -> None:
        self._items, self._options = items, options
        blocks = tuple(_tiled(block, items, problem.size) for block in problem.blocks)
        self._problem = Problem(items * problem.size, blocks)
        self._spans = list(pairwise(np.cumsum([0, *map(len, problem.blocks)])))
        self._idle: list[Sensitivity] = []  # Each has buffers, so two threads cannot share one.
        self._start: Start | None = None
        # `auto` soon turns to a factor, whose cost one solve can bear and a training loop cannot.
        # So L-BFGS goes first, until it once fails, if no two hard rows share an atom.
        in_hard = np.concatenate([[0], *(b.columns.ravel() + 1 for b in problem.blocks if b.hard)])
        self._quick = options.solver == "auto" and np.bincount(in_hard).max() == 1
        self._quick &= options.iteration_limit > _QUICK_ITERATIONS and self._problem.entries > _TINY

    def solve(self, constants: Floats, weights: Floats) -> tuple[Problem, Solution]:
        """Starts from the last answer."""
        blocks = (
            replace(
                block,
                constants=constants[:, first:last].flatten(),
                weights=block.weights if block.hard else weights[:, first:last].flatten(),
            )
            for block, (first, last) in zip(self._problem.blocks, self._spans, strict=True)
        )
        problem = Problem(self._problem.size, tuple(blocks))
        if self._quick:
            quick = replace(self._options, solver="lbfgs", max_iterations=_QUICK_ITERATIONS)
            solution = quick.solve(problem, self._start)
            self._quick = solution.status is Status.OPTIMAL
        if not self._quick:
            solution = self._options.solve(problem, self._start)
        if solution.status is not Status.INFEASIBLE:
            self._start = solution.start
        return problem, solution

    def gradients(self, problem: Problem, solution: Solution, slope: Floats) -> list[Floats]:
        """From a loss's gradient in the values to those in the constants and the weights."""
        if not problem.blocks:
            return [np.zeros((self._items, 0))] * 2
        try:
            sensitivity = self._idle.pop()
        except IndexError:
            sensitivity = Sensitivity(problem, max(self._options.tolerance, _BEST_ACCURACY))
        found = sensitivity(problem, solution, slope.ravel())
        gradients = [
            np.hstack([part.reshape(self._items, -1) for part in problem.split(per_row)])
            for per_row in (found.constants, found.weights)
        ]
        self._idle.append(sensitivity)
        return gradients


def _tiled(block: Block, items: int, size: int) -> Block:
    shifts = size * np.arange(items, dtype=np.int32).reshape(-1, *[1] * block.columns.ndim)
    columns = (block.columns + shifts).reshape(-1, *block.columns.shape[1:])
    tiled = replace(
        block, columns=columns, constants=np.zeros(items * len(block)), weights=np.ones(1)
    )
    if block.starts is None:
        return tiled
    starts = np.append(0, np.cumsum(np.tile(np.diff(block.starts), items)))
    return replace(tiled, coefficients=np.tile(block.coefficients, items), starts=starts)
