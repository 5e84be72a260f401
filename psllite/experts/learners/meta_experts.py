"""Meta-dependencies laid out as hedge's meta-experts: (candidates, E, meta-experts)."""

from collections.abc import Sequence

import numpy as np

from psllite._util.arrays import Floats, Mask
from psllite.experts.history.candidates import Candidates
from psllite.experts.history.dependencies import (
    bonus,
    dependencies,
    origin_forecast,
    sequel_forecast,
)
from psllite.experts.history.window import History

_RECENT = 200  # candidates that the short-memory meta-experts look back


def _by_expert(parts: Sequence[Floats]) -> Floats:
    """Arrays of (candidates, kernels, E, ...) as one of (candidates, E, meta-experts)."""
    turned = [np.moveaxis(part, 2, 1) for part in parts]
    flat = [part.reshape(*part.shape[:2], int(np.prod(part.shape[2:]))) for part in turned]
    return np.concatenate(flat, axis=-1)


def published(history: History, rows: Candidates) -> tuple[Floats, Floats, Mask]:
    """MD and ψ of every meta-dependency. No expert has one with itself."""
    found = dependencies(history, rows, ["MD3", "MD2", "MD1", "Agree"], densities=True)
    present = {name: np.ones((1, *part.mass.shape[1:])) for name, part in found.items()}
    experts = np.arange(len(history.experts))
    for name in "MD1", "Agree":
        present[name][:, :, experts, experts] = 0
    exists = _by_expert(list(present.values()))[0] > 0
    means = _by_expert([part.mean for part in found.values()])
    return means, _by_expert([part.density for part in found.values()]) * exists, exists


def forecasts(history: History, rows: Candidates) -> tuple[dict[str, Floats], Floats]:
    """The meta-experts' forecasts before asking and for each kind of action, and the bonus."""
    measures = ["MD3", *["origin"] * bool(history.previous), *["MD2"] * bool(history.following)]
    found = dependencies(history, rows, [*measures, "action"])
    recent = dependencies(history, rows, measures, last=_RECENT)
    parts = []
    for span in found, recent:
        parts.append(span["MD3"].forecast())
        if history.previous:
            parts.append(origin_forecast(span, rows)[0])
        if history.following:
            parts.append(sequel_forecast(span))
    by_action = found["action"].forecast()
    memo = {
        "before": _by_expert(parts),
        "silent": _by_expert([by_action[:, :, 0]]),
        "spoke": _by_expert([by_action[:, :, 1]]),
    }
    # The bonus follows the recent record, so that an expert that was once poor is tried again.
    return memo, bonus(recent, rows)


def labels(history: History, rung: str) -> tuple[list[tuple[str, str]], Mask]:
    """The (meta-dependency, kernel) of each of a rung's meta-experts, and which experts have it."""
    kernels, experts = [kernel.name for kernel in history.kernels], len(history.experts)
    if rung == "plain":
        return [("MD3", kernels[0])], np.ones((experts, 1), dtype=bool)
    if rung == "forecast":
        names = [
            "MD3",
            *["MD2 origin"] * bool(history.previous),
            *["MD2"] * bool(history.following),
        ]
        names += [f"{name} recent" for name in names]
        listed = [(name, kernel) for name in names for kernel in kernels]
        return listed, np.ones((experts, len(listed)), dtype=bool)
    groups = [
        ["MD3"],
        ["MD2"] * len(history.following),
        ["MD1 joint", "MD1 independence"] * experts,
        ["Agree"] * experts,
    ]
    listed = [(name, kernel) for group in groups for kernel in kernels for name in group]
    return listed, published(history, history.blank(0))[2]
