"""Optimal stopping on the history, by backward induction over the sets of experts asked.

The value of going on is a regression on what is known so far (Longstaff and Schwartz, 2001).
`Planner` finds the best policy at one rate between reward and money, and `plan` finds the rate.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from psllite._util.arrays import Floats, Indices, Mask
from psllite.experts.history.candidates import UNASKED, Candidates
from psllite.experts.sequential.policy import GAIN_FEATURES, Call, Policy, Situation, surprise
from psllite.experts.sequential.posterior import (
    Posterior,
    Subset,
    answer_weights,
    effective,
    importance,
)

_SHORTLIST = 6  # the work doubles with each expert
_FEWEST = 8  # effective episodes, for a set of experts to be planned with
_RIDGE = 0.1
# An answer is scored mostly by the posterior given all answers: its reward alone is noisier.
_SMOOTHING = 0.7
_PROOF = 2.0  # standard errors that a second choice of call must add to the first
# The mean cost, plus so many standard errors, stays within so many times the user's.
_COST_ERRORS, _COST_LEEWAY = 3.0, 1.1
_LARGE_JUMP = 0.25  # as a share of the user's cost
_BRINK = 1.03
# The rate is raised by the first of these factors that, taken twice, loses next to no reward.
_RETREATS, _NEGLIGIBLE = (25.0, 5.0, 1.3), 1e-3


@dataclass(frozen=True)
class Limits:
    """``prices`` are the means, and ``bounds`` the most that a call may cost."""

    prices: Floats
    bounds: Floats
    cap: float
    calls: int


def track_record(rows: Candidates) -> tuple[Floats, Floats]:
    """Each expert's mean worth, and the effective number of rows behind it."""
    weights = answer_weights(rows)
    counts = weights.sum(axis=0)
    return ((np.nan_to_num(rows.worth) * weights).sum(axis=0) + 1) / (counts + 2), counts


def subsets(rows: Candidates, skills: Floats, limits: Limits, absent: Mask) -> list[Subset]:
    """The affordable sets of the experts on the shortlist."""
    worth, counts = track_record(rows)
    worth = worth + skills.std(axis=0)  # a specialist is judged where it is at home
    known = np.flatnonzero((counts >= _FEWEST) & (limits.bounds <= limits.cap) & ~absent)
    if len(known) > _SHORTLIST:
        known = known[_shortlist(limits.prices[known], worth[known])]
    experts = sorted(known.tolist())
    sizes = range(1, min(len(experts), limits.calls) + 1)
    sets = (subset for size in sizes for subset in combinations(experts, size))
    return [subset for subset in sets if limits.prices[list(subset)].sum() <= limits.cap]


def _shortlist(prices: Floats, worth: Floats) -> list[int]:
    """The cheapest expert, then those that most raise the worth on offer at each price.

    Places that are left go to the experts least often beaten on both price and worth.
    """
    paid = prices[prices > 0] if prices.any() else np.ones(1)
    offers = worth[:, None] * (prices[:, None] <= np.geomspace(paid.min(), 3 * paid.max(), 100))
    beaten = ((prices[:, None] >= prices) & (worth[:, None] < worth)).sum(axis=1)
    chosen = [int(np.lexsort((-worth, prices))[0])]
    while len(chosen) < _SHORTLIST:
        gains = np.maximum(offers - offers[chosen].max(axis=0), 0).sum(axis=1)
        order = np.lexsort((-worth, beaten, -gains)).tolist()
        chosen.append(next(expert for expert in order if expert not in chosen))
    return chosen


@dataclass(frozen=True)
class _Node:
    """The episodes as they would stand with one set of experts asked."""

    situation: Situation
    value: Floats  # of stopping here
    weights: Floats  # 0 where the history does not show it


class _Regression:
    """Ridge regression on fixed features, with each fitted value made without its own row."""

    def __init__(self, x: Floats, weights: Floats) -> None:
        ridge = np.diag(np.r_[1e-9, np.full(x.shape[1] - 1, _RIDGE)])
        self._x, self._weights = x, weights
        self._inverse = np.linalg.inv((x.T * weights) @ x + ridge)
        self._leverage = np.minimum(((x @ self._inverse) * x).sum(axis=1) * weights, 0.9)

    def fit(self, y: Floats) -> tuple[Floats, Floats]:
        found = self._inverse @ ((y * self._weights) @ self._x)
        return found, (self._x @ found - self._leverage * y) / (1 - self._leverage)


