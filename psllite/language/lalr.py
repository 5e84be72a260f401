"""Runs the LALR table that lark compiled from grammar.lark; see compile_grammar.py."""

import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, Self

TABLE = Path(__file__).with_name("grammar.json")


class Token(str):
    """``kind`` is a terminal of the grammar, and ``start`` an offset in the text."""

    __slots__ = ("kind", "start")
    kind: str
    start: int

    def __new__(cls, kind: str, text: str, start: int) -> Self:
        token = super().__new__(cls, text)
        token.kind, token.start = kind, start
        return token


class Tree:
    """``kind`` is a rule or an alias of the grammar. A child is a tree, a token or None."""

    __slots__ = ("children", "kind")

    def __init__(self, kind: str, children: list[Any]) -> None:
        self.kind, self.children = kind, children


class Unexpected(Exception):
    """The token at ``index``, or the end, is none of the ``expected`` terminals."""

    def __init__(self, index: int, expected: set[str]) -> None:
        self.index, self.expected = index, expected


@cache
def _table() -> dict[str, Any]:
    table: dict[str, Any] = json.loads(TABLE.read_bytes())
    return table


def parse(tokens: Sequence[Token]) -> Tree:
    """The tree that lark would build.

    A state maps a symbol to the next state, or to -1 - r to reduce by rule r. A rule is its symbol,
    its length, its tree's kind, the positions of its children, and whether a lone child stands in
    for the tree. Trees whose kind starts with _ are repeats, and merge into their parent.
    """
    table = _table()
    states, rules = table["states"], table["rules"]
    stack: list[int] = [0]
    values: list[Any] = []
    for index, token in enumerate([*tokens, Token("$END", "", 0)]):
        while (action := states[stack[-1]].get(token.kind)) is not None and action < 0:
            symbol, length, kind, picks, inline = rules[-1 - action]
            parts = values[len(values) - length :]
            del values[len(values) - length :], stack[len(stack) - length :]
            children: list[Any] = []
            for part in (None if pick is None else parts[pick] for pick in picks):
                if not (isinstance(part, Tree) and part.kind[0] == "_"):
                    children.append(part)
                elif children:
                    children += part.children
                else:
                    children = part.children  # no copy, or a long repeat would take quadratic time
            values.append(children[0] if inline and len(children) == 1 else Tree(kind, children))
            stack.append(states[stack[-1]][symbol])
            if stack[-1] == table["accept"]:
                return values[0]
        if action is None:
            raise Unexpected(index, {symbol for symbol in states[stack[-1]] if symbol.isupper()})
        stack.append(action)
        values.append(token)
    raise AssertionError("the table never shifts the end")
