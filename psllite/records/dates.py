"""Dates as people write them. One that cannot be, such as 1862-11-75, is a typo worth comparing."""

import re

from psllite._util.diagnostics import report
from psllite.tables import Table

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_MONTH = re.compile(rf"\b({'|'.join(_MONTHS)})[a-z]*", re.IGNORECASE)
_TIME = re.compile(r"[T ]\d\d?:\d\d.*")
_YEAR_FIRST = re.compile(r"(\d{4})(?:[-/.](\d\d?)[-/.](\d\d?)|(\d\d)(\d\d))")
_YEAR_LAST = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.](\d{4})")


def iso_dates(texts: list[str], table: Table) -> list[str]:
    """The distinct cells of a column as year-month-day; what is no date stays as it is."""
    texts = [_TIME.sub("", text) for text in texts]
    late = [found for text in texts if (found := _YEAR_LAST.fullmatch(text))]
    days, months = (sum(int(found[at]) > 12 for found in late) for at in (1, 2))
    if days == months and (unsure := [found[0] for found in late if found[1] != found[2]]):
        message = f"{unsure[0]} is read with its day first; if that is wrong, write the year first"
        report(table.warning("ambiguous-date", None, message))
    return [_iso(text, days >= months) for text in texts]


def _iso(text: str, day_first: bool) -> str:
    numbers = re.findall(r"\d+", text)
    if found := _YEAR_FIRST.fullmatch(text):
        year, month, day = filter(None, found.groups())
    elif _YEAR_LAST.fullmatch(text):
        day, month, year = numbers if day_first else (numbers[1], numbers[0], numbers[2])
    elif (found := _MONTH.search(text)) and sorted(map(len, numbers)) in ([1, 4], [2, 4]):
        month, (day, year) = str(_MONTHS.index(found[1].lower()) + 1), sorted(numbers, key=len)
    else:
        return text
    return f"{year}-{month:0>2}-{day:0>2}"
