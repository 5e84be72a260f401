"""Gibbs steps: each variable in turn is drawn given all the others."""

import math

from psllite.compiled.source import I64
from psllite.discrete.native.factors import breach, draw, flattened_loss, traits_of, uniform
from psllite.discrete.native.records import HUGE, IMPOSSIBLE, SLACK, Factors, Pairs, Walker

_NEGLIGIBLE = 36.0  # exp(−this) is lost beside 1


def _add_to_rows(graph: Factors, chain: Walker, state: int, sign: float) -> None:
    starts, excess = graph.state_starts, chain.excess
    rows, coefficients = graph.state_rows, graph.state_coefficients
    for entry in range(starts[state], starts[state + 1]):
        excess[rows[entry]] += sign * coefficients[entry]


def add(graph: Factors, pairs: Pairs, chain: Walker, state: int, sign: float) -> None:
    """Turn a state's atom on (+1) or off (−1)."""
    starts, fields = pairs.starts, chain.fields
    others, couplings = pairs.others, pairs.couplings
    for pair in range(starts[state], starts[state + 1]):
        fields[others[pair]] += sign * couplings[pair]
    _add_to_rows(graph, chain, state, sign)


def move(graph: Factors, pairs: Pairs, chain: Walker, variable: int, state: int) -> None:
    states = chain.states
    if state != states[variable]:
        add(graph, pairs, chain, states[variable], -1.0)
        add(graph, pairs, chain, state, 1.0)
        states[variable] = state


def change(graph: Factors, chain: Walker, state: int, sign: float) -> tuple[float, float]:
    """What turning a state's atom on (+1) or off (−1) adds to the cost, and to the breaches."""
    starts, excess = graph.state_starts, chain.excess
    rows, coefficients = graph.state_rows, graph.state_coefficients
    cost = sign * (chain.fields[state] + chain.own_scale[0] * graph.costs[state])
    breaches = 0.0
    for entry in range(starts[state], starts[state + 1]):
        row = rows[entry]
        traits, old = traits_of(graph, row), excess[row]
        new = old + sign * coefficients[entry]
        if traits[SLACK] < IMPOSSIBLE:
            breaches += breach(traits, new) - breach(traits, old)
        else:
            cost += graph.weights[row] * (flattened_loss(traits, new) - flattened_loss(traits, old))
    return cost, breaches


def _is_lone(graph: Factors, begin: int, end: int) -> bool:
    return end - begin == 2 and graph.has_atom[begin] == 0


def weigh(
    graph: Factors, chain: Walker, variable: int, beta: float, penalty: float, stay: bool
) -> float:
    """Fill in the costs and odds of a variable's states, given the others. Returns their sum."""
    first, odds, soft = graph.first, chain.odds, chain.soft
    begin, end, now = first[variable], first[variable + 1], chain.states[variable]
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


def _flip(
    graph: Factors, pairs: Pairs, chain: Walker, variable: int, beta: float, penalty: float
) -> None:
    """The step of a lone atom, which most are."""
    state, states = graph.first[variable] + 1, chain.states
    sign = -1.0 if states[variable] == state else 1.0
    cost, worse = change(graph, chain, state, sign)
    energy = beta * cost + (penalty * worse if abs(worse) > 1e-9 else 0.0)
    chance = 1 / (1 + math.exp(energy)) if energy < _NEGLIGIBLE else 0.0
    chain.totals[state] += chance if sign > 0 else 1 - chance
    if uniform(chain.seed) < chance:
        add(graph, pairs, chain, state, sign)
        states[variable] += int(sign)


def sweep(
    graph: Factors,
    pairs: Pairs,
    chain: Walker,
    variables: I64,
    count: int,
    beta: float,
    penalty: float,
) -> None:
    """Visit the variables in turn, and add their atoms' conditional probabilities to the totals.

    A broken hard row costs ``penalty`` or more. If that is HUGE, all must hold at the start.
    """
    first, seed = graph.first, chain.seed
    odds, totals = chain.odds, chain.totals
    for place in range(count):
        variable = variables[place]
        begin, end = first[variable], first[variable + 1]
        if _is_lone(graph, begin, end):
            _flip(graph, pairs, chain, variable, beta, penalty)
            continue
        total = weigh(graph, chain, variable, beta, penalty, True)
        for state in range(begin, end):
            totals[state] += odds[state] / total
        move(graph, pairs, chain, variable, draw(odds, begin, end, total * uniform(seed)))
