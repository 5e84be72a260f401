"""The rules that a config lists or names, and how LINQS PSL changes them before a run.

Errors point into the config's own file.
"""

import re
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path

from psllite._util.diagnostics import warn
from psllite.config import document
from psllite.config.document import Text, where
from psllite.config.options import Options
from psllite.errors import Location, OptionError
from psllite.language import Definition, Program, Rule, read_rules
from psllite.language.checks import warn_of_singletons
from psllite.language.parsing.parser import parse_embedded_rule
from psllite.language.parsing.tokens import Locate, locator
from psllite.language.program import identity
from psllite.language.rules import all_weights

_ESCAPE = re.compile(r"\\u[dD][89abAB]\w\w\\u\w{4}|\\u\w{4}|\\U\w{8}|\\x\w\w|\\.")


def config_rules(name: str, value: object, folder: Path, encoding: str | None) -> list[Rule]:
    if value is not None and not document.is_list(value):
        return list(read_rules(document.file(name, value, folder), encoding=encoding))
    rules: list[Rule] = []
    for index, entry in enumerate(document.items(name, value), start=1):
        if isinstance(entry, Mapping):
            message = "a rule is text: put it in quotes, or its colon makes it an object"
            raise OptionError(message, where(entry))
        if not isinstance(entry, str):
            raise OptionError("each rule is text in quotes", where(entry, value))
        locate = (
            _within_file(entry) if isinstance(entry, Text) else locator(entry, f"<rule {index}>")
        )
        rules += parse_embedded_rule(entry, locate)
    warn_of_singletons(rules)
    return rules


def _within_file(text: Text) -> Locate:
    """It walks only as far as it is asked, so an overlong rule is refused at once."""
    walk, positions = _positions(text), list[int]()

    def locate(offset: int) -> Location:
        positions.extend(islice(walk, max(0, offset + 1 - len(positions))))
        return text.locate(text.offset + min(positions[offset], len(text.written)))

    return locate


def _positions(text: Text) -> Iterator[int]:
    """Where each character is in the written form, with its quotes, escapes and folded lines."""
    written = text.written
    quote = written[:1] if written[:1] in ("'", '"') else ""
    position = written.find("\n") + 1 if written[:1] in ("|", ">") else len(quote)
    for character in text:
        escape = _ESCAPE.match(written, position) if quote else None
        while not escape and not character.isspace() and written[position : position + 1].isspace():
            position += 1
        yield position
        if escape:
            position = escape.end()
        else:
            position += 2 if character == quote == "'" else 1
    yield position


def without_skipped_rules(program: Program) -> Program:
    """Without those of negative weight, and those that repeat another but for the weight."""
    kept: dict[Hashable, Rule] = {}
    for rule in program.rules:
        if (rule.weight or 0.0) < 0:
            message = "a rule with a negative weight is skipped; negate its head instead"
            warn("negative-weight", message, rule.location)
        # LINQS PSL has no tables of weights, so two that differ both count.
        elif (first := kept.setdefault((identity(rule), rule.weights), rule)) is not rule:
            message = f"this repeats the rule at {first.location} and is skipped, as in LINQS PSL"
            warn("repeated-rule", f"{message}; to count both, add their weights", rule.location)
    return program if len(kept) == len(program.rules) else Program(kept.values())


def relax(program: Program, options: Options) -> Program:
    """The new weights are frozen: they come from the options, and are not learned."""
    if not options.relax:
        return program
    weights = [weight for rule in program.rules for weight in all_weights(rule)]
    weight = options.relax_multiplier * (max(weights) or 1.0)
    return Program(
        replace(rule, weight=weight, squared=options.relax_squared, frozen=True)
        if rule.hard and not isinstance(rule, Definition)
        else rule
        for rule in program.rules
    )
