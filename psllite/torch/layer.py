"""The module."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np
import torch

from psllite._util.arrays import Floats
from psllite._util.checks import check_positive, checked_keywords
from psllite._util.diagnostics import collect, warn
from psllite.answers.result import Result
from psllite.errors import DataError, OptionError
from psllite.grounding import GroundingOptions
from psllite.grounding.parameters import ground_with_parameters
from psllite.language import Program
from psllite.learning.differentiable import Batch, smoothed
from psllite.learning.weights import Weights
from psllite.model import Model
from psllite.problem import Start, Status
from psllite.questions import Run, SoftQuestion
from psllite.questions.base import warn_undetermined
from psllite.solvers import SolverOptions
from psllite.store import Store
from psllite.torch.functions import Optimum, Rows, unfinished
from psllite.torch.rounding import rounding_errors
from psllite.torch.tensors import Values, checked, listed

_BROKEN = 1e-4
_KEPT_BATCH_SIZES = 3


class Layer(torch.nn.Module):
    """Maps the values of observed atoms to the most probable values of the targets.

    ``layer(Hint=values)["Topic"]`` takes a value for each observed atom of every predicate in
    ``inputs``, and gives one for each target of those in ``outputs`` (by default all), both in the
    order of `Store.rows`. A leading dimension is a batch. With ``learn_weights``, the parameter
    ``log_weights`` holds the weights that are neither frozen nor 0. Linear hinges are rounded over
    the distance ``smoothing``. The other options are those of `Model.infer`.
    """

    log_weights: torch.Tensor

    @checked_keywords
    def __init__(
        self,
        model: Model,
        store: Store,
        inputs: Iterable[str] | str = (),
        outputs: Iterable[str] | str | None = None,
        *,
        learn_weights: bool = False,
        smoothing: float = 0.1,
        solver: str = "auto",
        tolerance: float = 1e-4,
        max_iterations: int | None = None,
        unlisted: str = "error",
        memory_limit: float | str | None = None,
    ) -> None:
        super().__init__()
        if not (isinstance(model, Model) and isinstance(store, Store)):
            given = f"{type(model).__name__} and {type(store).__name__}"
            raise OptionError(f"a layer takes a psllite.Model and a psllite.Store, not {given}")
        check_positive("smoothing", smoothing)
        self._options = SolverOptions(solver, tolerance, max_iterations)
        self._functions = dict(model.functions)
        self.inputs = _names(inputs)
        self._ground = ground = ground_with_parameters(
            Program(model.rules),
            store,
            self.inputs,
            GroundingOptions(
                functions=self._functions, unlisted=unlisted, memory_limit=memory_limit
            ),
        )
        potentials = ground.potentials
        opened = [potentials.catalog.listings[key].name for key in potentials.columns]
        self.outputs = _names(opened if outputs is None else outputs)
        self._outputs = {n: potentials.columns[potentials.open_predicate(n)] for n in self.outputs}
        warn_undetermined(potentials)

        with collect(hold=not learn_weights):
            self._weights = weights = Weights(potentials)
        weights.learnable &= weights.given > 0
        self._learned = np.flatnonzero(weights.learnable & (weights.rows > 0))
        # Moves count from these rounded logarithms, so that the given weights are used exactly.
        self._first = torch.from_numpy(np.log(weights.given[self._learned])).float()
        first = self._first.to(torch.get_default_dtype(), copy=True)
        if learn_weights:
            self.log_weights = torch.nn.Parameter(first)
        else:
            self.register_buffer("log_weights", first)

        self._rows = Rows(ground, weights)
        self._smoothed = smoothed(potentials.problem, self._rows.reach, smoothing)
        self._solving = self._options
        if self._smoothed.problem.size > potentials.problem.size:  # slacks inflate the objective
            self._solving = replace(self._options, tolerance=tolerance * min(smoothing, 1.0))
        self._batches: dict[int, Batch] = {}
        self._last: tuple[Floats, ...] | None = None

    def forward(self, /, **inputs: Any) -> dict[str, torch.Tensor]:
        if (
            torch.compiler.is_compiling()
        ):  # The solver is NumPy and machine code, and is not traced.
            return torch.compiler.disable(self.forward)(**inputs)
        given = checked(self._ground.potentials, self.inputs, inputs, None, self.log_weights)
        values = self._optimum(given)
        return {name: given.restored(values[:, span]) for name, span in self._outputs.items()}

    def energy(self, targets: Mapping[str, Any] | None = None, /, **inputs: Any) -> torch.Tensor:
        """Σ weight·distance^exponent for each item, without smoothing. Hard rules cost nothing.

        ``targets`` has the values of every open predicate; without it, they are the optimum.
        """
        if torch.compiler.is_compiling():
            return torch.compiler.disable(self.energy)(targets, **inputs)
        given = checked(self._ground.potentials, self.inputs, inputs, targets, self.log_weights)
        size = self._ground.matrix.shape[1]
        theta = given.matrix[:, :size]
        values = self._optimum(given) if targets is None else given.matrix[:, size:]
        return given.restored(self._rows.energy(theta, values, self._current()))

    def model(self) -> Model:
        """The rules, with their weights as they now are."""
        program = self._weights.program(self._current().detach().numpy())
        return Model(program.rules, functions=self._functions)

    def result(self, item: int = 0) -> Result:
        """The last pass, or one item of its batch, to explain, query, evaluate or report on."""
        if self._last is None:
            raise OptionError("the layer has no result before its first pass")
        theta, values, weights = self._last
        if not -len(theta) <= item < len(theta):
            raise OptionError(f"the last pass had no item {item}: its batch had {len(theta)}")
        return self._result(theta[item], weights, Start(values[item]))

    def extra_repr(self) -> str:
        rows = len(self._ground.potentials)
        return f"inputs={[*self.inputs]}, outputs={[*self.outputs]}, ground_rules={rows}"

    def _current(self) -> torch.Tensor:
        """Every weight, in the order of `Weights`."""
        moves = self.log_weights.cpu().double() - self._first.to(self.log_weights.dtype).double()
        given, learned = torch.from_numpy(self._weights.given), torch.from_numpy(self._learned)
        weights = given.index_put((learned,), given[learned] * moves.exp())
        if not weights.isfinite().all():
            rule = self._weights.rules[np.argmin(weights.isfinite().numpy())]
            raise DataError(
                "this rule's weight is no longer a finite number; lower the learning rate",
                self._ground.potentials.program.rules[rule].location,
            )
        return weights

    def _optimum(self, given: Values) -> torch.Tensor:
        theta, current, smooth = given.matrix, self._current(), self._smoothed
        items, size = len(theta), self._ground.potentials.problem.size
        if not items:
            return theta.new_zeros((0, size)) + theta.sum()
        constants, weights = self._rows.constants(theta), self._rows.weights(theta, current)
        if given.epsilon > _BROKEN:
            arrays = theta.detach().numpy(), constants.detach().numpy()
            errors = rounding_errors(self._ground, *arrays, given.epsilon)
            constants = constants - torch.from_numpy(errors)
        self._check_rows_without_targets(constants.detach().numpy(), given)
        sources, own = torch.from_numpy(smooth.sources), torch.from_numpy(smooth.constants)
        constants = torch.where(own.isnan(), constants.index_select(1, sources), own)
        weights = (weights.index_select(1, sources) * torch.from_numpy(smooth.factors)).expand(
            items, -1
        )

        batch = self._batches.pop(items, None) or Batch(smooth.problem, items, self._solving)
        self._batches = dict([*self._batches.items(), (items, batch)][-_KEPT_BATCH_SIZES:])
        problem, solution = batch.solve(constants.detach().numpy(), weights.detach().numpy())
        if solution.status is Status.INFEASIBLE:
            self._refuse_infeasible(given, current.detach().numpy())
        if solution.status is not Status.OPTIMAL:
            warn("iteration-limit", f"{unfinished(solution)}, so this pass has no gradient")
        values = Optimum.apply(constants, weights, batch, problem, solution)[:, :size]
        self._last = (*(each.detach().numpy().copy() for each in (theta, values, current)),)
        return values

    def _result(self, theta: Floats, weights: Floats, start: Start | None = None) -> Result:
        potentials = self._ground.at(theta).reweighted(self._weights.program(weights))
        with collect() as found:
            return Result._answering(
                SoftQuestion(self._options), potentials, Run(), {}, found, start
            )

    def _check_rows_without_targets(self, constants: Floats, given: Values) -> None:
        rows, potentials = self._rows.fixed_hard, self._ground.potentials
        excess = constants[:, rows] / self._rows.fixed_units
        broken = np.where(potentials.equalities[rows], np.abs(excess), excess) > _BROKEN
        if broken.any():
            item, row = np.argwhere(broken)[0]
            rule = potentials.ground_rule(int(rows[row]))
            self._refuse(given, item, f"they break the hard rule {rule}")

    def _refuse_infeasible(self, given: Values, weights: Floats) -> NoReturn:
        for item, theta in enumerate(given.matrix.detach().numpy()):
            with collect(hold=True):
                result = self._result(theta, weights)
            if result.status is Status.INFEASIBLE:
                self._refuse(given, item, str(result.conflict()))
        raise DataError(
            f"the hard rules cannot all hold with these values of {listed(self.inputs)}"
        )

    def _refuse(self, given: Values, item: int, reason: str) -> NoReturn:
        where = f" in item {item} of the batch" if given.batched else ""
        if given.epsilon > _BROKEN:
            reason += (
                "\nIn half precision, rounding may be the cause: compute the inputs in float32."
            )
        raise DataError(f"the values of {listed(self.inputs)}{where} are infeasible: {reason}")


def _names(names: Iterable[str] | str) -> tuple[str, ...]:
    return (
        (names,) if isinstance(names, str) else tuple({str(n).upper(): n for n in names}.values())
    )
