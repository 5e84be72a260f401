"""The row source that keeps no rows: each pass finds the violated ones anew."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce

import numpy as np

from psllite._util.arrays import Floats
from psllite.lazy.triangles import Triangle
from psllite.solvers.native import offsets as at
from psllite.solvers.sources import Outline, Pass, Sums

_RECOUNT = 2.0  # Violated rows are counted again once their cost has changed by this factor.


@dataclass
class Member:
    """A streamed rule. Its stiffness only scales the steps, and counting costs a whole pass."""

    triangle: Triangle
    weight: float
    stiffness: np.ndarray
    violated: int = 0
    _counted_at: float | None = None

    @classmethod
    def at(cls, x: Floats, triangle: Triangle, weight: float) -> Member:
        (member := cls(triangle, weight, np.zeros(len(x), np.float32)))._count(x)
        return member

    def _count(self, x: Floats) -> None:
        self.violated = self.triangle.count(x, squares := np.zeros(len(x)))
        np.multiply(squares, 2 * self.weight, out=self.stiffness)

    def cost(self, x: Floats, forces: Floats) -> float:
        """Adds the rows' forces, and keeps the stiffness near that at x."""
        cost, last = self.triangle.cost(x, self.weight, forces), self._counted_at
        if last is None:
            self._counted_at = cost
        elif not last / _RECOUNT <= cost <= last * _RECOUNT:
            self._counted_at = cost
            self._count(x)
        return cost


class Stream:
    """Squared rules, by index. Their multipliers are always 2w·d, which suits L-BFGS alone."""

    def __init__(self, members: Mapping[int, Member]) -> None:
        self.members, self.rules = dict(sorted(members.items())), frozenset(members)
        self.outline = Outline.total(
            Outline(one.triangle.rows, 0, 0, one.weight, one.weight) for one in members.values()
        )

    def sweep(self, request: Pass) -> Sums:
        assert request.mode != at.STEP
        totals, forces = np.zeros(at.TOTALS), np.zeros(len(request.x))
        if 2 not in request.exponents:
            return Sums(totals, forces, np.zeros(0))
        if request.mode == at.COUNT:
            for member in self.members.values():
                member.triangle.mark(forces)
            return Sums(totals, np.zeros(len(forces)), forces)
        cost = sum(member.cost(request.x, forces) for member in self.members.values())
        totals[[at.OBJECTIVE, at.LAGRANGIAN, at.MERIT]] = cost
        return Sums(totals, forces, reduce(np.add, (m.stiffness for m in self.members.values())))
