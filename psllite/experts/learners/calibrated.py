"""What hedge and the PSL learner share: a learned posterior, and asking one expert at a time."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from psllite._util.arrays import Floats
from psllite._util.checks import check_positive
from psllite._util.diagnostics import warn
from psllite.errors import DataError, OptionError
from psllite.experts.history.candidates import Candidates
from psllite.experts.history.window import History
from psllite.experts.learners import meta_experts
from psllite.experts.learners.base import Learner
from psllite.experts.process import Process
from psllite.experts.running import sampling
from psllite.experts.running.episode import Episode
from psllite.experts.running.step_run import StepRun, Trust
from psllite.experts.sequential.advisor import Advisor, Fit
from psllite.experts.sequential.budget import Budget
from psllite.experts.sequential.fitting import logit
from psllite.experts.sequential.planning import Limits
from psllite.experts.sequential.rates import plan
from psllite.experts.sequential.turns import Turns

_FORMAT = 1
_FEWEST = 10  # rewarded candidates
_PAIRS = 500_000  # candidates times experts squared, which bounds the memory of fitting


class CalibratedLearner(Learner):
    """With a ``cost``, asks one expert at a time, and spends that much on an input on average.

    ``cap`` is the most for any one input. A step's answers are weighed by a posterior that is
    learned from the history: with a cost, with ``calibrate``, or once an expert gives a confidence.
    """

    _sample = 10_000

    def __init__(
        self,
        process: Process,
        *,
        cost: float | None = None,
        cap: float | None = None,
        calibrate: bool = False,
        **options: Any,
    ) -> None:
        money = {name: one for name, one in (("cost", cost), ("cap", cap)) if one is not None}
        for name, amount in money.items():
            check_positive(name, amount)
        self._calibration: dict[str, Any] = {name: float(one) for name, one in money.items()}
        if calibrate:
            self._calibration["calibrate"] = True
        self._money = Budget(float(min(money.values())), float(cap or math.inf)) if money else None
        self._advisors: dict[str, Advisor] = {}
        self._plain_advisors: dict[str, Any] = {}
        self._fitted_at = 0
        self._planned_prices: list[float] = []
        super().__init__(process, **options)

    def refit(self) -> None:
        """Learn from the history now, as is otherwise done from time to time."""
        with self._editing():
            self._refit()

    def _refit(self) -> None:
        self._plan(self._calibrate())

    def _restore(self) -> bool:
        """Take up the saved posteriors and policies, if they were made with these options."""
        self._settings.update(self._calibration)
        if self._money and self._limits(self._histories[0]).cap < self._least(self._histories[0]):
            least = sum(map(self._least, self._histories))
            raise OptionError(f"the cap is below {least:g}, the price of the cheapest answer")
        saved = self._saved() or {}
        if not (state := saved.get("calibration")):
            return False
        if state["format"] != _FORMAT:
            raise DataError("this learner's calibration has a newer format; upgrade psllite")
        options = ("cost", "cap", "calibrate")
        if any(saved["settings"].get(name) != self._calibration.get(name) for name in options):
            return False
        self._adopt({name: Advisor.revived(one) for name, one in state["advisors"].items()})
        self._fitted_at, self._planned_prices = state["fitted_at"], state["prices"]
        if self._money:
            self._money.runs, self._money.balance = state["runs"], state["balance"]
        return True

    def _description(self) -> dict[str, Any]:
        if not (self._advisors or self._calibration):
            return super()._description()
        money = asdict(self._money) if self._money else {}
        state = {
            "format": _FORMAT,
            "advisors": self._plain_advisors,
            "fitted_at": self._fitted_at,
            "prices": self._planned_prices,
            **{name: money.get(name) for name in ("runs", "balance")},
        }
        return {**super()._description(), "calibration": state}

    def _adopt(self, advisors: dict[str, Advisor]) -> None:
        self._advisors = advisors
        self._plain_advisors = {name: one.plain() for name, one in advisors.items()}

    def _calibrate(self) -> dict[str, Fit]:
        """Learn each step's posterior."""
        advisors, fits = {}, {}
        for history in self._histories:
            name, size = history.step.name, _PAIRS // len(history.experts) ** 2
            rows = history.rows[-min(self._sample, size) :]
            wanted = self._calibration or not np.isnan(rows.confidences).all()
            if not wanted or (~np.isnan(rows.worth)).any(axis=1).sum() < _FEWEST:
                continue
            fixed = (self._live.prices.reporting(name) == 0) & (rows.costs != 0)
            stated = np.where(np.isnan(rows.costs), np.nan, self._live.prices.stated[name])
            rows = replace(rows, costs=np.where(fixed, stated, rows.costs))  # at today's prices
            trust = self._with_forecasts(history, rows)
            limits = self._limits(history, 0.0) if self._money else None
            advisors[name], fits[name] = Advisor.fit(rows, trust, limits, _splits(history))
        self._adopt(advisors)
        self._fitted_at, self._planned_prices = self.episodes, self._stated()
        return fits

    def _plan(self, fits: dict[str, Fit]) -> None:
        planners = {name: fit.planner for name, fit in fits.items() if fit.planner}
        if self._money is None or not planners:
            return
        if not any(planner.limits.prices.any() for planner in planners.values()):
            warn("no-prices", "no expert has a price or reports a cost, so the cost limits nothing")
        others = sum(self._least(one) for one in self._histories if one.step.name not in planners)
        policies = plan(list(planners.values()), self._money.cost - others)
        planned = {
            name: replace(self._advisors[name], policy=policy)
            for name, policy in zip(planners, policies, strict=True)
        }
        self._adopt({**self._advisors, **planned})

    def _sweep(self, costs: Sequence[float]) -> Iterator[float]:
        """Plan for each cost in turn, on one calibration."""
        fits = self._calibrate()
        for cost in costs:
            self._money = Budget(cost, self._calibration.get("cap", math.inf))
            self._plan(fits)
            yield cost

    def _stated(self) -> list[float]:
        return np.nan_to_num(np.concatenate(list(self._live.prices.stated.values()))).tolist()

    def _least(self, history: History) -> float:
        """The price of a step's cheapest expert."""
        prices, capped = self._live.prices, "cap" in self._calibration
        own = prices.stated[history.step.name] if capped else prices.expected(history.step.name)
        return float(np.nan_to_num(own).min())

    def _limits(self, history: History, unknown: float = math.nan) -> Limits:
        """A step's cap leaves enough for one call in each later step."""
        assert self._money is not None
        step, cap = history.step, self._money.cap
        stated = self._live.prices.stated[step.name]
        if cap < math.inf and np.isnan(stated).any():
            name = history.experts[int(np.isnan(stated).argmax())]
            raise OptionError(
                f"a cap needs every expert's price; step {step.name!r} lacks {name!r}"
            )
        cap -= sum(map(self._least, self._histories[self._histories.index(history) + 1 :]))
        prices = np.nan_to_num(self._live.prices.expected(step.name), nan=unknown)
        return Limits(prices, np.nan_to_num(stated), cap, step.budget or len(step.experts))

    def _with_forecasts(self, history: History, rows: Candidates) -> Trust:
        """Trust, and how far each kernel and the learner move an expert from its overall record.

        ``forecasts`` is (rows, E, silent or not, kernels) in log-odds, and ``skills`` (rows, E).
        """
        trust = self._trust(history, rows)
        memo = trust.memo if "spoke" in trust.memo else meta_experts.forecasts(history, rows)[0]
        overall = memo["before"][..., 0]
        odds = logit(np.stack([memo["silent"], memo["spoke"]], axis=2))
        forecasts = odds - odds[..., :1]
        forecasts[..., 0] = (logit(trust.prior) - logit(overall))[..., None]
        added = {"forecasts": forecasts, "skills": trust.prior - overall}
        return replace(trust, memo={**trust.memo, **added})

    def _trust_now(self, history: History, rows: Candidates) -> Trust:
        calibrated = history.step.name in self._advisors
        return (self._with_forecasts if calibrated else self._trust)(history, rows)

    def _posterior(self, history: History, runs: Sequence[StepRun]) -> Floats | None:
        """(rows, E): the chance that each given answer is right; None until that is learned."""
        advisor = self._advisors.get(history.step.name)
        return None if advisor is None else advisor.chances(runs)

    def _run_all(self, states: list[Any], explore: bool, ahead: int = 0) -> list[Episode]:
        if self._money is None:
            return super()._run_all(states, explore)
        with self._editing():
            if self._advisors and self._stated() != self._planned_prices:
                self._refit()
        episodes: list[Episode] = []
        while len(episodes) < len(states):
            # While exploring, what has been spent steers the next calls.
            size = (self._money.horizon // 2 if self._money.runs else 1) if explore else len(states)
            done = len(episodes)
            episodes += super()._run_all(states[done : done + size], explore, done)
            with self._editing():
                for episode in episodes[done:] if explore else ():
                    self._money.charge(episode.cost)
        return episodes

    def _ask(
        self,
        history: History,
        runs: list[StepRun],
        rngs: list[np.random.Generator],
        explore: bool,
    ) -> None:
        if self._money is None:
            return super()._ask(history, runs, rngs, explore)

        def ask(asking: Sequence[StepRun], experts: Sequence[int]) -> None:
            self._call(history, asking, [[(0, expert)] for expert in experts])
            self._record(history, [run for run in asking if run.answered])

        for run in runs:
            run.keep_first_state()
            run.preview(history)
        self._assign_trust(history, runs)
        name = history.step.name
        Turns(
            self._advisors.get(name),
            self._money,
            self._limits(history),
            self._live.success[name],
            self.episodes,
            _splits(history),
            lambda asking, advice: self._review(history, asking, advice),
            ask,
        ).take(runs, rngs if explore else None)
        self._record(history, [run for run in runs if not run.answered])
        for run in runs:
            run.shares = sampling.proportional(run.chances)
            run.rows.chances[:] = np.where(run.heard & (run.chances < 1), run.chances, np.nan)
            if run.spent + run.cost > self._money.cap * (1 + 1e-9):
                warn(
                    "over-cap", f"step {name!r}: a call cost more than its price, and broke the cap"
                )
        return None

    def _review(self, history: History, runs: Sequence[StepRun], advice: Floats) -> Floats:
        """(runs, E): how far each call is wished for, given the policy's advice."""
        return advice


def _splits(history: History) -> bool:
    return history.step.candidates is not None
