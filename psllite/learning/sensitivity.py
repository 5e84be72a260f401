"""How a loss of the optimum changes with each ground rule's weight and constant.

At the optimum the forces y of the rows balance on every free atom, and the active hard rows G hold.
Differentiating both gives, with H = Aᵀ diag(curvature) A over the soft rows,

    H u + Gᵀ λ = ∂loss/∂x,    G u = 0.

A soft row a then has ∂loss/∂w = -2d·(a·u) and ∂loss/∂b = -curvature·(a·u); a hard row has -λ.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, minres, splu

from psllite._util.arrays import Floats
from psllite.learning.rows import per_row, row_weights
from psllite.solvers import Block, Problem, Solution
from psllite.solvers.factors import cost_in_passes

# Pins atoms whose optimum is not unique, and is too weak to bend a chain of 100,000.
_RIDGE = 1e-12
_ROUNDING = 1e-15
_GIVE = 1e-9
_TOUCHING = 1e-3
_CHECK_EVERY = 8
_FEW_ITERATIONS = 500
_MOST_ITERATIONS = 20_000


class NotConvergedError(Exception):
    """The linear system was not solved to the accuracy asked for, so there is no gradient."""


class Gradients(NamedTuple):
    """For each row, ∂loss/∂w and ∂loss/∂b."""

    weights: Floats
    constants: Floats


class Sensitivity:
    """For problems of squared and hard rows that share one matrix.

    ``accuracy`` bounds the linear system's relative residual. If ``warm``, each solve starts from
    the last one's answer.
    """

    def __init__(self, problem: Problem, accuracy: float, warm: bool = False) -> None:
        self._accuracy, self._warm = accuracy, warm
        self._matrix = problem.matrix()
        self._equality = per_row(problem, lambda block: block.equality, bool)
        self._hard = per_row(problem, lambda block: block.hard, bool)
        self._adjoint, self._reactions = np.zeros(problem.size), np.zeros(problem.rows)

    def __call__(self, problem: Problem, solution: Solution, slope: Floats) -> Gradients:
        """``slope`` is ∂loss/∂x."""
        values, forces = solution.values, np.concatenate(list(solution.multipliers))
        excess = self._matrix @ values + per_row(problem, lambda block: block.constants)
        curvature = self._curvature(problem, excess, forces)
        rows, walls = (np.flatnonzero((curvature > 0) & side) for side in (~self._hard, self._hard))
        soft, hard = self._matrix[rows], self._matrix[walls]
        stiffness = _squares(soft).T @ curvature[rows]
        typical = float(np.median(stiffness[stiffness > 0])) if stiffness.any() else 1.0
        diagonal = np.where(stiffness > 0, stiffness, typical)
        wanted = values - (soft.T @ forces[rows] + hard.T @ forces[walls]) / diagonal
        held = (values < _TOUCHING) & (wanted <= 0) | (values > 1 - _TOUCHING) & (wanted >= 1)
        free = ~held & ((stiffness > 0) | (np.bincount(hard.indices, None, problem.size) > 0))

        # Scaled so that the system's diagonal, and each hard row's length, is 1.
        scale, root = free / np.sqrt(diagonal), np.sqrt(curvature[rows])
        lengths = np.sqrt(_squares(hard) @ scale**2)
        shrink = (lengths > 0) / (lengths + (lengths == 0))
        for matrix, by_row in ((soft, root), (hard, shrink)):
            matrix.data *= np.repeat(by_row, np.diff(matrix.indptr)) * scale[matrix.indices]
        guess = np.append(
            self._adjoint * free * np.sqrt(diagonal), self._reactions[walls] * lengths
        )
        system = _System(soft, hard, _RIDGE + ~free)
        adjoint, reactions = system.solve(slope * scale, guess, self._accuracy)
        if self._warm:
            self._adjoint, self._reactions[walls] = scale * adjoint, shrink * reactions

        moves = self._matrix @ (scale * adjoint)
        distances = np.where(self._equality, excess, np.maximum(excess, 0.0)) * ~self._hard
        gradients = Gradients(-2 * distances * moves, -curvature * moves)
        gradients.constants[walls] = -shrink * reactions
        return gradients

    def _curvature(self, problem: Problem, excess: Floats, forces: Floats) -> Floats:
        """Each soft row's second derivative, and 1 for each active hard row."""
        curvature, hard = 2 * row_weights(problem) * ((excess > 0) | self._equality), self._hard
        if hard.any():
            # At the optimum a row's force or its slack is 0, so the larger of the two decides.
            slack = -excess[hard]
            pressed = forces[hard] > np.maximum(slack, 1e-6) * np.abs(forces).max()
            curvature[hard] = self._equality[hard] | (pressed & (slack < _TOUCHING))
        return curvature


