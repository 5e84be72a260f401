"""JSON as LINQS PSL takes it: comments, single quotes, trailing commas, ``007`` and ``+1``.

No JSON library takes all of these or says where a value was written.
"""

import json
import re
from typing import Any

from psllite.config.document import Entries, Items, check_depth, check_new_key, placed, text_at
from psllite.errors import OptionError
from psllite.language.parsing.tokens import locator

_TOKEN = re.compile(
    r"""(?:\s++|(?:\#|//).*+|/\*(?s:.*?)\*/)*+
    (?: (?P<string>"(?:[^"\\\n]++|\\.)*+"|'(?:[^'\\\n]++|\\.)*+')
      | (?P<number>[-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?)
      | (?P<other>\w++|/\*|.|\Z) )""",
    re.VERBOSE,
)
_ESCAPE = re.compile(r"(?:\\u[0-9a-fA-F]{4})+|\\.")
_WORDS = {"true": True, "false": False, "null": None}
_CAUSES = {
    '"': "this quote is not closed on its line",
    "'": "this quote is not closed on its line",
    "/*": "this comment is never closed with */",
    **dict.fromkeys("“”‘’„", "this is a curly quote; type a straight one"),
    **dict.fromkeys(("True", "False", "None"), "JSON spells these true, false and null"),
}
_LONGEST_NUMBER = 400


def parse_json(text: str, source: str) -> Any:
    reader = _Reader(text, source)
    value = reader.value(0)
    if reader.token:
        raise reader.expected("the end of the file")
    return value


class _Reader:
    def __init__(self, text: str, source: str) -> None:
        self.matches = _TOKEN.finditer(text)
        self.locate = locator(text, source)
        self.advance()

    def advance(self) -> None:
        match = next(self.matches)
        self.kind = match.lastgroup or ""
        self.token, self.offset = match[self.kind], match.start(self.kind)

    def expected(self, what: str) -> OptionError:
        found = f"found {self.token[:40]}" if self.token else "the file ends"
        message = _CAUSES.get(self.token, f"expected {what}, but {found}")
        return OptionError(message, self.locate(self.offset))

    def value(self, depth: int) -> Any:
        token = self.token
        value: Any
        if self.kind == "string":
            value = text_at(self.unquote(), token, self.offset, self.locate)
        elif self.kind == "number" and len(token) <= _LONGEST_NUMBER:
            value = int(token) if token.lstrip("+-").isdigit() else float(token)
        elif token in ("[", "{"):
            value = self.container(depth)
        elif token in _WORDS:
            value = _WORDS[token]
        else:
            raise self.expected("a value (text in quotes, a number, a list or an object)")
        self.advance()
        return value

    def container(self, depth: int) -> Any:
        check_depth(depth, self.offset, self.locate)
        closer = "]" if self.token == "[" else "}"
        values = placed(Items() if closer == "]" else Entries(), self.offset, self.locate)
        self.advance()
        while self.token != closer:
            if not self.token:
                raise OptionError(f"this is never closed with {closer}", self.locate(values.offset))
            if closer == "]":
                values.append(self.value(depth + 1))
            else:
                key, value = self.key(), self.value(depth + 1)
                check_new_key(key, value, values)
                values[key] = value
            if self.token == ",":
                self.advance()
            elif self.token not in (closer, ""):
                raise self.expected(f"a comma or {closer}")
        return values

    def key(self) -> str:
        if self.kind != "string":
            raise self.expected("a name in quotes")
        key: str = self.value(0)
        if self.token != ":":
            raise self.expected("a colon")
        self.advance()
        return key

    def unquote(self) -> str:
        inner = self.token[1:-1]
        return _ESCAPE.sub(self.unescape, inner) if "\\" in inner else inner

    def unescape(self, match: re.Match[str]) -> str:
        try:
            characters: str = "'" if match[0] == r"\'" else json.loads(f'"{match[0]}"')
            characters.encode()  # half of a surrogate pair is no text
        except ValueError:
            message = rf"bad escape {match[0][:12]}; write \\ for a backslash, or / in a path"
            raise OptionError(message, self.locate(self.offset + 1 + match.start())) from None
        return characters
