"""An index of integer keys that grows by batches, and that copies of a store can share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from psllite._util.arrays import Indices

# A run is merged into the one before it unless that is this many times longer.
_GROWTH = 4


@dataclass(frozen=True, eq=False)
class _Run:
    keys: Indices
    values: Indices

    @cached_property
    def sorted(self) -> "_Run":
        """Sorted only once it is searched: most relations are loaded in one call."""
        order = np.argsort(self.keys)
        return _Run(self.keys[order], self.values[order])


@dataclass(frozen=True, eq=False)
class Index:
    """Immutable. It holds O(log n) runs, and a key is merged O(log n) times in all."""

    runs: tuple[_Run, ...] = ()

    def added(self, keys: Indices, values: Indices) -> "Index":
        runs, parts, size = list(self.runs), [_Run(keys, values)], len(keys)
        while runs and len(runs[-1].keys) < _GROWTH * size:
            parts.append(runs.pop())
            size += len(parts[-1].keys)
        if len(parts) > 1:
            keys = np.concatenate([part.keys for part in parts])
            values = np.concatenate([part.values for part in parts])
        return Index((*runs, _Run(keys, values))) if size else self

    def below(self, bound: int) -> "Index":
        """Without the keys whose value is ``bound`` or more."""
        index = Index()
        for run in self.runs:
            kept = run.values < bound
            index = index.added(run.keys[kept], run.values[kept])
        return index

    def find(self, keys: Indices) -> Indices:
        """The value of each key, or -1."""
        found = np.full(len(keys), -1)
        if self.runs:
            order = np.argsort(keys)  # Searching in order stays in the cache.
            keys = keys[order]
            for run in (run.sorted for run in self.runs):
                at = run.keys.searchsorted(keys)
                hit = (run.keys.take(at, mode="clip") == keys).nonzero()[0]
                found[order[hit]] = run.values[at[hit]]
        return found
