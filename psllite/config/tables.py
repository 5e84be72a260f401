"""A model's data as a store: from its declarations, a folder of tables or a saved store."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from psllite._util.progress import Progress
from psllite.config import document
from psllite.config.declarations import PARTITIONS, Declaration
from psllite.config.document import CONFIG_SUFFIXES, is_list, where
from psllite.errors import DataError, OptionError
from psllite.language import Program
from psllite.store import Store
from psllite.store.folder import TABLE_SUFFIXES, Use, load_folder
from psllite.tables import RowError
from psllite.tables.table import DoubtfulTable


def load_tables(
    declarations: Sequence[Declaration],
    program: Program,
    phase: str,
    *,
    integer_ids: bool,
    reading: Mapping[str, Any],
    progress: Progress,
) -> Store:
    store, doubtful = Store(), []
    numeric = program.numeric({each.name.upper() for each in declarations if each.open_in(phase)})
    for done, declaration in enumerate(declarations):
        if declaration.java:
            continue
        name = declaration.name
        progress(f"reading {name}", done, len(declarations))
        # In LINQS PSL's files, an argument is a string unless they say otherwise.
        default = "UniqueIntID" if integer_ids else "UniqueStringID"
        store.expect_numbers(name, program.number_arguments.get(name.upper(), ()))
        store.declare(
            name,
            declaration.arity,
            types=declaration.types or [default] * declaration.arity,
            open=declaration.open,
            numeric=name.upper() in numeric,
            symmetric=name.upper() in program.symmetric,
        )
        adders = (store.observe, store.target, store.truth)
        for partition, add in zip(PARTITIONS, adders, strict=True):
            entries = declaration.entries(partition, phase)
            for entry in (entry for entry in entries if not is_list(entry)):
                file = document.file(partition, entry, declaration.folder)
                try:
                    add(name, file, **reading)
                except DoubtfulTable:
                    doubtful.append((add, name, file))
            if rows := [entry for entry in entries if is_list(entry)]:
                cells = [_cells(row, declaration.arity) for row in rows]
                try:
                    add(name, cells)
                except RowError as error:
                    raise DataError(str(error), where(rows[error.row])) from None
    for add, name, file in doubtful:  # The other tables' constants may have settled the doubt.
        add(name, file, **reading)
    return store


def open_data(path: Path, program: Program, reading: Any) -> Store:
    """A folder of tables or a saved store."""
    if path.is_dir():
        targets = {file.name.upper().rpartition("_TARGET")[0] for file in path.glob("*")}
        numeric, uses = program.numeric(targets), dict[str, Use]()
        for key, atom in program.first_uses.items():
            kinds = key in numeric, key in program.symmetric
            uses[key] = Use(
                atom.predicate,
                len(atom.arguments),
                atom.location,
                *kinds,
                numbers=program.number_arguments.get(key, ()),
                derived=key in program.defined,
            )
        for key, atom in program.tables.items():
            uses[key] = Use(atom.predicate, len(atom.arguments), atom.location, wide=True)
        return load_folder(path, uses, reading)
    if path.suffix.lower() in TABLE_SUFFIXES + CONFIG_SUFFIXES and path.exists():
        raise DataError(f"{path}: the data is a folder of tables, a .data file or a saved store")
    # The encoding is that of the rules too.
    if unused := sorted(reading.keys() - {"encoding"}):
        raise OptionError(f"the option {unused[0]} is for tables, and not for a saved store")
    return Store.open(path)


def _cells(row: Sequence[Any], arity: int) -> list[Any]:
    cells = []
    for position, cell in enumerate(row):
        if cell is None or is_list(cell) or isinstance(cell, Mapping):
            raise DataError("each cell of a row is text or a number", where(cell, row))
        if isinstance(cell, bool) and position < arity:
            cell = str(cell).lower()
        cells.append(str(cell) if isinstance(cell, str) else cell)
    return cells
