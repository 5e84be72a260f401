"""Grounding again after an edit, touching only what the edit does."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from psllite.arrays import Floats, Ids, Indices, Mask
from psllite.grounding import diagnosis, keys
from psllite.grounding.catalog import Catalog, open_catalog
from psllite.grounding.forms import Form, compile_rule
from psllite.grounding.grounder import ground, reports_unlisted, run
from psllite.grounding.joins import Plan, Scan
from psllite.grounding.listings import Listing, select
from psllite.grounding.pieces import Piece, TargetArgument
from psllite.grounding.potentials import Potentials, unweighted
from psllite.grounding.queries import queries, seeded_query
from psllite.language import Program
from psllite.progress import Progress
from psllite.solvers.problem import Start
from psllite.store import Store, Table

# Every edit adds small blocks to the rules that it touches. Past this, a rule starts afresh.
_MOST_BLOCKS = 256
# A seeded join is planned blind, which only pays for a small edit.
_MOST_SEEDS = 1000


@dataclass(frozen=True, eq=False)
class Update:
    """The new potentials, the old answer moved onto them, and the columns whose rows changed."""

    potentials: Potentials
    start: Start
    changed: Indices


def reground(
    old: Potentials, answer: Start, program: Program, store: Store, progress: Progress
) -> Update:
    """Ground ``program`` over ``store``, an edited copy of ``old.given_store``."""
    settings = old.settings
    if settings.unlisted == "add":  # any edit may change which targets are added
        new = ground(
            program,
            store,
            functions=old.catalog.functions,
            unlisted=settings.unlisted,
            memory_limit=settings.memory_limit,
            progress=progress,
        )
        values = _moved(answer.values, _column_map(old.catalog, new.catalog), new.catalog.size)
        return Update(new, Start(values), np.arange(len(values)))
    catalog = open_catalog(program, store, old.catalog.functions, old.catalog)
    forms = [compile_rule(index, rule, catalog) for index, rule in enumerate(program.rules)]
    edits = {
        key: _edited(old.catalog.listings.get(key), new) for key, new in catalog.listings.items()
    }
    column_map = _column_map(old.catalog, catalog)
    multipliers = answer.multipliers or [None] * len(old.origins)
    left = _by_rule(old, list(multipliers))
    seeds: dict[Form, list[Scan]] = {}
    plans: dict[Form, list[Plan]] = {}
    carried: list[tuple[Piece, Floats | None]] = []
    seconds = [0.0] * len(forms)
    touched = np.zeros(old.catalog.size, bool)
    for form in forms:
        report = reports_unlisted(form.rule, settings)
        before = _same_rule(form, old, left)
        found = _seeds(form, edits)
        if before is None or found is None or len(left[before.index]) > _MOST_BLOCKS:
            plans[form] = queries(form, report)
            continue
        seeds[form], seconds[form.index] = found, old.seconds[before.index]
        plans[form] = [seeded_query(form, report, seed) for seed in found]
        for piece, y in left.pop(before.index):
            stale = np.flatnonzero(_hit(piece, old.catalog, found)) if found else np.zeros(0, int)
            if (form.rule.weight, form.rule.weights) != (before.rule.weight, before.rule.weights):
                touched[piece.block.columns] = True
            if len(stale):
                touched[piece.take(stale).block.columns] = True
                kept = np.delete(np.arange(len(piece.block)), stale)
                piece, y = piece.take(kept), None if y is None else y.take(kept)
            if len(piece.block):
                carried.append((_renumbered(piece, form.index, column_map), y))
    for piece, _ in (pair for pairs in left.values() for pair in pairs):
        touched[piece.block.columns] = True
    changed = _moved(touched, column_map, catalog.size)
    # A binding that several seeds hit is made by the first of them alone.
    for turn in range(max(map(len, seeds.values()), default=0) + 1):
        if turn:
            batch = {form: plans[form][turn - 1 : turn] for form in seeds}
        else:
            batch = {form: plans[form] for form in forms if form not in seeds}
        harvest = run(batch, settings, progress)
        harvest.warn_broken()
        for index, spent in harvest.seconds.items():
            seconds[index] += spent
        for piece in harvest.pieces:
            if turn > 1:
                earlier = seeds[forms[piece.rule]][: turn - 1]
                piece = piece.take(np.flatnonzero(~_hit(piece, catalog, earlier)))
            if len(piece.block):
                changed[piece.block.columns] = True
                carried.append((piece, None))
    carried.sort(key=lambda pair: pair[0].rule)
    pieces = [piece for piece, _ in carried]
    new = Potentials.of(program, catalog.store, catalog, forms, pieces, (*seconds,), settings)
    for form in forms:
        if form not in seeds and not new.counts[form.index]:
            diagnosis.warn_empty(form)
    start = Start(_moved(answer.values, column_map, catalog.size), tuple(y for _, y in carried))
    return Update(new, start, np.flatnonzero(changed))


def _by_rule(
    old: Potentials, multipliers: list[Floats | None]
) -> dict[int, list[tuple[Piece, Floats | None]]]:
    grouped: dict[int, list[tuple[Piece, Floats | None]]] = {f.index: [] for f in old.forms}
    for piece, y in zip(old.origins, multipliers, strict=True):
        grouped[piece.rule].append((piece, y))
    return grouped


def _same_rule(form: Form, old: Potentials, unclaimed: dict) -> Form | None:
    """The old rule that has the same ground rules, whatever its weight."""
    likely_first = sorted(unclaimed, key=lambda index: old.forms[index].rule is not form.rule)
    for index in likely_first:
        before = old.forms[index].rule
        if before is form.rule or (
            unweighted(before) == unweighted(form.rule)
            and reports_unlisted(before, old.settings) == reports_unlisted(form.rule, old.settings)
        ):
            return old.forms[index]
    return None


@dataclass(frozen=True, eq=False)
class _Edit:
    """The atoms of one predicate that changed, and whether any came or went."""

    ids: Ids
    relisted: bool


def _edited(old: Listing | None, new: Listing) -> _Edit | None:
    """None where the predicate changed as a whole."""
    if old is None or old.open != new.open or old.types != new.types:
        return None
    changed, relisted = [np.zeros((len(new.types), 0), np.int32)], False
    pairs = (old.target_table, new.target_table), (old.observed_table, new.observed_table)
    for before, after in pairs:
        if before is not after:
            places = _places(before, after)
            stayed = np.zeros(len(after), bool)
            stayed[places[places >= 0]] = True
            differs = np.append(after.values, np.nan)[places] != before.values
            changed += [
                before.ids[:, np.flatnonzero(differs)],
                after.ids[:, np.flatnonzero(~stayed)],
            ]
            relisted = relisted or not (len(before) == len(after) and stayed.all())
    return _Edit(np.array(keys.distinct(list(np.concatenate(changed, axis=1)))[0]), relisted)


def _places(before: Table, after: Table) -> Indices:
    """Each old row's place in the new table, or -1."""
    if np.array_equal(before.ids, after.ids[:, : len(before)]):
        return np.arange(len(before))
    return keys.find(list(before.ids), list(after.ids))


