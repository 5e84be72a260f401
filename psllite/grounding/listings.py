"""Each predicate's listed atoms, as the joins read them."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Flag, auto
from functools import cached_property

import numpy as np

from psllite._util.arrays import Floats, Ids, Mask
from psllite.grounding.joins.selection import Selection
from psllite.store import ArgumentType, Atoms, Partition, Relation

Pattern = tuple[int, ...]
"""For each argument: a constant's id (-1 if unknown), or -2, -3, ... for the distinct variables."""


MIRRORED = 1 << 30
"""Added to a row's number where a symmetric atom is read with its arguments swapped."""


class Part(Flag):
    TARGETS = auto()
    OBSERVED = auto()
    LISTED = TARGETS | OBSERVED


@dataclass(frozen=True, eq=False)
class Listing:
    """Rows are the targets, then the observations. Target r has the column ``offset + r``.

    The observations of a ``parameter`` read as 0, and settle no rule.
    """

    name: str
    types: tuple[ArgumentType, ...]
    open: bool
    offset: int
    target_atoms: Atoms
    observed_atoms: Atoms
    numeric: bool = False
    symmetric: bool = False
    parameter: bool = False
    _selections: dict[tuple[Pattern, Part, float | None], Selection] = field(default_factory=dict)

    @classmethod
    def of(cls, relation: Relation, offset: int, parameter: bool = False) -> Listing:
        targets, observed = relation.atoms(Partition.TARGET), relation.atoms(Partition.OBSERVED)
        if parameter:
            observed = Atoms(observed.ids, np.zeros(len(observed)))
        kind = relation.numeric, relation.symmetric, parameter
        return cls(relation.name, relation.types, relation.open, offset, targets, observed, *kind)

    @cached_property
    def targets(self) -> int:
        return len(self.target_atoms) if self.open else 0

    def __len__(self) -> int:
        return self.targets + len(self.observed_atoms)

    @cached_property
    def ids(self) -> Ids:
        if not self.targets:
            return self.observed_atoms.ids
        return np.concatenate([self.target_atoms.ids, self.observed_atoms.ids], axis=1)

    @cached_property
    def fixed(self) -> Floats:
        """Each row's observed value. Targets, and the row -1 of an unlisted atom, have 0."""
        return np.concatenate([np.zeros(self.targets), self.observed_atoms.values, [0.0]])

    def values(self, rows: Ids) -> Floats:
        return self.fixed.take(rows)

    def constants(self, position: int, rows: Ids) -> Ids:
        """One argument of some rows, which may be `MIRRORED`."""
        if not self.symmetric:
            return self.ids[position].take(rows)
        return self.ids[position ^ (rows >= MIRRORED), self.unmirrored(rows)]

    def unmirrored(self, rows: Ids) -> Ids:
        return np.where(rows >= MIRRORED, rows - MIRRORED, rows) if self.symmetric else rows

    def select(self, pattern: Pattern, part: Part, without: float | None = None) -> Selection:
        """The rows that fit the pattern, less the observations with the value ``without``."""
        if not self.targets and part is Part.LISTED:
            part = Part.OBSERVED
        key = pattern, part, without
        if key not in self._selections:
            self._selections[key] = self._select(*key)
        return self._selections[key]

    def _select(self, pattern: Pattern, part: Part, without: float | None) -> Selection:
        begin = 0 if Part.TARGETS in part else self.targets
        end = len(self) if Part.OBSERVED in part else self.targets
        keep = np.ones(end - begin, bool)
        if without is not None and Part.OBSERVED in part:
            keep[self.targets - begin :] = self.observed_atoms.values != without
        return select(self.ids[:, begin:end], pattern, self.symmetric, keep, begin)


def select(
    ids: Ids, pattern: Pattern, symmetric: bool, keep: Mask | None = None, first_row: int = 0
) -> Selection:
    """The rows among ``keep``, which is overwritten, that fit the pattern."""
    rows = np.arange(first_row, first_row + ids.shape[1], dtype=np.int32)
    keep = np.ones(len(rows), bool) if keep is None else keep
    if symmetric:
        keep = np.concatenate([keep, keep & (ids[0] != ids[1])])
        rows, ids = np.concatenate([rows, rows + MIRRORED]), np.hstack([ids, ids[::-1]])
    columns = []
    for position, entry in enumerate(pattern):
        if entry >= -1:
            keep &= ids[position] == entry
        elif pattern.index(entry) < position:
            keep &= ids[position] == ids[pattern.index(entry)]
        else:
            columns.append(ids[position])
    selection = Selection(rows, tuple(columns))
    return selection if keep.all() else selection[np.flatnonzero(keep)]
