"""Which pairs of records are worth comparing: those that share the key of some block."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from psllite._util.arrays import Indices, spans, starts_of
from psllite._util.checks import check_count, checked_keywords
from psllite._util.distinct import pack
from psllite.errors import LimitError, OptionError
from psllite.records.cells import folded
from psllite.records.frames import Cleaner, Frame, Records, table_of

Part = int | Callable[[str], object] | None
Block = str | Sequence[str] | Mapping[str, Part]

_LIMIT = 10_000_000


@checked_keywords
def candidates(
    records: object,
    on: Sequence[Block],
    *,
    other: object = None,
    id: str = "id",  # noqa: A002
    limit: int = _LIMIT,
) -> Frame:
    """Each pair that agrees on some block, once: within ``records``, or between it and ``other``.

    A block is a column, a list of columns, or a mapping from columns to how many characters count
    (None for all) or to a function of the text. A missing value agrees with nothing. If the blocks
    hold more than ``limit`` pairs, it is refused before any is made.
    """
    check_count("limit", limit)
    known = Records(records, other, id)
    return known.pairs(*known.split(blocked_pairs(known, on, limit)))


def blocked_pairs(known: Records, on: Sequence[Block], limit: int = _LIMIT) -> Indices:
    """Their keys, in order."""
    blocks = [_Block(known, block) for block in _blocks(on)]
    if (total := sum(block.size for block in blocks)) > limit:
        worst = max(blocks, key=lambda block: block.size)
        raise LimitError(
            f"the blocks hold {total:,} pairs, and the limit is {limit:,}. Of these, "
            f"{worst.size:,} agree on {worst.name}, where {worst.commonest()}; add a column to "
            "that block, or raise the limit"
        )
    return sorted_set(np.concatenate([one.pairs() for one in blocks]))


@checked_keywords
def count_candidates(
    records: object,
    on: Sequence[Block],
    *,
    other: object = None,
    id: str = "id",  # noqa: A002
) -> Frame:
    """Each ``block`` and its number of ``pairs``, without making them. Blocks may share pairs."""
    known = Records(records, other, id)
    blocks = [_Block(known, block) for block in _blocks(on)]
    return known.frame({"block": [b.name for b in blocks], "pairs": [b.size for b in blocks]})


@checked_keywords
def sample_others(
    records: object,
    pairs: object,
    size: int = 30_000,
    *,
    other: object = None,
    id: str = "id",  # noqa: A002
    seed: int = 0,
) -> Frame:
    """Random pairs that are not in ``pairs``, each with the ``count`` of such pairs it stands for.

    They show a model how often strangers agree by chance.
    """
    check_count("size", size)
    check_count("seed", seed, 0)
    known = Records(records, other, id)
    left, right = known.rows_of(table_of(pairs, "the pairs"))
    # Pairs are numbered row by row. A row's partners are the rows after it, or the other table's.
    rows = np.arange(len(known.tables[0]))
    first = np.full(len(rows), known.starts[1]) if known.linked else rows + 1
    starts = starts_of(len(known) - first)
    left, right = np.sort([left, right], axis=0)[:, left != right]
    taken = sorted_set(starts[left] + right - first[left])
    free = int(starts[-1]) - len(taken)
    chosen = np.sort(np.random.default_rng(seed).choice(free, min(size, free), replace=False))
    chosen += np.searchsorted(taken - np.arange(len(taken)), chosen, "right")
    left = np.searchsorted(starts, chosen, "right") - 1
    count = np.full(len(chosen), free / max(len(chosen), 1))
    return known.pairs(left, chosen - starts[left] + first[left], count=count)


def sorted_set(keys: Indices) -> Indices:
    keys = np.sort(keys)  # np.unique hashes first, which is several times slower.
    return keys[np.diff(keys, prepend=-1) > 0]


def _blocks(on: Any) -> list[Mapping[str, Part]]:
    blocks = []
    for block in [on] if isinstance(on, str | Mapping) or not isinstance(on, Sequence) else on:
        if isinstance(block, str | list | tuple):
            block = dict.fromkeys([block] if isinstance(block, str) else map(str, block))
        parts = block.values() if isinstance(block, Mapping) else [0]
        if not all(p is None or callable(p) or (isinstance(p, int) and p > 0) for p in parts):
            raise OptionError(
                "a block is a column, a list of columns, or a mapping such as "
                f"{{'surname': 3, 'town': None}}, not {block!r:.80}"
            )
        blocks.append(block)
    if not blocks:
        raise OptionError("on needs a block; for all pairs, give one with no columns: on=[[]]")
    return blocks


class _Block:
    """Sorted by key, each record's partners are one stretch: ``_order[_first:][:_counts]``."""

    def __init__(self, known: Records, parts: Mapping[str, Part]) -> None:
        names = (
            f"{name}[:{part}]" if isinstance(part, int) else name for name, part in parts.items()
        )
        self.name, self._known = " and ".join(names) or "nothing", known
        self._columns = [known.column(name, _cleaner(part)) for name, part in parts.items()]
        codes = np.array([np.zeros(len(known)), *(c.codes for c in self._columns)], np.int32)
        keys, rows = pack(codes), np.flatnonzero((codes >= 0).all(axis=0))
        order = rows[np.argsort(keys[rows], kind="stable")]
        self._left = order[order < len(known.tables[0])]
        self._order = order[order >= known.starts[1]]
        ends = np.searchsorted(keys[self._order], keys[self._left], "right")
        starts = np.searchsorted(keys[self._order], keys[self._left])
        self._first = starts if known.linked else np.arange(1, len(order) + 1)
        self._counts = ends - self._first
        self.size = int(self._counts.sum())

    def pairs(self) -> Indices:
        right = self._order[spans(self._first, self._counts)]
        return self._known.keys(np.repeat(self._left, self._counts), right)

    def commonest(self) -> str:
        row = self._left[self._counts.argmax()]
        key = ", ".join(repr(cells.text(row)) for cells in self._columns)
        return f"a record with {key or 'any values'} has {self._counts.max():,} partners"


def _cleaner(part: Part) -> Cleaner:
    def key(text: str) -> str:
        if not callable(part):
            return folded(text)[:part]
        found = part(text) if text else None
        return "" if found is None else str(found)

    return lambda texts, table: list(map(key, texts))
