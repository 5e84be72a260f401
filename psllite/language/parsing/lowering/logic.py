"""Bodies, heads and filters."""

from collections.abc import Iterator

from psllite.errors import RuleError
from psllite.language.parsing.lowering.context import Context
from psllite.language.parsing.nodes import Node, bare, has_atom
from psllite.language.terms import Filter, Junction, Literal

_JUNCTIONS = {"conjunction": "&", "disjunction": "|"}
_WRONG_JUNCTION = {
    "conjunction": "a head joins its atoms with | (or); for & write one rule for each atom",
    "disjunction": "a body joins its atoms with & (and); for | write one rule for each case",
}


def lower_literals(context: Context, node: Node, junction: str) -> Iterator[Literal]:
    node = bare(node)
    if node.kind == junction:
        for operand in node.children[::2]:
            yield from lower_literals(context, operand, junction)
    elif node.kind in _JUNCTIONS:
        raise RuleError(_WRONG_JUNCTION[node.kind], context.at(node.children[1]))
    else:
        yield _literal(context, node)


def lower_filters(context: Context, nodes: list[Node]) -> tuple[Filter, ...]:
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


def _literal(context: Context, node: Node) -> Literal:
    node = bare(node)
    kind = node.kind
    if kind in ("atom", "comparison"):
        return Literal(context.operand(node))
    if kind == "negation":
        *signs, negated = node.children
        if bare(negated).kind in _JUNCTIONS:
            raise RuleError("a group cannot be negated; negate each atom", context.at(node))
        inner = _literal(context, negated)
        return Literal(inner.atom, inner.negated != (len(signs) % 2 == 1))
    if kind == "implication":
        raise RuleError("an arrow cannot be inside brackets", context.at(node.children[1]))
    if kind == "relation":
        message = f"{node.children[1]} makes an arithmetic rule, which has no arrow, & or |"
        raise RuleError(message, context.at(node.children[1]))
    if kind == "negative" and has_atom(node):
        raise RuleError("write ! to negate an atom", context.at(node))
    if kind == "product" and node.children[1] == "":
        if node.children[0].kind == "NUMBER":
            raise RuleError("expected a colon after the weight", context.at(node.children[1]))
        raise RuleError("expected an operator such as & or ->", context.at(node.children[1]))
    message = "expected an atom; numbers and sums belong in a rule with <=, >= or ="
    raise RuleError(message, context.at(node))


def _condition(context: Context, node: Node) -> Literal | Junction:
    node = bare(node)
    if node.kind not in _JUNCTIONS:
        return _literal(context, node)
    return _join(_JUNCTIONS[node.kind], [_condition(context, part) for part in node.children[::2]])


def _join(sign: str, parts: list[Literal | Junction]) -> Literal | Junction:
    flat: list[Literal | Junction] = []
    for part in parts:
        flat += part.operands if isinstance(part, Junction) and part.operator == sign else [part]
    return flat[0] if len(flat) == 1 else Junction(sign, tuple(flat))
