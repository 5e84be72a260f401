"""Turning whatever a user passes as data into a source of rows."""

import os
import sys
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import replace
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from psllite._util.text import read_bytes
from psllite.errors import DataError, OptionError
from psllite.store import frames
from psllite.store.delimited import TextFile
from psllite.store.messages import excerpt, row_error, wrong_width
from psllite.store.options import TEXT_OPTIONS, ReadingOptions, checked, chosen_columns
from psllite.store.relation import as_arguments
from psllite.store.sheet import Sheet, Source, column_of, is_collection


def source_of(data: Any, name: str, arity: int | None, options: ReadingOptions) -> Source:
    """A source that later changes to ``data`` do not reach. ``name`` is for messages."""
    options = checked(options)
    frame: frames.Frame | None
    if isinstance(data, str | os.PathLike):
        content = read_bytes(data)
        # PAR1 is also a gene, but no text holds a zero byte.
        parquet = content[:4] == content[-4:] == b"PAR1" and b"\0" in content
        if not parquet and Path(data).suffix.lower() != ".parquet":
            return TextFile(str(data), content, options)
        name, frame = str(data), frames.read_parquet(Path(data))
    elif unused := [option for option in TEXT_OPTIONS if options.get(option) is not None]:
        raise OptionError(f"{name}: the option {unused[0]} is only for text files")
    elif (networkx := sys.modules.get("networkx")) and isinstance(data, networkx.Graph):
        return _edges(data, name, options)
    else:
        frame = frames.columns_of(data)
    if frame is not None:
        names, columns = frame
        sheet = Sheet(name, columns)
    elif isinstance(data, Mapping) and not isinstance(data, Set):  # A graph's views are both.
        names, sheet = _mapping(data, name)
    elif isinstance(data, np.ndarray):
        names, sheet = _array(data, name)
    elif isinstance(data, Iterable) and not isinstance(data, bytes) and not hasattr(data, "read"):
        picking = options.get("columns") is not None
        names, sheet = _rows(data, name, None if picking else arity)
    else:
        raise DataError(
            f"{name}: cannot read data of type {type(data).__name__}; give rows, an array, "
            "a data frame, a graph or a path"
        )
    if not len(sheet) or (options.get("columns") is None and options.get("value") is None):
        return sheet
    if sheet.short_row is not None:
        raise DataError(f"{sheet.place(sheet.short_row)} is shorter than other rows")
    chosen = chosen_columns(name, names, len(sheet.columns), options)
    valued = None if options.get("value") is None else True
    return replace(sheet, columns=[sheet.columns[position] for position in chosen], valued=valued)


def _rows(data: Iterable[Any], name: str, arity: int | None) -> tuple[Sequence[object], Sheet]:
    rows = list(data)
    if not rows:
        return (), Sheet(name, [])
    if isinstance(data, set | frozenset):
        rows.sort(key=repr)  # The order of a set differs from run to run.
    names: Sequence[object] = getattr(rows[0], "_fields", ())
    if all(isinstance(row, Mapping) for row in rows):
        names = list(dict.fromkeys(key for row in rows for key in row))
        rows = [[row.get(key) for key in names] for row in rows]
    elif (kinds := set(map(type, rows))) <= {str, int}:
        return (), Sheet(name, [column_of(rows)])
    elif not kinds <= {tuple, list}:
        rows = [as_arguments(row) for row in rows]
    widths = Counter(map(len, rows))
    width, short_row, long_row = max(widths), None, 0
    if len(widths) > 1 or not width:
        usual = widths.most_common(1)[0][0]
        arity = arity or max(1, usual - (usual - 1 in widths and usual + 1 not in widths))
        for number, row in enumerate(rows):
            if len(row) not in (arity, arity + 1):
                raise row_error(f"{name}, row {number + 1}", number, wrong_width(row, arity))
        short_row = next(number for number, row in enumerate(rows) if len(row) < width)
        long_row = next(number for number, row in enumerate(rows) if len(row) == width)
        rows = [row if len(row) == width else (*row, 1.0) for row in rows]
    columns = [column_of(list(map(itemgetter(position), rows))) for position in range(width)]
    valued = None if short_row is None else True
    return names, Sheet(name, columns, valued=valued, short_row=short_row, long_row=long_row)


def _mapping(data: Mapping[Any, Any], name: str) -> tuple[Sequence[object], Sheet]:
    """Arguments to values, or else names to columns."""
    if data and all(map(is_collection, data.values())):
        columns = [column_of(list(cells)) for cells in data.values()]
        if len(set(map(len, columns))) > 1:
            raise DataError(f"{name}: the columns {excerpt(list(data))} differ in length")
        return list(data), Sheet(name, columns)
    _, sheet = _rows(data.keys(), name, None)
    if sheet.short_row is not None:
        raise DataError(f"{sheet.place(sheet.short_row)} has fewer arguments than other keys")
    return (), Sheet(name, [*sheet.columns, column_of(list(data.values()))], valued=True)


def _array(data: NDArray[Any], name: str) -> tuple[Sequence[object], Sheet]:
    if data.dtype.names and data.ndim == 1:
        return data.dtype.names, Sheet(name, [frames.masked(data[key]) for key in data.dtype.names])
    if data.ndim not in (1, 2):
        raise DataError(f"{name}: an array needs one row an atom, not the shape {data.shape}")
    if data.ndim == 1 and data.dtype == object:
        return _rows(data.tolist(), name, None)
    array = np.asarray(data) if isinstance(data, np.matrix) else data
    return (), Sheet(name, [frames.masked(cells) for cells in np.atleast_2d(array.T)])


def _edges(graph: Any, name: str, options: ReadingOptions) -> Sheet:
    """A row an edge; an undirected edge holds both ways."""
    if options.get("columns") is not None:
        raise OptionError(f"{name}: a graph has no columns; value names an edge attribute")
    attribute = options.get("value")
    rows = []
    for start, end, attributes in graph.edges(data=True):
        if attribute is not None and attribute not in attributes:
            raise DataError(f"{name}: the edge {(start, end)!r} has no attribute {attribute!r}")
        value = 1.0 if attribute is None else attributes[attribute]
        ends = [str(node) if isinstance(node, tuple) else node for node in (start, end)]
        rows.append((*ends, value))
        if not graph.is_directed() and start != end:
            rows.append((*reversed(ends), value))
    if attribute is None and graph.is_multigraph():
        rows = list(dict.fromkeys(rows))
    return replace(_rows(rows, f"{name}, edges", 2)[1], valued=True)
