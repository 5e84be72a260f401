"""Conjunctive queries over id columns: their order, their size, and running the small ones."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from psllite._util.arrays import Ids, Indices
from psllite._util.records import record
from psllite.relational import keys
from psllite.relational.adaptive import AdaptiveJoin
from psllite.relational.bindings import Bindings
from psllite.relational.selection import Selection

# Putting a row in a hash table, and returning one, against probing with one.
_BUILD_COST = 3.0
_OUTPUT_COST = 3.0
# A look-up in a sorted index, which serves only the small joins and the adaptive ones.
_SEARCH_COST = 8.0
_MOST_SEARCHING = 250_000
# An adaptive join is tried on a few rows, where a join far outgrows tables that have hubs.
_GROWTH = 32
_HUB = 8
_TRIAL_ROWS = 512
_TRIAL_WORK = 2_000_000
_UNPLANNED_ROWS = 500  # A join that cannot have more is run sooner than it is planned.
_GOLDEN_RATIO = (1 + 5**0.5) / 2
CHUNK_ROWS = 1 << 20


@record
class Scan:
    """One table of a join. An ``optional`` one binds nothing, and gives row -1 for no match."""

    variables: tuple[str, ...]
    selection: Selection
    optional: bool = False

    def column(self, variable: str) -> Ids:
        return self.selection.columns[self.variables.index(variable)]

    def degrees(self, *variables: str) -> tuple[Indices, Indices]:
        return self.selection.degrees(tuple(map(self.variables.index, variables)))

    def runs(
        self, bound: Mapping[str, Ids], size: int, index: bool = False
    ) -> tuple[Selection, Indices, Indices, Indices]:
        """Binding i meets the rows ``order[starts[i] : starts[i] + counts[i]]`` of a table."""
        places = tuple(place for place, name in enumerate(self.variables) if name in bound)
        if not places:
            starts = np.zeros(size, np.int64)
            return (
                self.selection,
                np.arange(len(self.selection)),
                starts,
                starts + len(self.selection),
            )
        wanted = [bound[self.variables[place]] for place in places]
        table = self.selection.narrowed(places, wanted, index)
        return table, *keys.runs(wanted, [table.columns[place] for place in places])

    def find(self, bound: Mapping[str, Ids], size: int, index: bool = False) -> Ids:
        """The row that each binding of all the variables meets, or -1."""
        table, order, starts, counts = self.runs(bound, size, index)
        found = np.full(size, -1, np.int32)
        found[counts > 0] = table.rows[order[starts[counts > 0]]]
        return found


_Binders = dict[str, tuple[Scan, ...]]
"""For each variable, the scan that bound it, and the later ones that multiplied rows on it."""


@record
class Plan:
    """Scans joined in ``order``. ``size`` estimates the result as if every check passed.

    An ``adaptive`` plan keeps only the first of the order. One that may ``index`` leaves an index
    on each long table that it searches. The ``result`` is there if the join has been run.
    """

    scans: tuple[Scan, ...]
    order: tuple[int, ...]
    size: float
    cost: float
    adaptive: bool = False
    index: bool = False
    result: list[Ids] | None = None

    def ceiling(self) -> float:
        """The most rows there can be. Hubs that several tables share make ``size`` too low."""
        if not self.size or self.result is not None:
            return self.size
        first, *others = (self.scans[index] for index in self.order)
        most, bound = float(len(first.selection)), set(first.variables)
        for scan in others:
            shared = tuple(place for place, name in enumerate(scan.variables) if name in bound)
            if len(shared) == len(scan.variables):
                continue
            if len(shared) == 1 and len(bound) == len(first.variables):  # the mean is still exact
                most *= _fanout(scan, dict.fromkeys(bound, (first,)))
            else:
                most *= scan.selection.most(shared) if shared else len(scan.selection)
            bound.update(scan.variables)
        return most

    def chunks(self, most_rows: float = math.inf, marks: Indices | None = None) -> list[Plan]:
        """Plans for parts of the first table, so that no result is large.

        ``marks`` evens them out: the sorted places in that table of a sample of the result.
        """
        work = max(self.size, self.cost / _SEARCH_COST) if self.adaptive else self.size
        if work < min(most_rows, CHUNK_ROWS):
            return [self]
        first, *others = (self.scans[index].selection for index in self.order)
        # Each chunk builds the other tables' hash tables anew, so it should outweigh them.
        rows = max(CHUNK_ROWS, sum(map(len, others)))
        count = min(len(first), max(round(work / rows), math.ceil(self.size / most_rows)))
        if count <= 1:
            return [self]
        cuts = np.linspace(0, len(first), count + 1).astype(int)
        shares = np.full(count, 1 / count)
        if marks is not None and len(marks) >= 4 * count:
            cuts = np.unique([0, *marks[np.arange(1, count) * len(marks) // count], len(first)])
            shares = np.diff(marks.searchsorted(cuts)) / len(marks)
        parts = zip(pairwise(cuts), shares.tolist(), strict=True)
        return [self.over(slice(begin, end), share) for (begin, end), share in parts]

    def over(self, rows: slice | Indices, share: float) -> Plan:
        """The plan for some rows of the first table, which make this share of the result."""
        scans, first = list(self.scans), self.order[0]
        scans[first] = replace(scans[first], selection=scans[first].selection[rows])
        size, cost = self.size * share, self.cost * share
        return replace(self, scans=tuple(scans), size=size, cost=cost, result=None)


def plan(scans: Sequence[Scan]) -> Plan:
    """The cheapest greedy order over all first tables.

    A database's own estimates assume even degrees, and order the cyclic rules of skewed graphs
    badly. These use the tables' true degrees.
    """
    required = [index for index, scan in enumerate(scans) if not scan.optional]
    if any(not len(scans[index].selection) for index in required):
        return Plan(tuple(scans), _connected_order(scans, required[0]), 0.0, 0.0)
    required.sort(key=lambda index: len(scans[index].selection))
    if math.prod(len(scans[index].selection) for index in required) <= _UNPLANNED_ROWS:
        order = _connected_order(scans, required[0])
        rows = sample(Plan(tuple(scans), order, 0.0, 0.0), _UNPLANNED_ROWS)[0]
        return Plan(tuple(scans), order, len(rows[0]), 0.0, result=rows)
    # Of tables over the same variables, only the smallest and the largest can be best to lead.
    firsts = {
        index
        for ranked in (required, required[::-1])
        for index in {frozenset(scans[i].variables): i for i in ranked}.values()
    }
    best = _greedy(scans, min(firsts))
    for first in sorted(firsts)[1:]:
        best = min(best, _greedy(scans, first, best.cost), key=lambda plan: plan.cost)
    grows = len(required) > 2 and best.size > _GROWTH * len(scans[required[-1]].selection)
    if grows and best.cost > _MOST_SEARCHING and any(_has_hubs(scans[i]) for i in required):
        return min(best, _adaptive(best), key=lambda plan: plan.cost)
    return best


def _has_hubs(scan: Scan) -> bool:
    return len(scan.variables) > 1 and any(
        part.most((place,)) * len(part.degrees((place,))[0]) > _HUB * len(part)
        for part in scan.selection.parts
        for place in range(len(scan.variables))
    )


def _adaptive(plan: Plan) -> Plan:
    """The adaptive join, with the size and cost that a trial suggests."""
    trial, scale = _thinned(plan, _TRIAL_ROWS)
    most = min(_TRIAL_WORK, trial.cost / _SEARCH_COST)
    if _first_step(trial) > most:
        return plan
    join = AdaptiveJoin(trial.scans, most)
    size = scale * max(1, len(join.run(plan.order[0])[0]))
    tables = sum(len(scan.selection) for scan in plan.scans)
    cost = _SEARCH_COST * (scale * join.work + 2 * tables) if join.work <= most else math.inf
    return replace(plan, size=size, cost=cost + _OUTPUT_COST * size, adaptive=True)


def _first_step(plan: Plan) -> float:
    """About the least work of an adaptive join's first step, from degrees and with no index."""
    first, *others = (plan.scans[index] for index in plan.order)
    degrees = []
    for scan in others:
        shared = [name for name in scan.variables if name in first.variables]
        if scan.optional or len(shared) == len(scan.variables):
            continue
        if len(shared) > 1:
            return 0.0
        for name in shared:
            degrees.append(scan.selection.degree(scan.variables.index(name), first.column(name)))
    return float(np.min(degrees, axis=0).sum()) if degrees else 0.0


