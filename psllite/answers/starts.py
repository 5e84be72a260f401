"""A user's starting answer, as a value for each column."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from psllite.answers.result import Result
from psllite.errors import OptionError
from psllite.grounding import Potentials
from psllite.problem import Start

GivenStart = Result | Mapping[str, object] | str | os.PathLike[str]


def read_start(given: GivenStart, potentials: Potentials) -> Start:
    """A predicate's unlisted targets are 0. Those of a predicate that is left out are 0.5."""
    if unlisted := sorted(potentials.lazy.targets.keys() - potentials.columns.keys()):
        name = potentials.catalog.listings[unlisted[0]].name
        raise OptionError(f"a start needs listed targets, and those of {name} are all lazy")
    if isinstance(given, Result):
        given = {name: given[name] for name in given if name.upper() in potentials.columns}
    elif isinstance(given, str | os.PathLike):
        paths = {key: Path(given, f"{key}.txt") for key in potentials.columns}
        given = {key: path for key, path in paths.items() if path.exists()}
    if not (isinstance(given, Mapping) and given):
        raise OptionError(
            "the start has no values for these targets; give a result, the folder that one was "
            "saved in, or rows by predicate"
        )
    store, values = potentials.store.copy(), np.full(potentials.catalog.size, 0.5)
    for name, rows in given.items():
        key = potentials.open_predicate(name)
        store.clear(key, "truth")
        store.truth(key, rows)
        columns = potentials.columns.get(key, slice(0))
        values[columns] = np.nan_to_num(potentials.truth(store)[columns])
    return Start(values)
