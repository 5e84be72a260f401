"""Data on its way in: columns of cells, not yet told apart as arguments and values."""

import math
import numbers
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from enum import IntEnum
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from psllite._util.arrays import Floats, Ids
from psllite.store.constants import constant_text, is_whole, parse_number
from psllite.store.distinct import factorize
from psllite.store.messages import RowError, row_error

_BOOLEANS = {"true": 1.0, "false": 0.0}


def parse_value(cell: object, decimal: str | None = ".") -> float:
    """A cell as a number, or NaN. With ``decimal=None``, a point and a comma both serve."""
    if isinstance(cell, str):
        text = cell.strip() if decimal == "." else cell.strip().replace(",", ".")
        if text.endswith("%"):
            return parse_number(text[:-1].strip() + "e-2")
        return _BOOLEANS.get(text.lower(), parse_number(text))
    try:
        return float(cell) if isinstance(cell, numbers.Real | np.bool_ | Decimal) else math.nan
    except OverflowError:
        return math.inf


def is_collection(cell: object) -> bool:
    """Whether it holds several cells. A record of a NumPy array does, and text does not."""
    return not isinstance(cell, str | bytes) and isinstance(cell, Iterable | np.void)


def is_constant(cell: object) -> bool:
    """Whether a cell can be an argument: it is not missing, and is not a collection."""
    if isinstance(cell, str | int):
        return True
    if cell is None or is_collection(cell):
        return False
    # pandas' NA refuses to be compared, and NaN and NaT differ from themselves.
    return type(cell).__name__ != "NAType" and bool(cell == cell)


class Column:
    """Row i holds ``cells[codes[i]]``, so that work in Python is done once a distinct cell.

    ``trimmed`` says that the cells are all text, already as `constant_text` would give it.
    """

    def __init__(
        self, cells: Sequence[Any], codes: Ids, *, trimmed: bool = False, decimal: str | None = "."
    ) -> None:
        self.cells, self.codes, self.trimmed, self.decimal = cells, codes, trimmed, decimal

    def __len__(self) -> int:
        return len(self.codes)

    def cell(self, row: int) -> Any:
        return self.cells[self.codes[row]]

    def first_row(self, code: int) -> int:
        return int(np.argmax(self.codes == code))

    @property
    def has_empty(self) -> bool:
        return "" in self.cells

    @property
    def whole(self) -> bool:
        """Whether it holds integers that were given as numbers."""
        return not self.trimmed and any(map(is_whole, self.cells))

    @property
    def textual(self) -> bool:
        """Whether it holds what a program gave as text, and so did not mean as numbers."""
        return not self.trimmed and all(isinstance(cell, str) for cell in self.cells)

    @property
    def rounded(self) -> bool:
        """Whether it holds floats too large to tell one integer from the next."""
        return False

    def first_missing(self) -> int | None:
        """The first row whose cell cannot be an argument."""
        if self.trimmed or set(map(type, self.cells)) <= {str, int}:
            return None
        codes = (code for code, cell in enumerate(self.cells) if not is_constant(cell))
        return next(map(self.first_row, codes), None)

    def texts(self) -> Sequence[str]:
        """The distinct cells as constants."""
        if self.trimmed:
            return self.cells
        return [str(cell) if type(cell) is int else constant_text(cell) for cell in self.cells]

    @cached_property
    def numbers(self) -> Floats:
        """Each row as a number, NaN where it is not one."""
        if self.trimmed and "_" not in "".join(self.cells):
            try:
                return np.fromiter(map(float, self.cells), float, len(self.cells))[self.codes]
            except ValueError:
                pass
        return np.array([parse_value(cell, self.decimal) for cell in self.cells], float)[self.codes]


class LazyColumn(Column, ABC):
    """A column whose distinct cells are found only when asked for, as values seldom need them."""

    @abstractmethod
    def _find_distinct(self) -> tuple[Sequence[Any], Ids]:
        """The cells and the codes."""

    @cached_property
    def _distinct(self) -> tuple[Sequence[Any], Ids]:
        return self._find_distinct()

    @property
    def cells(self) -> Sequence[Any]:  # type: ignore[override]
        return self._distinct[0]

    @property
    def codes(self) -> Ids:  # type: ignore[override]
        return self._distinct[1]


