"""How errors about data show the rows that they are about."""

from collections.abc import Sequence

import numpy as np

from psllite._util.display import counted
from psllite.errors import DataError


class RowError(DataError):
    """A mistake in one row. ``row`` counts from 0, for a caller that knows where it came from."""

    row = 0


def row_error(place: str, row: int, problem: str) -> RowError:
    error = RowError(f"{place}: {problem}")
    error.row = row
    return error


def wrong_width(cells: Sequence[object], arity: int) -> str:
    """The message for a row with too few or too many columns."""
    return (
        f"{excerpt(list(cells))} has {counted(len(cells), 'column')}, but arity "
        f"{arity} needs {arity}, or {arity + 1} with a value"
    )


def excerpt(value: object) -> str:
    text = repr(value.item() if isinstance(value, np.generic) else value)
    return text if len(text) <= 100 else f"{text[:100]}..."
