"""What works beside HiGHS on a component that it does not solve at once.

Prices (for a plan), annealing and regions take turns, and the one that found the best answer gets
the most. Elimination is tried once, with larger tables than it is worth at first.
"""

from __future__ import annotations

import math
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import count

import numpy as np

from psllite._util.arrays import Floats
from psllite.discrete.annealing import Annealer
from psllite.discrete.elimination import MOST_BYTES, Elimination, affordable_cells
from psllite.discrete.graph import Graph
from psllite.discrete.limits import Background, share_of
from psllite.discrete.plans.prices import improve_plan
from psllite.discrete.proof import Best, Effort, prove
from psllite.discrete.regions import improve_regions
from psllite.discrete.rows import leaning
from psllite.problem import Deadline

_HEAD_START = 0.5  # seconds for HiGHS alone, so that quick decisions repeat exactly
_UNLIMITED_SECONDS = 60.0  # of help, without a time limit
_RESTART_SECONDS = 3.0  # until HiGHS starts again, if there is a better answer than its own
_MEMORY_SHARE = 0.3
_FIRST_ANNEALING = 0.02  # seconds
_LEADER, _PRICES = 5, 4  # times the usual share of the time


def prove_with_help(best: Best, effort: Effort, seed: int, start: Floats | None) -> None:
    """`prove`, while other methods offer answers and bounds."""
    is_timed = effort.share.left < math.inf
    seconds = effort.share.left if is_timed else _UNLIMITED_SECONDS
    memory, wait = _MEMORY_SHARE * effort.memory, Deadline(_RESTART_SECONDS)

    def assist(deadline: Deadline) -> None:
        _assist(best, Effort(effort.tolerance, deadline, deadline, memory), seed, start)

    def waiting() -> bool:
        effort.waiting()
        return background.is_done() and best.is_within(effort.tolerance)

    def restart() -> bool:
        nonlocal wait
        if not wait.passed:
            return False
        wait = Deadline(None if is_timed else 10 * _UNLIMITED_SECONDS)
        return best.solver != "highs"

    with Background(assist, seconds, delay=min(_HEAD_START, seconds / 50)) as background:
        prove(
            best, replace(effort, memory=effort.memory - memory, waiting=waiting, restart=restart)
        )
        while is_timed and not (background.passed or best.is_within(effort.tolerance)):
            if background.is_done(patience=0.02):
                break
            effort.waiting()


def _assist(best: Best, effort: Effort, seed: int, start: Floats | None) -> None:
    if start is not None and best.rows.broken(start.round()).any():
        mended = Best(best.rows.take(best.rows.hard).joined(leaning(start)))
        prove(mended, replace(effort, share=share_of(effort.deadline, 0.2)))
        best.offer(mended.values, "start")
    random = np.random.default_rng(seed)
    graph = Graph(best.rows)
    methods = {
        "annealing": _anneal(best, graph, effort.deadline, seed),
        "prices": improve_plan(best, effort, random),
        "elimination": _eliminate(best, graph, effort),
        "regions": improve_regions(best, effort, random),
    }
    # The last two wait until the first have had a little time.
    spent = dict.fromkeys(methods, 0.0) | {"elimination": 0.1, "regions": 0.1}
    while spent and not (effort.deadline.passed or best.is_within(effort.tolerance)):
        name, began = min(spent, key=spent.__getitem__), time.monotonic()
        if next(methods[name], StopIteration) is StopIteration:
            del spent[name]
        else:
            share = (_LEADER if best.solver == name else 1) * (_PRICES if name == "prices" else 1)
            spent[name] += (time.monotonic() - began) / share


def _anneal(best: Best, graph: Graph, deadline: Deadline, seed: int) -> Iterator[None]:
    """Each run is longer than the last."""
    annealer = Annealer(graph, np.ones(graph.count, bool), seed, deadline)
    for number in count():
        seconds = min(_FIRST_ANNEALING * 2 ** min(number, 20), deadline.left / 2)
        best.offer(annealer.run(seconds), "annealing")
        yield


def _eliminate(best: Best, graph: Graph, effort: Effort) -> Iterator[None]:
    cells = affordable_cells(effort.deadline)
    memory, ordering = min(effort.memory, MOST_BYTES), share_of(effort.deadline, 0.2)
    elimination = Elimination(graph, 1, 0, dear=cells, memory=memory, deadline=ordering)
    if elimination.solved.all():
        states, energies = elimination.minimise(effort.deadline)
        if elimination.solved.all():
            values = graph.values_in(states)
            best.offer(values, "elimination")
            best.raise_bound(math.inf if np.isinf(energies).any() else best.rows.cost(values))
    yield
