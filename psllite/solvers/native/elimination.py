"""Sparse LDLᵀ: a minimum-degree order with its fill, the factor, and solves with it."""

from typing import NamedTuple

from psllite.compiled.source import F64, I32, I64, shift

_FEW = 8
_DENSE_SPEED = 4  # how many products in a dense column cost as much as one in a sparse one


class Graph(NamedTuple):
    """Nodes with linked lists of neighbours, a hash set of the edges, and lists by degree."""

    edges: I64
    head: I32
    link: I32
    neighbour: I32
    degree: I32
    of_degree: I32
    after: I32
    before: I32


class Factor(NamedTuple):
    """L by columns and its pattern by rows, in the order ``place``.

    ``values`` holds the diagonal, then the entries that ``below`` lists.
    """

    place: I32
    starts: I32
    below: I32
    row_starts: I32
    left: I32
    cursor: I32
    values: F64
    dense: F64


def clear(graph: Graph, nodes: int, room: int) -> int:
    """Empty the graph, with room for so many edges. Gives the mask of the hash set."""
    slots = 2
    while slots < 2 * room:
        slots *= 2
    for i in range(slots):
        graph.edges[i] = 0
    for node in range(nodes):
        graph.head[node] = graph.of_degree[node] = -1
        graph.degree[node] = 0
    return slots - 1


def connect(graph: Graph, mask: int, count: int, first: int, second: int) -> int:
    """Add an edge to the ``count`` that there are, unless it is known. Gives the new count."""
    low, high = min(first, second), max(first, second)
    key, slot = (low << 32) + high, ((low * 1597334677 + high * 1103515245) >> 11) & mask
    while graph.edges[slot] != 0 and graph.edges[slot] != key:
        slot = (slot + 1) & mask
    if graph.edges[slot] != 0 or low == high:
        return count
    graph.edges[slot] = key
    for end in range(2):
        node, entry = high if end else low, 2 * count + end
        graph.neighbour[entry], graph.link[entry] = low + high - node, graph.head[node]
        graph.head[node] = entry
        graph.degree[node] += 1
    return count + 1


def _enlist(graph: Graph, node: int) -> None:
    after = graph.of_degree[graph.degree[node]]
    graph.after[node], graph.before[node] = after, -1
    graph.of_degree[graph.degree[node]] = node
    if after >= 0:
        graph.before[after] = node


def _delist(graph: Graph, node: int) -> None:
    before, after = graph.before[node], graph.after[node]
    if before >= 0:
        graph.after[before] = after
    else:
        graph.of_degree[graph.degree[node]] = after
    if after >= 0:
        graph.before[after] = before


def eliminate(
    graph: Graph, factor: Factor, nodes: int, mask: int, count: int, room: int, allowed: float
) -> float:
    """Choose the order and lay out the factor. Gives the products that factorising takes.

    The answer is −1 as soon as it is clear that they pass ``allowed``, or the edges their ``room``.
    """
    below, spent, degree = factor.below, 0.0, 0
    for node in range(nodes):
        factor.place[node] = -1
        _enlist(graph, node)
    factor.starts[0] = 0
    for column in range(nodes):
        degree = max(degree - 1, 0)
        while graph.of_degree[degree] < 0:
            degree += 1
        pairs, remaining = degree * (degree - 1) // 2, nodes - column
        if degree > _FEW and 3 * degree > remaining:
            spent += remaining / _DENSE_SPEED * remaining * remaining / 6
            filled = factor.starts[column] + remaining * (remaining - 1) // 2
            if spent > allowed or filled > room:
                return -1.0
            _finish_densely(factor, nodes, column)
            break
        # Later nodes seldom have fewer neighbours.
        if spent + pairs * (remaining / _DENSE_SPEED) > allowed:
            return -1.0
        spent += pairs
        node = graph.of_degree[degree]
        _delist(graph, node)
        factor.place[node] = column
        begin = end = factor.starts[column]
        entry = graph.head[node]
        while entry >= 0:
            other = graph.neighbour[entry]
            if factor.place[other] < 0:
                _delist(graph, other)
                graph.degree[other] -= 1
                below[end] = other
                end += 1
            entry = graph.link[entry]
        factor.starts[column + 1] = end
        for i in range(begin, end):
            for k in range(i + 1, end):
                count = connect(graph, mask, count, below[i], below[k])
                if count > room:
                    return -1.0
            _enlist(graph, below[i])
    _sort(factor, nodes)
    return spent


