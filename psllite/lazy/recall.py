"""What explanations need of a lazy rule's rows that are not held."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from psllite._util.arrays import Floats
from psllite.grounding import GroundAtom
from psllite.grounding.forms import Form
from psllite.grounding.queries import Matches, seeded_query, table_scan
from psllite.grounding.unfired import unify
from psllite.lazy import choice, triangles
from psllite.lazy.scan import Candidates
from psllite.lazy.triangles import corners_of
from psllite.lazy.working_set import WorkingSet
from psllite.questions import Solved, Tally
from psllite.questions.base import VIOLATED
from psllite.relational import keys
from psllite.relational.engines import join
from psllite.solvers.solution import Multipliers


def tally(form: Form, x: Floats) -> Tally:
    """Of a streamed rule."""
    corners, (side,) = corners_of(form), choice.sides(form, ())
    assert corners is not None
    triangle = triangles.Triangle.of(form, side, corners)
    cost = triangle.cost(x, form.rule.weight or 0.0, np.zeros(len(x)))
    return Tally(triangle.count(x, least=VIOLATED), cost)


def with_rows_of(solved: Solved, rules: frozenset[int], atoms: Sequence[GroundAtom]) -> Solved:
    """Of these rules, with just the ground rules that have any of these atoms."""
    held = WorkingSet(solved.potentials, solved.solution.start)
    held.drop_rules(rules)
    found = {index: _having(solved.potentials.forms[index], atoms) for index in sorted(rules)}
    held.add({index: bindings for index, bindings in found.items() if bindings is not None})
    assert held.start is not None
    moved: dict[str, Any] = {"values": held.start.values}
    if not solved.question.boolean:
        stored = held.start.multipliers or ()
        moved["multipliers"] = Multipliers.of(held.potentials.problem, stored, held.start.values)
    return Solved(held.potentials, solved.question, replace(solved.solution, **moved), whole=False)


def _having(form: Form, atoms: Sequence[GroundAtom]) -> Candidates | None:
    found, relations = [], form.catalog.store.relations
    # A ground rule may reach a lazy target that is still at 0, and so not listed.
    lazy_keys = {name.upper() for name in form.catalog.options.lazy_targets}
    unlisted_too = any(slot.atom.key in lazy_keys for slot in form.slots)
    for slot in form.slots:
        own = (one.arguments for one in atoms if one.predicate.upper() == slot.atom.key)
        if ids := [*dict.fromkeys(filter(None, map(relations[slot.atom.key].encode, own)))]:
            fitting, bound = unify(form, slot, np.array(ids, np.int32).T)
            if len(fitting) and bound:
                plan = seeded_query(form, unlisted_too, table_scan(bound, len(fitting)))
                matches = Matches.of(form, join(plan))
                found.append([matches.binding(name) for name in form.variables])
    if not found:
        return None
    columns = keys.distinct([np.concatenate(side) for side in zip(*found, strict=True)])[0]
    return Candidates(dict(zip(form.variables, columns, strict=True)), np.zeros(len(columns[0])))
