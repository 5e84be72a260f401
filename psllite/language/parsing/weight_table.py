"""The table in ``1.0 [T] {'ai': 0.5, 'db': 2.0}: ...``, read with one match an entry."""

import math
import re
from itertools import takewhile

from psllite.errors import RuleError
from psllite.language.parsing.tokens import COMMENT, NUMBER, SKIP, STRING, Locate, Token, unquote

_GAP = rf"{SKIP}*+"
_KEY = rf"{STRING}|\({_GAP}{STRING}(?:{_GAP},{_GAP}{STRING})*+{_GAP}\)"
# Each group is optional, so a match ends where a mistake is, and tells what was expected there.
_ENTRY = rf"{_GAP}(?:({_KEY}){_GAP}(?:(:){_GAP}(?:({NUMBER}){_GAP}([,}}])?)?)?)?"
_EXPECTED = (
    "a quoted constant, or several in brackets",
    "a colon",
    "a weight (a number that is not negative)",
    "a comma or }",
)


def read_table(
    table: Token, width: int, locate: Locate
) -> tuple[tuple[tuple[str, ...], float], ...]:
    """The weight of each key, which has ``width`` constants."""

    def error(message: str, offset: int) -> RuleError:
        return RuleError(message, locate(table.start + offset))

    weights: dict[tuple[str, ...], float] = {}
    for entry in (
        () if re.fullmatch(rf"\{{{_GAP}\}}", table) else re.compile(_ENTRY).finditer(table, 1)
    ):
        if entry.lastindex != len(_EXPECTED):
            raise error(f"expected {_EXPECTED[entry.lastindex or 0]}", entry.end())
        key = _key(entry[1], table.start + entry.start(1), locate)
        if len(key) != width:
            message = f"expected one constant for each variable in [...]: {width}, not {len(key)}"
            raise error(message, entry.start(1))
        if key in weights:
            raise error("these constants already have a weight", entry.start(1))
        weights[key] = float(entry[3])
        if weights[key] == math.inf:
            raise error("this number is too large", entry.start(3))
        if entry[4] == "}":
            break
    return tuple(weights.items())


def weight_spans(table: Token) -> list[tuple[int, int]]:
    """Where each weight of a table that has been read is in the text."""
    entries = takewhile(lambda entry: entry[4], re.compile(_ENTRY).finditer(table, 1))
    return [(table.start + entry.start(3), table.start + entry.end(3)) for entry in entries]


def _key(written: str, start: int, locate: Locate) -> tuple[str, ...]:
    if written[0] != "(":
        return (unquote(written, start, locate),)
    quoted = (match for match in re.finditer(rf"({STRING})|{COMMENT}", written) if match[1])
    return tuple(unquote(match[1], start + match.start(), locate) for match in quoted)