def _thinned(plan: Plan, count: int) -> tuple[Plan, float]:
    """The plan for some scattered rows of its first table, and how many rows each stands for."""
    rows = len(plan.scans[plan.order[0]].selection)
    if count >= rows:
        return plan, 1.0
    return plan.over(_spread(count, rows), count / rows), rows / count


def _spread(count: int, total: int) -> Indices:
    """One place in each of ``count`` equal stretches of a range, in no step with any pattern."""
    ends = (np.arange(count + 1) * (total / count)).astype(np.int64)
    shares = np.arange(count) ** 2 * _GOLDEN_RATIO % 1
    return ends[:-1] + (shares * np.diff(ends)).astype(np.int64)


def seeded_plan(scans: Sequence[Scan]) -> Plan:
    """Start from the last scan, without reading the others for their degrees."""
    cost = _BUILD_COST * len(scans[-1].selection)
    return Plan(tuple(scans), _connected_order(scans, len(scans) - 1), 0.0, cost)


def settled(blind: Plan, most: int) -> Plan:
    """A seeded plan with its result, or a better plan if some step passes ``most`` rows."""
    rows, scale = sample(blind, most)
    return replace(blind, size=len(rows[0]), result=rows) if scale == 1 else plan(blind.scans)


def _connected_order(scans: Sequence[Scan], first: int) -> tuple[int, ...]:
    order, bound = [first], set(scans[first].variables)
    while len(order) < len(scans):

        def rank(index: int) -> tuple[bool, bool, int]:
            free = set(scans[index].variables) - bound
            return scans[index].optional, len(free) == len(scans[index].variables), len(free)

        order.append(min((i for i in range(len(scans)) if i not in order), key=rank))
        bound.update(scans[order[-1]].variables)
    return tuple(order)


