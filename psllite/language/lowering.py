"""A parse tree to a rule. What the grammar let through and PSL does not is refused here."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from psllite.errors import Location, RuleError
from psllite.language.coefficients import combine, finite, negate
from psllite.language.nodes import Token, Tree
from psllite.language.rules import (
    Argument,
    ArithmeticRule,
    Atom,
    Cardinality,
    Coefficient,
    Comparison,
    Constant,
    Filter,
    Junction,
    Literal,
    LogicalRule,
    Rule,
    SumVariable,
    Term,
    Variable,
)
from psllite.language.source import Locate
from psllite.language.tokens import unquote

Node = Any  # a Tree or a Token

_COMPARISONS = {"==": "==", "!=": "!=", "~=": "!=", "-": "!=", "%": "%", "^": "%"}
_JUNCTIONS = {"conjunction": "&", "disjunction": "|"}
_WRONG_JUNCTION = {
    "conjunction": "a head joins its atoms with | (or); for & write one rule for each atom",
    "disjunction": "a body joins its atoms with & (and); for | write one rule for each case",
}
_PRECEDENCE = (
    "this is read with the usual precedence, but LINQS PSL merges it into the coefficient "
    "before it and gets another answer; brackets make the two agree"
)


def _bare(node: Node) -> Node:
    while node.kind == "group":
        node = node.children[0]
    return node


def _has_atom(node: Node) -> bool:
    return isinstance(node, Tree) and (
        node.kind in ("atom", "comparison") or any(map(_has_atom, node.children))
    )


def _pairs(node: Node, kind: str) -> list[tuple[Token | None, Node]]:
    """Each operand of a sum or a product, with the operator before it."""
    parts = node.children if node.kind == kind else [node]
    return list(zip([None, *parts[1::2]], parts[::2], strict=True))


class Lowering:
    """Lowers one rule. Warnings are kept back, as the parser may yet cut the text elsewhere."""

    def __init__(self, locate: Locate) -> None:
        self.locate = locate
        self.warnings: list[tuple[str, Location]] = []

    def at(self, node: Node) -> Location:
        while isinstance(node, Tree):
            node = node.children[0]
        return self.locate(node.start)

    def rule(self, tree: Node, tokens: list[Token]) -> Rule:
        weight, expression, ending, *filters = tree.children
        unweighted = self.unweighted(_bare(expression), filters)
        weighting = self.weighting(weight, ending, tokens)
        return replace(unweighted, **weighting, location=self.at(tokens[0]))

    def unweighted(self, expression: Node, filters: list[Node]) -> Rule:
        if expression.kind == "relation":
            left, relation, right = expression.children
            sides = tuple(self.terms(left)), str(relation), tuple(self.terms(right))
            return ArithmeticRule(*sides, self.filters(filters))
        body: tuple[Literal, ...] = ()
        if expression.kind == "implication":
            premise, arrow, expression = expression.children
            if arrow in ("<-", "<<"):
                premise, expression = expression, premise
            body = tuple(self.literals(premise, "conjunction"))
        head = tuple(self.literals(expression, "disjunction"))
        if filters:
            raise RuleError(
                "only an arithmetic rule with a sum takes a filter", self.at(filters[0])
            )
        return LogicalRule(body, head)

    def weighting(self, weight: Node, ending: Token | None, tokens: list[Token]) -> dict[str, Any]:
        if weight is None:
            if ending == ".":
                return {}
            if ending is not None:
                message = f"{ending} needs a weight, as in 1.0: before the rule"
                raise RuleError(f"{message}; a hard rule ends in a dot instead", self.at(ending))
            message = (
                "put a weight before the rule, as in 1.0:, or end it with a dot to make it hard"
            )
            raise RuleError(message, self.locate(tokens[-1].start + len(tokens[-1])))
        if ending == ".":
            message = "a rule has a weight or, if it is hard, a closing dot; remove one of them"
            raise RuleError(message, self.at(ending))
        if ending not in (None, "^1", "^2"):
            raise RuleError("the exponent is ^1 or ^2", self.at(ending))
        frozen, minus, number, per = weight.children
        value = -self.number(number) if minus else self.number(number)
        fields = {"weight": value, "squared": ending == "^2", "frozen": frozen is not None}
        if per is None:
            return fields
        *names, table = per.children
        weights = self.table(table, len(names)) if table else ()
        return fields | {"per": tuple(map(str, names)), "weights": weights}

    def table(self, table: Node, width: int) -> tuple[tuple[tuple[str, ...], float], ...]:
        weights: dict[tuple[str, ...], float] = {}
        for entry in table.children:
            key = tuple(unquote(constant, self.locate) for constant in entry.children[:-1])
            if len(key) != width:
                message = (
                    f"expected one constant for each variable in [...]: {width}, not {len(key)}"
                )
                raise RuleError(message, self.at(entry))
            if key in weights:
                raise RuleError("these constants already have a weight", self.at(entry))
            weights[key] = self.number(entry.children[-1])
        return tuple(weights.items())

    def number(self, token: Token) -> float:
        return finite(float(token), self.at(token))

    def argument(self, node: Node) -> Argument:
        if node.kind == "summed":
            return SumVariable(str(node.children[1]), self.at(node))
        return self.plain_argument(node)

    def plain_argument(self, token: Token) -> Variable | Constant:
        if token.kind == "NAME":
            return Variable(str(token), self.at(token))
        return Constant(unquote(token, self.locate), self.at(token))

    def operand(self, node: Node) -> Atom | Comparison:
        if node.kind == "atom":
            name, *arguments = node.children
            return Atom(str(name), tuple(map(self.argument, arguments)), self.at(name))
        left, sign, right = node.children
        sides = self.plain_argument(left), self.plain_argument(right)
        return Comparison(_COMPARISONS[sign], *sides, self.at(node))

    def literal(self, node: Node) -> Literal:
        node = _bare(node)
        kind = node.kind
        if kind in ("atom", "comparison"):
            return Literal(self.operand(node))
        if kind == "negation":
            *signs, negated = node.children
            if _bare(negated).kind in _JUNCTIONS:
                raise RuleError("a group cannot be negated; negate each atom", self.at(node))
            inner = self.literal(negated)
            return Literal(inner.atom, inner.negated != (len(signs) % 2 == 1))
        if kind == "implication":
            raise RuleError("an arrow cannot be inside brackets", self.at(node.children[1]))
        if kind == "relation":
            message = f"{node.children[1]} makes an arithmetic rule, which has no arrow, & or |"
            raise RuleError(message, self.at(node.children[1]))
        if kind == "negative" and _has_atom(node):
            raise RuleError("write ! to negate an atom", self.at(node))
        if kind == "product" and node.children[1] == "":
            if node.children[0].kind == "NUMBER":
                raise RuleError("expected a colon after the weight", self.at(node.children[1]))
            raise RuleError("expected an operator such as & or ->", self.at(node.children[1]))
        message = "expected an atom; numbers and sums belong in a rule with <=, >= or ="
        raise RuleError(message, self.at(node))

    def literals(self, node: Node, junction: str) -> Iterator[Literal]:
        node = _bare(node)
        if node.kind == junction:
            for operand in node.children[::2]:
                yield from self.literals(operand, junction)
        elif node.kind in _JUNCTIONS:
            raise RuleError(_WRONG_JUNCTION[node.kind], self.at(node.children[1]))
        else:
            yield self.literal(node)

    def condition(self, node: Node) -> Literal | Junction:
        node = _bare(node)
        if node.kind not in _JUNCTIONS:
            return self.literal(node)
        return _join(_JUNCTIONS[node.kind], [self.condition(part) for part in node.children[::2]])

    def filters(self, nodes: list[Node]) -> tuple[Filter, ...]:
        """Two filters on one variable must both pass."""
        grouped: dict[str, list[Node]] = {}
        for node in nodes:
            grouped.setdefault(str(node.children[0]), []).append(node)
        return tuple(
            Filter(
                name,
                _join("&", [self.condition(node.children[1]) for node in group]),
                self.at(group[0]),
            )
            for name, group in grouped.items()
        )

    def terms(self, node: Node) -> Iterator[Term]:
        operands = _pairs(node, "sum")
        for index, (sign, operand) in enumerate(operands):
            if index and _swallows(*operands[index - 1], operand):
                self.warnings.append((_PRECEDENCE, self.at(operand)))
            if operand.kind == "group" and _has_atom(operand):
                terms = list(self.terms(operand.children[0]))
            else:
                terms = [self.term(operand)]
            for term in terms:
                if sign == "-":
                    term = replace(term, coefficient=negate(term.coefficient, self.at(sign)))
                yield term

    def term(self, node: Node) -> Term:
        coefficient: Coefficient = 1.0
        atom, divisors = None, 0
        for sign, factor in _pairs(node, "product"):
            if _has_atom(factor):
                if atom is not None or sign == "/":
                    message = "a rule is linear: atoms are added, never multiplied or divided by"
                    raise RuleError(message, self.at(factor))
                atom = self.summand(_bare(factor))
                continue
            value = self.coefficient(factor)
            if atom is not None:
                if sign != "/" and not divisors:
                    raise RuleError("a coefficient goes before its atom: 2 * A(X)", self.at(factor))
                if divisors:
                    self.warnings.append((_PRECEDENCE, self.at(factor)))
                divisors += 1
            if sign is None:
                coefficient = value
            else:
                coefficient = combine(str(sign) or "*", coefficient, value, self.at(sign))
        return Term(coefficient, atom)

    def summand(self, node: Node) -> Atom | Comparison:
        kind = node.kind
        if kind in ("atom", "comparison"):
            return self.operand(node)
        messages = {
            "negative": "a minus sign needs a number: write -1 * A(X)",
            "negation": "an arithmetic rule has no negation: write 1 - A(X)",
            "sum": "a sum cannot be multiplied or divided: give each atom its coefficient",
            "product": "an atom has one coefficient: write (2 * 3) * A(X)",
            "function": "@Max and @Min take numbers and |V|, not atoms",
        }
        if kind in messages:
            raise RuleError(messages[kind], self.at(node))
        raise self.not_arithmetic(node)

    def not_arithmetic(self, node: Node) -> RuleError:
        sign = node.children[0 if node.kind == "negation" else 1]
        return RuleError(f"{sign} cannot be part of a sum", self.at(sign))

    def coefficient(self, node: Node) -> Coefficient:
        node = _bare(node)
        kind = node.kind
        if kind == "NUMBER":
            return self.number(node)
        if kind == "CARDINALITY":
            return Cardinality(node[1:-1].strip(), self.at(node))
        if kind == "negative":
            return negate(self.coefficient(node.children[1]), self.at(node))
        if kind == "function":
            name, left, right = node.children
            if name.lower() not in ("@max", "@min"):
                raise RuleError(f"unknown function {name}; there are @Max and @Min", self.at(name))
            sides = self.coefficient(left), self.coefficient(right)
            return combine(name[1:].lower(), *sides, self.at(name))
        if kind not in ("sum", "product"):
            raise self.not_arithmetic(node)
        value = self.coefficient(node.children[0])
        for sign, operand in _pairs(node, kind)[1:]:
            value = combine(str(sign) or "*", value, self.coefficient(operand), self.at(sign))
        return value


def _join(sign: str, parts: list[Literal | Junction]) -> Literal | Junction:
    flat: list[Literal | Junction] = []
    for part in parts:
        flat += part.operands if isinstance(part, Junction) and part.operator == sign else [part]
    return flat[0] if len(flat) == 1 else Junction(sign, tuple(flat))


def _swallows(sign: Token | None, before: Node, operand: Node) -> bool:
    """Whether LINQS PSL would merge the start of ``operand`` into the end of ``before``."""
    if _has_atom(_pairs(before, "product")[-1][1]) or _has_atom(_pairs(operand, "product")[0][1]):
        return False
    if _has_atom(before):
        return not _has_atom(operand)
    return sign == "-" or _has_atom(operand)
