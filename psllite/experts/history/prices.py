"""What experts cost: the prices in the store, and the costs that they have reported."""

from collections.abc import Mapping, Sequence

import numpy as np

from psllite._util.arrays import Floats
from psllite.errors import DataError
from psllite.experts.process import Step
from psllite.store import Store


class Prices:
    """Arrays are by step, with a place for each expert. NaN is a price that is not known."""

    def __init__(self, steps: Sequence[Step], reported: Mapping[str, list[list[float]]]) -> None:
        self._steps = steps
        self.stated = {
            step.name: np.array([step.prices.get(name, np.nan) for name in step.experts], float)
            for step in steps
        }
        self._reported = {  # the total, and the number of calls
            step.name: np.array(reported.get(step.name, np.zeros((2, len(step.experts)))))
            for step in steps
        }

    def read(self, store: Store) -> None:
        """Take the prices that the relation Price has, and keep the others."""
        for step in self._steps:
            for at, expert in enumerate(step.experts):
                if (price := store.get("Price", (step.name, expert))) is not None:
                    if price < 0:
                        raise DataError(f"Price({step.name!r}, {expert!r}) is below 0: {price:g}")
                    self.stated[step.name][at] = price

    def note(self, step: str, expert: int, cost: float) -> None:
        self._reported[step][:, expert] += cost, 1

    def reporting(self, step: str) -> Floats:
        """How many costs each expert has reported."""
        return self._reported[step][1]

    def expected(self, step: str) -> Floats:
        """The mean reported cost, or else the stated price."""
        total, calls = self._reported[step]
        return np.where(calls > 0, total / np.maximum(calls, 1), self.stated[step])

    def plain(self) -> dict[str, list[list[float]]]:
        return {step: sums.tolist() for step, sums in self._reported.items() if sums.any()}
