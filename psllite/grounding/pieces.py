"""Blocks of ground rules, each with the way back to its bindings."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from psllite.arrays import Ids, Indices
from psllite.grounding import keys
from psllite.grounding.catalog import Catalog
from psllite.solvers.problem import Block


@dataclass(frozen=True)
class TargetArgument:
    """A variable's constants need no storing where they are an argument of one of the targets."""

    place: int
    predicate: str
    position: int


@dataclass(frozen=True, eq=False)
class Piece:
    """A block that came from ``rule``. ``keys`` numbers each row's weight, if it has its own."""

    rule: int
    block: Block
    bindings: Mapping[str, Ids | TargetArgument]
    keys: Ids | None = None

    def binding(self, variable: str, catalog: Catalog, rows: Indices | slice = slice(None)) -> Ids:
        source = self.bindings[variable]
        if not isinstance(source, TargetArgument):
            return source[rows]
        listing = catalog.listings[source.predicate]
        targets = self.block.columns[rows, source.place] - listing.offset
        return listing.target_table.ids[source.position].take(targets)

    def take(self, rows: Indices) -> Piece:
        block = self.block
        weights = block.weights if len(block.weights) == 1 else block.weights[rows]
        block = replace(block, constants=block.constants.take(rows), weights=weights)
        if block.starts is None:
            block = replace(block, columns=block.columns.take(rows, axis=0))
        else:
            counts = np.diff(block.starts)[rows]
            entries = keys.expand(block.starts[rows], counts)[1]
            block = replace(
                block,
                columns=block.columns[entries],
                coefficients=block.coefficients[entries],
                starts=np.concatenate([[0], np.cumsum(counts)]),
            )
        bindings = {
            name: source if isinstance(source, TargetArgument) else source.take(rows)
            for name, source in self.bindings.items()
        }
        return Piece(self.rule, block, bindings, None if self.keys is None else self.keys[rows])

    @property
    def nbytes(self) -> int:
        arrays: list[np.ndarray] = [
            self.block.columns,
            self.block.coefficients,
            self.block.constants,
        ]
        arrays += [ids for ids in self.bindings.values() if not isinstance(ids, TargetArgument)]
        return sum(array.nbytes for array in arrays if all(array.strides))
