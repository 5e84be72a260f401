"""Two moves that cross hard rows, each accepted by the Metropolis-Hastings rule.

An *exchange* makes one atom of a row true and another false. A *repair* changes one variable, and
then others until no hard row is broken.
"""

import math

from psllite.compiled.source import F64, I32, I64, f64_at, i32_at, i64_at, shift
from psllite.discrete.native.factors import breaks, draw, traits_of, uniform
from psllite.discrete.native.gibbs import change, move, weigh
from psllite.discrete.native.offsets import (
    EXCESS,
    FIRST,
    GOALS,
    HAS_ATOM,
    HUGE,
    IMPOSSIBLE,
    LOCKS,
    MOVED,
    NEW,
    ODDS,
    OLD,
    PATH,
    ROW_COEFFICIENTS,
    ROW_STARTS,
    ROW_STATES,
    SEED,
    SLACK,
    SOFT,
    STACK,
    STATE_ROWS,
    STATE_STARTS,
    STATES,
    STEP,
    VARIABLES,
    WALKS,
)

_WALK_PENALTY = 3.0
_SHORT_WALK = 6.0


def _exchange(graph: I64, chain: I64, variable: int, beta: float) -> None:
    """The pair is chosen without a look at the states, so the proposal is symmetric."""
    first, starts, seed = i64_at(graph[FIRST]), i64_at(graph[STATE_STARTS]), i64_at(chain[SEED])
    begin, end = starts[first[variable]], starts[first[variable + 1]]
    if begin == end:
        return
    entry = begin + int((end - begin) * uniform(seed))
    row, states = i32_at(graph[STATE_ROWS])[entry], i32_at(chain[STATES])
    span = shift(i64_at(graph[ROW_STARTS]), row)
    if span[1] - span[0] <= 3 and traits_of(graph, row)[SLACK] > IMPOSSIBLE:
        return
    on = first[variable]
    while starts[on + 1] <= entry:
        on += 1
    off = i32_at(graph[ROW_STATES])[span[0] + int((span[1] - span[0]) * uniform(seed))]
    if states[variable] != on:
        on, off = off, on
    giver, taker = i32_at(graph[VARIABLES])[on], i32_at(graph[VARIABLES])[off]
    has_atom = i32_at(graph[HAS_ATOM])
    if states[giver] != on or has_atom[states[taker]] != 0 or has_atom[first[giver]] != 0:
        return
    saved, fewer = change(graph, chain, on, -1.0)
    move(graph, chain, giver, first[giver])
    cost, more = change(graph, chain, off, 1.0)
    if fewer + more < 0.5 and beta * (saved + cost) < -math.log(uniform(seed)):
        move(graph, chain, taker, off)
    else:
        move(graph, chain, giver, on)


def _stack_broken(graph: I64, chain: I64, state: int, top: int) -> int:
    starts = i64_at(graph[STATE_STARTS])
    for entry in range(starts[state], starts[state + 1]):
        row = i32_at(graph[STATE_ROWS])[entry]
        if breaks(traits_of(graph, row), f64_at(chain[EXCESS])[row]):
            i32_at(chain[STACK])[top] = row
            top += 1
    return top


def _mender(graph: I64, chain: I64, row: int, back: bool) -> tuple[int, int]:
    """One of the unlocked variables that could mend a row, or −1; and how many there were.

    Those before it are locked as they are, so only one walk leads to each outcome.
    """
    span, walk = shift(i64_at(graph[ROW_STARTS]), row), i64_at(chain[WALKS])[0]
    locks, excess = i64_at(chain[LOCKS]), f64_at(chain[EXCESS])[row]
    count, passed = 0, -1
    for choosing in range(2):
        previous = -1
        for entry in range(span[0], span[1]):
            state = i32_at(graph[ROW_STATES])[entry]
            variable = i32_at(graph[VARIABLES])[state]
            on = i32_at(chain[STATES])[variable] == state
            helps = on == (excess * f64_at(graph[ROW_COEFFICIENTS])[entry] > 0)
            if not helps or variable == previous or locks[variable] == walk:
                continue
            previous = variable
            if choosing == 0:
                count += 1
            elif i32_at(chain[GOALS])[variable] >= 0 if back else passed == 0:
                return variable, count
            else:
                locks[variable], passed = walk, passed - 1
        passed = int(count * uniform(i64_at(chain[SEED])))
    return -1, count


def _walk(
    graph: I64, chain: I64, variable: int, beta: float, most: int, back: bool
) -> tuple[int, float]:
    """Change a variable, and mend what breaks. Going ``back``, the choices lead to the goals.

    Returns the steps, and the logarithm of the chance of this walk: −HUGE if it failed. On the way
    out, that also has β times the cost that was added.
    """
    first, odds, soft = i64_at(graph[FIRST]), f64_at(chain[ODDS]), f64_at(chain[SOFT])
    i64_at(chain[WALKS])[0] += 1
    steps, top, chance = 0, 0, 0.0
    while variable >= 0 and steps < most:
        begin, end, old = first[variable], first[variable + 1], i32_at(chain[STATES])[variable]
        total = weigh(graph, chain, variable, beta, _WALK_PENALTY, False)
        new = i32_at(chain[GOALS])[variable]
        if not back:
            new = draw(odds, begin, end, total * uniform(i64_at(chain[SEED])))
            step = shift(i32_at(chain[PATH]), steps * STEP)
            step[MOVED], step[OLD], step[NEW] = variable, old, new
            chance += beta * (soft[new] - soft[old])
        if odds[new] == 0:
            break
        chance += math.log(odds[new] / total)
        move(graph, chain, variable, new)
        i64_at(chain[LOCKS])[variable], steps = i64_at(chain[WALKS])[0], steps + 1
        top = _stack_broken(graph, chain, new, _stack_broken(graph, chain, old, top))
        while top > 0:
            row = i32_at(chain[STACK])[top - 1]
            if breaks(traits_of(graph, row), f64_at(chain[EXCESS])[row]):
                break
            top -= 1
        if top == 0:
            return steps, chance
        variable, count = _mender(graph, chain, i32_at(chain[STACK])[top - 1], back)
        chance -= math.log(max(count, 1))
    return steps, -HUGE


def _repair(graph: I64, chain: I64, variable: int, beta: float) -> None:
    """Long walks are allowed seldom, so that they cost no more in all than short ones."""
    seed, goals, path = i64_at(chain[SEED]), i32_at(chain[GOALS]), i32_at(chain[PATH])
    steps, ratio = int(_SHORT_WALK / uniform(seed)), 0.0
    for back in range(2):
        taken, chance = _walk(graph, chain, variable, beta, steps, back == 1)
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
        move(graph, chain, step[MOVED], step[outcome])


def cross(graph: I64, chain: I64, variables: I32, count: int, rates: F64, beta: float) -> None:
    """Try an exchange at each variable whose rate is not negative, and a repair at that rate."""
    for place in range(count):
        variable = variables[place]
        if rates[variable] >= 0:
            _exchange(graph, chain, variable, beta)
            if uniform(i64_at(chain[SEED])) < rates[variable]:
                _repair(graph, chain, variable, beta)
