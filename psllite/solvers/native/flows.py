"""Parametric minimum cut, by divide and conquer.

The cost is a convex function of each node's value z, plus capacity·max(0, z_u − z_v) for each arc.
A connected set of nodes is given the level that suits it best as a whole. One maximum flow finds
the nodes that would rather rise, and another those that would rather fall. The rest stay, and
the flow is their multipliers. The arcs between the three sets are full, so each goes on alone.
"""

from collections.abc import Sequence
from typing import NamedTuple

from psllite.compiled.source import F64, I32, I64

_DONE = -1
_FAR = 1 << 30


class Network(NamedTuple):
    """Arcs and one-node terms, both listed by node. ``net`` is what has flowed out of a node.

    A term's slope is ``right`` above its ``kink`` and −``left`` below it; if it is ``squared``,
    times the distance from the kink.
    """

    size: int
    arc_starts: I64
    heads: I32
    sisters: I32
    residual: F64
    term_starts: I64
    kinks: F64
    left: F64
    right: F64
    squared: I32
    net: F64
    values: F64


class Search(NamedTuple):
    """Unfinished sets are runs of ``members``, which ``owner`` names by where they begin.

    ``pending`` is their count and a stack of them; ``ends``, ``low`` and ``high`` go by that name.
    """

    members: I32
    owner: I32
    pending: I32
    ends: I32
    low: F64
    high: F64
    excess: F64
    height: I32
    queue: I32
    active: I32
    following: I32
    candidates: I32


def merge_edges(
    size: int, count: int, low: I32, high: I32, starts: I64, order: I32, seen: I32, edges: I32
) -> None:
    """Number the distinct pairs (low, high). ``starts`` comes as zeros, and ``seen`` as −1."""
    for row in range(count):
        starts[low[row] + 2] += 1
    for node in range(size):
        starts[node + 2] += starts[node + 1]
    for row in range(count):
        order[starts[low[row] + 1]] = row
        starts[low[row] + 1] += 1
    found = 0
    for node in range(size):
        first = found
        for at in range(starts[node], starts[node + 1]):
            other = high[order[at]]
            if seen[other] < first:
                seen[other] = found
                found += 1
            edges[order[at]] = seen[other]


def lay_arcs(
    count: int, low: I32, high: I32, free: I64, heads: I32, sisters: I32, arcs: I32
) -> None:
    """Give each edge an arc at both ends. ``arcs`` gets those that leave ``low``."""
    for edge in range(count):
        there, back = free[low[edge]], free[high[edge]]
        free[low[edge]], free[high[edge]] = there + 1, back + 1
        heads[there], heads[back] = high[edge], low[edge]
        sisters[there], sisters[back], arcs[edge] = back, there, there


def divide(
    networks: Sequence[Network], searches: Sequence[Search], noise: float, work: int
) -> None:
    """Settle sets until none is left, or about so many nodes have been looked at."""
    network, search = networks[0], searches[0]
    while work > 0 and search.pending[0]:
        begin = search.pending[search.pending[0]]
        search.pending[0] -= 1
        end, low, high = search.ends[begin], search.low[begin], search.high[begin]
        work -= end - begin
        if _split(network, search, begin, end):
            continue
        level = _best_level(network, search, begin, end)
        whole = end - begin
        for i in range(begin, end):
            network.values[search.members[i]] = level
        for down in range(2):
            if whole == 1 or level == 1 - down:
                continue
            for i in range(begin, end):
                node = search.members[i]
                force = network.net[node] + _slope(network, node, level, down)
                search.excess[node] = force if down else -force
            _maximum_flow(network, search, begin, end, down, noise)
            moving = _cut_off(network, search, begin, end, down, noise)
            # Only rounding can ask for the whole set to move, or for any to leave its range.
            if 0 < moving < whole and level != (low if down else high):
                end -= moving
                _put_off(search, end, end + moving, low if down else level, level if down else high)
        for i in range(begin, end):
            search.owner[search.members[i]] = _DONE


def _put_off(search: Search, begin: int, end: int, low: float, high: float) -> None:
    for i in range(begin, end):
        search.owner[search.members[i]] = begin
    search.ends[begin], search.low[begin], search.high[begin] = end, low, high
    search.pending[0] += 1
    search.pending[search.pending[0]] = begin


def _split(network: Network, search: Search, begin: int, end: int) -> bool:
    """Put a set's connected parts off for later, unless it is known to be one."""
    members, owner, queue = search.members, search.owner, search.queue
    if end - begin == 1 or search.height[members[begin]] < 0:
        return False
    low, high, last = search.low[begin], search.high[begin], begin
    for i in range(begin, end):
        queue[i] = members[i]
    for i in range(begin, end):
        if search.height[queue[i]] >= 0:
            first = at = last
            members[last], search.height[queue[i]] = queue[i], -1
            last += 1
            while at < last and last < end:
                for arc in range(
                    network.arc_starts[members[at]], network.arc_starts[members[at] + 1]
                ):
                    other = network.heads[arc]
                    if owner[other] == begin and search.height[other] >= 0:
                        members[last], search.height[other] = other, -1
                        last += 1
                at += 1
            _put_off(search, first, last, low, high)
    return True


def _term_slope(network: Network, term: int, level: float, down: int) -> float:
    """Just below the level, or just above it."""
    distance = level - network.kinks[term]
    above = distance > 0 or (distance == 0 and not down)
    slope = network.right[term] if above else -network.left[term]
    return slope * abs(distance) if network.squared[term] else slope


