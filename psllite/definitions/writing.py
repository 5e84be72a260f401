"""Putting derived atoms into a store, and taking them out before it is derived from again."""

from collections.abc import Mapping

import numpy as np

from psllite._util.arrays import Floats, Ids
from psllite.definitions.tables import Table, position
from psllite.errors import DataError
from psllite.language import Atom, Definition, Program, Variable
from psllite.language.expressions import Number, atoms_in, variables_in
from psllite.relational import keys
from psllite.store import Partition, Relation, Store, symmetry

_DERIVED = "derived"  # in a store's metadata: the predicates whose observations are all derived


def forget_derived(program: Program, store: Store) -> None:
    for key in program.defined.intersection(store.metadata.get(_DERIVED, ())):
        store.clear(key, Partition.OBSERVED)


def write(
    program: Program, store: Store, derived: Mapping[str, Table], targets: Mapping[str, Table]
) -> Store:
    """``store`` has every predicate of the program declared, but for the helpers."""
    only_derived = set(store.metadata.get(_DERIVED, ()))
    helpers_last = sorted(program.strata, key=lambda stratum: stratum.helper)
    definitions = [definition for stratum in helpers_last for definition in stratum.definitions]
    for definition in {definition.head.key: definition for definition in definitions}.values():
        head = definition.head
        store.declare(head.predicate, len(head.arguments), numeric=_is_numeric(definition, store))
        relation = store.relation(head.key)
        if not len(relation.atoms(Partition.OBSERVED)):
            only_derived.add(head.key)
        if head.key in derived:
            ids, values = _stored(relation, derived[head.key], head)
            _check_not_targets(relation, ids, head)
            store.clear(head.key, Partition.OBSERVED)
            store.add_ids(head.key, ids, values)
    for key, table in targets.items():
        definitions += program.targets[key]
        if store.relation(key).forced_open is False:
            message = f"{store.relation(key).name} is declared closed, so it can have no targets"
            raise DataError(message, definitions[-1].location)
        ids, _ = _stored(store.relation(key), table, program.first_uses[key])
        store.add_ids(key, ids, partition=Partition.TARGET)
    for definition in definitions:
        _inherit_integers(definition, store)
    store.metadata[_DERIVED] = sorted(only_derived)
    return store


def _is_numeric(definition: Definition, store: Store) -> bool | None:
    value = definition.value
    if definition.spelling and isinstance(value, Atom):  # a helper that picks from one table
        return value.key in store and store.relation(value.key).numeric
    return definition.numeric or None


def _stored(relation: Relation, table: Table, head: Atom) -> tuple[Ids, Floats]:
    """A table's rows as the relation keeps them: of its types, and a symmetric pair only once."""
    for place, kind in enumerate(relation.types):
        for text in relation.constants.texts(table.constants(place)) if kind.numeric else ():
            try:
                if kind.canonical(text) != text:
                    raise ValueError(f"{kind} spells {text!r} as {kind.canonical(text)!r}")
            except ValueError as error:
                message = f"argument {place + 1} of {relation.name}, as derived: {error}"
                raise DataError(message, head.location) from None
    ids = np.array(table.columns, np.int32)
    if not relation.symmetric or not len(table):
        return ids, table.values
    in_order = symmetry.ordered(ids, relation.constants)[0] == ids[0]
    return ids[:, in_order], table.values[in_order]


def _check_not_targets(relation: Relation, ids: Ids, head: Atom) -> None:
    targets = relation.atoms(Partition.TARGET).ids
    if (clashes := np.flatnonzero(keys.find(list(targets), list(ids)) >= 0)).size:
        raise DataError(
            f"{relation.atom(targets[:, clashes[0]].tolist())} is derived as an observation, but "
            "the data lists it as a target; list the targets with a target definition instead",
            head.location,
        )


def _inherit_integers(definition: Definition, store: Store) -> None:
    """An argument that comes from integers is given back as one, as the store does for its own."""
    whole = set()
    for atom in (atom for atom in atoms_in(definition.parts) if atom.key in store):
        relation = store.relation(atom.key)
        places = [position(relation, name) for name in atom.columns]
        if not places:
            places = [0] if atom.wide else list(range(relation.arity))
        for place, argument in zip(places, atom.arguments, strict=False):
            is_whole = place is None or relation.whole[place] or relation.types[place].numeric
            if is_whole and isinstance(argument, Variable):
                whole.add(argument.name)
    head = store.relation(definition.head.key)
    for place, argument in enumerate(definition.head.arguments):
        head.whole[place] |= isinstance(argument, Number)
        head.whole[place] |= not whole.isdisjoint(variables_in([argument]))
