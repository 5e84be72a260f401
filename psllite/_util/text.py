"""Reading text as people save it: any common encoding, any line ending."""

import codecs
import os
import re
import unicodedata
from pathlib import Path

from psllite._util.paths import as_path, similar_file
from psllite.errors import DataError, LimitError, OptionError

MAX_FILE_BYTES = 2**30

_PIECE = 2**24
# UTF-32's little-endian mark begins with UTF-16's, so it is tried first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_NOT_TEXT = {
    b"PK\x03\x04": "a workbook or a zip archive; save the table as CSV",
    b"\xd0\xcf\x11\xe0": "an Office document; save the table as CSV",
    b"\x1f\x8b": "compressed with gzip; unpack it first",
}


def read_bytes(path: str | os.PathLike[str], *, limit: int = MAX_FILE_BYTES) -> bytes:
    """A whole file, refused at once if it holds more than ``limit`` bytes."""
    try:
        with as_path(path).open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            pieces: list[bytes] = []
            total = 0
            # A pipe reports no size, so the bytes are counted too.
            while max(size, total) <= limit and (piece := file.read(size + 1 if size else _PIECE)):
                pieces.append(piece)
                total += len(piece)
    except FileNotFoundError:
        raise DataError(f"{path}: no such file{similar_file(Path(path))}") from None
    except (OSError, ValueError) as error:
        raise DataError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from error
    if max(size, total) > limit:
        raise LimitError(f"{path} is larger than the limit of {limit:,} bytes for one such file")
    return b"".join(pieces)


def read_text(
    path: str | os.PathLike[str],
    *,
    encoding: str | None = None,
    limit: int = MAX_FILE_BYTES,
    compose: bool = True,
) -> str:
    """A file's text with ``\\n`` line ends, composed accents and no byte order mark.

    Without ``encoding``, it is UTF-8, UTF-16, UTF-32 or, failing those, Windows-1252.
    ``compose=False`` leaves accents as written, for a text that character offsets point into.
    """
    return decode(read_bytes(path, limit=limit), str(path), encoding, compose=compose)


def decode(data: bytes, source: str, encoding: str | None = None, *, compose: bool = True) -> str:
    """The text of a file's bytes, as `read_text` gives it."""
    for signature, kind in _NOT_TEXT.items():
        if data.startswith(signature):
            raise DataError(f"{source} is not text: it is {kind}")
    chosen = encoding or _encoding_of(data)
    try:
        text = data.decode(chosen)
    except (LookupError, TypeError):
        raise OptionError(f"unknown encoding {encoding!r}") from None
    except UnicodeError as error:
        line = data[: getattr(error, "start", 0)].decode(chosen, "replace").count("\n") + 1
        raise DataError(
            f"{source}:{line}: this is not {chosen} text; save the file as UTF-8, "
            "or name its encoding with the option encoding"
        ) from None
    if "\0" in text:
        raise DataError(f"{source} is not text, or is damaged: it holds a zero byte")
    text = text.removesuffix("\x1a")  # Windows' copy command ends joined files with it.
    if "\r" in text:
        # Python's csv module writes \r\r\n on Windows, unless it is told not to.
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    if text.isascii():
        return text
    # Files that were joined end to end have a mark at the start of each part.
    text = text.lstrip("\ufeff").replace("\n\ufeff", "\n")
    return unicodedata.normalize("NFC", text) if compose else text


def _encoding_of(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    start = data[:4096]
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) * 8 > len(start) and min(even, odd) * 4 < max(even, odd):
        return "utf-16-be" if even > odd else "utf-16-le"
    if data.isascii():
        return "utf-8"
    try:
        data.decode()
    except UnicodeDecodeError:
        # UTF-8 with a few bad bytes must be refused: as Windows-1252 its accents are garbled.
        rest = data.decode(errors="replace")
        good = len(re.findall("[^\0-\x7f\ufffd]", rest))
        return "utf-8" if good * 2 >= rest.count("\ufffd") else "windows-1252"
    return "utf-8"
