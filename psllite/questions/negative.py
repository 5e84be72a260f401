"""Negative weights under the Boolean reading, rewritten as positive ones.

As in Markov logic, such a row gains where it is violated. Up to a constant, that is a cost on every
other 0/1 state of its atoms, which a few clauses with positive weights express exactly.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from psllite._util.arrays import Floats, Ids, Mask
from psllite.errors import LimitError
from psllite.problem import Block, Problem

_WIDEST = 8  # A row that is no clause needs one clause for each state of its atoms.
_ROUNDING = 1e-12  # as a share of a coefficient


def with_positive_weights(problem: Problem) -> tuple[Problem, float]:
    """A problem without negative weights, and the constant to add to its cost in any 0/1 state."""
    if not any(map(_has_negative, problem.blocks)):
        return problem, 0.0
    blocks, constant = [], 0.0
    for block in problem.blocks:
        if not _has_negative(block):
            blocks.append(block)
            continue
        negative = np.broadcast_to(block.weights < 0, len(block))
        blocks.append(block.take(np.flatnonzero(~negative)))
        widths = np.diff(block.csr()[2])
        for width in np.unique(widths[negative]).tolist():
            clauses, gain = _rewritten(block.take(np.flatnonzero(negative & (widths == width))))
            blocks += clauses
            constant -= gain
    return replace(problem, blocks=tuple(filter(len, blocks))), constant


def _has_negative(block: Block) -> bool:
    return not block.hard and bool((block.weights < 0).any())


def _rewritten(block: Block) -> tuple[list[Block], float]:
    """For rows of one width: clauses that cost what a state misses of the most that rows gain."""
    coefficients, columns, _ = block.csr()
    coefficients, columns = coefficients.reshape(len(block), -1), columns.reshape(len(block), -1)
    width = columns.shape[1]

    def gain(excess: Floats) -> Floats:
        distances = np.abs(excess) if block.equality else np.maximum(excess, 0.0)
        return -block.weights * distances**block.exponent

    highest = block.constants + np.maximum(coefficients, 0.0).sum(axis=1)
    is_clause = highest[:, None] <= np.abs(coefficients) * (1 + _ROUNDING)
    if not block.equality and is_clause.all():
        return [*_leaving(coefficients > 0, columns, gain(highest))], float(gain(highest).sum())
    if width > _WIDEST:
        raise LimitError(
            f"an arithmetic rule with a negative weight may have {_WIDEST} targets in a ground "
            f"rule, and one has {width}; write the opposite rule, with a positive weight"
        )
    states = np.array([*product((False, True), repeat=width)], bool)
    gains = np.array([gain(block.constants + coefficients @ state) for state in states])
    most = gains.max(axis=0)
    clauses = [
        _costing(np.broadcast_to(state, columns.shape), columns, most - own)
        for state, own in zip(states, gains, strict=True)
    ]
    return clauses, float(most.sum())


def _leaving(state: Mask, columns: Ids, costs: Floats) -> Iterator[Block]:
    """Clauses that cost this in all states but one: a clause for the first atom that differs."""
    for width in range(1, columns.shape[1] + 1):
        differing = state[:, :width].copy()
        differing[:, -1] ^= True
        yield _costing(differing, columns[:, :width], costs)


def _costing(state: Mask, columns: Ids, costs: Floats) -> Block:
    """A clause for each row, which costs this where its columns are in this state."""
    state, columns = state[costs > 0], columns[costs > 0]
    starts = np.arange(len(state) + 1) * state.shape[1]
    signs, constants = np.where(state, 1.0, -1.0), 1.0 - state.sum(axis=1)
    return Block(columns.ravel(), signs.ravel(), constants, costs[costs > 0], 1, False, starts)
