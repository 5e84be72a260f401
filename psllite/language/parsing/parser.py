"""Text to checked rules."""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from os import PathLike

from psllite._util.diagnostics import collect, warn
from psllite._util.text import decode, read_bytes
from psllite.errors import LimitError, Location, PSLError, RuleError
from psllite.language.checks import check_rule, warn_of_singletons
from psllite.language.limits import RULE_FILE_BYTES
from psllite.language.notation import NAME
from psllite.language.parsing.directives import DECLARATIONS, Directives
from psllite.language.parsing.lowering.context import Context
from psllite.language.parsing.lowering.rule import lower_rules
from psllite.language.parsing.statements import boundaries, by_layout, statements
from psllite.language.parsing.syntax import parse_tree
from psllite.language.parsing.tokens import Locate, Token, locator, scan, unquote
from psllite.language.recovery import unread_errors
from psllite.language.rules import Origin, Rule, Source
from psllite.language.terms import Atom, Constant

_Lowered = tuple[Rule, list[tuple[str, Location]], tuple[int, int]]
_CUTS_TRIED = 20


def parse_rules(text: str, source: str = "<rules>", crlf: bool = False) -> tuple[Rule, ...]:
    """Every rule of a text, checked one by one. ``source`` names the text in messages."""
    if len(text) > RULE_FILE_BYTES:
        raise LimitError(f"{source}: rules may take at most {RULE_FILE_BYTES // 1_000_000} MB")
    crlf, text = crlf or "\r\n" in text, text.replace("\r\n", "\n").replace("\r", "\n")
    rules = parse_text(text, locator(text, source), crlf)
    warn_of_singletons(rules)
    return rules


def parse_rule(text: str, source: str = "<rule>") -> Rule:
    """The one rule of a text."""
    first, *others = _only(parse_rules(text, source), Location(source, 1, 1))
    if others:
        raise RuleError("expected one rule here, but <-> makes several", first.location)
    return first


def parse_embedded_rule(text: str, locate: Locate) -> tuple[Rule, ...]:
    """The one rule in a string of another file, unless `diagnose` passes over it.

    The caller warns of singletons, over all such rules.
    """
    known = len(unread_errors() or ())
    rules = parse_text(text, locate)
    return () if len(unread_errors() or ()) > known else _only(rules, locate(0))


def read_rules(path: str | PathLike[str], *, encoding: str | None = None) -> tuple[Rule, ...]:
    """The rules of a ``.psl`` file."""
    data = read_bytes(path, limit=RULE_FILE_BYTES)
    return parse_rules(decode(data, str(path), encoding), str(path), crlf=b"\r\n" in data)


def parse_atom(text: str, source: str = "<atom>") -> Atom:
    """A ground atom such as ``Smokes(bob)``. Its constants need quotes only around ``, ( )``."""
    locate = locator(text, source)
    opening = re.match(rf"\s*({NAME})\s*\(", text)
    if not opening:
        raise RuleError("expected an atom, such as Smokes(bob)", locate(0))
    argument = re.compile(
        r"""\s*+(?:('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")\s*+|([^,()'"][^,()]*+))([,)])"""
    )
    constants: list[Constant] = []
    position, closed = opening.end(), False
    while not closed:
        match = argument.match(text, position)
        if not match:
            raise RuleError("expected a constant, then a comma or )", locate(position))
        quoted = match[1] and unquote(match[1], match.start(1), locate)
        constants.append(Constant(quoted if match[1] else match[2].strip(), locate(position)))
        position, closed = match.end(), match[3] == ")"
    if text[position:].strip():
        raise RuleError("expected nothing after the atom", locate(position))
    return Atom(opening[1], tuple(constants), locate(opening.start(1)))


def _only(rules: tuple[Rule, ...], location: Location) -> tuple[Rule, ...]:
    """The rules, if they are written as one."""
    places = list(dict.fromkeys(rule.location for rule in rules))
    if len(places) != 1:
        place = places[1] if places else location
        raise RuleError(f"expected one rule here, but found {len(places)}", place)
    return rules


def parse_text(
    text: str, locate: Locate, crlf: bool = False, scanned: Iterable[Token] = ()
) -> tuple[Rule, ...]:
    """The rules of a text whose lines end in \\n, with no look for misspelt variables."""
    errors = unread_errors()
    directives = Directives(text, locate)
    rules, spans = [], []
    for tokens in statements(scanned or scan(text, locate), locate):
        for rule, warnings, span in _read(tokens, directives, locate, errors):
            for message, location in warnings:
                warn("precedence", message, location)
            rules.append(rule)
            spans.append(span)
    with collect(hold=bool(errors)):  # A comment may be about a rule that could not be read.
        declared = directives.declarations(rules)
        directives.warn_of_unused_names(spans)
    source = Source(text, tuple(rules), tuple(spans), crlf)
    return tuple(
        replace(
            rule, _origin=Origin(source, index, locate(spans[index][1]), _about(rule, declared))
        )
        for index, rule in enumerate(rules)
    )


def _about(rule: Rule, declared: set[tuple[str, str]]) -> frozenset[tuple[str, str]]:
    atoms = rule.atoms() if declared else ()
    return frozenset({(kind, atom.key) for atom in atoms for kind in DECLARATIONS} & declared)


def _read(
    tokens: list[Token], directives: Directives, locate: Locate, errors: list[PSLError] | None
) -> list[_Lowered]:
    try:
        lowered = _statement(tokens, directives, locate)
        for rule, *_ in lowered:
            check_rule(rule)
        return lowered
    except RuleError as error:
        if errors is None:
            raise
        pieces, known = by_layout(tokens, locate), len(errors)
        lowered = []
        for piece in pieces if len(pieces) > 1 else ():
            lowered += _read(piece, directives, locate, errors)
        if len(errors) == known:
            errors.append(error)
        return lowered


def _lower(tokens: list[Token], directives: Directives) -> list[_Lowered]:
    """One rule, or the implications of a ``<->``, which share their span."""
    span = tokens[0].start, tokens[-1].end
    locate = directives.locator(*span)
    tree = parse_tree(tokens, locate)
    context = Context(locate, tree)
    return [(rule, context.warnings, span) for rule in lower_rules(context, tree, tokens)]


def _statement(tokens: list[Token], directives: Directives, locate: Locate) -> list[_Lowered]:
    """One rule, or a weighted and a hard one with nothing between them.

    In ``1: A(X) >= 0.5  B(X) <= 1 .`` only trying shows that ``0.5 B(X)`` is no product.
    """

    def starts_line(cut: int) -> bool:
        return locate(tokens[cut].start).line > locate(tokens[cut - 1].start).line

    cuts = sorted(boundaries(tokens), key=lambda cut: (not starts_line(cut), tokens[cut] == "-"))
    second_error = None
    for cut in islice(cuts, _CUTS_TRIED):
        first = None
        try:
            first = _lower(tokens[:cut], directives)
            return first + _lower(tokens[cut:], directives)
        except RuleError as error:
            if first and starts_line(cut) and tokens[cut] != "-":
                second_error = second_error or error
    if second_error:
        raise second_error
    return _lower(tokens, directives)