def _greedy(scans: Sequence[Scan], first: int, best_cost: float = math.inf) -> Plan:
    """Gives up, with an infinite cost, once it cannot be cheaper than the ``best_cost``."""
    order = [first]
    binders: _Binders = dict.fromkeys(scans[first].variables, (scans[first],))
    size = cost = searching = float(len(scans[first].selection))
    waiting = [index for index, scan in enumerate(scans) if index != first and not scan.optional]
    while waiting:
        if (searching if searching < _MOST_SEARCHING else cost) >= best_cost:
            return Plan((), (), math.inf, math.inf)
        # A scan that binds nothing new can only remove rows, so it goes first.
        checks = [i for i in waiting if binders.keys() >= {*scans[i].variables}]
        if checks:
            fanout, index = 1.0, min(checks, key=lambda i: len(scans[i].selection))
        else:
            fanout, index = min((_fanout(scans[i], binders), i) for i in waiting)
        waiting.remove(index)
        order.append(index)
        table, met = scans[index].selection, size * (1 + fanout)
        hashing = size + _BUILD_COST * len(table)
        cost += hashing
        searched = searching < _MOST_SEARCHING and table.is_long(int(met))
        searching += min(hashing, _SEARCH_COST * met) if searched else hashing
        size *= fanout
        for name in () if checks else scans[index].variables:
            binders[name] = (*binders.get(name, ()), scans[index])
    order += [index for index, scan in enumerate(scans) if scan.optional]
    index = searching < cost and searching + _OUTPUT_COST * size < _MOST_SEARCHING
    cost = (searching if index else cost) + _OUTPUT_COST * size
    return Plan(tuple(scans), tuple(order), size, cost, index=index)


def _fanout(scan: Scan, binders: _Binders) -> float:
    """How many rows of the scan one row so far will meet."""
    rows = scan.selection
    shared = {name: place for place, name in enumerate(scan.variables) if name in binders}
    fanouts = [float(len(rows))]
    for name, place in shared.items():
        first, *later = binders[name]
        if later and _has_hubs(scan) and (later := list(filter(_has_hubs, later))):
            fanouts.append(_fanout_at_hubs(scan, name, [first, *later]))
        else:
            fanouts.append(rows.fanout((place,), first.selection, (first.variables.index(name),)))
    if len(shared) > 1:
        places = tuple(shared.values())
        fanouts.append(rows.fanout(places, rows, places))
    return min(fanouts)


def _fanout_at_hubs(scan: Scan, name: str, joined: list[Scan]) -> float:
    """A constant counts as often as the tables joined on it have repeated it."""
    least = min(joined, key=lambda one: len(one.selection))
    parts = [part.degrees((least.variables.index(name),))[0] for part in least.selection.parts]
    ids = parts[0] if len(parts) == 1 else keys.count(np.concatenate(parts))[0]
    *repeats, met = (
        table.selection.degree(table.variables.index(name), ids) for table in (*joined, scan)
    )
    weights = np.prod(repeats, axis=0, dtype=float)
    return float((weights * met).sum() / max(weights.sum(), 1))


def sample(plan: Plan, most: int) -> tuple[list[Ids], float]:
    """Join in NumPy, thinning any step that passes ``most`` rows.

    Gives each scan's row numbers, and how many rows of the whole result each stands for. If that
    is 1, this is the whole result.
    """
    if plan.result is not None:
        return plan.result, 1.0
    if plan.adaptive:
        rows = len(plan.scans[plan.order[0]].selection)
        trial, scale = _thinned(plan, max(_TRIAL_ROWS, int(rows * most / max(plan.size, rows))))
        return AdaptiveJoin(trial.scans).run(plan.order[0]), scale
    found, scale = Bindings({}, {}, 1), 1.0
    for index in plan.order:
        scan = plan.scans[index]
        if scan.optional:
            found.rows[index] = scan.find(found.ids, found.size, plan.index)
            continue
        if not found.rows and len(scan.selection) <= most:
            found = Bindings.of(index, scan.variables, scan.selection)
            continue
        table, order, starts, counts = scan.runs(found.ids, found.size, plan.index)
        total = int(counts.sum())
        if total > most:
            left, places = keys.expand_some(starts, counts, _spread(most, total))
            scale *= total / most
        else:
            left, places = keys.expand(starts, counts)
        found = found.extended(left, index, scan.variables, table[order[places]])
        if not found.size:
            return [np.zeros(0, np.int32)] * len(plan.scans), scale
    return [found.rows[index] for index in range(len(plan.scans))], scale
