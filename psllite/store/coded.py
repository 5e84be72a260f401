"""A bulk load for code that already holds its constants as distinct texts and codes."""

from collections.abc import Sequence

import numpy as np

from psllite._util.arrays import Floats, Indices
from psllite.store import loading
from psllite.store.atoms import Partition
from psllite.store.sheet import Column, NumberColumn, Sheet
from psllite.store.store import Store


def add_coded(
    store: Store,
    name: str,
    arguments: Sequence[tuple[Sequence[str], Indices]],
    values: Floats | None = None,
    partition: Partition = Partition.OBSERVED,
) -> None:
    """Add atoms whose i-th has ``texts[codes[i]]`` for each ``(texts, codes)`` of ``arguments``.

    It declares the predicate and checks the atoms, but doubts none of the constants.
    """
    columns = [Column(list(texts), codes.astype(np.int32)) for texts, codes in arguments]
    if values is not None:
        columns.append(NumberColumn(values))
    sheet = Sheet(name, columns, valued=values is not None)
    with store.lock:
        store.declare(name, len(arguments))
        loading.add(store.relation(name), partition, sheet)
