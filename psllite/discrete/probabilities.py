"""Each atom's probability of being true: exact where that is cheap, and estimated elsewhere."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from psllite._util.arrays import Floats, Mask
from psllite._util.checks import check_choice, check_count
from psllite._util.progress import Progress, silent
from psllite.discrete.sampling import TOLERANCE
from psllite.discrete.stages import Stages
from psllite.discrete.starts import NoStateError
from psllite.errors import GroundingError, LimitError
from psllite.problem import Deadline, Outcome, Problem, Status
from psllite.solvers import SolverOptions

METHODS = ("auto", "exact", "gibbs", "mean-field")
_MOST_SAMPLED_VALUES, _BYTES_PER_VALUE = 2**28, 10


@dataclass(frozen=True, eq=False, kw_only=True)
class MarginalSolution(Outcome):
    """``values`` are probabilities. ``errors`` are standard errors: NaN under mean field.

    ``rough`` marks the atoms of components whose estimate cannot be trusted.
    """

    exact: Mask
    errors: Floats
    rough: Mask


@dataclass(frozen=True, kw_only=True)
class MarginalOptions:
    """Checked when made. ``tolerance`` is the mean standard error at which sampling stops."""

    method: str = "auto"
    seed: int = 0
    time_limit: float | None = None
    tolerance: float = TOLERANCE

    def __post_init__(self) -> None:
        check_choice("method", self.method, METHODS)
        check_count("seed", self.seed, 0)
        SolverOptions(tolerance=self.tolerance, time_limit=self.time_limit)

    def solve(
        self, problem: Problem, progress: Progress = silent, deadline: Deadline | None = None
    ) -> MarginalSolution:
        deadline = deadline or Deadline(self.time_limit)
        try:
            stages = Stages(problem, self.seed, deadline, progress)
            solver = stages.answer(self.method, self.tolerance)
        except NoStateError as failure:
            none = np.zeros(problem.size, bool)
            return MarginalSolution(
                status=failure.status,
                values=np.zeros(problem.size),
                iterations=0,
                solver=self.method,
                exact=none,
                errors=np.full(problem.size, np.nan),
                rough=none,
            )
        status = Status.FEASIBLE if stages.coarse.any() else Status.OPTIMAL
        return MarginalSolution(
            status=Status.ROUGH if stages.rough.any() else status,
            values=stages.values,
            iterations=stages.sweeps,
            solver=solver,
            exact=~stages.atoms_of(~stages.exact),
            errors=stages.errors,
            rough=stages.atoms_of(stages.rough),
        )

    def draw(self, problem: Problem, count: int, seed: int) -> Mask:
        """A row for each sample: independent, or from chains that pass the check of marginals."""
        most = int(min(_MOST_SAMPLED_VALUES, max(problem.spare, 1e7) / _BYTES_PER_VALUE))
        if count * problem.size > most:
            raise LimitError(
                f"{count:,} samples of {problem.size:,} targets are more than the limit of "
                f"{most:,} values; ask for fewer at a time, with different seeds"
            )
        # What was answered within a time limit must not be refused now for want of time.
        deadline = Deadline(self.time_limit and 2 * self.time_limit + 30)
        stages = Stages(problem, seed, deadline, samples=count)
        stages.answer("exact" if self.method == "exact" else "auto", max(self.tolerance, TOLERANCE))
        if stages.rough.any():
            raise GroundingError(
                "samples of this model cannot be trusted, since its chains disagree; ask for "
                "marginals with a time limit or the method exact, or lighten the heaviest rules"
            )
        return stages.samples


def draw_samples(problem: Problem, count: int, seed: int, fixed: Floats) -> Mask:
    """For a learner, which draws often: its chains only burn in. ``fixed`` is NaN where free."""
    stages = Stages(problem, seed, Deadline(), samples=count, fixed=fixed)
    stages.answer("thin", None)
    return stages.samples
