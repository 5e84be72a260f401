"""What a sparse factor of a problem's normal equations would cost."""

import math

import numpy as np

from psllite.solvers.problem import Problem

# Past these a factor is not tried: it would take too much memory, or hold up Ctrl-C.
_MOST_PRODUCTS = 20_000_000
_MOST_FILL = 50_000_000
# In passes of a first-order solver: the steps' NumPy work, and as many factors as there are steps.
_PASSES_FOR_STEPS = 1500
_PASSES_FOR_FLOP = 1.5


def cost_in_passes(problem: Problem) -> float:
    """About what a sparse solve would cost, by the envelope of a banded order; infinite if large.

    It is low for chains and thin graphs, the very ones along which first-order steps creep.
    """
    from scipy.sparse import eye_array
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    products = sum(
        block.columns.size * block.columns.shape[1]
        if block.starts is None
        else int(np.square(np.diff(block.starts)).sum())
        for block in problem.blocks
    )
    if products > _MOST_PRODUCTS:
        return math.inf
    a = abs(problem.matrix())
    pattern = (a.T @ a + eye_array(problem.size)).tocsr()
    place = np.argsort(reverse_cuthill_mckee(pattern, symmetric_mode=True))
    widths = place - np.minimum.reduceat(place[pattern.indices], pattern.indptr[:-1])
    if widths.sum() > _MOST_FILL:
        return math.inf
    flops = float(np.square(widths).sum()) + products
    return _PASSES_FOR_STEPS + _PASSES_FOR_FLOP * flops / (a.nnz + problem.rows + problem.size)
