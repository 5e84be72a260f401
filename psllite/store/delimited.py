"""A table in a text file."""

from collections.abc import Sequence

from psllite.errors import DataError
from psllite.files.text import decode
from psllite.store import fields
from psllite.store.options import ReadingOptions
from psllite.store.sheet import Sheet


class TextFile:
    def __init__(self, name: str, content: bytes, options: ReadingOptions) -> None:
        lines = decode(content, name, options.get("encoding")).split("\n")
        numbers = [number for number, line in enumerate(lines, 1) if line.strip()]
        data = "".join(lines[number - 1].strip() + "\n" for number in numbers).encode()
        columns = fields.split(data, b"\t", ".") if data else []
        if columns is None:
            raise DataError(f"{name}: the rows differ in their number of columns")
        self._sheet = Sheet(name, columns, numbers)

    def arities(self) -> Sequence[int]:
        return self._sheet.arities()

    def sheet(self, arity: int, numeric: Sequence[bool]) -> Sheet:
        return self._sheet
