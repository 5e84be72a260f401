"""From an offset in a text to its line and column."""

from collections.abc import Callable

from psllite.errors import Location

Locate = Callable[[int], Location]


def locator(text: str, source: str) -> Locate:
    """It moves from the line last asked for, so a text of many lines needs no index."""
    number, start, line = 1, 0, text.partition("\n")[0]

    def locate(offset: int) -> Location:
        nonlocal number, start, line
        if not start <= offset <= start + len(line):
            number += text.count("\n", start, offset) - text.count("\n", offset, start)
            start, end = text.rfind("\n", 0, offset) + 1, text.find("\n", offset)
            line = text[start:] if end < 0 else text[start:end]
        return Location(source, number, offset - start + 1, line)

    return locate
