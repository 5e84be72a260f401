"""Levels of agreement that suit any column: names, dates, codes, titles and amounts.

Each function takes pairs of rows, and gives each pair the number of its level, or -1 for no
evidence. Learning finds what a level is worth, so one that means nothing in a column does no harm.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from psllite._util.arrays import Floats, Indices
from psllite.errors import OptionError
from psllite.records.cells import Cells, Codes
from psllite.records.comparisons import pair_scores
from psllite.records.vectors import Vectors, feature_counts

# Equal values get their level from the number of records that share them.
_CROWDS = (4, 16, 64, 256, 1024, 4096)
_SAME = (*(f"same among {count}" for count in _CROWDS), "same among more")
TEXT = ("different", *(f"{share}% alike" for share in (20, 40, 60, 80)), "two typos", "one typo")
TEXT += _SAME
AMOUNT = ("different", "within 50%", "within 20%", "within 5%", *_SAME)
_APART = (0.5, 0.2, 0.05)
CODES = ("none shared", "some shared", "a long one shared", "all shared", "all shared, one long")
_LONG_CODE = 5
_MARGIN_STEP = 0.05
MARGIN = tuple(f"{step * _MARGIN_STEP:.2f}" for step in range(19))
# Typos are counted in values of these lengths. In a shorter one, a letter changes the meaning.
_ONE_TYPO, _TWO_TYPOS, _LONGEST_TYPED = 4, 6, 40
_MOST_FUNCTION_LEVELS = 100


class Levels(NamedTuple):
    """Pair i agrees at the level ``names[codes[i]]``. Ours run from least agreement to equality."""

    names: Sequence[str]
    codes: Codes


def of_values(cells: Cells, left: Indices, right: Indices, amounts: bool) -> Levels:
    names, judge = TEXT, partial(_of_texts, cells)
    if amounts and cells.numbers is not None:
        names, judge = AMOUNT, partial(_of_amounts, cells.numbers)
    of_equal = names.index(_SAME[0]) + np.searchsorted(_CROWDS, cells.holders)
    return Levels(names, cells.levels(left, right, judge, of_equal))


def _of_amounts(numbers: Floats, one: Indices, other: Indices) -> Indices:
    a, b = numbers[one], numbers[other]
    apart = np.abs(a - b) / np.maximum(np.maximum(np.abs(a), np.abs(b)), 1e-300)
    return np.sum([apart <= most for most in _APART], axis=0)


def _of_texts(cells: Cells, a: Indices, b: Indices) -> Indices:
    fifths = Vectors(feature_counts(cells.values)).cosines(a, b) * 5
    levels = np.minimum(fifths, TEXT.index("80% alike")).astype(np.int64)
    squeezed = [value.replace(" ", "") for value in cells.values]
    lengths = np.array(list(map(len, squeezed)))
    longer = np.maximum(lengths[a], lengths[b])
    near = np.flatnonzero((np.abs(lengths[a] - lengths[b]) <= 2) & (longer <= _LONGEST_TYPED))
    typos = np.full(len(a), 3.0)
    typos[near] = pair_scores("OSA", "distance", squeezed, a[near], b[near])
    if cells.numbers is not None and np.nanmax(lengths) <= 4:  # years, ages, house numbers
        typos = np.where(np.abs(cells.numbers[a] - cells.numbers[b]) <= 1, 0, np.maximum(typos, 1))
    levels[(typos == 2) & (longer >= _TWO_TYPOS) & (fifths < 3)] = TEXT.index("two typos")
    levels[(typos == 0) | ((typos == 1) & (longer >= _ONE_TYPO))] = TEXT.index("one typo")
    return levels


def of_codes(cells: Cells, left: Indices, right: Indices) -> Levels:
    """The words with a digit in them. Sequels, versions and models differ in little else."""
    words = [
        [word for word in value.split() if not word.isalpha() and any(map(str.isdigit, word))]
        for value in cells.values
    ]
    # Spaces in a code come and go, so a longer one is looked for anywhere in the other text.
    squeezed = [value.replace(" ", "") for value in cells.values]

    def shared(one: int, other: int) -> list[str]:
        return [
            w for w in words[one] if (w in squeezed[other] if len(w) > 3 else w in words[other])
        ]

    def level(one: int, other: int) -> int:
        ours, theirs = shared(one, other), shared(other, one)
        if not (ours or theirs):
            return 0
        whole = len(ours) == len(words[one]) or len(theirs) == len(words[other])
        return 1 + 2 * whole + (max(map(len, ours + theirs)) >= _LONG_CODE)

    def judge(a: Indices, b: Indices) -> Indices:
        return np.array(list(map(level, a.tolist(), b.tolist())))

    coded = np.array([*map(bool, words), False])[cells.codes]
    with_codes = Cells(cells.values, np.where(coded, cells.codes, -1))
    return Levels(CODES, with_codes.levels(left, right, judge))


def of_margins(margins: Floats) -> Levels:
    return Levels(MARGIN, np.clip(margins / _MARGIN_STEP, 0, len(MARGIN) - 1).astype(np.int8))


def by_function(
    function: Callable[[str, str], object], field: str, cells: Cells, left: Indices, right: Indices
) -> Levels:
    """The levels that a user's function names. It sees each two values once."""
    names: dict[str, int] = {}

    def judge(a: Indices, b: Indices) -> Indices:
        found = (function(cells.values[i], cells.values[j]) for i, j in zip(a, b, strict=True))
        return np.array([-1 if n is None else names.setdefault(str(n), len(names)) for n in found])

    codes = cells.levels(left, right, judge)
    if len(names) > _MOST_FUNCTION_LEVELS:
        raise OptionError(
            f"the function for {field} gave {len(names):,} levels, such as {next(iter(names))}; "
            f"return one of at most {_MOST_FUNCTION_LEVELS}, for example by rounding"
        )
    return Levels(list(names), codes)
