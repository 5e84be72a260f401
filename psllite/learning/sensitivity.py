"""How a loss of the optimum changes with each ground rule's weight and constant.

At the optimum the forces y of the rows balance on every free atom, and the active hard rows G hold.
Differentiating both gives, with H = Aᵀ diag(curvature) A over the soft rows,

    H u + Gᵀ λ = ∂loss/∂x,    G u = 0.

A soft row a then has ∂loss/∂log w = -y·(a·u) and ∂loss/∂b = -curvature·(a·u); a hard row has -λ.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, minres, splu

from psllite._util.arrays import Floats
from psllite.solvers import Block, Problem, Solution
from psllite.solvers.factors import cost_in_passes

# With linear hinges the optimum moves in jumps, so their kinks are rounded over this distance.
_SMOOTHING = 0.2
_RIDGE = 1e-9
_TOUCHING = 1e-3
_FEW_ITERATIONS = 300
_MOST_ITERATIONS = 20_000


class NotConvergedError(Exception):
    """The linear system was not solved to the accuracy asked for, so there is no gradient."""


class Gradients(NamedTuple):
    """For each row, ∂loss/∂log w and ∂loss/∂b."""

    log_weights: Floats
    constants: Floats


class Sensitivity:
    """For problems that share one matrix. ``accuracy`` bounds the system's relative residual."""

    def __init__(self, problem: Problem, accuracy: float = 1e-2) -> None:
        self._accuracy = accuracy
        self._matrix = problem.matrix()
        self._equality = problem_rows(problem, lambda block: block.equality)
        self._hard = problem_rows(problem, lambda block: block.hard)
        self._linear = np.flatnonzero(problem_rows(problem, lambda block: block.exponent == 1))
        self._smoothed = np.bincount(self._matrix[self._linear].indices, None, problem.size) > 0

    def __call__(self, problem: Problem, solution: Solution, slope: Floats) -> Gradients:
        """``slope`` is ∂loss/∂x."""
        values, forces = solution.values, np.concatenate(list(solution.multipliers))
        curvature = self._curvature(problem, values, forces)
        rows = np.flatnonzero(curvature)
        matrix, hard = self._matrix[rows], self._hard[rows]
        curvature, forces = curvature[rows] * ~hard, forces[rows]
        squares = matrix.power(2).T
        stiffness = squares @ curvature
        typical = float(np.median(stiffness[stiffness > 0])) if stiffness.any() else 1.0
        diagonal = np.where(stiffness > 0, stiffness, typical)

        push = matrix.T @ forces
        wanted = values - push / diagonal
        held = (values < _TOUCHING) & (wanted <= 0) | (values > 1 - _TOUCHING) & (wanted >= 1)
        # Among linear hinges most atoms rest on a bound, so the bounds are rounded as well.
        extra = _RIDGE * diagonal + (held & self._smoothed) * np.abs(push) / _SMOOTHING
        free = ((stiffness > 0) | (squares @ hard > 0)) & (~held | self._smoothed)

        # Scaled so that the system's diagonal, and each hard row's length, is about 1.
        scale = free / np.sqrt(diagonal + extra)
        lengths = np.sqrt(squares.T @ scale**2)
        row_scale = np.where(hard, (lengths > 0) / (lengths + (lengths == 0)), np.sqrt(curvature))
        matrix.data *= np.repeat(row_scale, np.diff(matrix.indptr)) * scale[matrix.indices]
        soft, walls = (matrix[~hard], matrix[hard]) if hard.any() else (matrix, matrix[:0])
        system = _System(soft, walls, extra * scale**2 + ~free)
        adjoint, reactions = system.solve(slope * scale, self._accuracy)

        moves = soft @ adjoint
        gradients = Gradients(np.zeros(problem.rows), np.zeros(problem.rows))
        gradients.constants[rows[hard]] = -row_scale[hard] * reactions
        gradients.constants[rows[~hard]] = -row_scale[~hard] * moves
        effect = -forces[~hard] * moves / row_scale[~hard]
        if len(self._linear):
            # Scaling every weight changes nothing, though rounded bounds would say that it does.
            size = np.abs(effect)
            effect -= effect.sum() * size / (size.sum() or 1.0)
        gradients.log_weights[rows[~hard]] = effect
        return gradients

    def _curvature(self, problem: Problem, values: Floats, forces: Floats) -> Floats:
        """Each soft row's second derivative, and 1 for each active hard row."""
        excess = self._matrix @ values + problem_rows(problem, lambda block: block.constants)
        weights = problem_rows(problem, lambda block: 1.0 if block.hard else block.weights)
        curvature = 2 * weights * ((excess > 0) | self._equality)
        linear, hard = self._linear, self._hard
        sides = 1 + self._equality[linear]
        curvature[linear] = sides * weights[linear] / (2 * (np.abs(excess[linear]) + _SMOOTHING))
        if hard.any():
            # At the optimum a row's force or its slack is 0, so the larger of the two decides.
            slack = -excess[hard]
            pressed = forces[hard] > np.maximum(slack, 1e-6) * np.abs(forces).max()
            curvature[hard] = self._equality[hard] | (pressed & (slack < _TOUCHING))
        return curvature


