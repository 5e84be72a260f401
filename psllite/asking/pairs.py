"""Asking whether two records are the same, for `Linkage.ask`."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from psllite._util.diagnostics import collect
from psllite.asking.items import ItemQuestion, Items, Said
from psllite.asking.loop import Asking, Entry, Loop
from psllite.asking.terminal import side_by_side
from psllite.errors import DataError

if TYPE_CHECKING:
    from psllite.records import Linkage


def ask_about_pairs(linkage: "Linkage", asking: Asking, is_one_table: bool) -> "Linkage":
    loop = _PairLoop(linkage, asking, is_one_table)
    loop.run()
    return loop.linkage


class _PairLoop(Loop):
    """The items are the candidate pairs. A pair's neighbours are those that share a record."""

    def __init__(self, linkage: "Linkage", asking: Asking, is_one_table: bool) -> None:
        left, right = (linkage.pairs[side].to_list() for side in ("left", "right"))
        atoms = list(zip(left, right, strict=True))
        super().__init__(Items("Same", atoms, is_symmetric=is_one_table), asking)
        self._first = self.linkage = linkage
        self._records = pd.Series(left + right).factorize()[0].reshape(2, -1)
        if not is_one_table:  # two tables may use the same ids
            self._records[1] += self._records.size

    def _assume(self, said: Said) -> object:
        # The weights stay: the doubtful pairs are too biased a sample to learn them from.
        same, different = (
            [self.items.items[item] for item, answer in said.items() if answer is wanted]
            for wanted in (True, False)
        )
        try:
            with collect(hold=True):
                self.linkage = self._first.refit(same=same, different=different, learn=False)
        except DataError as conflict:
            return conflict
        return None

    def _next(self) -> Entry | None:
        doubts = 1 - np.abs(2 * np.asarray(self.linkage.pairs["probability"]) - 1)
        doubts[list(self.said)] = 0
        by_record = np.bincount(self._records.ravel(), np.tile(doubts, 2))
        worth = doubts * (by_record[self._records].sum(axis=0) - doubts)
        # Pairs that are certain, as those that the user gave are, need no question.
        return Entry(int(worth.argmax())) if worth.any() else None

    def _question(self, item: int, **more: Any) -> ItemQuestion:
        fields = self.linkage.side_by_side(*self.items.items[item])
        records = [{row[0]: row[side] for row in fields} for side in (1, 2)]
        values = np.asarray(self.linkage.pairs["probability"])
        return ItemQuestion.about(
            self.items, item, values, description=side_by_side(records), **more
        )
