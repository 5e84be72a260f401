"""Blocks of ground rules, each with the way back to its bindings."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from psllite._util.arrays import Floats, Ids, Indices
from psllite._util.records import record
from psllite.grounding.catalog import Catalog
from psllite.grounding.forms import Form
from psllite.grounding.queries import Matches, matches_of
from psllite.problem import Block, Start

_LEAST_RUN = 4000


@dataclass(frozen=True)
class TargetArgument:
    """A variable's constants need no storing where they are an argument of one of the targets."""

    place: int
    predicate: str
    position: int


@record
class Piece:
    """A block that came from ``rule``.

    ``keys`` numbers each row's weight, if it has its own. ``scale`` is the product of the observed
    atoms that multiply that weight.
    """

    rule: int
    block: Block
    bindings: Mapping[str, Ids | TargetArgument]
    keys: Ids | None = None
    scale: Floats | None = None

    def binding(self, variable: str, catalog: Catalog, rows: Indices | slice = slice(None)) -> Ids:
        source = self.bindings[variable]
        if not isinstance(source, TargetArgument):
            return source[rows]
        listing = catalog.listings[source.predicate]
        targets = self.block.columns[rows, source.place] - listing.offset
        return listing.target_atoms.ids[source.position].take(targets)

    def matches(self, form: Form, rows: Indices) -> Matches:
        """The atoms in some of the rows."""
        bindings = {name: self.binding(name, form.catalog, rows) for name in form.variables}
        return matches_of(form, bindings, len(rows))

    def take(self, rows: Indices | slice) -> Piece:
        """Some of the rows. A slice shares the arrays."""
        block = _sliced(self.block, rows) if isinstance(rows, slice) else self.block.take(rows)
        bindings = {
            name: source if isinstance(source, TargetArgument) else source[rows]
            for name, source in self.bindings.items()
        }
        own = None if self.keys is None else self.keys[rows]
        scale = None if self.scale is None else self.scale[rows]
        return Piece(self.rule, block, bindings, own, scale)

    def around(self, rows: Indices) -> list[Indices | slice]:
        """The other rows, in non-empty parts for `take`: slices, where that saves a long copy."""
        size = len(self.block)
        if size < _LEAST_RUN * len(rows):
            return [np.delete(np.arange(size), rows)] if size > len(rows) else []
        ends = [-1, *rows.tolist(), size]
        return [slice(a + 1, b) for a, b in pairwise(ends) if b > a + 1]

    @cached_property
    def nbytes(self) -> int:
        block = self.block
        arrays = block.columns, block.coefficients, block.constants, block.starts
        stored = (one for one in (*arrays, *self.bindings.values()) if isinstance(one, np.ndarray))
        return sum(array.nbytes for array in stored if all(array.strides))


class SolvedPiece(NamedTuple):
    """A piece with its rows' multipliers, if the solver has kept any."""

    piece: Piece
    multipliers: Floats | None = None

    def take(self, rows: Indices | slice) -> SolvedPiece:
        own = None if self.multipliers is None else self.multipliers[rows]
        return SolvedPiece(self.piece.take(rows), own)


def with_multipliers(pieces: Sequence[Piece], answer: Start | None) -> list[SolvedPiece]:
    multipliers = (answer and answer.multipliers) or [None] * len(pieces)
    return list(map(SolvedPiece, pieces, multipliers))


def _sliced(block: Block, rows: slice) -> Block:
    weights = block.weights if len(block.weights) == 1 else block.weights[rows]
    block = replace(block, constants=block.constants[rows], weights=weights)
    if block.starts is None:
        return replace(block, columns=block.columns[rows])
    starts = block.starts[rows.start : rows.stop + 1]
    entries = slice(starts[0], starts[-1])
    columns, coefficients = block.columns[entries], block.coefficients[entries]
    return replace(block, columns=columns, coefficients=coefficients, starts=starts - starts[0])
