"""Rows of every kind in one CSR matrix, as the exact methods' loops read them."""

from typing import NamedTuple

import numpy as np

from psllite.compiled.source import F64, I32, I64
from psllite.solvers.problem import Problem


class Rows(NamedTuple):
    """``mirror`` is −1 for an equality and 0 for a hinge, so that d = max(e, mirror·e)."""

    number: int
    starts: I64
    columns: I32
    coefficients: F64
    constants: F64
    weights: F64
    exponents: I32
    mirror: F64

    @classmethod
    def of(cls, problem: Problem) -> "Rows":
        """The problem's rows. `Components` must have checked that its blocks can be followed."""
        count, entries = problem.rows, sum(block.columns.size for block in problem.blocks)
        starts, columns = np.zeros(count + 1, np.int64), np.empty(entries, np.int32)
        coefficients, exponents = np.empty(entries), np.empty(count, np.int32)
        constants, weights, mirror = np.empty((3, count))
        row = entry = 0
        for block in problem.blocks:
            mine, theirs = slice(row, row + len(block)), slice(entry, entry + block.columns.size)
            coefficients[theirs], columns[theirs], own_starts = block.csr()
            starts[mine.start + 1 : mine.stop + 1] = own_starts[1:] + entry
            constants[mine], weights[mine] = block.constants, 0.0 if block.hard else block.weights
            exponents[mine], mirror[mine] = block.exponent, -float(block.equality)
            row, entry = mine.stop, theirs.stop
        return cls(count, starts, columns, coefficients, constants, weights, exponents, mirror)
