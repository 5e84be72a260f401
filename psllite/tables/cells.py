"""One cell, as a text and as a number."""

import math
import numbers
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence, Set
from datetime import datetime
from decimal import Decimal
from typing import Any

import numpy as np

ERROR_CELLS = "#N/A #NULL! #DIV/0! #VALUE! #REF! #NAME? #NUM! #SPILL! #CALC!".split()  # noqa: SIM905

_BOOLEANS = {"true": 1.0, "false": 0.0}
_FULL_WIDTH = str.maketrans("．，％－−", ".,%--")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,\s'’])\d{3}(?:\1\d{3})*(?:(?!\1)([.,])\d+)?")


def constant_text(value: object) -> str:
    """The text of a Python value as a constant: 1.0 is ``'1'``, and outer spaces are trimmed."""
    if isinstance(value, str):
        text = str.strip(value)
        return text if text.isascii() else unicodedata.normalize("NFC", text)
    if isinstance(value, bool | np.bool_):
        return str(value)
    if isinstance(value, numbers.Integral):
        return str(int(value))
    if isinstance(value, float | np.floating | Decimal):
        return str(int(value)) if math.isfinite(value) and value == int(value) else str(value)
    if isinstance(value, bytes):
        return constant_text(value.decode(errors="backslashreplace"))
    if isinstance(value, np.datetime64) and "T" in str(value):
        value = value.astype("datetime64[us]").item() if value == value.astype("M8[us]") else value
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")  # Frames and workbooks hold a date so.
    return constant_text(str(value))


def is_whole(value: object) -> bool:
    """Whether a Python value is a whole number, and not a Boolean or text."""
    if isinstance(value, float | np.floating):
        return float(value).is_integer()
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def is_collection(cell: object) -> bool:
    """Whether it holds several cells. A record of a NumPy array does, and text does not."""
    return not isinstance(cell, str | bytes) and isinstance(cell, Iterable | np.void)


def as_row(cells: Any) -> Sequence[Any]:
    """The cells of a row; a bare constant stands for itself alone."""
    if isinstance(cells, tuple | list):
        return cells
    if isinstance(cells, np.ndarray):
        return list(cells.ravel().tolist())
    ordered = is_collection(cells) and not isinstance(cells, Set | Mapping)
    return list(cells) if ordered else (cells,)


def is_constant(cell: object) -> bool:
    """Whether a cell can be an argument: it is not missing, and is not a collection."""
    if isinstance(cell, str | int):
        return True
    if cell is None or is_collection(cell):
        return False
    # pandas' NA refuses to be compared, and NaN and NaT differ from themselves.
    return type(cell).__name__ != "NAType" and bool(cell == cell)


def is_blank(cell: object) -> bool:
    if isinstance(cell, str):
        return not cell.strip()
    return not (is_constant(cell) or is_collection(cell))


def parse_number(text: str) -> float:
    """A decimal number, or NaN if the text is not one."""
    try:
        return math.nan if "_" in text else float(text)
    except ValueError:
        return math.nan


def parse_value(cell: object, decimal: str | None = ".") -> float:
    """A cell as a number, or NaN. With ``decimal=None``, a point and a comma both serve."""
    if isinstance(cell, str):
        text = cell.strip() if cell.isascii() else cell.strip().translate(_FULL_WIDTH)
        text = text if decimal == "." else text.replace(",", ".")
        if text.endswith("%"):
            return parse_number(text[:-1].strip() + "e-2")
        return _BOOLEANS.get(text.lower(), parse_number(text))
    try:
        return float(cell) if isinstance(cell, numbers.Real | np.bool_ | Decimal) else math.nan
    except OverflowError:
        return math.inf


def is_number(cell: str) -> bool:
    return not math.isnan(parse_value(cell.strip('"'), None)) or bool(_GROUPED.fullmatch(cell))


def ungrouped(number: str, decimal: str | None) -> str:
    """A number of any size with no marks of thousands, and a point for its decimal mark.

    `ValueError` if ``decimal`` is needed to tell the two apart.
    """
    number = number.translate(_FULL_WIDTH)
    if grouped := _GROUPED.fullmatch(number):
        mark, alone = grouped[1], not grouped[2] and number.count(grouped[1]) == 1
        if alone and decimal is None and mark == ",":
            raise ValueError(f"the comma of {number} may mark thousands; give the option decimal")
        if mark != (decimal or ("." if alone else None)):
            number = number.replace(mark, "")
    return number if decimal == "." else number.replace(",", ".")


def decimal_mark(numbers: Iterable[str]) -> str | None:
    """The mark that some number shows to be decimal, unless another shows the other to be."""
    cells, shown = "|".join(numbers), []
    for mark, other in (".,", ",."):
        fraction = rf"\d[{mark}](?!\d{{3}}\b)\d|\b0[{mark}]\d"
        if re.search(rf"{fraction}|[{other}]\d{{3}}[{other}]\d{{3}}\b", cells):
            shown.append(mark)
    return shown[0] if len(shown) == 1 else None


def excerpt(value: object) -> str:
    text = repr(value.item() if isinstance(value, np.generic) else value)
    return text if len(text) <= 100 else f"{text[:100]}..."