def _squares(matrix: sparse.csr_array) -> sparse.csr_array:
    return sparse.csr_array((matrix.data**2, matrix.indices, matrix.indptr), matrix.shape)


class _SolvedError(Exception):
    """SciPy's MINRES stops by a test of its own, which a large answer passes too soon."""


class _System:
    """(SᵀS + diag(extra)) u + Gᵀλ = r and G u = 0, for the ``soft`` rows S and the ``hard`` G."""

    def __init__(self, soft: sparse.csr_array, hard: sparse.csr_array, extra: Floats) -> None:
        self._soft, self._hard, self._extra = soft, hard, extra
        self._transposed = soft.T, hard.T

    def solve(self, slope: Floats, guess: Floats, accuracy: float) -> list[Floats]:
        """u and λ, from a guess at both. Each attempt is judged by its true residual."""
        wanted = np.append(slope, np.zeros(self._hard.shape[0]))
        length = np.linalg.norm(slope)
        answer, residual = guess, wanted - self._product(guess)
        if not np.linalg.norm(residual) < length:
            answer, residual = np.zeros(len(wanted)), wanted
        attempts = self._attempts(float(accuracy * length))
        while not _small(residual, answer, float(accuracy * length)):
            attempt = next(attempts, None)
            if attempt is None:
                raise NotConvergedError(
                    "the linear solve for the gradient did not converge: its relative residual is "
                    f"{np.linalg.norm(residual) / length:.1g}, where {accuracy:.1g} is allowed"
                )
            answer = answer + attempt(residual)
            residual = wanted - self._product(answer)
        return np.split(answer, [len(slope)])

    def _attempts(self, allowed: float) -> Iterator[Callable[[Floats], Floats]]:
        """MINRES, and a factor where it creeps: on chains and other thin graphs, that is cheap."""
        yield partial(self._iterate, allowed, _FEW_ITERATIONS)
        rows = sparse.vstack([self._soft, self._hard], "csr")
        pattern = Block(
            rows.indices, rows.data, np.zeros(rows.shape[0]), np.ones(1), 2, starts=rows.indptr
        )
        if cost_in_passes(Problem(rows.shape[1], (pattern,))) < 10 * _MOST_ITERATIONS:
            yield from [self._factor()] * 3
        yield partial(self._iterate, allowed, _MOST_ITERATIONS)

    def _product(self, vector: Floats) -> Floats:
        atoms, reactions = vector[: len(self._extra)], vector[len(self._extra) :]
        forces = self._transposed[0] @ (self._soft @ atoms) + self._extra * atoms
        if not len(reactions):
            return forces
        return np.concatenate([forces + self._transposed[1] @ reactions, self._hard @ atoms])

    def _iterate(self, allowed: float, most: int, wanted: Floats) -> Floats:
        iterations = count(1)

        def check(answer: Floats) -> None:
            due = next(iterations) % _CHECK_EVERY == 0
            if due and _small(wanted - self._product(answer), answer, allowed):
                raise _SolvedError(answer)

        operator = LinearOperator((len(wanted),) * 2, self._product, dtype=np.float64)
        length = np.linalg.norm(wanted)
        wanted, allowed = wanted / length, allowed / length
        try:
            return length * minres(operator, wanted, rtol=0, maxiter=most, callback=check)[0]
        except _SolvedError as solved:
            return length * solved.args[0]

    def _factor(self) -> Callable[[Floats], Floats]:
        hessian = self._soft.T @ self._soft + sparse.diags_array(self._extra)
        # Hard rows may repeat each other, which without this would make the system singular.
        give = -_GIVE * sparse.eye_array(self._hard.shape[0])
        system = sparse.block_array([[hessian, self._hard.T], [self._hard, give]], format="csc")
        return splu(system, "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True}).solve


def _small(residual: Floats, answer: Floats, allowed: float) -> bool:
    """Along a direction that the ridge alone holds, the answer is so large that rounding shows."""
    rounding = min(_ROUNDING * float(np.linalg.norm(answer)), 1e4 * allowed)
    return bool(np.linalg.norm(residual) <= allowed + rounding)
