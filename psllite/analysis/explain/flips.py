"""The forces in a 0/1 answer: what each row would cost if an atom were flipped."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from psllite._util.arrays import Floats, Indices
from psllite.discrete.rows import Rows
from psllite.solvers import Block, Problem, Solution
from psllite.solvers.problem import Multipliers

_ROUNDING = 1e-12


def flip_forces(block: Block, numbers: Indices, values: Floats) -> tuple[Indices, Indices, Floats]:
    """For each entry of some rows: its row, its column, and the row's cost at 0 less that at 1.

    The force is infinite where the flip would break a hard row.
    """
    rows = Rows.of(Problem(len(values), (block.take(numbers),)))
    owners, signs = rows.owners, 1 - 2 * values[rows.columns]
    before = rows.excess(values)[owners]
    after = before + signs * rows.coefficients
    if block.hard:
        costs = np.where(rows.distances(after, owners) > rows.slack[owners], np.inf, 0.0)
    else:
        changes = rows.losses(after, owners) - rows.losses(before, owners)
        costs = rows.weights[owners] * changes * (np.abs(changes) > _ROUNDING)
    return numbers[owners], rows.columns, -signs * costs


def with_slopes(problem: Problem, solution: Solution) -> Solution:
    """With the slope of each violated row's cost as its multiplier: what an observation feels."""
    slopes = np.zeros(problem.rows)
    for block, own in zip(problem.blocks, problem.split(slopes), strict=True):
        if not block.hard:
            excess = block.product(solution.values) + block.constants
            signed = excess * (block.distances(solution.values) > _ROUNDING)
            own[:] = block.weights * (2 * signed if block.exponent == 2 else np.sign(signed))
    return replace(solution, multipliers=Multipliers(problem, slopes))
