"""Atoms and expressions, and where they were written."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from psllite._util.display import counted
from psllite._util.spelling import did_you_mean
from psllite.errors import LimitError, Location, RuleError
from psllite.language.coefficients import finite
from psllite.language.expressions import (
    AGGREGATES,
    FUNCTIONS,
    TRUTH_VALUED,
    WITHOUT_TERM,
    Aggregate,
    Calculated,
    Call,
    Computed,
    Expression,
    Number,
    Wildcard,
)
from psllite.language.limits import EXPRESSION_STEPS
from psllite.language.notation import number_text
from psllite.language.parsing.syntax import Node, Tree, bare, has_atom
from psllite.language.parsing.tokens import Locate, Token, unquote
from psllite.language.terms import (
    Argument,
    Atom,
    Comparison,
    Constant,
    Literal,
    SumVariable,
    Variable,
)

JUNCTIONS = {"conjunction": "&", "disjunction": "|"}
_COMPARISONS = {"=": "==", "~=": "!=", "-": "!=", "^": "%"}
_NESTED_ARROW = "an arrow cannot be inside brackets or a body; for less than -2, write < -2"
_WRONG_JUNCTION = {
    "conjunction": "a head joins its atoms with | (or); for & write one rule for each atom",
    "disjunction": "a body joins its atoms with & (and); for | write one rule for each case",
}


class Context:
    """Serves one rule. Warnings are kept back, as the parser may yet cut the text elsewhere."""

    def __init__(self, locate: Locate, tree: Node) -> None:
        self.locate = locate
        self.warnings: list[tuple[str, Location]] = []
        self._scopes = [tree]  # the rule, and the aggregates that are being lowered
        self._steps = 0

    def at(self, node: Node) -> Location:
        while isinstance(node, Tree):
            node = node.children[0]
        return self.locate(node.start)

    def number(self, token: Token) -> float:
        return finite(float(token), self.at(token))

    def literals(self, node: Node, junction: str) -> Iterator[Literal]:
        node = bare(node)
        if node.kind == junction:
            for operand in node.children[::2]:
                yield from self.literals(operand, junction)
        elif node.kind in JUNCTIONS:
            raise RuleError(_WRONG_JUNCTION[node.kind], self.at(node.children[1]))
        else:
            yield self.literal(node)

    def literal(self, node: Node) -> Literal:
        node = bare(node)
        kind = node.kind
        if kind in ("atom", "reading", "comparison"):
            return Literal(self.operand(node))
        if kind == "negation":
            *signs, negated = node.children
            if bare(negated).kind in JUNCTIONS:
                raise RuleError("a group cannot be negated; negate each atom", self.at(node))
            inner = self.literal(negated)
            return Literal(inner.atom, inner.negated != (len(signs) % 2 == 1))
        if kind == "relation" or (
            kind == "function" and node.children[0][1:].title() in TRUTH_VALUED
        ):
            test = self.expression(node)
            if isinstance(test, Call) and test.name in ("==", "!=", "%"):
                sides: Any = test.arguments
                if all(type(side) in (Variable, Constant) for side in sides):  # as in (A = B)
                    return Literal(Comparison(test.name, sides[0], sides[1], self.at(node)))
            return Literal(Calculated.of(test, self.at(node)))
        raise self._not_a_literal(node)

    def _not_a_literal(self, node: Node) -> RuleError:
        kind = node.kind
        if kind == "implication":
            return RuleError(_NESTED_ARROW, self.at(node.children[1]))
        if kind == "negative" and has_atom(node):
            return RuleError("write ! to negate an atom", self.at(node))
        if kind == "product" and node.children[1] == "":
            if node.children[0].kind == "NUMBER":
                return RuleError("expected a colon after the weight", self.at(node.children[1]))
            return RuleError("expected an operator such as & or ->", self.at(node.children[1]))
        if kind in ("NAME", "STRING"):
            message = f"expected arguments in brackets after {node}, or a comparison"
            return RuleError(message, self.locate(node.end))
        message = "expected an atom; numbers and sums belong in a rule with <=, >= or ="
        return RuleError(message, self.at(node))

    def operand(self, node: Node) -> Atom | Comparison:
        if node.kind != "comparison":
            return self.atom(node)
        left, sign, right = node.children
        sides = self._term(left), self._term(right)
        return Comparison(_COMPARISONS.get(sign, str(sign)), *sides, self.at(node))

    def atom(self, node: Node) -> Atom:
        if node.kind == "reading":
            word, atom = str(node.children[0]), self.atom(node.children[1])
            if word == "cell" and (atom.columns or len(atom.arguments) != 3):
                message = f"a cell has three arguments: cell {atom.predicate}(Row, Column, Value)"
                raise RuleError(message, atom.location)
            return replace(atom, reading=word)
        name, *arguments = node.children
        columns = [argument.children[0] for argument in arguments if argument.kind == "named"]
        if not columns:
            return Atom(str(name), tuple(map(self._argument, arguments)), self.at(name))
        if unnamed := [argument for argument in arguments if argument.kind != "named"]:
            raise RuleError(f"name every column of {name}, or none", self.at(unnamed[0]))
        values = tuple(self._argument(argument.children[1]) for argument in arguments)
        terms = map(self._term, columns)
        names = (Constant(t.name, t.location) if isinstance(t, Variable) else t for t in terms)
        return Atom(str(name), values, self.at(name), columns=tuple(names))

    def _argument(self, node: Node) -> Argument:
        if node.kind == "summed":
            return SumVariable(str(node.children[1]), self.at(node))
        if node.kind == "WILDCARD":
            return Wildcard(location=self.at(node))
        value = self.expression(node)
        if isinstance(value, Variable | Constant):
            return value
        return Computed(str(value), self.at(node), expression=value)

    def _term(self, token: Token) -> Variable | Constant:
        if token.kind == "NAME":
            return Variable(str(token), self.at(token))
        return Constant(unquote(token, token.start, self.locate), self.at(token))

    def expression(self, node: Node) -> Expression:
        node = bare(node)
        kind = node.kind
        if kind in ("NAME", "STRING"):
            return self._term(node)
        if kind == "NUMBER":
            number = self.number(node)
            return Number(str(int(node)) if node.isdigit() else number_text(number), self.at(node))
        if kind in ("atom", "reading"):
            return self.atom(node)
        if kind in ("function", "aggregate"):
            return self._function(node)
        if kind == "negative":
            value = self.expression(node.children[1])
            if isinstance(value, Number) and not value.text.startswith("-"):
                return Number(value.text if value.text == "0" else f"-{value}", self.at(node))
            return Call("*", (Number("-1"), value), self.at(node))
        if kind in ("sum", "product", "relation", "comparison"):
            value = self.expression(node.children[0])
            for sign, operand in zip(node.children[1::2], node.children[2::2], strict=True):
                value = self._operation(sign, value, self.expression(operand))
            return value
        if kind == "CARDINALITY":
            raise RuleError(f"{node} belongs in a coefficient; here, use @Count", self.at(node))
        sign = node.children[0 if kind == "negation" else 1]
        advice = "; write 1 - A(X), or put the whole test in brackets" if kind == "negation" else ""
        raise RuleError(f"{sign} cannot be part of a number{advice}", self.at(sign))

    def _operation(self, sign: Token, left: Expression, right: Expression) -> Call:
        self._steps += 1
        if self._steps > EXPRESSION_STEPS:
            message = f"a rule may compute with at most {EXPRESSION_STEPS} operators"
            raise LimitError(message, self.at(sign))
        if sign == "":
            raise RuleError("expected an operator such as + or *", self.at(sign))
        if sign == "^":
            raise RuleError("there are no powers: multiply, or use @Exp and @Log", self.at(sign))
        if sign == "%" and not all(type(side) in (Variable, Constant) for side in (left, right)):
            message = "% orders two arguments; for a remainder write @Mod[A, B], and for less, <"
            raise RuleError(message, self.at(sign))
        name = str(sign) if sign == "-" else _COMPARISONS.get(sign, str(sign))
        is_count = isinstance(left, Aggregate) and left.name == "Count"
        if is_count and f"{name} {right}" in ("== 0", "<= 0", "< 1"):
            message = "an empty group has no count, so this is never 0; for none, write !Road(A, _)"
            raise RuleError(message, self.at(sign))
        return Call(name, (left, right), self.at(sign))

    def _function(self, node: Node) -> Call | Aggregate:
        written, *inputs = node.children
        name, place = written[1:].title(), self.at(written)
        if name not in FUNCTIONS and name not in AGGREGATES:
            known = [f"@{text}" for text in dict.fromkeys([*AGGREGATES, *FUNCTIONS])]
            hint = did_you_mean(written, known, 0.75) or f"; there are {', '.join(known)}"
            raise RuleError(f"unknown function {written}{hint}", place)
        if name in WITHOUT_TERM:
            if len(inputs) != 1:
                raise RuleError(f"@{name} takes only a body: @{name}[Road(A, B)]", place)
            return self._aggregate(node, name, None, inputs[0])
        if _is_aggregate(node):
            return self._aggregate(node, name, *inputs)
        wanted = FUNCTIONS.get(name)
        fits = len(inputs) == wanted or (wanted is None and len(inputs) > 1)
        if name in FUNCTIONS and node.kind == "function" and fits:
            return Call(name, tuple(map(self.expression, inputs)), place)
        forms = []
        if name in FUNCTIONS:
            forms.append(counted(wanted, "argument") if wanted else "two or more arguments")
        if name in AGGREGATES:
            forms.append(f"a number and a body, as in @{name}[People(B) : Road(A, B)]")
        raise RuleError(f"@{name} takes {', or '.join(forms)}", place)

    def _aggregate(self, node: Node, name: str, term: Node, body: Node = None) -> Aggregate:
        outside = {name for scope in self._scopes for name in _variables(scope.children, False)}
        group = dict.fromkeys(name for name in _variables(node.children, True) if name in outside)
        self._scopes.append(node)
        value = None if term is None else self.expression(term)
        literals = () if body is None else tuple(self.literals(body, "conjunction"))
        self._scopes.pop()
        return Aggregate(name, value, literals, tuple(group), self.at(node))


def _is_aggregate(node: Node) -> bool:
    """``@Max[x : body]`` and ``@Max[x]`` are, and ``@Max[x, y]`` is not."""
    if node.kind != "aggregate" and (node.kind != "function" or len(node.children) != 2):
        return False
    return node.children[0][1:].title() in AGGREGATES


def _variables(nodes: Iterable[Node], in_aggregates: bool) -> Iterator[str]:
    for node in filter(None, nodes):
        if not isinstance(node, Tree):
            yield from [str(node)] if node.kind == "NAME" else []
        elif in_aggregates or not _is_aggregate(node):
            # A predicate's or a column's name comes first, and is no variable.
            first = 1 if node.kind in ("atom", "named") else 0
            yield from _variables(node.children[first:], in_aggregates)
