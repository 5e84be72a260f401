"""Why an atom has its value."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from psllite._util.arrays import Indices
from psllite._util.checks import check_count
from psllite._util.display import clip
from psllite.analysis.conflict import Conflict
from psllite.analysis.explain.explanation import BRANCHES, PRINTED, Explanation, Flip, Odds
from psllite.analysis.explain.forces import as_forces, pushes_on, strongest, valued, valued_rules
from psllite.analysis.explain.lookup import look_up
from psllite.analysis.explain.uses import leaning_on
from psllite.grounding import GroundAtom
from psllite.grounding.preparing import derivations
from psllite.grounding.trace import truth_value
from psllite.grounding.unfired import Unfired, unfired
from psllite.questions import Solved

_MOST_FORCES = 200
_MOST_CAUSES = 100
_UNDETERMINED = "undetermined, since no ground rule bears on it"
_KINDS = {"slope": Explanation, "flip": Flip, "odds": Odds}


def explain(
    solved: Solved,
    conflict: Conflict | None,
    predicate: str,
    arguments: Sequence[object] = (),
    depth: int = 1,
) -> Explanation:
    """Explain an atom, given as a predicate and arguments or as text such as ``Smokes(bob)``."""
    check_count("depth", depth)
    atom, kind, note = look_up(solved.potentials, predicate, arguments)
    if solved.refusal:
        note = note or f"{solved.status}: {solved.refusal}, so this target has no value"
        return Explanation(atom, kind, conflict=conflict, note=note)
    if atom.column is None:
        uses, rules = leaning_on(solved.around([atom]), atom), solved.potentials.program.rules
        facts = derivations(solved.potentials, [atom])
        if facts:
            atom, kind = replace(atom, value=facts[0].value), "observed"
            note = "derived, so inference does not change it"
        return Explanation(atom, kind, uses=uses, note=note, derivations=facts, _rules=rules)
    [root] = explain_targets(*around(solved, [atom]), _MOST_FORCES)
    # Flips are explained from all their ground rules, since those are fetched.
    omission = "" if solved.question.boolean else solved.potentials.omission
    strongest_first = sorted(root.forces, key=lambda force: -abs(force.force))
    rules_shown = [force.ground_rule for force in strongest_first if force.ground_rule]
    facts = derivations(solved.potentials, [one for rule in rules_shown for one in rule.atoms])
    return replace(root, causes=_causes(solved, root, depth), derivations=facts, _omission=omission)


def around(solved: Solved, targets: Sequence[GroundAtom]) -> tuple[Solved, Indices]:
    """The answer with every row that pushes these targets, and their columns there."""
    near = solved.around(targets)
    if near is solved:
        return near, np.array([atom.column for atom in targets])
    return near, np.array([near.potentials.column(a.predicate, a.arguments) for a in targets])


def explain_targets(
    solved: Solved, columns: Indices, most: int, why_not: float = math.inf
) -> list[Explanation]:
    """Explain distinct targets in one pass, each with ``most`` single forces in each direction.

    The search for rules that did not fire ends for a target when it has ``why_not`` reasons.
    """
    potentials, solution = solved.potentials, solved.solution
    pushes = pushes_on(solved, columns)
    shown = [strongest(own, most) for own in pushes]
    rows = np.concatenate([own.rows[mask] for own, mask in zip(pushes, shown, strict=True)])
    rules = valued_rules(solved, rows)
    silent: dict[int, list[Unfired]] = {}
    for key, span in potentials.columns.items() if why_not else ():
        inside = np.flatnonzero((columns >= span.start) & (columns < span.stop))
        if len(inside):
            ids = potentials.catalog.listings[key].target_atoms.ids[:, columns[inside] - span.start]
            found = unfired(
                potentials, solution.values, key, ids, [pushes[i].rows for i in inside], why_not
            )
            silent.update(zip(inside.tolist(), found, strict=True))
    undetermined = np.isin(columns, potentials.undetermined)
    caution, explanations = solved.question.caution(solution), []
    for place, column in enumerate(columns.tolist()):
        bounded = None if solved.question.boolean else solution.values.item(column)
        explanation = _KINDS[solved.influences.kind](
            valued(potentials.atom(column), solution),
            "target",
            as_forces(pushes[place], shown[place], rules, bounded, potentials.program.rules),
            tuple(silent.get(place, ())),
            _rules=potentials.program.rules,
            _cut_short=len(silent.get(place, ())) >= why_not > 0,
        )
        note = _UNDETERMINED if undetermined[place] else explanation._outcome(caution)
        explanations.append(replace(explanation, note=note))
    return explanations


def _causes(solved: Solved, root: Explanation, depth: int) -> tuple[Explanation, ...]:
    """A ground rule pulls on its other targets too; follow what holds them against it."""
    seen = {str(root.atom)}
    causes: list[Explanation] = []
    level = [root]
    for _ in range(depth - 1):
        links: dict[GroundAtom, tuple[int, GroundAtom]] = {}
        for parent in level:
            for atom, direction in _behind(parent, seen):
                # Fetching may have listed a lazy target that the answer never had.
                listed = solved.potentials.store.get(atom.predicate, atom.arguments, "target")
                if listed is not None and len(causes) + len(links) < _MOST_CAUSES:
                    links[atom] = direction, parent.atom
        if not links:
            break
        found = explain_targets(*around(solved, [*links]), PRINTED, why_not=0)
        level = []
        for cause, (direction, effect) in zip(found, links.values(), strict=True):
            heading = (
                f"Behind {clip(effect)}: {clip(cause.atom)} = {truth_value(cause.value or 0.0)}, "
                f"held {'up' if direction > 0 else 'down'} by"
            )
            level.append(replace(cause, _heading=heading, _direction=direction))
        causes += level
    return tuple(causes)


def _behind(parent: Explanation, seen: set[str]) -> list[tuple[GroundAtom, int]]:
    """New targets in the strongest ground rules, each with the direction in which it is held."""
    found: list[tuple[GroundAtom, int]] = []
    followed = [f for f in parent.forces if f.ground_rule and not f.force * parent._direction < 0]
    for force in followed[:BRANCHES]:
        assert force.ground_rule is not None
        terms = list(zip(force.ground_rule.atoms, force.ground_rule.coefficients, strict=True))
        own = sum(factor for atom, factor in terms if atom.column == parent.atom.column)
        for atom, factor in sorted(terms, key=lambda term: -(term[0].value or 0.0)):
            if atom.column is not None and str(atom) not in seen and len(found) < BRANCHES:
                seen.add(str(atom))
                found.append((atom, -1 if force.force * own * factor > 0 else 1))
    return found
