"""The rate between reward and money at which the policies spend what the user allows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from psllite.experts.sequential.planning import Planner
from psllite.experts.sequential.policy import Policy

# The mean cost, plus so many standard errors, stays within so many times the user's.
_COST_ERRORS, _COST_LEEWAY = 3.0, 1.1


def plan(planners: Sequence[Planner], cost: float) -> list[Policy]:
    """A policy for each step, all at one rate, that together spend ``cost`` or less."""
    prices = np.concatenate([one.limits.prices for one in planners])
    if not (paid := prices[prices > 0]).size:
        return [one.solve(0.0) for one in planners]
    # At the lowest rate, the dearest call must still gain a little.
    rates = 1e-3 / paid.max(), 1e3 / paid.min()

    def outcome(policies: Sequence[Policy]) -> tuple[bool, float]:
        value, mean, variance = np.sum(list(map(Planner.replay, planners, policies)), axis=0)
        most = min(cost * (1 + 1e-9), _COST_LEEWAY * cost - _COST_ERRORS * np.sqrt(variance))
        return (True, value) if mean <= most else (False, -mean)

    @cache
    def solved(rate: float) -> list[Policy]:
        return [one.solve(rate) for one in planners]

    def tuned(policies: list[Policy]) -> list[Policy]:
        def at(rate: float) -> list[Policy]:
            return [replace(policy, rate=rate) for policy in policies]

        return at(_bracket(lambda rate: outcome(at(rate))[0], *rates, 14)[1])

    # Cost falls in jumps as the rate rises, so the policies on both sides are tuned to it.
    sides = _bracket(lambda rate: outcome(solved(rate))[0], *rates, 7)
    return max((tuned(solved(side)) for side in sides), key=outcome)


def _bracket(
    holds: Callable[[float], bool], low: float, high: float, steps: int
) -> tuple[float, float]:
    """Around the least rate that holds, by bisection on a log scale."""
    for _ in range(steps):
        middle = float(np.sqrt(low * high))
        low, high = (low, middle) if holds(middle) else (middle, high)
    return low, high
