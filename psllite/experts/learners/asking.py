"""Whom to ask: so many experts at once, or one at a time while that is worth the price."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from psllite._util.arrays import Floats, Mask
from psllite._util.diagnostics import warn
from psllite.experts.history.candidates import Candidates
from psllite.experts.history.window import History
from psllite.experts.learners.trust import TrustModel
from psllite.experts.running import sampling
from psllite.experts.running.step_run import StepRun, spans
from psllite.experts.sequential.account import Account
from psllite.experts.sequential.calibrator import Advisor, with_forecasts
from psllite.experts.sequential.planning import Limits

Call = tuple[StepRun, int, int]
"""A run, one of its states, and the expert to ask about it."""
_FAILING = 0.3  # an expert that is less available than this is asked only if no one else can be


@dataclass(frozen=True)
class Stage:
    """It keeps its advisor, since a refit may bring another while the experts are answering."""

    history: History
    model: TrustModel
    advisor: Advisor | None

    def preview(self, runs: Sequence[StepRun]) -> None:
        """Rate the experts before any has been asked."""
        for run in runs:
            run.preview(self.history)
        self._rate(runs)

    def record(self, runs: Sequence[StepRun]) -> None:
        """Take in the answers so far, and find the chance that each is right."""
        self._rate([run for run in runs if run.record(self.history)])
        if self.advisor and runs:
            rows = Candidates.join([run.rows for run in runs])
            forecasts = np.concatenate([run.trust.memo["forecasts"] for run in runs])
            posterior = self.advisor.posterior
            chances = posterior.chances(rows.actions, posterior.calibration.odds(rows, forecasts))
            for run, span in spans(runs):
                run.calibrated = chances[span]

    def _rate(self, runs: Sequence[StepRun]) -> None:
        if not runs:
            return
        rows = Candidates.join([run.rows for run in runs])
        trust = self.model.trust(self.history, rows)
        if self.advisor:
            trust = with_forecasts(self.history, rows, trust)
        for run, span in spans(runs):
            run.trust = trust[span]


def ask_by_budget(stage: Stage, runs: Sequence[StepRun]) -> Iterator[list[Call]]:
    """Yields the calls to make, and goes on once the runs have heard the replies."""
    budget = stage.history.step.budget if stage.model.asks_everyone else 1
    rationed = [run for run in runs if budget and budget < len(run.states) * len(run.experts)]
    stage.preview(rationed)
    for run in runs:
        run.chances = np.ones((len(run.states), len(run.experts)))
        if run.availability.any():  # if all are resting, all are tried
            run.chances *= run.availability > 0
        run.shares = sampling.proportional(run.chances)
    for run in rationed:
        assert budget is not None
        shares, run.stopped = stage.model.shares(run, budget), "budget"
        if not stage.model.asks_everyone or run.chances.all():
            run.shares, run.chances = shares, sampling.inclusion(shares, budget)
        elif budget < run.chances.sum():
            run.shares = sampling.proportional((shares + 1e-12) * run.chances)
            run.chances = sampling.inclusion(run.shares, budget)
    yield [(run, *pair) for run in runs for pair in _drawn(run)]
    stage.record(runs)


def _drawn(run: StepRun) -> list[tuple[int, int]]:
    certain = np.isin(run.chances, (0, 1)).all()
    asked = run.chances if certain else sampling.draw(run.chances, run.context.rng)
    return [(state, expert) for state, expert in np.argwhere(asked).tolist()]


@dataclass(frozen=True)
class ByPrice:
    """One step of some episodes. If they are ``metered``, a deficit makes the plan thriftier."""

    stage: Stage
    account: Account
    limits: Limits
    metered: bool
    # The exploring calls of each run whose plan has stopped.
    _extra: dict[StepRun, Mask] = field(default_factory=dict)

    def ask(self, runs: Sequence[StepRun]) -> Iterator[list[Call]]:
        """Yields a call for each run that goes on, and resumes once they have heard the replies."""
        for run in runs:
            run.chances = np.zeros((1, len(run.experts)))
        self.stage.preview(runs)
        going = list(runs)
        while going and (calls := self._next_calls(going)):
            going = [run for run, _, _ in calls]
            yield calls
            self.stage.record([run for run in going if run.answered])
        self.stage.record([run for run in runs if not run.answered])
        for run in runs:
            run.shares = sampling.proportional(run.chances)
            run.rows.chances[:] = np.where(run.heard & (run.chances < 1), run.chances, np.nan)
            if run.context.spent + run.cost > self.account.cap * (1 + 1e-9):
                cause = "a call cost more than its price, and broke the cap"
                warn("over-cap", f"step {run.name!r}: {cause}")

    def _next_calls(self, runs: Sequence[StepRun]) -> list[Call]:
        allowed = np.array([self._allowed(run) for run in runs])
        failing = np.array([run.availability for run in runs]) < _FAILING
        advantages = self._advantages(runs, ~allowed | failing)
        advice = np.zeros(allowed.shape)
        for at, run in enumerate(runs):
            # From 1 for the best call down to 0.6 for the last that is worth its price.
            wanted = self._wanted(run, advantages[at], allowed[at], failing[at])
            for rank, expert in enumerate(wanted):
                advice[at, expert] = 1 - 0.4 * rank / max(len(wanted) - 1, 1)
        wishes = self.stage.model.review(self.stage.history, runs, advice) * allowed
        calls = []
        for at, (run, expert) in enumerate(zip(runs, wishes.argmax(1).tolist(), strict=True)):
            if wishes[at, expert] > 0.5:
                calls.append((run, 0, expert))
                if run not in self._extra or not self._extra[run][expert]:
                    run.chances[0, expert] = 1.0
            elif run not in self._extra:
                run.stopped = "rules"
        return calls

    def _allowed(self, run: StepRun) -> Mask:
        left = self.limits.cap * (1 + 1e-9) - run.context.spent - run.cost
        return (self.limits.bounds <= left) & ~run.tried & (len(run.pairs) < self.limits.calls)

    def _advantages(self, runs: Sequence[StepRun], barred: Mask) -> Floats:
        if self.stage.advisor is None:
            return np.full(barred.shape, -np.inf)
        pressure = self.account.pressure(runs[0].context.explore) if self.metered else 1.0
        return self.stage.advisor.advantages(self.stage.history, runs, barred, pressure)

    def _wanted(self, run: StepRun, advantages: Floats, allowed: Mask, failing: Mask) -> list[int]:
        """The experts that are worth asking now, the best first."""
        prices = self.limits.prices
        if run.answered:
            wanted, order = advantages > 0, (-advantages).argsort(kind="stable")
        else:  # someone must be asked: by the plan, or else the cheapest
            wanted = allowed
            order = np.lexsort((-run.trust.prior.sum(axis=0), prices, failing, -advantages))
        if run not in self._extra and not wanted.any():
            run.stopped = self._reason(run, allowed)
            self._extra[run] = self._explore(run, allowed & (run.availability > 0))
        if run in self._extra:
            wanted, order = self._extra[run] & allowed, prices.argsort(kind="stable")
        return list(order[wanted[order]].tolist())

    def _reason(self, run: StepRun, allowed: Mask) -> str:
        if run.tried.all():
            return "all asked"
        if len(run.pairs) >= self.limits.calls:
            return "budget"
        if not allowed.any():
            return "cap"
        if self.stage.advisor is None or self.stage.advisor.policy is None:
            return "no history"
        too_dear = ~allowed & ~run.tried
        if too_dear.any() and (self._advantages([run], run.tried[None])[0, too_dear] > 0).any():
            return "cap"
        return "not worth the price"

    def _explore(self, run: StepRun, allowed: Mask) -> Mask:
        if not run.context.explore:
            return np.zeros(len(allowed), dtype=bool)
        promise = self.stage.advisor.promise if self.stage.advisor else np.ones(len(allowed))
        chances = self.account.exploring(self.stage.history, promise, allowed, run.context.number)
        run.chances[0] = np.where(run.tried, 1.0, chances)
        extra = chances > run.context.rng.random()
        # Debited now, so that other inputs under way do not spend the same money.
        price = float(self.limits.prices @ extra)
        self.account.balance -= price
        run.context.debited += price
        return extra
