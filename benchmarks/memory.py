"""The true peak of `infer` and `update` under the tightest limit that each accepts (Linux).

    python -m benchmarks.memory [SHAPE...]

All data is synthetic. Each figure comes from a new process, after a first solve that loads the
libraries.
"""

import ctypes
import sys
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.processes import call
from psllite import LimitError, Model, Store

Shape = tuple[str, dict[str, object], dict[str, object]]
"""Rules, observations and targets."""

_PRECISION = 1.02


class _AcceptedError(Exception):
    """Ends a call that has passed the estimate."""


def _pairs(nodes: int, count: int = 0) -> np.ndarray:
    """All pairs, or so many random ones."""
    if not count:
        return np.indices((nodes, nodes)).reshape(2, -1).T
    return np.unique(np.random.default_rng(0).integers(nodes, size=(count, 2)), axis=0)


def _noise(count: int) -> dict[int, float]:
    return dict(enumerate(np.random.default_rng(1).random(count).tolist()))


def _voter(power: str) -> Shape:
    rules = f"1: Link(A, B) & On(A) -> On(B) {power}  2: On(A) = Cue(A) {power}"
    return rules, {"Link": _pairs(10**5, 10**6), "Cue": _noise(10**5)}, {"On": range(10**5)}


SHAPES: dict[str, Callable[[], Shape]] = {
    "rows": lambda: ("1: On(A) + On(B) >= 1 ^2  1: !On(A) ^2", {}, {"On": range(2000)}),
    "atoms": lambda: ("1: Tie(A, B) = 0.5 ^2", {}, {"Tie": _pairs(1000)}),
    "linear-atoms": lambda: ("1: Tie(A, B) = 0.5  1: !Tie(A, B) ^2", {}, {"Tie": _pairs(700)}),
    "weight-table": lambda: (
        "1 [A, B] {('1', '2'): 3}: On(A) + On(B) >= 1 ^2",
        {},
        {"On": range(1000)},
    ),
    "factors": lambda: (
        "1 * Cue(A): On(A) + On(B) >= 1 ^2",
        {"Cue": _noise(1500)},
        {"On": range(1500)},
    ),
    "coefficients": lambda: (
        "1: Cue(A) * On(A) + On(B) >= 1 ^2",
        {"Cue": _noise(1000)},
        {"On": range(1000)},
    ),
    "voter-squared": partial(_voter, "^2"),
    "voter-linear": partial(_voter, ""),
    "sums": lambda: (
        "1: On(+A) >= 9 * On(B) + Cue(B) ^2",
        {"Cue": _noise(2000)},
        {"On": range(2000)},
    ),
    "groups": lambda: (
        "Tie(A, +B) = 1 .  1: Cue(B) -> Tie(B, B) ^2",
        {"Cue": _noise(700)},
        {"Tie": _pairs(700)},
    ),
    "hard": lambda: (
        "Tie(A, B) & Tie(B, C) -> Tie(A, C) .  1: Link(A, B) -> Tie(A, B) ^2  1: !Tie(A, B) ^2",
        {"Link": _pairs(130, 300)},
        {"Tie": _pairs(130)},
    ),
    "hub": lambda: (
        "1: In(A, G) & In(B, G) & On(A) -> On(B) ^2  1: On(A) = 0.5 ^2",
        {"In": [(n, 0 if n < 1700 else n) for n in range(60_000)]},
        {"On": range(60_000)},
    ),
    "background": lambda: (
        "1: Link(A, B) & Cue(A) -> On(B) ^2  1: !On(B) ^2",
        {"Link": _pairs(10**5, 2 * 10**6), "Cue": _noise(10**5)},
        {"On": range(5)},
    ),
    "update": lambda: ("1: On(A) + Cue(B) <= 1 ^2", {"Cue": _noise(10_000)}, {"On": [0]}),
}


def _job(shape: str) -> Callable[[float], Callable[..., object]]:
    """From a limit to the call that is measured."""
    warnings.simplefilter("ignore")
    rules, observed, targets = SHAPES[shape]()
    model, store = Model(rules), Store()
    for name, rows in observed.items():
        store.declare(name, 1 if name == "Cue" else 2)
        store.observe(name, rows)
    for name, rows in targets.items():
        store.declare(name, 1 if name == "On" else 2)
        store.target(name, rows)
    infer = partial(model.infer, store, unlisted="drop", lazy="never", max_iterations=150)
    if shape == "update":
        return lambda limit: partial(infer(memory_limit=limit).update, target={"On": range(300)})
    return lambda limit: partial(infer, memory_limit=limit)


def tightest(shape: str) -> float:
    def stop(*_: object) -> None:
        raise _AcceptedError

    job, low, high = _job(shape), 10e6, 2e9
    while high > _PRECISION * low:
        limit = (low * high) ** 0.5
        try:
            job(limit)(progress=stop)
        except LimitError:
            low = limit
        except _AcceptedError:
            high = limit
    return high


def peak(shape: str, limit: float) -> tuple[bool, int]:
    """Whether the call is refused, and the most bytes that it adds to the process."""
    first = Store()
    first.target("On", range(400))
    Model("1: On(A) + On(B) >= 1 ^2").infer(first)
    work = _job(shape)(limit)
    ctypes.CDLL(None).malloc_trim(0)  # or else memory that loading freed would hide some
    Path("/proc/self/clear_refs").write_text("5", "ascii")  # forget the peak so far
    before, refused = _status("VmRSS"), False
    try:
        work()
    except LimitError:
        refused = True
    return refused, _status("VmHWM") - before


def _status(field: str) -> int:
    lines = Path("/proc/self/status").read_text("ascii").splitlines()
    return 1024 * int(next(line for line in lines if line.startswith(field)).split()[1])


def main(shapes: list[str]) -> None:
    print("| Shape | Tightest limit, MB | Peak, MB | Share | Peak of a refusal at half, MB |")
    print("| --- | ---: | ---: | ---: | ---: |")
    for shape in shapes or SHAPES:
        limit = call("memory.tightest", shape)
        (refused, used), (_, wasted) = (call("memory.peak", shape, at) for at in (limit, limit / 2))
        assert not refused
        cells = (
            f"{limit / 1e6:.0f}",
            f"{used / 1e6:.0f}",
            f"{used / limit:.0%}",
            f"{wasted / 1e6:.0f}",
        )
        print(f"| {shape} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
