"""A whole rule: its kind, and its weight."""

from dataclasses import replace
from typing import Any

from psllite.errors import RuleError
from psllite.language.parsing.lowering.context import Context
from psllite.language.parsing.lowering.logic import lower_filters, lower_literals
from psllite.language.parsing.lowering.sums import lower_terms
from psllite.language.parsing.nodes import Node, Token, bare
from psllite.language.parsing.weight_table import read_table
from psllite.language.rules import ArithmeticRule, LogicalRule, Rule
from psllite.language.terms import Literal


def lower_rule(context: Context, tree: Node, tokens: list[Token]) -> Rule:
    weight, expression, ending, *filters = tree.children
    unweighted = _unweighted(context, bare(expression), filters)
    weighting = _weighting(context, weight, ending, tokens)
    location = context.at(tokens[0])
    return replace(unweighted, **weighting, location=location, name=location.rule or None)


def _unweighted(context: Context, expression: Node, filters: list[Node]) -> Rule:
    if expression.kind == "relation":
        left, relation, right = expression.children
        sides = tuple(lower_terms(context, left)), str(relation), tuple(lower_terms(context, right))
        return ArithmeticRule(*sides, lower_filters(context, filters))
    body: tuple[Literal, ...] = ()
    if expression.kind == "implication":
        premise, arrow, expression = expression.children
        if arrow in ("<-", "<<"):
            premise, expression = expression, premise
        body = tuple(lower_literals(context, premise, "conjunction"))
    head = tuple(lower_literals(context, expression, "disjunction"))
    if filters:
        raise RuleError("only an arithmetic rule with a sum takes a filter", context.at(filters[0]))
    return LogicalRule(body, head)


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
    frozen, minus, number, before, per, after = weight.children
    factors = before.children + (after.children if after else [])
    for sign in factors[::2]:
        if sign != "*":
            raise RuleError("atoms can multiply a weight, but not divide it", context.at(sign))
    fields = {
        "weight": -context.number(number) if minus else context.number(number),
        "squared": ending == "^2",
        "frozen": frozen is not None,
        "factors": tuple(map(context.operand, factors[1::2])),
    }
    if per is None:
        return fields
    outcome, bar, conditions, table = per.children
    given = tuple(map(str, conditions.children)) if conditions else ()
    names = (*map(str, outcome.children), *given)
    weights = read_table(table, len(names), context.locate) if table else ()
    return fields | {"per": names, "given": given if bar else None, "weights": weights}
