"""A folder of tables, each named for its predicate and partition."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Unpack

from psllite._util.diagnostics import collect, warn
from psllite._util.paths import as_path
from psllite._util.spelling import did_you_mean, nearest
from psllite._util.text import read_bytes
from psllite.errors import DataError, Location, OptionError, PSLError, RuleError
from psllite.store.atoms import Partition
from psllite.store.roles import UserData
from psllite.store.store import Store
from psllite.tables import ReadingOptions
from psllite.tables.options import TABLE_SUFFIXES, checked, suffix_of
from psllite.tables.table import DoubtfulTable

_STEM = r"(?i)(.+)_(obs|observed|observations|targets?|truth)"
_PARTITIONS = {"ob": Partition.OBSERVED, "ta": Partition.TARGET, "tr": Partition.TRUTH}
_OTHER_TABLES = ".xls .xlsm .ods .feather .arrow .dat .zip .bz2 .xz .zst".split()  # noqa: SIM905
# What may follow a predicate's name. In friend_of_obs, another predicate is meant.
_PART_OF_ITS_DATA = r"[\W_]+(\d|(obs|observed|observations|targets?|truth|copy|part)(?![a-z])).*"


class Use(NamedTuple):
    """A predicate as the rules have it, and the place where they first do."""

    name: str
    arity: int
    location: Location | None = None
    numeric: bool = False
    symmetric: bool = False
    numbers: Collection[int] = ()  # the arguments that they use as numbers
    wide: bool = False  # They read it by the names of its columns.
    derived: bool = False  # They derive its atoms or its targets, so it needs no table.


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
    .csv, .jsonl, .ndjson, .parquet and .xlsx, with or without .gz. A file that is named for a
    predicate is read or refused. ``numeric`` and ``symmetric`` name the predicates to declare so.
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
    files = _files_in(path)
    tables = {file: found for file in files if (found := _table_of(file, uses))}
    _check_strays([file for file in files if file not in tables], tables, uses)
    store, doubtful = Store(), []
    workbooks = {file for file in tables if suffix_of(file) == ".xlsx"}

    def load(file: Path) -> None:
        use, partition = tables[file]
        own = options if file in workbooks or not workbooks else options | {"sheet": None}
        if not use.wide:
            store._load(use.name, partition, file, own)
        elif partition is Partition.OBSERVED:
            store.table(use.name, file, **own)
        else:
            raise DataError(f"{file}: a table with named columns only holds observations")

    # The header over a single column shows only against the constants of the other tables.
    for file in sorted(tables, key=lambda file: tables[file][0].arity == 1):
        use, _ = tables[file]
        if use.wide:
            load(file)
            continue
        store.expect_numbers(use.name, use.numbers)
        store.declare(use.name, use.arity, numeric=use.numeric, symmetric=use.symmetric)
        try:
            load(file)
        except DoubtfulTable:
            doubtful.append(file)
        except DataError as error:
            if _has_other_arity(file, use.arity, options):
                raise DataError(str(error), use.location) from None
            raise
    # A first row is no header if the other tables have its constants.
    for file in doubtful:
        load(file)
    if not store.relations:
        example = next(iter(uses), "name").lower()
        raise DataError(
            f"{path} holds no table for these rules; name them like {example}_obs.tsv, "
            f"{example}_targets.tsv and {example}_truth.tsv"
        )
    return store


def load_every_table(path: Path, options: ReadingOptions) -> Store:
    """With no rules to name the predicates. Each arity is that of the predicate's tables."""
    store = Store()
    for file in _files_in(path):
        if suffix_of(file) in TABLE_SUFFIXES:
            store._load(*_name_and_partition(_stem_of(file)), file, options)
    return store


def _files_in(path: Path) -> list[Path]:
    try:
        files = sorted(path.iterdir(), key=lambda file: (file.name.lower(), file.name))
    except OSError as error:
        raise DataError(f"cannot read the folder {path}: {error.strerror}") from error
    # Office and macOS leave lock and resource files beside the real ones.
    return [file for file in files if not file.name.startswith((".", "~$"))]


