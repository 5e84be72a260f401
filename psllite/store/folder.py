"""A folder of tables, each named for its predicate and partition."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Unpack

from psllite.errors import DataError, did_you_mean, warn
from psllite.store.options import ReadingOptions, checked
from psllite.store.store import Store

_EXTENSIONS = (".txt", ".tsv", ".tab", ".csv", ".parquet")
_STEM = re.compile(r"(.+)_(obs|observed|observations|targets?|truth)", re.IGNORECASE)


def read_folder(
    path: str | os.PathLike[str], arities: Mapping[str, int], **options: Unpack[ReadingOptions]
) -> Store:
    """Load ``NAME_obs``, ``NAME_targets`` and ``NAME_truth`` for each predicate in ``arities``.

    Names ignore case, and a bare ``NAME`` holds observations. The extensions are .txt, .tsv, .tab,
    .csv and .parquet. A table that is named for no predicate is left out, with a warning.
    """
    options = checked(options)
    try:
        files = sorted(Path(path).iterdir(), key=lambda file: (file.name.lower(), file.name))
    except OSError as error:
        raise DataError(f"cannot read the folder {path}: {error.strerror}") from error
    store = Store()
    for name, arity in arities.items():
        store.declare(name, arity)
    loaders = {"ob": store.observe, "ta": store.target, "tr": store.truth}
    found = False
    for file in files:
        # Office and macOS leave lock and resource files beside the real ones.
        if file.suffix.lower() not in _EXTENSIONS or file.name.startswith((".", "~$")):
            continue
        match = None if file.stem in store else _STEM.fullmatch(file.stem)
        name, suffix = match.groups() if match else (file.stem, "obs")
        if name in store:
            loaders[suffix[:2].lower()](name, file, **options)
            found = True
        elif (hint := did_you_mean(name, arities)) or match:
            warn(f"{file} is not read: the rules have no predicate {name}{hint}")
        elif name.rpartition("_")[0] in store:
            warn(f"{file} is not read: its name must end in _obs, _targets or _truth")
    if not found:
        example = next(iter(arities), "name").lower()
        raise DataError(
            f"{path} holds no table for these rules; name them like {example}_obs.tsv, "
            f"{example}_targets.tsv and {example}_truth.tsv"
        )
    return store
