"""Two moves that cross hard rows, each accepted by the Metropolis-Hastings rule.

An *exchange* makes one atom of a row true and another false. A *repair* changes one variable, and
then others until no hard row is broken.
"""

import math

from psllite.compiled.source import F64, I64, shift
from psllite.discrete.native.factors import breaks, draw, traits_of, uniform
from psllite.discrete.native.gibbs import change, move, weigh
from psllite.discrete.native.records import HUGE, IMPOSSIBLE, SLACK, Factors, Pairs, Walker

_WALK_PENALTY = 3.0
_SHORT_WALK = 6.0
MOVED, OLD, NEW, STEP = range(4)  # the fields of a step of a walk


def _exchange(graph: Factors, pairs: Pairs, chain: Walker, variable: int, beta: float) -> None:
    """The pair is chosen without a look at the states, so the proposal is symmetric."""
    first, starts, seed = graph.first, graph.state_starts, chain.seed
    begin, end = starts[first[variable]], starts[first[variable + 1]]
    if begin == end:
        return
    entry = begin + int((end - begin) * uniform(seed))
    row, states = graph.state_rows[entry], chain.states
    span = shift(graph.row_starts, row)
    if span[1] - span[0] <= 3 and traits_of(graph, row)[SLACK] > IMPOSSIBLE:
        return
    on = first[variable]
    while starts[on + 1] <= entry:
        on += 1
    off = graph.row_states[span[0] + int((span[1] - span[0]) * uniform(seed))]
    if states[variable] != on:
        on, off = off, on
    giver, taker = graph.variables[on], graph.variables[off]
    has_atom = graph.has_atom
    if states[giver] != on or has_atom[states[taker]] != 0 or has_atom[first[giver]] != 0:
        return
    saved, fewer = change(graph, chain, on, -1.0)
    move(graph, pairs, chain, giver, first[giver])
    cost, more = change(graph, chain, off, 1.0)
    if fewer + more < 0.5 and beta * (saved + cost) < -math.log(uniform(seed)):
        move(graph, pairs, chain, taker, off)
    else:
        move(graph, pairs, chain, giver, on)


def _stack_broken(graph: Factors, chain: Walker, state: int, top: int) -> int:
    starts = graph.state_starts
    for entry in range(starts[state], starts[state + 1]):
        row = graph.state_rows[entry]
        if breaks(traits_of(graph, row), chain.excess[row]):
            chain.stack[top] = row
            top += 1
    return top


def _mender(graph: Factors, chain: Walker, row: int, back: bool) -> tuple[int, int]:
    """One of the unlocked variables that could mend a row, or −1; and how many there were.

    Those before it are locked as they are, so only one walk leads to each outcome.
    """
    span, walk = shift(graph.row_starts, row), chain.walks[0]
    locks, excess = chain.locks, chain.excess[row]
    count, passed = 0, -1
    for choosing in range(2):
        previous = -1
        for entry in range(span[0], span[1]):
            state = graph.row_states[entry]
            variable = graph.variables[state]
            on = chain.states[variable] == state
            helps = on == (excess * graph.row_coefficients[entry] > 0)
            if not helps or variable == previous or locks[variable] == walk:
                continue
            previous = variable
            if choosing == 0:
                count += 1
            elif chain.goals[variable] >= 0 if back else passed == 0:
                return variable, count
            else:
                locks[variable], passed = walk, passed - 1
        passed = int(count * uniform(chain.seed))
    return -1, count


def _walk(
    graph: Factors, pairs: Pairs, chain: Walker, variable: int, beta: float, most: int, back: bool
) -> tuple[int, float]:
    """Change a variable, and mend what breaks. Going ``back``, the choices lead to the goals.

    Returns the steps, and the logarithm of the chance of this walk: −HUGE if it failed. On the way
    out, that also has β times the cost that was added.
    """
    first, odds, soft = graph.first, chain.odds, chain.soft
    chain.walks[0] += 1
    steps, top, chance = 0, 0, 0.0
    while variable >= 0 and steps < most:
        begin, end, old = first[variable], first[variable + 1], chain.states[variable]
        total = weigh(graph, chain, variable, beta, _WALK_PENALTY, False)
        new = chain.goals[variable]
        if not back:
            new = draw(odds, begin, end, total * uniform(chain.seed))
            step = shift(chain.path, steps * STEP)
            step[MOVED], step[OLD], step[NEW] = variable, old, new
            chance += beta * (soft[new] - soft[old])
        if odds[new] == 0:
            break
        chance += math.log(odds[new] / total)
        move(graph, pairs, chain, variable, new)
        chain.locks[variable], steps = chain.walks[0], steps + 1
        top = _stack_broken(graph, chain, new, _stack_broken(graph, chain, old, top))
        while top > 0:
            row = chain.stack[top - 1]
            if breaks(traits_of(graph, row), chain.excess[row]):
                break
            top -= 1
        if top == 0:
            return steps, chance
        variable, count = _mender(graph, chain, chain.stack[top - 1], back)
        chance -= math.log(max(count, 1))
    return steps, -HUGE


def _repair(graph: Factors, pairs: Pairs, chain: Walker, variable: int, beta: float) -> None:
    """Long walks are allowed seldom, so that they cost no more in all than short ones."""
    seed, goals, path = chain.seed, chain.goals, chain.path
    steps, ratio = int(_SHORT_WALK / uniform(seed)), 0.0
    for back in range(2):
        taken, chance = _walk(graph, pairs, chain, variable, beta, steps, back == 1)
        if back == 0:
            steps = taken
        if chance < -IMPOSSIBLE or taken != steps or steps == 1:
            ratio = -HUGE
            break
        ratio += chance if back == 1 else -chance
        for number in range(steps):
            goals[path[number * STEP + MOVED]] = path[number * STEP + OLD]
    outcome = NEW if ratio > math.log(uniform(seed)) else OLD
    for number in range(steps):
        step = shift(path, number * STEP)
        goals[step[MOVED]] = -1
        move(graph, pairs, chain, step[MOVED], step[outcome])


def cross(
    graph: Factors, pairs: Pairs, chain: Walker, variables: I64, count: int, rates: F64, beta: float
) -> None:
    """Try an exchange at each variable whose rate is not negative, and a repair at that rate."""
    for place in range(count):
        variable = variables[place]
        if rates[variable] >= 0:
            _exchange(graph, pairs, chain, variable, beta)
            if uniform(chain.seed) < rates[variable]:
                _repair(graph, pairs, chain, variable, beta)
