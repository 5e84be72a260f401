"""A whole rule: its kind, and its weight."""

from dataclasses import replace
from typing import Any

from psllite.errors import RuleError
from psllite.language.parsing.lowering.context import Context
from psllite.language.parsing.lowering.logic import lower_filters, lower_literals
from psllite.language.parsing.lowering.sums import lower_terms
from psllite.language.parsing.nodes import Node, Token, bare
from psllite.language.parsing.weight_table import read_table
from psllite.language.rules import ArithmeticRule, Literal, LogicalRule, Rule


def lower_rule(context: Context, tree: Node, tokens: list[Token]) -> Rule:
    weight, expression, ending, *filters = tree.children
    unweighted = _unweighted(context, bare(expression), filters)
    weighting = _weighting(context, weight, ending, tokens)
    return replace(unweighted, **weighting, location=context.at(tokens[0]))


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
        raise RuleError(message, context.locate(tokens[-1].start + len(tokens[-1])))
    if ending == ".":
        message = "a rule has a weight or, if it is hard, a closing dot; remove one of them"
        raise RuleError(message, context.at(ending))
    if ending not in (None, "^1", "^2"):
        raise RuleError("the exponent is ^1 or ^2", context.at(ending))
    frozen, minus, number, per = weight.children
    value = -context.number(number) if minus else context.number(number)
    fields = {"weight": value, "squared": ending == "^2", "frozen": frozen is not None}
    if per is None:
        return fields
    *names, table = per.children
    weights = read_table(table, len(names), context.locate) if table else ()
    return fields | {"per": tuple(map(str, names)), "weights": weights}
