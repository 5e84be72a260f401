"""A column of cells, held so that work in Python is done once a distinct cell."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from psllite._util.arrays import Floats, Ids, Indices
from psllite._util.distinct import factorize
from psllite.tables.cells import constant_text, is_blank, is_constant, is_whole, parse_value

# Below this many rows, NumPy's calls cost more than they save.
_FEW_ROWS = 64


class Column:
    """Row i holds ``cells[codes[i]]``.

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

    @cached_property
    def _kinds(self) -> set[type]:
        return set(map(type, self.cells))

    @property
    def blank(self) -> bool:
        """Whether no row has anything in it."""
        return is_blank(self.cell(0)) and all(map(is_blank, self.cells))

    @property
    def integers(self) -> Indices | None:
        """The rows as one array, if they are many and were given as integers of up to 18 digits."""
        return None

    @property
    def whole(self) -> bool:
        """Whether it holds integers that were given as numbers."""
        return not (self.trimmed or self.textual) and any(map(is_whole, self.cells))

    @property
    def textual(self) -> bool:
        """Whether it holds what a program gave as text, and so did not mean as numbers."""
        return not self.trimmed and all(issubclass(kind, str) for kind in self._kinds)

    @property
    def rounded(self) -> bool:
        """Whether it holds floats too large to tell one integer from the next."""
        return False

    @property
    def has_fractions(self) -> bool:
        return bool((self.numbers % 1 > 0).any())

    def first_missing(self) -> int | None:
        """The first row whose cell cannot be an argument."""
        if self.trimmed or self._kinds <= {str, int}:
            return None
        codes = (code for code, cell in enumerate(self.cells) if not is_constant(cell))
        return next(map(self.first_row, codes), None)

    def texts(self) -> Sequence[str]:
        """The distinct cells as constants."""
        if self.trimmed:
            return self.cells
        if self._kinds == {str} and all(map(str.isascii, self.cells)):
            return list(map(str.strip, self.cells))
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


class NumberColumn(Column):
    """An array of numbers. Its distinct cells are found only if asked for, as values seldom are."""

    trimmed, decimal, textual = False, ".", False

    def __init__(self, array: NDArray[Any]) -> None:
        self._array = array

    def __len__(self) -> int:
        return len(self._array)

    def cell(self, row: int) -> Any:
        return self._array[row].item()

    @property
    def integral(self) -> bool:
        """Whether its type admits only integers."""
        return self._array.dtype.kind in "iu"

    @cached_property
    def integers(self) -> Indices | None:
        array = self._array
        if len(array) < _FEW_ROWS or array.dtype.kind == "b":
            return None
        if not -(10**18) < array.min().item() <= array.max().item() < 10**18:
            return None
        integers = array.astype(np.int64, copy=False)
        return integers if array.dtype.kind != "f" or (integers == array).all() else None

    @property
    def whole(self) -> bool:
        return self.integers is not None or super().whole

    @property
    def rounded(self) -> bool:
        return self._array.dtype.kind == "f" and bool(np.spacing(abs(self._array).max()) > 1)

    @property
    def cells(self) -> Sequence[Any]:  # type: ignore[override]
        return self._distinct[0]

    @property
    def codes(self) -> Ids:  # type: ignore[override]
        return self._distinct[1]

    @cached_property
    def _distinct(self) -> tuple[Sequence[Any], Ids]:
        array = self._array
        if array.dtype.kind != "f":
            codes, first = factorize(array)
            return array[first].tolist(), codes
        codes, first = factorize(array.astype(float).view(np.uint64))
        return list(array[first]), codes

    @cached_property
    def numbers(self) -> Floats:
        return self._array.astype(float)


def text_column(cells: Sequence[str], decimal: str | None) -> Column:
    """A column of the fields of a file."""
    code_of: dict[str, int] = {}
    codes = np.array([code_of.setdefault(cell, len(code_of)) for cell in cells], np.int32)
    return Column([cell.strip() for cell in code_of], codes, trimmed=True, decimal=decimal)


def column_of(cells: Sequence[Any] | NDArray[Any]) -> Column:
    """A column that holds its own copy of some cells."""
    if isinstance(cells, np.ndarray):
        if hasattr(cells, "mask") and np.any(cells.mask):  # A masked cell is missing.
            cells = cells.tolist()
        elif cells.dtype.kind in "biuf":
            return NumberColumn(np.array(cells))
        else:
            cells = list(np.asarray(cells)) if cells.dtype.kind in "mM" else cells.tolist()
    kinds = set(map(type, cells))
    if kinds in ({float}, {np.float64}):
        return NumberColumn(np.array(cells, float))
    if kinds in ({int}, {np.int64}) and len(cells) >= _FEW_ROWS:
        with suppress(OverflowError):
            return NumberColumn(np.array(cells, np.int64))
    # True equals 1, and a list has no hash: other kinds of cell are kept one a row.
    if kinds <= {str, int, float, np.str_, np.int64, np.float64}:
        code_of = {cell: code for code, cell in enumerate(dict.fromkeys(cells))}
        codes = np.fromiter(map(code_of.__getitem__, cells), np.int32, len(cells))
        return Column(list(code_of), codes)
    return Column(list(cells), np.arange(len(cells), dtype=np.int32))
