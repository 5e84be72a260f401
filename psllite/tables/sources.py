"""Taking in a source: a program's objects, or a path or an open file of any format.

The readers of all but text are imported where they are used, as most runs need none of them.
"""

import gzip
import io
import os
import re
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from psllite._util.diagnostics import report
from psllite._util.text import MAX_FILE_BYTES, decode, read_bytes, read_stream
from psllite.errors import DataError, OptionError
from psllite.tables.cells import excerpt
from psllite.tables.grid import TAB, Grid
from psllite.tables.layout import table_in
from psllite.tables.options import TABLE_SUFFIXES, TEXT_OPTIONS, ReadingOptions, suffix_of
from psllite.tables.table import Table
from psllite.tables.text import Text

_JSON_START = r'\s*(\{\s*"|\[\s*["\[{])'

Source = Text | Grid | Table


def read(data: Any, name: str, options: ReadingOptions) -> Source:
    """What ``data`` holds now; later changes do not reach it. ``name`` is for messages."""
    if isinstance(data, str | os.PathLike):
        return _in_file(read_bytes(data, limit=MAX_FILE_BYTES), str(data), Path(data), options)
    from psllite.tables.objects import table_of

    if (table := table_of(data, name, options)) is None:
        name = data.name if isinstance(getattr(data, "name", None), str) else name
        content, decoded = _contents(data, name)
        if decoded:
            options = options | {"encoding": "utf-8"}
        return _in_file(content, name, None, options)
    for option in (*TEXT_OPTIONS, "sheet"):
        if options.get(option) is not None:
            raise OptionError(f"{name}: the option {option} is only for text files and workbooks")
    return table


def read_table(data: Any, name: str, options: ReadingOptions) -> Table:
    """A table with named columns, any of whose cells may be missing."""
    return named_table(read(data, name, options), options)


def named_table(source: Source, options: ReadingOptions) -> Table:
    """`read_table`, for what has been read."""
    if isinstance(source, Text):
        separator = source.separators[0]
        if separator == " " and not (options.get("separator") or source.is_from_r):
            separator = TAB
        source = source.cut(separator, separator != TAB or bool(source.quoted_cell))
    if isinstance(source, Grid):
        source.options = {**options, "header": options.get("header") is not False}
        source = replace(table_in(source), separator=source.separator)
        _check_one_header(source)
    for row, cells in (source.uneven or {}).items():
        if len(cells) > source.width:
            raise source.error(row, f"{excerpt(cells)} has more than {source.width} columns")
    for warning in source.warnings:
        report(warning)
    return source


def _check_one_header(table: Table) -> None:
    """Files that were joined end to end repeat it."""
    pairs = list(zip(table.names, table.columns, strict=False))
    if len(pairs) > 1 and all(name in column.cells for name, column in pairs):
        again = np.all([column.codes == column.cells.index(name) for name, column in pairs], axis=0)
        if again.any():
            raise table.error(again.argmax(), "this row repeats the header; delete it")


def _in_file(content: bytes, name: str, path: Path | None, options: ReadingOptions) -> Source:
    """Text, a workbook, JSON Lines or Parquet, packed by gzip or not."""
    suffix = suffix_of(name)
    unnamed = path is None and suffix not in TABLE_SUFFIXES
    if content.startswith(b"\x1f\x8b"):
        path, content = None, _contents(gzip.GzipFile(fileobj=io.BytesIO(content)), name)[0]
    # PAR1 is also a gene, but no text holds a zero byte.
    if suffix == ".parquet" or (content[:4] == content[-4:] == b"PAR1" and b"\0" in content):
        from psllite.tables.frames import read_parquet

        return read_parquet(path or content, name)
    if content.startswith(b"PK\x03\x04"):
        from psllite.tables.workbooks import read_sheet

        return read_sheet(content, name, options)
    if options.get("sheet") is not None:
        raise OptionError(f"{name}: the option sheet is only for workbooks")
    text = decode(content, name, options.get("encoding"), compose=False)
    if text.startswith("```") and (body := text.rstrip()).endswith("\n```"):
        text = body[body.index("\n") : -3]  # Copied with its code fence.
    if suffix in (".jsonl", ".ndjson", ".json") or (unnamed and re.match(_JSON_START, text)):
        from psllite.tables.objects import json_table

        return json_table(text, name)
    return Text(name, text, options)


def _contents(file: Any, name: str) -> tuple[bytes, bool]:
    try:
        return read_stream(file, name, MAX_FILE_BYTES)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise DataError(f"{name} is a damaged gzip file ({error})") from None
    except (OSError, ValueError) as error:
        raise DataError(f"cannot read {name}: {error}") from None
