"""A Markov chain over a graph's states, for annealing and for sampling."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from psllite._util.arrays import Floats, Ids, Indices, Mask, starts_of, sums
from psllite.discrete.elimination import seeds
from psllite.discrete.graph import HEAVY, Graph, largest_losses
from psllite.discrete.matching import matched_components
from psllite.discrete.native import GIBBS
from psllite.discrete.native.ladder import Ladder, Schedule, advance
from psllite.discrete.native.paths import Slots
from psllite.discrete.native.records import HUGE, Pairs, Walker
from psllite.discrete.native.repairs import STEP
from psllite.problem import Rows

# While a chain looks for states that keep the hard rows, a broken one costs from this to that.
PENALTIES = 0.25, 16.0
_NARROW = 16
_DEAREST = 2.0**30  # cost of a row that a sampler keeps whole
_HARD_BOND, _TIGHT_BOND = 32.0, 1.0
_CLUSTERS_IN_A_SWEEP, _CLUSTER_RATES = 8, (1 / 64, 1 / 2)
_BROKEN_ROW = 20.0  # what a hard row that is made soft costs, beyond what breaking it could gain
_PRICING_ROUNDS, _PRICING_WORK = 300, 1e7


class Moves:
    """What the chains of one graph share: its rows as they read them, and the moves that it needs.

    A soft row of two atoms is a cost for each, and a *coupling* for both. A chain keeps each
    state's sum of these, and so reads no such row. ``rows`` are the other factors. If
    ``softened``, the hard rows are heavy soft ones. ``sampling`` adds the moves of many variables
    that only β = 1 needs, and flattens the costs of states that are far too dear to occur.
    """

    def __init__(self, graph: Graph, *, sampling: bool, softened: bool = False) -> None:
        self.graph, states = graph, len(graph.variables)
        factors = _softened(graph) if softened else graph.factors
        is_pair = factors.widths == 2
        cap = _DEAREST if sampling else HUGE
        largest = np.minimum(np.abs(factors.weights) * largest_losses(factors), 100 * cap)
        coupled = is_pair & ~factors.hard & (largest < HEAVY)
        self.owners, self.pairs = _pairs(graph, factors.take(is_pair), coupled[is_pair])
        self.rows = factors.take(~coupled)
        self.record = graph.record_of(self.rows, self.rows.weights, cap)
        hard = graph.factors.take(graph.factors.hard & softened)
        self.softened_record = graph.record_of(hard, hard.weights)

        self.repair_rates, self.cluster_rates = self._repair_rates(), np.zeros(len(graph.sizes))
        if sampling:
            tied = graph.variables[self.owners[np.abs(self.pairs.bonds) >= _TIGHT_BOND]]
            sizes = np.diff(graph.component_starts)[graph.components[tied]]
            self.cluster_rates[tied] = np.clip(_CLUSTERS_IN_A_SWEEP / sizes, *_CLUSTER_RATES)
        self.slots, matched = _slots(graph, self.rows, wanted=sampling and not softened)
        self.repair_rates[matched], self.cluster_rates[matched] = -1, 0
        steps = 2 * np.bincount(self.rows.columns, minlength=states) + 4
        steps = np.add.reduceat(steps + np.diff(self.pairs.starts), graph.first[:-1])
        self._work = steps * (1 + matched + 3 * (self.repair_rates >= 0) + (self.cluster_rates > 0))
        self.component_work = np.add.reduceat(self._work, graph.component_starts[:-1])
        self.hot = 1 / sums(factors.columns, largest[factors.owners], states).max(initial=2.0)
        """A β at which the factors hold no variable back."""

    def work(self, variables: Indices) -> int:
        """About how many steps a sweep takes."""
        return int(self._work[variables].sum())

    def _repair_rates(self) -> Floats:
        """−1 where even an exchange is of no use. Wide rows make repairs dear, and so rare."""
        rows, variables = self.rows, self.graph.variables[self.rows.columns]
        widest = np.zeros(len(self.graph.sizes), np.int64)
        np.maximum.at(widest, variables, (rows.widths * rows.hard)[rows.owners])
        entries = np.bincount(variables, minlength=len(widest))
        rates = np.where(widest > 0, (entries + _NARROW) / np.maximum(widest, 1), -1.0)
        rates[variables[(rows.widths > 3)[rows.owners] & (widest[variables] == 0)]] = 0
        return rates


def _softened(graph: Graph) -> Rows:
    """A hard row's weight is such that its smallest step outweighs what any of its atoms gains."""
    factors, first = graph.factors, graph.first[:-1]
    steps = np.abs(factors.coefficients)
    pulls = np.abs(factors.weights)[factors.owners] * factors.losses(steps, factors.owners)
    gains = graph.cost_ranges()
    gains += np.maximum.reduceat(sums(factors.columns, pulls, factors.size), first)
    weights = factors.reduce(np.maximum, (_BROKEN_ROW + gains[graph.factor_variables]) / steps)
    return replace(
        factors,
        weights=np.where(factors.hard, weights, factors.weights),
        exponents=np.maximum(factors.exponents, 1),
        slack=np.full(len(factors), np.inf),
    )


