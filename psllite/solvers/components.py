"""The independent parts of a problem, and the way back from each."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from psllite._util.arrays import Floats, Ids, Indices, Mask
from psllite.solvers.problem import Block, Problem, Start

_FEW_ENTRIES = 3000  # Python joins these sooner than compiled code is loaded


@dataclass(frozen=True, eq=False)
class Part:
    """A problem cut from a larger one, whose order of atoms, blocks and rows it keeps.

    Its column j is ``atoms[j]`` of the whole. Its block k holds ``rows[k]`` of the whole's block
    ``blocks[k]``; blocks that have no row in it are left out.
    """

    problem: Problem
    atoms: Indices
    blocks: tuple[int, ...]
    rows: tuple[Indices, ...]

    def start(self, whole: Start) -> Start:
        """This part's share of a warm start."""
        if (given := whole.multipliers) is None:
            return Start(whole.values[self.atoms])
        shares = (
            None if (y := given[block]) is None else y[rows]
            for block, rows in zip(self.blocks, self.rows, strict=True)
        )
        return Start(whole.values[self.atoms], tuple(shares))

    def place(self, per_row: tuple[Floats, ...], whole: tuple[Floats, ...]) -> None:
        """Write an array for each of this part's blocks into those of the whole."""
        for block, rows, mine in zip(self.blocks, self.rows, per_row, strict=True):
            whole[block][rows] = mine


class Components:
    """Sets of atoms that no row joins, numbered by their first atoms.

    Every row joins its atoms, whatever its weight. An atom in no row is a component by itself.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.labels = _label(problem)
        """The component of each atom."""
        self.sizes: Indices = np.bincount(self.labels)
        """How many atoms each component has."""

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def row_labels(self) -> tuple[Ids, ...]:
        """For each block, the component of each row; −1 for a row without atoms."""
        return tuple(_per_row(block, self.labels) for block in self.problem.blocks)

    def cut(self, chosen: Mask) -> Part:
        """The chosen components as one problem. Rows without atoms are left out."""
        atoms = np.flatnonzero(chosen[self.labels])
        renumbered = np.zeros(self.problem.size, np.int32)
        renumbered[atoms] = np.arange(len(atoms))
        chosen = np.append(chosen, False)
        rows = (np.flatnonzero(chosen[labels]) for labels in self.row_labels)
        return self._part(atoms, list(enumerate(rows)), renumbered)

    def split(self, batches: Indices | None = None) -> Iterator[Part]:
        """A part for each component, or for each batch of them, at the cost of one sort.

        ``batches`` gives each component a number, or −1 to leave it out. Parts come in the order
        of the numbers that occur.
        """
        batches = np.append(np.arange(len(self)) if batches is None else batches, -1)
        members: dict[int, list[tuple[int, Indices]]] = {}
        for block, labels in enumerate(self.row_labels):
            for batch, rows in _positions(batches[labels]):
                members.setdefault(batch, []).append((block, rows))
        renumbered = np.zeros(self.problem.size, np.int32)
        for batch, atoms in _positions(batches[self.labels]):
            renumbered[atoms] = np.arange(len(atoms))
            yield self._part(atoms, members.pop(batch, []), renumbered)

    def _part(self, atoms: Indices, members: list[tuple[int, Indices]], renumbered: Ids) -> Part:
        used = {block: rows for block, rows in members if len(rows)}
        blocks = (self.problem.blocks[block].take(rows, renumbered) for block, rows in used.items())
        return Part(Problem(len(atoms), tuple(blocks)), atoms, tuple(used), tuple(used.values()))


def _positions(numbers: Indices) -> Iterator[tuple[int, Indices]]:
    """Where each number from 0 up occurs."""
    order = np.argsort(numbers, kind="stable")
    begins = np.flatnonzero(np.diff(numbers[order], prepend=-1))
    return zip(numbers[order[begins]].tolist(), np.split(order, begins)[1:], strict=True)


def _per_row(block: Block, labels: Ids) -> Ids:
    if block.starts is None and block.columns.size:
        return labels.take(block.columns[:, 0])
    found = np.full(len(block), -1, np.int32)
    if block.starts is not None:
        filled = np.flatnonzero(np.diff(block.starts))
        found[filled] = labels[block.columns[block.starts[filled]]]
    return found


def _label(problem: Problem) -> Ids:
    from psllite.solvers.addresses import checked_columns
    from psllite.solvers.native import LIBRARY, graphs

    labels = np.arange(problem.size, dtype=np.int32)
    joining = [b for b in problem.blocks if b.starts is not None or len(b.coefficients) > 1]
    if not joining:
        return labels
    few = problem.size + sum(block.columns.size for block in joining) <= _FEW_ENTRIES
    loops = graphs if few else LIBRARY.load()
    parent = labels.tolist() if few else labels.ctypes.data
    for block in joining:
        arrays = (
            checked_columns(block, problem.size).ravel(),
            np.ascontiguousarray(() if block.starts is None else block.starts, np.int64),
        )
        columns, starts = (array.tolist() if few else array.ctypes.data for array in arrays)
        width = len(block.coefficients) if block.starts is None else 0
        loops.unite(parent, columns, len(block), width, starts)
    loops.number_sets(parent, problem.size)
    return np.array(parent, np.int32) if few else labels
