"""Why a model is infeasible."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from psllite._util.display import clip, counted
from psllite.analysis.outline import Line, Outlined, Section
from psllite.grounding import GroundAtom, GroundRule
from psllite.grounding.trace import atom_value
from psllite.language import Rule, rule_label
from psllite.problem import Status
from psllite.questions import Solved

_MOST_LINES = 12


@dataclass(frozen=True, repr=False)
class Conflict(Outlined):
    """Hard ``ground_rules`` that no answer can satisfy, given their ``observations``."""

    ground_rules: tuple[GroundRule, ...]
    observations: tuple[GroundAtom, ...]
    _rules: tuple[Rule, ...]
    _boolean: bool = False

    def _sections(self) -> list[Section]:
        count = len(self.ground_rules)
        heading = (
            "This hard ground rule cannot hold"
            if count == 1
            else f"These {count:,} hard ground rules cannot hold together"
        )
        if self._boolean:
            heading += " with each target 0 or 1"
        elif count == 1:
            heading += " with its targets in [0, 1]"
        sections = [Section(f"{heading}:", self._rule_lines())]
        if self.observations:
            lines = [Line("", atom_value(atom)) for atom in self.observations[:_MOST_LINES]]
            if len(self.observations) > len(lines):
                lines.append(Line("", f"and {len(self.observations) - len(lines):,} more"))
            sections.append(Section("The observations in them:", lines))
        return sections

    def _rule_lines(self) -> list[Line]:
        """A long conflict shows the first few ground rules of every rule, so that none hides."""
        indexes = sorted({ground.rule for ground in self.ground_rules})
        short = len(self.ground_rules) <= _MOST_LINES
        most = _MOST_LINES if short else max(1, _MOST_LINES // len(indexes))
        lines = []
        for index in indexes:
            own = [ground for ground in self.ground_rules if ground.rule == index]
            place = self._rules[index].location
            in_file = place and not place.source.startswith("<")
            where = f"  ({Path(place.source).name}:{place.line})" if place and in_file else ""
            lines += [
                Line(rule_label(index, self._rules[index]), clip(ground) + where)
                for ground in own[:most]
            ]
            if len(own) > most:
                lines.append(Line("", f"and {counted(len(own) - most, 'more ground rule')} of it"))
        return lines


def conflict(solved: Solved, time_limit: float | None = None) -> Conflict | None:
    """A small set of hard ground rules that cannot hold together; None unless infeasible."""
    if solved.status is not Status.INFEASIBLE:
        return None
    solved = solved.potentials.access.rows_in_conflict(solved)
    potentials, question = solved.potentials, solved.question
    rows = question.conflict(potentials.problem, solved.solution, time_limit)
    rules = potentials.ground_rules(np.sort(rows))
    observed = dict.fromkeys(atom for rule in rules for atom in rule.atoms if atom.column is None)
    return Conflict(tuple(rules), tuple(observed), potentials.program.rules, question.boolean)
