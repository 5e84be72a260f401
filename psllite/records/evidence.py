"""The pairs worth comparing, and how far their fields agree."""

from __future__ import annotations

import copy
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from psllite._util.arrays import Indices, Mask
from psllite._util.progress import Progress, silent
from psllite.errors import DataError, OptionError
from psllite.records import agreement
from psllite.records.agreement import Levels
from psllite.records.blocking import sorted_set
from psllite.records.columns import Columns, Field
from psllite.records.comparisons import LEVELS, Comparison
from psllite.records.redundant import redundant_fields, unrelated_fields

MARGIN, CODES = "(margin)", "(codes)"

# A record's candidates in its own table, and in another. The larger of two tables needs fewer.
WITHIN, _BETWEEN, _FEWEST = 12, 5, 2
_NEIGHBOURS = 10
_FEWEST_BEST, _FEWEST_CLOSE = 12, 5
# A best pair is plainly a match if this share of its cosine is margin.
_PLAIN, _PLAIN_SHARE = 0.5, 0.3
_LEAST_PERFECT = 0.5
_BROAD = 2.5
_CLOSE = 0.6


class Evidence:
    """Pair i is of the rows ``left[i]`` < ``right[i]``, in order of ``keys``.

    ``cosines`` are of the records' whole texts. A pair is ``best`` if each of its records is the
    other's nearest. Its *margin* is how far its cosine is above those of its records' other
    neighbours, which tells a match from a crowd of lookalikes. Tables are ``structured`` if they
    are forms of names, dates and codes, without titles or descriptions.
    """

    def __init__(
        self,
        columns: Columns,
        more: Indices,
        saved: Mapping[str, Collection[str]] | None,
        progress: Progress,
    ) -> None:
        """``more`` are pairs to add, as keys. ``saved`` has a saved model's levels."""
        self.columns, self.known = columns, columns.known
        self._saved = saved or {}
        if saved is None:
            self._find_pairs((), more, progress)
            self.fields = self._chosen_fields()
        else:
            self.fields = {n: columns.field_named(n) for n in saved if n not in (MARGIN, CODES)}
        # A column that is not compared only hides the partners, so the search leaves it out.
        if saved is not None or columns.has_unpaired(self.fields.values()):
            self._find_pairs(self.fields.values(), more, progress)
        self._prose = [tuple(n for n in side if side[n].prose) for side in columns.cells]
        self.levels = self._levels(progress)
        filled = sum(np.sum(self.levels[name].codes[self.best] >= 0) for name in self.fields)
        self.broad = self.best.any() and filled >= _BROAD * self.best.sum()
        """Whether likely pairs have several fields to compare."""
        self.structured = self.broad and not any(self._prose)

    def _chosen_fields(self) -> dict[str, Field]:
        columns, likely = self.columns, (self.left[self.likely], self.right[self.likely])
        fields = {field.name: field for field in columns.fields(*likely)}
        if taken := fields.keys() & {MARGIN, CODES}:
            raise DataError(f"link has a field of its own named {min(taken)}; rename the column")
        codes = {name: columns.of(field).codes for name, field in fields.items()}
        misleading = redundant_fields(codes, *likely)
        if not self.known.linked:
            misleading |= unrelated_fields(codes)
        return {n: f for n, f in fields.items() if n not in misleading or columns.comparison(f)}

    def _levels(self, progress: Progress) -> dict[str, Levels]:
        levels = {}
        for done, (name, field) in enumerate(self.fields.items()):
            progress("comparing", done, len(self.fields))
            saved = self._saved.get(name)
            levels[name] = found = self._compared(field, saved)
            if saved and _kind(found.names) != _kind(saved) and (found.codes >= 0).any():
                raise OptionError(
                    f"the model has learned other levels for {name}, such as {min(saved)!r}; "
                    "compare that column as it was compared then"
                )
        if all(self._prose):
            cells = self.columns.of(Field(self._prose[0], self._prose[-1]))
            levels[CODES] = agreement.of_codes(cells, self.left, self.right)
        return levels | {MARGIN: agreement.of_margins(self.margins)}

    def with_pairs(self, keys: Indices, kept: Indices | slice = slice(None)) -> Evidence:
        """The ``kept`` pairs and these. A new one is not near, so its cosine is taken for 0."""
        other = copy.copy(self)
        other.keys = sorted_set(np.append(self.keys[kept], keys))
        other.left, other.right = self.known.split(other.keys)
        old = self.find(other.keys)
        other.cosines = np.append(self.cosines, np.float32(0))[old]
        other.margins = np.append(self.margins, 0)[old]
        other.best = np.append(self.best, False)[old]
        other.levels = other._levels(silent)
        return other

    def random_keys(self, count: int) -> Indices:
        random, size, cut = np.random.default_rng(0), len(self.known), self.known.starts[1]
        left, right = random.integers(0, cut or size, count), random.integers(cut, size, count)
        return self.known.keys(left, right)[left != right]

    def __len__(self) -> int:
        return len(self.left)

    @property
    def enough(self) -> bool:
        """Whether there are enough likely pairs to learn from."""
        return bool(np.count_nonzero(self.best) >= _FEWEST_BEST)

    @property
    def close(self) -> Mask:
        """The pairs that share most of the text that they could share."""
        return self.cosines > _CLOSE * self.perfect

    @property
    def likely(self) -> Mask:
        """The best pairs that are close; or the closer half of them, where next to none are."""
        if np.count_nonzero(self.best & self.close) >= _FEWEST_CLOSE or not self.best.any():
            return self.best & self.close
        return self.best & (self.cosines >= np.median(self.cosines[self.best]))

    def _find_pairs(self, fields: Collection[Field], more: Indices, progress: Progress) -> None:
        size, cut = len(self.known), self.known.starts[1]
        vectors, searches = self.columns.vectors(fields), [(range(size), range(size), WITHIN)]
        if self.known.linked:
            sides = range(cut), range(cut, size)
            searches = [
                (rows, among, np.clip(_BETWEEN * len(among) / max(len(rows), 1), _FEWEST, _BETWEEN))
                for rows, among in (sides, sides[::-1])
            ]
        keys, crowding, first = [more], np.zeros(size), np.full(size, -1)
        for rows, among, count in searches:
            wanted = round(count)
            nearest, cosines = vectors.nearest(rows, among, max(wanted, _NEIGHBOURS), progress)
            crowding[rows.start : rows.stop] = cosines[:, :_NEIGHBOURS].mean(axis=1)
            first[rows.start : rows.stop] = nearest[:, 0]
            found = nearest[:, :wanted] >= 0
            keys.append(
                self.known.keys(rows.start + np.nonzero(found)[0], nearest[:, :wanted][found])
            )
        self.keys = sorted_set(np.concatenate(keys))
        self.left, self.right = self.known.split(self.keys)
        self.cosines = vectors.cosines(self.left, self.right)
        self.margins = self.cosines - (crowding[self.left] + crowding[self.right]) / 2
        self.best: Mask = (first[self.left] == self.right) & (first[self.right] == self.left)
        # Columns that never agree, such as notes, lower the cosine of even a perfect match.
        plain = self.cosines[self.best & (self.margins > _PLAIN * self.cosines)]
        self.perfect = 1.0
        if len(plain) > max(_FEWEST_CLOSE, _PLAIN_SHARE * self.best.sum()):
            self.perfect = float(np.clip(np.quantile(plain, 0.9) / 0.9, _LEAST_PERFECT, 1))

    def rows(self, side: str) -> Indices:
        return self.left if side == "left" else self.right

    def find(self, keys: Indices) -> Indices:
        """The pairs' numbers, or -1 for one that is no candidate."""
        at = np.searchsorted(self.keys, keys)
        if not len(self):
            return at - 1
        return np.where(self.keys[np.minimum(at, len(self) - 1)] == keys, at, -1)

    def _compared(self, field: Field, saved: Collection[str] | None) -> Levels:
        left, right = self.left, self.right
        how = self.columns.comparison(field)
        if how is None:
            cells = self.columns.of(field)
            amounts = cells.fractional if saved is None else _kind(saved) == agreement.AMOUNT
            return agreement.of_values(cells, left, right, amounts)
        if isinstance(how, Comparison):
            return Levels(LEVELS, how.levels(self.known.cells(field, how.clean), left, right))
        cells = self.known.cells(field, lambda texts, _: texts)
        return agreement.by_function(how, field.name, cells, left, right)


def _kind(levels: Collection[str]) -> Sequence[str] | None:
    """Which of our comparisons gives these levels."""
    kinds = agreement.TEXT, agreement.AMOUNT, LEVELS
    return next((kind for kind in kinds if set(kind) == set(levels)), None)
