"""Arrays as atoms of the store, in bulk."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from psllite._util.arrays import Floats, Indices, Mask
from psllite.store import Partition, Store, add_coded

Argument = tuple[Sequence[str], Indices]
"""Constants, and which of them each atom has."""


def add(
    store: Store,
    name: str,
    arguments: Sequence[Argument],
    values: Floats,
    partition: Partition = Partition.OBSERVED,
) -> None:
    if partition is Partition.TARGET:
        store.declare(name, len(arguments), open=True)
    if not (name in store and store.relation(name).numeric):
        values = np.clip(values, 0.0, 1.0)
    add_coded(store, name, arguments, values, partition)


def add_array(
    store: Store,
    name: str,
    axes: Sequence[Sequence[str]],
    values: Floats,
    listed: Mask | None = None,
    partition: Partition = Partition.OBSERVED,
) -> None:
    """An atom for each ``listed`` cell, by default each that is not NaN; an axis an argument."""
    places = np.nonzero(~np.isnan(values) if listed is None else listed)
    add(store, name, list(zip(axes, places, strict=True)), values[places], partition)


def add_rows(
    store: Store,
    name: str,
    rows: Iterable[tuple[Any, ...]],
    partition: Partition = Partition.OBSERVED,
) -> None:
    """Rows of arguments, as text, and a value. With no rows, nothing is declared."""
    if not (columns := list(zip(*rows, strict=True))):
        return
    arguments: list[Argument] = []
    for column in columns[:-1]:
        codes = {text: code for code, text in enumerate(dict.fromkeys(column))}
        arguments.append((list(codes), np.array([codes[text] for text in column])))
    add(store, name, arguments, np.array(columns[-1], dtype=np.float64), partition)


def copy_of(source: Store, names: Iterable[str], partitions: Sequence[Partition]) -> Store:
    """A new store with these relations, and only the constants that they use."""
    store = Store()
    for relation in map(source.relation, names):
        name, numeric = relation.name, relation.numeric
        store.declare(name, types=relation.types, numeric=numeric, symmetric=relation.symmetric)
        loaders = dict(zip(Partition, (store.observe, store.target, store.truth), strict=True))
        for partition in partitions:
            if rows := list(source.rows(name, partition)):
                loaders[partition](name, rows)
    return store
