"""Gibbs steps: each variable in turn is drawn given all the others."""

import math

from psllite.compiled.source import I32, I64, f64_at, i32_at, i64_at
from psllite.discrete.native.factors import breach, draw, loss, traits_of, uniform
from psllite.discrete.native.offsets import (
    COUPLINGS,
    EXCESS,
    FIELDS,
    FIRST,
    HAS_ATOM,
    HUGE,
    IMPOSSIBLE,
    ODDS,
    PAIR_STARTS,
    PAIR_STATES,
    SEED,
    SLACK,
    SOFT,
    STATE_COEFFICIENTS,
    STATE_ROWS,
    STATE_STARTS,
    STATES,
    TOTALS,
    WEIGHTS,
)

_NEGLIGIBLE = 36.0  # exp(−this) is lost beside 1


def _add_to_rows(graph: I64, chain: I64, state: int, sign: float) -> None:
    starts, excess = i64_at(graph[STATE_STARTS]), f64_at(chain[EXCESS])
    rows, coefficients = i32_at(graph[STATE_ROWS]), f64_at(graph[STATE_COEFFICIENTS])
    for entry in range(starts[state], starts[state + 1]):
        excess[rows[entry]] += sign * coefficients[entry]


def add(graph: I64, chain: I64, state: int, sign: float) -> None:
    """Turn a state's atom on (+1) or off (−1)."""
    starts, fields = i64_at(graph[PAIR_STARTS]), f64_at(chain[FIELDS])
    others, couplings = i32_at(graph[PAIR_STATES]), f64_at(graph[COUPLINGS])
    for pair in range(starts[state], starts[state + 1]):
        fields[others[pair]] += sign * couplings[pair]
    _add_to_rows(graph, chain, state, sign)


def move(graph: I64, chain: I64, variable: int, state: int) -> None:
    states = i32_at(chain[STATES])
    if state != states[variable]:
        add(graph, chain, states[variable], -1.0)
        add(graph, chain, state, 1.0)
        states[variable] = state


def change(graph: I64, chain: I64, state: int, sign: float) -> tuple[float, float]:
    """What turning a state's atom on (+1) or off (−1) adds to the cost, and to the breaches."""
    starts, excess = i64_at(graph[STATE_STARTS]), f64_at(chain[EXCESS])
    rows, coefficients = i32_at(graph[STATE_ROWS]), f64_at(graph[STATE_COEFFICIENTS])
    cost, breaches = sign * f64_at(chain[FIELDS])[state], 0.0
    for entry in range(starts[state], starts[state + 1]):
        row = rows[entry]
        traits, old = traits_of(graph, row), excess[row]
        new = old + sign * coefficients[entry]
        if traits[SLACK] < IMPOSSIBLE:
            breaches += breach(traits, new) - breach(traits, old)
        else:
            cost += f64_at(graph[WEIGHTS])[row] * (loss(traits, new) - loss(traits, old))
    return cost, breaches


def _is_lone(graph: I64, begin: int, end: int) -> bool:
    return end - begin == 2 and i32_at(graph[HAS_ATOM])[begin] == 0


def weigh(graph: I64, chain: I64, variable: int, beta: float, penalty: float, stay: bool) -> float:
    """Fill in the costs and odds of a variable's states, given the others. Returns their sum."""
    first, odds, soft = i64_at(graph[FIRST]), f64_at(chain[ODDS]), f64_at(chain[SOFT])
    begin, end, now = first[variable], first[variable + 1], i32_at(chain[STATES])[variable]
    lone = _is_lone(graph, begin, end)
    if not lone:
        _add_to_rows(graph, chain, now, -1.0)
    for state in range(begin, end):
        sign = -1.0 if lone and state == now else 1.0
        cost, breaches = change(graph, chain, state, sign)
        soft[state], odds[state] = sign * cost, sign * breaches
    if not lone:
        _add_to_rows(graph, chain, now, 1.0)
    least, total, present = HUGE, 0.0, odds[now]
    for state in range(begin, end):
        worse = odds[state] - present
        odds[state] = beta * soft[state] + (penalty * worse if abs(worse) > 1e-9 else 0.0)
        if state == now and not stay:
            odds[state] = HUGE
        least = min(least, odds[state])
    for state in range(begin, end):
        above = odds[state] - least
        odds[state] = 1.0 if above <= 0 else math.exp(-above) if above < _NEGLIGIBLE else 0.0
        total += odds[state]
    return total


def _flip(graph: I64, chain: I64, variable: int, beta: float, penalty: float) -> None:
    """The step of a lone atom, which most are."""
    state, states = i64_at(graph[FIRST])[variable] + 1, i32_at(chain[STATES])
    sign = -1.0 if states[variable] == state else 1.0
    cost, worse = change(graph, chain, state, sign)
    energy = beta * cost + (penalty * worse if abs(worse) > 1e-9 else 0.0)
    chance = 1 / (1 + math.exp(energy)) if energy < _NEGLIGIBLE else 0.0
    f64_at(chain[TOTALS])[state] += chance if sign > 0 else 1 - chance
    if uniform(i64_at(chain[SEED])) < chance:
        add(graph, chain, state, sign)
        states[variable] += int(sign)


def sweep(
    graph: I64, chain: I64, variables: I32, count: int, sweeps: int, beta: float, penalty: float
) -> None:
    """Visit the variables in turn, and add their atoms' conditional probabilities to the totals.

    A broken hard row costs ``penalty`` or more. If that is HUGE, all must hold at the start.
    """
    first, seed = i64_at(graph[FIRST]), i64_at(chain[SEED])
    odds, totals = f64_at(chain[ODDS]), f64_at(chain[TOTALS])
    for _ in range(sweeps):
        for place in range(count):
            variable = variables[place]
            begin, end = first[variable], first[variable + 1]
            if _is_lone(graph, begin, end):
                _flip(graph, chain, variable, beta, penalty)
                continue
            total = weigh(graph, chain, variable, beta, penalty, True)
            for state in range(begin, end):
                totals[state] += odds[state] / total
            move(graph, chain, variable, draw(odds, begin, end, total * uniform(seed)))
