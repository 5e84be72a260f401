"""Where the history says little, and which single expert to follow there."""

import numpy as np

from psllite._util.arrays import Floats, Indices
from psllite.experts.history.candidates import SILENT, UNASKED, Candidates
from psllite.experts.history.dependencies import dependencies
from psllite.experts.history.window import History


def fallbacks(history: History, rows: Candidates, f1: bool) -> Indices:
    """For each row, the best expert who answered if it is not covered; else −1.

    It is not, if no kernel on states finds a neighbour, or no kernel on candidates does.
    """
    mass = dependencies(history, rows, ["MD3"])["MD3"].mass[:, 1:].sum(axis=2)
    applies = np.vectorize(lambda one: one is not None, otypes=[bool])(rows.features[:, 1:])
    on_state = np.array([kernel.on == "state" for kernel in history.kernels[1:]], dtype=bool)
    uncovered = np.zeros(len(rows), dtype=bool)
    for kind in on_state, ~on_state:
        uncovered |= applies[:, kind].any(axis=1) & ~mass[:, kind].any(axis=1)
    asked = rows.actions != UNASKED
    best = np.where(asked, _merits(history.rows, f1), -1.0).argmax(axis=1)
    return np.where(uncovered & asked.any(axis=1) & bool(len(history)), best, -1)


def _merits(past: Candidates, f1: bool) -> Floats:
    """Each expert's mean worth, or its F1 where silence is wrong if there is something to find."""
    known, worth = ~np.isnan(past.worth), np.nan_to_num(past.worth)
    if not f1:
        return (worth.sum(axis=0) + 1) / (known.sum(axis=0) + 2)
    spoke, to_find = known & (past.actions > SILENT), np.nan_to_num(1 - past.outcomes[:, 1])
    return 2 * (worth * spoke).sum(axis=0) / (spoke.sum(axis=0) + to_find @ known + 1)
