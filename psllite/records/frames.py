"""Users' tables at the door, and frames of their own kind on the way out."""

import re
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Unpack

import numpy as np
from numpy.typing import NDArray

from psllite import tables
from psllite._util.arrays import Ids, Indices
from psllite._util.extras import import_extra
from psllite.answers.values import Values
from psllite.errors import DataError, OptionError
from psllite.records.cells import Cells, side_by_side, stacked
from psllite.records.dates import iso_dates
from psllite.tables import ReadingOptions, Table
from psllite.tables.cells import ERROR_CELLS, constant_text, is_blank
from psllite.tables.columns import Column, column_of
from psllite.tables.options import checked, chosen_columns, position_of

Frame = Any
"""A pandas frame, or a Polars one where the records came as one."""

Cleaner = Callable[[list[str], Table], Sequence[str]]
"""Gives the equal values among a column's distinct texts one spelling."""

MISSING = frozenset(
    ("", "NA", "N/A", "n/a", "NULL", "null", "NaN", "nan", "None", "\\N", "[]", "()", "{}", "set()")
).union(ERROR_CELLS)
SIDES = ("left", "right")
_ID_NAME = re.compile(r"(?i:(.*[\W_])?id)|.*[a-z]I[dD]")


def read(
    data: object,
    *,
    dates: Sequence[str] = (),
    day_first: bool | None = None,
    **options: Unpack[ReadingOptions],
) -> Frame:
    """A table with a header, from any file or query that a store takes, as a pandas frame.

    Text stays text, and an empty cell is missing. The columns in ``dates`` become year-month-day.
    ``day_first`` says how to read 03/04/1990, in a column where no other date shows it.
    """
    table = table_of(data, "the records", options)
    if options.get("columns") is not None:
        table = table.select(chosen_columns(table.name, table.names, table.width, options))
    dated = [column_named(table, name) for name in ([dates] if isinstance(dates, str) else dates)]
    columns = {}
    for name, column in zip(table.names or range(table.width), table.columns, strict=True):
        if name in columns and name != "":
            raise table.error(0, f"two columns are named {name!r}")
        if column in dated:
            texts = iso_dates(texts_of(column), table, day_first)
            columns[name] = Coded([text or None for text in texts], column.codes)
        elif column.trimmed:
            columns[name] = Coded([text or None for text in column.cells], column.codes)
        else:
            columns[name] = Coded(_cells_of(column), np.arange(len(column)))
    return _pandas_frame(columns)


def table_of(data: object, name: str, options: ReadingOptions | None = None) -> Table:
    if isinstance(data, Table):
        return data
    if isinstance(data, Values):
        data = data.to_pandas()
    return tables.read_table(data, name, checked(options or {}))


def column_named(table: Table, name: object) -> Column:
    if not table.width:
        return column_of([])
    if not table.names and not isinstance(name, int):
        raise OptionError(f"{table.name} has no column {name!r}, as its columns have no names")
    return table.columns[position_of(table.name, table.names, table.width, name)]


def texts_of(column: Column) -> list[str]:
    """The distinct cells as text, with "" for a missing one."""
    return ["" if text in MISSING else text for text in _texts(column)]


def text_of(cell: object) -> str:
    text = "" if is_blank(cell) else constant_text(cell)
    return "" if text in MISSING else text


def _texts(column: Column) -> Sequence[str]:
    if column.first_missing() is None:
        return column.texts()
    return ["" if is_blank(cell) else constant_text(cell) for cell in column.cells]


