"""Finding rows of id columns, many times over. Keys are exact, so no two rows are confused."""

from collections.abc import Sequence

import numpy as np

from psllite._util.arrays import Ids, Indices

_DIRECT_SLACK = 4  # A table with a cell for every key may be this much larger than the rows.


class Index:
    """Numbers the distinct rows of some columns from 0 to ``count``, in the order of their keys."""

    def __init__(self, columns: Sequence[Ids], size: int) -> None:
        self._steps: list[tuple[Indices | None, Ids, int]] = []
        keys, span = np.zeros(size, np.int64), 1
        for column in columns:
            present = np.zeros(int(column.max(initial=0)) + 2, bool)
            present[column] = True
            # Ids that no row has, those past the end too, share the rank 0.
            ranks = np.cumsum(present, dtype=np.int32) * present
            radix, folded = int(ranks.max()) + 1, None
            if span * radix >= 2**63:
                folded = np.unique(keys)
                keys, span = _places(folded, keys) + 1, len(folded) + 1
            self._steps.append((folded, ranks, radix))
            keys *= radix
            keys += ranks.take(column)
            span *= radix
        self._table: Ids | None = None
        if span <= _DIRECT_SLACK * size + 1000:
            used = np.zeros(span, bool)
            used[keys] = True
            self._table = np.cumsum(used, dtype=np.int32)
            self.count = int(self._table[-1])
            self._table *= used
            self._table -= 1
        else:
            keys.sort()
            self._keys = keys[np.append(True, keys[1:] != keys[:-1])] if size else keys
            self.count = len(self._keys)

    def find(self, columns: Sequence[Ids], size: int) -> Ids | Indices:
        """The number of each of these rows, or -1."""
        keys = np.zeros(size, np.int64)
        for column, (folded, ranks, radix) in zip(columns, self._steps, strict=True):
            if folded is not None:
                keys = _places(folded, keys) + 1
            keys *= radix
            keys += ranks.take(column, mode="clip")
        return _places(self._keys, keys) if self._table is None else self._table.take(keys)


def _places(ordered: Indices, keys: Indices) -> Indices:
    if not len(ordered):
        return np.full(len(keys), -1)
    places = ordered.searchsorted(keys)
    return np.where(ordered.take(places, mode="clip") == keys, places, -1)
