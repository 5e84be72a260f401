"""The loops of correlation clustering, over a symmetric graph in CSR form.

A node stands for ``sizes[node]`` records. Two clusters gain the total log-odds of their listed
pairs, less ``doubt`` for each pair that is not listed.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from psllite._util.arrays import Floats, Ids, Indices
from psllite.compiled.library import Library
from psllite.compiled.source import F64, I32, I64

NEVER = 1e200
# A record has few candidates, so most pairs of a very large cluster are unlisted. Each record of
# the smaller side pays for at most so many.
_MOST_DOUBTED = 50.0
_LEAST_GAIN = 1e-9
_PASSES = 10


class _Graph(NamedTuple):
    """``totals``, ``counts`` and ``seen`` are scratch, with an entry for each cluster."""

    starts: I64
    others: I32
    weights: F64
    listed: F64
    sizes: F64
    labels: I32
    following: I64
    heads: I64
    tails: I64
    totals: F64
    counts: F64
    seen: I64


def _gain(total: float, listed: float, one: float, two: float, doubt: float) -> float:
    return total - doubt * min(max(one * two - listed, 0.0), _MOST_DOUBTED * min(one, two))


def _root(labels: I32, node: int) -> int:
    while labels[node] != node:
        labels[node] = labels[labels[node]]
        node = labels[node]
    return node


def _nearest(graph: _Graph, node: int, doubt: float) -> int:
    """The cluster with the best mean gain, or -1. That gain is left in ``totals[node]``.

    A cluster's edges are a linked list. On the way, those to one neighbour are added into one.
    """
    edge, last = graph.heads[node], -1
    graph.heads[node] = -1
    while edge >= 0:
        other, after = _root(graph.labels, graph.others[edge]), graph.following[edge]
        if other != node and graph.seen[other] >= 0:
            graph.weights[graph.seen[other]] += graph.weights[edge]
            graph.listed[graph.seen[other]] += graph.listed[edge]
        elif other != node:
            graph.seen[other], graph.others[edge], graph.following[edge] = edge, other, -1
            if last < 0:
                graph.heads[node] = edge
            else:
                graph.following[last] = edge
            last = edge
        edge = after
    graph.tails[node] = last
    edge, best, most = graph.heads[node], -1, 0.0
    while edge >= 0:
        other = graph.others[edge]
        one, two = graph.sizes[node], graph.sizes[other]
        mean = _gain(graph.weights[edge], graph.listed[edge], one, two, doubt) / (one * two)
        if mean > most:
            best, most = other, mean
        graph.seen[other], edge = -1, graph.following[edge]
    graph.totals[node] = most
    return best


def merge(graphs: Sequence[_Graph], size: int, doubt: float) -> None:
    """Follow nearest neighbours to two that are each other's, merge them, and go on from there."""
    graph, start = graphs[0], 0
    while start < size:
        node = _root(graph.labels, start)
        other = _nearest(graph, node, doubt)
        if other < 0:
            start += 1
            continue
        while True:
            third = _nearest(graph, other, doubt)
            if third < 0 or third == node or graph.totals[other] <= graph.totals[node]:
                break
            node, other = other, third
        graph.following[graph.tails[node]] = graph.heads[other]
        graph.labels[other] = node
        graph.sizes[node] += graph.sizes[other]
    for node in range(size):
        graph.labels[node] = _root(graph.labels, node)


def move(graphs: Sequence[_Graph], size: int, doubt: float, own: F64) -> None:
    """Move each node to the cluster that attracts it most, or to an empty one: size + node."""
    graph = graphs[0]
    for _ in range(_PASSES):
        moves = 0
        for node in range(size):
            home, begin, end = graph.labels[node], graph.starts[node], graph.starts[node + 1]
            for edge in range(begin, end):
                graph.totals[graph.labels[graph.others[edge]]] += graph.weights[edge]
                graph.counts[graph.labels[graph.others[edge]]] += 1
            graph.sizes[home] -= own[node]
            best = home
            most = _gain(
                graph.totals[home], graph.counts[home], own[node], graph.sizes[home], doubt
            )
            if most < -_LEAST_GAIN and graph.sizes[size + node] == 0:
                best, most = size + node, 0.0
            for edge in range(begin, end):
                to = graph.labels[graph.others[edge]]
                gain = _gain(graph.totals[to], graph.counts[to], own[node], graph.sizes[to], doubt)
                if gain > most + _LEAST_GAIN and graph.counts[to] > 0:
                    best, most = to, gain
                graph.totals[to], graph.counts[to] = 0.0, 0.0
            graph.labels[node] = best
            graph.sizes[best] += own[node]
            moves += best != home
        if moves == 0:
            break


_LOOPS = Library("clustering", (merge, move), exact=True)


def cluster(starts: Indices, others: Ids, weights: Floats, sizes: Indices, doubt: float) -> Ids:
    """A number for each node, which those of one cluster share."""
    size, own = len(sizes), sizes.astype(np.float64)
    filled = np.diff(starts) > 0
    following = np.arange(1, len(others) + 1)
    following[starts[1:][filled] - 1] = -1
    graph = _Graph(
        starts=starts,
        others=others.copy(),
        weights=weights.copy(),
        listed=np.ones(len(others)),
        sizes=np.concatenate([own, np.zeros(size)]),
        labels=np.arange(size, dtype=np.int32),
        following=following,
        heads=np.where(filled, starts[:-1], -1),
        tails=np.zeros(size, np.int64),
        totals=np.zeros(2 * size),
        counts=np.zeros(2 * size),
        seen=np.full(size, -1),
    )
    _LOOPS.run(merge, graph, size, doubt)
    graph.totals[:] = 0
    _LOOPS.run(move, graph._replace(others=others, weights=weights), size, doubt, own)
    return graph.labels
