"""Which lazy rules are worth indexing as triangles, and which have too many violated rows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce

import numpy as np

from psllite._util.arrays import Floats
from psllite.grounding import Potentials
from psllite.lazy import choice, scan, triangles
from psllite.lazy.native import LIBRARY
from psllite.lazy.triangles import Triangle, corners_of
from psllite.solvers.native import offsets as at
from psllite.solvers.sources import Outline, Pass, Sums

ROW_BYTES = 64
"""A held row with its multipliers, and its share of a scan."""
_LONG_SCAN = 1e7  # bindings; NumPy tries fewer sooner than the atoms are indexed
_TRIES_PER_ATOM = 4
# Up to so many violated rows are held, as a report then has them.
_MANY_ROWS, _ROWS_PER_ATOM = 2_000_000, 1
_RECOUNT = 2.0  # Violated rows are counted again once their cost has changed by this factor.


class LongScans:
    """``triangles`` has the rules whose scans have become long, and ``bytes`` is their size."""

    def __init__(self) -> None:
        self.triangles: dict[int, Triangle] = {}
        self.bytes, self.stream = 0, Stream({})
        self._rows: dict[int, float] = {}

    def index(self, potentials: Potentials, x: Floats, room: float) -> None:
        """Add the triangles that pay at these values, if they fit in the ``room`` for more rows."""
        spare = room * ROW_BYTES
        for index in sorted(potentials.lazy.rules - self.triangles.keys()):
            form = potentials.forms[index]
            if potentials.lazy.targets or (corners := corners_of(form)) is None:
                continue
            if index not in self._rows:
                self._rows[index] = choice.rows_saved(form)
            (side,) = choice.sides(form, ())
            atoms = [len(scan.SlotAtoms(form, slot).selection) for slot in corners]
            long = max(_TRIES_PER_ATOM * max(atoms), min(_LONG_SCAN, room))
            if (
                self._rows[index] > long
                and min(atoms)
                and (size := triangles.ENTRY_BYTES * sum(atoms)) < spare
                and self._rows[index] * scan.share_tried(form, side, x, corners[:2]) > long
                and LIBRARY.compiled
            ):
                self.triangles[index] = Triangle.of(form, side, corners)
                self.bytes, spare = self.bytes + size, spare - size

    def begin_streams(self, potentials: Potentials, x: Floats, room: float) -> bool:
        """Stream the squared rules whose violated rows have become too many. False if none has."""
        members = dict(self.stream.members)
        most = min(max(_MANY_ROWS, _ROWS_PER_ATOM * len(x)), room)
        for index, triangle in self.triangles.items():
            rule = potentials.forms[index].rule
            has_one_weight = not (rule.per or rule.factors)
            if index not in members and rule.squared and rule.weight and has_one_weight:
                member = Member.at(x, triangle, rule.weight)
                if most < member.violated and triangle.is_sparse(member.violated):
                    members[index] = member
        grown, self.stream = len(members) > len(self.stream.members), Stream(members)
        return grown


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
    """The row source that keeps no rows: each pass finds the violated ones anew.

    It has squared rules, by index. Their multipliers are always 2w·d, which suits L-BFGS alone.
    """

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
