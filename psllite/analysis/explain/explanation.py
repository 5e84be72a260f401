"""Why an atom has its value."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby

import numpy as np

from psllite._util.arrays import Indices
from psllite._util.checks import check_count
from psllite._util.display import clip, counted
from psllite.analysis.conflict import Conflict
from psllite.analysis.explain.flips import with_slopes
from psllite.analysis.explain.forces import (
    Force,
    as_forces,
    pushes_on,
    strongest,
    summed_force,
    valued,
    valued_rules,
)
from psllite.analysis.explain.idle import without_idle_forces
from psllite.analysis.explain.lookup import look_up
from psllite.analysis.explain.uses import leaning_on
from psllite.analysis.outline import Line, Outlined, Section
from psllite.discrete import BooleanSolution
from psllite.grounding import GroundAtom, Potentials
from psllite.grounding.trace import atom_values, truth_value
from psllite.grounding.unfired import Unfired, unfired
from psllite.language import Rule, rule_label
from psllite.lazy import is_streamed, omission
from psllite.solvers import Solution, Status

_MOST_FORCES = 200
_PRINTED = 6
_BRANCHES = 3
_MOST_CAUSES = 100
_PRINTED_MISSES = 3

Fetch = Callable[[list[GroundAtom]], tuple[Potentials, Solution]]
"""Gives a part of a ground model, with the rows that push some atoms or rest on them."""


@dataclass(frozen=True, repr=False)
class Explanation(Outlined):
    """The ``forces`` on a target, which sum to zero at an optimum, and the rules that stay silent.

    ``kind`` is ``target``, ``observed``, ``unlisted`` or ``function``. An atom that is no target
    feels no forces; ``uses`` has the strongest ground rules that rest on it. ``causes`` explains
    the targets behind the strongest forces, nearest first.
    """

    atom: GroundAtom
    kind: str
    forces: tuple[Force, ...] = ()
    unfired: tuple[Unfired, ...] = ()
    uses: tuple[Force, ...] = ()
    causes: tuple[Explanation, ...] = ()
    conflict: Conflict | None = None
    note: str = ""
    _rules: tuple[Rule, ...] = field(default=(), compare=False)
    _cut_short: bool = field(default=False, compare=False)
    _omission: str = field(default="", compare=False)
    _heading: str = field(default="", compare=False)
    _direction: int = field(default=0, compare=False)  # of the forces that a chain follows

    @property
    def value(self) -> float | None:
        """None for a target of an infeasible model, a function, or an unlisted open atom."""
        return self.atom.value

    @property
    def imbalance(self) -> float:
        """The sum of the forces: what the solver's tolerance leaves over."""
        return sum(force.force for force in self.forces)

    def _sections(self) -> list[Section]:
        title = clip(self.atom) + ("" if self.value is None else f" = {truth_value(self.value)}")
        sections = [Section(f"{title}: {self.note}" if self.note else title)]
        if self.conflict is not None:
            sections += self.conflict._sections()
        sections += [section for section in self._reasons() if section.lines]
        if abs(self.imbalance) > 0.01 * max((abs(f.force) for f in self.forces), default=0.0):
            sections.append(Section(f"The solver left {self.imbalance:+.2g} unbalanced."))
        if self._omission:
            sections.append(Section(self._omission))
        return sections + [
            Section(cause._heading, cause._pushing(cause._direction, _BRANCHES))
            for cause in self.causes
        ]

    def _reasons(self) -> list[Section]:
        uses = "Ground rules that rest on it, and how they would push it"
        return [
            Section("Pushed up by", self._pushing(1, _PRINTED)),
            Section("Pushed down by", self._pushing(-1, _PRINTED)),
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
                hard = " (hard)" * (rule.weight is None)
                label = rule_label(rule.rule, self._rules[rule.rule])
                detail = f"{label}{hard}, distance {truth_value(force.distance or 0.0)}; "
                detail += atom_values(rule.atoms)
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
            Section("Would break", self._strongest(self.breaks, _PRINTED)),
            Section("Would pay", self._strongest(self.pays, _PRINTED)),
            Section("Would save", self._strongest(self.saves, _PRINTED)),
            Section("Did not fire", self._silent()),
        ]

    def _outcome(self) -> str:
        cost, broken = round(self.flip_cost, 10), sum(force.count for force in self.breaks)
        price = f"{'cost' if cost > 0 else 'save'} {abs(cost):.6g}" if cost else "cost nothing"
        damage = f"break {counted(broken, 'hard ground rule')}, and " if broken else ""
        return f"flipping it alone to {int(not self.value)} would {damage}{price}"


def _figure(force: float) -> str:
    if math.isinf(force):
        return "hard"
    return f"{force:+.4g}" if abs(force) < 1000 else f"{force:+,.0f}"


