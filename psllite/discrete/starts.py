"""Where chains start: as far apart as can be, so that they disagree if they cannot mix."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from psllite._util.arrays import Floats, Indices, Mask, sums
from psllite.compiled.threads import run_all, thread_count
from psllite.discrete.chain import PENALTIES, Chain, Moves
from psllite.discrete.graph import Graph
from psllite.discrete.limits import Background, share_of
from psllite.discrete.rows import leaning
from psllite.discrete.sampling import Estimate, Sampler
from psllite.discrete.search import search
from psllite.errors import GroundingError, LimitError
from psllite.problem import Deadline, Status

_NO_STATE = "the hard rules cannot all hold with each target 0 or 1"
CHAINS = 8  # whatever the cores, so that a seed gives one answer
_ALL_FALSE, _ALL_TRUE, _BY_OWN_COSTS = 0, 1, (2, 3)
_WARM_UP = 40
_NEGLIGIBLE, _SWING = 15.0, 5.0  # in log-odds; and as many more for the root of the entropy
_SECONDS, _GAP = 1.0, 0.01  # of the search for the cheapest state
_UNSEEN = 0.01  # a state's estimated probability
_LOOKS, _SWEEPS = 10, 20  # at the new chain, and between two of them


class NoStateError(GroundingError):
    """No states that keep the hard rows were found; ``proved`` if there are none."""

    def __init__(self, proved: bool) -> None:
        super().__init__(_NO_STATE if proved else "no sample was found in time")
        self.status = Status.INFEASIBLE if proved else Status.TIME_LIMIT


def scattered_chains(
    moves: Moves, wanted: Mask, random: np.random.Generator, deadline: Deadline
) -> list[Chain]:
    """Chains that keep the hard rows of the ``wanted`` components.

    One settles from all false and one from all true. Two start from each variable's own costs, and
    let the factors in slowly. The others cool from random states.
    """
    graph, hurry = moves.graph, share_of(deadline, 0.3)
    variables, has_hard = graph.members(wanted), graph.factors.hard.any()
    soft = Moves(graph, sampling=False, softened=True) if has_hard else moves
    chains = [Chain(soft if n <= max(_BY_OWN_COSTS) else moves, random) for n in range(CHAINS)]
    chains[_ALL_FALSE].place(graph.first[:-1])
    chains[_ALL_TRUE].place(graph.first[1:] - 1)
    orders = [random.permutation(variables) for _ in chains]

    def warm_up(number: int) -> None:
        chain, order = chains[number], orders[number]
        for done in np.linspace(0, 1, _WARM_UP):
            if hurry.passed:
                break
            if number in (_ALL_FALSE, _ALL_TRUE):
                chain.sweep(order, 1, 1.0)
            elif number in _BY_OWN_COSTS:
                chain.ladder.betas[0] = soft.hot ** (1 - done)
                chain.temper(order, 1)
            elif has_hard:
                low, high = PENALTIES
                chain.sweep(variables, 1, 0.2 + 0.8 * done, low * (high / low) ** done)
            else:
                chain.sweep(variables, 1, 0.2 + 0.8 * done)
        chain.ladder.betas[0] = 1  # also if it was hurried

    run_all(warm_up, CHAINS, thread_count())
    if has_hard:
        for number, warm in enumerate(chains):
            chains[number] = Chain(moves, random)
            chains[number].place(warm.states)
            _mend(chains[number], wanted, random, deadline)
    for number in () if hurry.passed else (_ALL_FALSE, _ALL_TRUE, *_BY_OWN_COSTS):
        _leave_traps(chains[number], chains[-1 - number], wanted)
    return chains


def _leave_traps(chain: Chain, other: Chain, wanted: Mask) -> None:
    """Take the other's states where this chain is in a mode that is far too dear to matter.

    All true is one under transitivity, and no chain leaves it. A mode weighs at most exp(entropy −
    cost), and its entropy is at most the sum of its atoms'. The random starts are never moved:
    chains that all took the cheapest one's states would agree for no reason.
    """
    graph = chain.moves.graph
    chain.restart()
    chain.temper(graph.members(wanted), _WARM_UP // 2)
    p = (chain.totals / chain.ladder.counted).clip(1e-12, 1 - 1e-12)
    entropies = -(p * np.log(p) + (1 - p) * np.log(1 - p)) * graph.has_atom
    entropy = sums(graph.state_components, entropies, graph.count)
    least = graph.energies(other.states) + entropy + _NEGLIGIBLE + _SWING * np.sqrt(entropy)
    trapped = wanted & (graph.energies(chain.states) > least)
    chain.place(np.where(trapped[graph.components], other.states, chain.states))


def _mend(chain: Chain, wanted: Mask, random: np.random.Generator, deadline: Deadline) -> None:
    graph = chain.moves.graph
    for penalty in (4.0, 8.0, 100.0, None):
        broken = graph.broken(chain.states) & wanted
        if not broken.any():
            return
        variables = graph.members(broken)
        if penalty and not deadline.passed:
            chain.sweep(variables, 5, 0.0, penalty)
    chain.states[variables] = any_states(graph, broken, random, deadline)[variables]
    chain.refresh()


def any_states(
    graph: Graph, components: Mask, random: np.random.Generator, deadline: Deadline
) -> Indices:
    """States that keep the components' hard rows, or else `NoStateError`.

    They have random costs, so that chains which cannot move do not agree by starting alike.
    """
    rows, atoms = graph.rows, graph.atoms_of(components)
    rows = rows.take(rows.hard & rows.touching(atoms)).joined(leaning(random.random(rows.size)))
    found = search(rows, 1.0, share_of(deadline, 0.5), None)
    if found.objective == np.inf:
        raise NoStateError(proved=found.status is Status.INFEASIBLE)
    return graph.states_with(np.flatnonzero(atoms & (found.values > 0)))


def checked_estimate(
    sampler: Sampler, tolerance: float, deadline: Deadline, memory: float
) -> Estimate:
    """Chains that agree may all have missed a narrow mode, so one more starts at the least cost.

    Such a mode can only outweigh a broad one by costing far less. If the new chain stays where no
    other went, it joins them for a new run. The search for its state goes on while they run. It is
    timed, but changes the answer only where it shows a missed mode.
    """
    graph = sampler.graph
    atoms, rows = graph.cut(np.flatnonzero(sampler.wanted))
    cheapest: list[Floats] = []

    def seek(own_deadline: Deadline) -> None:
        with suppress(LimitError):
            found = search(rows, _GAP, own_deadline, None, memory=memory)
            cheapest.extend([found.values] if found.objective < np.inf else [])

    with Background(seek, min(_SECONDS, deadline.left / 2)) as background:
        estimate = sampler.estimate(tolerance, deadline)
        background.is_done(patience=background.left)
    if not cheapest:
        return estimate
    chain = Chain(sampler.chains[0].moves, np.random.default_rng(0))
    chain.place(graph.states_with(atoms[cheapest[0] > 0]))
    variables, first = sampler.variables, chain.states.copy()
    # A lone atom's state of being false has no count of its own.
    true = estimate.probabilities * graph.has_atom
    false = 1 - np.add.reduceat(true, graph.first[:-1])
    chances = np.where(graph.has_atom[first], true[first], false)
    stuck = variables[chances[variables] < _UNSEEN]
    for _ in range(_LOOKS):
        if not len(stuck):
            return estimate
        if not deadline.passed:
            chain.temper(variables, _SWEEPS)
        stuck = stuck[chain.states[stuck] == first[stuck]]
    sampler.chains[-1] = chain
    return sampler.estimate(tolerance, deadline)