def _pairs(graph: Graph, rows: Rows, coupled: Mask) -> tuple[Indices, Pairs]:
    """The first state of each pair, and the pairs. Rows not ``coupled`` only make bonds."""
    states = len(graph.variables)
    left, right = rows.coefficients.reshape(-1, 2).T
    excess = (rows.constants + shift for shift in (0, left, right, left + right))
    none, first, second, both = (_price(rows, each) for each in excess)
    alone = np.c_[first - none, second - none] * coupled[:, None]
    keys = rows.columns * states + rows.columns.reshape(-1, 2)[:, ::-1].ravel()
    keys, merged = np.unique(keys, return_inverse=True)
    products = (both - first - second + none)[rows.owners]
    owners, others = np.divmod(keys, states)
    apart = graph.variables[owners] != graph.variables[others]
    return owners, Pairs(
        alone=sums(rows.columns, alone.ravel(), states),
        starts=starts_of(np.bincount(owners, minlength=states)),
        others=others.astype(np.int32),
        couplings=sums(merged, products * coupled[rows.owners], len(keys)) * apart,
        bonds=sums(merged, products, len(keys)).clip(-HEAVY, HEAVY) * apart,
    )


def _price(rows: Rows, excess: Floats) -> Floats:
    broken = rows.distances(excess) > rows.slack
    return np.where(rows.hard, _HARD_BOND * broken, rows.weights * rows.losses(excess))


