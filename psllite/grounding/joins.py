"""Conjunctive queries over id columns: their order, their size, and running the small ones."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from psllite.arrays import Ids, Indices
from psllite.grounding import keys

# Putting a row in a hash table, and returning one, against probing with one.
_BUILD_COST = 3.0
_OUTPUT_COST = 3.0
_CHUNK_ROWS = 1 << 20


@dataclass(frozen=True, eq=False)
class Selection:
    """Distinct rows of a table: their numbers in it, and an id column for each variable."""

    rows: Ids
    columns: tuple[Ids, ...]
    _degrees: dict[tuple[int, ...], tuple[Indices, Indices]] = field(default_factory=dict)
    _projections: dict[tuple[int, ...], Selection] = field(default_factory=dict)
    _covered: dict[tuple[Selection, tuple[int, ...]], bool] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, part: slice) -> Selection:
        return Selection(self.rows[part], tuple(column[part] for column in self.columns))

    def degrees(self, positions: tuple[int, ...]) -> tuple[Indices, Indices]:
        """The sorted keys of some columns, and how many rows have each. One column is its key."""
        if positions not in self._degrees:
            chosen = [self.columns[position] for position in positions]
            packed = chosen[0] if len(chosen) == 1 else keys.pack(chosen)
            self._degrees[positions] = np.unique(packed, return_counts=True)
        return self._degrees[positions]

    def projection(self, positions: tuple[int, ...]) -> Selection:
        """The first row for each distinct value of some columns, with those columns alone."""
        if positions not in self._projections:
            chosen = [self.columns[position] for position in positions]
            first = np.arange(min(1, len(self)))
            if chosen:
                first = np.unique(keys.pack(chosen), return_index=True)[1]
            columns = tuple(column[first] for column in chosen)
            self._projections[positions] = Selection(self.rows[first], columns)
        return self._projections[positions]

    def covers(self, other: Selection, positions: tuple[int, ...]) -> bool:
        """Whether every row of those columns of ``other`` is a row here."""
        if (other, positions) not in self._covered:
            pairs = zip(self.columns, (other.columns[place] for place in positions), strict=True)
            both = np.sort(keys.pack([np.concatenate(pair) for pair in pairs]))
            self._covered[other, positions] = np.count_nonzero(np.diff(both, prepend=-1)) == len(
                self
            )
        return self._covered[other, positions]


@dataclass(frozen=True, eq=False)
class Scan:
    """One table of a join. An ``optional`` one binds nothing, and gives row -1 for no match."""

    variables: tuple[str, ...]
    selection: Selection
    optional: bool = False

    def column(self, variable: str) -> Ids:
        return self.selection.columns[self.variables.index(variable)]

    def degrees(self, *variables: str) -> tuple[Indices, Indices]:
        return self.selection.degrees(tuple(map(self.variables.index, variables)))


@dataclass(frozen=True, eq=False)
class Plan:
    """Scans joined in ``order``. ``size`` estimates the result as if every check passed."""

    scans: tuple[Scan, ...]
    order: tuple[int, ...]
    size: float
    cost: float

    def chunks(self) -> list[Plan]:
        """Plans for parts of the first table, so that no result is large."""
        first, *others = (self.scans[index] for index in self.order)
        # Each chunk builds the other tables' hash tables anew, so it should outweigh them.
        rows = max(_CHUNK_ROWS, sum(len(scan.selection) for scan in others))
        count = max(1, min(len(first.selection), round(self.size / rows)))
        if count == 1:
            return [self]
        cuts = np.linspace(0, len(first.selection), count + 1).astype(int)
        parts = []
        for begin, end in pairwise(cuts):
            scans = list(self.scans)
            scans[self.order[0]] = replace(first, selection=first.selection[begin:end])
            parts.append(Plan(tuple(scans), self.order, self.size / count, self.cost / count))
        return parts


def plan(scans: Sequence[Scan]) -> Plan:
    """The cheapest greedy order over all first tables.

    A database's own estimates assume even degrees, and order the cyclic rules of skewed graphs
    badly. These use the tables' true degrees.
    """
    required = [index for index, scan in enumerate(scans) if not scan.optional]
    if any(not len(scans[index].selection) for index in required):
        return Plan(tuple(scans), _connected_order(scans, required[0]), 0.0, 0.0)
    pairs: dict[tuple[Scan, Scan, str], float] = {}
    return min((_greedy(scans, first, pairs) for first in required), key=lambda plan: plan.cost)


def seeded_plan(scans: Sequence[Scan]) -> Plan:
    """Start from the last scan, which is tiny, without reading the others for their degrees."""
    return Plan(tuple(scans), _connected_order(scans, len(scans) - 1), 0.0, 0.0)


def _connected_order(scans: Sequence[Scan], first: int) -> tuple[int, ...]:
    order, bound = [first], set(scans[first].variables)
    while len(order) < len(scans):

        def rank(index: int) -> tuple[bool, bool, int]:
            free = set(scans[index].variables) - bound
            return scans[index].optional, len(free) == len(scans[index].variables), len(free)

        order.append(min((i for i in range(len(scans)) if i not in order), key=rank))
        bound.update(scans[order[-1]].variables)
    return tuple(order)


def _greedy(scans: Sequence[Scan], first: int, pairs: dict[tuple[Scan, Scan, str], float]) -> Plan:
    order = [first]
    binders = dict.fromkeys(scans[first].variables, scans[first])
    size = cost = float(len(scans[first].selection))
    waiting = [index for index, scan in enumerate(scans) if index != first and not scan.optional]
    while waiting:
        fanout, index = min((_fanout(scans[i], binders, pairs), i) for i in waiting)
        waiting.remove(index)
        order.append(index)
        cost += size + _BUILD_COST * len(scans[index].selection)
        if not binders.keys() >= set(scans[index].variables):
            size *= fanout
        for variable in scans[index].variables:
            binders.setdefault(variable, scans[index])
    order += [index for index, scan in enumerate(scans) if scan.optional]
    return Plan(tuple(scans), tuple(order), size, cost + _OUTPUT_COST * size)


def _fanout(
    scan: Scan, binders: dict[str, Scan], pairs: dict[tuple[Scan, Scan, str], float]
) -> float:
    """How many rows of the scan one row so far will meet; 0 for a mere check, which goes first."""
    shared = [variable for variable in scan.variables if variable in binders]
    if len(shared) == len(scan.variables):
        return 0.0
    fanout = float(len(scan.selection))
    for variable in shared:
        binder = binders[variable]
        if (scan, binder, variable) not in pairs:
            (ours, degrees), (theirs, counts) = scan.degrees(variable), binder.degrees(variable)
            place = np.minimum(np.searchsorted(ours, theirs), len(ours) - 1)
            met = np.where(ours[place] == theirs, degrees[place] * counts.astype(float), 0.0)
            pairs[scan, binder, variable] = float(met.sum()) / len(binder.selection)
        fanout = min(fanout, pairs[scan, binder, variable])
    if len(shared) > 1:
        degrees = scan.degrees(*shared)[1].astype(float)
        fanout = min(fanout, float((degrees * degrees).sum()) / len(scan.selection))
    return fanout


def sample(plan: Plan, most: int) -> tuple[list[Ids], float]:
    """Join in NumPy, thinning any step that passes ``most`` rows.

    Gives each scan's row numbers, and how many rows of the whole result each stands for. If that
    is 1, this is the whole result.
    """
    found: dict[int, Ids] = {}
    bound: dict[str, Ids] = {}
    size, scale = 1, 1.0
    for index in plan.order:
        scan = plan.scans[index]
        shared = [variable for variable in scan.variables if variable in bound]
        if shared:
            order, starts, counts = keys.runs(
                [bound[variable] for variable in shared], list(map(scan.column, shared))
            )
        else:
            order, starts = np.arange(len(scan.selection)), np.zeros(size, np.int64)
            counts = starts + len(order)
        if scan.optional:
            found[index] = np.full(size, -1, np.int32)
            found[index][counts > 0] = scan.selection.rows[order[starts[counts > 0]]]
            continue
        total = int(counts.sum())
        if total > most:
            picks = np.sort(np.random.default_rng(0).integers(total, size=most))
            ends = np.cumsum(counts)
            left = np.searchsorted(ends, picks, side="right")
            places = picks + (starts - (ends - counts))[left]
            scale *= total / most
        else:
            left, places = keys.expand(starts, counts)
        right = order[places]
        found = {other: rows[left] for other, rows in found.items()}
        found[index] = scan.selection.rows[right]
        bound = {variable: ids[left] for variable, ids in bound.items()}
        bound |= {name: scan.column(name)[right] for name in scan.variables if name not in bound}
        size = len(left)
    return [found[index] for index in range(len(plan.scans))], scale