def _stem_of(file: Path) -> str:
    return (file.with_suffix("") if file.suffix.lower() == ".gz" else file).stem


def _name_and_partition(stem: str) -> tuple[str, Partition]:
    match = re.fullmatch(_STEM, stem)
    return (match[1], _PARTITIONS[match[2][:2].lower()]) if match else (stem, Partition.OBSERVED)


def _table_of(file: Path, uses: Mapping[str, Use]) -> tuple[Use, Partition] | None:
    """The predicate and the partition that a file is read into, if any."""
    stem, suffix = _stem_of(file), suffix_of(file)
    bare = stem.upper() in uses
    name, partition = (stem, Partition.OBSERVED) if bare else _name_and_partition(stem)
    # A bare smokes.json may be the model's config.
    is_table = suffix in TABLE_SUFFIXES or (suffix == ".json" and name != stem)
    return (uses[name.upper()], partition) if is_table and name.upper() in uses else None


def _has_other_arity(file: Path, arity: int, options: ReadingOptions) -> bool:
    """Whether the rules may be at fault, and not one row of the table."""
    with suppress(PSLError), collect(hold=True):
        arities = UserData(file, str(file), options).arities()
        return bool(arities) and arities[0] != arity
    return False


def _check_strays(
    strays: Sequence[Path], tables: Mapping[Path, tuple[Use, Partition]], uses: Mapping[str, Use]
) -> None:
    """Refuse each file that would not be read, if it seems meant to be."""
    stems = {_stem_of(file).upper() for file in tables}
    filled = {(use.name, partition) for use, partition in tables.values()}
    for file in strays:
        stem = _stem_of(file)
        name, partition = _name_and_partition(stem)
        if suffix_of(file) not in TABLE_SUFFIXES:
            stem = file.name.partition(".")[0]
            # The source of a table that is read, or a copy of it, may lie beside it.
            if stem.upper() not in stems and _is_other_table(file, stem, uses):
                raise DataError(
                    f"{file} is named for a predicate, but such files are not read; "
                    f"save it as one of {', '.join(TABLE_SUFFIXES)}"
                )
        elif use := _named_in(stem, uses):
            example = use.name.lower()
            raise DataError(
                f"{file} is named for {use.name}, but would not be read; call it {example}_obs, "
                f"{example}_targets or {example}_truth, join it to that table, or move it away"
            )
        else:
            needed = (use for use in uses.values() if not use.derived or partition == "truth")
            # A bare labels.txt may be anything, unless Label has no table at all.
            parts = list(Partition) if name == stem else [partition]
            lacking = [
                use.name for use in needed if all((use.name, part) not in filled for part in parts)
            ]
            if meant := nearest(name, lacking, cutoff=0.8):
                raise RuleError(
                    f"no such table is named for {meant}; did you mean {name}, as in {file}? "
                    "If not, move that file away",
                    uses[meant.upper()].location,
                )
            names = (use.name for use in uses.values())
            hint = did_you_mean(name, names, cutoff=0.8)
            if hint or (name == stem and stem.rpartition("_")[0].upper() in uses):
                message = f"it is not read: the rules have no predicate {name}{hint}"
                warn("unread-file", message, Location(str(file)))


def _is_other_table(file: Path, stem: str, uses: Mapping[str, Use]) -> bool:
    if stem.upper() not in uses:
        return _name_and_partition(stem)[0].upper() in uses
    if file.suffix.lower() == ".json":
        return not re.search(rb'"(rules|predicates)"', read_bytes(file))
    return file.suffix.lower() in _OTHER_TABLES


def _named_in(stem: str, uses: Mapping[str, Use]) -> Use | None:
    """The predicate in a name such as ``friend_obs_2``, ``friend (1)`` or ``friend_2_obs``."""
    for key, use in uses.items():
        if stem.upper().startswith(key) and re.fullmatch(_PART_OF_ITS_DATA, stem[len(key) :], re.I):
            return use
    return None