class Planner:
    """One step's past episodes, replayed under any policy."""

    def __init__(
        self,
        rows: Candidates,
        odds: Floats,
        skills: Floats,
        posterior: Posterior,
        sets: Sequence[Subset],
        limits: Limits,
        split: bool,
    ) -> None:
        _, firsts, episodes = np.unique(rows.episode, return_index=True, return_inverse=True)
        self.limits = limits
        actions = np.minimum.reduceat(rows.actions, firsts)
        costs = rows.costs[firsts]
        self._failed = (actions == UNASKED) & (costs > 0)
        known = np.where(actions == UNASKED, self._failed, ~np.isnan(costs))
        self._costs = np.where(known, costs, limits.prices)
        everything = posterior.chances(rows.actions, odds)
        earned = np.where(np.isnan(rows.worth), everything, rows.worth)
        # A lone answer's posterior only repeats its forecast, which would then confirm itself.
        smoothing = _SMOOTHING * ((rows.actions != UNASKED).sum(axis=1, keepdims=True) > 1)
        scores = smoothing * everything + (1 - smoothing) * earned
        self._nodes: dict[Subset, _Node] = {}
        for subset in [(), *sets]:
            weights = importance(actions, rows.chances[firsts], subset)
            if subset and effective(weights).sum() < _FEWEST:
                continue
            chances = posterior.chances(rows.actions, odds, subset) if subset else 0 * scores
            shown = np.where(np.isin(np.arange(scores.shape[1]), subset), rows.actions, UNASKED)
            dearer = surprise(self._costs, limits.prices, subset)
            value = scores[np.arange(len(rows)), chances.argmax(axis=1)] * bool(subset)
            situation = Situation.of(shown, chances, skills, episodes, dearer, split)
            self._nodes[subset] = _Node(situation, np.add.reduceat(value, firsts), weights)
        self._regressions: dict[tuple[Subset, int], tuple[_Regression, _Regression]] = {}
        self.experts = [subset[0] for subset in self._nodes if len(subset) == 1]

    def solve(self, rate: float) -> Policy:
        """The best policy, if a unit of money must buy ``rate`` of reward."""
        calls: dict[Subset, dict[int, Call]] = {}
        ahead: dict[Subset, tuple[Floats, Floats]] = {}
        for subset in reversed(self._nodes):
            node, options = self._nodes[subset], {}
            best = np.full(len(node.value), 0.0 if subset else -np.inf)
            for expert in self.experts:
                if (larger := _plus(subset, expert)) != subset and larger in ahead:
                    options[expert] = self._option(subset, expert, rate, *ahead[larger])
            weights, (gain, cost) = effective(node.weights), np.zeros((2, len(best)))
            alone = {
                expert: weights @ ((advantage > best) * (more - rate * dearer))
                for expert, (_, advantage, more, dearer) in options.items()
            }
            calls[subset] = {}
            for expert in sorted(options, key=lambda expert: -alone[expert]):
                call, advantage, more, dearer = options[expert]
                taken = advantage > best
                added = taken * (more - gain - rate * (dearer - cost))
                proven = not calls[subset] or _errors(added, weights) > _PROOF
                calls[subset][expert] = call._replace(proven=bool(proven))
                if proven:
                    best = np.maximum(best, advantage)
                    gain, cost = np.where(taken, more, gain), np.where(taken, dearer, cost)
            ahead[subset] = node.value + gain, cost
        return Policy(calls, rate)

    def _option(
        self, subset: Subset, expert: int, rate: float, value: Floats, cost: Floats
    ) -> tuple[Call, Floats, Floats, Floats]:
        """A call's models, its expected advantage, and what it did gain and cost."""
        here, there = self._nodes[subset], self._nodes[_plus(subset, expert)]
        if (subset, expert) not in self._regressions:
            x, weights = here.situation.features(expert), effective(there.weights)
            both = _Regression(x[:, :GAIN_FEATURES], weights), _Regression(x, weights)
            self._regressions[subset, expert] = both
        outcomes = value - here.value, cost + self._costs[:, expert]
        models, expected = zip(
            *map(_Regression.fit, self._regressions[subset, expert], outcomes), strict=True
        )
        # Doubly robust: where the expert was not asked, the expectation stands in.
        # A log does not give its chances of asking, so the ratios are scaled to a mean of 1.
        ratio = there.weights / np.maximum(here.weights, 1.0)
        ratio *= here.weights.sum() / there.weights.sum()
        gain, cost = (one + ratio * (y - one) for one, y in zip(expected, outcomes, strict=True))
        return Call(models[0], models[1], False), expected[0] - rate * expected[1], gain, cost

    def replay(self, policy: Policy) -> tuple[float, float, float]:
        """A policy's mean value, its mean cost, and that cost's variance as an estimate."""
        count = len(self._costs)
        spent, mass, barred = np.zeros(count), np.ones(count), np.zeros(self._costs.shape, bool)
        value = 0.0
        waiting: list[tuple[Subset, Indices]] = [((), np.arange(count))]
        while waiting:
            subset, at = waiting.pop()
            node = self._nodes[subset]
            closed = barred[at] | (spent[at, None] + self.limits.bounds > self.limits.cap)
            found = policy.advantages(subset, node.situation[at], closed)
            choice = np.where(found.max(axis=1) > (0 if subset else -np.inf), found.argmax(1), -1)
            value += float(mass[at] @ (node.value[at] * (choice < 0)))
            for expert in np.unique(choice[choice >= 0]).tolist():
                asked, larger = at[choice == expert], _plus(subset, expert)
                spent[asked] += self._costs[asked, expert]
                failed, asked = (asked[self._failed[asked, expert] == side] for side in (1, 0))
                barred[failed, expert] = True
                # The episodes in which it was asked stand for those in which it was not.
                ratio = self._nodes[larger].weights[asked] / node.weights[asked]
                if (shown := mass[asked] * ratio).any():
                    mass[asked] = shown * (mass[asked].sum() / shown.sum())
                else:
                    value += float(mass[asked] @ node.value[asked])
                going = [(subset, failed), (larger, asked[shown > 0])]
                waiting += [(subset, members) for subset, members in going if len(members)]
        mean = mass @ spent / count
        return value / count, float(mean), float(((mass * (spent - mean)) ** 2).sum() / count**2)


