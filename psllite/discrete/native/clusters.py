"""Wolff's cluster move, for variables that rows of two atoms tie so hard that none changes alone.

Two places in the order of states trade roles, throughout a cluster that grows along such rows. On
categories that neighbours may not share, the cluster is a Kempe chain.
"""

import math

from psllite.compiled.source import F64, I32, I64, f64_at, i32_at, i64_at
from psllite.discrete.native.factors import uniform
from psllite.discrete.native.gibbs import add, change, move
from psllite.discrete.native.offsets import (
    BONDS,
    FIRST,
    LOCKS,
    PAIR_STARTS,
    PAIR_STATES,
    PATH,
    SEED,
    STATES,
    VARIABLES,
    WALKS,
)

_SMALL_CLUSTER = 4.0


def _grow(
    graph: I64, chain: I64, state: int, sign: float, low: int, high: int, size: int, beta: float
) -> tuple[int, float]:
    """Draw in neighbours as a state goes on or off. Returns the cluster's size, and the pulls."""
    first, starts, pulls = i64_at(graph[FIRST]), i64_at(graph[PAIR_STARTS]), 0.0
    for pair in range(starts[state], starts[state + 1]):
        far = i32_at(graph[PAIR_STATES])[pair]
        other = i32_at(graph[VARIABLES])[far]
        begin, now = first[other], i32_at(chain[STATES])[other]
        if begin + high >= first[other + 1] or (now - begin - low) * (now - begin - high) != 0:
            continue
        turn = 1 * (far == 2 * begin + low + high - now) - 1 * (far == now)
        # Half of what it saves to make the two changes together, rather than apart.
        pull = -0.5 * beta * sign * turn * f64_at(graph[BONDS])[pair]
        pulls += pull
        outside = i64_at(chain[LOCKS])[other] != i64_at(chain[WALKS])[0]
        if pull > 0 and outside and uniform(i64_at(chain[SEED])) > math.exp(-pull):
            i64_at(chain[LOCKS])[other] = i64_at(chain[WALKS])[0]
            i32_at(chain[PATH])[size] = other
            size += 1
    return size, pulls


def _turn(graph: I64, chain: I64, variable: int, beta: float) -> None:
    """Pulls inside the cluster cancel. Those across its edge make up for the odds of growing it."""
    first, states, seed = i64_at(graph[FIRST]), i32_at(chain[STATES]), i64_at(chain[SEED])
    members, now = i32_at(chain[PATH]), states[variable] - first[variable]
    count = first[variable + 1] - first[variable]
    new = (now + 1 + int((count - 1) * uniform(seed))) % count
    low, high, most = min(now, new), max(now, new), int(_SMALL_CLUSTER / uniform(seed))
    i64_at(chain[WALKS])[0] += 1
    members[0], i64_at(chain[LOCKS])[variable] = variable, i64_at(chain[WALKS])[0]
    size, done, ratio, breaches = 1, 0, 0.0, 0.0
    while done < size <= most:
        member = members[done]
        state = states[member]
        for turn in range(2):
            sign = 2.0 * turn - 1
            size, pulls = _grow(graph, chain, state, sign, low, high, size, beta)
            cost, broken = change(graph, chain, state, sign)
            ratio, breaches = ratio + pulls - beta * cost, breaches + broken
            add(graph, chain, state, sign)
            states[member], state = state, 2 * first[member] + low + high - state
        done += 1
    if done < size or breaches > 0.5 or ratio < math.log(uniform(seed)):
        for place in range(done):
            member = members[place]
            move(graph, chain, member, 2 * first[member] + low + high - states[member])


def turn_clusters(
    graph: I64, chain: I64, variables: I32, count: int, rates: F64, beta: float
) -> None:
    """Grow a cluster from each variable, at its rate."""
    for place in range(count):
        if uniform(i64_at(chain[SEED])) < rates[variables[place]]:
            _turn(graph, chain, variables[place], beta)
