"""Lark's tokens and trees, with one name for what kind of node each is."""

from typing import Any

import lark


class Token(lark.Token):
    """Made as ``Token(kind, text, start)``; ``start`` is an offset in the text."""

    __slots__ = ()

    @property
    def kind(self) -> str:
        return self.type

    @property
    def start(self) -> int:
        return self.start_pos or 0


class Tree(lark.Tree[Any]):
    @property
    def kind(self) -> str:
        return self.data
