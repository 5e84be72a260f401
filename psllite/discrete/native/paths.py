"""A move for matchings: a variable takes a *slot*, whose holder then takes another, and so on.

A slot is a hard row that at most one state may fill. Each variable draws by its own odds times the
slots' prices, whoever holds them. So the chances of a path and of its reverse cancel the change in
cost, all but the prices of the slot that is left empty and of the one that is newly filled.
"""

import math
from typing import NamedTuple

from psllite.compiled.source import F64, I64
from psllite.discrete.native.factors import draw, uniform
from psllite.discrete.native.gibbs import move
from psllite.discrete.native.records import Factors, Pairs, Walker

_SHORT_PATH = 32.0


class Slots(NamedTuple):
    """For each state: its slot or −1, its chance of being drawn, and the log of its slot's price.

    ``vacancy`` is that logarithm too, or −HUGE if the slot must be filled. Variables that are not
    in a matching have no chances. A path has at most ``longest`` steps, and 0 is for no matching.
    """

    longest: int
    slots: I64
    chances: F64
    prices: F64
    vacancy: F64


def _seat(graph: Factors, pairs: Pairs, chain: Walker, slots: Slots, state: int) -> None:
    move(graph, pairs, chain, graph.variables[state], state)
    if slots.slots[state] >= 0:
        chain.holders[slots.slots[state]] = graph.variables[state]


def _holder(chain: Walker, slots: Slots, slot: int) -> int:
    """−1 if it is empty. ``holders`` keeps the last holder, who may have left."""
    if slot >= 0 and slots.slots[chain.states[chain.holders[slot]]] == slot:
        return int(chain.holders[slot])
    return -1


def _displace(graph: Factors, pairs: Pairs, chain: Walker, slots: Slots, variable: int) -> None:
    """Long paths are allowed seldom, so that they cost little more in all than short ones."""
    most = min(int(_SHORT_PATH / uniform(chain.seed)), slots.longest)
    first, steps, new = chain.states[variable], 0, 0
    while variable >= 0 and steps < most:
        begin, end = graph.first[variable], graph.first[variable + 1]
        new = draw(slots.chances, begin, end, uniform(chain.seed))
        if steps == 0 and (new == first or slots.chances[new] == 0):
            return
        rival = _holder(chain, slots, slots.slots[new])
        chain.path[steps] = chain.states[variable]
        _seat(graph, pairs, chain, slots, new)
        variable, steps = rival if rival != variable else -1, steps + 1
    closed = slots.slots[new] == slots.slots[first]
    ratio = 0.0 if closed else slots.vacancy[first] - slots.prices[new]
    if variable >= 0:  # the path was cut short, and the last to be displaced keeps its slot
        chain.holders[slots.slots[new]] = variable
    if variable >= 0 or ratio < math.log(uniform(chain.seed)):
        for step in range(steps - 1, -1, -1):
            _seat(graph, pairs, chain, slots, chain.path[step])


def displace(
    graph: Factors, pairs: Pairs, chain: Walker, slots: Slots, variables: I64, count: int
) -> None:
    """At β = 1. Paths start at random, since a path's reverse starts at its other end."""
    for place in range(count):
        slot = slots.slots[chain.states[variables[place]]]
        if slot >= 0:
            chain.holders[slot] = variables[place]
    for _ in range(count):
        _displace(graph, pairs, chain, slots, variables[int(count * uniform(chain.seed))])
