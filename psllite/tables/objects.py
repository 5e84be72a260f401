"""Whatever a program passes as data: rows, mappings, arrays, graphs and frames."""

import sys
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from psllite._util.formats import json_values
from psllite.errors import DataError, OptionError
from psllite.tables import frames
from psllite.tables.cells import as_row, excerpt, is_collection
from psllite.tables.columns import column_of
from psllite.tables.options import ReadingOptions
from psllite.tables.table import Table, check_size


def table_of(data: Any, name: str, options: ReadingOptions) -> Table | None:
    """None for an open file."""
    if (table := frames.table_of(data, name)) is not None or hasattr(data, "read"):
        return table
    if networkx := sys.modules.get("networkx"):
        views = networkx.classes.reportviews
        if isinstance(data, networkx.Graph):
            return _edges(data, name, options)
        if isinstance(data, views.NodeView):
            data = list(map(_node, data))
        elif isinstance(data, views.OutEdgeView | views.OutEdgeDataView):
            data = [(*map(_node, edge[:2]), *edge[2:]) for edge in data]
    if isinstance(data, Mapping) and not isinstance(data, Set):
        return _mapping(data, name)
    if isinstance(data, np.ndarray):
        return _array(data, name)
    if isinstance(data, Iterable) and not isinstance(data, bytes):
        return table_of_rows(data, name)
    raise DataError(
        f"{name}: cannot read data of type {type(data).__name__}; give rows, an array, "
        "a data frame, a graph, a query, a path or an open file"
    )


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


def _mapping(data: Mapping[Any, Any], name: str) -> Table:
    """Keys and their values, or else names and their columns."""
    if data and all(map(is_collection, data.values())):
        unordered = Mapping if len(data) == 1 else (Mapping, set, frozenset)
        if any(isinstance(cells, unordered) for cells in data.values()):
            raise DataError(
                f"{name}: the columns {excerpt(list(data))} must be lists, not dicts or sets; "
                'give a row for each atom, or in pandas use to_dict("list")'
            )
        columns = [column_of(list(cells)) for cells in data.values()]
        if len(set(map(len, columns))) > 1:
            raise DataError(f"{name}: the columns {excerpt(list(data))} differ in length")
        return Table(name, columns, list(data))
    keys = table_of_rows(data.keys(), name)
    if keys.uneven:
        raise keys.error(min(keys.uneven), "this key differs in length from other keys")
    return Table(name, [*keys.columns, column_of(list(data.values()))], valued=True)


def _array(data: NDArray[Any], name: str) -> Table:
    if data.dtype.names and data.ndim == 1:
        return Table(name, [column_of(data[key]) for key in data.dtype.names], data.dtype.names)
    if data.ndim not in (1, 2):
        raise DataError(f"{name}: an array needs one row an atom, not the shape {data.shape}")
    if data.ndim == 1 and data.dtype == object:
        return table_of_rows(data.tolist(), name)
    array = np.asarray(data) if isinstance(data, np.matrix) else data
    return Table(name, list(map(column_of, np.atleast_2d(array.T))))


def _edges(graph: Any, name: str, options: ReadingOptions) -> Table:
    """A row an edge; an undirected edge holds both ways."""
    if options.get("columns") is not None:
        raise OptionError(f"{name}: a graph has no columns; value names an edge attribute")
    attribute = options.get("value")
    rows = []
    for start, end, attributes in graph.edges(data=True):
        if attribute is not None and attribute not in attributes:
            raise DataError(f"{name}: the edge {(start, end)!r} has no attribute {attribute!r}")
        value = 1.0 if attribute is None else attributes[attribute]
        rows.append((_node(start), _node(end), value))
        if not graph.is_directed() and start != end:
            rows.append((_node(end), _node(start), value))
    if attribute is None and graph.is_multigraph():
        rows = list(dict.fromkeys(rows))
    names = ("source", "target", attribute)
    return replace(table_of_rows(rows, f"{name}, edges"), names=names, valued=True)


def _node(key: object) -> object:
    """A node of a graph as one cell, though it be a tuple."""
    return str(key) if isinstance(key, tuple | frozenset) else key


def json_table(text: str, name: str) -> Table:
    """A row is an object, a list or a bare constant. One list of all the rows will do too."""
    records = list(json_values(text, name))
    rows = [row for _, row in records]
    only, whole = rows[0] if len(rows) == 1 else None, name.lower().endswith(".json")
    if isinstance(only, dict):
        # {"ann": 0.5, "bob": 1} maps atoms to values, and is not a lone row.
        keyed = whole and all(isinstance(cell, int | float) for cell in only.values())
        if keyed or all(map(is_collection, only.values())):
            raise DataError(
                f'{name} has no record for each row; in pandas, save with orient="records"'
            )
    if isinstance(only, list) and (whole or all(map(is_collection, only))):
        return table_of_rows(only, name)
    return table_of_rows(rows, name, [line for line, _ in records])
