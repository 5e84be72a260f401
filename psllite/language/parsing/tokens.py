"""Text to tokens, and tokens to one list for each rule."""

import re
from collections.abc import Iterator
from itertools import islice

from psllite.errors import LimitError, RuleError
from psllite.language.limits import FILE_TOKENS, NAME_LENGTH, RULE_TOKENS
from psllite.language.parsing.nodes import Token
from psllite.language.parsing.source import Locate

NAME = r"[A-Za-z][A-Za-z0-9_]*"
ESCAPES = {"\\": "\\", "'": "'", '"': '"', "t": "\t", "n": "\n", "r": "\r"}
SKIP = r"(?:[\s\ufeff]++|(?:\#|//).*+|/\*(?s:.*?)\*/)"
NUMBER = r"[0-9]++(?:\.[0-9]++)?(?:[eE][-+]?[0-9]++)?"
STRING = r"""(?:'(?:[^'\\\n]++|\\.)*+'|"(?:[^"\\\n]++|\\.)*+")"""

_PATTERNS = {
    "SKIP": rf"{SKIP}++",
    "NAME": NAME,
    "NUMBER": NUMBER,
    "STRING": STRING,
    "CARDINALITY": rf"\|\s*+{NAME}\s*+\|",
    "FUNCTION": rf"@{NAME}",
    "EXPONENT": r"\^[0-9]+",
    "ARROW": r"->|>>|<-|<<",
    "RELATION": r"<=|>=|=(?![=><])",
    "COMPARISON": r"==|!=|~=|%|\^",
    "OR": r"\|\|?",
    "AND": r"&&?",
    "NOT": r"[!~]",
    "PLUS": r"\+",
    "MINUS": r"-",
    "TIMES": r"\*|/(?!\*)",
    "DOT": r"\.",
    "_LPAR": r"\(",
    "_RPAR": r"\)",
    "_LSQB": r"\[",
    "_RSQB": r"\]",
    # Braces before a colon; a filter has none after it.
    "TABLE": rf"""\{{(?:[^{{}}'"/#]++|{STRING}|{SKIP})*+\}}(?={SKIP}*+:)""",
    "_LBRACE": r"\{",
    "_RBRACE": r"\}",
    "_COMMA": r",",
    "_COLON": r":(?!-\s*[A-Za-z])",
    "STRAY": r"=[><]|/\*|.",
}
_TOKEN = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _PATTERNS.items()))
_WEIGHT = re.compile(r":\s*+[0-9]")
_DIGITS = re.compile("[0-9]{1,20}")
_OPERAND_ENDS = ("_RPAR", "_RSQB", "NAME", "STRING", "NUMBER", "CARDINALITY")
OPERAND_STARTS = ("_LPAR", "NAME", "STRING", "NUMBER", "CARDINALITY", "FUNCTION", "NOT", "MINUS")

_ORDER = "sums compare with <=, >= or =; to order two arguments, write A % B"
_TYPESET = {"∧": "&", "∨": "|", "¬": "!", "→": "->", "⇒": "->", "←": "<-"}
_TYPESET |= {"≤": "<=", "≥": ">=", "≠": "!=", "−": "-", "–": "-", "×": "*"}
_STRAYS = {
    "'": "this quote is not closed on its line",
    '"': "this quote is not closed on its line",
    "/*": "this comment is never closed with */",
    "=>": "write -> for an implication, or >= for at least",
    "=<": "write <= for at most",
    ":": "write <- between a head and its body",
    "<": _ORDER,
    ">": _ORDER,
    ";": "a hard rule ends with a dot, and a weighted rule needs no ending; or is written |",
    "_": "a name starts with a letter",
    **dict.fromkeys("‘’“”`´", "a constant takes straight quotes, ' or \""),
    **{sign: f"write {plain} for {sign}" for sign, plain in _TYPESET.items()},
}


def tokenize(text: str, locate: Locate) -> Iterator[Token]:
    may_end = False
    for match in _TOKEN.finditer(text):
        kind, value = match.lastgroup or "", match.group()
        if kind == "SKIP":
            may_end &= "\n" not in value
            continue
        if kind == "STRAY":
            hint = "; names use ASCII letters, digits and _" if value.isalnum() else ""
            message = _STRAYS.get(value, f"{value!r} has no meaning in a rule{hint}")
            raise RuleError(message, locate(match.start()))
        if len(value) > NAME_LENGTH and kind not in ("STRING", "TABLE"):
            message = f"a name or a number may have at most {NAME_LENGTH:,} characters"
            raise LimitError(message, locate(match.start()))
        # Otherwise `.5: ...` could end the rule before it, and give this one the weight 5.
        if kind == "DOT" and not may_end and (digits := _DIGITS.match(text, match.end())):
            message = f"a number starts with a digit: write 0.{digits[0]}"
            raise RuleError(message, locate(match.start()))
        may_end = kind in _OPERAND_ENDS
        yield Token(kind, value, match.start())


