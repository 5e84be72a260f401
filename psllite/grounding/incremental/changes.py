"""What differs between two snapshots of a store, and which bindings that touches."""

from dataclasses import replace
from functools import cached_property
from itertools import chain, zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from psllite._util.arrays import Floats, Ids, Indices
from psllite._util.records import record
from psllite.grounding.catalog import Catalog
from psllite.grounding.forms import Form
from psllite.grounding.links import summing
from psllite.grounding.listings import Listing
from psllite.grounding.rows.pieces import Piece
from psllite.grounding.segments import fit, whole_table
from psllite.relational import keys
from psllite.relational.plans import Scan
from psllite.store import Atoms

# A seeded join is planned blind, which only pays for a small edit.
_MOST_SEEDS = 1000
# Rows are found by their constants. With more than this share of those, most rows are read anyway.
_FEW_SEEDS, _MOST_CONSTANTS = 8, 1 / 16
# Removed rows are followed one by one: a few, and one more for each so many rows of the table.
_FEW_REMOVALS, _ROWS_PER_REMOVAL = 16, 400


@record
class Edit:
    """The atoms of one predicate that changed; whether any came or went, and whether any went."""

    ids: Ids
    relisted: bool
    shifted: bool

    @cached_property
    def constants(self) -> set[int]:
        return set(self.ids.ravel().tolist())


def edits(old: Catalog, new: Catalog) -> dict[str, Edit | None]:
    """None where it is quicker to ground a predicate's rules afresh."""
    found = {key: _edited(old.listings.get(key), listing) for key, listing in new.listings.items()}
    if new.options.strict:  # A decision or marginals gain far more from a local solve.
        return found
    most = _MOST_CONSTANTS * len(new.store.constants)
    for key, edit in found.items():
        if edit and edit.ids.shape[1] > _FEW_SEEDS and len(edit.constants) > most:
            found[key] = None
    return found


def _edited(old: Listing | None, new: Listing) -> Edit | None:
    """None where the predicate changed as a whole, or in too many atoms to start joins from."""
    if old is None or _kind(old) != _kind(new):
        return None
    changed, relisted, shifted = [np.zeros((len(new.types), 0), np.int32)], False, False
    pairs = (old.target_atoms, new.target_atoms), (old.observed_atoms, new.observed_atoms)
    none = Atoms.empty(len(new.types))
    layers = (zip_longest(ours.layers, theirs.layers, fillvalue=none) for ours, theirs in pairs)
    for before, after in chain.from_iterable(layers):
        if before is after:
            continue
        if (runs := _runs(before, after)) is None:
            return None
        gone, kept = [rows.stop for rows, _ in runs[:-1]], runs[-1][1].stop
        for rows, places in runs:
            differs = np.flatnonzero(before.values[rows] != after.values[places])
            changed.append(before.ids[:, differs + rows.start])
        changed += [before.ids[:, gone], after.ids[:, kept:]]
        relisted, shifted = relisted or bool(gone) or kept < len(after), shifted or bool(gone)
    ids = np.concatenate(changed, axis=1)
    if ids.shape[1] > _MOST_SEEDS:
        return None
    ids = np.array(keys.distinct(list(ids))[0]) if ids.shape[1] > 1 else ids
    return Edit(ids, relisted, shifted)


def _kind(listing: Listing) -> object:
    return listing.open, listing.types, listing.symmetric


def _runs(before: Atoms, after: Atoms) -> list[tuple[slice, slice]] | None:
    """Rows of the old table with their places in the new; None if very many were removed.

    A store keeps its order. So one old row lies between two runs, and new rows follow the last.
    """
    runs: list[tuple[slice, slice]] = []
    related = after.base is not None and (after.base is before or after.base is before.base)
    first, place, known = 0, 0, len(after.base or ()) if related else 0
    while first <= len(before):
        if len(runs) > _FEW_REMOVALS + len(before) // _ROWS_PER_REMOVAL:
            return None
        same = known + _common(before.ids[:, first + known :], after.ids[:, place + known :])
        runs.append((slice(first, first + same), slice(place, place + same)))
        first, place, known = first + same + 1, place + same, 0
    return runs


