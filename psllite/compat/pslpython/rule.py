"""A rule as text, whose weight and exponent can be changed."""

import math
import os
from typing import Self, TypeVar

from psllite import errors
from psllite._util.text import read_text
from psllite.language import parse_rules
from psllite.language.limits import RULE_FILE_BYTES
from psllite.language.parsing.tokens import Token, locator, refuse_strays, scan

__all__ = ["Rule", "RuleError"]

_T = TypeVar("_T")


class RuleError(errors.RuleError):
    """A rule's weight or exponent is missing or contradictory."""


class Rule:
    """The arguments supply what ``rule_string`` leaves out; they must not contradict it."""

    def __init__(
        self,
        rule_string: str,
        weighted: bool | None = None,
        weight: float | None = None,
        squared: bool | None = None,
    ) -> None:
        if not isinstance(rule_string, str):
            raise RuleError(f"a rule is given as text, not as {type(rule_string).__name__}")
        locate = locator(rule_string, "<rule>")
        tokens = list(scan(rule_string, locate))
        try:
            refuse_strays(tokens, locate)
        except errors.RuleError as error:
            raise RuleError(str(error)) from None
        kinds = [token.kind for token in tokens]
        start = kinds.index("COLON") + 1 if _starts_with_weight(kinds) else 0
        end = kinds.index("LBRACE") if "LBRACE" in kinds else len(tokens)
        ending = tokens[end - 1] if end and tokens[end - 1] in (".", "^1", "^2") else None
        self._body = _text(rule_string, tokens[start : end - bool(ending)])
        self._filters = _text(rule_string, tokens[end:])

        if start:
            weight = self._agreed("weight", float("".join(tokens[: start - 1])), weight)
        if ending:
            weighted = self._agreed("weighted", ending != ".", weighted)
        if ending in ("^1", "^2"):
            squared = self._agreed("squared", ending == "^2", squared)
        self._weighted = weighted is None or bool(weighted)
        self._weight: float | None = None
        if weight is not None:
            self.set_weight(weight)
        elif self._weighted:
            raise RuleError(f"{self._body}: give the rule a weight, or a final dot to make it hard")
        self.set_squared(bool(squared))

    def weight(self) -> float | None:
        return self._weight

    def weighted(self) -> bool:
        return self._weighted

    def squared(self) -> bool:
        return self._squared

    def set_weight(self, weight: float) -> Self:
        if not self._weighted:
            raise RuleError(f"{self._body}: a hard rule cannot have a weight")
        if isinstance(weight, str) or not 0 <= weight < math.inf:
            raise RuleError(f"{self._body}: a weight is a number from 0, not {weight!r}")
        self._weight = weight
        return self

    def set_squared(self, squared: bool) -> Self:
        if squared and not self._weighted:
            raise RuleError(f"{self._body}: a hard rule cannot be squared")
        self._squared = bool(squared)
        return self

    def to_string(self, weight_places: int | None = None) -> str:
        """The whole rule. By default its weight has six decimals, or as many as keep it exact."""
        if self._weight is None:
            return f"{self._body} . {self._filters}".rstrip()
        weight = f"{self._weight:.{6 if weight_places is None else weight_places}f}"
        if weight_places is None and float(weight) != self._weight:
            weight = repr(float(self._weight))
        exponent = " ^2" if self._squared else ""
        return f"{weight}: {self._body}{exponent} {self._filters}".rstrip()

    def __repr__(self) -> str:
        return self.to_string()

    @staticmethod
    def load_from_file(path: str | os.PathLike[str]) -> list["Rule"]:
        text = read_text(path, limit=RULE_FILE_BYTES)
        try:
            spans = {rule._origin.span for rule in parse_rules(text, str(path)) if rule._origin}
        except errors.RuleError as error:
            raise RuleError(str(error)) from None
        return [Rule(text[start:end]) for start, end in sorted(spans)]

    def _agreed(self, name: str, written: _T, given: _T | None) -> _T:
        if given is not None and given != written:
            raise RuleError(f"{self._body}: its text has {name}={written}, not {given}")
        return written


def _starts_with_weight(kinds: list[str]) -> bool:
    return kinds[:2] == ["NUMBER", "COLON"] or kinds[:3] == ["MINUS", "NUMBER", "COLON"]


def _text(source: str, tokens: list[Token]) -> str:
    return source[tokens[0].start : tokens[-1].start + len(tokens[-1])] if tokens else ""
