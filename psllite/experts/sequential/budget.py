"""Keeping to a mean cost while learning, and sharing some of it out for exploring."""

import math
from dataclasses import dataclass

import numpy as np

from psllite._util.arrays import Floats, Mask

_LEAST_SHARE, _MOST_SHARE = 0.05, 0.6  # of the money, for exploring


@dataclass
class Budget:
    """``balance`` is what the exploring ``runs`` might have spent, less what they did."""

    cost: float
    cap: float
    runs: int = 0
    balance: float = 0.0

    def charge(self, spent: float) -> None:
        self.runs += 1
        self.balance += self.cost - spent

    @property
    def horizon(self) -> int:
        """The number of runs over which a surplus or a deficit is evened out."""
        return 8 + self.runs // 50

    @property
    def pressure(self) -> float:
        """The factor by which money is dearer than planned."""
        return math.exp(min(max(self._deficit(), 0.0), 20.0))

    def _deficit(self) -> float:
        return -self.balance / (self.horizon * self.cost)

    def exploring(self, prices: Floats, promise: Floats, unasked: Mask, episodes: int) -> Floats:
        """The chance of asking each expert that the policy passed over. Cheap ones get more."""
        share = min(max(7 / math.sqrt(episodes + 1), _LEAST_SHARE), _MOST_SHARE)
        money = self.cost * (share / self.pressure + max(-self._deficit(), 0.0))
        shares = promise * unasked / max((promise * unasked).sum(), 1e-9)
        chances = money * shares / np.maximum(prices, 1e-12 * self.cost)
        chances = np.minimum(chances, min(1.0, 10 / math.sqrt(episodes + 1)))
        return np.where(np.isnan(prices), 1.0, chances) * unasked  # one call shows a price