def _common(ours: Ids, theirs: Ids) -> int:
    """How many first rows two tables share. The time grows with that number."""
    size, done = min(ours.shape[1], theirs.shape[1]), 0
    while done < size:
        part = slice(done, min(size, 256 + 4 * done))
        if (differs := ours[:, part] != theirs[:, part]).any():
            return done + int(differs.any(axis=0).argmax())
        done = part.stop
    return size


def _places(before: Atoms, after: Atoms) -> Indices:
    """Each old row's place in the new table, or -1."""
    if (runs := _runs(before, after)) is None:
        return keys.find(list(before.ids), list(after.ids))
    found = np.full(len(before), -1)
    for rows, places in runs:
        found[rows] = np.arange(places.start, places.stop)
    gone, kept = np.flatnonzero(found < 0), runs[-1][1].stop
    back = keys.find(list(before.ids[:, gone]), list(after.ids[:, kept:]))
    found[gone[back >= 0]] = kept + back[back >= 0]
    return found


def seeds(form: Form, edited: dict[str, Edit | None]) -> list[Scan] | None:
    """For each use of an edited atom, the partial bindings that it touches; None for all."""
    scans = []
    counted = {slot.atom.key for slot in form.slots if slot.summed and not slot.number}
    for atom in form.rule.atoms():
        if atom.key in form.catalog.functions:
            continue
        edit = edited[atom.key]
        if edit is None:
            return None
        # |V| of a closed predicate counts a whole column, whatever the binding.
        if edit.relisted and atom.key in counted and not form.listing(atom).open:
            return None
        if not edit.ids.shape[1]:
            continue
        names, pattern = form.pattern(atom)
        if any(entry >= -1 and entry not in edit.constants for entry in pattern):
            continue
        rows = fit(whole_table(edit.ids, form.listing(atom).symmetric), pattern)
        places = tuple(place for place, name in enumerate(names) if name in form.variables)
        slot = next((one for one in form.slots if one.summed and one.atom == atom), None)
        # A sum that gains its first atom or loses its last makes or ends ground rules.
        stays = len(names) == len(pattern) and not places and len(form.listing(atom)) > len(rows)
        linked = slot and (stays or not edit.relisted) and summing(form, slot, Scan(names, rows))
        if isinstance(linked, Scan):
            scans += [linked] if len(linked.selection) else []
            continue
        if len(rows) and not places:
            return None
        if len(rows):
            scans.append(Scan(tuple(names[place] for place in places), rows.projection(places)))
    if form.has_gaps:  # whether a binding is kept depends on the data of its mirror image
        for first, second in form.symmetric_pairs:
            swap = {first: second, second: first}
            scans += [
                Scan(tuple(swap.get(name, name) for name in seed.variables), seed.selection)
                for seed in scans
                if swap.keys() <= set(seed.variables)
            ]
    return scans


def _layout(catalog: Catalog) -> list[int]:
    return [id(listing.target_atoms) for listing in catalog.listings.values() if listing.targets]


def column_map(old: Catalog, new: Catalog) -> Ids | None:
    """Each old column's new number, or -1; None if none has moved."""
    if _layout(old) == _layout(new):
        return None
    new_columns = np.full(old.size, -1, np.int32)
    for key, before in old.listings.items():
        after = new.listings.get(key)
        if before.targets and after is not None and after.targets:
            places = _places(before.target_atoms, after.target_atoms)
            part = slice(before.offset, before.offset + before.targets)
            new_columns[part] = np.where(places < 0, -1, places + after.offset)
    return None if np.array_equal(new_columns, np.arange(old.size)) else new_columns


def carry(per_column: NDArray[Any], places: Ids | None, into: NDArray[Any]) -> NDArray[Any]:
    """Write a number for each old column at its new place, as `column_map` gives them."""
    if places is None:
        into[: len(per_column)] = per_column
    else:
        kept = places >= 0
        into[places[kept]] = per_column[kept]
    return into


def moved(values: Floats, old: Catalog, new: Catalog) -> Floats:
    """The same atoms' values in another catalog's columns, and 0 for its other targets."""
    return carry(values, column_map(old, new), np.zeros(new.size))


def renumbered(piece: Piece, places: Ids | None, rule: int | None = None) -> Piece:
    """With its columns at their new places, and perhaps another index for its rule."""
    if places is not None:
        piece = replace(piece, block=replace(piece.block, columns=places.take(piece.block.columns)))
    return piece if rule is None or rule == piece.rule else replace(piece, rule=rule)
