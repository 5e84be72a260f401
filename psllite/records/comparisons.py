"""The comparisons that a user chooses for a column, and how far pairs agree by them."""

import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date as Day
from functools import partial
from typing import Any

import numpy as np

from psllite._util.arrays import Floats, Indices, Mask
from psllite._util.checks import checked_keywords
from psllite._util.extras import import_extra
from psllite.errors import DataError, OptionError
from psllite.records.cells import Cells, Codes, folded
from psllite.records.dates import iso_dates
from psllite.records.frames import Cleaner, Coded, Frame, Records, table_of
from psllite.tables import Table
from psllite.tables.cells import constant_text, decimal_mark, parse_value, ungrouped

Nearness = Callable[[list[str], Indices, Indices], tuple[Mask, Mask]]

LEVELS = ("different", "similar", "close", "same rare", "same", "same common", "same very common")
# The shares of the records above which a value stops being rare, is common, and is very common.
_SHARES = (0.001, 0.01, 0.1)
_RARE, _SAME = LEVELS.index("same rare"), LEVELS.index("same")


def _folded(texts: list[str], table: Table) -> Sequence[str]:
    return list(map(folded, texts))


@dataclass(frozen=True)
class Comparison:
    """``clean`` gives equal values one spelling. ``near`` takes the distinct values and pairs of
    their positions, and says which pairs are close and which are at least similar."""

    near: Nearness | None
    common: bool
    clean: Cleaner = _folded

    def levels(self, cells: Cells, left: Indices, right: Indices) -> Codes:
        """Each pair's position in `LEVELS`."""

        def judge(a: Indices, b: Indices) -> Indices:
            if self.near is None:
                return np.zeros_like(a)
            close, similar = self.near(cells.values, a, b)
            return np.where(close, LEVELS.index("close"), similar)

        by_share = _RARE + np.searchsorted(_SHARES, cells.holders / cells.holders.sum())
        return cells.levels(left, right, judge, np.where(self.common, by_share, _SAME))


@checked_keywords
def compare(
    records: object,
    pairs: object,
    fields: Mapping[str, Comparison],
    *,
    other: object = None,
    id: str = "id",  # noqa: A002
) -> Frame:
    """A row for each pair and field: the two ids, ``field`` and ``level``.

    There is no row where either value is missing. Agreeing on a rare value says more than on a
    common one, so the level says which it was.
    """
    named = isinstance(fields, Mapping) and fields
    if not named or not all(isinstance(one, Comparison) for one in fields.values()):
        example = "{'name': records.text()}"
        raise OptionError(f"fields maps columns to comparisons, as in {example}: {fields!r:.80}")
    known = Records(records, other, id)
    left, right = known.rows_of(table_of(pairs, "the pairs"))
    columns = [
        how.levels(known.column(name, how.clean), left, right) for name, how in fields.items()
    ]
    levels = np.stack(columns, axis=1)
    pair, field = np.nonzero(levels >= 0)
    return known.pairs(
        left[pair],
        right[pair],
        field=Coded(list(fields), field),
        level=Coded(LEVELS, levels[pair, field]),
    )


@checked_keywords
def exact(*, common: bool = True) -> Comparison:
    """The same or different, for categories and places. Case, accents and spacing never count."""
    return Comparison(None, common)


@checked_keywords
def text(close: float = 0.88, similar: float = 0.7, *, common: bool = True) -> Comparison:
    """By Jaro-Winkler similarity, for names."""
    _check_order("0 <= similar <= close <= 1", similar, close, 1)

    def near(values: list[str], left: Indices, right: Indices) -> tuple[Mask, Mask]:
        similarity = pair_scores("JaroWinkler", "similarity", values, left, right)
        return similarity >= close, similarity >= similar

    return Comparison(near, common)


@checked_keywords
def code(close: int = 1, similar: int = 2, *, common: bool = True) -> Comparison:
    """By the number of typos, for postcodes and phone numbers. Only letters and digits count."""
    _check_order("0 <= close <= similar", close, similar)

    def near(values: list[str], left: Indices, right: Indices) -> tuple[Mask, Mask]:
        typos = pair_scores("OSA", "distance", values, left, right)
        return typos <= close, typos <= similar

    def clean(texts: list[str], table: Table) -> list[str]:
        return ["".join(filter(str.isalnum, folded(one))) for one in texts]

    return Comparison(near, common, clean)


@checked_keywords
def number(
    close: float = 0.01, similar: float = 0.1, *, relative: bool = True, common: bool = True
) -> Comparison:
    """By their difference: as a share of the larger, or else in their own unit."""
    _check_order("0 <= close <= similar", close, similar)

    def near(values: list[str], left: Indices, right: Indices) -> tuple[Mask, Mask]:
        a, b = np.array(values, float)[np.stack([left, right])]
        difference = abs(a - b) / (np.maximum(abs(a), abs(b)) if relative else 1) / (1 + 1e-9)
        return difference <= close, difference <= similar

    return Comparison(near, common, _numbers)


@checked_keywords
def date(
    close: float = 1, similar: float = 31, *, common: bool = True, day_first: bool | None = None
) -> Comparison:
    """By the days between them. One typo is close, and two are similar.

    Another century, or day and month swapped, is close too. ``day_first`` says how to read
    03/04/1990, in a column where no other date shows it.
    """
    _check_order("0 <= close <= similar", close, similar)

    def near(values: list[str], left: Indices, right: Indices) -> tuple[Mask, Mask]:
        typos = pair_scores("OSA", "distance", values, left, right)
        days = np.array(list(map(_day, values)))
        swapped = np.array([_day(f"{one[:5]}{one[8:]}-{one[5:7]}") for one in values])
        apart = abs(days[left] - days[right])
        short = np.array([one[2:] for one in values])  # A year of two digits names no century.
        turned = (swapped[left] == days[right]) | ((short[left] == short[right]) & (apart > 0))
        return (typos <= 1) | turned | (apart <= close), (typos <= 2) | (apart <= similar)

    return Comparison(near, common, partial(iso_dates, day_first=day_first))


def pair_scores(metric: str, kind: str, values: list[str], left: Indices, right: Indices) -> Floats:
    """One of RapidFuzz's measures, for each pair of positions in ``values``."""
    rapidfuzz: Any = import_extra("rapidfuzz", "records", "comparing text")
    scorer, cells = getattr(getattr(rapidfuzz.distance, metric), kind), np.array(values, object)
    return rapidfuzz.process.cpdist(cells[left], cells[right], scorer=scorer, dtype=np.float64)


def _day(iso: str) -> float:
    try:
        return Day.fromisoformat(iso).toordinal()
    except ValueError:
        return math.nan


def _numbers(texts: list[str], table: Table) -> list[str]:
    decimal = decimal_mark(texts)
    try:
        found = [parse_value(ungrouped(one, decimal)) if one else 0.0 for one in texts]
    except ValueError as error:
        raise DataError(str(error).partition(";")[0], table.place(None)) from None
    for one, value in zip(texts, found, strict=True):
        if not math.isfinite(value):
            raise DataError(f"{one!r} is compared as a number, but is none", table.place(None))
    return [one and constant_text(value) for one, value in zip(texts, found, strict=True)]


def _check_order(rule: str, *bounds: Any) -> None:
    real = all(isinstance(one, numbers.Real) and float(one) >= 0 for one in bounds)
    if not real or list(bounds) != sorted(bounds):
        raise OptionError(f"the thresholds must be numbers with {rule}, not {bounds[:2]}")
