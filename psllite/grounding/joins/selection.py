"""Rows of a table as a join reads them, with the statistics that plan it."""

from __future__ import annotations

from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import numpy as np

from psllite._util.arrays import Ids, Indices
from psllite.grounding.joins import keys

Places = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Selection:
    """Distinct rows of a table: their numbers in it, and an id column for each variable."""

    rows: Ids
    columns: tuple[Ids, ...]
    _degrees: dict[Places, tuple[Indices, Indices]] = field(default_factory=dict)
    _projections: dict[Places, Selection] = field(default_factory=dict)
    _against: WeakKeyDictionary[Selection, dict] = field(default_factory=WeakKeyDictionary)

    def __reduce__(self) -> tuple[type, tuple]:
        return Selection, (self.rows, self.columns)  # weak references cannot be pickled

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, part: slice | Indices) -> Selection:
        return Selection(self.rows[part], tuple(column[part] for column in self.columns))

    def degrees(self, places: Places) -> tuple[Indices, Indices]:
        """The sorted keys of some columns, and how many rows have each. One column is its key."""
        if places not in self._degrees:
            chosen = [self.columns[place] for place in places]
            self._degrees[places] = keys.count(chosen[0] if len(chosen) == 1 else keys.pack(chosen))
        return self._degrees[places]

    def fanout(self, places: Places, other: Selection, their_places: Places) -> float:
        """The mean number of rows here that a row of ``other`` meets.

        That is on one column of each, or on any columns if ``other`` is this selection.
        """
        known = self._against.setdefault(other, {})
        if (places, their_places) not in known:
            (ours, degrees), (theirs, counts) = self.degrees(places), other.degrees(their_places)
            found = np.minimum(np.searchsorted(ours, theirs), len(ours) - 1)
            met = np.where(ours[found] == theirs, degrees[found] * counts.astype(float), 0.0)
            known[places, their_places] = float(met.sum()) / len(other)
        return known[places, their_places]

    def projection(self, places: Places) -> Selection:
        """The first row for each distinct value of some columns, with those columns alone."""
        if places not in self._projections:
            chosen = [self.columns[place] for place in places]
            first = np.arange(min(1, len(self)))
            if chosen and len(self) > 1:
                first = keys.group(keys.pack(chosen))[0]
            columns = tuple(column[first] for column in chosen)
            self._projections[places] = Selection(self.rows[first], columns)
        return self._projections[places]

    def covers(self, other: Selection, places: Places) -> bool:
        """Whether every row of those columns of ``other`` is a row here."""
        known = self._against.setdefault(other, {})
        if places not in known:
            pairs = zip(self.columns, (other.columns[place] for place in places), strict=True)
            both = np.sort(keys.pack([np.concatenate(pair) for pair in pairs]))
            known[places] = np.count_nonzero(np.diff(both, prepend=-1)) == len(self)
        return known[places]