def unquote(written: str, start: int, locate: Locate) -> str:
    """The text of a quoted constant, which is at the offset ``start``."""

    def unescape(match: re.Match[str]) -> str:
        if match[1] not in ESCAPES:
            message = rf"unknown escape {match[0]}; write \\ for a backslash"
            raise RuleError(message, locate(start + 1 + match.start()))
        return ESCAPES[match[1]]

    return re.sub(r"\\(.)", unescape, written[1:-1]) if "\\" in written else written[1:-1]


def _take_weight(tokens: list[Token]) -> list[Token]:
    """Remove the closing ``frozen -1.5`` from the tokens, and return it."""
    first = len(tokens) - 1
    if first and tokens[first - 1].kind == "MINUS":
        first -= 1
    # In `A != frozen`, it is a variable of the rule before.
    compared = first > 1 and tokens[first - 2].kind in ("COMPARISON", "MINUS")
    if first and tokens[first - 1] == "frozen" and not compared:
        first -= 1
        tokens[first] = Token("FROZEN", tokens[first], tokens[first].start)
    weight = tokens[first:]
    del tokens[first:]
    return weight


def _check_size(text: str, locate: Locate) -> None:
    """Counting builds no tokens, so a text past the limit is refused before any is parsed."""
    if len(text) <= FILE_TOKENS:
        return
    count = 0
    for match in _TOKEN.finditer(text):
        if match.lastgroup == "STRAY":
            return
        count += match.lastgroup != "SKIP"
        if match.lastgroup == "TABLE":
            count += sum(1 for _ in islice(_WEIGHT.finditer(text, *match.span()), FILE_TOKENS))
        if count > FILE_TOKENS:
            message = f"a rule file may have at most {FILE_TOKENS:,} names, numbers and signs"
            raise LimitError(message, locate(match.start()))


def statements(text: str, locate: Locate) -> Iterator[list[Token]]:
    """Cut before each weight, and after each dot or exponent with its filters.

    A weighted rule with no exponent may run on into a hard rule: see `boundaries`.
    """
    _check_size(text, locate)
    tokens: list[Token] = []
    in_weight = in_braces = ended = False
    for token in tokenize(text, locate):
        kind = token.kind
        if kind in ("_COLON", "_LSQB") and tokens and tokens[-1].kind == "NUMBER":
            weight = _take_weight(tokens)
            if tokens:
                yield tokens
            tokens, in_weight, in_braces, ended = weight, True, False, False
        elif ended and not in_braces and kind not in ("_LBRACE", "DOT", "EXPONENT"):
            yield tokens
            tokens, ended = [], False
        tokens.append(token)
        if kind in ("_LBRACE", "_RBRACE"):
            in_braces = kind == "_LBRACE"
        if in_weight:
            if in_braces:
                message = "a table of weights ends with } and a colon: 1.0 [T] {'ai': 0.5}: ..."
                raise RuleError(message, locate(token.start))
            in_weight = kind != "_COLON"
        elif kind in ("DOT", "EXPONENT", "_RBRACE"):
            ended = True
        if len(tokens) > RULE_TOKENS:
            message = f"a rule may have at most {RULE_TOKENS:,} names, numbers and signs"
            raise LimitError(message, locate(tokens[0].start))
    if tokens:
        yield tokens


def boundaries(tokens: list[Token]) -> Iterator[int]:
    """Where a hard rule could begin, if the tokens start with a weight and hold a dot."""
    kinds = [token.kind for token in tokens]
    if "DOT" not in kinds or "_COLON" not in kinds[: kinds.index("DOT")]:
        return
    depth = 0
    for index in range(1, kinds.index("DOT")):
        before, kind = kinds[index - 1], kinds[index]
        depth += before in ("_LPAR", "_LSQB", "_LBRACE")
        depth -= before in ("_RPAR", "_RSQB", "_RBRACE")
        if depth == 0 and before in _OPERAND_ENDS and kind in OPERAND_STARTS:
            yield index