def _slope(network: Network, node: int, level: float, down: int) -> float:
    total = 0.0
    for term in range(network.term_starts[node], network.term_starts[node + 1]):
        total += _term_slope(network, term, level, down)
    return total


def _best_level(network: Network, search: Search, begin: int, end: int) -> float:
    """Where the set's total slope changes sign, by selection among the kinks."""
    low, high, candidates = search.low[begin], search.high[begin], search.candidates
    constant, curvature, count = 0.0, 0.0, 0
    for i in range(begin, end):
        node = search.members[i]
        constant += network.net[node]
        for term in range(network.term_starts[node], network.term_starts[node + 1]):
            candidates[count] = term
            count += 1
    while True:
        inside = 0
        for i in range(count):
            term = candidates[i]
            kink = network.kinks[term]
            if low < kink < high:
                candidates[inside] = term
                inside += 1
            elif network.squared[term]:
                weight = network.right[term] if kink <= low else network.left[term]
                constant, curvature = constant - weight * kink, curvature + weight
            else:
                constant += network.right[term] if kink <= low else -network.left[term]
        count = inside
        if count == 0:
            break
        pivot = network.kinks[candidates[(count * 618) // 1000]]
        below = above = constant + curvature * pivot
        for i in range(count):
            below += _term_slope(network, candidates[i], pivot, 1)
            above += _term_slope(network, candidates[i], pivot, 0)
        if below <= 0 <= above:
            return pivot
        low, high = (pivot, high) if above < 0 else (low, pivot)
    if curvature > 0:
        return min(max(-constant / curvature, low), high)
    return low if constant > 0 else high if constant < 0 else 0.5 * (low + high)


def _survey(network: Network, search: Search, begin: int, end: int, down: int, noise: float) -> int:
    """Set each height to the distance from a node that can take flow. Gives the top active one."""
    height, queue, last, at, top = search.height, search.queue, 0, 0, 0
    for i in range(begin, end):
        node = search.members[i]
        height[node], search.active[i - begin] = _FAR, -1
        if search.excess[node] < -noise:
            height[node], queue[last] = 0, node
            last += 1
    while at < last and last < end - begin:
        node = queue[at]
        at += 1
        for arc in range(network.arc_starts[node], network.arc_starts[node + 1]):
            other = network.heads[arc]
            if (
                height[other] == _FAR
                and search.owner[other] == begin
                and network.residual[arc if down else network.sisters[arc]] > 0
            ):
                height[other], queue[last] = height[node] + 1, other
                last += 1
    for at in range(last):
        if search.excess[queue[at]] > noise:
            top = _activate(search, queue[at])
    return top


def _activate(search: Search, node: int) -> int:
    height = search.height[node]
    search.following[node], search.active[height] = search.active[height], node
    return height


def _maximum_flow(
    network: Network, search: Search, begin: int, end: int, down: int, noise: float
) -> None:
    """Push and relabel, in waves from the top. With ``down``, every arc is used backwards."""
    height, excess, residual = search.height, search.excess, network.residual
    top, credit = 0, -1
    while True:
        if credit < 0:
            top, credit = _survey(network, search, begin, end, down, noise), (end - begin) // 3
        if top == 0:
            return
        wave, top = top, 0
        for level in range(wave, -1, -1):
            while search.active[level] >= 0:
                node = search.active[level]
                search.active[level], lowest = search.following[node], _FAR
                for arc in range(network.arc_starts[node], network.arc_starts[node + 1]):
                    other, way = network.heads[arc], network.sisters[arc] if down else arc
                    if residual[way] <= 0 or search.owner[other] != begin:
                        continue
                    if height[other] >= level:
                        lowest = min(lowest, height[other])
                        continue
                    amount = min(excess[node], residual[way])
                    residual[way] -= amount
                    residual[network.sisters[way]] += amount
                    network.net[node] += -amount if down else amount
                    network.net[other] += amount if down else -amount
                    if excess[other] <= noise < excess[other] + amount:
                        _activate(search, other)
                    excess[node], excess[other] = excess[node] - amount, excess[other] + amount
                    if excess[node] <= noise:
                        break
                credit -= 1
                if excess[node] > noise:
                    height[node] = lowest + 1 if lowest + 1 < end - begin else _FAR
                    if height[node] < _FAR:
                        top = max(top, _activate(search, node))
        credit -= wave // 8


def _cut_off(
    network: Network, search: Search, begin: int, end: int, down: int, noise: float
) -> int:
    """Move to the end of the run what the excess that is left can reach. Gives how many."""
    members, height, queue, last, at = search.members, search.height, search.queue, 0, 0
    for i in range(begin, end):
        height[members[i]] = 1 if search.excess[members[i]] > noise else 0
        if height[members[i]]:
            queue[last] = members[i]
            last += 1
    while at < last:
        node = queue[at]
        at += 1
        for arc in range(network.arc_starts[node], network.arc_starts[node + 1]):
            other = network.heads[arc]
            if (
                network.residual[network.sisters[arc] if down else arc] > 0
                and height[other] == 0
                and search.owner[other] == begin
            ):
                height[other], queue[last] = 1, other
                last += 1
    kept = begin
    for i in range(begin, end):
        if height[members[i]] == 0:
            members[kept] = members[i]
            kept += 1
    for i in range(last):
        members[kept + i] = queue[i]
    return last
