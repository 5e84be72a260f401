"""A rule file in the one style. It is laid out token by token, so nothing is folded or moved."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from psllite._util.diagnostics import collect
from psllite.language.notation import format_entry, format_number, quote
from psllite.language.parsing.directives import comments
from psllite.language.parsing.parser import parse_text
from psllite.language.parsing.tokens import OPERAND_ENDS, Token, locator, scan, unquote
from psllite.language.rules import Definition, Rule, format_table

WIDTH = 100
_INDENT = "    "
_SPELLINGS = {"&&": "&", "||": "|", "~": "!", ">>": "->", "<<": "<-", "~=": "!=", "^": "%"}
_ARGUMENTS = ("NAME", "STRING")
_BREAKS = ("AND", "OR", "ARROW", "RELATION", "PLUS", "LBRACE")
_OPENERS, _CLOSERS = ("LPAR", "LSQB", "LBRACE"), ("RPAR", "RSQB", "RBRACE")
_NO_SPACE_AFTER, _NO_SPACE_BEFORE = {*_OPENERS, "NOT", "FUNCTION"}, {*_CLOSERS, "COMMA", "COLON"}


def format_text(text: str, source: str = "<rules>") -> str:
    """The same rules and comments. A text that cannot be read raises its first error."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    locate = locator(text, source)
    tokens = list(scan(text, locate))
    with collect(hold=True):
        rules = parse_text(text, locate, scanned=tokens)
    return _Layout(text, tokens).file(rules)


class _Comment(NamedTuple):
    text: str
    start: int
    end: int
    closes_line: bool


class _Layout:
    def __init__(self, text: str, tokens: list[Token]) -> None:
        self.text, self.tokens, self.locate = text, tokens, locator(text, "")
        self.comments = [
            _Comment(match[0].rstrip(), *match.span(), closes_line=anchor < match.start())
            for match, anchor in comments(text)
        ]

    def file(self, rules: tuple[Rule, ...]) -> str:
        parts: list[str] = []
        position = 0
        for rule in rules:
            assert rule._origin is not None
            start, end = rule._origin.span
            if start < position:  # a further implication of a <->
                continue
            parts += self._between_rules(position, start), self._rule(rule, start, end)
            position = end
        whole = "".join([*parts, self._between_rules(position, len(self.text))]).strip("\n")
        return whole and f"{whole}\n"

    def _comments(self, start: int, end: int) -> list[_Comment]:
        low, high = (bisect_left(self.comments, at, key=lambda c: c.start) for at in (start, end))
        return self.comments[low:high]

    def _between_rules(self, start: int, end: int) -> str:
        def new_line(until: int) -> str:
            return "\n\n" if self.text.count("\n", start, until) > 1 else "\n"

        parts: list[str] = []
        for comment in self._comments(start, end):
            parts += "  " if comment.closes_line else new_line(comment.start), comment.text
            start = comment.end
        return "".join(parts) + new_line(end)

    def _rule(self, rule: Rule, start: int, end: int) -> str:
        """As many of its phrases on a line as fit."""
        low, high = (bisect_left(self.tokens, at, key=lambda t: t.start) for at in (start, end))
        first, *others = self._phrases(rule, self.tokens[low:high])
        parts, column = [first], len(first.rpartition("\n")[2])
        for phrase in others:
            length = len(phrase.partition("\n")[0])
            parts.append(f" {phrase}" if column + 1 + length <= WIDTH else f"\n{_INDENT}{phrase}")
            last_line = parts[-1].rpartition("\n")[2]
            column = len(last_line) + (0 if "\n" in parts[-1] else column)
        return "".join(parts)

    def _phrases(self, rule: Rule, tokens: list[Token]) -> Iterator[str]:
        """The rule, cut wherever a line may break: before an operator outside brackets."""
        parts: list[str] = []
        depth, has_comments = 0, bool(self._comments(tokens[0].start, tokens[-1].end))
        for index, token in enumerate(tokens):
            if (
                index
                and has_comments
                and (remarks := self._within_rule(tokens[index - 1].end, token.start))
            ):
                parts.append(remarks)
            elif index and not depth and token.kind in _BREAKS:
                yield "".join(parts)
                parts = []
            elif index and (_spaced(tokens, index) or _opens_body(tokens, index, depth)):
                parts.append(" ")
            parts.append(self._spelled(rule, tokens, index))
            depth += (token.kind in _OPENERS) - (token.kind in _CLOSERS)
        yield "".join(parts)

    def _within_rule(self, start: int, end: int) -> str:
        found = self._comments(start, end)
        if not found or self.text.find("\n", start, end) < 0:
            return "".join(f" {comment.text}" for comment in found) + " " if found else ""
        leads = ("  " if comment.closes_line else f"\n{_INDENT}" for comment in found)
        return "".join(lead + c.text for lead, c in zip(leads, found, strict=True)) + f"\n{_INDENT}"

    def _spelled(self, rule: Rule, tokens: list[Token], index: int) -> str:
        token = tokens[index]
        if token.kind == "STRING":
            return quote(unquote(token, token.start, self.locate))
        if token.kind == "TABLE" and not self._comments(token.start, token.end):
            entries = (rule.entries or ()) if isinstance(rule, Definition) else rule.weights
            if len(table := format_table(entries)) <= WIDTH // 2:
                return table
            lines = (_INDENT + format_entry(*entry) for entry in entries)
            return "{\n" + ",\n".join(lines) + "\n}"
        if token.kind == "NUMBER" and not rule.hard and _is_weight(tokens, index):
            number = format_number(float(token))
            return token if "e" in number + token.lower() else number
        if token.kind == "CARDINALITY":
            return re.sub(r"\s", "", token)
        if token.kind == "FUNCTION":
            return token.title()
        if token == "-" and rule.is_plain and _compares(tokens, index):  # else it may subtract
            return "!="
        return _SPELLINGS.get(token, token)


def _is_weight(tokens: list[Token], index: int) -> bool:
    return index < 3 and all(token in ("frozen", "-") for token in tokens[:index])


def _compares(tokens: list[Token], index: int) -> bool:
    """Whether this is the minus of ``A - B``."""
    return index > 0 and all(tokens[index + step].kind in _ARGUMENTS for step in (-1, 1))


def _opens_body(tokens: list[Token], index: int, depth: int) -> bool:
    """Whether this is the colon of ``@Sum[x : body]``, and not a column's or a filter's."""
    if tokens[index].kind != "COLON" or not depth:
        return False
    return tokens[index - 2].kind not in ("LPAR", "COMMA", "LBRACE")


def _spaced(tokens: list[Token], index: int) -> bool:
    before, token = tokens[index - 1], tokens[index]
    if before.kind in _NO_SPACE_AFTER or token.kind in _NO_SPACE_BEFORE:
        return False
    if before.kind in ("MINUS", "PLUS"):
        is_sign = index < 2 or tokens[index - 2].kind not in OPERAND_ENDS
        return not is_sign and not (token.kind == "NUMBER" and _is_weight(tokens, index))
    return not (before.kind == "NAME" and token.kind == "LPAR")
