"""A whole rule or definition: its kind, its weight and its filters."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from psllite.errors import RuleError
from psllite.language.expressions import Calculated
from psllite.language.parsing.lowering.context import JUNCTIONS, Context
from psllite.language.parsing.lowering.sums import lower_terms, summand
from psllite.language.parsing.syntax import Node, bare, find, is_linqs_sum
from psllite.language.parsing.tokens import Token
from psllite.language.parsing.weight_table import read_table
from psllite.language.rules import ArithmeticRule, Definition, LogicalRule, Rule
from psllite.language.terms import Filter, Junction, Literal

_RELATIONS = ("<=", ">=", "=")


def lower_rules(context: Context, tree: Node, tokens: list[Token]) -> list[Rule]:
    """One rule, unless it has ``<->``. Then the later ones are named ``name.2`` and so on."""
    location = context.at(tokens[0])
    name = location.rule or None
    if tree.kind == "definition":
        return [replace(_definition(context, tree, tokens), location=location, name=name)]
    weight, expression, ending, *filters = tree.children
    rules = _unweighted(context, bare(expression), filters, tokens)
    weighting = _weighting(context, weight, ending, tokens)
    names = [name, *(name and f"{name}.{number}" for number in range(2, len(rules) + 1))]
    return [
        replace(rule, **weighting, location=location, name=name)
        for rule, name in zip(rules, names, strict=True)
    ]


def _definition(context: Context, tree: Node, tokens: list[Token]) -> Definition:
    target, written, sign, right, dot = tree.children
    head = context.atom(written)
    if sign == ":-":
        body = tuple(context.literals(right, "conjunction"))
        definition = Definition(head, body, target=target is not None)
    elif target is not None:
        raise RuleError("targets have no values yet: list them with :-", context.at(sign))
    elif right.kind == "TABLE":
        entries = read_table(right, len(head.arguments), context.locate)
        definition = Definition(head, entries=entries)
    elif bare(right).kind in ("conjunction", "disjunction"):
        message = ":= takes a number, such as @Count[...]; for a body with &, write :-"
        raise RuleError(message, context.at(sign))
    else:
        definition = Definition(head, value=context.expression(right))
    if dot is None:
        raise RuleError("a definition ends with a dot", context.locate(tokens[-1].end))
    return definition


def _unweighted(
    context: Context, head: Node, filters: list[Node], tokens: list[Token]
) -> list[Rule]:
    body: tuple[Literal, ...] = ()
    rules: list[Rule] = []
    if head.kind == "implication":
        premise, arrow, head = map(bare, head.children)
        if arrow in ("<-", "<<"):
            premise, head = head, premise
        if arrow == "<->":
            rules = _implications(context, premise, head) + _implications(context, head, premise)
        else:
            body = tuple(context.literals(premise, "conjunction"))
    if not rules and head.kind == "relation" and (head.children[1] in _RELATIONS or not body):
        rule = _arithmetic(context, head, is_linqs_sum(tokens))
        if not body and not filters:
            return [rule]
        test = None if filters else _as_test(context, head)
        return [replace(rule, filters=_filters(context, filters), guard=body, test=test)]
    rules = rules or [LogicalRule(body, tuple(context.literals(head, "disjunction")))]
    if filters:
        raise RuleError("only an arithmetic rule with a sum takes a filter", context.at(filters[0]))
    return rules


def _as_test(context: Context, relation: Node) -> Literal | None:
    """The other reading of an arithmetic rule after a condition, if it has one."""
    with suppress(RuleError):
        return None if any(find(relation, "summed")) else context.literal(relation)
    return None


def _implications(context: Context, body: Node, head: Node) -> list[Rule]:
    """One for each case of a body with ``|``, and each atom of a head with ``&``."""
    cases = body.children[::2] if body.kind == "disjunction" else [body]
    claims = head.children[::2] if head.kind == "conjunction" else [head]
    return [
        LogicalRule(
            tuple(context.literals(case, "conjunction")),
            tuple(context.literals(claim, "disjunction")),
        )
        for case in cases
        for claim in claims
    ]


def _arithmetic(context: Context, node: Node, minus_compares: bool) -> ArithmeticRule:
    left, relation, right = node.children
    if relation not in _RELATIONS:
        raise RuleError(f"sums compare with <=, >= or =, not {relation}", context.at(relation))
    pairs = [pair for pair in find(node, "comparison") if pair.children[1] == "-"]
    for pair in () if minus_compares else pairs:
        pair.kind = "sum"  # Here (A - B) is a difference of two numbers.
    sides = tuple(lower_terms(context, left)), str(relation), tuple(lower_terms(context, right))
    rule = ArithmeticRule(*sides)
    if minus_compares and pairs and Calculated in map(type, rule.operands()):
        message = "in LINQS PSL, A - B means 'different': write A != B, or else A - 1 * B"
        raise RuleError(message, context.at(pairs[0].children[1]))
    return rule


def _weighting(
    context: Context, weight: Node, ending: Token | None, tokens: list[Token]
) -> dict[str, Any]:
    if weight is None:
        if ending == ".":
            return {}
        if ending is not None:
            message = f"{ending} needs a weight, as in 1.0: before the rule"
            raise RuleError(f"{message}; a hard rule ends in a dot instead", context.at(ending))
        message = "put a weight before the rule, as in 1.0:, or end it with a dot to make it hard"
        raise RuleError(message, context.locate(tokens[-1].end))
    if ending == ".":
        message = "a rule has a weight or, if it is hard, a closing dot; remove one of them"
        raise RuleError(message, context.at(ending))
    if ending not in (None, "^1", "^2"):
        raise RuleError("the exponent is ^1 or ^2", context.at(ending))
    frozen, minus, number, per, *factors = weight.children
    for sign in factors[::2]:
        if sign != "*":
            raise RuleError("atoms can multiply a weight, but not divide it", context.at(sign))
    fields = {
        "weight": -context.number(number) if minus else context.number(number),
        "squared": ending == "^2",
        "frozen": frozen is not None,
        "factors": tuple(summand(context, factor) for factor in factors[1::2]),
    }
    if per is None:
        return fields
    outcome, conditions, table = per.children
    given = None if conditions is None else tuple(map(str, conditions))
    names = (*map(str, outcome), *(given or ()))
    weights = read_table(table, len(names), context.locate) if table else ()
    return fields | {"per": names, "given": given, "weights": weights}


def _filters(context: Context, nodes: list[Node]) -> tuple[Filter, ...]:
    """Two filters on one variable must both pass."""
    grouped: dict[str, list[Node]] = {}
    for node in nodes:
        grouped.setdefault(str(node.children[0]), []).append(node)
    return tuple(
        Filter(
            name,
            _join("&", [_condition(context, node.children[1]) for node in group]),
            context.at(group[0]),
        )
        for name, group in grouped.items()
    )


def _condition(context: Context, node: Node) -> Literal | Junction:
    node = bare(node)
    if node.kind not in JUNCTIONS:
        return context.literal(node)
    return _join(JUNCTIONS[node.kind], [_condition(context, part) for part in node.children[::2]])


def _join(sign: str, parts: list[Literal | Junction]) -> Literal | Junction:
    flat: list[Literal | Junction] = []
    for part in parts:
        flat += part.operands if isinstance(part, Junction) and part.operator == sign else [part]
    return flat[0] if len(flat) == 1 else Junction(sign, tuple(flat))
