"""The differentiable steps from inputs and weights to ground rules, and on to the optimum."""

from __future__ import annotations

from typing import Any, NoReturn

import numpy as np
import torch
from scipy.sparse import csr_array

from psllite.errors import LimitError
from psllite.grounding.parameters import Parameters
from psllite.learning.differentiable import Batch
from psllite.learning.sensitivity import NotConvergedError
from psllite.learning.weights import Weights
from psllite.problem import Problem, Status
from psllite.solvers import Solution


class Rows:
    """The ground rules' constants, weights and energy, as differentiable functions of θ."""

    def __init__(self, ground: Parameters, weights: Weights) -> None:
        self._ground, potentials = ground, ground.potentials
        self._entries, self._scales = weights.of_rows()
        spread = ground.matrix, potentials.matrix
        above, below = (
            sum(abs(m).sum(axis=1) + side * m.sum(axis=1) for m in spread) / 2
            + side * ground.constants
            for side in (1, -1)
        )
        self.reach = np.where(potentials.equalities, np.maximum(above, below), above)
        without_targets = np.diff(potentials.matrix.indptr) == 0
        self.fixed_hard = np.flatnonzero(without_targets & (potentials.exponents == 0))
        sizes = abs(ground.matrix[self.fixed_hard]).sum(axis=1)
        self.fixed_units = np.where(sizes > 0, np.minimum(sizes, 1), 1)
        # Each row's factors, as columns of θ; the column after the last holds 1.
        factors = ground.factors.tocoo()
        rows, columns = (
            np.repeat(each, factors.data.astype(int)) for each in (factors.row, factors.col)
        )
        places = np.arange(len(rows)) - np.searchsorted(rows, rows)
        self._factors = np.full((places.max(initial=-1) + 1, len(potentials)), factors.shape[1])
        self._factors[places, rows] = columns

    def constants(self, theta: torch.Tensor) -> torch.Tensor:
        return _Product.apply(theta, self._ground.matrix) + torch.from_numpy(self._ground.constants)

    def weights(self, theta: torch.Tensor, current: torch.Tensor) -> torch.Tensor:
        """One row for all items, unless θ scales them."""
        weights = (current[torch.from_numpy(self._entries)] * torch.from_numpy(self._scales))[None]
        for columns in self._factors:
            padded = torch.nn.functional.pad(theta, (0, 1), value=1.0)
            weights = weights * padded.index_select(1, torch.from_numpy(columns)).clamp(min=0)
        return weights

    def energy(
        self, theta: torch.Tensor, values: torch.Tensor, current: torch.Tensor
    ) -> torch.Tensor:
        potentials = self._ground.potentials
        excess = _Product.apply(values, potentials.matrix) + self.constants(theta)
        distances = torch.where(
            torch.from_numpy(potentials.equalities), excess.abs(), excess.relu()
        )
        costs = torch.where(torch.from_numpy(potentials.exponents == 2), distances**2, distances)
        return (self.weights(theta, current) * costs).sum(dim=1)


class _Product(torch.autograd.Function):
    """A SciPy matrix times each row of a tensor."""

    @staticmethod
    def forward(context: Any, vectors: torch.Tensor, matrix: csr_array) -> torch.Tensor:
        context.matrix = matrix
        return torch.from_numpy((matrix @ vectors.detach().numpy().T).T)

    @staticmethod
    def backward(context: Any, slope: torch.Tensor) -> tuple[torch.Tensor, None]:
        return _Product.apply(slope, context.matrix.T), None


class Optimum(torch.autograd.Function):
    """Ties a solution to the constants and weights that it was solved for."""

    @staticmethod
    def forward(
        context: Any,
        constants: Any,
        weights: Any,
        batch: Batch,
        problem: Problem,
        solution: Solution,
    ) -> torch.Tensor:
        context.save_for_backward(constants, weights)
        context.solved = batch, problem, solution
        return torch.from_numpy(solution.values.clip(0, 1).reshape(len(constants), -1))

    @staticmethod
    def backward(context: Any, slope: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        batch, problem, solution = context.solved
        if solution.status is not Status.OPTIMAL:
            raise LimitError(f"there is no gradient: {unfinished(solution)}")
        if not slope.isfinite().all():
            # As with any layer: a gradient scaler looks for these, and skips the step.
            return (
                *[slope.new_full((len(slope), problem.rows // len(slope)), np.nan)] * 2,
                None,
                None,
                None,
            )
        try:
            gradients = batch.gradients(problem, solution, slope.detach().numpy())
        except NotConvergedError as error:
            raise LimitError(f"{error}; try a wider tolerance=") from None
        sources = slope, *context.saved_tensors
        final = (_LastDerivative.apply(torch.from_numpy(one), *sources) for one in gradients)
        return *final, None, None, None


class _LastDerivative(torch.autograd.Function):
    """A gradient that refuses to be differentiated in any of the tensors that it depends on.

    ``once_differentiable`` cuts the graph, and `torch.autograd.grad` takes a cut for a slope of 0.
    """

    @staticmethod
    def forward(context: Any, gradient: torch.Tensor, *sources: torch.Tensor) -> torch.Tensor:
        return gradient.view_as(gradient)

    @staticmethod
    def backward(context: Any, slope: torch.Tensor) -> NoReturn:
        raise LimitError("the layer has a gradient, but no second derivative")


def unfinished(solution: Solution) -> str:
    return (
        f"the solver did not converge in {solution.iterations:,} iterations (gap "
        f"{solution.gap:.1e}; allow more with max_iterations=, or a wider tolerance=)"
    )
