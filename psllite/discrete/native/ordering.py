"""A greedy order of elimination: next is the variable whose neighbours have the fewest states.

Edges are kept in a hash set and in linked lists, so a hub costs no more than its degree. The queue
has a list for each size, and an entry that is out of date is passed over.
"""

from psllite.compiled.source import F64, I32, I64, f64_at, i32_at, i64_at
from psllite.discrete.native.offsets import (
    BITS,
    CLIQUE,
    EDGES,
    FIRST,
    LINKS,
    NEIGHBOUR_BITS,
    NEIGHBOURS,
    QUEUE,
    QUEUE_STEPS,
    QUEUED,
    RANKS,
    ROW_STARTS,
    ROW_STATES,
    SCOPE_SIZES,
    SCOPES,
    STATE_ROWS,
    STATE_STARTS,
    VARIABLES,
    WIDEST,
)

_LISTS = QUEUE_STEPS * WIDEST


def _join(work: I64, count: int, mask: int, edges: int, room: int) -> int:
    """Make neighbours of the clique's variables. Returns the edges so far, or ``room`` + 1."""
    clique, keys = i32_at(work[CLIQUE]), i64_at(work[EDGES])
    heads, links = i32_at(work[NEIGHBOURS]), i32_at(work[LINKS])
    bits, around = f64_at(work[BITS]), f64_at(work[NEIGHBOUR_BITS])
    for i in range(count):
        for j in range(i):
            low, high = min(clique[i], clique[j]), max(clique[i], clique[j])
            key, slot = (high << 32) + low, (((low * 1640531527) ^ (high * 506832829)) >> 5) & mask
            while keys[slot] != 0 and keys[slot] != key:
                slot = (slot + 1) & mask
            if keys[slot] == 0:
                if edges >= room:
                    return room + 1
                keys[slot], link = key, 4 * edges
                links[link], links[link + 1], heads[low] = high, heads[low], link
                links[link + 2], links[link + 3], heads[high] = low, heads[high], link + 2
                around[low] += bits[high]
                around[high] += bits[low]
                edges += 1
    return edges


def _list_of(work: I64, variable: int) -> int:
    return int(f64_at(work[NEIGHBOUR_BITS])[variable] * QUEUE_STEPS + 0.5)


def _push(work: I64, variable: int, used: int) -> int:
    queue, queued, number = i32_at(work[QUEUE]), i32_at(work[QUEUED]), _list_of(work, variable)
    if number >= _LISTS:
        return used
    queued[used], queued[used + 1], queue[number] = variable, queue[number], used
    return used + 2


def _pop(work: I64) -> int:
    queue, queued = i32_at(work[QUEUE]), i32_at(work[QUEUED])
    for number in range(_LISTS):
        while queue[number] >= 0:
            variable, queue[number] = queued[queue[number]], queued[queue[number] + 1]
            if i32_at(work[RANKS])[variable] < 0 and _list_of(work, variable) == number:
                return variable
    return -1


def _join_factors(graph: I64, work: I64, begin: int, end: int, mask: int, room: int) -> int:
    first, variables = i64_at(graph[FIRST]), i32_at(graph[VARIABLES])
    state_starts, row_starts = i64_at(graph[STATE_STARTS]), i64_at(graph[ROW_STARTS])
    states, clique, edges = i32_at(graph[ROW_STATES]), i32_at(work[CLIQUE]), 0
    for state in range(first[begin], first[end]):
        for own in range(state_starts[state], state_starts[state + 1]):
            row = i32_at(graph[STATE_ROWS])[own]
            if states[row_starts[row]] != state:
                continue
            count = 0
            for entry in range(row_starts[row], row_starts[row + 1]):
                if count == 0 or clique[count - 1] != variables[states[entry]]:
                    if count == WIDEST:
                        return room + 1
                    clique[count] = variables[states[entry]]
                    count += 1
            edges = _join(work, count, mask, edges, room)
            if edges > room:
                return edges
    return edges


def _order(graph: I64, work: I64, begin: int, end: int, room: int, budget: float, at: int) -> int:
    """Order a component, and write its scopes from ``at`` on. Returns their end, or −1."""
    first, ranks, clique = i64_at(graph[FIRST]), i32_at(work[RANKS]), i32_at(work[CLIQUE])
    links, mask, used = i32_at(work[LINKS]), 1, 0
    while mask < 2 * room:
        mask = 2 * mask + 1
    for slot in range(mask + 1):
        i64_at(work[EDGES])[slot] = 0
    for number in range(_LISTS):
        i32_at(work[QUEUE])[number] = -1
    edges = _join_factors(graph, work, begin, end, mask, room)
    for variable in range(begin, end):
        used = _push(work, variable, used)
    for rank in range(begin, end):
        variable = _pop(work)
        if variable < 0 or edges > room:
            return -1
        ranks[variable], count, link = rank, 0, i32_at(work[NEIGHBOURS])[variable]
        cells = float(first[variable + 1] - first[variable])
        while link >= 0:
            other, link = links[link], links[link + 1]
            if ranks[other] < 0:
                clique[count] = i32_at(work[SCOPES])[at + count] = other
                f64_at(work[NEIGHBOUR_BITS])[other] -= f64_at(work[BITS])[variable]
                cells *= first[other + 1] - first[other]
                count += 1
        budget -= cells
        if budget < 0:
            return -1
        i32_at(work[SCOPE_SIZES])[rank] = count
        at += count
        edges = _join(work, count, mask, edges, room)
        for member in range(count):
            used = _push(work, clique[member], used)
    return at


def order_variables(
    graph: I64, work: I64, starts: I64, count: int, rooms: I64, budgets: F64, thin: I32
) -> None:
    """Order each component that is marked ``thin``, or unmark it.

    It fails if it needs more edges than its room, or more cells of cliques than its budget.
    """
    at = 0
    for c in range(count):
        if thin[c] != 0:
            end = _order(graph, work, starts[c], starts[c + 1], rooms[c], budgets[c], at)
            thin[c], at = 1 * (end >= 0), max(at, end)
