"""Loading the data that declarations name into a store."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from psllite.config import document
from psllite.config.declarations import PARTITIONS, Declaration
from psllite.config.document import is_list, where
from psllite.errors import DataError
from psllite.progress import Progress
from psllite.store import Store


def declared_types(declaration: Declaration, integer_ids: bool) -> tuple[str, ...] | None:
    return declaration.types or (("UniqueIntID",) * declaration.arity if integer_ids else None)


def load_tables(
    declarations: Sequence[Declaration],
    phase: str,
    *,
    integer_ids: bool,
    reading: Mapping[str, Any],
    progress: Progress,
) -> Store:
    store = Store()
    for done, declaration in enumerate(declarations):
        if declaration.java:
            continue
        name = declaration.name
        progress(f"reading {name}", done, len(declarations))
        types = declared_types(declaration, integer_ids)
        store.declare(name, declaration.arity, types=types, open=declaration.open)
        adders = (store.observe, store.target, store.truth)
        for partition, add in zip(PARTITIONS, adders, strict=True):
            entries = [
                source.entry
                for source in declaration.sources
                if source.partition == partition and source.phase in ("all", phase)
            ]
            for entry in entries:
                if not is_list(entry):
                    add(name, document.file(partition, entry, declaration.folder), **reading)
            if rows := [entry for entry in entries if is_list(entry)]:
                cells = [_cells(row, declaration.arity) for row in rows]
                try:
                    add(name, cells)
                except DataError as error:
                    raise _at_row(error, rows) from None
    return store


def _cells(row: Sequence[Any], arity: int) -> list[Any]:
    cells = []
    for position, cell in enumerate(row):
        if cell is None or is_list(cell) or isinstance(cell, Mapping):
            raise DataError("each cell of a row is text or a number", where(cell, row))
        if isinstance(cell, bool) and position < arity:
            cell = str(cell).lower()
        cells.append(str(cell) if isinstance(cell, str) else cell)
    return cells


def _at_row(error: DataError, rows: Sequence[Any]) -> DataError:
    """The store counts the rows that it was given; the config knows where each stands."""
    match = re.search(r", row ([0-9]+)", str(error))
    row = rows[min(int(match[1]), len(rows)) - 1] if match else rows[0]
    return DataError(str(error), where(row))