class NumberColumn(LazyColumn):
    """An array of numbers."""

    trimmed, decimal, textual = False, ".", False

    def __init__(self, array: NDArray[Any]) -> None:
        self._array = array

    def __len__(self) -> int:
        return len(self._array)

    def cell(self, row: int) -> Any:
        return self._array[row].item()

    @property
    def rounded(self) -> bool:
        return self._array.dtype.kind == "f" and bool(np.spacing(abs(self._array).max()) > 1)

    def _find_distinct(self) -> tuple[Sequence[Any], Ids]:
        array = self._array
        if array.dtype.kind != "f":
            codes, first = factorize(array)
            return array[first].tolist(), codes
        codes, first = factorize(array.astype(float).view(np.uint64))
        return list(array[first]), codes

    @cached_property
    def numbers(self) -> Floats:
        return self._array.astype(float)


def column_of(cells: Sequence[Any] | NDArray[Any]) -> Column:
    """A column that holds its own copy of some cells."""
    if isinstance(cells, np.ndarray):
        if cells.dtype.kind in "biuf":
            return NumberColumn(np.array(cells))
        cells = list(cells) if cells.dtype.kind in "mM" else cells.tolist()
    kinds = set(map(type, cells))
    if kinds in ({float}, {np.float64}):
        return NumberColumn(np.array(cells, float))
    # True equals 1, and a list has no hash: other kinds of cell are kept one a row.
    if kinds <= {str, int, float, np.str_, np.int64, np.float64}:
        code_of = {cell: code for code, cell in enumerate(dict.fromkeys(cells))}
        codes = np.fromiter(map(code_of.__getitem__, cells), np.int32, len(cells))
        return Column(list(code_of), codes)
    return Column(list(cells), np.arange(len(cells), dtype=np.int32))


class Header(IntEnum):
    """How surely a table's first row names the columns."""

    NO = 0
    UNLIKELY = 1
    POSSIBLE = 2
    LIKELY = 3
    CERTAIN = 4


class Source(Protocol):
    """Data that can be read again, once its predicate's arity is known."""

    def arities(self) -> Sequence[int]:
        """The arities that it may have, likeliest first; none if it is empty."""

    def sheet(self, arity: int, numeric: Sequence[bool]) -> "Sheet":
        """Its cells, for a predicate of this arity whose marked arguments are numbers."""


@dataclass(frozen=True, eq=False)
class Sheet:
    """Columns of equal length, and where they came from.

    ``lines`` gives each row's line in a file. ``valued`` says whether the last column holds
    values, if the source tells. If only some rows have that column, ``short_row`` is the first
    without it and ``long_row`` the first with it. ``doubts`` are warnings, to be issued if the
    rows are accepted.
    """

    name: str
    columns: Sequence[Column]
    lines: Sequence[int] | None = None
    valued: bool | None = None
    short_row: int | None = None
    long_row: int = 0
    doubts: tuple[str, ...] = ()
    header: Header = Header.NO

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def place(self, row: int) -> str:
        return f"{self.name}:{self.lines[row]}" if self.lines else f"{self.name}, row {row + 1}"

    def error(self, row: int, problem: str) -> RowError:
        return row_error(self.place(row), row, problem)

    def sheet(self, arity: int, numeric: Sequence[bool]) -> "Sheet":
        return self

    def arities(self) -> Sequence[int]:
        width = len(self.columns)
        if not len(self):
            return ()
        if width == 1 or self.valued is False:
            return (width,)
        if self.valued:
            return (width - 1,)
        last = self.columns[-1]
        values = last.numbers
        known = values[~np.isnan(values)]
        if isinstance(last, NumberColumn) and len(known) < len(values):
            return (width - 1,)
        if last.textual or not len(known) or (last.trimmed and len(known) * 2 < len(values)):
            return (width, width - 1)
        # Fractions are values unless a declaration says otherwise, so a bad one is caught now.
        if (known != np.rint(known)).any():
            return (width - 1,)
        first = last.cell(0)
        counted = first.isdigit() if isinstance(first, str) else isinstance(first, int)
        if (counted and not isinstance(first, bool)) or known.min() < 0 or known.max() > 1:
            return (width, width - 1)
        return (width - 1, width)
