"""A sheet of a workbook, with its cells as the spreadsheet shows them."""

import io
import re
import zipfile
from collections.abc import Iterator
from itertools import repeat
from typing import Any

from psllite._util.extras import import_extra
from psllite._util.spelling import did_you_mean
from psllite._util.text import MAX_FILE_BYTES
from psllite.errors import DataError, LimitError, Location, OptionError, PSLError
from psllite.tables.cells import constant_text, decimal_mark, excerpt, is_whole
from psllite.tables.grid import Grid, Row, filled
from psllite.tables.options import ReadingOptions
from psllite.tables.table import MAX_ROWS, check_size

_FORMULA = re.compile(rb"<(\w+:)?f[ >/]")
_TO_CALCULATE = re.compile(rb'fullCalcOnLoad="(1|true)"')
# The formats of codes, such as 00000 or "ID-"000: places for digits, and text between them.
_CODE_PART = re.compile(r'0|"([^"]*)"|\\(.)|([- ()])')
_CODE_FORMAT = re.compile(rf"(?=.*00)(?:{_CODE_PART.pattern})*0")


def read_sheet(content: bytes, name: str, options: ReadingOptions) -> Grid:
    """The sheet that the options name, or else the only visible one that holds something."""
    try:
        rows = _Workbook(content, name).rows(options.get("sheet"))
    except PSLError:
        raise
    except Exception as error:  # openpyxl passes on whatever its parsers raise.
        raise DataError(f"{name} cannot be read as a workbook: {error}") from None
    rows = [row for row in rows if row.line > (options.get("skip_rows") or 0)]
    _keep_fractions(rows, options.get("decimal"))
    return Grid(name, options, rows)


class _Thousandths(str):
    """A stored number such as 1.234, whose text could pass for one with a mark of thousands."""


def _keep_fractions(rows: list[Row], decimal: str | None) -> None:
    """Where typed numbers have decimal commas, spell a stored 1.234 as 1.2340."""
    places = {at for _, row in rows for at, cell in enumerate(row) if type(cell) is _Thousandths}
    for at in places:
        column = [row for _, row in rows if at < len(row)]
        if (decimal or decimal_mark(row[at] for row in column)) == ",":
            for row in column:
                if type(row[at]) is _Thousandths:
                    row[at] += "0"


class _Workbook:
    def __init__(self, content: bytes, name: str) -> None:
        self._content, self._name = content, name
        archive = zipfile.ZipFile(io.BytesIO(content))
        parts = [part for part in archive.namelist() if part.startswith("xl/")]
        if not parts:
            raise ValueError("it is another kind of zip archive; unpack it, or save it as .xlsx")
        if sum(member.file_size for member in archive.infolist()) > MAX_FILE_BYTES:
            raise LimitError(f"{name} unpacks to more than the limit of {MAX_FILE_BYTES:,} bytes")
        self._results = self._opened(data_only=True)
        sheets = (archive.read(part) for part in parts if "sheet" in part)
        # openpyxl gives a cell's formula or its result, so seeing both takes a second reading.
        has_formulas = any(map(_FORMULA.search, sheets))
        self._formulas = self._opened(data_only=False) if has_formulas else None
        self._never_calculated = any(
            _TO_CALCULATE.search(archive.read(part)) for part in parts if "workbook" in part
        )

    def _opened(self, data_only: bool) -> Any:
        openpyxl = import_extra("openpyxl", "excel", "reading a workbook")
        book = openpyxl.load_workbook(
            io.BytesIO(self._content), read_only=True, data_only=data_only
        )
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # Some programs state them wrongly.
        return book

    def rows(self, wanted: str | None) -> list[Row]:
        sheets = self._results.worksheets
        if wanted is None:
            visible = [sheet.title for sheet in sheets if sheet.sheet_state == "visible"]
            titles = [title for title in visible if any(filled(self._texts(title)))]
            if len(titles) > 1:
                raise DataError(
                    f"it has the sheets {', '.join(titles)}; say which with the option sheet",
                    Location(self._name),
                )
            return list(filled(self._texts(titles[0]))) if titles else []
        titles = [sheet.title for sheet in sheets]
        if wanted not in titles:
            raise OptionError(
                f"{self._name} has no sheet {wanted!r}; its sheets are {', '.join(titles)}"
                + did_you_mean(wanted, titles)
            )
        return list(filled(self._texts(wanted)))

    def _texts(self, title: str) -> Iterator[tuple[int, list[str]]]:
        sources = self._formulas[title].iter_rows() if self._formulas else repeat(())
        rows, count = zip(self._results[title].iter_rows(), sources, strict=False), 0
        for line, (cells, as_typed) in enumerate(rows, 1):
            if (count := count + len(cells) + 1) > MAX_ROWS:
                raise LimitError(f"{self._name}: a workbook may have {MAX_ROWS:,} cells")
            for cell, typed in zip(cells, as_typed, strict=False):
                if typed.data_type == "f" and self._lacks_result(cell):
                    raise DataError(
                        f"the formula in {typed.coordinate}, {excerpt(typed.value)}, was never "
                        "calculated; open the workbook in a spreadsheet, and save it",
                        Location(self._name, line),
                    )
            texts = list(map(_shown, cells))
            if any(texts):
                check_size(self._name, 0, max(at for at, text in enumerate(texts, 1) if text))
            yield line, texts

    def _lacks_result(self, cell: Any) -> bool:
        if cell.value is None:
            return bool(cell.data_type != "str")  # A formula may give the empty text.
        return self._never_calculated and cell.value == 0  # XlsxWriter stores 0 for the result.


def _shown(cell: Any) -> str:
    """A cell's text. A code keeps its zeros, and any other number all its digits."""
    if cell.value is None:
        return ""
    text = constant_text(cell.value)
    if text.isdigit() and is_whole(cell.value) and _CODE_FORMAT.fullmatch(cell.number_format):
        return _as_code(text, cell.number_format)
    if isinstance(cell.value, float) and text[-4:-3] == "." and 1 < abs(cell.value) < 1000:
        return _Thousandths(text)
    return text


def _as_code(digits: str, number_format: str) -> str:
    parts = list(_CODE_PART.finditer(number_format))
    places = sum(part[0] == "0" for part in parts)
    digits = digits.zfill(places)
    # The first place takes the digits for which the format has no room.
    filling = iter([digits[: 1 - places], *digits[1 - places :]])
    return "".join(next(filling) if part[0] == "0" else "".join(part.groups("")) for part in parts)