class Records:
    """One table of records, or two. A record is a *row*, counted through both tables.

    If ``id`` is None, the ids are in the column ``id``, or else in a first column with a name like
    ``rec_id``, or else they are the rows' numbers from 1.
    """

    def __init__(self, records: object, other: object, id: object) -> None:  # noqa: A002
        self._given, self.id = records, "id" if id is None else id
        self.tables = [table_of(records, "the records")]
        if other is not None:
            self.tables.append(table_of(other, "the other records"))
        self.starts = (0, 0 if other is None else len(self.tables[0]))
        self.id_columns = [_id_column(table) if id is None else id for table in self.tables]
        self._rows, self._ids = zip(*map(_ids, self.tables, self.id_columns), strict=True)

    def __len__(self) -> int:
        return sum(map(len, self.tables))

    @property
    def linked(self) -> bool:
        return len(self.tables) > 1

    def cells(self, names: Sequence[Sequence[object]], clean: Cleaner) -> Cells:
        """For all rows, as one column: the columns with these ``names``, given for each table."""
        sides = []
        for table, own in zip(self.tables, names, strict=False):
            columns = [column_named(table, name) for name in own]
            given = side_by_side([Cells(texts_of(c), c.codes.astype(np.int64)) for c in columns])
            sides.append(Cells.of(clean(given.values, table), given.codes))
        return stacked(sides)

    def column(self, name: object, clean: Cleaner) -> Cells:
        return self.cells([[name], [name]], clean)

    def rows_of(self, pairs: Table) -> tuple[Indices, Indices]:
        """The rows of the records that the first two columns name."""
        if not len(pairs):
            return np.empty(0, np.int64), np.empty(0, np.int64)
        if pairs.width < 2 or pairs.uneven:
            raise DataError(f"{pairs.name} needs two ids in each row")
        found = []
        for side, column in enumerate(pairs.columns[:2]):
            known = self._rows[-side]
            rows = np.array([known.get(text, -1) for text in column.texts()])[column.codes]
            if rows.min() < 0:
                row = int(rows.argmin())
                raise pairs.error(row, f"no record has the id {column.cell(row)!r}")
            found.append(rows + self.starts[side])
        return found[0], found[1]

    @cached_property
    def ids(self) -> list[str]:
        """Each row's id, as the constant that stands for it in a store."""
        return [text for rows in self._rows for text in rows]

    def keys(self, left: Indices, right: Indices | Ids) -> Indices:
        """Each pair of rows as one number, which is the same in either order."""
        return np.minimum(left, right) * len(self) + np.maximum(left, right)

    def split(self, keys: Indices) -> tuple[Indices, Indices]:
        """The lower and the higher row of each key."""
        return np.divmod(keys, max(len(self), 1))

    def clusters(self, labels: Indices) -> Frame:
        rows = np.arange(len(self))
        columns = {self.id: Coded(np.concatenate(self._ids), rows), "cluster": labels}
        sides = Coded(SIDES, (rows >= self.starts[1]).astype(np.int64))
        return self.frame({"table": sides} | columns if self.linked else columns)

    def pairs(self, left: Indices, right: Indices, names: Sequence[str] = (), **more: Any) -> Frame:
        ids = Coded(self._ids[0], left), Coded(self._ids[-1], right - self.starts[1])
        names = names or (f"{self.id}_left", f"{self.id}_right")
        return self.frame(dict(zip(names, ids, strict=True)) | more)

    def frame(self, columns: Mapping[Any, Any]) -> Frame:
        polars = sys.modules.get("polars")
        if polars and isinstance(self._given, polars.DataFrame | polars.LazyFrame):
            return polars.DataFrame(_polars_series(polars, *pair) for pair in columns.items())
        return _pandas_frame(columns)


class Coded(NamedTuple):
    """A column of an answer: ``cells[codes]``."""

    cells: Any
    codes: NDArray[np.integer[Any]]


def _polars_series(polars: Any, name: object, column: Any) -> Any:
    if not isinstance(column, Coded):
        return polars.Series(str(name), column)
    cells = polars.Series(str(name), np.asarray(column.cells).tolist(), strict=False)
    return cells.gather(column.codes)


def _pandas_frame(columns: Mapping[Any, Any]) -> Frame:
    pandas = import_extra("pandas", "records", "psllite.records")
    spelt_out = {
        name: pandas.Series(one.cells).array.take(one.codes) if isinstance(one, Coded) else one
        for name, one in columns.items()
    }
    return pandas.DataFrame(spelt_out)


def _cells_of(column: Column) -> NDArray[Any]:
    """Each row's cell, as an integer if all are."""
    cells = np.fromiter(column.cells, object, len(column.cells))
    if all(type(cell) is int and abs(cell) < 2**63 for cell in column.cells):
        cells = cells.astype(np.int64)
    return cells[column.codes]


def _id_column(table: Table) -> object:
    names = [str(name) for name in table.names]
    named = [name for name in names if name.strip().casefold() == "id"]
    return next(iter(named + [name for name in names[:1] if _ID_NAME.fullmatch(name)]), None)


def _ids(table: Table, name: object) -> tuple[dict[str, int], NDArray[Any]]:
    if name is None:
        return {str(row + 1): row for row in range(len(table))}, np.arange(1, len(table) + 1)
    column, rows = column_named(table, name), dict[str, int]()
    texts = _texts(column)
    for row, code in enumerate(column.codes.tolist()):
        if not texts[code]:
            raise table.error(row, f"this record has no {name}")
        if rows.setdefault(texts[code], row) != row:
            other = table.place(rows[texts[code]])
            raise table.error(row, f"the {name} {texts[code]!r} is also that of {other}")
    return rows, _cells_of(column)
