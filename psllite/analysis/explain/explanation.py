"""An explanation of one atom, for each kind of answer, and how it is laid out."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import TYPE_CHECKING

from psllite._util.display import clip, counted
from psllite.analysis.conflict import Conflict
from psllite.analysis.explain.forces import Force, summed_force
from psllite.analysis.outline import Line, Outlined, Section
from psllite.grounding import GroundAtom
from psllite.grounding.trace import atom_values, truth_value
from psllite.grounding.unfired import Unfired
from psllite.language import Rule, rule_label

if TYPE_CHECKING:
    from psllite.definitions.reasons import Fact

PRINTED = 6
BRANCHES = 3
_PRINTED_MISSES = 3
_CERTAIN = 1e-12  # Nearer to 0 or 1, a probability no longer tells its log-odds.


@dataclass(frozen=True, repr=False)
class Explanation(Outlined):
    """The ``forces`` on a target, which sum to zero at an optimum, and the rules that stay silent.

    ``kind`` is ``target``, ``observed``, ``unlisted`` or ``function``. An atom that is no target
    feels no forces; ``uses`` has the strongest ground rules that rest on it. ``causes`` explains
    the targets behind the strongest forces, nearest first. ``derivations`` follows the atom, or
    the derived atoms in those forces, to the facts behind them.
    """

    atom: GroundAtom
    kind: str
    forces: tuple[Force, ...] = ()
    unfired: tuple[Unfired, ...] = ()
    uses: tuple[Force, ...] = ()
    causes: tuple[Explanation, ...] = ()
    conflict: Conflict | None = None
    note: str = ""
    derivations: tuple[Fact, ...] = ()
    _rules: tuple[Rule, ...] = field(default=(), compare=False)
    _cut_short: bool = field(default=False, compare=False)
    _omission: str = field(default="", compare=False)
    _heading: str = field(default="", compare=False)
    _direction: int = field(default=0, compare=False)  # of the forces that a chain follows

    _LEFT_OVER = "The solver left {:+.2g} unbalanced."

    @property
    def value(self) -> float | None:
        """None for a target of an infeasible model, a function, or an unlisted open atom."""
        return self.atom.value

    @property
    def imbalance(self) -> float:
        """The sum of the forces: what the solver's tolerance leaves over."""
        return sum(force.force for force in self.forces)

    def _outcome(self, caution: str) -> str:
        """The note on a target that some ground rule bears on."""
        if caution or self.forces:
            return caution
        return "nothing pushes it; any value that satisfies its ground rules is as good"

    def _sections(self) -> list[Section]:
        title = clip(self.atom) + ("" if self.value is None else f" = {truth_value(self.value)}")
        sections = [Section(f"{title}: {self.note}" if self.note else title)]
        if self.conflict is not None:
            sections += self.conflict._sections()
        sections += [section for section in self._reasons() if section.lines]
        if abs(self.imbalance) > 0.01 * max((abs(f.force) for f in self.forces), default=0.0):
            sections.append(Section(self._LEFT_OVER.format(self.imbalance)))
        if self.derivations:
            texts = (text for fact in self.derivations for text in fact.lines())
            sections.append(Section("Derived from", [Line("", clip(text, 200)) for text in texts]))
        if self._omission:
            sections.append(Section(self._omission))
        return sections + [
            Section(cause._heading, cause._pushing(cause._direction, BRANCHES))
            for cause in self.causes
        ]

    def _reasons(self) -> list[Section]:
        uses = "Ground rules that rest on it, and how they would push it"
        return [
            Section("Pushed up by", self._pushing(1, PRINTED)),
            Section("Pushed down by", self._pushing(-1, PRINTED)),
            Section(uses, self._lines(self.uses)),
            Section("Did not fire", self._silent()),
        ]

    def _pushing(self, direction: int, most: int) -> list[Line]:
        return self._strongest([f for f in self.forces if f.force * direction > 0], most)

    def _strongest(self, side: Sequence[Force], most: int) -> list[Line]:
        single = [force for force in side if force.ground_rule is not None]
        shown = set(map(id, single if len(single) <= most + 1 else single[:most]))
        kept = [force for force in side if force.rule is None or id(force) in shown]
        rest: dict[int | None, list[Force]] = {}
        for force in side:
            if force.rule is not None and id(force) not in shown:
                rest.setdefault(force.rule, []).append(force)
        sums = sorted(
            (self._sum(own, rule) for rule, own in rest.items()), key=lambda f: -abs(f.force)
        )
        if len(sums) > most:
            sums[most - 1 :] = [self._sum(sums[most - 1 :], None)]
        return self._lines(kept + sums)

    def _silent(self) -> list[Line]:
        """A rule that fired for other bindings is mentioned only while such misses are few."""
        few = sum(miss.count for miss in self.unfired if miss.partly) <= _PRINTED_MISSES
        misses = [miss for miss in self.unfired if few or not miss.partly]
        lines = []
        for rule, own in groupby(misses, lambda miss: miss.rule):
            lines.append(Line(rule_label(rule, self._rules[rule]), clip(self._rules[rule])))
            for miss in own:
                more = f"; {miss.count - 1:,} more like it" if miss.count > 1 else ""
                lines.append(Line("", f"  as {miss.place}: {miss.reason}{more}"))
        if self._cut_short:
            lines.append(Line("", "For any later rules, run psllite explain."))
        return lines

    def _sum(self, forces: Sequence[Force], rule: int | None) -> Force:
        return summed_force(
            sum(f.force for f in forces), rule, sum(f.count for f in forces), self._rules
        )

    def _lines(self, forces: Sequence[Force]) -> list[Line]:
        lines = []
        for force in forces:
            detail = ""
            if (rule := force.ground_rule) is not None:
                detail = rule_label(rule.rule, self._rules[rule.rule])
                if rule.weight is None:
                    detail += " (hard)"
                if force.distance is not None:
                    detail += f", distance {truth_value(force.distance)}"
                detail += f"; {atom_values(rule.atoms)}"
            lines.append(Line(_figure(force.force), clip(force.text), detail))
        return lines