def problem_rows(problem: Problem, read: Callable[[Block], object]) -> np.ndarray:
    """What ``read`` gives for each block, as one array over all rows."""
    return np.concatenate([np.broadcast_to(read(block), len(block)) for block in problem.blocks])  # type: ignore[call-overload]


class _System:
    """(SᵀS + diag(extra)) u + Gᵀλ = r and G u = 0, for the ``soft`` rows S and the ``hard`` G."""

    def __init__(self, soft: sparse.csr_array, hard: sparse.csr_array, extra: Floats) -> None:
        self._soft, self._hard, self._extra = soft, hard, extra
        self._transposed = soft.T, hard.T

    def solve(self, slope: Floats, accuracy: float) -> list[Floats]:
        """u and λ. Each attempt is judged by its true residual, whatever its solver says."""
        length = np.linalg.norm(slope)
        wanted = np.append(slope, np.zeros(self._hard.shape[0])) / (length or 1.0)
        answer, residual = np.zeros(len(wanted)), wanted
        attempts = self._attempts(accuracy)
        while not np.linalg.norm(residual) <= accuracy:
            attempt = next(attempts, None)
            if attempt is None:
                raise NotConvergedError(
                    f"the linear solve for the gradient left {np.linalg.norm(residual):.1g} of "
                    f"its residual, where {accuracy:.1g} is allowed"
                )
            answer = answer + attempt(residual)
            residual = wanted - self._product(answer)
        return np.split(length * answer, [len(slope)])

    def _attempts(self, accuracy: float) -> Iterator[Callable[[Floats], Floats]]:
        """MINRES, and a factor where it creeps: on chains and other thin graphs, that is cheap."""
        yield partial(self._iterate, accuracy / 100, _FEW_ITERATIONS)
        yield partial(self._iterate, accuracy / 1000, _FEW_ITERATIONS)
        rows = sparse.vstack([self._soft, self._hard], "csr")
        pattern = Block(
            rows.indices, rows.data, np.zeros(rows.shape[0]), np.ones(1), 2, starts=rows.indptr
        )
        if cost_in_passes(Problem(rows.shape[1], (pattern,))) < 10 * _MOST_ITERATIONS:
            yield from [self._factor()] * 3
        else:
            yield from [partial(self._iterate, accuracy * 1e-6, _MOST_ITERATIONS // 2)] * 2

    def _product(self, vector: Floats) -> Floats:
        atoms, reactions = np.split(vector, [len(self._extra)])
        forces = self._transposed[0] @ (self._soft @ atoms) + self._extra * atoms
        if not len(reactions):
            return forces
        return np.append(forces + self._transposed[1] @ reactions, self._hard @ atoms)

    def _iterate(self, tolerance: float, most: int, wanted: Floats) -> Floats:
        operator = LinearOperator((len(wanted),) * 2, self._product, dtype=np.float64)
        return minres(operator, wanted, rtol=tolerance, maxiter=most)[0]

    def _factor(self) -> Callable[[Floats], Floats]:
        hessian = self._soft.T @ self._soft + sparse.diags_array(self._extra)
        # Hard rows may repeat each other, which without this would make the system singular.
        give = -_RIDGE * sparse.eye_array(self._hard.shape[0])
        system = sparse.block_array([[hessian, self._hard.T], [self._hard, give]], format="csc")
        return splu(system, "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True}).solve