def _plus(subset: Subset, expert: int) -> Subset:
    return tuple(sorted({*subset, expert}))


def _errors(values: Floats, weights: Floats) -> float:
    """A weighted mean, in its standard errors."""
    mean = weights @ values / weights.sum()
    return float(mean * weights.sum() / max(np.linalg.norm(weights * (values - mean)), 1e-9))


class _Outcome(NamedTuple):
    """Of some policies on the past episodes: the mean value and cost, and that cost's variance."""

    value: float
    cost: float
    variance: float


def plan(planners: Sequence[Planner], cost: float) -> list[Policy]:
    """A policy for each step, all at one rate, that together spend ``cost`` or less."""
    prices = np.concatenate([one.limits.prices for one in planners])
    if not (paid := prices[prices > 0]).size:
        return [one.solve(0.0) for one in planners]
    # At the lowest rate, the dearest call must still gain a little.
    rates = 1e-3 / paid.max(), 1e3 / paid.min()

    def replayed(policies: Sequence[Policy], rate: float | None = None) -> _Outcome:
        if rate is not None:
            policies = _at(policies, rate)
        return _Outcome(*np.sum(list(map(Planner.replay, planners, policies)), axis=0))

    def allowed(variance: float) -> float:
        return min(cost * (1 + 1e-9), _COST_LEEWAY * cost - _COST_ERRORS * float(np.sqrt(variance)))

    def holds(outcome: _Outcome) -> bool:
        return bool(outcome.cost <= allowed(outcome.variance))

    def merit(policies: Sequence[Policy]) -> tuple[bool, float]:
        outcome = replayed(policies)
        return (True, outcome.value) if holds(outcome) else (False, -outcome.cost)

    @cache
    def solved(rate: float) -> list[Policy]:
        return [one.solve(rate) for one in planners]

    def tuned(policies: list[Policy]) -> list[Policy]:
        rate = _bracket(lambda rate: holds(replayed(policies, rate)), *rates, 14)[1]
        # That rate may lie on a brink, which inputs only a little unlike the past ones would cross.
        if replayed(policies, rate / _BRINK).cost > _COST_LEEWAY * cost:
            rate *= _BRINK
        value = replayed(policies, rate).value
        for factor in _RETREATS:
            if replayed(policies, rate * factor**2).value >= value - _NEGLIGIBLE:
                return _at(policies, rate * factor)
        return _at(policies, rate)

    # Cost falls in jumps as the rate rises. Across a small one, both sides are tuned to the cost.
    dear, cheap = map(solved, _bracket(lambda rate: holds(replayed(solved(rate))), *rates, 7))
    high, low = replayed(dear), replayed(cheap)
    if high.cost - low.cost < _LARGE_JUMP * cost or not holds(low):
        return max(tuned(dear), tuned(cheap), key=merit)
    # At a large one, many inputs are alike. Tuning would split them by noise, which does not carry
    # over to new inputs, so a fixed share of them takes the dear side.
    unspent = allowed(max(low.variance, high.variance)) - low.cost
    share = min(unspent / (high.cost - low.cost), 1.0)
    if share <= 0 or share * (high.value - low.value) < _NEGLIGIBLE:
        return cheap
    return [replace(one, dearer=other, share=share) for one, other in zip(cheap, dear, strict=True)]


def _at(policies: Sequence[Policy], rate: float) -> list[Policy]:
    return [replace(policy, rate=rate) for policy in policies]


def _bracket(
    holds: Callable[[float], bool], low: float, high: float, steps: int
) -> tuple[float, float]:
    """Around the least rate that holds, by bisection on a log scale."""
    for _ in range(steps):
        middle = float(np.sqrt(low * high))
        low, high = (low, middle) if holds(middle) else (middle, high)
    return low, high