class Flip(Explanation):
    """A target of a 0/1 answer, explained by flipping it while all others stay as they are.

    The ``forces`` are what each ground rule costs with the target at 0, less what it costs at 1.
    """

    @property
    def flip_cost(self) -> float:
        """What the flip would add to the objective, whatever hard rules it breaks."""
        return sum(force.force for force in self.pays + self.saves)

    @property
    def breaks(self) -> tuple[Force, ...]:
        """The hard ground rules that the flip would break."""
        return tuple(force for force in self._costs() if force.force == math.inf)

    @property
    def pays(self) -> tuple[Force, ...]:
        """The ground rules that would cost more. Each one's ``force`` is how much."""
        return tuple(force for force in self._costs() if 0 < force.force < math.inf)

    @property
    def saves(self) -> tuple[Force, ...]:
        """The ground rules that would cost less, each with a negative ``force``."""
        return tuple(force for force in self._costs() if force.force < 0)

    @property
    def imbalance(self) -> float:
        """0, since a flip's forces need not balance."""
        return 0.0

    def _costs(self) -> list[Force]:
        return [replace(f, force=f.force if self.value else -f.force) for f in self.forces]

    def _reasons(self) -> list[Section]:
        return [
            Section("Would break", self._strongest(self.breaks, PRINTED)),
            Section("Would pay", self._strongest(self.pays, PRINTED)),
            Section("Would save", self._strongest(self.saves, PRINTED)),
            Section("Did not fire", self._silent()),
        ]

    def _outcome(self, caution: str) -> str:
        cost, broken = round(self.flip_cost, 10), sum(force.count for force in self.breaks)
        price = f"{'cost' if cost > 0 else 'save'} {abs(cost):.6g}" if cost else "cost nothing"
        damage = f"break {counted(broken, 'hard ground rule')}, and " if broken else ""
        return f"flipping it alone to {int(not self.value)} would {damage}{price}"


class Odds(Explanation):
    """A probability, explained by how far each ground rule moves its log-odds from 0.

    The ``forces`` add up to `log_odds`. Where other targets matter, they come from samples.
    """

    _LEFT_OVER = "The samples behind these shares miss the log-odds by {:+.2g}."

    @property
    def log_odds(self) -> float:
        """log(p / (1 − p)), where p is the target's probability."""
        assert self.value is not None
        if 0 < self.value < 1:
            return math.log(self.value / (1 - self.value))
        return math.inf if self.value else -math.inf

    @property
    def imbalance(self) -> float:
        """The sum of the forces, less the log-odds: what sampling leaves over."""
        assert self.value is not None
        if min(self.value, 1 - self.value) < _CERTAIN:
            return 0.0
        return super().imbalance - self.log_odds

    def _outcome(self, caution: str) -> str:
        return f"its log-odds are {self.log_odds:+.4g}" if 0 < (self.value or 0) < 1 else "certain"


def _figure(force: float) -> str:
    if math.isinf(force):
        return "hard"
    return f"{force:+.4g}" if abs(force) < 1000 else f"{force:+,.0f}"
