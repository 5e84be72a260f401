"""Deriving: the stage from store to store that comes before grounding.

`stage` derives each predicate in its turn, and `demand` says how much of it. `bodies` finds the
bindings of one body, on the joins of `relational`, and `functions` computes with them.
"""

import math

import numpy as np

from psllite.definitions.declaring import declare, open_keys_of
from psllite.definitions.functions import Functions
from psllite.language import Program
from psllite.store import Store

__all__ = ["declare", "derive", "open_keys_of", "with_constants"]


def derive(
    program: Program,
    store: Store,
    functions: Functions | None = None,
    memory_limit: float = math.inf,
    only_reached: bool = False,
) -> Store:
    """A copy of the store with the derived atoms and targets.

    With ``only_reached``, atoms that no ground rule with a target could have may be left out.
    """
    from psllite.definitions.stage import Derivation  # Plain rules start sooner without it.

    return Derivation(program, store, functions, memory_limit).result(only_reached)


def with_constants(store: Store, derived: Store) -> Store:
    """A copy that numbers the computed constants as ``derived`` does, so that ids outlast edits."""
    store = store.copy()
    new = np.arange(len(store.constants), len(derived.constants))
    store.constants.intern(derived.constants.texts(new).tolist())
    return store
