"""The options of reading a table."""

from collections.abc import Sequence
from functools import partial
from pathlib import PurePath
from typing import TypedDict

from psllite._util.checks import check_choice, check_count
from psllite._util.spelling import did_you_mean
from psllite.errors import OptionError
from psllite.tables.cells import is_collection

TABLE_SUFFIXES = (".txt", ".tsv", ".tab", ".csv", ".jsonl", ".ndjson", ".parquet", ".xlsx")
TEXT_OPTIONS = ("separator", "header", "skip_rows", "decimal", "encoding", "quoted")

_SEPARATOR_NAMES = {
    "tab": "\t",
    "\\t": "\t",
    "comma": ",",
    "semicolon": ";",
    "pipe": "|",
    "space": " ",
}


class ReadingOptions(TypedDict, total=False):
    """How to read a table. What is left out, or None, is worked out from the data.

    For text files: ``separator`` (one character), ``header`` (whether a row names the columns),
    ``skip_rows`` (lines to pass over first), ``decimal`` (``"."`` or ``","``), ``encoding``, and
    ``quoted`` (whether double quotes wrap cells, and are not part of them).
    For workbooks: ``sheet`` (its name), ``header``, ``skip_rows`` and ``decimal``.
    For any table: ``columns`` (the names or positions from 0 to read, in order) and ``value``
    (the column, or a graph's edge attribute, that holds the values).
    """

    separator: str | None
    header: bool | None
    skip_rows: int | None
    decimal: str | None
    encoding: str | None
    quoted: bool | None
    sheet: str | None
    columns: Sequence[str | int] | None
    value: str | int | None


def suffix_of(name: object) -> str:
    """A file's extension in lower case, under any ``.gz``."""
    return PurePath(str(name).lower().removesuffix(".gz")).suffix


def picks_by_name(options: ReadingOptions) -> bool:
    picked = [*(options.get("columns") or ()), options.get("value")]
    return any(isinstance(column, str) for column in picked)


def name_of(separator: str) -> str:
    """A separator as the option takes it."""
    names = (name for name, character in _SEPARATOR_NAMES.items() if character == separator)
    return next(names, repr(separator))


def checked(options: ReadingOptions) -> ReadingOptions:
    """The options, with a separator that was named in words made a character."""
    for name in options:
        check_choice("reading option", name, ReadingOptions.__annotations__)
    options = options.copy()
    if (separator := options.get("separator")) is not None:
        separator = options["separator"] = _SEPARATOR_NAMES.get(str(separator), str(separator))
        if len(separator) != 1 or separator in '\n\r"':
            raise OptionError(
                "separator must be one character, or tab, comma, semicolon, pipe or space, "
                f"not {separator!r}{did_you_mean(separator, _SEPARATOR_NAMES)}"
            )
    for name in ("header", "quoted"):
        if (flag := options.get(name)) is not None and not isinstance(flag, bool):
            raise OptionError(f"{name} must be True or False, not {flag!r}")
    check_count("skip_rows", options.get("skip_rows") or 0, least=0)
    if (decimal := options.get("decimal")) not in (None, ".", ","):
        raise OptionError(f"decimal must be '.' or ',', not {decimal!r}")
    if not isinstance(options.get("sheet"), str | None):
        raise OptionError(f"sheet must be the name of a sheet, not {options['sheet']!r}")
    if (columns := options.get("columns")) is not None:
        if not is_collection(columns):
            raise OptionError("columns must be a list of names or positions")
        options["columns"] = list(columns)
    return options


def chosen_columns(
    source: str, names: Sequence[object], width: int, options: ReadingOptions
) -> list[int]:
    """The positions that ``columns`` and ``value`` pick from a table, the value last."""
    position = partial(position_of, source, names, width)
    columns, value = options.get("columns"), options.get("value")
    chosen = list(range(width)) if columns is None else list(map(position, columns))
    if value is not None:
        chosen = [*(other for other in chosen if other != position(value)), position(value)]
    if len(chosen) <= (value is not None):
        raise OptionError(f"{source}: no column is left for the arguments")
    return chosen


def position_of(source: str, names: Sequence[object], width: int, column: object) -> int:
    if column in names:
        return list(names).index(column)
    keys = list(map(folded, names))
    if isinstance(column, str) and keys.count(folded(column)) == 1:
        return keys.index(folded(column))
    if isinstance(column, int) and -width <= column < width:
        return column % width
    known = f"its columns are {', '.join(map(str, names))}" if names else f"it has {width}"
    raise OptionError(f"{source} has no column {column!r}; {known}")


def folded(name: object) -> str:
    """A column's name, whatever its letter case and whatever joins its words."""
    return "".join(filter(str.isalnum, str(name).casefold()))
