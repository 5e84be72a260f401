"""Differentiating the conditions of the optimum.

At the optimum the forces y of the rows balance on every free atom, and the active hard rows G hold.
Differentiating both gives, with H = Aᵀ diag(curvature) A over the soft rows,

    H u + Gᵀ λ = ∂loss/∂x,    G u = 0.

A soft row a then has ∂loss/∂w = -2d·(a·u) and ∂loss/∂b = -curvature·(a·u); a hard row has -λ.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from psllite._util.arrays import Floats, Indices, Mask, spans
from psllite.learning.sensitivity import native
from psllite.learning.sensitivity.native import LIBRARY
from psllite.learning.sensitivity.system import System
from psllite.problem import Deadline, Problem
from psllite.solvers import Solution
from psllite.solvers.native.records import RowRecord

_TOUCHING, _LEAST_UNIT = 1e-3, 1e-100
# Pins atoms whose optimum is not unique, and is too weak to bend a chain of 100,000.
_RIDGE = 1e-12


class Gradients(NamedTuple):
    """For each row, ∂loss/∂w and ∂loss/∂b. The next call overwrites them."""

    weights: Floats
    constants: Floats


class Sensitivity:
    """For problems of squared and hard rows that share one matrix.

    ``accuracy`` bounds the linear system's relative residual. If ``warm``, each solve starts from
    the last one's answer.
    """

    def __init__(self, problem: Problem, accuracy: float, warm: bool = False) -> None:
        self._accuracy, self._warm = accuracy, warm
        coefficients, columns, starts = problem.csr()
        # Arrays over the rows are kept from call to call: fresh memory costs as much as a pass.
        constants, weights, self._excess, *gradients = np.empty((5, problem.rows))
        self._gradients = Gradients(*gradients)
        self._room = np.zeros_like(starts), np.empty_like(columns), np.empty_like(coefficients)
        exponents = problem.per_row(lambda block: block.exponent, np.int32)
        mirror = problem.per_row(lambda block: -1.0 * block.equality)
        self._rows = RowRecord(
            problem.rows, starts, columns, coefficients, constants, weights, exponents, mirror
        )
        self._hard = np.flatnonzero(exponents == 0)
        # A hard row's force and slack are measured by its largest coefficient, whatever its units.
        units = problem.per_row(lambda block: block.largest() if block.hard else 0.0)
        self._units = np.maximum(units[self._hard], _LEAST_UNIT)
        self._adjoint, self._reactions = np.zeros(problem.size), np.zeros(len(self._hard))

    def __call__(
        self, problem: Problem, solution: Solution, slope: Floats, deadline: Deadline | None = None
    ) -> Gradients:
        """``slope`` is ∂loss/∂x."""
        state = self._linearised(problem, solution)
        binding = self._binding(state)
        walls = self._hard[binding]
        free, scale = self._free_atoms(solution.values, state, walls)
        system, shrink = self._system(free, scale, walls)
        guess = np.append(
            self._adjoint[free] / scale, self._reactions[binding] / (shrink + (shrink == 0))
        )
        answer = system.solve(slope[free] * scale, guess, self._accuracy, deadline or Deadline())
        adjoint, reactions = np.zeros(problem.size), shrink * answer[len(free) :]
        adjoint[free] = scale * answer[: len(free)]
        if self._warm:
            self._adjoint, self._reactions[binding] = adjoint, reactions
        self._run(native.differentiate, self._excess, adjoint, *self._gradients)
        self._gradients.constants[walls] = -reactions
        return self._gradients

    def _run(self, loop: Callable[..., None], *arguments: object) -> None:
        LIBRARY.run(loop, self._rows, *arguments, steps=4 * len(self._rows.columns))

    def _linearised(self, problem: Problem, solution: Solution) -> native.Linearised:
        constants, weights = problem.split(self._rows.constants), problem.split(self._rows.weights)
        for number, block in enumerate(problem.blocks):
            constants[number][:] = block.constants
            weights[number][:] = solution.multipliers[number] if block.hard else block.weights
        stiffness, push = np.zeros((2, problem.size))
        state = native.Linearised(self._excess, stiffness, push, np.zeros(1))
        self._run(native.linearise, np.ascontiguousarray(solution.values), state)
        return state

    def _binding(self, state: native.Linearised) -> Mask:
        """Of the hard rows. At the optimum a force or its slack is 0, so the larger one decides."""
        forces = self._rows.weights[self._hard] * self._units
        slack = -state.excess[self._hard] / self._units
        pressed = forces > np.maximum(slack, 1e-6) * state.greatest_force
        return (self._rows.mirror[self._hard] != 0) | pressed & (slack < _TOUCHING)

    def _free_atoms(
        self, values: Floats, state: native.Linearised, walls: Indices
    ) -> tuple[Indices, Floats]:
        """Those inside (0, 1) that a row holds, and the scale that makes H's diagonal 1."""
        rows, stiffness = self._rows, state.stiffness
        in_a_row = stiffness > 0
        if not in_a_row.all():
            stiffness[~in_a_row] = np.median(stiffness[in_a_row]) if in_a_row.any() else 1.0
            entries = spans(rows.starts[walls], rows.starts[walls + 1] - rows.starts[walls])
            in_a_row[rows.columns[entries][rows.coefficients[entries] != 0]] = True
        wanted = values - state.push / stiffness
        held = (values < _TOUCHING) & (wanted <= 0) | (values > 1 - _TOUCHING) & (wanted >= 1)
        free = np.flatnonzero(~held & in_a_row)
        return free, 1 / np.sqrt(stiffness[free])

    def _system(self, free: Indices, scale: Floats, walls: Indices) -> tuple[System, Floats]:
        """Over the free atoms and the active rows; and what each hard row was multiplied by."""
        places = np.full(len(self._adjoint), -1, np.int32)
        places[free] = np.arange(len(free))
        diagonal, counts = np.full(len(free), _RIDGE), np.zeros(2, np.int64)
        reduced = native.Reduced(places, scale, diagonal, counts, *self._room, np.empty(len(walls)))
        self._run(native.reduce_rows, self._excess, len(walls), walls, reduced)
        soft, count = counts.tolist()
        starts, entries = reduced.starts[: count + 1], slice(reduced.starts[count])
        system = System(
            diagonal, soft, starts, reduced.columns[entries], reduced.coefficients[entries]
        )
        return system, reduced.shrink
