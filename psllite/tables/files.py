"""A path or an open file: text, a workbook, JSON Lines or Parquet, packed by gzip or not."""

import gzip
import io
import json
import os
import re
import zipfile
import zlib
from pathlib import Path
from typing import Any

from psllite._util.diagnostics import warn
from psllite._util.extras import import_extra
from psllite._util.spelling import did_you_mean
from psllite._util.text import MAX_FILE_BYTES, decode, read_bytes, read_stream
from psllite.errors import DataError, LimitError, Location, OptionError, PSLError
from psllite.tables import frames
from psllite.tables.cells import constant_text, is_collection
from psllite.tables.grid import Grid, Row, filled
from psllite.tables.objects import table_of_rows
from psllite.tables.options import TABLE_SUFFIXES, ReadingOptions
from psllite.tables.table import MAX_ROWS, Table, check_size
from psllite.tables.text import Text

_JSON_START = re.compile(r'\s*(\{\s*"|\[\s*["\[{])')
_SPACE = re.compile(r"\s*")


def read_file(file: Any, name: str, options: ReadingOptions) -> Text | Grid | Table:
    """``name`` stands in messages for a file that has none of its own."""
    encoding, path = options.get("encoding"), None
    if isinstance(file, str | os.PathLike):
        name, path, content = str(file), Path(file), read_bytes(file, limit=MAX_FILE_BYTES)
    else:
        name = file.name if isinstance(getattr(file, "name", None), str) else name
        content, decoded = _contents(file, name)
        encoding = "utf-8" if decoded else encoding
    if content.startswith(b"\x1f\x8b"):
        path, content = None, _contents(gzip.GzipFile(fileobj=io.BytesIO(content)), name)[0]
    suffix = Path(name.lower().removesuffix(".gz")).suffix
    # PAR1 is also a gene, but no text holds a zero byte.
    if suffix == ".parquet" or (content[:4] == content[-4:] == b"PAR1" and b"\0" in content):
        return frames.read_parquet(path or content, name)
    if content.startswith(b"PK\x03\x04"):
        return _worksheet(content, name, options)
    if options.get("sheet") is not None:
        raise OptionError(f"{name}: the option sheet is only for workbooks")
    text = decode(content, name, encoding, compose=False)
    if text.startswith("```") and (body := text.rstrip()).endswith("\n```"):
        text = body[body.index("\n") : -3]  # Copied with its code fence.
    unnamed = not isinstance(file, str | os.PathLike) and suffix not in TABLE_SUFFIXES
    if suffix in (".jsonl", ".ndjson", ".json") or (unnamed and _JSON_START.match(text)):
        return _json_lines(text, name)
    return Text(name, text, options)


def _contents(file: Any, name: str) -> tuple[bytes, bool]:
    try:
        return read_stream(file, name, MAX_FILE_BYTES)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise DataError(f"{name} is a damaged gzip file ({error})") from None
    except (OSError, ValueError) as error:
        raise DataError(f"cannot read {name}: {error}") from None


def _json_lines(text: str, name: str) -> Table:
    """A row is an object, a list or a bare constant. One list of all the rows will do too."""
    decoder, rows, lines, line, previous = json.JSONDecoder(), [], [], 1, 0
    end = 0
    while (start := _SPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        line, previous = line + text.count("\n", previous, start), start
        try:
            row, end = decoder.raw_decode(text, start)
        except RecursionError:
            raise LimitError("this JSON is nested too deeply", Location(name, line)) from None
        except ValueError as error:
            place = Location(name, getattr(error, "lineno", line))
            raise DataError(f"this is not JSON: {getattr(error, 'msg', error)}", place) from None
        rows.append(row)
        lines.append(line)
    only = rows[0] if len(rows) == 1 and isinstance(rows[0], list) else None
    if only is not None and (name.lower().endswith(".json") or all(map(is_collection, only))):
        return table_of_rows(only, name)
    return table_of_rows(rows, name, lines)


def _worksheet(content: bytes, name: str, options: ReadingOptions) -> Grid:
    sheets, wanted = _sheets(content, name, options.get("sheet")), options.get("sheet")
    if wanted is not None and wanted not in sheets:
        raise OptionError(
            f"{name} has no sheet {wanted!r}; its sheets are {', '.join(sheets)}"
            + did_you_mean(str(wanted), sheets)
        )
    sizes = {title: sum(len(row.cells) for row in rows) for title, rows in sheets.items() if rows}
    title = wanted or max(sizes, key=sizes.__getitem__, default="")
    if len(sizes) > 1:
        message = f"of its {len(sizes)} sheets, the largest, {title!r}, is read"
        warn("several-sheets", f"{message}; the option sheet says which", Location(name))
    rows = [row for row in sheets.get(title, ()) if row.line > (options.get("skip_rows") or 0)]
    return Grid(name, options, rows)


def _sheets(content: bytes, name: str, wanted: str | None) -> dict[str, list[Row]]:
    """The rows of the wanted sheet, or of all visible ones, as they would be saved as CSV."""
    try:
        members = zipfile.ZipFile(io.BytesIO(content)).infolist()
        if not any(member.filename.startswith("xl/") for member in members):
            raise ValueError("it is another kind of zip archive; unpack it, or save it as .xlsx")
        if sum(member.file_size for member in members) > MAX_FILE_BYTES:
            raise LimitError(f"{name} unpacks to more than the limit of {MAX_FILE_BYTES:,} bytes")
        openpyxl = import_extra("openpyxl", "excel", "reading a workbook")
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        sheets, cells = {sheet.title: list[Row]() for sheet in book.worksheets}, 0
        for sheet in book.worksheets:
            if sheet.title == wanted or (wanted is None and sheet.sheet_state == "visible"):
                sheet.reset_dimensions()  # Some programs state them wrongly.
                for line, row in enumerate(sheet.iter_rows(values_only=True), 1):
                    if (cells := cells + len(row) + 1) > MAX_ROWS:
                        raise LimitError(f"{name}: a workbook may have {MAX_ROWS:,} cells")
                    texts = ["" if cell is None else constant_text(cell) for cell in row]
                    sheets[sheet.title] += filled([(line, texts)])
                check_size(name, 0, max((len(row.cells) for row in sheets[sheet.title]), default=0))
        return sheets
    except PSLError:
        raise
    except Exception as error:  # openpyxl passes on whatever its parsers raise.
        raise DataError(f"{name} cannot be read as a workbook: {error}") from None
