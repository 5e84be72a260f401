"""Taking idle forces out of a solution.

Where a linear or hard row is just satisfied and its targets rest on bounds, its multiplier is not
unique. A solver may then let ``A -> B`` push B up although A and B are both 0 and nothing lifts A,
and let the bounds push back. The multipliers here prove the same optimum without such pairs.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from psllite._util.arrays import Floats, Ids, Indices, Mask
from psllite.analysis.explain.forces import noise
from psllite.discrete import BooleanSolution
from psllite.grounding.trace import AT_BOUND
from psllite.solvers import Problem, Solution
from psllite.solvers.problem import Multipliers

_MOST_ROUNDS = 100


def without_idle_forces(problem: Problem, solution: Solution) -> Solution:
    """The same values, with multipliers that are no larger."""
    if isinstance(solution, BooleanSolution):
        return solution
    values = solution.values
    inward = (values <= AT_BOUND).astype(float) - (values >= 1 - AT_BOUND)
    if not inward.any() or all(block.exponent == 2 or block.equality for block in problem.blocks):
        return solution
    lift = np.zeros(problem.size)  # how hard the rows pull each atom off its bound
    entries, first = [], 0
    for block, y in zip(problem.blocks, solution.multipliers, strict=True):
        coefficients, columns, starts = block.csr()
        rows = np.repeat(np.arange(len(block)), np.diff(starts))
        lifts = -y[rows] * coefficients * inward[columns]
        lift += np.bincount(columns, lifts, problem.size)
        if block.exponent < 2 and not block.equality:
            optional = (y > 0) & (block.distances(values) <= AT_BOUND)
            optional[rows[inward[columns] == 0]] = False
            chosen = optional[rows]
            entries.append((first + rows[chosen], columns[chosen], lifts[chosen]))
        first += len(block)
    rows, columns, lifts = map(np.concatenate, zip(*entries, strict=True))
    distinct, rows = np.unique(rows, return_inverse=True)
    multipliers = np.concatenate(solution.multipliers)
    multipliers[distinct] *= _shares(rows, columns, lifts, lift, noise(problem))
    return replace(solution, multipliers=Multipliers(problem, multipliers))


def _shares(rows: Indices, columns: Ids, lifts: Floats, lift: Floats, floor: float) -> Floats:
    """How much of each optional row's multiplier is needed to keep every atom on its bound."""
    size = len(lift)
    pressing = lifts < 0
    kept: Mask = np.zeros(rows.max(initial=-1) + 1, bool)
    for _ in range(_MOST_ROUNDS):
        left = lift - np.bincount(columns, lifts * ~kept[rows], size)
        needed = rows[pressing & (left[columns] > floor) & ~kept[rows]]
        if not len(needed):
            break
        kept[needed] = True
    else:
        kept[:], left = True, lift
    # What the rows press into a bound beyond need, the bound would only have to push back.
    pressing &= kept[rows]
    pressed = np.bincount(columns[pressing], -lifts[pressing], size)[columns[pressing]]
    shares = np.zeros(len(kept))
    np.maximum.at(shares, rows[pressing], np.clip(1 + left[columns[pressing]] / pressed, 0, 1))
    return shares
