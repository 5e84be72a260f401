"""Keeping to a mean cost while learning, and sharing some of it out for exploring."""

import math
from dataclasses import dataclass

import numpy as np

from psllite._util.arrays import Floats, Mask
from psllite.experts.history.window import History

_LEAST_SHARE, _MOST_SHARE = 0.05, 0.6  # of the money, for exploring
_NEWCOMERS_SHARE = 0.5  # of the money, and at most that of the inputs
# In costs of a run: what following the plan may overspend by chance, and what it may save up.
_LEEWAY, _SAVINGS = 15, 50
_PATIENCE = 200  # unscored calls, after which a newcomer is tried half as often


@dataclass
class Account:
    """``balance`` is what the counted ``runs`` might have spent, less what they did.

    Runs that explore are always counted. A ``strict`` account counts the others too.
    """

    cost: float
    cap: float
    runs: int = 0
    balance: float = 0.0
    strict: bool = False

    def charge(self, spent: float, explore: bool) -> None:
        self.runs += 1
        if explore:
            self.balance += self.cost - spent
        else:  # what a thrifty plan leaves over is not saved up for a later spree
            most = max(self.balance, _SAVINGS * self.cost)
            self.balance = min(self.balance + self.cost - spent, most)

    @property
    def horizon(self) -> int:
        """The number of runs over which a surplus or a deficit is evened out."""
        return 8 + min(self.runs, 10_000) // 50

    def pressure(self, explore: bool) -> float:
        """The factor by which money is dearer than planned."""
        leeway = 0.0 if explore else _LEEWAY / self.horizon
        return math.exp(min(max(self._deficit() - leeway, 0.0), 20.0))

    def _deficit(self) -> float:
        return -self.balance / (self.horizon * self.cost)

    def exploring(self, history: History, promise: Floats, unasked: Mask, episodes: int) -> Floats:
        """The chance of asking each expert that the plan passed over. Cheap ones get more."""
        root, prices, pressure = math.sqrt(episodes + 1), history.roster.prices, self.pressure(True)
        share = min(max(7 / root, _LEAST_SHARE), _MOST_SHARE)
        money = self.cost * (share / pressure + max(-self._deficit(), 0.0))
        shares = promise * unasked / max((promise * unasked).sum(), 1e-9)
        divisors = np.maximum(prices, 1e-12 * self.cost)
        chances = np.minimum(money * shares / divisors, min(1.0, 10 / root))
        chances[np.isnan(prices)] = 1.0  # one call shows a price
        if (new := history.newcomers).any():
            affordable = np.fmin(self.cost / pressure / new.sum() / divisors, 1.0)
            unscored = np.maximum(history.roster.trials - history.scored, 0)
            trials = _NEWCOMERS_SHARE * affordable / (1 + unscored / _PATIENCE)
            chances[new] = trials[new]
        return chances * unasked
