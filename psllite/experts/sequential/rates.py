"""The rate between reward and money at which the policies spend what the user allows."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

import numpy as np

from psllite.experts.sequential.planning import Planner
from psllite.experts.sequential.policy import Policy

# The mean cost, plus so many standard errors, stays within so many times the user's.
_COST_ERRORS, _COST_LEEWAY = 3.0, 1.1


def plan(planners: Sequence[Planner], cost: float) -> list[Policy]:
    """A policy for each step, all at one rate, that together spend ``cost`` or less."""
    prices = np.concatenate([one.limits.prices for one in planners])
    if not (paid := prices[prices > 0]).size:
        return [one.solve(0.0, one.useful(0.0))[0] for one in planners]
    # At the lowest rate, the dearest call must still gain a little.
    rates = 1e-3 / paid.max(), 1e3 / paid.min()

    def outcome(policies: Sequence[Policy]) -> tuple[bool, float]:
        value, mean, variance = np.sum(list(map(Planner.replay, planners, policies)), axis=0)
        most = min(cost * (1 + 1e-9), _COST_LEEWAY * cost - _COST_ERRORS * np.sqrt(variance))
        return (True, value) if mean <= most else (False, -mean)

    def solved(rate: float, experts: Sequence[Collection[int]]) -> list[Policy]:
        return [one.solve(rate, own)[0] for one, own in zip(planners, experts, strict=True)]

    def tuned(policies: list[Policy]) -> list[Policy]:
        def at(rate: float) -> list[Policy]:
            return [replace(policy, rate=rate) for policy in policies]

        return at(_bracket(lambda rate: outcome(at(rate))[0], *rates, 14)[1])

    everyone = [one.experts for one in planners]
    rate = _bracket(lambda rate: outcome(solved(rate, everyone))[0], *rates, 7)[1]
    useful = [one.useful(rate) for one in planners]
    # Cost falls in jumps as the rate rises, so the policies on both sides are tuned to it.
    sides = _bracket(lambda rate: outcome(solved(rate, useful))[0], *rates, 8)
    best = max((tuned(solved(side, useful)) for side in sides), key=outcome)
    return best if outcome(best)[0] else max(best, solved(rate, everyone), key=outcome)


def _bracket(
    holds: Callable[[float], bool], low: float, high: float, steps: int
) -> tuple[float, float]:
    """Around the least rate that holds, by bisection on a log scale."""
    for _ in range(steps):
        middle = float(np.sqrt(low * high))
        low, high = (low, middle) if holds(middle) else (middle, high)
    return low, high
