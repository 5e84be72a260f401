"""What an editor asks about one version of a rule file. Places are offsets in its text."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from psllite.errors import LimitError, Location
from psllite.language import Program, Rule, parse_rules
from psllite.language.parsing.directives import DECLARATIONS, read_directives
from psllite.language.parsing.tokens import locator, scan
from psllite.language.program import first_of_each
from psllite.language.recovery import diagnose

Span = tuple[int, int]
_WORD = re.compile(r"[@+]?\w+|[-<>=!&|:]+|.?")


@dataclass(frozen=True)
class Use:
    """A predicate's name, where it stands in an atom or a declaration."""

    name: str
    span: Span
    in_atom: bool


class Document:
    """Any text will do: a rule that has an error is left out, and the others are served."""

    def __init__(self, text: str, source: str) -> None:
        self.text = text.replace("\r\n", "\n").replace("\r", "\n")
        self.line_starts = [0, *(match.end() for match in re.finditer("\n", self.text))]
        self.rules: tuple[Rule, ...] = ()

        def read() -> Program:
            self.rules = self.rules or parse_rules(self.text, source)
            return Program(self.rules)

        self.program, self.diagnostics = diagnose(read)

    def line_of(self, offset: int) -> int:
        """From 0."""
        return bisect_right(self.line_starts, offset) - 1

    def line(self, number: int) -> Span:
        """Without its end. Past the last line, the end of the text."""
        start, following = [*self.line_starts[number : number + 2], *[len(self.text) + 1] * 2][:2]
        return min(start, len(self.text)), following - 1

    def word_at(self, place: Location | None) -> Span:
        start = self.line_starts[place.line - 1] + place.column - 1 if place and place.column else 0
        word = _WORD.match(self.text, start)
        return word.span() if word else (start, start)

    def spans(self) -> Iterator[tuple[Rule, Span]]:
        for rule in self.rules:
            assert rule._origin is not None
            yield rule, rule._origin.span

    def rule_at(self, offset: int) -> tuple[Rule, Span] | None:
        return next(((r, span) for r, span in self.spans() if span[0] <= offset <= span[1]), None)

    @cached_property
    def uses(self) -> list[Use]:
        """They are found among the tokens, so those of a half-typed rule count too."""
        found, locate = [], locator(self.text, "")
        with suppress(LimitError):
            for token, following in pairwise(scan(self.text, locate)):
                if token.kind == "NAME" and following == "(":
                    found.append(Use(str(token), (token.start, token.end), in_atom=True))
        keys = {use.name.upper() for use in found}
        for directive in read_directives(self.text):
            if directive.kind in DECLARATIONS and all(
                w.upper() in keys for w, _ in directive.words
            ):
                found += (Use(w, (at, at + len(w)), in_atom=False) for w, at in directive.words)
        return sorted(found, key=lambda use: use.span)

    def use_at(self, offset: int) -> Use | None:
        return next((use for use in self.uses if use.span[0] <= offset <= use.span[1]), None)

    def uses_of(self, name: str) -> list[Use]:
        return [use for use in self.uses if use.name.upper() == name.upper()]

    def predicates(self) -> dict[str, str]:
        """Each name as it is first written, with an atom that shows its arguments."""
        atoms = first_of_each(a for rule in self.rules for a in (*rule.atoms(), *rule.tables()))
        names = {use.name.upper(): use.name for use in self.uses[::-1] if use.in_atom}
        return {name: str(atoms.get(key, name)) for key, name in sorted(names.items())}
