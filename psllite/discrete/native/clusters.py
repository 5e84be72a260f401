"""Wolff's cluster move, for variables that rows of two atoms tie so hard that none changes alone.

Two places in the order of states trade roles, throughout a cluster that grows along such rows. On
categories that neighbours may not share, the cluster is a Kempe chain.
"""

import math

from psllite.compiled.source import F64, I64
from psllite.discrete.native.factors import uniform
from psllite.discrete.native.gibbs import add, change, move
from psllite.discrete.native.records import Factors, Pairs, Walker

_SMALL_CLUSTER = 4.0


def _grow(
    graph: Factors,
    pairs: Pairs,
    chain: Walker,
    state: int,
    sign: float,
    low: int,
    high: int,
    size: int,
    beta: float,
) -> tuple[int, float]:
    """Draw in neighbours as a state goes on or off. Returns the cluster's size, and the pulls."""
    first, starts, pulls = graph.first, pairs.starts, 0.0
    for pair in range(starts[state], starts[state + 1]):
        far = pairs.others[pair]
        other = graph.variables[far]
        begin, now = first[other], chain.states[other]
        if begin + high >= first[other + 1] or (now - begin - low) * (now - begin - high) != 0:
            continue
        turn = 1 * (far == 2 * begin + low + high - now) - 1 * (far == now)
        # Half of what it saves to make the two changes together, rather than apart.
        pull = -0.5 * beta * sign * turn * pairs.bonds[pair]
        pulls += pull
        outside = chain.locks[other] != chain.walks[0]
        if pull > 0 and outside and uniform(chain.seed) > math.exp(-pull):
            chain.locks[other] = chain.walks[0]
            chain.path[size] = other
            size += 1
    return size, pulls


def _turn(graph: Factors, pairs: Pairs, chain: Walker, variable: int, beta: float) -> None:
    """Pulls inside the cluster cancel. Those across its edge make up for the odds of growing it."""
    first, states, seed = graph.first, chain.states, chain.seed
    members, now = chain.path, states[variable] - first[variable]
    count = first[variable + 1] - first[variable]
    new = (now + 1 + int((count - 1) * uniform(seed))) % count
    low, high, most = min(now, new), max(now, new), int(_SMALL_CLUSTER / uniform(seed))
    chain.walks[0] += 1
    members[0], chain.locks[variable] = variable, chain.walks[0]
    size, done, ratio, breaches = 1, 0, 0.0, 0.0
    while done < size <= most:
        member = members[done]
        state = states[member]
        for turn in range(2):
            sign = 2.0 * turn - 1
            size, pulls = _grow(graph, pairs, chain, state, sign, low, high, size, beta)
            cost, broken = change(graph, chain, state, sign)
            ratio, breaches = ratio + pulls - beta * cost, breaches + broken
            add(graph, pairs, chain, state, sign)
            states[member], state = state, 2 * first[member] + low + high - state
        done += 1
    if done < size or breaches > 0.5 or ratio < math.log(uniform(seed)):
        for place in range(done):
            member = members[place]
            move(graph, pairs, chain, member, 2 * first[member] + low + high - states[member])


def turn_clusters(
    graph: Factors, pairs: Pairs, chain: Walker, variables: I64, count: int, rates: F64, beta: float
) -> None:
    """Grow a cluster from each variable, at its rate."""
    for place in range(count):
        rate = rates[variables[place]]
        if rate > 0 and uniform(chain.seed) < rate:
            _turn(graph, pairs, chain, variables[place], beta)
