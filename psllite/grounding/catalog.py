"""The predicates of a program, tied to a snapshot of the data."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property

from psllite._util.records import record
from psllite.definitions import declare, open_keys_of
from psllite.errors import DataError, OptionError, RuleError
from psllite.grounding.listings import Listing
from psllite.grounding.options import Functions, GroundingOptions
from psllite.language import Program
from psllite.store import Store


@record
class Catalog:
    """Keys are upper-case predicate names. ``size`` counts the targets of all listings."""

    store: Store
    listings: Mapping[str, Listing]
    functions: Functions
    size: int
    options: GroundingOptions
    derived: frozenset[str] = frozenset()  # the predicates that definitions add to

    @cached_property
    def open_keys(self) -> frozenset[str]:
        return frozenset(key for key, listing in self.listings.items() if listing.open)


def open_catalog(
    program: Program,
    store: Store,
    options: GroundingOptions,
    earlier: Catalog | None = None,
    parameters: Collection[str] = (),
) -> Catalog:
    """Snapshot the store. Listings of ``earlier`` whose tables are unchanged keep their indexes."""
    store = store.copy()
    computed = {name.upper(): function for name, function in options.functions.items()}
    for name, function in computed.items():
        if not callable(function):
            raise OptionError(f"the function predicate {name} is not callable")
    program = program.settled(open_keys_of(store))
    declare(program, store, computed)
    _check_parameters(program, parameters)
    listings: dict[str, Listing] = {}
    size = 0
    for key in sorted(store.relations):
        relation = store.relations[key]
        if key not in program.arities and key not in program.defined and not relation.open:
            continue
        listing = Listing.of(relation, size, key in parameters)
        if key in computed:
            if len(listing):
                raise DataError(f"{relation.name} is a function predicate, but also has data")
            continue
        old = earlier.listings.get(key) if earlier else None
        if old is not None and _same_atoms(old, listing):
            listing = old if old.offset == size else replace(old, offset=size)
        listings[key] = listing
        size += listing.targets
    return Catalog(store, listings, computed, size, options, program.defined)


def _same_atoms(old: Listing, new: Listing) -> bool:
    return (
        old.target_atoms is new.target_atoms
        and old.observed_atoms is new.observed_atoms
        and (old.open, old.symmetric) == (new.open, new.symmetric)
    )


def _check_parameters(program: Program, parameters: Collection[str]) -> None:
    for definition in program.definitions if parameters else ():
        for atom in definition.atoms():
            if atom.key in parameters and atom.reading != "listed":
                raise RuleError(
                    f"{atom.predicate} is an input, so no definition, test or _ can have it: "
                    "they are worked out once, and no gradient passes through them",
                    atom.location,
                )
