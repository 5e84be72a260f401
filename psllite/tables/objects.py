"""Rows, mappings, arrays and graphs, as tables."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from psllite.errors import DataError, OptionError
from psllite.tables.cells import excerpt, is_collection
from psllite.tables.columns import column_of
from psllite.tables.options import ReadingOptions
from psllite.tables.table import Table, check_size


def as_row(cells: Any) -> Sequence[Any]:
    """The cells of a row; a bare constant stands for itself alone."""
    if isinstance(cells, tuple | list):
        return cells
    if isinstance(cells, np.ndarray):
        return list(cells.ravel().tolist())
    ordered = is_collection(cells) and not isinstance(cells, Set | Mapping)
    return list(cells) if ordered else (cells,)


def table_of_rows(data: Iterable[Any], name: str, lines: Sequence[int] | None = None) -> Table:
    rows = list(data)
    if not rows:
        return Table(name, [])
    if isinstance(data, set | frozenset):
        rows.sort(key=repr)  # The order of a set differs from run to run.
    names: Sequence[object] = getattr(rows[0], "_fields", ())
    if all(isinstance(row, Mapping) for row in rows):
        names = list(dict.fromkeys(key for row in rows for key in row))
        check_size(name, 0, len(names))
        rows = [[row.get(key) for key in names] for row in rows]
    elif (kinds := set(map(type, rows))) <= {str, int}:
        return Table(name, [column_of(rows)], lines=lines)
    elif not kinds <= {tuple, list}:
        rows = list(map(as_row, rows))
    # Some rows may leave out the last cell.
    widths = Counter(map(len, rows))
    usual = widths.most_common(1)[0][0]
    width = max(1, usual + (usual + 1 in widths))
    return Table.of_rows(name, rows, width, names=names if len(names) == width else (), lines=lines)


def table_of_mapping(data: Mapping[Any, Any], name: str) -> Table:
    """Keys and their values, or else names and their columns."""
    if data and all(map(is_collection, data.values())):
        columns = [column_of(list(cells)) for cells in data.values()]
        if len(set(map(len, columns))) > 1:
            raise DataError(f"{name}: the columns {excerpt(list(data))} differ in length")
        return Table(name, columns, list(data))
    keys = table_of_rows(data.keys(), name)
    if keys.uneven:
        raise keys.error(min(keys.uneven), "this key differs in length from other keys")
    return Table(name, [*keys.columns, column_of(list(data.values()))], valued=True)


def table_of_array(data: NDArray[Any], name: str) -> Table:
    if data.dtype.names and data.ndim == 1:
        return Table(name, [column_of(data[key]) for key in data.dtype.names], data.dtype.names)
    if data.ndim not in (1, 2):
        raise DataError(f"{name}: an array needs one row an atom, not the shape {data.shape}")
    if data.ndim == 1 and data.dtype == object:
        return table_of_rows(data.tolist(), name)
    array = np.asarray(data) if isinstance(data, np.matrix) else data
    return Table(name, list(map(column_of, np.atleast_2d(array.T))))


def table_of_edges(graph: Any, name: str, options: ReadingOptions) -> Table:
    """A row an edge; an undirected edge holds both ways."""
    if options.get("columns") is not None:
        raise OptionError(f"{name}: a graph has no columns; value names an edge attribute")
    attribute = options.get("value")
    rows = []
    for start, end, attributes in graph.edges(data=True):
        if attribute is not None and attribute not in attributes:
            raise DataError(f"{name}: the edge {(start, end)!r} has no attribute {attribute!r}")
        value = 1.0 if attribute is None else attributes[attribute]
        rows.append((node(start), node(end), value))
        if not graph.is_directed() and start != end:
            rows.append((node(end), node(start), value))
    if attribute is None and graph.is_multigraph():
        rows = list(dict.fromkeys(rows))
    names = ("source", "target", attribute)
    return replace(table_of_rows(rows, f"{name}, edges"), names=names, valued=True)


def node(key: object) -> object:
    """A node of a graph as one cell, though it be a tuple."""
    return str(key) if isinstance(key, tuple | frozenset) else key
