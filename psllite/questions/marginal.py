"""Each target's probability of being true."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from psllite._util.arrays import Mask
from psllite._util.diagnostics import warn
from psllite._util.display import counted
from psllite.discrete import MarginalOptions, MarginalSolution
from psllite.grounding import Potentials
from psllite.problem import Problem, Start, Status
from psllite.questions.base import MORE_TIME, Certificate, Influences, Run, Tally
from psllite.questions.decision import BooleanQuestion
from psllite.questions.negative import with_positive_weights

if TYPE_CHECKING:
    from psllite.grounding.incremental.local import LocalEdit


@dataclass(frozen=True)
class MarginalQuestion(BooleanQuestion[MarginalSolution]):
    """What `Model.marginals` asks."""

    options: MarginalOptions

    idle_value = 0.5
    local_share = 0.9

    @property
    def time_limit(self) -> float | None:
        return self.options.time_limit

    def solve(self, problem: Problem, start: Start | None, run: Run) -> MarginalSolution:
        positive = with_positive_weights(problem)[0]
        return self.options.solve(positive, run.progress, run.deadline)

    def patch(self, earlier: MarginalSolution, edit: LocalEdit, run: Run) -> MarginalSolution:
        """Components are independent, so the others keep their probabilities."""
        local = self.solve(edit.part.problem, None, run)
        arrays: dict[str, Any] = {
            name: edit.placed(edit.carried(getattr(earlier, name)), getattr(local, name))
            for name in ("values", "exact", "errors", "rough")
        }
        # The method that is named is one that had to estimate, if any did.
        named = earlier if local.exact.all() and not arrays["exact"].all() else local
        return replace(local, solver=named.solver, iterations=named.iterations, **arrays)

    def draw(self, problem: Problem, count: int, seed: int | None = None) -> Mask:
        """Samples of the solution's problem, or of some of its components."""
        seed = self.options.seed if seed is None else seed
        return self.options.draw(with_positive_weights(problem)[0], count, seed)

    def influences(self, problem: Problem, solution: MarginalSolution, whole: bool) -> Influences:
        from psllite.questions.odds import Odds

        return Odds(problem, solution.values, self.draw)

    def tally(self, problem: Problem, solution: MarginalSolution) -> list[Tally]:
        """The means over samples."""
        from psllite.questions.odds import States

        if self.refusal(solution):
            return super().tally(problem, solution)
        states = States.drawn(problem, self.draw)
        means = states.mean(lambda values: np.array([Tally.of(b, values) for b in problem.blocks]))
        return [Tally(*mean) for mean in means.tolist()]

    def refusal(self, solution: MarginalSolution) -> str:
        if solution.status is Status.ROUGH:
            targets = counted(int(solution.rough.sum()), "target")
            return f"the probabilities of {targets} cannot be trusted"
        return super().refusal(solution)

    def certificate(self, solution: MarginalSolution) -> Certificate:
        return Certificate()

    def verdict(self, solution: MarginalSolution) -> str:
        exact, errors = solution.exact, solution.errors
        verdict = f"{np.count_nonzero(exact):,} of {counted(len(exact), 'marginal')} exact"
        if exact.all():
            return verdict
        if solution.solver == "mean-field":
            return f"{verdict}; the rest by mean field"
        return (
            f"{verdict}; the rest sampled, with a standard error of {errors[~exact].mean():.1e} "
            f"on average and {errors.max():.1e} at most"
        )

    def warn_unproved(self, potentials: Potentials, solution: MarginalSolution) -> None:
        if solution.status is Status.FEASIBLE:
            warn("rough-marginals", f"sampling stopped short of the tolerance; {MORE_TIME}")
            return
        errors = np.where(solution.rough, np.nan_to_num(solution.errors), -1.0)
        warn(
            "rough-marginals",
            f"{self.refusal(solution)}, such as {potentials.atom(int(errors.argmax()))}. Try "
            f"--method exact (method=), {MORE_TIME}, or lighten the heaviest rules",
        )
