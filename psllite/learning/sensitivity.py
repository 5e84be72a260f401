"""How a loss of the optimum changes with each ground rule's weight.

At the optimum the forces y of the rows balance on every free atom: Aᵀy = 0. Differentiating that
gives ∂loss/∂log w = -y·(a·u) for a row a, where H u = ∂loss/∂x and H = Aᵀ diag(curvature) A.
"""

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from psllite._util.arrays import Floats
from psllite.solvers import Problem, Solution

# An active hard row is a spring this much stiffer than the soft rows around it.
_STIFFNESS = 300.0
# With linear hinges the optimum moves in jumps, so their kinks are rounded over this distance.
_SMOOTHING = 0.2
_RIDGE = 1e-6
_TOUCHING = 1e-3
_MAX_ITERATIONS = 300


class Sensitivity:
    """Keeps a problem's matrix, and the last u as the next start."""

    def __init__(self, problem: Problem, accuracy: float = 1e-2) -> None:
        lengths = [len(block) for block in problem.blocks]
        self._accuracy = accuracy
        self._matrix = problem.matrix()
        self._constants = np.concatenate([block.constants for block in problem.blocks])
        self._equality = np.repeat([block.equality for block in problem.blocks], lengths)
        self._hard = np.repeat([block.hard for block in problem.blocks], lengths)
        linear = np.repeat([block.exponent == 1 for block in problem.blocks], lengths)
        self._linear = np.flatnonzero(linear)
        self._smoothed = np.bincount(self._matrix[self._linear].indices, None, problem.size) > 0
        self._adjoint = np.zeros(problem.size)

    def __call__(self, problem: Problem, solution: Solution, slope: Floats) -> Floats:
        """∂loss/∂log w for each row, given ``slope`` = ∂loss/∂x."""
        values, forces = solution.values, np.concatenate(list(solution.multipliers))
        curvature = self._curvature(problem, values, forces)
        rows = np.flatnonzero(curvature)
        matrix, curvature, hard = self._matrix[rows], curvature[rows], self._hard[rows]
        transposed, squares = matrix.T, matrix.power(2)
        soft = squares.T @ (curvature * ~hard)
        gradient = np.zeros(len(forces))
        if not soft.any():
            return gradient
        typical = float(np.median(soft[soft > 0]))
        if hard.any():
            walls = squares[hard]
            norms = np.maximum(walls.sum(axis=1), 1e-12)
            curvature[hard] = _STIFFNESS * (walls @ (soft + typical)) / norms**2

        push = transposed @ forces[rows]
        wanted = values - push / (soft + _RIDGE * typical)
        held = (np.maximum(values, wanted) < _TOUCHING) & (wanted <= 0)
        held |= (np.minimum(values, wanted) > 1 - _TOUCHING) & (wanted >= 1)
        # Among linear hinges most atoms rest on a bound, so the bounds are rounded as well.
        extra = _RIDGE * typical + (held & self._smoothed) * np.abs(push) / _SMOOTHING
        free = (soft > 0) | (squares.T @ hard > 0)
        free &= ~held | self._smoothed
        scale = free / (squares.T @ curvature + extra)

        shape = (problem.size, problem.size)
        self._adjoint, _ = cg(
            LinearOperator(
                shape,
                lambda u: free * (transposed @ (curvature * (matrix @ u)) + extra * u),
                dtype=np.float64,
            ),
            slope * free,
            x0=self._adjoint * free,
            rtol=self._accuracy,
            maxiter=_MAX_ITERATIONS,
            M=LinearOperator(shape, lambda residual: scale * residual, dtype=np.float64),
        )
        effect = -forces[rows] * (matrix @ self._adjoint) * ~hard
        # Scaling every weight changes nothing, though rounded bounds would say that it does.
        size = np.abs(effect)
        gradient[rows] = effect - effect.sum() * size / (size.sum() or 1.0)
        return gradient

    def _curvature(self, problem: Problem, values: Floats, forces: Floats) -> Floats:
        """Each soft row's second derivative, and 1 for each active hard row."""
        excess = self._matrix @ values + self._constants
        weights = np.concatenate(
            [np.broadcast_to(1.0 if b.hard else b.weights, len(b)) for b in problem.blocks]
        )
        curvature = 2 * weights * ((excess > 0) | self._equality)
        linear, hard = self._linear, self._hard
        sides = 1 + self._equality[linear]
        curvature[linear] = sides * weights[linear] / (2 * (np.abs(excess[linear]) + _SMOOTHING))
        if hard.any():
            pressed = forces[hard] > 1e-6 * np.abs(forces).max()
            curvature[hard] = self._equality[hard] | (pressed & (excess[hard] > -_TOUCHING))
        return curvature
