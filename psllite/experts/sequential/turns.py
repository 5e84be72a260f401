"""One step of several episodes, a call at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from psllite._util.arrays import Floats, Mask
from psllite.experts.running.step_run import StepRun
from psllite.experts.sequential.advisor import Advisor
from psllite.experts.sequential.budget import Budget
from psllite.experts.sequential.planning import Limits

_FAILING = 0.3  # below this recent share of answered calls, only exploring asks an expert


@dataclass
class _Episode:
    run: StepRun
    rng: np.random.Generator | None  # only while exploring
    extra: Mask | None = None  # the exploring calls, once the policy has stopped


@dataclass(frozen=True)
class Turns:
    """``review`` turns advice, from 0 to 1 for each (run, expert), into the wish to ask.

    ``ask`` makes one call for each run.
    """

    advisor: Advisor | None
    budget: Budget
    limits: Limits
    success: Floats
    episodes: int
    split: bool
    review: Callable[[Sequence[StepRun], Floats], Floats]
    ask: Callable[[Sequence[StepRun], Sequence[int]], None]

    def take(
        self,
        runs: Sequence[StepRun],
        rngs: Sequence[np.random.Generator] | None,
    ) -> None:
        """Ask until no one is worth asking. There are generators only while exploring."""
        going = [_Episode(run, rngs[at] if rngs else None) for at, run in enumerate(runs)]
        for run in runs:
            run.chances = np.zeros((1, len(run.experts)))
        while going:
            runs = [one.run for one in going]
            allowed = np.array([self._allowed(one) for one in going])
            found = self._advantages(runs, allowed, self.budget.pressure if rngs else 1.0)
            advice = np.array(list(map(self._advice, going, found, allowed)))
            wishes = self.review(runs, advice) * allowed
            for one, advised, wished in zip(going, advice, wishes, strict=True):
                if wished.max() <= 0.5 < advised.max() and one.extra is None:
                    one.run.stopped = "rules"
            asking = wishes.max(axis=1) > 0.5
            going = [one for one, goes in zip(going, asking, strict=True) if goes]
            experts = wishes[asking].argmax(axis=1).tolist()
            for one, expert in zip(going, experts, strict=True):
                if one.extra is None or not one.extra[expert]:
                    one.run.chances[0, expert] = 1.0
            self.ask([one.run for one in going], experts)

    def _allowed(self, one: _Episode) -> Mask:
        run = one.run
        fits = run.spent + run.cost + self.limits.bounds <= self.limits.cap * (1 + 1e-9)
        return fits & ~run.tried & (len(run.pairs) < self.limits.calls)

    def _advantages(self, runs: Sequence[StepRun], allowed: Mask, pressure: float) -> Floats:
        if self.advisor is None:
            return np.full(allowed.shape, -np.inf)
        barred = ~allowed | (self.success < _FAILING)
        return self.advisor.advantages(runs, barred, pressure, self.split)

    def _advice(self, one: _Episode, advantages: Floats, allowed: Mask) -> Floats:
        """1 for the best call, down to 0.6 for the last that is worth its price; else 0."""
        run, prices = one.run, np.nan_to_num(self.limits.prices)
        wanted = advantages > 0
        if not run.heard.any():  # someone must be asked: by the plan, or else the cheapest
            wanted = allowed
            failing = self.success < _FAILING
            order = np.lexsort((-run.trust.prior.sum(axis=0), prices, failing, -advantages))
        else:
            order = np.argsort(-advantages, kind="stable")
        if one.extra is None and not wanted.any():
            run.stopped = self._reason(one, allowed)
            one.extra = self._explore(one, allowed)
        if one.extra is not None:
            wanted, order = one.extra & allowed, np.argsort(prices, kind="stable")
        advice = np.zeros(len(wanted))
        advice[order[wanted[order]]] = np.linspace(1.0, 0.6, wanted.sum())
        return advice

    def _reason(self, one: _Episode, allowed: Mask) -> str:
        run, policy = one.run, self.advisor and self.advisor.policy
        if run.tried.all():
            return "all asked"
        if len(run.pairs) >= self.limits.calls:
            return "budget"
        if not allowed.any():
            return "cap"
        if self.advisor is None or policy is None:
            return "no history"
        if allowed.sum() < (~run.tried).sum():
            uncapped = self.advisor.advantages([run], run.tried[None], 1.0, self.split)
            return "cap" if (uncapped[0, ~allowed] > 0).any() else "not worth the price"
        return "not worth the price"

    def _explore(self, one: _Episode, allowed: Mask) -> Mask:
        if one.rng is None:
            return np.zeros(len(allowed), dtype=bool)
        promise = self.advisor.promise if self.advisor else np.ones(len(allowed))
        chances = self.budget.exploring(self.limits.prices, promise, allowed, self.episodes)
        one.run.chances[0] = np.where(one.run.tried, 1.0, chances)
        return chances > one.rng.random()
