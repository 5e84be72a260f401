"""Text to tokens, and from an offset in the text to its line and column."""

import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Self

from psllite.errors import LimitError, Location, RuleError
from psllite.language.limits import FILE_TOKENS, NAME_LENGTH
from psllite.language.notation import NAME

Locate = Callable[[int], Location]
ESCAPES = {"\\": "\\", "'": "'", '"': '"', "t": "\t", "n": "\n", "r": "\r"}
COMMENT = r"(?:\#|//).*+|/\*(?s:.*?)\*/"
SKIP = rf"(?:[\s\ufeff]++|{COMMENT})"
NUMBER = r"[0-9]++(?:\.[0-9]++)?(?:[eE][-+]?[0-9]++)?"
STRING = r"""(?:'(?:[^'\\\n]++|\\.)*+'|"(?:[^"\\\n]++|\\.)*+")"""

_BRACES = rf"""\{{(?:[^{{}}'"/#]++|{STRING}|{SKIP})*+\}}"""

_PATTERNS = {
    "SKIP": rf"{SKIP}++",
    # These are words of the language only before an atom.
    "TARGET": rf"target(?=\s++{NAME}\s*+\()",
    "READING": rf"(?:observed|cell)(?=\s++{NAME}\s*+\()",
    "NAME": NAME,
    "NUMBER": NUMBER,
    "STRING": STRING,
    "CARDINALITY": rf"\|\s*+{NAME}\s*+\|",
    "FUNCTION": rf"@{NAME}",
    "EXPONENT": r"\^[0-9]+",
    # The two signs of an operator may have space between them. `A < -1` is still a mistake.
    "ARROW": r"<->|[->]\s*+>|<\s*+<|<-|<\s++-(?=\s)",
    "COMPARISON": r"[=!~]\s*+=|%|\^",
    "RELATION": r"[<>](?:\s*+=)?|=(?![><])",
    "OR": r"\|(?:\s*+\|)?",
    "AND": r"&(?:\s*+&)?",
    "NOT": r"[!~]",
    "PLUS": r"\+",
    "MINUS": r"-",
    "TIMES": r"\*|/(?!\*)",
    "DOT": r"\.",
    "LPAR": r"\(",
    "RPAR": r"\)",
    "LSQB": r"\[",
    "RSQB": r"\]",
    # Braces before the rest of a weight; a filter has no colon or * after it.
    "TABLE": rf"{_BRACES}(?={SKIP}*+[:*])",
    "LBRACE": r"\{",
    "RBRACE": r"\}",
    "COMMA": r",",
    "DEFINE": rf":=(?:{SKIP}*+{_BRACES})?",
    "IF": r":-",
    "COLON": r":",
    "WILDCARD": r"_(?![A-Za-z0-9_])",
    "STRAY": r"""=[><]|/\*(?s:.*)|['"].*|.""",
}
_TOKEN = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _PATTERNS.items()))
_WEIGHT = re.compile(r":\s*+[0-9]")
_DIGITS = re.compile("[0-9]{1,20}")
_OPERATORS = ("ARROW", "COMPARISON", "RELATION", "OR", "AND")
OPERAND_ENDS = ("RPAR", "RSQB", "NAME", "STRING", "NUMBER", "CARDINALITY")
_PREFIXES = ("NOT", "MINUS", "TARGET", "READING")
OPERAND_STARTS = ("LPAR", "NAME", "STRING", "NUMBER", "CARDINALITY", "FUNCTION", *_PREFIXES)

_GAP = re.compile(rf"{SKIP}*+")
_TYPESET = {"∧": "&", "∨": "|", "¬": "!", "→": "->", "⇒": "->", "←": "<-"}
_TYPESET |= {"≤": "<=", "≥": ">=", "≠": "!=", "−": "-", "–": "-", "×": "*"}
_STRAYS = {
    "'": "this quote is not closed on its line",
    '"': "this quote is not closed on its line",
    "/*": "this comment is never closed with */",
    "=>": "write -> for an implication, or >= for at least",
    "=<": "write <= for at most",
    ";": "a hard rule ends with a dot, and a weighted rule needs no ending; or is written |",
    "_": "a name starts with a letter",
    **dict.fromkeys("‘’“”`´", "a constant takes straight quotes, ' or \""),
    **{sign: f"write {plain} for {sign}" for sign, plain in _TYPESET.items()},
}


