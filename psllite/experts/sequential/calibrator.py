"""A learner's posteriors and policies: fitting them to the history, and saving them."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from psllite._util.arrays import Floats, Mask
from psllite._util.diagnostics import warn
from psllite._util.formats import stored_version
from psllite.errors import OptionError
from psllite.experts.history.candidates import Candidates
from psllite.experts.history.window import History
from psllite.experts.learners import meta_experts
from psllite.experts.learners.trust import TrustModel, best_cut
from psllite.experts.running.step_run import Belief, StepRun, Trust
from psllite.experts.running.voting import Cut
from psllite.experts.sequential.account import Account
from psllite.experts.sequential.planning import Limits, Planner, plan, subsets, track_record
from psllite.experts.sequential.policy import Policy, Situation, surprise
from psllite.experts.sequential.posterior import Calibration, Posterior, Subset, logit

_HOPELESS = 0.15  # the share of exploring left to an expert that a cheaper one surely beats
_FORMAT = 2
_FEWEST = 10  # rewarded candidates
_PAIRS = 500_000  # candidates times experts squared, which bounds the memory of fitting


class Fit(NamedTuple):
    """An advisor without a policy, and what it makes of the rows that it was learned on."""

    advisor: Advisor
    chances: Floats  # (rows, E)
    planner: Planner | None


@dataclass(frozen=True)
class Advisor:
    """What has been learned about one step. Arrays have a place for each expert."""

    posterior: Posterior
    prices: Floats
    promise: Floats  # its share of the exploring
    policy: Policy | None = None
    cut: float | None = None  # against silence, if the learner is to find one

    @classmethod
    def fit(
        cls, history: History, rows: Candidates, trust: Trust, limits: Limits | None, objective: Cut
    ) -> Fit:
        """Only with ``limits`` can a policy be planned."""
        forecasts, skills = trust.memo["forecasts"], trust.memo["skills"]
        sets = subsets(rows, skills, limits, history.roster.absent) if limits else []
        posterior, odds = Posterior.fit(rows, forecasts, sets)
        chances = posterior.chances(rows.actions, odds)
        cut = None
        if isinstance(objective, str):
            cut = best_cut(rows, Belief.from_chances(rows.actions, chances), objective)
        if limits is None:
            return Fit(cls(posterior, np.empty(0), np.empty(0), cut=cut), chances, None)
        worth, counts = track_record(rows)
        error, prices = 0.75 / np.sqrt(counts + 1), limits.prices
        beaten = (prices[:, None] > prices) & ((worth + error)[:, None] < worth)
        advisor = cls(posterior, prices, np.where(beaten.any(axis=1), _HOPELESS, 1.0), cut=cut)
        split = history.step.candidates is not None
        planner = Planner(rows, odds, skills, posterior, sets, limits, split)
        return Fit(advisor, chances, planner if planner.experts else None)

    def advantages(
        self, history: History, runs: Sequence[StepRun], barred: Mask, pressure: float
    ) -> Floats:
        """(runs, E): what each call should gain beyond its price, with money dearer by pressure."""
        found, split = np.full(barred.shape, -np.inf), history.step.candidates is not None
        if self.policy is None:
            return found
        groups: dict[tuple[Subset, bool], list[int]] = {}  # by who has answered, and by policy
        for index, run in enumerate(runs):
            heard = tuple(run.heard.nonzero()[0].tolist())
            lucky = run.context.luck < self.policy.share / pressure
            groups.setdefault((heard, lucky), []).append(index)
        for (subset, lucky), at in groups.items():
            policy = self.policy.dearer if lucky and self.policy.dearer else self.policy
            if not policy.calls.get(subset):
                continue
            members = [runs[index] for index in at]
            actions = np.concatenate([run.rows.actions for run in members])
            chances = np.zeros(actions.shape)
            if subset:
                chances = np.concatenate([run.calibrated for run in members])
            skills = np.concatenate([run.trust.memo["skills"] for run in members])
            episodes = np.arange(len(at)).repeat([len(run.rows) for run in members])
            dearer = surprise(np.array([run.costs for run in members]), self.prices, subset)
            situation = Situation.of(actions, chances, skills, episodes, dearer, split)
            found[at] = policy.advantages(subset, situation, barred[at], pressure)
        return found

    def plain(self) -> dict[str, Any]:
        saved = asdict(replace(self, policy=None), dict_factory=_with_lists)
        return {**saved, "policy": self.policy and self.policy.plain()}

    @classmethod
    def revived(cls, saved: dict[str, Any]) -> Self:
        parts = _with_arrays(saved["posterior"])
        parts["calibration"] = Calibration(**_with_arrays(parts["calibration"]))
        policy = saved["policy"] and Policy.revived(saved["policy"])
        prices, promise = np.array(saved["prices"]), np.array(saved["promise"])
        return cls(Posterior(**parts), prices, promise, policy, saved.get("cut"))


def _with_lists(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    return {name: one.tolist() if isinstance(one, np.ndarray) else one for name, one in fields}


def _with_arrays(saved: dict[str, Any]) -> dict[str, Any]:
    return {name: np.array(one) if isinstance(one, list) else one for name, one in saved.items()}


def with_forecasts(history: History, rows: Candidates, trust: Trust) -> Trust:
    """Adds how far each kernel and the learner move an expert from its overall record.

    ``forecasts`` is (rows, E, silent or not, kernels) in log-odds, and ``skills`` (rows, E).
    """
    memo = trust.memo if "spoke" in trust.memo else meta_experts.forecasts(history, rows)[0]
    overall = memo["before"][..., 0]
    odds = logit(np.stack([memo["silent"], memo["spoke"]], axis=2))
    forecasts = odds - odds[..., :1]
    forecasts[..., 0] = (logit(trust.prior) - logit(overall))[..., None]
    return replace(
        trust, memo={**trust.memo, "forecasts": forecasts, "skills": trust.prior - overall}
    )


class Calibrator:
    """``settings`` has those of the learner's cost, cap, strict and calibrate that were given."""

    def __init__(self, settings: Mapping[str, Any], cuts: Mapping[str, Cut]) -> None:
        self.settings, self.cuts = settings, cuts
        money = [settings[name] for name in ("cost", "cap") if name in settings]
        cap, strict = settings.get("cap", math.inf), "strict" in settings
        self.account = Account(min(money), cap, strict=strict) if money else None
        self._adopt({}, [])

    def _adopt(self, advisors: dict[str, Advisor], prices: list[float]) -> None:
        self._plain = {name: advisor.plain() for name, advisor in advisors.items()}
        self.advisors, self._planned_prices = advisors, prices

    def restore(self, saved: Mapping[str, Any], same_experts: bool) -> int | None:
        """Take up what was saved with these settings. Returns when it was fitted, if it holds."""
        if not (state := saved.get("calibration")):
            return None
        stored_version({"version": state["format"]}, "this calibration", "one", newest=_FORMAT)
        options = ("cost", "cap", "calibrate")
        if any(saved["settings"].get(name) != self.settings.get(name) for name in options):
            return None
        if self.account:
            self.account.runs, self.account.balance = state["runs"], state["balance"]
        if not same_experts or saved["settings"]["cut"] != self.cuts:
            return None
        advisors = {name: Advisor.revived(one) for name, one in state["advisors"].items()}
        self._adopt(advisors, state["prices"])
        return int(state["fitted_at"])

    def plain(self, fitted_at: int) -> dict[str, Any]:
        """What goes into the learner's description."""
        state = {
            "format": _FORMAT,
            "advisors": self._plain,
            "fitted_at": fitted_at,
            "prices": self._planned_prices,
            "runs": self.account and self.account.runs,
            "balance": self.account and self.account.balance,
        }
        return {"calibration": state} if self.advisors or self.settings else {}

    def is_outdated(self, histories: Sequence[History]) -> bool:
        """Whether the plan was made for other prices, or with other experts absent."""
        return bool(self.account and self.advisors) and _prices(histories) != self._planned_prices

    def fit(self, histories: Sequence[History], model: TrustModel) -> dict[str, Fit]:
        """Learn each step's posterior. `plan` puts them to use."""
        fits = {}
        for history in histories:
            rows = history.rows[-min(model.sample, _PAIRS // len(history.experts) ** 2) :]
            wanted = self.settings or not np.isnan(rows.confidences).all()
            if not wanted or (~np.isnan(rows.worth)).any(axis=1).sum() < _FEWEST:
                continue
            fixed = (history.roster.reported[1] == 0) & (rows.costs > 0)
            rows.costs = np.where(fixed, history.roster.stated, rows.costs)  # at today's prices
            trust = with_forecasts(history, rows, model.trust(history, rows))
            limits = self.limits(histories, history) if self.account else None
            name = history.step.name
            fits[name] = Advisor.fit(history, rows, trust, limits, self.cuts.get(name))
        return fits

    def plan(self, histories: Sequence[History], fits: Mapping[str, Fit]) -> None:
        """Take up these posteriors, with policies that together spend the account's cost."""
        advisors = {name: fit.advisor for name, fit in fits.items()}
        planners = {name: fit.planner for name, fit in fits.items() if fit.planner}
        if self.account and planners:
            if not any(planner.limits.prices.any() for planner in planners.values()):
                cause = "no expert has a price or reports a cost"
                warn("no-prices", f"{cause}, so the cost limits nothing")
            others = sum(self._least(one) for one in histories if one.step.name not in planners)
            policies = plan(list(planners.values()), self.account.cost - others)
            for name, policy in zip(planners, policies, strict=True):
                advisors[name] = replace(advisors[name], policy=policy)
        self._adopt(advisors, _prices(histories))

    def check_cap(self, histories: Sequence[History]) -> None:
        if (cap := self.settings.get("cap")) is None:
            return
        for history in histories:
            for name, price in zip(history.experts, history.roster.stated, strict=True):
                if np.isnan(price):
                    lacking = f"step {history.step.name!r} lacks {name!r}"
                    raise OptionError(f"a cap needs every expert's price; {lacking}")
        if cap < (least := sum(map(self._least, histories))):
            raise OptionError(f"the cap is below {least:g}, the price of the cheapest answer")

    def _least(self, history: History) -> float:
        """The price of a step's cheapest expert."""
        prices = history.roster.stated if "cap" in self.settings else history.roster.prices
        return float(np.fmax(prices, 0).min())

    def limits(self, histories: Sequence[History], history: History) -> Limits:
        """A step's cap leaves enough for one call in each later step."""
        later, roster = histories[histories.index(history) + 1 :], history.roster
        cap = self.settings.get("cap", math.inf) - sum(map(self._least, later))
        prices, bounds = np.fmax(roster.prices, 0), np.fmax(roster.stated, 0)  # free if unknown
        return Limits(prices, bounds, cap, history.step.budget or len(history.experts))


def _prices(histories: Sequence[History]) -> list[float]:
    """The stated prices of all steps, with −1 for an absent expert."""
    rosters = [history.roster for history in histories]
    stated = [np.where(one.absent, -1.0, np.fmax(one.stated, 0)) for one in rosters]
    return list(np.concatenate(stated).tolist())
