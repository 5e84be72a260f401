"""Comments that mean something to psllite, and nothing to LINQS PSL.

``# name: spread`` and ``# ignore: cross-product`` are about the rule below them, or the one whose
line they close. ``# symmetric: Same`` and ``# numeric: Size`` are about the whole text. Any comment
was once legal, so a doubtful one gets a warning and never an error.
"""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from psllite._util.diagnostics import warn
from psllite._util.spelling import did_you_mean
from psllite.language.parsing.tokens import COMMENT, SKIP, STRING, Locate
from psllite.language.rules import Rule

RULE_NAME = r"[^\W\d][\w.-]*"
DECLARATIONS = ("symmetric", "numeric")
KINDS = ("name", "ignore", *DECLARATIONS)
_OPENING = re.compile(rf"(?:\#|//|/\*)[ \t]*+({'|'.join(KINDS)})[ \t]*+:", re.I)
_GAP = re.compile(rf"""{STRING}|['"].*|({SKIP}++)|/\*(?s:.*)""")
_COMMENT = re.compile(COMMENT)
_REMARK = re.compile(r"\#|//")
_WORD = re.compile(r"[^\s,]+")


class Directive(NamedTuple):
    kind: str
    start: int
    words: tuple[tuple[str, int], ...]  # each with its offset
    anchor: int  # an offset within the rule that it is about


def comments(text: str) -> Iterator[tuple[re.Match[str], int]]:
    """Each comment, and an offset in the token that it follows on its line, or else in the next."""
    for gap in _GAP.finditer(text):
        if gap[1]:
            line_end = text.find("\n", *gap.span())
            for comment in _COMMENT.finditer(text, *gap.span()):
                closes_line = comment.start() < line_end or (
                    line_end < 0 and gap.end() == len(text)
                )
                yield comment, gap.start() - 1 if gap.start() and closes_line else gap.end()


def read_directives(text: str) -> list[Directive]:
    """One comment may hold several, and a remark: ``# name: a  # ignore: b  # why``."""
    found = []
    for comment, anchor in comments(text) if _OPENING.search(text) else ():
        if not _OPENING.match(comment[0]):
            continue  # such as a rule that is commented out, with its own comment
        end = comment.end() - 2 if comment[0].startswith("/*") else comment.end()
        for opening in _OPENING.finditer(text, comment.start(), end):
            stop = _REMARK.search(text, opening.end(), end)
            words = _WORD.finditer(text, opening.end(), stop.start() if stop else end)
            placed = tuple((word[0], word.start()) for word in words)
            found.append(Directive(opening[1].lower(), opening.start(), placed, anchor))
    return found


class Directives:
    """Those of one text."""

    def __init__(self, text: str, locate: Locate) -> None:
        self._all, self._locate = read_directives(text), locate

    def locator(self, start: int, end: int) -> Locate:
        """For the rule between these offsets: its places know its name, and what it silences."""
        within = self._within(start, end)
        name = next(filter(None, map(_name, reversed(within))), "")
        silenced = tuple(word for one in within if one.kind == "ignore" for word, _ in one.words)
        if not name and not silenced:
            return self._locate
        return lambda offset: replace(self._locate(offset), rule=name, silenced=silenced)

    def warn_of_unused_names(self, spans: Iterable[tuple[int, int]]) -> None:
        names = ([*filter(_name, self._within(*span))] for span in spans)
        used = {given[-1].start for given in names if given}
        for directive in self._all:
            if directive.kind == "name" and directive.start not in used:
                why = (
                    "it belongs right above a rule that has no other name"
                    if _name(directive)
                    else "a name is one word that starts with a letter, such as friends_smoke"
                )
                warn("unused-comment", f"this names no rule: {why}", self._locate(directive.start))

    def declarations(self, rules: Iterable[Rule]) -> set[tuple[str, str]]:
        """Pairs such as ``("symmetric", "SAME")``. A comment that reads as a sentence is one."""
        atoms = {atom.key: atom for rule in rules for atom in rule.atoms()} if self._all else {}
        found = set()
        for one in (directive for directive in self._all if directive.kind in DECLARATIONS):
            keys = [word.upper() for word, _ in one.words]
            unknown = [(word, offset) for word, offset in one.words if word.upper() not in atoms]
            if not unknown:
                found |= {(one.kind, key) for key in keys}
            elif len(unknown) < 3 and all(word.isidentifier() for word, _ in unknown):
                word, offset = unknown[0]
                hint = did_you_mean(word, (atom.predicate for atom in atoms.values()))
                message = f"this comment declares nothing, as no rule beside it uses {word}{hint}"
                warn("unused-comment", message, self._locate(offset))
        return found

    def _within(self, start: int, end: int) -> list[Directive]:
        low, high = (bisect_left(self._all, at, key=lambda one: one.anchor) for at in (start, end))
        return self._all[low:high]


def _name(directive: Directive) -> str:
    text = " ".join(word for word, _ in directive.words)
    return text if directive.kind == "name" and re.fullmatch(RULE_NAME, text) else ""
