"""Sweeps of a chain, or of a *ladder*: replicas at several temperatures, which swap places.

Rung 0 is the coldest. A plain chain is a ladder of one rung.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from psllite.compiled.source import F64, I32, I64, shift
from psllite.discrete.native.clusters import turn_clusters
from psllite.discrete.native.factors import breaks, flattened_loss, traits_of, uniform
from psllite.discrete.native.gibbs import sweep
from psllite.discrete.native.paths import Slots, displace
from psllite.discrete.native.records import IMPOSSIBLE, Factors, Pairs, Walker
from psllite.discrete.native.repairs import cross


class Ladder(NamedTuple):
    """For each rung: its β, the replica on it, that one's energy, and the swaps that it refused.

    ``visits`` counts, for each state, the sweeps that ended with it on and the hard rows kept.
    Such sweeps are ``counted``. The ``parity`` says which pairs of rungs may swap next.
    """

    rungs: int
    betas: F64
    replicas: I64
    energies: F64
    refusals: F64
    visits: F64
    counted: F64
    parity: I64


class Schedule(NamedTuple):
    """What to sweep, and the rate of each further move at each variable."""

    variables: I64
    length: int
    sweeps: int
    repair_rates: F64
    cluster_rates: F64
    tempers_own_costs: int


def _replica(graph: Factors, chain: Walker, variables: int, number: int) -> Walker:
    return Walker(
        shift(chain.states, number * variables),
        shift(chain.excess, number * graph.rows),
        shift(chain.fields, number * graph.first[variables]),
        chain.own_scale,
        chain.seed,
        chain.soft,
        chain.odds,
        chain.totals,
        chain.locks,
        chain.goals,
        chain.path,
        chain.stack,
        chain.walks,
        chain.holders,
    )


def _energy(graph: Factors, pairs: Pairs, chain: Walker, variables: int) -> float:
    """What the factors cost, up to a constant. A coupling is in the fields of both its states."""
    energy = 0.0
    for variable in range(variables):
        state = chain.states[variable]
        energy += 0.5 * (chain.fields[state] + pairs.alone[state])
    for row in range(graph.rows):
        energy += graph.weights[row] * flattened_loss(traits_of(graph, row), chain.excess[row])
    return energy


def _all_hold(hard: Factors, states: I32) -> bool:
    for row in range(hard.rows):
        excess = hard.constants[row]
        for entry in range(hard.row_starts[row], hard.row_starts[row + 1]):
            state = hard.row_states[entry]
            if states[hard.variables[state]] == state:
                excess += hard.row_coefficients[entry]
        if breaks(traits_of(hard, row), excess):
            return False
    return True


def _swap(ladder: Ladder, seed: I64) -> None:
    """Even and odd pairs of rungs take turns, so a replica keeps its direction (Syed, 2022)."""
    betas, energies, replicas = ladder.betas, ladder.energies, ladder.replicas
    ladder.parity[0] = 1 - ladder.parity[0]
    for rung in range(ladder.rungs - 1):
        gain = (betas[rung] - betas[rung + 1]) * (energies[rung] - energies[rung + 1])
        chance = math.exp(min(gain, 0.0))
        ladder.refusals[rung] += 1 - chance
        if rung % 2 == ladder.parity[0] and uniform(seed) < chance:
            replicas[rung], replicas[rung + 1] = replicas[rung + 1], replicas[rung]


def advance(
    graphs: Sequence[Factors],
    hard_rows: Sequence[Factors],
    all_pairs: Sequence[Pairs],
    all_slots: Sequence[Slots],
    chains: Sequence[Walker],
    ladders: Sequence[Ladder],
    schedules: Sequence[Schedule],
    penalty: float,
) -> None:
    """Several rungs must sweep all the variables, of a graph whose ``hard_rows`` were made soft."""
    graph, pairs, ladder, schedule = graphs[0], all_pairs[0], ladders[0], schedules[0]
    variables, count = schedule.variables, schedule.length
    for _ in range(schedule.sweeps):
        for rung in range(ladder.rungs):
            chain = _replica(graph, chains[0], count, ladder.replicas[rung])
            beta = ladder.betas[rung]
            chain.own_scale[0] = 1.0 if schedule.tempers_own_costs != 0 else 1 / beta
            sweep(graph, pairs, chain, variables, count, beta, penalty)
            if penalty > IMPOSSIBLE:
                cross(graph, pairs, chain, variables, count, schedule.repair_rates, beta)
                turn_clusters(graph, pairs, chain, variables, count, schedule.cluster_rates, beta)
                if all_slots[0].longest > 0:
                    displace(graph, pairs, chain, all_slots[0], variables, count)
            if ladder.rungs == 1:
                ladder.counted[0] += 1
                continue
            ladder.energies[rung] = _energy(graph, pairs, chain, count)
            if rung == 0 and _all_hold(hard_rows[0], chain.states):
                ladder.counted[0] += 1
                for variable in range(count):
                    ladder.visits[chain.states[variable]] += 1
        _swap(ladder, chains[0].seed)
