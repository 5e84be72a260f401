"""The relations that rule files are grounded against, computed from the history."""

from collections.abc import Collection, Sequence

import numpy as np

from psllite._util.arrays import Floats, Mask
from psllite.experts.history import atoms, relations
from psllite.experts.history.candidates import SILENT, UNASKED, Candidates
from psllite.experts.history.dependencies import (
    Dependency,
    dependencies,
    nearest,
    origin_forecast,
    sequel_forecast,
)
from psllite.experts.history.window import History
from psllite.store import Partition, Store

_MD1_MEASURES = ("joint", "independence")
_NEEDS = {
    "MD1": ["MD1"],
    "MD1DENSITY": ["MD1"],
    "AGREE": ["Agree"],
    "MD2": ["MD2"],
    "MD2DENSITY": ["MD2"],
    "MD3": ["MD3"],
    "MD3DENSITY": ["MD3"],
    "PRECISION": ["action"],
    "PRECISIONDENSITY": ["action"],
    "FORECAST": ["MD3"],
    "ACTIONFORECAST": ["action"],
    "ORIGINFORECAST": ["MD3", "origin"],
    "SEQUELFORECAST": ["MD3", "MD2"],
}
NEIGHBOURS = 5


def write(
    store: Store,
    history: History,
    rows: Candidates,
    wanted: Collection[str],
    neighbours: int = NEIGHBOURS,
) -> None:
    """Add the ``wanted`` relations for these rows, and the targets W and Q with their truth.

    The targets of W are listed expert by expert, and those of Q as `proposed` gives them.
    """
    experts, names = history.experts, relations.names_of(history, rows)
    axes = [experts, names]
    everyone = np.ones(rows.actions.T.shape)
    atoms.add_array(store, "W", axes, everyone, partition=Partition.TARGET)
    atoms.add_array(store, "W", axes, rows.worth.T, partition=Partition.TRUTH)
    if "Q" in wanted:
        listed, rewards = proposed(rows)
        pairs = [(names[row], rows.labels[row][at]) for row, at in np.argwhere(listed).tolist()]
        atoms.add_rows(store, "Q", ((*pair, 1.0) for pair in pairs), Partition.TARGET)
        known = zip(pairs, rewards[listed].tolist(), strict=True)
        truth = ((*pair, value) for pair, value in known if not np.isnan(value))
        atoms.add_rows(store, "Q", truth, Partition.TRUTH)
    if "ASKED" in wanted:
        atoms.add_array(store, "Asked", axes, everyone, rows.actions.T != UNASKED)
    if "SILENT" in wanted:
        atoms.add_array(store, "Silent", axes, everyone, rows.actions.T == SILENT)
    if "PROPOSED" in wanted:
        atoms.add_rows(store, "Proposed", relations.proposals(history, rows, names, SILENT))
    for measure in _MD1_MEASURES if "MEASURE" in wanted else ():
        store.set("Measure", measure)
    if "SIMILAR" in wanted and len(history):
        _write_neighbours(store, history, rows, names, neighbours)
    _write_dependencies(store, history, rows, names, wanted)


def proposed(rows: Candidates) -> tuple[Mask, Floats]:
    """(rows, actions): which were proposed, silence aside, and their rewards or else worth."""
    listed = np.zeros((len(rows), rows.actions.max(initial=0) + 1), dtype=bool)
    rewards = np.full(listed.shape, np.nan)
    row, expert = np.nonzero(rows.actions > SILENT)
    listed[row, rows.actions[row, expert]] = True
    earned = np.where(np.isnan(rows.rewards), rows.worth, rows.rewards)
    rewards[row, rows.actions[row, expert]] = earned[row, expert]
    return listed, rewards


def _write_neighbours(
    store: Store, history: History, rows: Candidates, names: Sequence[str], neighbours: int
) -> None:
    """Similar(D1, D2, K) from past candidates, whose W is observed: it is what they were worth.

    They go by ``past:`` names, since in training the same candidates are also targets.
    """
    found = [
        nearest(history, rows, number, neighbours) for number in range(1, len(history.kernels))
    ]
    if not found:
        return
    own, past, kappa = (np.concatenate(column) for column in zip(*found, strict=True))
    kernels = np.repeat(np.arange(len(found)), [len(part[0]) for part in found])
    used, codes = np.unique(past, return_inverse=True)
    earlier = history.rows[used]
    aliases = [f"past:{name}" for name in relations.names_of(history, earlier)]
    labels = [kernel.name for kernel in history.kernels[1:]]
    atoms.add(store, "Similar", [(aliases, codes), (names, own), (labels, kernels)], kappa)
    axes, worth = [history.experts, aliases], earlier.worth.T
    atoms.add_array(store, "W", axes, worth)
    atoms.add_array(store, "Rewarded", axes, np.ones(worth.shape), ~np.isnan(worth))


def _write_dependencies(
    store: Store, history: History, rows: Candidates, names: Sequence[str], wanted: Collection[str]
) -> None:
    measures = {measure for name in wanted for measure in _NEEDS.get(name, ())}
    densities = any(name.endswith("DENSITY") for name in wanted)
    found = dependencies(history, rows, measures, densities=densities)
    kernels, experts = [kernel.name for kernel in history.kernels], history.experts

    def add(name: str, values: Floats, listed: Mask | None, *axes: Sequence[str]) -> None:
        """From (rows, kernels, experts...[, measure]) to (experts..., D, K[, M])."""
        if name.upper() not in wanted:
            return
        extra = [_MD1_MEASURES] if name == "MD1" else []
        order = [*range(2, 2 + len(axes)), 0, 1, *range(2 + len(axes), values.ndim)]
        cells = np.broadcast_to(True if listed is None else listed, values.shape).transpose(order)
        atoms.add_array(
            store, name, [*axes, names, kernels, *extra], values.transpose(order), cells
        )

    def add_with_density(name: str, part: Dependency, *axes: Sequence[str]) -> None:
        add(name, part.mean, part.mass > 0, *axes)
        if densities:
            add(f"{name}Density", part.density, part.mass > 0, *axes)

    others = ~np.eye(len(experts), dtype=bool)
    if pair := found.get("MD1"):
        listed = (pair.mass > 0) & others[..., None]
        add("MD1", pair.mean, listed, experts, experts)
        if densities:
            add("MD1Density", pair.density[..., 0], listed[..., 0], experts, experts)
    if agree := found.get("Agree"):
        add("Agree", agree.mean, (agree.mass > 0) & others, experts, experts)
    if "MD2" in found and history.following:
        add_with_density("MD2", found["MD2"], experts, history.following)
        if "MD3" in found:
            add("SequelForecast", sequel_forecast(found), None, experts)
    if "MD3" in found:
        add_with_density("MD3", found["MD3"], experts)
        add("Forecast", found["MD3"].forecast(), None, experts)
    if "origin" in found and history.previous:
        add("OriginForecast", origin_forecast(found, rows)[0], None, experts)
    if action := found.get("action"):
        add_with_density("Precision", action.over(1), experts)
        forecasts, given = action.forecast(), rows.actions[:, None, :]
        own = np.where(given > SILENT, forecasts[:, :, 1], forecasts[:, :, 0])
        add("ActionForecast", own, given != UNASKED, experts)
