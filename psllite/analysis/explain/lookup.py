"""Finding the atom that a question names."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from psllite._util.display import clip
from psllite._util.spelling import did_you_mean, nearest
from psllite.errors import DataError
from psllite.grounding import GroundAtom, Potentials
from psllite.language import Constant, parse_atom, quote
from psllite.store import Partition, Relation, constant_text

_MOST_COMPARED = 50_000


def parse_ground_atom(text: str, source: str = "<atom>") -> GroundAtom:
    atom = parse_atom(text, source)
    return GroundAtom(
        atom.predicate, (*(t.text for t in atom.arguments if isinstance(t, Constant)),)
    )


def look_up(
    potentials: Potentials, predicate: str, arguments: Sequence[object]
) -> tuple[GroundAtom, str, str]:
    """The atom, its kind, and a note on any atom that is not a target."""
    if len(arguments) == 1 and isinstance(arguments[0], tuple | list):
        arguments = arguments[0]
    if "(" in str(predicate) and not arguments:
        parsed = parse_ground_atom(str(predicate))
        predicate, arguments = parsed.predicate, parsed.arguments
    store, key = potentials.store, str(predicate).upper()
    atom = GroundAtom(str(predicate), tuple(map(constant_text, arguments)))
    if key in potentials.catalog.functions:
        return atom, "function", "computed by a function, so inference does not change it"
    if key not in store.relations:
        known = (relation.name for relation in store.relations.values())
        raise DataError(f"unknown predicate {predicate}{did_you_mean(key, known)}")
    relation = store.relations[key]
    atom = _canonical(atom, relation)
    observed = store.get(key, atom.arguments)
    if observed is not None:
        return (
            replace(atom, value=observed),
            "observed",
            "observed, so inference does not change it",
        )
    if key in potentials.columns and store.get(key, atom.arguments, Partition.TARGET) is not None:
        return potentials.atom(potentials.column(key, atom.arguments)), "target", ""
    hint = _misspelling(potentials, relation, atom)
    if key in potentials.lazy.targets:
        return replace(atom, value=0.0), "unlisted", f"a lazy target that no rule pushed up{hint}"
    if key in potentials.columns:
        note = "neither observed nor a target, so it is not inferred"
        return atom, "unlisted", note + (hint or "; list it as a target to infer it")
    note = f"not listed, and {relation.name} is closed, so it counts as 0{hint}"
    return replace(atom, value=0.0), "unlisted", note


def _canonical(atom: GroundAtom, relation: Relation) -> GroundAtom:
    if len(atom.arguments) != relation.arity:
        raise DataError(f"{atom} does not fit {relation.name}, whose arity is {relation.arity}")
    texts = []
    for text, kind in zip(atom.arguments, relation.types, strict=True):
        try:
            texts.append(kind.canonical(text))
        except ValueError:
            raise DataError(f"{atom}: {text!r} is not a valid {kind}") from None
    return GroundAtom(relation.name, tuple(texts))


def _misspelling(potentials: Potentials, relation: Relation, atom: GroundAtom) -> str:
    constants = potentials.store.constants
    tables = relation.atoms(Partition.TARGET), relation.atoms(Partition.OBSERVED)
    for position, text in enumerate(atom.arguments):
        if constants.id(text) is None:
            ids = np.unique(np.concatenate([table.ids[position] for table in tables]))
            match = nearest(text, constants.texts(ids[:_MOST_COMPARED]))
            hint = f"; did you mean {clip(quote(match))}?" if match else ""
            return f"; {clip(quote(text))} occurs nowhere in the data{hint}"
    return ""
