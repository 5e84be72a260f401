"""A folder of tables, each named for its predicate and partition."""

import os
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Unpack

from psllite._util.diagnostics import collect, warn
from psllite._util.paths import as_path
from psllite._util.spelling import did_you_mean, nearest
from psllite.errors import DataError, Location, OptionError, PSLError, RuleError
from psllite.store.roles import UserData
from psllite.store.store import Store
from psllite.tables import ReadingOptions
from psllite.tables.options import TABLE_SUFFIXES, checked

_STEM = re.compile(r"(.+)_(obs|observed|observations|targets?|truth)", re.IGNORECASE)
_LOADERS = {"ob": Store.observe, "ta": Store.target, "tr": Store.truth}


class Use(NamedTuple):
    """A predicate as the rules have it, and the place where they first do."""

    name: str
    arity: int
    location: Location | None = None
    numeric: bool = False
    symmetric: bool = False


def read_folder(
    path: str | os.PathLike[str],
    arities: Mapping[str, int],
    *,
    numeric: Collection[str] = (),
    symmetric: Collection[str] = (),
    **options: Unpack[ReadingOptions],
) -> Store:
    """Load ``NAME_obs``, ``NAME_targets`` and ``NAME_truth`` for each predicate in ``arities``.

    Names ignore case, and a bare ``NAME`` holds observations. The extensions are .txt, .tsv, .tab,
    .csv, .jsonl, .ndjson, .parquet and .xlsx, with or without .gz. A table that is named for no
    predicate is left out, with a warning. ``numeric`` and ``symmetric`` name the predicates to
    declare so.
    """
    uses = {name.upper(): Use(name, arity) for name, arity in arities.items()}
    for flag, names in {"numeric": numeric, "symmetric": symmetric}.items():
        for name in [names] if isinstance(names, str) else names:
            if (use := uses.get(str(name).upper())) is None:
                hint = did_you_mean(str(name), arities)
                raise OptionError(f"{flag} names {name}, which is not among the arities{hint}")
            uses[name.upper()] = use._replace(**{flag: True})  # type: ignore[arg-type]
    return load_folder(as_path(path), uses, options)


def load_folder(path: Path, uses: Mapping[str, Use], options: ReadingOptions) -> Store:
    """`read_folder`, by upper-case name. A predicate that has no table is left undeclared."""
    options = checked(options)
    store, strays = Store(), {}
    for file in _tables_in(path):
        match = (
            None if _unpacked(file).stem.upper() in uses else _STEM.fullmatch(_unpacked(file).stem)
        )
        name, suffix = match.groups() if match else (_unpacked(file).stem, "obs")
        if (use := uses.get(name.upper())) is None:
            strays[file] = name
            continue
        store.declare(use.name, use.arity, numeric=use.numeric, symmetric=use.symmetric)
        try:
            _LOADERS[suffix[:2].lower()](store, use.name, file, **options)
        except DataError as error:
            if _has_other_arity(file, use.arity, options):
                raise DataError(str(error), use.location) from None
            raise
    _check_strays(strays, uses, store)
    if not store.relations:
        example = next(iter(uses), "name").lower()
        raise DataError(
            f"{path} holds no table for these rules; name them like {example}_obs.tsv, "
            f"{example}_targets.tsv and {example}_truth.tsv"
        )
    return store


def _tables_in(path: Path) -> list[Path]:
    try:
        files = sorted(path.iterdir(), key=lambda file: (file.name.lower(), file.name))
    except OSError as error:
        raise DataError(f"cannot read the folder {path}: {error.strerror}") from error
    # Office and macOS leave lock and resource files beside the real ones.
    return [
        file
        for file in files
        if _unpacked(file).suffix.lower() in TABLE_SUFFIXES
        and not file.name.startswith((".", "~$"))
    ]


def _unpacked(file: Path) -> Path:
    return file.with_suffix("") if file.suffix.lower() == ".gz" else file


def _has_other_arity(file: Path, arity: int, options: ReadingOptions) -> bool:
    """Whether the rules may be at fault, and not one row of the table."""
    with suppress(PSLError), collect(hold=True):
        arities = UserData(file, str(file), options).arities()
        return bool(arities) and arities[0] != arity
    return False


def _check_strays(strays: Mapping[Path, str], uses: Mapping[str, Use], store: Store) -> None:
    """Speak of each table that was not read, if it seems meant to be."""
    names = [use.name for use in uses.values()]
    lacking = [name for name in names if name not in store]
    for file, name in strays.items():
        if name == _unpacked(file).stem and name.rpartition("_")[0].upper() in uses:
            warn(
                "unread-file",
                "it is not read: its name must end in _obs, _targets or _truth",
                Location(str(file)),
            )
        elif meant := nearest(name, lacking, cutoff=0.8):
            raise RuleError(
                f"no table is named for {meant}; did you mean {name}, as in {file}?",
                uses[meant.upper()].location,
            )
        elif (hint := did_you_mean(name, names)) or name != _unpacked(file).stem:
            warn(
                "unread-file",
                f"it is not read: the rules have no predicate {name}{hint}",
                Location(str(file)),
            )
