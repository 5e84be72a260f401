"""The linear system behind a gradient. Every answer is judged by its true residual."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from psllite._util.arrays import Floats, Ids, Indices
from psllite.learning.sensitivity.native import LIBRARY, minres, multiply
from psllite.problem import Deadline

_ROUNDING = 1e-15
# Hard rows may repeat each other, which without this would leave no factor.
_GIVE = 1e-9
_FEW_ITERATIONS = 1000
_MOST_ITERATIONS = 20_000
_ITERATIONS_IN_A_CALL = 50
# Past these a factor is not tried: it would take too much memory, or hold up Ctrl-C.
_MOST_PRODUCTS = 20_000_000
_MOST_FILL = 50_000_000
_MOST_FLOPS = 2e10


class NotConvergedError(Exception):
    """The linear system was not solved to the accuracy asked for, so there is no gradient."""


@dataclass(frozen=True)
class System:
    """(SᵀS + diagonal) u + Gᵀλ = r and G u = 0.

    S is the first ``soft`` rows of a CSR matrix, and G the rest.
    """

    diagonal: Floats
    soft: int
    starts: Indices
    columns: Ids
    coefficients: Floats

    def solve(self, slope: Floats, guess: Floats, accuracy: float, deadline: Deadline) -> Floats:
        """u and then λ, from a guess at both."""
        wanted = np.append(slope, np.zeros(len(guess) - len(slope)))
        length = _length(slope)
        answer, residual = guess, wanted - self._product(guess)
        if not _length(residual) < length:
            answer, residual = np.zeros(len(wanted)), wanted
        allowed = accuracy * length
        attempts = self._attempts(allowed, deadline)
        # Along a direction that the ridge alone holds, the answer is so large that rounding shows.
        while not _length(residual) <= allowed + min(_ROUNDING * _length(answer), length / 100):
            attempt = next(attempts, None)
            if attempt is None or deadline.passed:
                raise NotConvergedError(
                    "the linear solve for the gradient did not converge: its relative residual is "
                    f"{_length(residual) / length:.1g}, where {accuracy:.1g} is allowed"
                )
            answer = answer + attempt(residual)
            residual = wanted - self._product(answer)
        return answer

    def _attempts(self, allowed: float, deadline: Deadline) -> Iterator[Callable[[Floats], Floats]]:
        """MINRES, and a factor where it creeps: on chains and other thin graphs, that is cheap."""
        yield partial(self._iterate, allowed, deadline, _FEW_ITERATIONS)
        if factor := self._factor():
            yield from [factor] * 3
        yield from [partial(self._iterate, allowed, deadline, _MOST_ITERATIONS // 2)] * 2

    @property
    def _matrix(self) -> tuple[object, ...]:
        arrays = self.starts, self.columns, self.coefficients
        return len(self.diagonal), self.soft, len(self.starts) - 1, *arrays, self.diagonal

    def _product(self, vector: Floats) -> Floats:
        product = np.empty(len(vector))
        LIBRARY.run(multiply, *self._matrix, vector, product, steps=4 * len(self.columns))
        return product

    def _iterate(self, allowed: float, deadline: Deadline, most: int, wanted: Floats) -> Floats:
        answer, work = np.zeros(len(wanted)), np.zeros((5, len(wanted)))
        state = np.array([_length(wanted), 0, 1, 1, 0, 0], float)
        work[0] = wanted / state[0]
        some, aim = min(most, _ITERATIONS_IN_A_CALL), 0.9 * allowed
        steps = some * (4 * len(self.columns) + 10 * len(wanted))
        for _ in range(0, most, _ITERATIONS_IN_A_CALL):
            LIBRARY.run(minres, *self._matrix, answer, work, state, aim, some, steps=steps)
            if not abs(state[0]) > aim or deadline.passed:
                break
        return answer

    def _factor(self) -> Callable[[Floats], Floats] | None:
        """None if it would cost too much, going by the envelope of a banded order."""
        from scipy.sparse import block_array, csr_array, diags_array, eye_array
        from scipy.sparse.csgraph import reverse_cuthill_mckee
        from scipy.sparse.linalg import splu

        if np.square(np.diff(self.starts[: self.soft + 1])).sum() > _MOST_PRODUCTS:
            return None
        shape = len(self.starts) - 1, len(self.diagonal)
        rows = csr_array((self.coefficients, self.columns, self.starts), shape)
        soft, hard = rows[: self.soft], rows[self.soft :]
        hessian = soft.T @ soft + diags_array(self.diagonal)
        system = block_array([[hessian, hard.T], [hard, -_GIVE * eye_array(hard.shape[0])]]).tocsc()
        place = np.argsort(reverse_cuthill_mckee(system, symmetric_mode=True))
        widths = place - np.minimum.reduceat(place[system.indices], system.indptr[:-1])
        if widths.sum() > _MOST_FILL or np.square(widths, dtype=float).sum() > _MOST_FLOPS:
            return None
        try:
            return splu(system, "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True}).solve
        except RuntimeError:  # singular after rounding
            return None


def _length(vector: Floats) -> float:
    return math.sqrt(np.einsum("i,i", vector, vector))
