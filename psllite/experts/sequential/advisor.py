"""A learner's fitted posteriors and policies, and its account of what it has spent."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from psllite._util.arrays import Floats, Mask
from psllite.experts.history.candidates import Candidates
from psllite.experts.running.step_run import StepRun, Trust
from psllite.experts.sequential import planning
from psllite.experts.sequential.planning import Limits, Planner
from psllite.experts.sequential.policy import Policy, Situation, by_subset, surprise
from psllite.experts.sequential.posterior import Posterior

_HOPELESS = 0.15  # the share of exploring left to an expert that a cheaper one surely beats


class Fit(NamedTuple):
    """What a posterior makes of the rows that it was learned on."""

    chances: Floats  # (rows, E)
    planner: Planner | None


@dataclass(frozen=True)
class Advisor:
    """What has been learned about one step. Arrays have a place for each expert."""

    posterior: Posterior
    prices: Floats
    promise: Floats  # its share of the exploring
    policy: Policy | None = None

    @classmethod
    def fit(
        cls, rows: Candidates, trust: Trust, limits: Limits | None, split: bool
    ) -> tuple[Self, Fit]:
        """Only with ``limits`` can a policy be planned."""
        forecasts, skills = trust.memo["forecasts"], trust.memo["skills"]
        sets = planning.subsets(rows, skills, limits) if limits else []
        posterior, answers = Posterior.fit(rows, forecasts, sets)
        chances = posterior.chances(answers)
        if limits is None:
            return cls(posterior, np.empty(0), np.empty(0)), Fit(chances, None)
        worth, counts = planning.track_record(rows)
        error, prices = 0.75 / np.sqrt(counts + 1), limits.prices
        beaten = (prices[:, None] > prices) & ((worth + error)[:, None] < worth)
        advisor = cls(posterior, prices, np.where(beaten.any(axis=1), _HOPELESS, 1.0))
        planner = Planner(rows, answers, skills, posterior, sets, limits, split)
        return advisor, Fit(chances, planner if planner.experts else None)

    def chances(self, runs: Sequence[StepRun]) -> Floats:
        """(rows, E): the chance that each given answer is right."""
        rows = Candidates.join([run.rows for run in runs])
        forecasts = np.concatenate([run.trust.memo["forecasts"] for run in runs])
        return self.posterior.chances(self.posterior.answers(rows, forecasts))

    def advantages(
        self, runs: Sequence[StepRun], barred: Mask, pressure: float, split: bool
    ) -> Floats:
        """(runs, E): what each call should gain beyond its price, with money dearer by pressure."""
        found = np.full(barred.shape, -np.inf)
        if self.policy is None:
            return found
        policy = replace(self.policy, rate=self.policy.rate * pressure)
        for subset, at in by_subset(np.array([run.heard for run in runs])):
            members = [runs[index] for index in at]
            actions = np.concatenate([run.rows.actions for run in members])
            chances = self.chances(members) if subset else np.zeros(actions.shape)
            skills = np.concatenate([run.trust.memo["skills"] for run in members])
            episodes = np.repeat(np.arange(len(at)), [len(run.rows) for run in members])
            dearer = surprise(np.array([run.costs for run in members]), self.prices, subset)
            situation = Situation.of(actions, chances, skills, episodes, dearer, split)
            found[at] = policy.advantages(subset, situation, barred[at])
        return found

    def plain(self) -> dict[str, Any]:
        arrays = {name: getattr(self, name).tolist() for name in ("prices", "promise")}
        policy = self.policy and self.policy.plain()
        return {**arrays, "posterior": self.posterior.plain(), "policy": policy}

    @classmethod
    def revived(cls, saved: dict[str, Any]) -> Self:
        prices, promise = np.array(saved["prices"]), np.array(saved["promise"])
        policy = saved["policy"] and Policy.revived(saved["policy"])
        return cls(Posterior.revived(saved["posterior"]), prices, promise, policy)