class Chain:
    """It starts at random. With several ``rungs`` it has a replica for each, as a ladder needs."""

    def __init__(self, moves: Moves, random: np.random.Generator, rungs: int = 1) -> None:
        self.moves, graph = moves, moves.graph
        variables, states = len(graph.sizes), len(graph.variables)
        self._walker = Walker(
            states=np.zeros((rungs, variables), np.int32),
            excess=np.zeros((rungs, len(moves.rows))),
            fields=np.zeros((rungs, states)),
            own_scale=np.ones(1),
            seed=seeds(random),
            soft=np.zeros(states),
            odds=np.zeros(states),
            totals=np.zeros(states),
            locks=np.zeros(variables, np.int64),
            goals=np.full(variables, -1, np.int32),
            path=np.zeros(STEP * (variables + 1), np.int32),
            stack=np.zeros(len(moves.rows.columns), np.int32),
            walks=np.zeros(1, np.int64),
            holders=np.zeros(len(moves.rows), np.int32),
        )
        self.ladder = Ladder(
            rungs=rungs,
            betas=np.ones(rungs),
            replicas=np.arange(rungs),
            energies=np.zeros(rungs),
            refusals=np.zeros(rungs),
            visits=np.zeros(states if rungs > 1 else 0),
            counted=np.zeros(1),
            parity=np.zeros(1, np.int64),
        )
        self.totals: Floats = self._walker.totals if rungs == 1 else self.ladder.visits
        """A plain chain adds up each state's conditional probability, and a ladder its visits."""
        self.place(graph.first[:-1] + random.integers(graph.sizes))

    @property
    def states(self) -> Ids:
        """Those of the coldest rung."""
        states: Ids = self._walker.states[self.ladder.replicas[0]]
        return states

    def place(self, states: Ids | Indices) -> None:
        """Put every replica in these states."""
        self._walker.states[:] = states
        self.refresh()

    def keeps_hard_rows(self) -> bool:
        """A plain chain always does."""
        return self.ladder.rungs == 1 or bool(self.moves.graph.energies(self.states) < np.inf)

    def is_flattened(self) -> Mask:
        """The components where a row now costs more than a sampler can weigh."""
        graph = self.moves.graph
        too_dear = graph.factors.costs(graph.indicator(self.states)) > _DEAREST
        return np.bincount(graph.factor_components[too_dear], minlength=graph.count) > 0

    def restart(self) -> None:
        """Forget what was counted, and stay in the same states."""
        self.totals[:] = self.ladder.counted[:] = self.ladder.refusals[:] = 0
        self.refresh()

    def refresh(self) -> None:
        """Add up the rows anew, since a sum that follows the moves drifts by its rounding."""
        moves, walker, pairs = self.moves, self._walker, self.moves.pairs
        for states, excess, fields in zip(walker.states, walker.excess, walker.fields, strict=True):
            on = moves.graph.indicator(states)
            excess[:] = moves.rows.excess(on)
            fields[:] = pairs.alone + sums(
                moves.owners, pairs.couplings * on[pairs.others], len(on)
            )

    def sweep(self, variables: Indices, sweeps: int, beta: float, penalty: float = HUGE) -> None:
        """At the inverse temperature β. Without a ``penalty``, hard rows hold before and after."""
        self.ladder.betas[0] = beta
        self._advance(variables, sweeps, True, penalty)
        self.ladder.betas[0] = 1

    def temper(self, variables: Indices, sweeps: int) -> None:
        """With only the factors at the ladder's temperatures, and each state's own cost whole."""
        self._advance(variables, sweeps, False, HUGE)

    def _advance(self, variables: Indices, sweeps: int, own_costs: bool, penalty: float) -> None:
        moves = self.moves
        rates = moves.repair_rates, moves.cluster_rates
        schedule = Schedule(variables, len(variables), sweeps, *rates, int(own_costs))
        records = moves.record, moves.softened_record, moves.pairs, moves.slots
        GIBBS.run(advance, *records, self._walker, self.ladder, schedule, penalty)


def _slots(graph: Graph, rows: Rows, *, wanted: bool) -> tuple[Slots, Mask]:
    """What `native.paths` needs, and which variables are in a matching.

    ``rows`` include all the hard factors.
    """
    states = len(graph.variables)
    components = graph.state_components
    matched = np.zeros(graph.count, bool)
    if wanted and rows.hard.any():
        matched = matched_components(graph)
        matched[components[np.bincount(rows.columns, minlength=states) > 1]] = False
    if not matched.any():
        return Slots(0, np.zeros(0, np.int64), *np.zeros((3, 0))), matched[graph.components]
    slots = np.full(states, -1)
    slots[rows.columns] = rows.owners
    slots[~matched[components]] = -1
    chances, prices = _balance(graph, slots, rows.equality)
    vacancy = np.where(np.append(rows.equality, False)[slots], -HUGE, prices)
    record = Slots(3 * len(graph.sizes), slots, chances * matched[components], prices, vacancy)
    return record, matched[graph.components]


def _balance(graph: Graph, slots: Indices, required: Mask) -> tuple[Floats, Floats]:
    """Prices at which each slot is drawn about once, by Sinkhorn's scaling. Any are valid."""
    prices, first = np.zeros(len(required) + 1), graph.first[:-1]
    for _ in range(int(np.clip(_PRICING_WORK / len(slots), 10, _PRICING_ROUNDS))):
        used = prices[slots]
        gains = used - graph.costs
        chances = np.exp(gains - np.maximum.reduceat(gains, first)[graph.variables])
        chances /= np.add.reduceat(chances, first)[graph.variables]
        demand = sums(slots + 1, chances, len(prices))[1:]
        empty = np.exp(np.where(required, -np.inf, prices[:-1]))
        prices[:-1] -= np.log(np.maximum(demand + empty, 1e-3))
    return chances, used
