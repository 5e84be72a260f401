"""Conjunctive queries over id columns: their order, their size, and running the small ones."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from psllite._util.arrays import Ids, Indices
from psllite.grounding.joins import keys
from psllite.grounding.joins.selection import Selection

# Putting a row in a hash table, and returning one, against probing with one.
_BUILD_COST = 3.0
_OUTPUT_COST = 3.0
_CHUNK_ROWS = 1 << 20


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

    def ceiling(self) -> float:
        """The most rows there can be. Hubs that several tables share make ``size`` too low."""
        if not self.size:
            return 0.0
        most, bound = 1.0, set[str]()
        for scan in (self.scans[index] for index in self.order):
            shared = [name for name in scan.variables if name in bound]
            if len(shared) < len(scan.variables):
                most *= int(scan.degrees(*shared)[1].max()) if shared else len(scan.selection)
            bound.update(scan.variables)
        return most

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
    # Of tables over the same variables, only the smallest and the largest can be best to lead.
    required.sort(key=lambda index: len(scans[index].selection))
    firsts = {
        index
        for ranked in (required, required[::-1])
        for index in {frozenset(scans[i].variables): i for i in ranked}.values()
    }
    return min((_greedy(scans, first) for first in sorted(firsts)), key=lambda plan: plan.cost)


def seeded_plan(scans: Sequence[Scan]) -> Plan:
    """Start from the last scan, without reading the others for their degrees."""
    cost = _BUILD_COST * len(scans[-1].selection)
    return Plan(tuple(scans), _connected_order(scans, len(scans) - 1), 0.0, cost)


def _connected_order(scans: Sequence[Scan], first: int) -> tuple[int, ...]:
    order, bound = [first], set(scans[first].variables)
    while len(order) < len(scans):

        def rank(index: int) -> tuple[bool, bool, int]:
            free = set(scans[index].variables) - bound
            return scans[index].optional, len(free) == len(scans[index].variables), len(free)

        order.append(min((i for i in range(len(scans)) if i not in order), key=rank))
        bound.update(scans[order[-1]].variables)
    return tuple(order)


def _greedy(scans: Sequence[Scan], first: int) -> Plan:
    order = [first]
    binders = dict.fromkeys(scans[first].variables, scans[first])
    size = cost = float(len(scans[first].selection))
    waiting = [index for index, scan in enumerate(scans) if index != first and not scan.optional]
    while waiting:
        # A scan that binds nothing new can only remove rows, so it goes first.
        checks = [i for i in waiting if all(name in binders for name in scans[i].variables)]
        if checks:
            fanout, index = 1.0, min(checks, key=lambda i: len(scans[i].selection))
        else:
            fanout, index = min((_fanout(scans[i], binders), i) for i in waiting)
        waiting.remove(index)
        order.append(index)
        cost += size + _BUILD_COST * len(scans[index].selection)
        size *= fanout
        binders = dict.fromkeys(scans[index].variables, scans[index]) | binders
    order += [index for index, scan in enumerate(scans) if scan.optional]
    return Plan(tuple(scans), tuple(order), size, cost + _OUTPUT_COST * size)


def _fanout(scan: Scan, binders: dict[str, Scan]) -> float:
    """How many rows of the scan one row so far will meet."""
    rows = scan.selection
    shared = {name: place for place, name in enumerate(scan.variables) if name in binders}
    fanouts = [float(len(rows))]
    for name, place in shared.items():
        binder = binders[name]
        fanouts.append(rows.fanout((place,), binder.selection, (binder.variables.index(name),)))
    if len(shared) > 1:
        places = tuple(shared.values())
        fanouts.append(rows.fanout(places, rows, places))
    return min(fanouts)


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
            picks = np.sort(np.random.default_rng(index).integers(total, size=most))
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
