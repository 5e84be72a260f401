"""A bulk load for code that already holds its constants as distinct texts and codes."""

from collections.abc import Sequence

import numpy as np

from psllite._util.arrays import Floats, Indices
from psllite.store import loading
from psllite.store.atoms import Partition
from psllite.store.store import Store
from psllite.tables import Table
from psllite.tables.columns import Column, NumberColumn


def add_coded(
    store: Store,
    name: str,
    arguments: Sequence[tuple[Sequence[str], Indices]],
    values: Floats | None = None,
    partition: Partition = Partition.OBSERVED,
) -> None:
    """Add atoms whose i-th has ``texts[codes[i]]`` for each ``(texts, codes)`` of ``arguments``.

    It declares the predicate and checks the atoms, but does not warn of the constants.
    """
    columns = [Column(list(texts), codes.astype(np.int32)) for texts, codes in arguments]
    if values is not None:
        columns.append(NumberColumn(values))
    with store.lock:
        store.declare(name, len(arguments))
        loading.add(
            store.relation(name), partition, Table(name, columns, valued=True), trusted=True
        )
