"""The columns of pandas, Polars and Arrow tables, of queries, and of Parquet files.

A library is only asked about its own objects, so none is imported that the user has not.
"""

import glob
import json
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from psllite.errors import DataError
from psllite.tables.cells import is_whole
from psllite.tables.columns import Column, NumberColumn, column_of
from psllite.tables.table import MAX_ROWS, Table, check_size

# NumPy would hold these types of DuckDB's as floats, so they are fetched as text.
_EXACT: dict[str, Callable[[str], Any]] = {"decimal": Decimal, "hugeint": int, "uhugeint": int}
_BATCH = 10_000


def table_of(data: Any, name: str) -> Table | None:
    """The table, or None if ``data`` is of none of these libraries."""
    if isinstance(data, list | tuple | dict | np.ndarray):
        return None
    if (pandas := sys.modules.get("pandas")) and isinstance(
        data, pandas.DataFrame | pandas.Series | pandas.Index
    ):
        return _pandas(pandas, data, name)
    if (polars := sys.modules.get("polars")) and isinstance(
        data, polars.DataFrame | polars.LazyFrame | polars.Series
    ):
        frame = data.to_frame() if isinstance(data, polars.Series) else data.lazy().collect()
        return Table(name, [_polars(polars, cells) for cells in frame.get_columns()], frame.columns)
    if arrow := sys.modules.get("pyarrow"):
        if isinstance(data, arrow.Array | arrow.ChunkedArray):
            return Table(name, [_arrow(arrow, data)])
        if isinstance(data, arrow.Table | arrow.RecordBatch | arrow.RecordBatchReader):
            table = arrow.table(data)
            columns = [_arrow(arrow, column) for column in table.columns]
            return _saved_by_pandas(Table(name, columns, table.column_names), table.schema.metadata)
    if type(data).__module__.startswith("scipy.sparse"):  # Another thread may be importing it.
        entries = data.tocoo(copy=True)
        entries.sum_duplicates()
        return Table(name, [*map(column_of, entries.coords), column_of(entries.data.astype(float))])
    if (duckdb := sys.modules.get("duckdb")) and isinstance(data, duckdb.DuckDBPyRelation):
        try:
            return _relation(data, name, {})
        except duckdb.Error as error:
            raise DataError(f"{name}: the query failed: {_first_line(error)}") from error
    if hasattr(type(data), "fetchmany") and hasattr(data, "description"):
        return _cursor(data, name)
    return None


def read_parquet(file: Path | bytes, name: str) -> Table:
    import tempfile

    import duckdb

    if isinstance(file, bytes):
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "table")).write_bytes(file)
            return read_parquet(path, name)
    pattern = glob.escape(str(file.resolve()))
    try:
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
            relation = connection.read_parquet(pattern, hive_partitioning=False)
            check_size(name, *relation.shape)
            # Not as SQL, whose parameters would import pandas.
            rows = connection.table_function("parquet_kv_metadata", [pattern]).fetchall()
            notes = dict(row[1:] for row in rows)
            return _saved_by_pandas(_relation(relation, name, _time_zones(notes)), notes)
    except duckdb.Error as error:
        raise DataError(f"{name} cannot be read as Parquet: {_first_line(error)}") from None


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]


def _time_zones(notes: Mapping[bytes, bytes]) -> dict[str, tzinfo]:
    """By column. Parquet holds times in UTC, and pandas notes the zone that they were in."""
    zones = {}
    with suppress(LookupError, ValueError, TypeError, AttributeError):
        for column in json.loads(notes[b"pandas"])["columns"]:
            if zone := (column["metadata"] or {}).get("timezone"):
                offset = datetime.strptime(zone, "%z").tzinfo if zone[0] in "+-" else None
                zones[column["field_name"]] = offset or ZoneInfo(zone)
    return zones


def _relation(relation: Any, name: str, zones: Mapping[str, tzinfo]) -> Table:
    kinds = [kind.id for kind in relation.types]
    casts = (
        f"#{at}{'::VARCHAR' if kind in _EXACT else ''} AS c{at}" for at, kind in enumerate(kinds, 1)
    )
    arrays = relation.project(", ".join(casts)).limit(MAX_ROWS + 1).fetchnumpy().values()
    columns = []
    for title, kind, array in zip(relation.columns, kinds, arrays, strict=True):
        check_size(name, len(array), len(kinds))
        convert: Callable[[Any], Any] | None = _EXACT.get(kind)
        if kind == "timestamp with time zone":
            convert = partial(_in_zone, zones.get(title, UTC))
        cells = np.asanyarray(array)
        columns.append(column_of([c and convert(c) for c in cells.tolist()] if convert else cells))
    return Table(name, columns, relation.columns)


def _in_zone(zone: tzinfo, moment: datetime) -> datetime:
    return moment.replace(tzinfo=UTC).astimezone(zone)


