"""The loops over a triangle's rows. `psllite.compiled.source` describes how they are written.

A row's excess is u(a, b) + v(b, c) + w(a, c), the values of three *edges*. The first and the
closing edge are sorted by a, and the second by b. For each c of the a at hand, a lane's
``scratch`` has w and a sum.
"""

from collections.abc import Sequence
from typing import NamedTuple

from psllite.compiled.library import Library
from psllite.compiled.source import F64, I32, I64, shift
from psllite.solvers.native.offsets import HUGE

GROUP_FIELDS = 3  # the highest v of a b, the buckets for a unit of v, and the last bucket
_BUCKET = 4


class Edge(NamedTuple):
    """Entries in groups. Each has a key, a constant, and a target or a negative row."""

    starts: I64
    keys: I32
    rows: I32
    offset: int
    constants: F64
    stride: int
    coefficient: F64


class Ranking(NamedTuple):
    """The second edge's entries that may be in a violated row, each group by falling buckets."""

    groups: F64
    ends: I32
    keys: I32
    values: F64
    places: I32


class Loads(NamedTuple):
    """For each entry, a sum over its violated rows. The second's are in the ranking's order."""

    first: F64
    second: F64
    closing: F64


def _value(edge: Edge, x: F64, i: int) -> float:
    row = edge.rows[i]
    target = edge.coefficient[0] * x[edge.offset + row] if row >= 0 else 0.0
    return float(edge.constants[i * edge.stride] + target)


def highest(edges: Sequence[Edge], size: int, x: F64, out: F64) -> None:
    edge, most = edges[0], -HUGE
    for i in range(size):
        most = max(most, _value(edge, x, i))
    out[0] = most


def rank(
    seconds: Sequence[Edge], rankings: Sequence[Ranking], x: F64, floor: float, low: int, high: int
) -> None:
    """A counting sort of the entries above ``floor``, for the groups from low to high."""
    edge, ranking = seconds[0], rankings[0]
    for b in range(low, high):
        begin, end = edge.starts[b], edge.starts[b + 1]
        top, bottom, live = floor, HUGE, 0
        for j in range(begin, end):
            v = _value(edge, x, j)
            if v > floor:
                top, bottom, live = max(top, v), min(bottom, v), live + 1
        last = live // _BUCKET
        scale = last / (top - bottom) if top - bottom > 1e-100 else 0.0
        group, ends = shift(ranking.groups, GROUP_FIELDS * b), shift(ranking.ends, begin)
        group[0], group[1], group[2] = top if live else -HUGE, scale, last if live else -1.0
        if live == 0:
            continue
        for k in range(last + 1):
            ends[k] = 0
        for j in range(begin, end):
            v = _value(edge, x, j)
            if v > floor:
                ends[min(int((top - v) * scale), last)] += 1
        before = 0
        for k in range(last + 1):
            ends[k], before = before, before + ends[k]
        for j in range(begin, end):
            v = _value(edge, x, j)
            if v > floor:
                k = min(int((top - v) * scale), last)
                place = begin + ends[k]
                ranking.keys[place], ranking.values[place] = edge.keys[j], v
                ranking.places[place] = j
                ends[k] += 1


def _above(ranking: Ranking, b: int, begin: int, least: float) -> int:
    """How many first entries of a group hold all that are above ``least``."""
    group = shift(ranking.groups, GROUP_FIELDS * b)
    if not group[0] > least:
        return 0
    return int(ranking.ends[begin + int(min((group[0] - least) * group[1], group[2]))])


def _spread(
    counting: bool, u: float, length: int, keys: I32, values: F64, loads: F64, scratch: F64
) -> tuple[float, float]:
    total = squares = 0.0
    for j in range(length):
        own = shift(scratch, 2 * keys[j])
        load = max(u + values[j] + own[0], 0.0)
        if counting:
            load = min(load * HUGE, 1.0)  # a comparison would become a branch
        total, squares = total + load, squares + load * load
        loads[j] += load
        own[1] += load
    return total, squares


