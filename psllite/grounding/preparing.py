"""The stage before grounding: from the user's store to the one that the rules are joined on."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from psllite.definitions import derive
from psllite.errors import RuleError
from psllite.grounding.options import GroundingOptions
from psllite.language import Program
from psllite.language.expressions import atoms_in
from psllite.store import Store

if TYPE_CHECKING:
    from psllite.definitions.reasons import Fact
    from psllite.grounding import GroundAtom, Potentials

_MOST_TRACED = 3


def prepare(program: Program, store: Store, options: GroundingOptions) -> Store:
    """The store itself, or a copy with what the program derives.

    Every question, learner and update comes through here. The user's store is never changed.
    """
    if not program.definitions:
        return store
    lazy_keys = {name.upper() for name in options.lazy_targets}
    for definition in program.definitions if lazy_keys else ():
        for atom in definition.atoms():
            if atom.key in lazy_keys and atom is not definition.head and atom.reading != "observed":
                raise RuleError(
                    f"{atom.predicate} has lazy targets, which are not listed yet when tests and "
                    "definitions are worked out; take these variables from a closed predicate",
                    atom.location,
                )
    knows_targets = options.unlisted != "add" and not lazy_keys
    return derive(program, store, options.functions, options.max_bytes, only_reached=knows_targets)


def derivations(potentials: Potentials, atoms: Iterable[GroundAtom]) -> tuple[Fact, ...]:
    """The facts behind the first few of these atoms that a definition gives."""
    program, options = potentials.program, potentials.options
    keys = {key for stratum in program.strata if not stratum.helper for key in stratum.keys}
    keys |= {
        one.head.key
        for one in program.definitions
        if one.head.is_helper and any(atom.key in keys for atom in atoms_in(one.parts[-1:]))
    }
    fixed = (one for one in atoms if one.column is None and one.predicate.upper() in keys)
    asked = [*dict.fromkeys((one.predicate, one.arguments) for one in fixed)][:_MOST_TRACED]
    if not asked:
        return ()
    from psllite.definitions.reasons import why

    facts = why(program, potentials.given_store, options.functions, asked, options.max_bytes)
    shown = (one for fact in facts if fact for one in ([fact] if fact.text else fact.because))
    return tuple(fact for fact in shown if fact.definition or fact.because)