def explain(
    potentials: Potentials,
    solution: Solution,
    conflict: Conflict | None,
    predicate: str,
    arguments: Sequence[object] = (),
    *,
    depth: int = 1,
    fetch: Fetch | None = None,
) -> Explanation:
    """Explain an atom, given as a predicate and arguments or as text such as ``Smokes(bob)``.

    Where the rows are elsewhere, ``fetch`` brings them; idle forces cannot then be told.
    """
    check_count("depth", depth)
    atom, kind, note = look_up(potentials, predicate, arguments)
    if solution.status is Status.INFEASIBLE:
        note = note or "the model is infeasible, so this target has no value"
        return Explanation(atom, kind, conflict=conflict, note=note)
    boolean = isinstance(solution, BooleanSolution)
    if boolean and solution.status is Status.TIME_LIMIT:
        return Explanation(atom, kind, note=note or "no answer was found in time")
    if fetch is None and is_streamed(potentials):
        from psllite.lazy.recall import with_rows_of

        fetch = partial(with_rows_of, potentials, solution)
    if fetch is None:
        solution = without_idle_forces(potentials.problem, solution)
    else:
        potentials, solution = fetch([atom])
    if atom.column is None:
        solution = with_slopes(potentials.problem, solution) if boolean else solution
        uses = leaning_on(potentials, solution, atom)
        return Explanation(atom, kind, uses=uses, note=note, _rules=potentials.program.rules)
    [root] = explain_targets(potentials, solution, np.array([atom.column]), _MOST_FORCES)
    causes = _causes(fetch or (lambda _: (potentials, solution)), root, depth)
    return replace(root, causes=causes, _omission=omission(potentials))


def explain_targets(
    potentials: Potentials,
    solution: Solution,
    columns: Indices,
    most: int,
    why_not: float = math.inf,
) -> list[Explanation]:
    """Explain distinct targets in one pass, each with ``most`` single forces in each direction.

    The search for rules that did not fire ends for a target when it has ``why_not`` reasons.
    """
    pushes = pushes_on(potentials, solution, columns)
    shown = [strongest(own, most) for own in pushes]
    rows = np.concatenate([own.rows[mask] for own, mask in zip(pushes, shown, strict=True)])
    rules = valued_rules(potentials, solution, rows)
    silent: dict[int, list[Unfired]] = {}
    for key, span in potentials.columns.items() if why_not else ():
        inside = np.flatnonzero((columns >= span.start) & (columns < span.stop))
        if len(inside):
            ids = potentials.catalog.listings[key].target_atoms.ids[:, columns[inside] - span.start]
            found = unfired(
                potentials, solution.values, key, ids, [pushes[i].rows for i in inside], why_not
            )
            silent.update(zip(inside.tolist(), found, strict=True))
    loose = np.isin(columns, potentials.undetermined)
    explanations, boolean = [], isinstance(solution, BooleanSolution)
    for place, column in enumerate(columns.tolist()):
        value = None if boolean else solution.values.item(column)
        forces = as_forces(pushes[place], shown[place], rules, value, potentials.program.rules)
        one = (Flip if boolean else Explanation)(
            valued(potentials.atom(column), solution),
            "target",
            forces,
            tuple(silent.get(place, ())),
            note=_note(solution, bool(loose[place]), bool(forces)),
            _rules=potentials.program.rules,
            _cut_short=len(silent.get(place, ())) >= why_not > 0,
        )
        if isinstance(one, Flip) and not loose[place]:
            one = replace(one, note=one._outcome())
        explanations.append(one)
    return explanations


def _note(solution: Solution, undetermined: bool, pushed: bool) -> str:
    if undetermined:
        return "undetermined, since no ground rule bears on it"
    if solution.status is not Status.OPTIMAL:
        return "the solver stopped early, so the value and its forces are not final"
    return (
        "" if pushed else "nothing pushes it; any value that satisfies its ground rules is as good"
    )


def _causes(fetch: Fetch, root: Explanation, depth: int) -> tuple[Explanation, ...]:
    """A ground rule pulls on its other targets too; follow what holds them against it."""
    seen = {root.atom.column}
    causes: list[Explanation] = []
    level = [root]
    for _ in range(depth - 1):
        links: dict[GroundAtom, tuple[int, GroundAtom]] = {}
        for parent in level:
            for atom, direction in _behind(parent, seen):
                if len(causes) + len(links) < _MOST_CAUSES:
                    links[atom] = direction, parent.atom
        if not links:
            break
        columns = np.array([atom.column for atom in links])
        found = explain_targets(*fetch([*links]), columns, _PRINTED, why_not=0)
        level = []
        for cause, (direction, effect) in zip(found, links.values(), strict=True):
            heading = (
                f"Behind {clip(effect)}: {clip(cause.atom)} = {truth_value(cause.value or 0.0)}, "
                f"held {'up' if direction > 0 else 'down'} by"
            )
            level.append(replace(cause, _heading=heading, _direction=direction))
        causes += level
    return tuple(causes)


def _behind(parent: Explanation, seen: set[int | None]) -> list[tuple[GroundAtom, int]]:
    """New targets in the strongest ground rules, each with the direction in which it is held."""
    found: list[tuple[GroundAtom, int]] = []
    followed = [f for f in parent.forces if f.ground_rule and not f.force * parent._direction < 0]
    for force in followed[:_BRANCHES]:
        assert force.ground_rule is not None
        terms = list(zip(force.ground_rule.atoms, force.ground_rule.coefficients, strict=True))
        own = sum(factor for atom, factor in terms if atom.column == parent.atom.column)
        for atom, factor in sorted(terms, key=lambda term: -(term[0].value or 0.0)):
            if atom.column is not None and atom.column not in seen and len(found) < _BRANCHES:
                seen.add(atom.column)
                found.append((atom, -1 if force.force * own * factor > 0 else 1))
    return found
