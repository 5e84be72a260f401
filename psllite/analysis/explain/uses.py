"""The ground rules that rest on an atom that is not inferred."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from psllite._util.arrays import Floats, Indices
from psllite.analysis.explain.forces import Force, valued_rules
from psllite.grounding import GroundAtom
from psllite.grounding.forms import ordinary
from psllite.grounding.unfired import unify
from psllite.questions import Solved
from psllite.relational import keys

_MOST_USES = 6
_CANDIDATES = 200


def leaning_on(solved: Solved, atom: GroundAtom) -> tuple[Force, ...]:
    """The strongest ground rules with a fixed atom, and the force that it would feel from each."""
    rows, slopes = rows_resting_on(solved, atom)
    key = atom.predicate.upper()
    slope_of, forces = dict(zip(rows.tolist(), slopes.tolist(), strict=True)), []
    for row, force in valued_rules(solved, rows).items():
        assert force.ground_rule is not None
        terms = zip(force.ground_rule.atoms, force.ground_rule.coefficients, strict=True)
        factor = sum(
            coefficient
            for other, coefficient in terms
            if other.predicate.upper() == key and other.arguments == atom.arguments
        )
        if factor:
            forces.append(replace(force, force=-slope_of[row] * factor))
    return tuple(sorted(forces, key=lambda force: -abs(force.force))[:_MOST_USES])


def rows_resting_on(solved: Solved, atom: GroundAtom) -> tuple[Indices, Floats]:
    """Of the rows that may have a fixed atom, those whose costs have the steepest slopes."""
    potentials, key = solved.potentials, atom.predicate.upper()
    relation = potentials.store.relations.get(key)
    ids = relation.encode(atom.arguments) if relation else None
    found_rows, found_slopes = [np.zeros(0, np.int64)], [np.zeros(0)]
    bindings = defaultdict(list)
    for form, slot in potentials.places.get(key, ()) if ids else ():
        fitting, bound = unify(form, slot, np.array(ids, np.int32)[:, None])
        if len(fitting):
            bindings[form.index].append({name: bound[name] for name in ordinary(slot.atom)})
    all_slopes = solved.influences.slopes() if bindings else ()
    for piece, start, slopes in zip(
        potentials.origins, potentials.starts, all_slopes, strict=False
    ):
        for binding in bindings.get(piece.rule, ()):
            rows = np.flatnonzero(slopes)
            for name, wanted in binding.items():
                rows = rows[keys.among(piece.binding(name, potentials.catalog, rows), wanted)]
            rows = rows[np.argsort(-np.abs(slopes[rows]), kind="stable")[:_CANDIDATES]]
            found_rows.append(start + rows)
            found_slopes.append(slopes[rows])
    return np.concatenate(found_rows), np.concatenate(found_slopes)
