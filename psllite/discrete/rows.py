"""Rows over atoms that are 0 or 1, and what the hard ones force."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from psllite._util.arrays import Floats, Indices, Mask
from psllite.discrete.whole import in_whole_numbers
from psllite.problem import Problem, Rows

_MOST_PROPAGATED_ENTRIES = 3_000_000
_MOST_ROUNDS = 100
_GROUPING_ROUNDS = 4


def boolean_rows(problem: Problem) -> Rows:
    """The same rows in the same order, merged. Hard ones are in whole numbers, and so exact."""
    rows = Rows.of(problem).merged()
    return in_whole_numbers(rows, rows.hard) if rows.hard.any() else rows


def allow_one_atom(rows: Rows) -> Mask:
    """The hard rows that say "exactly one" or "at most one"."""
    step = rows.reduce(np.minimum, rows.coefficients)
    alike = step == rows.reduce(np.maximum, rows.coefficients)
    none, one, two = (rows.distances(rows.constants + n * step) <= rows.slack for n in range(3))
    return alike & one & ~two & (none != rows.equality)


def exclusive_groups(rows: Rows) -> Indices:
    """Hard rows that say "exactly one" or "at most one", and share no atom. Equalities go first."""
    numbers = np.flatnonzero(rows.hard & (rows.widths > 1))
    left = numbers[allow_one_atom(rows.take(numbers))]
    left = left[np.argsort(~rows.equality[left], kind="stable")]
    found, taken = [left[:0]], np.zeros(rows.size, bool)
    for _ in range(_GROUPING_ROUNDS):
        rivals, owner = rows.take(left), np.full(rows.size, len(left))
        np.minimum.at(owner, rivals.columns, rivals.owners)
        wins = rivals.reduce(np.logical_and, owner[rivals.columns] == rivals.owners)
        found.append(left[wins])
        taken[rivals.columns[wins[rivals.owners]]] = True
        left = left[~rivals.touching(taken)]
    return np.concatenate(found)


def leaning(values: Floats) -> Rows:
    """Rows that cost the total distance from these values, less that of plain rounding."""
    size, high = len(values), values > 0.5
    numbers, linear = np.arange(size), np.ones(size, np.int64)
    traits = np.abs(1 - 2 * values), linear, np.zeros(size, bool), np.full(size, np.inf)
    return Rows(size, numbers, numbers, 1 - 2.0 * high, high.astype(float), *traits)


def propagate(rows: Rows, fixed: Floats | None = None) -> Floats:
    """``fixed``, with the values that single hard rows force in turn. NaN is for a free atom.

    This only saves later work, so it gives up on a long chain of consequences.
    """
    fixed = np.full(rows.size, np.nan) if fixed is None else fixed.copy()
    rows, spent = rows.take(rows.hard).given(fixed), 0
    for number in range(_MOST_ROUNDS):
        spent += len(rows.columns)
        steps = np.abs(rows.coefficients)
        down = steps > (rows.slack - rows.lowest)[rows.owners]
        up = steps > np.where(rows.equality, rows.slack + rows.highest, np.inf)[rows.owners]
        if not (down.any() or up.any()) or (number > 2 and spent > _MOST_PROPAGATED_ENTRIES):
            break
        fixed[rows.columns[down]] = rows.coefficients[down] < 0
        fixed[rows.columns[up]] = rows.coefficients[up] > 0
        rows = rows.given(fixed)
        rows = rows.take(~rows.idle())
    return fixed


def presolve(rows: Rows, fixed: Floats | None = None) -> tuple[Rows, Floats]:
    """The rows that still matter once the forced atoms are fixed, and those atoms' values.

    The soft rows are now in whole numbers too, or a heavy one would charge for a sum's rounding.
    """
    fixed = propagate(rows, fixed)
    rows = in_whole_numbers(rows, ~rows.hard).given(fixed)
    idle = rows.idle()
    return rows.take(~idle) if idle.any() else rows, fixed


def merge_opposites(rows: Rows, fixed: Floats) -> tuple[Rows, Floats, Indices, Indices]:
    """Make one atom of two that have exactly one true. Also gives those kept, and those dropped.

    The rows get 1 − x for a dropped atom, which is fixed at 0. A pair written as ``Pair(A, B,
    'same')`` and ``Pair(A, B, 'other')`` would otherwise be a variable of its own, which hides the
    matching that it is part of from the grouping, and from the sampler's moves.
    """
    groups = exclusive_groups(rows)
    groups = groups[rows.equality[groups] & (rows.widths[groups] == 2)]
    kept, dropped = rows.take(groups).columns.reshape(-1, 2).T
    if not len(groups):
        return rows, fixed, kept, dropped
    uses = np.bincount(rows.columns[rows.hard[rows.owners]], minlength=rows.size)
    swap = uses[dropped] > uses[kept]
    kept, dropped = np.where(swap, dropped, kept), np.where(swap, kept, dropped)
    places, is_dropped, fixed = np.arange(rows.size), np.zeros(rows.size), fixed.copy()
    places[dropped], is_dropped[dropped], fixed[dropped] = kept, 1, 0
    coefficients = rows.coefficients * (1 - 2 * is_dropped[rows.columns])
    rows = replace(rows, coefficients=coefficients, constants=rows.excess(is_dropped))
    rows = rows.renumbered(places, rows.size)
    return rows.take(~rows.idle()), fixed, kept, dropped
