"""Rules that a config lists or names. Errors point into the config's own file."""

import re
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path

from psllite.config import document
from psllite.config.document import Text, where
from psllite.errors import Location, OptionError
from psllite.language import Rule, read_rules
from psllite.language.parsing.parser import parse_embedded_rule
from psllite.language.parsing.tokens import Locate, locator

_ESCAPE = re.compile(r"\\u[dD][89abAB]\w\w\\u\w{4}|\\u\w{4}|\\U\w{8}|\\x\w\w|\\.")


def config_rules(name: str, value: object, folder: Path, encoding: str | None) -> list[Rule]:
    if value is not None and not document.is_list(value):
        return list(read_rules(document.file(name, value, folder), encoding=encoding))
    rules: list[Rule] = []
    for index, entry in enumerate(document.items(name, value), start=1):
        if isinstance(entry, Mapping):
            message = "a rule is text: put it in quotes, or its colon makes it an object"
            raise OptionError(message, where(entry))
        if not isinstance(entry, str):
            raise OptionError("each rule is text in quotes", where(entry, value))
        locate = (
            _within_file(entry) if isinstance(entry, Text) else locator(entry, f"<rule {index}>")
        )
        rules += parse_embedded_rule(entry, locate)
    return rules


def _within_file(text: Text) -> Locate:
    """It walks only as far as it is asked, so an overlong rule is refused at once."""
    walk, positions = _positions(text), list[int]()

    def locate(offset: int) -> Location:
        positions.extend(islice(walk, max(0, offset + 1 - len(positions))))
        return text.locate(text.offset + min(positions[offset], len(text.written)))

    return locate


def _positions(text: Text) -> Iterator[int]:
    """Where each character is in the written form, with its quotes, escapes and folded lines."""
    written = text.written
    quote = written[:1] if written[:1] in ("'", '"') else ""
    position = written.find("\n") + 1 if written[:1] in ("|", ">") else len(quote)
    for character in text:
        escape = _ESCAPE.match(written, position) if quote else None
        while not escape and not character.isspace() and written[position : position + 1].isspace():
            position += 1
        yield position
        if escape:
            position = escape.end()
        else:
            position += 2 if character == quote == "'" else 1
    yield position