def _seeds(form: Form, edits: dict[str, _Edit | None]) -> list[Scan] | None:
    """For each use of an edited atom, the partial bindings that it touches; None for all."""
    seeds = []
    counted = {slot.atom.key for slot in form.slots if slot.summed}
    for atom in form.rule.atoms():
        if atom.key in form.catalog.functions:
            continue
        edit = edits[atom.key]
        if edit is None or edit.ids.shape[1] > _MOST_SEEDS:
            return None
        # |V| of a closed predicate counts a whole column, whatever the binding.
        if edit.relisted and atom.key in counted and not form.listing(atom).open:
            return None
        if not edit.ids.shape[1]:
            continue
        names, pattern = form.pattern(atom)
        rows = select(edit.ids, pattern, np.ones(edit.ids.shape[1], bool))
        places = tuple(place for place, name in enumerate(names) if name in form.variables)
        if len(rows) and not places:
            return None
        if len(rows):
            seeds.append(Scan(tuple(names[place] for place in places), rows.projection(places)))
    return seeds


def _hit(piece: Piece, catalog: Catalog, seeds: list[Scan]) -> Mask:
    """The rows whose bindings agree with a row of one of the seeds."""
    hit = np.zeros(len(piece.block), bool)
    for seed in seeds:
        rows = _candidates(piece, catalog, seed)
        if len(rows):
            bound = [piece.binding(name, catalog, rows) for name in seed.variables]
            hit[rows[keys.find(bound, seed.selection.columns) >= 0]] = True
    return hit


def _candidates(piece: Piece, catalog: Catalog, seed: Scan) -> Indices:
    """The rows that agree with the seed on one variable, a stored one if there is one."""
    for name in seed.variables:
        source = piece.bindings[name]
        if not isinstance(source, TargetArgument):
            return np.flatnonzero(keys.among(source, seed.column(name)))
    name = seed.variables[0]
    source = piece.bindings[name]
    assert isinstance(source, TargetArgument)
    listing = catalog.listings[source.predicate]
    fits = keys.among(listing.target_table.ids[source.position], seed.column(name))
    columns = (np.flatnonzero(fits) + listing.offset).astype(np.int32)
    return np.flatnonzero(keys.among(piece.block.columns[:, source.place], columns))


def _column_map(old: Catalog, new: Catalog) -> Ids | None:
    """Each old column's new number, or -1; None if none has moved."""
    moved = np.full(old.size, -1, np.int32)
    for key, before in old.listings.items():
        after = new.listings.get(key)
        if before.targets and after is not None and after.targets:
            places = _places(before.target_table, after.target_table)
            part = slice(before.offset, before.offset + before.targets)
            moved[part] = np.where(places < 0, -1, places + after.offset)
    return None if np.array_equal(moved, np.arange(old.size)) else moved


def _moved(values: np.ndarray, column_map: Ids | None, size: int) -> np.ndarray:
    moved = np.zeros(size, values.dtype)
    if column_map is None:
        moved[: len(values)] = values
    else:
        moved[column_map[column_map >= 0]] = values[column_map >= 0]
    return moved


def _renumbered(piece: Piece, rule: int, column_map: Ids | None) -> Piece:
    block = piece.block
    if column_map is not None:
        block = replace(block, columns=column_map[block.columns])
    return replace(piece, rule=rule, block=block)
