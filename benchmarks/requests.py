"""Small requests against a large background, and small edits of a large result.

    python -m benchmarks.requests

All data is synthetic. Figures are median CPU milliseconds of a process that is already warm.
"""

import statistics
import time
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from itertools import product

import numpy as np

from psllite import Model, Store

_TRIALS = 11
_RISK = "1: Friend(A, B) & Smokes(A) -> Risk(B) ^2  1: !Risk(B) ^2"
_SPREAD = "1: Friend(A, B) & Smokes(A) -> Smokes(B) ^2  1: !Smokes(B) ^2"


def _milliseconds(calls: Iterable[Callable[[], object]]) -> list[float]:
    found = []
    for work in calls:
        began = time.process_time()
        work()
        found.append(1000 * (time.process_time() - began))
    return found


def _graph(nodes: int, count: int, component: int) -> np.ndarray:
    """Random edges, none of which leaves its group of ``component`` nodes."""
    random = np.random.default_rng(0)
    first, step = random.integers(nodes, size=count), random.integers(1, component, size=count)
    second = first - first % component + (first + step) % component
    return np.unique(np.column_stack([first, second]), axis=0)


def _observing(**tables: object) -> Store:
    store = Store()
    for name, rows in tables.items():
        store.declare(name, 2 if name == "Friend" else 1)
        store.observe(name, rows)
    return store


def request(size: int, shape: str) -> tuple[float, float]:
    """Five targets against a background of ``size`` edges, and against only the rows they reach."""
    nodes = size // 10
    edges, values = _graph(nodes, size, nodes), np.random.default_rng(1).random(nodes)
    asked = np.arange(5 * _TRIALS).reshape(-1, 5)
    known = np.arange(asked.size if shape == "same predicate" else 0, nodes)
    model, name = (
        (Model(_SPREAD), "Smokes") if shape == "same predicate" else (Model(_RISK), "Risk")
    )

    def ask(background: Store, people: np.ndarray) -> None:
        store = background.copy()
        store.target(name, people)
        if shape == "new edges":
            store.observe("Friend", [("newcomer", person) for person in people.tolist()])
        assert model.infer(store, unlisted="drop").status == "optimal"

    def cut(people: np.ndarray) -> Store:
        near = edges[np.isin(edges[:, 1], people)]
        smokers = np.intersect1d(near[:, 0], known)
        return _observing(Friend=near, Smokes=np.column_stack([smokers, values[smokers]]))

    whole = _observing(Friend=edges, Smokes=np.column_stack([known, values[known]]))
    trials = [partial(ask, store, people) for people in asked for store in (whole, cut(people))]
    found = _milliseconds(trials)
    return statistics.median(found[::2]), statistics.median(found[1::2])


EDITS: dict[str, Callable[[int, list[int]], dict]] = {
    "a node's value": lambda node, _: {"observe": {"Cue": [(node, 0.123)]}},
    "an edge's value": lambda _, edge: {"observe": {"Friend": [(*edge, 0.5)]}},
    "a new edge": lambda node, _: {"observe": {"Friend": [(node, node + 20)]}},
    "a removed edge": lambda _, edge: {"remove": {"Friend": [tuple(edge)]}},
    "an observed target": lambda node, _: {"observe": {"Smokes": [(node, 1.0)]}},
}


def edits(power: str) -> None:
    """A million ground rules in components of 20 targets."""
    nodes = 200_000
    edges, values = _graph(nodes, 870_000, 20), np.random.default_rng(1).random(nodes)
    model = Model(f"1: Friend(A, B) & Smokes(A) -> Smokes(B) {power}  2: Smokes(A) = Cue(A) ^2")

    def fresh() -> Store:
        store = _observing(Friend=edges, Cue=np.column_stack([np.arange(nodes), values]))
        store.target("Smokes", np.arange(nodes))
        return store

    whole = statistics.median(_milliseconds([partial(model.infer, fresh()) for _ in range(3)]))
    chosen = edges[1000 : len(edges) // 2 : len(edges) // (2 * _TRIALS)].tolist()
    for name, edit in EDITS.items():
        result = model.infer(fresh())
        found = _milliseconds([partial(result.update, **edit(edge[0], edge)) for edge in chosen])
        median = statistics.median(found)
        cells = [f"{number:.1f}" for number in (whole, found[0], found[1], median, whole / median)]
        print(f"| {power or 'linear'} | {name} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    warnings.simplefilter("ignore")
    print("| Request | Edges | Whole store | Cut by hand | Ratio |\n| --- |" + " ---: |" * 4)
    for shape, size in product(("new targets", "same predicate", "new edges"), (10**5, 10**6)):
        whole, cut = request(size, shape)
        print(f"| {shape} | {size:,} | {whole:.1f} | {cut:.1f} | {whole / cut:.1f} |", flush=True)
    print("\n| Hinges | Edit | Fresh | First | Second | Median | Times faster |")
    print("| --- | --- |" + " ---: |" * 5)
    for power in ("^2", ""):
        edits(power)


if __name__ == "__main__":
    main()
