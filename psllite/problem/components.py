"""The independent parts of a problem, and the way back from each."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from psllite._util.arrays import Floats, Ids, Indices, Mask
from psllite._util.records import record
from psllite.problem.block import Block
from psllite.problem.outcome import Start
from psllite.problem.problem import Problem


@record
class Part:
    """A problem cut from a larger one, whose order of atoms, blocks and rows it keeps.

    Its column j is ``atoms[j]`` of the whole. Its block k holds ``rows[k]`` of the whole's block
    ``blocks[k]``; blocks that have no row in it are left out.
    """

    problem: Problem
    atoms: Indices
    blocks: tuple[int, ...]
    rows: tuple[Indices, ...]

    @classmethod
    def whole(cls, problem: Problem) -> Part:
        rows = tuple(np.arange(len(block)) for block in problem.blocks)
        return cls(problem, np.arange(problem.size), tuple(range(len(rows))), rows)

    @classmethod
    def of_rows(cls, problem: Problem, chosen: Mask) -> Part:
        """Some of the rows, over the atoms that they have."""
        members = list(enumerate(map(np.flatnonzero, problem.split(chosen))))
        used = np.zeros(problem.size, bool)
        for block, rows in members:
            used[problem.blocks[block].take(rows).columns] = True
        return _part(problem, np.flatnonzero(used), members, np.cumsum(used, dtype=np.int32) - 1)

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
        self.labels = problem.labels
        """The component of each atom."""
        self.sizes: Indices = np.bincount(self.labels)
        """How many atoms each component has."""

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def row_labels(self) -> tuple[Ids, ...]:
        """For each block, the component of each row; −1 for a row without atoms."""
        return tuple(_per_row(block, self.labels) for block in self.problem.blocks)

    def entries(self, exponent: int | None = None) -> Indices:
        """How many entries each component's rows have, or its rows of one exponent."""
        counts = np.zeros(len(self) + 1, np.int64)
        for block, labels in zip(self.problem.blocks, self.row_labels, strict=True):
            if exponent in (None, block.exponent):
                widths = len(block.coefficients) if block.starts is None else np.diff(block.starts)
                np.add.at(counts, labels, widths)
        return counts[:-1]

    def constant_rows(self) -> Part:
        """The rows without atoms, which no component has."""
        rows = (np.flatnonzero(labels < 0) for labels in self.row_labels)
        return _part(self.problem, np.zeros(0, np.int64), list(enumerate(rows)), self.labels)

    def cut(self, chosen: Mask) -> Part:
        """The chosen components as one problem. Rows without atoms are left out."""
        atoms = np.flatnonzero(chosen[self.labels])
        renumbered = np.zeros(self.problem.size, np.int32)
        renumbered[atoms] = np.arange(len(atoms))
        chosen = np.append(chosen, False)
        rows = (np.flatnonzero(chosen[labels]) for labels in self.row_labels)
        return _part(self.problem, atoms, list(enumerate(rows)), renumbered)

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
            yield _part(self.problem, atoms, members.pop(batch, []), renumbered)


def _part(
    whole: Problem, atoms: Indices, members: list[tuple[int, Indices]], renumbered: Ids
) -> Part:
    """``members`` has rows for some blocks, and ``renumbered`` each atom's new column."""
    used = {block: rows for block, rows in members if len(rows)}
    blocks = tuple(whole.blocks[block].take(rows, renumbered) for block, rows in used.items())
    return Part(Problem(len(atoms), blocks, whole.spare), atoms, tuple(used), tuple(used.values()))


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
