"""Each predicate's listed atoms, as the joins read them."""

from __future__ import annotations

from dataclasses import field
from enum import Flag, auto
from functools import cached_property
from itertools import accumulate

import numpy as np

from psllite._util.arrays import Floats, Ids
from psllite._util.records import record
from psllite.grounding.segments import Pattern, Segment, segments_of
from psllite.relational.selection import MIRRORED, SHORT, Selection, Stack
from psllite.store import ArgumentType, Atoms, Partition, Relation


class Role(Flag):
    """Which of a predicate's atoms are read."""

    TARGETS = auto()
    OBSERVED = auto()
    LISTED = TARGETS | OBSERVED


@record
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
    _selections: dict[tuple[Pattern, Role, float | None], Selection] = field(default_factory=dict)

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
        if not len(self.observed_atoms):
            return self.target_atoms.ids
        return np.concatenate([self.target_atoms.ids, self.observed_atoms.ids], axis=1)

    @cached_property
    def fixed(self) -> Floats:
        """Each row's observed value. Targets, and the row -1 of an unlisted atom, have 0."""
        return np.concatenate([np.zeros(self.targets), self.observed_atoms.values, [0.0]])

    def values(self, rows: Ids) -> Floats:
        """`fixed` of some rows. A few rows of a long listing do not make it."""
        if not self.targets and rows.min(initial=0) >= 0:
            return self.observed_atoms.values_at(rows)
        if not self._is_long(rows) or not len(self.observed_atoms):
            return self.fixed.take(rows) if len(self.observed_atoms) else np.zeros(len(rows))
        values = self.observed_atoms.values_at(rows - self.targets)
        return np.where(rows >= self.targets, values, 0.0)

    def constants(self, position: int, rows: Ids) -> Ids:
        """One argument of some rows, which may be `MIRRORED`."""
        if self.symmetric:
            own, other = (
                self._constants(p, self.unmirrored(rows)) for p in (position, 1 - position)
            )
            return np.where(rows >= MIRRORED, other, own)
        return self._constants(position, rows)

    def _constants(self, position: int, rows: Ids) -> Ids:
        if not self.targets:
            return self.observed_atoms.constants_at(position, rows)
        if not (len(self.observed_atoms) and self._is_long(rows)):
            return self.ids[position].take(rows)
        targets = self.target_atoms.constants_at(position, rows)
        observed = self.observed_atoms.constants_at(position, rows - self.targets)
        return np.where(rows < self.targets, targets, observed)

    def _is_long(self, rows: Ids) -> bool:
        return len(self) > max(SHORT, 16 * len(rows))

    @property
    def observed_segments(self) -> list[Segment]:
        return segments_of(self.observed_atoms, self.symmetric)

    @property
    def extent(self) -> tuple[float, float]:
        """The least observed value and the greatest; 0 and 0 if there is none."""
        ends = [end for part in self.observed_segments if len(part) for end in part.extent]
        return min(ends, default=0.0), max(ends, default=0.0)

    def unmirrored(self, rows: Ids) -> Ids:
        return np.where(rows >= MIRRORED, rows - MIRRORED, rows) if self.symmetric else rows

    def select(self, pattern: Pattern, role: Role, without: float | None = None) -> Selection:
        """The rows that fit the pattern, less the observations with the value ``without``."""
        if role is Role.LISTED and not (self.targets and len(self.observed_atoms)):
            role = Role.TARGETS if self.targets else Role.OBSERVED
        key = pattern, role, None if role is Role.TARGETS else without
        if key not in self._selections:
            self._selections[key] = self._select(*key)
        return self._selections[key]

    def _select(self, pattern: Pattern, role: Role, without: float | None) -> Selection:
        layers = []
        if Role.TARGETS in role and self.targets:
            layers += _layers(segments_of(self.target_atoms, self.symmetric), 0, pattern, None)
        if Role.OBSERVED in role or not layers:
            layers += _layers(self.observed_segments, self.targets, pattern, without)
        stack = Stack.of(layers) if Role.OBSERVED in role or self.targets else layers[0][0][:0]
        return stack.whole if isinstance(stack, Stack) and len(self) <= SHORT else stack


def _layers(
    segments: list[Segment], first_row: int, pattern: Pattern, without: float | None
) -> list[tuple[Selection, int]]:
    shifts = accumulate(map(len, segments), initial=first_row)
    return [(one.select(pattern, without), n) for one, n in zip(segments, shifts, strict=False)]