def _finish_densely(factor: Factor, nodes: int, first: int) -> None:
    """Treat the nodes that are left as all joined, as they soon would be."""
    rest, count = factor.cursor, 0
    for node in range(nodes):
        if factor.place[node] < 0:
            rest[count], factor.place[node] = node, first + count
            count += 1
    for i in range(count):
        begin = factor.starts[first + i]
        for k in range(i + 1, count):
            factor.below[begin + k - i - 1] = rest[k]
        factor.starts[first + i + 1] = begin + count - i - 1


def _sort(factor: Factor, nodes: int) -> None:
    """Renumber the pattern by place. Transposing it twice sorts each row and each column."""
    starts, row_starts, cursor = factor.starts, factor.row_starts, factor.cursor
    for row in range(nodes + 1):
        row_starts[row] = 0
    for entry in range(starts[nodes]):
        factor.below[entry] = factor.place[factor.below[entry]]
        row_starts[factor.below[entry] + 1] += 1
    for row in range(nodes):
        row_starts[row + 1] += row_starts[row]
        cursor[row] = row_starts[row]
    for column in range(nodes):
        for entry in range(starts[column], starts[column + 1]):
            factor.left[cursor[factor.below[entry]]] = column
            cursor[factor.below[entry]] += 1
    for row in range(nodes):
        cursor[row] = starts[row]
        for entry in range(row_starts[row], row_starts[row + 1]):
            factor.below[cursor[factor.left[entry]]] = row
            cursor[factor.left[entry]] += 1


def locate(factor: Factor, nodes: int, first: int, second: int) -> int:
    """Where ``values`` holds the entry of two places."""
    if first == second:
        return first
    column, row = min(first, second), max(first, second)
    low, high = factor.starts[column], factor.starts[column + 1] - 1
    while low < high:
        middle = (low + high) // 2
        if factor.below[middle] < row:
            low = middle + 1
        else:
            high = middle
    return nodes + low


def factorise(factor: Factor, nodes: int) -> None:
    """Turn a quasi-definite matrix into L and the inverse of D, a column at a time."""
    starts, below, cursor, dense = factor.starts, factor.below, factor.cursor, factor.dense
    diagonal, values = factor.values, shift(factor.values, nodes)
    for column in range(nodes):
        begin, end = starts[column], starts[column + 1]
        given = dense[column] = diagonal[column]
        for entry in range(begin, end):
            dense[below[entry]] = values[entry]
        for at in range(factor.row_starts[column], factor.row_starts[column + 1]):
            earlier = factor.left[at]
            first, last = cursor[earlier], starts[earlier + 1]
            cursor[earlier] = first + 1
            multiple = values[first] * dense[earlier]
            if last - first == nodes - column and last - first > _FEW:
                target, source = shift(dense, column), shift(values, first)
                for i in range(last - first):
                    target[i] -= multiple * source[i]
            else:
                for entry in range(first, last):
                    dense[below[entry]] -= multiple * values[entry]
        # Rounding must not change a pivot's sign.
        pivot = max(dense[column], 1e-15 * given) if given > 0 else min(dense[column], given)
        dense[column], diagonal[column], cursor[column] = pivot, 1 / pivot, begin
        for entry in range(begin, end):
            values[entry] = dense[below[entry]] * diagonal[column]


def substitute(factor: Factor, nodes: int, vector: F64) -> None:
    """Solve the factorised system in place."""
    starts, below, values = factor.starts, factor.below, shift(factor.values, nodes)
    for column in range(nodes):
        known = vector[column]
        for entry in range(starts[column], starts[column + 1]):
            vector[below[entry]] -= values[entry] * known
    for column in range(nodes - 1, -1, -1):
        total = vector[column] * factor.values[column]
        for entry in range(starts[column], starts[column + 1]):
            total -= values[entry] * vector[below[entry]]
        vector[column] = total
