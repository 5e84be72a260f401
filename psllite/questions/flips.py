"""The forces in a 0/1 answer: what each row would cost if one atom were flipped."""

from __future__ import annotations

from collections.abc import Iterator
from typing import ClassVar, Literal

import numpy as np

from psllite._util.arrays import Floats, Mask
from psllite.discrete.rows import boolean_rows
from psllite.problem import Block, Problem, Rows
from psllite.questions.base import Entries

_ROUNDING = 1e-12  # as a share of a coefficient, so that the data's units do not matter


class Flips:
    """`Influences` that are a row's cost with the atom at 0, less its cost with the atom at 1."""

    kind: ClassVar[Literal["slope", "flip", "odds"]] = "flip"

    def __init__(self, problem: Problem, values: Floats) -> None:
        self._problem, self._values = problem, values

    def on(self, wanted: Mask) -> Iterator[Entries]:
        for block in self._problem.blocks:
            numbers = np.unique(block.entries_of(wanted)[0])
            rows = boolean_rows(Problem(len(wanted), (block.take(numbers),)))
            forces = flip_forces(rows, self._values)
            keep = wanted[rows.columns] & (forces != 0)
            yield Entries(numbers[rows.owners[keep]], rows.columns[keep], forces[keep])

    def slopes(self) -> Iterator[Floats]:
        return (slopes_at(block, self._values) for block in self._problem.blocks)


def flip_forces(rows: Rows, values: Floats) -> Floats:
    """For each entry, its row's cost at 0 less that at 1; infinite where a hard row breaks."""
    owners, signs = rows.owners, 1 - 2 * values[rows.columns]
    before = rows.excess(values)[owners]
    after = before + signs * rows.coefficients
    changes = rows.losses(after, owners) - rows.losses(before, owners)
    noise = _ROUNDING * np.minimum(np.abs(rows.coefficients), 1.0) ** rows.exponents[owners]
    costs = rows.weights[owners] * np.where(np.abs(changes) > noise, changes, 0.0)
    costs[rows.distances(after, owners) > rows.slack[owners]] = np.inf
    return -signs * costs


def slopes_at(block: Block, values: Floats) -> Floats:
    """The slope of each violated row's cost, which is what an observation in it feels."""
    if block.hard:
        return np.zeros(len(block))
    excess = block.product(values) + block.constants
    noise = _ROUNDING * min(np.abs(block.coefficients).max(initial=0.0), 1.0)
    excess[block.distances(values) <= noise] = 0.0
    return block.weights * (2 * excess if block.exponent == 2 else np.sign(excess))
