"""Where one rule ends and the next begins, which PSL does not mark."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

from psllite.errors import LimitError
from psllite.language.limits import RULE_TOKENS
from psllite.language.parsing.tokens import (
    OPERAND_ENDS,
    OPERAND_STARTS,
    Locate,
    Stray,
    Token,
    compares,
    refuse_strays,
)

_OPEN_TABLE = "a table of weights ends with } and a colon: 1.0 [T] {'ai': 0.5}: ..."
_ARGUMENTS = ("NAME", "STRING", "NUMBER", "WILDCARD", "PLUS", "MINUS", "COMMA", "COLON")


def statements(scanned: Iterable[Token], locate: Locate) -> Iterator[list[Token]]:
    """Cut before each weight, and after each dot or exponent with its filters.

    A weighted rule with no exponent may run on into a hard rule: see `boundaries`.
    """
    tokens: list[Token] = []
    in_weight = in_braces = ended = False
    in_function = 0  # The colon of `@Sum[2 : ...]` ends no weight.
    for token in scanned:
        kind = token.kind
        if kind == "LSQB" and tokens and tokens[-1].kind == "FUNCTION":
            in_function += 1
        elif in_function and kind in ("RSQB", "DOT", "EXPONENT"):
            in_function = in_function - 1 if kind == "RSQB" else 0
        may_end_weight = kind in ("COLON", "LSQB") and not in_function
        if may_end_weight and (start := _weight_start(tokens)) is not None:
            if start:
                yield tokens[:start]
            tokens, in_weight, in_braces, ended = tokens[start:], True, False, False
            if tokens[0] == "frozen":
                tokens[0] = Token("FROZEN", tokens[0], tokens[0].start)
            tokens = list(map(_in_weight, tokens))
        elif ended and not in_braces and kind not in ("LBRACE", "DOT", "EXPONENT"):
            yield tokens
            tokens, ended = [], False
        if kind in ("LBRACE", "RBRACE"):
            in_braces = kind == "LBRACE"
        if in_weight:
            token = Stray.of(token, token.start, _OPEN_TABLE) if in_braces else _in_weight(token)
            in_weight = kind != "COLON"
        elif kind in ("DOT", "EXPONENT", "RBRACE"):
            ended = True
        tokens.append(token)
        if len(tokens) > RULE_TOKENS:
            refuse_strays(tokens, locate)
            message = f"a rule may have at most {RULE_TOKENS:,} names, numbers and signs"
            raise LimitError(message, locate(tokens[0].start))
    if tokens:
        yield tokens


def _in_weight(token: Token) -> Token:
    """So that the parser can tell ``2 * A(X): ...`` from ``2 * A(X) <= ...`` at the start."""
    return Token("SCALE", token, token.start) if token.kind == "TIMES" else token


def _weight_start(tokens: list[Token]) -> int | None:
    """Where a closing ``frozen -1.5 * Worth(I)`` starts, if the tokens close with one."""
    first = len(tokens) - 1
    while first > 0 and tokens[first].kind in ("RPAR", "NAME"):
        if tokens[first].kind == "NAME":
            if tokens[first - 1].kind != "TIMES":
                return None
            first -= 2
            continue
        first -= 1
        while first > 0 and tokens[first].kind in _ARGUMENTS:
            first -= 1
        if [t.kind for t in tokens[max(0, first - 2) : first + 1]] != ["TIMES", "NAME", "LPAR"]:
            return None
        first -= 3
    if first < 0 or tokens[first].kind != "NUMBER":
        return None
    if first and tokens[first - 1].kind == "MINUS":
        first -= 1
    # In `A != frozen`, it is a variable of the rule before.
    compared = first > 1 and tokens[first - 2].kind in ("COMPARISON", "MINUS")
    return first - 1 if first and tokens[first - 1] == "frozen" and not compared else first


def boundaries(tokens: list[Token]) -> Iterator[int]:
    """Where a hard rule could begin, if the tokens start with a weight and hold a dot."""
    kinds = [token.kind for token in tokens]
    if "DOT" not in kinds or "COLON" not in kinds[: kinds.index("DOT")]:
        return
    if kinds[0] not in ("NUMBER", "MINUS", "FROZEN"):
        return
    depth = 0
    for index in range(1, kinds.index("DOT")):
        before, kind = kinds[index - 1], kinds[index]
        depth += before in ("LPAR", "LSQB", "LBRACE")
        depth -= before in ("RPAR", "RSQB", "RBRACE")
        before_name = kinds[index - 3], kinds[index - 2]
        within_atom = (before, kind) == ("NAME", "LPAR") and not compares(*before_name)
        if depth == 0 and before in OPERAND_ENDS and kind in OPERAND_STARTS and not within_atom:
            yield index


def by_layout(tokens: list[Token], locate: Locate) -> list[list[Token]]:
    """The rules that were probably meant, in tokens that cannot be read as they stand.

    One starts on each line that is not indented further, unless an operator joins it to the last.
    """
    places = [locate(token.start) for token in tokens]
    cuts = [
        index
        for index in range(1, len(tokens))
        if places[index].line > places[index - 1].line
        and places[index].column <= places[0].column
        and tokens[index - 1].kind in (*OPERAND_ENDS, "STRAY", "DOT", "EXPONENT", "RBRACE")
        and tokens[index].kind in (*OPERAND_STARTS, "STRAY")
        and tokens[index] != "-"
    ]
    return [tokens[start:end] for start, end in pairwise([0, *cuts, len(tokens)])]