def sweep(
    firsts: Sequence[Edge], seconds: Sequence[Edge], closings: Sequence[Edge],
    rankings: Sequence[Ranking], sums: Sequence[Loads], x: F64, least: float, ceiling: float,
    counting: int, begins: I64, ends: I64, low: int, high: int, scratch: F64, out: F64,
) -> None:  # fmt: skip
    """Add up by how much rows pass ``least``, or else count them. ``out`` gets the squares.

    It covers some first entries of each a from low to high.
    """
    first, second, closing = firsts[0], seconds[0], closings[0]
    ranking, loads, cost = rankings[0], sums[0], 0.0
    for a in range(low, high):
        if begins[a] == ends[a]:
            continue
        for k in range(closing.starts[a], closing.starts[a + 1]):
            scratch[2 * closing.keys[k]] = _value(closing, x, k)
        for i in range(begins[a], ends[a]):
            u, b = _value(first, x, i) - least, first.keys[i]
            begin = second.starts[b]
            keys, values = shift(ranking.keys, begin), shift(ranking.values, begin)
            own, length = shift(loads.second, begin), _above(ranking, b, begin, -u - ceiling)
            if counting:  # With this spelled out, the compiler makes a loop for each.
                total, squares = _spread(True, u, length, keys, values, own, scratch)
            else:
                total, squares = _spread(False, u, length, keys, values, own, scratch)
            loads.first[i], cost = total, cost + squares
        for k in range(closing.starts[a], closing.starts[a + 1]):
            own = shift(scratch, 2 * closing.keys[k])
            loads.closing[k] += own[1]
            own[0], own[1] = -HUGE, 0.0
    out[0] += cost


def _push(edge: Edge, i: int, load: float, counting: int, out: F64) -> None:
    if edge.rows[i] >= 0:
        a = edge.coefficient[0]
        out[edge.offset + edge.rows[i]] += load * a * (a if counting else 1.0)


def unload(
    firsts: Sequence[Edge], seconds: Sequence[Edge], closings: Sequence[Edge],
    rankings: Sequence[Ranking], sums: Sequence[Loads], a_groups: int, b_groups: int,
    curvature: float, counting: int, out: F64,
) -> None:  # fmt: skip
    """Move a sweep's sums from the entries to their targets, as forces or else as stiffness."""
    first, second, closing = firsts[0], seconds[0], closings[0]
    ranking, loads = rankings[0], sums[0]
    for i in range(first.starts[a_groups]):
        _push(first, i, curvature * loads.first[i], counting, out)
    for k in range(closing.starts[a_groups]):
        _push(closing, k, curvature * loads.closing[k], counting, out)
        loads.closing[k] = 0.0
    for b in range(b_groups):
        begin = second.starts[b]
        for j in range(begin, begin + _above(ranking, b, begin, -HUGE)):
            _push(second, ranking.places[j], curvature * loads.second[j], counting, out)
            loads.second[j] = 0.0


def pick(
    firsts: Sequence[Edge], seconds: Sequence[Edge], closings: Sequence[Edge],
    rankings: Sequence[Ranking], x: F64, needed: float, wanted: float, absent: float,
    a: int, low: int, high: int, scratch: F64, pairs: I32, excesses: F64, out: I64,
) -> None:  # fmt: skip
    """List the rows with u + v above ``needed`` and an excess above ``wanted``.

    It covers the first entries from low to high, of which the lowest is in the group ``a``. A
    missing w counts as ``absent``, as ``scratch`` has it; if that is not −HUGE, only those count.
    """
    first, second, closing, ranking = firsts[0], seconds[0], closings[0], rankings[0]
    found = 0
    while first.starts[a] < high:
        for k in range(closing.starts[a], closing.starts[a + 1]):
            scratch[2 * closing.keys[k]] = -HUGE if absent > -HUGE else _value(closing, x, k)
        for i in range(max(first.starts[a], low), min(first.starts[a + 1], high)):
            u, b = _value(first, x, i), first.keys[i]
            begin = second.starts[b]
            for j in range(begin, begin + _above(ranking, b, begin, needed - u)):
                body = u + ranking.values[j]
                excess = body + scratch[2 * ranking.keys[j]]
                if excess > wanted and body > needed:
                    pairs[2 * found], pairs[2 * found + 1] = i, ranking.places[j]
                    excesses[found] = excess
                    found += 1
        for k in range(closing.starts[a], closing.starts[a + 1]):
            scratch[2 * closing.keys[k]] = absent
        a += 1
    out[0] = found


LIBRARY = Library("triangles", (highest, rank, sweep, unload, pick), exact=True)
