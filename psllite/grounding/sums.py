"""Summation atoms: which atoms each ground rule adds up, and how many."""

from collections.abc import Callable
from functools import partial

import numpy as np

from psllite.arrays import Floats, Ids, Indices
from psllite.grounding import keys
from psllite.grounding.conditions import holds
from psllite.grounding.forms import Form, Slot, ordinary
from psllite.grounding.joins import Plan, Scan, seeded_plan
from psllite.grounding.listings import Part
from psllite.grounding.queries import Matches, table_scan
from psllite.language.rules import ArithmeticRule, Atom, Junction, Literal, SumVariable, literals

Join = Callable[[Plan], list[Ids]]

_GRID_CELLS = 1 << 21


def _filters(form: Form) -> dict[str, Literal | Junction]:
    assert isinstance(form.rule, ArithmeticRule)
    return {clause.variable: clause.condition for clause in form.rule.filters}


def summed_scans(matches: Matches, slot: Slot) -> list[Scan]:
    """The join of a summation atom's rows with the ground rules that they fit."""
    names, pattern = matches.form.pattern(slot.atom)
    rows = matches.form.listing(slot.atom).select(pattern, Part.LISTED)
    outer = {name: matches.binding(name) for name in ordinary(slot.atom)}
    return [Scan(names, rows), table_scan(outer, matches.size)]


def summed(matches: Matches, slot: Slot, join: Join) -> tuple[Ids, Ids]:
    """The listed atoms that pass the filters: each one's ground rule, and row in its listing."""
    form = matches.form
    rows, owners = join(seeded_plan(summed_scans(matches, slot)))
    for name, condition in _filters(form).items():
        if name in slot.summed:
            ids = form.listing(slot.atom).ids[slot.atom.arguments.index(SumVariable(name))][rows]
            keep = _passes(matches, condition, name, owners, ids)
            rows, owners = rows[keep], owners[keep]
    return owners, rows


def _passes(
    matches: Matches, condition: Literal | Junction, name: str, owners: Ids | Indices, ids: Ids
) -> np.ndarray:
    def lookup(variable: str) -> Ids:
        return ids if variable == name else matches.binding(variable)[owners]

    return holds(matches.form, condition, lookup, len(ids))


def cardinality(matches: Matches, slot: Slot, owners: Ids) -> Floats:
    """|V| for each ground rule. For a closed predicate it counts the unlisted zeros too."""
    form = matches.form
    listing = form.listing(slot.atom)
    if listing.open:
        return np.bincount(owners, minlength=matches.size).astype(float)
    # A repeated variable does not narrow the column: only the atom's constants do.
    pattern = tuple(
        entry if entry >= -1 else -2 - place
        for place, entry in enumerate(form.pattern(slot.atom)[1])
    )
    rows = listing.select(pattern, Part.LISTED).rows
    counts = np.ones(matches.size)
    for name in slot.summed:
        domain = np.unique(listing.ids[slot.atom.arguments.index(SumVariable(name))][rows])
        condition = _filters(form).get(name)
        counts *= len(domain) if condition is None else _passing(matches, name, condition, domain)
    return counts


def _passing(matches: Matches, name: str, condition: Literal | Junction, domain: Ids) -> Floats:
    """How many constants of the domain pass the filter, for each ground rule."""
    outer = {v for literal in literals(condition) for v in ordinary(literal.atom)} - {name}
    packed = keys.pack(
        [matches.binding(v) for v in sorted(outer)] or [np.zeros(matches.size, "i4")]
    )
    first, inverse = keys.group(packed)
    cases = matches.take(first)
    passes = partial(_passes, cases, condition, name)
    witnesses = _witnesses(matches.form, condition, name, outer)
    if witnesses:
        pairs = [_candidates(cases, atom, name) for atom in witnesses]
        (owners, ids), _ = keys.distinct(
            [np.concatenate(side) for side in zip(*pairs, strict=True)]
        )
        keep = keys.among(ids, domain) & passes(owners, ids)
        return np.bincount(owners[keep], minlength=cases.size).astype(float)[inverse]
    counts = np.zeros(cases.size)
    step = max(1, _GRID_CELLS // max(1, len(domain)))
    for begin in range(0, cases.size, step):
        part = np.arange(begin, min(begin + step, cases.size))
        grid = passes(np.repeat(part, len(domain)), np.tile(domain, len(part)))
        counts[part] = grid.reshape(len(part), -1).sum(axis=1)
    return counts[inverse]


def _witnesses(form: Form, condition: Literal | Junction, name: str, outer: set[str]) -> list[Atom]:
    """Atoms of which one must be true wherever the filter is, so their rows replace the grid."""
    if isinstance(condition, Junction):
        found = [_witnesses(form, operand, name, outer) for operand in condition.operands]
        if condition.operator == "&":
            return next(filter(None, found), [])
        return [atom for atoms in found for atom in atoms] if all(found) else []
    atom = condition.atom
    if condition.negated or not isinstance(atom, Atom) or atom.key in form.catalog.functions:
        return []
    return [atom] if name in ordinary(atom) and outer & set(ordinary(atom)) else []


def _candidates(cases: Matches, atom: Atom, name: str) -> tuple[Ids, Ids]:
    names, pattern = cases.form.pattern(atom)
    true = Scan(names, cases.form.listing(atom).select(pattern, Part.OBSERVED, 0.0))
    shared = [variable for variable in names if variable != name]
    order, starts, counts = keys.runs(
        list(map(cases.binding, shared)), list(map(true.column, shared))
    )
    owners, places = keys.expand(starts, counts)
    return owners.astype(np.int32), true.column(name)[order[places]]
