"""Fields that mislead: those that only repeat another, and those that have no bearing on any.

A town's latitude and county repeat the town. A model takes each field for new evidence, so it would
take all who share a town for one person.
"""

from collections.abc import Mapping
from itertools import compress

import numpy as np

from psllite._util.arrays import Floats, Indices, Mask

_MOST_ROWS, _FEWEST_PAIRS = 20_000, 50
_EXACT = 0.99
# A field that strangers share more often than this, such as a sex, misleads too little to go.
_MOST_BY_CHANCE = 0.3
# A field stays if it mends the other's gaps and typos in this share of the likely pairs.
_MENDING = 0.05
_WITNESSES, _RARELY = 2, 0.05
# A field that strangers share less often may be what tells them apart, so it is never unrelated.
_LEAST_BY_CHANCE = 0.015
_MOST_SPREADS = 4
_CROWDED = 0.75  # of the rows repeat an earlier row's key


def redundant_fields(codes: Mapping[str, Indices], left: Indices, right: Indices) -> set[str]:
    """Those that some *key* decides. ``codes`` has each field's, and the pairs are likely ones.

    A key such as a passport number decides the other fields too, but those who share it are one
    person. So *witnesses* must show that they are not: fields that likely pairs agree on, that
    strangers rarely do, and that records with the same key mostly differ in.
    """
    if len(codes) < _WITNESSES + 2 or not len(left):
        return set()
    table, rows, by_chance = _sampled(codes)
    step = len(left) // _MOST_ROWS + 1
    likely = _agreement(table, left[::step], right[::step])
    when_likely = _shares(*likely)
    telling = (when_likely > 0.5) & (by_chance < _RARELY)
    redundant = np.zeros(len(table), bool)
    for key in np.argsort(-table.max(axis=1), kind="stable"):  # Of two, the finer is the key.
        equal, present = _agreement_given(key, table, rows)
        if redundant[key] or equal.shape[1] < _FEWEST_PAIRS:
            continue
        when_sharing = _shares(equal, present)
        if np.sum(telling & (when_sharing < when_likely / 2)) >= _WITNESSES:
            mends = (likely[0] & ~likely[0][key]).mean(axis=1) > _MENDING
            redundant |= (when_sharing >= _EXACT) & (by_chance <= _MOST_BY_CHANCE) & ~mends
            redundant[key] = False
    return set(compress(codes, redundant))


def unrelated_fields(codes: Mapping[str, Indices]) -> set[str]:
    """Those of few values that vary by chance alone among the many rows of one thing.

    Such are the wards of a patient's visits. The nearest of many rows agree on them too, so the
    candidates would make them look like evidence.
    """
    if len(codes) < 3:
        return set()
    table, rows, by_chance = _sampled(codes)
    unrelated, has_crowds = by_chance >= _LEAST_BY_CHANCE, False
    for key in range(len(table)):
        equal, present = _agreement_given(key, table, rows)
        agreeing, compared = equal.sum(axis=1), present.sum(axis=1)
        others = np.arange(len(table)) != key
        # Agreeing less than by chance is evidence too, as the sizes of one product do.
        expected = compared * by_chance
        spread = np.sqrt(expected * (1 - by_chance) * (1 + compared / len(rows)))
        unrelated &= ~others | (np.abs(agreeing - expected) <= _MOST_SPREADS * spread)
        decided = others & (agreeing - expected > (compared - expected) / 2)
        has_crowds |= bool(decided.any() and equal.shape[1] > _CROWDED * (len(rows) - 1))
    return set(compress(codes, unrelated)) if has_crowds else set()


def _sampled(codes: Mapping[str, Indices]) -> tuple[Indices, Indices, Floats]:
    """The (fields, rows) codes, some rows in random order, and how often strangers agree."""
    table = np.array(list(codes.values()))
    rows = np.random.default_rng(0).permutation(table.shape[1])[:_MOST_ROWS]
    return table, rows, _shares(*_agreement(table, rows[:-1], rows[1:]))


def _agreement_given(key: int, table: Indices, rows: Indices) -> tuple[Mask, Mask]:
    """`_agreement` of each of these rows with the next one that shares its key."""
    order = rows[np.argsort(table[key, rows], kind="stable")]
    equal, present = _agreement(table, order[:-1], order[1:])
    return equal[:, equal[key]], present[:, equal[key]]


def _agreement(table: Indices, left: Indices, right: Indices) -> tuple[Mask, Mask]:
    """For each field and pair of rows: whether they are equal, and whether both have a value."""
    a, b = table[:, left], table[:, right]
    present = (a >= 0) & (b >= 0)
    return present & (a == b), present


def _shares(equal: Mask, present: Mask) -> Floats:
    return equal.sum(axis=1) / np.maximum(present.sum(axis=1), 1)
