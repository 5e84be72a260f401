"""What differs between two snapshots of a store, and which ground rules that touches."""

from dataclasses import dataclass

import numpy as np

from psllite._util.arrays import Ids, Indices
from psllite.grounding.catalog import Catalog
from psllite.grounding.forms import Form
from psllite.grounding.joins import keys
from psllite.grounding.joins.plans import Scan
from psllite.grounding.listings import Listing
from psllite.grounding.rows.pieces import Piece, TargetArgument
from psllite.grounding.segments import fit, whole_table
from psllite.store import Atoms

# A seeded join is planned blind, which only pays for a small edit.
_MOST_SEEDS = 1000


@dataclass(frozen=True, eq=False)
class Edit:
    """The atoms of one predicate that changed, and whether any came or went."""

    ids: Ids
    relisted: bool


def edits(old: Catalog, new: Catalog) -> dict[str, Edit | None]:
    return {key: _edited(old.listings.get(key), listing) for key, listing in new.listings.items()}


def _edited(old: Listing | None, new: Listing) -> Edit | None:
    """None where the predicate changed as a whole."""
    if (
        old is None
        or old.open != new.open
        or (old.types, old.symmetric) != (new.types, new.symmetric)
    ):
        return None
    changed, relisted = [np.zeros((len(new.types), 0), np.int32)], False
    pairs = (old.target_atoms, new.target_atoms), (old.observed_atoms, new.observed_atoms)
    for before, after in pairs:
        if before is after:
            continue
        if np.array_equal(before.ids, after.ids):
            changed.append(before.ids[:, np.flatnonzero(before.values != after.values)])
            continue
        places = _places(before, after)
        differs = np.append(after.values, np.nan)[places] != before.values
        changed.append(before.ids[:, np.flatnonzero(differs)])
        changed.append(np.delete(after.ids, places[places >= 0], axis=1))
        relisted = True
    ids = np.concatenate(changed, axis=1)
    return Edit(np.array(keys.distinct(list(ids))[0]) if ids.shape[1] > 1 else ids, relisted)


def _places(before: Atoms, after: Atoms) -> Indices:
    """Each old row's place in the new table, or -1."""
    if np.array_equal(before.ids, after.ids[:, : len(before)]):
        return np.arange(len(before))
    return keys.find(list(before.ids), list(after.ids))


def seeds(form: Form, edited: dict[str, Edit | None]) -> list[Scan] | None:
    """For each use of an edited atom, the partial bindings that it touches; None for all."""
    scans = []
    counted = {slot.atom.key for slot in form.slots if slot.summed}
    for atom in form.rule.atoms():
        if atom.key in form.catalog.functions:
            continue
        edit = edited[atom.key]
        if edit is None or edit.ids.shape[1] > _MOST_SEEDS:
            return None
        # |V| of a closed predicate counts a whole column, whatever the binding.
        if edit.relisted and atom.key in counted and not form.listing(atom).open:
            return None
        if not edit.ids.shape[1]:
            continue
        names, pattern = form.pattern(atom)
        rows = fit(whole_table(edit.ids, form.listing(atom).symmetric), pattern)
        places = tuple(place for place, name in enumerate(names) if name in form.variables)
        if len(rows) and not places:
            return None
        if len(rows):
            scans.append(Scan(tuple(names[place] for place in places), rows.projection(places)))
    return scans


def touched(piece: Piece, catalog: Catalog, scans: list[Scan]) -> Indices:
    """In rising order, the rows whose bindings agree with a row of one of the seeds."""
    found = []
    for seed in scans:
        rows = _candidates(piece, catalog, seed)
        if len(rows):
            bound = [piece.binding(name, catalog, rows) for name in seed.variables]
            found.append(rows[keys.find(bound, seed.selection.columns) >= 0])
    return np.unique(np.concatenate(found)) if found else np.zeros(0, np.int64)


def _candidates(piece: Piece, catalog: Catalog, seed: Scan) -> Indices:
    """The rows that agree with the seed on a stored variable, or else on one of their targets."""
    for name in seed.variables:
        source = piece.bindings[name]
        if not isinstance(source, TargetArgument):
            return np.flatnonzero(keys.among(source, seed.column(name)))
    sources = {name: piece.bindings[name] for name in seed.variables}
    first = sources[seed.variables[0]]
    assert isinstance(first, TargetArgument)
    listing = catalog.listings[first.predicate]
    fits = np.ones(listing.targets, bool)
    for name, source in sources.items():
        if isinstance(source, TargetArgument) and source.place == first.place:
            fits &= keys.among(listing.target_atoms.ids[source.position], seed.column(name))
    columns = (np.flatnonzero(fits) + listing.offset).astype(np.int32)
    return np.flatnonzero(keys.among(piece.block.columns[:, first.place], columns))


def _layout(catalog: Catalog) -> list[int]:
    return [id(listing.target_atoms) for listing in catalog.listings.values() if listing.targets]


def column_map(old: Catalog, new: Catalog) -> Ids | None:
    """Each old column's new number, or -1; None if none has moved."""
    if _layout(old) == _layout(new):
        return None
    moved = np.full(old.size, -1, np.int32)
    for key, before in old.listings.items():
        after = new.listings.get(key)
        if before.targets and after is not None and after.targets:
            places = _places(before.target_atoms, after.target_atoms)
            part = slice(before.offset, before.offset + before.targets)
            moved[part] = np.where(places < 0, -1, places + after.offset)
    return None if np.array_equal(moved, np.arange(old.size)) else moved
