"""From an offset in a text to its line and column."""

from bisect import bisect_right
from collections.abc import Callable
from itertools import accumulate

from psllite.errors import Location

Locate = Callable[[int], Location]


def locator(text: str, source: str) -> Locate:
    lines = text.split("\n")
    starts = list(accumulate((len(line) + 1 for line in lines[:-1]), initial=0))

    def locate(offset: int) -> Location:
        index = bisect_right(starts, offset) - 1
        return Location(source, index + 1, offset - starts[index] + 1, lines[index])

    return locate
