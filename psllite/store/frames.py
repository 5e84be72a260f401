"""The columns of pandas, Polars and Arrow tables, and of Parquet files.

A library is only asked about its own objects, so none is imported that the user has not.
"""

import glob
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from psllite.errors import DataError, LimitError
from psllite.store.sheet import Column, column_of

MAX_PARQUET_ROWS = 200_000_000

Frame = tuple[Sequence[object], Sequence[Column]]


def columns_of(data: Any) -> Frame | None:
    """The names and columns of a table, or None if ``data`` is of none of these libraries."""
    if (pandas := sys.modules.get("pandas")) and isinstance(
        data, pandas.DataFrame | pandas.Series | pandas.Index
    ):
        return _pandas(pandas, data)
    if (polars := sys.modules.get("polars")) and isinstance(
        data, polars.DataFrame | polars.LazyFrame | polars.Series
    ):
        frame = data.to_frame() if isinstance(data, polars.Series) else data.lazy().collect()
        return frame.columns, [_polars(polars, series) for series in frame.get_columns()]
    if arrow := sys.modules.get("pyarrow"):
        if isinstance(data, arrow.Array | arrow.ChunkedArray):
            return (), [_arrow(arrow, data)]
        if isinstance(data, arrow.Table | arrow.RecordBatch | arrow.RecordBatchReader):
            table = arrow.table(data)
            return table.column_names, [_arrow(arrow, column) for column in table.columns]
    if (sparse := sys.modules.get("scipy.sparse")) and sparse.issparse(data):
        entries = data.tocoo(copy=True)
        entries.sum_duplicates()
        return (), [*map(column_of, entries.coords), column_of(entries.data.astype(float))]
    return None


def masked(cells: NDArray[Any]) -> Column:
    """A column of an array in which a masked cell is missing."""
    if hasattr(cells, "mask") and np.any(cells.mask):
        return column_of(cells.tolist())
    return column_of(np.asarray(cells))


def read_parquet(path: Path) -> Frame:
    import duckdb

    try:
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
            table = connection.read_parquet(
                glob.escape(str(path.resolve())), hive_partitioning=False
            )
            if (rows := table.shape[0]) > MAX_PARQUET_ROWS:
                raise LimitError(f"{path} has {rows:,} rows; the limit is {MAX_PARQUET_ROWS:,}")
            columns = table.fetchnumpy()
    except duckdb.Error as error:
        reason = str(error).splitlines()[0]
        raise DataError(f"{path} cannot be read as Parquet: {reason}") from None
    # pandas saves the labels of its rows under this name.
    names = [name for name in columns if not name.startswith("__index_level_")]
    return names, [masked(np.asanyarray(columns[name])) for name in names]


def _pandas(pandas: Any, data: Any) -> Frame:
    if isinstance(data, pandas.Index):
        frame = data.to_frame(index=False)
    else:
        frame = data.to_frame() if isinstance(data, pandas.Series) else data
    series = [frame.iloc[:, position] for position in range(frame.shape[1])]
    names, index = list(frame.columns), frame.index
    # Labels over a lone column of values are its arguments; so are labels that have names.
    labels_values = len(series) == 1 and series[0].dtype.kind in "fb" and index.dtype.kind != "i"
    if labels_values or all(name is not None for name in index.names):
        levels = [level for level, name in enumerate(index.names) if name not in names]
        series = [*map(index.get_level_values, levels), *series]
        names = [*(index.names[level] for level in levels), *names]
    return names, [_pandas_column(pandas, cells) for cells in series]


def _pandas_column(pandas: Any, cells: Any) -> Column:
    if cells.dtype.kind in "biuf" and (isinstance(cells.dtype, np.dtype) or not cells.hasnans):
        return column_of(cells.to_numpy())
    if cells.dtype == object:
        return column_of(cells.tolist())
    codes, distinct = pandas.factorize(cells, use_na_sentinel=False)
    return Column(list(distinct), codes.astype(np.int32))


def _polars(polars: Any, cells: Any) -> Column:
    if cells.null_count():
        return column_of(cells.to_list())
    if cells.dtype in (polars.String, polars.Categorical, polars.Enum):
        cells = cells.cast(polars.String)
        distinct = cells.unique(maintain_order=True)
        codes = cells.cast(polars.Enum(distinct)).to_physical().to_numpy()
        return Column(distinct.to_list(), codes.astype(np.int32))
    plain = cells.dtype.is_integer() or cells.dtype.is_float() or cells.dtype == polars.Boolean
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