def _cursor(cursor: Any, name: str) -> Table:
    rows: list[Any] = []
    try:
        if cursor.description is None:
            raise ValueError("it has no result; execute a query first")
        names = [column[0] for column in cursor.description]
        while len(rows) <= MAX_ROWS and (batch := cursor.fetchmany(_BATCH)):
            rows += (tuple(row.values() if isinstance(row, Mapping) else row) for row in batch)
    except Exception as error:  # Each driver has its own classes.
        raise DataError(f"{name}: cannot read the cursor: {_first_line(error)}") from error
    if rows and len(rows[0]) < len(names):  # A row that is a dict keeps one cell for each name.
        raise DataError(f"{name}: the columns {names} repeat a name; tell them apart with AS")
    return Table.of_rows(name, rows, len(names), names=names)


def _saved_by_pandas(table: Table, notes: Mapping[bytes, bytes] | None) -> Table:
    """As the frame was. pandas saves its index last, or as a range in its notes."""
    names, columns, index = list(table.names), list(table.columns), []
    try:
        for level in json.loads((notes or {})[b"pandas"])["index_columns"]:
            if isinstance(level, dict):
                numbers = range(level["start"], level["stop"], level["step"])
                if level["name"] is not None and len(numbers) == len(table):
                    index.append((level["name"], column_of(numbers)))
            elif level in names:
                column = columns.pop(names.index(level))
                names.remove(level)
                index.append((None if level.startswith("__index_level_") else level, column))
    except (LookupError, ValueError, TypeError):
        return table.select([at for at, n in enumerate(table.names) if "__index_level_" not in n])
    if not index or not len(table):
        return Table(table.name, columns, names)
    numbered = len(index) == 1 and is_whole(index[0][1].cell(0))
    return _with_index(Table(table.name, columns, names), index, numbered)


def _with_index(table: Table, index: Sequence[tuple[Any, Column]], numbered: bool) -> Table:
    """Labels over a lone column of values are its arguments; so are labels that have names."""
    values = table.width == 1 and len(table) > 0 and isinstance(table.columns[0], NumberColumn)
    if (values and not numbered) or all(name is not None for name, _ in index):
        index = [(name, column) for name, column in index if name not in table.names]
        columns = [*(column for _, column in index), *table.columns]
        return Table(table.name, columns, [*(name for name, _ in index), *table.names])
    return table


def _pandas(pandas: Any, data: Any, name: str) -> Table:
    if isinstance(data, pandas.Index):
        frame = data.to_frame(index=False)
    else:
        frame = data.to_frame() if isinstance(data, pandas.Series) else data
    series = [frame.iloc[:, position] for position in range(frame.shape[1])]
    table = Table(name, [_pandas_column(pandas, cells) for cells in series], list(frame.columns))
    index, numbered = frame.index, frame.index.dtype.kind == "i"
    if numbered and index.name is None:
        return table
    levels = map(index.get_level_values, range(index.nlevels))
    return _with_index(table, [(one.name, _pandas_column(pandas, one)) for one in levels], numbered)


def _pandas_column(pandas: Any, cells: Any) -> Column:
    if cells.dtype.kind in "biuf" and (isinstance(cells.dtype, np.dtype) or not cells.hasnans):
        return column_of(cells.to_numpy())
    if cells.dtype == object:
        return column_of(cells.tolist())
    codes, distinct = pandas.factorize(cells, use_na_sentinel=False)
    return Column(distinct.tolist(), codes.astype(np.int32))


def _polars(polars: Any, cells: Any) -> Column:
    if cells.null_count():
        return column_of(cells.to_list())
    if cells.dtype in (polars.String, polars.Categorical, polars.Enum):
        cells = cells.cast(polars.String)
        distinct = cells.unique(maintain_order=True)
        codes = cells.cast(polars.Enum(distinct)).to_physical().to_numpy()
        return Column(distinct.to_list(), codes.astype(np.int32))
    plain = cells.dtype.is_integer() or cells.dtype.is_float() or cells.dtype == polars.Boolean
    plain &= "128" not in str(cells.dtype)  # NumPy has no such integers.
    return column_of(cells.to_numpy() if plain else cells.to_list())


def _arrow(arrow: Any, cells: Any) -> Column:
    kinds = arrow.types
    if isinstance(cells, arrow.ChunkedArray):
        cells = cells.combine_chunks()
    if kinds.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if cells.null_count:
        return column_of(cells.to_pylist())
    if kinds.is_string(cells.type) or kinds.is_large_string(cells.type):
        encoded = cells.dictionary_encode()
        return Column(encoded.dictionary.to_pylist(), encoded.indices.to_numpy())
    if kinds.is_integer(cells.type) or kinds.is_floating(cells.type) or cells.type == arrow.bool_():
        return column_of(cells.to_numpy(zero_copy_only=False))
    return column_of(cells.to_pylist())
