"""The sides of an arithmetic rule."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from psllite.errors import RuleError
from psllite.language.coefficients import combine, negate
from psllite.language.expressions import Calculated
from psllite.language.parsing.lowering.context import Context
from psllite.language.parsing.syntax import Node, bare, find, has_atom
from psllite.language.parsing.tokens import Token
from psllite.language.products import product
from psllite.language.terms import Atom, Cardinality, Coefficient, Comparison, Term

_PRECEDENCE = (
    "this is read with the usual precedence, but LINQS PSL merges it into the coefficient "
    "before it and gets another answer; brackets make the two agree"
)


def lower_terms(context: Context, node: Node) -> Iterator[Term]:
    operands = _pairs(node, "sum")
    for index, (sign, operand) in enumerate(operands):
        if index and _swallows(*operands[index - 1], operand):
            context.warnings.append((_PRECEDENCE, context.at(operand)))
        if operand.kind == "group" and has_atom(operand):
            terms = list(lower_terms(context, operand.children[0]))
        else:
            terms = [_term(context, operand)]
        for term in terms:
            if sign == "-":
                term = replace(term, coefficient=negate(term.coefficient, context.at(sign)))
            yield term


def _term(context: Context, node: Node) -> Term:
    if sum(has_atom(factor) for _, factor in _pairs(node, "product")) > 1:
        return _product_of_atoms(context, _pairs(node, "product"))
    coefficient: Coefficient = 1.0
    atom, divisors = None, 0
    for sign, factor in _pairs(node, "product"):
        if has_atom(factor):
            if sign == "/":
                message = "a rule is linear: an atom can divide only another atom, as its data"
                raise RuleError(message, context.at(factor))
            atom = summand(context, bare(factor))
            continue
        value = _coefficient(context, factor)
        if atom is not None:
            if sign != "/" and not divisors:
                raise RuleError("a coefficient goes before its atom: 2 * A(X)", context.at(factor))
            if divisors:
                context.warnings.append((_PRECEDENCE, context.at(factor)))
            divisors += 1
        if sign is None:
            coefficient = value
        else:
            coefficient = combine(str(sign) or "*", coefficient, value, context.at(sign))
    return Term(coefficient, atom)


def _product_of_atoms(context: Context, factors: list[tuple[Token | None, Node]]) -> Term:
    """The unknown is taken to be the last atom with a sum, or else the last atom."""
    for (_, before), (sign, factor) in pairwise(factors):
        if sign == "" and has_atom(before):
            raise RuleError("expected an operator such as + or *", context.at(factor))
    plain = [node for sign, node in factors if sign != "/" and bare(node).kind == "atom"]
    plain = plain or [
        node
        for sign, node in factors
        if sign != "/" and (bare(node).kind == "reading" or _is_calculated(bare(node)))
    ]
    if not plain:
        message = "a rule is linear: a sum cannot be multiplied or divided; give each atom its own"
        raise RuleError(f"{message} coefficient", context.at(factors[0][1]))
    unknown = max(reversed(plain), key=lambda node: any(find(node, "summed")))
    coefficient: Coefficient | None = None
    for sign, factor in factors:
        if factor is unknown:
            continue
        value = _coefficient(context, factor)
        if coefficient is None and sign != "/":
            coefficient = value
        else:
            left = 1.0 if coefficient is None else coefficient
            coefficient = combine(str(sign) or "*", left, value, context.at(sign))
    atom = summand(context, bare(unknown))
    assert coefficient is not None and isinstance(atom, Atom)
    return product(coefficient, atom)


def _is_calculated(node: Node) -> bool:
    """Whether it is a number that is worked out before grounding, and then used as an atom is."""
    if node.kind == "function" and node.children[0].lower() in ("@max", "@min"):
        return len(node.children) != 3 or (has_atom(node) and not any(find(node, "atom")))
    return node.kind in ("NAME", "function", "aggregate")


def summand(context: Context, node: Node) -> Atom | Comparison:
    kind = node.kind
    if kind in ("atom", "reading", "comparison"):
        return context.operand(node)
    if _is_calculated(node):
        return Calculated.of(context.expression(node), context.at(node))
    messages = {
        "negative": "a minus sign needs a number: write -1 * A(X)",
        "negation": "an arithmetic rule has no negation: write 1 - A(X)",
        "sum": "a sum cannot be multiplied or divided: give each atom its coefficient",
        "product": "an atom has one coefficient: write (2 * 3) * A(X)",
        "function": "@Max and @Min take atoms only as the coefficient of another atom",
    }
    if kind in messages:
        raise RuleError(messages[kind], context.at(node))
    raise _not_arithmetic(context, node)


def _not_arithmetic(context: Context, node: Node) -> RuleError:
    sign = node.children[0 if node.kind == "negation" else 1]
    return RuleError(f"{sign} cannot be part of a sum", context.at(sign))


def _coefficient(context: Context, node: Node) -> Coefficient:
    node = bare(node)
    kind = node.kind
    if kind == "NUMBER":
        return context.number(node)
    if kind == "STRING":
        raise RuleError(f"{node} is text; a number has no quotes", context.at(node))
    if kind in ("atom", "reading", "comparison") or _is_calculated(node):
        atom = summand(context, node)
        if isinstance(atom, Comparison):
            raise RuleError("a comparison has no value; add it to the sum instead", atom.location)
        return atom
    if kind == "CARDINALITY":
        return Cardinality(node[1:-1].strip(), context.at(node))
    if kind == "negative":
        return negate(_coefficient(context, node.children[1]), context.at(node))
    if kind == "function":
        name, left, right = node.children
        sides = _coefficient(context, left), _coefficient(context, right)
        return combine(name[1:].lower(), *sides, context.at(name))
    if kind not in ("sum", "product"):
        raise _not_arithmetic(context, node)
    value = _coefficient(context, node.children[0])
    for sign, operand in _pairs(node, kind)[1:]:
        value = combine(str(sign) or "*", value, _coefficient(context, operand), context.at(sign))
    return value


def _pairs(node: Node, kind: str) -> list[tuple[Token | None, Node]]:
    """Each operand of a sum or a product, with the operator before it."""
    parts = node.children if node.kind == kind else [node]
    return list(zip([None, *parts[1::2]], parts[::2], strict=True))


def _swallows(sign: Token | None, before: Node, operand: Node) -> bool:
    """Whether LINQS PSL would merge the start of ``operand`` into the end of ``before``."""
    if has_atom(_pairs(before, "product")[-1][1]) or has_atom(_pairs(operand, "product")[0][1]):
        return False
    if has_atom(before):
        return not has_atom(operand)
    return sign == "-" or has_atom(operand)
