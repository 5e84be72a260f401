"""The leaves of a tree, and where they were written."""

from psllite.errors import Location
from psllite.language.coefficients import finite
from psllite.language.parsing.nodes import Node, Token, Tree
from psllite.language.parsing.source import Locate
from psllite.language.parsing.tokens import unquote
from psllite.language.terms import Argument, Atom, Comparison, Constant, SumVariable, Variable

_COMPARISONS = {"==": "==", "!=": "!=", "~=": "!=", "-": "!=", "%": "%", "^": "%"}


class Context:
    """Serves one rule. Warnings are kept back, as the parser may yet cut the text elsewhere."""

    def __init__(self, locate: Locate) -> None:
        self.locate = locate
        self.warnings: list[tuple[str, Location]] = []

    def at(self, node: Node) -> Location:
        while isinstance(node, Tree):
            node = node.children[0]
        return self.locate(node.start)

    def number(self, token: Token) -> float:
        return finite(float(token), self.at(token))

    def argument(self, node: Node) -> Argument:
        if node.kind == "summed":
            return SumVariable(str(node.children[1]), self.at(node))
        return self.plain_argument(node)

    def plain_argument(self, token: Token) -> Variable | Constant:
        if token.kind == "NAME":
            return Variable(str(token), self.at(token))
        return Constant(unquote(token, token.start, self.locate), self.at(token))

    def operand(self, node: Node) -> Atom | Comparison:
        if node.kind == "atom":
            name, *arguments = node.children
            return Atom(str(name), tuple(map(self.argument, arguments)), self.at(name))
        left, sign, right = node.children
        sides = self.plain_argument(left), self.plain_argument(right)
        return Comparison(_COMPARISONS[sign], *sides, self.at(node))