class Token(str):
    """A piece of a rule's text; ``start`` and ``end`` are offsets in the whole text."""

    __slots__ = ("end", "kind", "start")
    kind: str
    start: int
    end: int

    def __new__(cls, kind: str, text: str, start: int, end: int = 0) -> Self:
        token = str.__new__(cls, text)
        token.kind, token.start, token.end = kind, start, end or start + len(text)
        return token


class Stray(Token):
    """Text that is no token. It spoils its own rule, and the next can still be read."""

    message: str

    @classmethod
    def of(cls, text: str, start: int, message: str) -> Self:
        token = cls("STRAY", text, start)
        token.message = message
        return token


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


def scan(text: str, locate: Locate) -> Iterator[Token]:
    """Every token. What is none comes as a `Stray`."""
    _check_size(text, locate)
    may_end = False
    for kind, value, start in _pieces(text):
        end = start + len(value)
        if kind == "SKIP":
            may_end &= "\n" not in value
            continue
        if kind in _OPERATORS:
            value = "".join(value.split())
        if kind == "STRAY":
            hint = "; names use ASCII letters, digits and _" if value.isalnum() else ""
            known = _STRAYS.get(value[:2]) or _STRAYS.get(value[0])
            yield Stray.of(value, start, known or f"{value!r} has no meaning in a rule{hint}")
        elif len(value) > NAME_LENGTH and kind not in ("STRING", "TABLE"):
            message = f"a name or a number may have at most {NAME_LENGTH:,} characters"
            raise LimitError(message, locate(start))
        # Otherwise `.5: ...` could end the rule before it, and give this one the weight 5.
        elif kind == "DOT" and not may_end and (digits := _DIGITS.match(text, end)):
            yield Stray.of(value, start, f"a number starts with a digit: write 0.{digits[0]}")
        else:
            yield Token(kind, value, start, end)
        may_end = kind in OPERAND_ENDS


def _pieces(text: str) -> Iterator[tuple[str, str, int]]:
    """The kind, text and offset of each match, read in the light of the tokens before it."""
    last = before_last = ""
    is_head: list[bool] = []  # for each open bracket: whether its atom could be a definition's head
    after_head = False
    for match in _TOKEN.finditer(text):
        kind, value, start = match.lastgroup or "", match.group(), match.start()
        if kind == "IF" and not after_head:  # as in `1:-2 * A(X) <= 0`
            yield "COLON", ":", start
            kind, value, start = "MINUS", "-", start + 1
        elif kind == "DEFINE" and len(value) > 2:
            yield kind, ":=", start
            start = _GAP.match(text, start + 2).end()  # type: ignore[union-attr]
            kind, value = "TABLE", text[start : match.end()]
        elif kind in ("TARGET", "READING") and compares(before_last, last):
            kind = "NAME"  # a variable that ends one rule, before the atom that starts the next
        yield kind, value, start
        if kind != "SKIP":
            if kind == "LPAR":
                is_head.append(before_last != "TIMES")
            after_head = kind == "RPAR" and bool(is_head) and is_head.pop()
            before_last, last = last, kind


def compares(operand: str, sign: str) -> bool:
    """Whether tokens of these kinds start a comparison of two arguments."""
    return operand in ("NAME", "STRING") and sign in ("COMPARISON", "MINUS")


def refuse_strays(tokens: list[Token], locate: Locate) -> None:
    for token in tokens:
        if isinstance(token, Stray):
            raise RuleError(token.message, locate(token.start))


def unquote(written: str, start: int, locate: Locate) -> str:
    """The text of a quoted constant, which is at the offset ``start``."""

    def unescape(match: re.Match[str]) -> str:
        if match[1] not in ESCAPES:
            message = rf"unknown escape {match[0]}; write \\ for a backslash"
            raise RuleError(message, locate(start + 1 + match.start()))
        return ESCAPES[match[1]]

    return re.sub(r"\\(.)", unescape, written[1:-1]) if "\\" in written else written[1:-1]


def _check_size(text: str, locate: Locate) -> None:
    if len(text) <= FILE_TOKENS:
        return
    count = 0
    for match in _TOKEN.finditer(text):
        count += match.lastgroup != "SKIP"
        if match.lastgroup in ("TABLE", "DEFINE"):
            count += sum(1 for _ in islice(_WEIGHT.finditer(text, *match.span()), FILE_TOKENS))
        if count > FILE_TOKENS:
            message = f"a rule file may have at most {FILE_TOKENS:,} names, numbers and signs"
            raise LimitError(message, locate(match.start()))
