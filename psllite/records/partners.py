"""How many partners the records have, and which pairs plainly are partners.

No label says, so this is judged from the cosines of the whole records, before any learning.
"""

import numpy as np

from psllite._util.arrays import Mask
from psllite.records import agreement
from psllite.records.comparisons import LEVELS
from psllite.records.evidence import Evidence
from psllite.records.frames import SIDES

# A side has duplicates if over this share of its records have a second partner.
_MOST_IN_FORMS, _MOST_IN_TITLES = 0.05, 0.3
# Titles have many lookalikes, but few that are near copies, and on both sides alike.
_NEAR_COPY, _MOST_COPIED, _MOST_LEAD = 0.9, 0.1, 0.1
# Shares are counted as if there were so many more records, since a few prove nothing.
_FEW_RECORDS, _FEW_SHARE = 10, 0.02
_LEAST_SURE = 0.62
_NEAR = 0.8
_STANDING_OUT = 0.3
_MOST_CLASHING = 0.15
# How many of a comparison's lowest levels say that two values have nothing in common.
_CLASHING: dict[object, int] = {agreement.TEXT: 2, LEVELS: 1}


class Partners:
    """``plain`` are the pairs that no one would doubt, and a pair is *sure* if it is as close as
    their median. ``shares`` has, for each side, how many records with a sure pair have two.
    """

    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self.standing_out = evidence.best & (evidence.margins > _STANDING_OUT)
        close = evidence.best & evidence.close
        if close.sum() < _FEW_RECORDS:
            close |= self.standing_out
        self.plain = _agreeing(evidence, close)
        self._usual = float(np.median(evidence.cosines[self.plain])) if self.plain.any() else 1.0
        self.shares = self._with_second(max(self._usual, _LEAST_SURE))

    def _with_second(self, cosine: float) -> dict[str, float]:
        evidence = self._evidence
        rows = [side[evidence.cosines >= cosine] for side in (evidence.left, evidence.right)]
        if not evidence.known.linked:
            rows = [np.concatenate(rows)] * 2
        few = _FEW_RECORDS + _FEW_SHARE * min(map(len, evidence.known.tables))
        return {
            side: float(np.sum(partners > 1) / (np.count_nonzero(partners) + few))
            for side, partners in zip(SIDES, map(np.bincount, rows), strict=True)
        }

    def single_sides(self) -> list[str]:
        """The sides whose records have one partner at most."""
        if self._evidence.structured:
            return [side for side in SIDES if self.shares[side] <= _MOST_IN_FORMS]
        if min(self._with_second(_NEAR_COPY).values()) > _MOST_COPIED:
            return []
        if not self._evidence.known.linked:
            return [] if self.shares["left"] > _MOST_IN_TITLES else list(SIDES)
        most = 2 * min(self.shares.values()) + _MOST_LEAD
        return [side for side in SIDES if self.shares[side] <= most]

    def has_lookalikes(self) -> bool:
        """Where records have several partners: whether lookalikes are many beside them."""
        evidence = self._evidence
        if evidence.structured:
            return bool(self.plain.sum() < (1 - _MOST_CLASHING) * evidence.likely.sum())
        return max(self.shares.values()) <= _MOST_IN_TITLES

    def near_best(self, wary: bool) -> Mask:
        """The close pairs that are near the best of both records, and if ``wary`` near sure too."""
        evidence = self._evidence
        highest = np.full(len(evidence.known), self._usual if wary else 0, evidence.cosines.dtype)
        for rows in (evidence.left, evidence.right):
            np.maximum.at(highest, rows, evidence.cosines)
        bar = _NEAR * np.maximum(highest[evidence.left], highest[evidence.right])
        return evidence.close & (evidence.cosines > bar)


def _agreeing(evidence: Evidence, likely: Mask) -> Mask:
    """These pairs, less those that clash in a third of their fields, as relatives do."""
    pairs = np.flatnonzero(likely)
    closest = pairs[np.argsort(-evidence.cosines[pairs])[: max(_FEW_RECORDS, len(pairs) // 20)]]
    clashes, compared = np.zeros((2, len(pairs)))
    for names, codes in evidence.levels.values():
        lowest = _CLASHING.get(tuple(names), 0)
        agreeing = codes[closest] >= lowest
        # A field that clashes even in the closest pairs, such as a timestamp, is no evidence.
        if lowest and 2 * agreeing.sum() > np.sum(codes[closest] >= 0):
            clashes += (codes[pairs] >= 0) & (codes[pairs] < lowest)
            compared += codes[pairs] >= 0
    kept = likely.copy()
    kept[pairs] = 3 * clashes < np.maximum(compared, 1)
    return kept
