"""Synthetic shapes that are hard for first-order solvers, against Clarabel and HiGHS.

python -m benchmarks.shapes [NAME...]       CPU seconds of solving alone, on the same matrix
python -m benchmarks.shapes --grid FOLDER   write the 300 × 300 grid, for `psllite infer`
"""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click
import numpy as np

from benchmarks.references import clarabel_on, highs_on, slack_form
from psllite import Model, Store
from psllite.solvers import solve

Shape = tuple[list[str], Store]
_GRID_RULES = [
    "1: On(A) = Seen(A)",
    "1: Link(A, B) & On(A) -> On(B)",
    "1: Link(A, B) & On(B) -> On(A)",
]


def _store(size: int, **observed: np.ndarray | dict[int, float]) -> Store:
    store = Store()
    store.target("On", range(size))
    for name, rows in observed.items():
        store.observe(name, rows)
    return store


def _noise(size: int) -> dict[int, float]:
    return dict(enumerate(np.random.default_rng(0).random(size).tolist()))


def chain(size: int, power: str = " ^2") -> Shape:
    """Noisy values in rising order, with a fixed sum."""
    rules = [
        f"1: On(A) = Seen(A){power}",
        "Link(A, B) & On(A) -> On(B) .",
        f"On(+A) = {0.4 * size} .",
    ]
    links = np.column_stack([np.arange(size - 1), np.arange(1, size)])
    return rules, _store(size, Link=links, Seen=_noise(size))


def far_weights(size: int, width: int = 2, power: str = "") -> Shape:
    """Implications on a random graph, weighted 0.001, 1 and 1000."""
    links = np.random.default_rng(0).integers(size, size=(3, size, width))
    seen, store, rules = list(_noise(size).items()), _store(size), []
    body = "(A, B) & On(A)" if width == 2 else "(A, C, B) & On(A) & On(C)"
    for i, weight in enumerate((0.001, 1, 1000)):
        store.observe(f"Link{i}", np.unique(links[i], axis=0))
        store.observe(f"Seen{i}", seen[i::3])
        rules += [
            f"{weight}: Link{i}{body} -> On(B){power}",
            f"{weight}: On(A) = Seen{i}(A){power}",
        ]
    return rules, store


def _image(side: int) -> tuple[np.ndarray, dict[int, float]]:
    cells = np.arange(side * side).reshape(side, side)
    ends = (cells[:, :-1], cells[:, 1:]), (cells[:-1], cells[1:])
    links = np.concatenate([np.column_stack([a.ravel(), b.ravel()]) for a, b in ends])
    y, x = np.indices(cells.shape) / side - 0.5
    image = 0.25 + 0.5 * (x**2 + y**2 < 0.1) + np.random.default_rng(0).normal(0, 0.2, x.shape)
    return links, dict(enumerate(image.clip(0, 1).ravel().tolist()))


def grid(size: int) -> Shape:
    """A noisy disc, smoothed by linear hinges between neighbours."""
    links, seen = _image(round(size**0.5))
    return _GRID_RULES, _store(len(seen), Link=links, Seen=seen)


SHAPES: dict[str, tuple[Callable[[int], Shape], int]] = {
    "chain": (chain, 500),
    "linear-chain": (partial(chain, power=""), 500),
    "far-weights": (far_weights, 200),
    "far-weights-3": (partial(far_weights, width=3), 200),
    "far-weights-squared": (partial(far_weights, power=" ^2"), 200),
    "grid": (grid, 900),
}


def _seconds(work: Callable[[], object]) -> str:
    began = time.process_time()
    work()
    return f"{time.process_time() - began:9.3f}"


def _write_grid(folder: Path) -> None:
    links, seen = _image(300)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.psl").write_text("\n".join(_GRID_RULES), "utf-8")
    np.savetxt(folder / "link.txt", links, "%d", "\t")
    np.savetxt(folder / "seen.txt", list(seen.items()), ["%d", "%.6f"], "\t")
    np.savetxt(folder / "on_targets.txt", list(seen), "%d")


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(SHAPES)))
@click.option("--grid", "folder", type=click.Path(file_okay=False, path_type=Path))
def main(names: tuple[str, ...], folder: Path | None) -> None:
    if folder:
        return _write_grid(folder)
    click.echo(f"{'shape':20}{'atoms':>7} {'method':9}{'psllite':>9}{'Clarabel':>9}{'HiGHS':>9}")
    for name in names or SHAPES:
        make, small = SHAPES[name]
        for size in (small, 10 * small):
            rules, store = make(size)
            potentials = Model(rules).ground(store)
            problem, form = potentials.problem, slack_form(potentials)
            solution = solve(problem)  # loads what is timed below
            assert solution.status == "optimal"
            peers = [clarabel_on] if form[0].count_nonzero() else [clarabel_on, highs_on]
            calls = [partial(solve, problem), *(partial(peer, form) for peer in peers)]
            click.echo(
                f"{name:20}{problem.size:7} {solution.solver:9}{''.join(map(_seconds, calls))}"
            )
    return None


if __name__ == "__main__":
    main()
