"""A problem's blocks, read as one array over all rows."""

from collections.abc import Callable
from typing import Any

import numpy as np

from psllite._util.arrays import Floats
from psllite.solvers import Block, Problem


def per_row(problem: Problem, read: Callable[[Block], Any], dtype: type = float) -> Any:
    """What ``read`` gives for each block: one number, or one for each of its rows."""
    values: np.ndarray = np.empty(problem.rows, dtype)
    for block, part in zip(problem.blocks, problem.split(values), strict=True):
        part[:] = read(block)
    return values


def row_weights(problem: Problem) -> Floats:
    """0 for a hard row."""
    return per_row(problem, lambda block: 0.0 if block.hard else block.weights)
