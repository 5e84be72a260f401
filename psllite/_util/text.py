"""Reading text as people save it: any common encoding, any line ending."""

import os
import unicodedata
from pathlib import Path
from typing import IO, Any

from psllite._util.diagnostics import warn
from psllite._util.inputs import note_guessed, note_read
from psllite._util.paths import as_path, missing_file
from psllite.errors import DataError, LimitError, Location, OptionError

MAX_FILE_BYTES = 2**30

_PIECE = 2**24
_ADVICE = "save the file as UTF-8, or name its encoding with the option encoding"


def read_bytes(path: str | os.PathLike[str], *, limit: int = MAX_FILE_BYTES) -> bytes:
    """A whole file, refused at once if it holds more than ``limit`` bytes."""
    try:
        with as_path(path).open("rb") as file:
            note_read(path)
            size = os.fstat(file.fileno()).st_size
            if size > limit:
                raise _too_large(path, limit)
            return read_stream(file, path, limit, size + 1 if size else _PIECE)[0]
    except FileNotFoundError:
        raise missing_file(Path(path)) from None
    except (OSError, ValueError) as error:
        raise DataError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from error


def read_stream(file: IO[Any], name: object, limit: int, step: int = _PIECE) -> tuple[bytes, bool]:
    """The rest of an open file, and whether it was text, which is given as UTF-8."""
    pieces, total, decoded = [], 0, False
    while piece := file.read(step):
        decoded = isinstance(piece, str)
        pieces.append(piece.encode() if decoded else piece)
        if (total := total + len(pieces[-1])) > limit:
            raise _too_large(name, limit)
    return b"".join(pieces), decoded


def _too_large(name: object, limit: int) -> LimitError:
    return LimitError(f"{name} is larger than the limit of {limit:,} bytes for one such file")


def read_text(
    path: str | os.PathLike[str],
    *,
    encoding: str | None = None,
    limit: int = MAX_FILE_BYTES,
    compose: bool = True,
) -> str:
    """A file's text with ``\\n`` line ends, composed accents and no byte order mark.

    Without ``encoding``, it is UTF-8 or else chardet's guess, which a warning names.
    ``compose=False`` leaves accents as written, for a text that character offsets point into.
    """
    return decode(read_bytes(path, limit=limit), str(path), encoding, compose=compose)


def decode(data: bytes, source: str, encoding: str | None = None, *, compose: bool = True) -> str:
    """The text of a file's bytes, as `read_text` gives it."""
    chosen = encoding or _encoding_of(data, source)
    try:
        text = data.decode(chosen)
    except (LookupError, TypeError):
        raise OptionError(f"unknown encoding {encoding!r}") from None
    except UnicodeError as error:
        before = data[: getattr(error, "start", 0)].decode(chosen, "replace")
        lines = before.replace("\r\n", "\n").replace("\r", "\n").split("\n")
        raise DataError(
            f"this is not {chosen} text, after {lines[-1][-30:]!r}; retype what follows, {_ADVICE}",
            Location(source, len(lines), len(lines[-1]) + 1),
        ) from None
    if "\0" in text:
        raise DataError(f"{source} is not text, or is damaged: it holds a zero byte")
    if not (encoding or text.isascii() or chosen.lower().startswith("utf")):
        note_guessed(source)
        at = next(at for at, character in enumerate(text) if not character.isascii())
        sample = text[text.rfind("\n", 0, at) + 1 : at + 20].splitlines()[0]
        warn(
            "assumed-encoding",
            f"this is not Unicode text, so it is read as {chosen}: {sample[-60:]!r}; if that is "
            f"wrong, {_ADVICE}",
            Location(source, text.count("\n", 0, at) + 1),
        )
    text = text.removesuffix("\x1a")  # Windows' copy command ends joined files with it.
    if "\r" in text:
        # Python's csv module writes \r\r\n on Windows, unless it is told not to.
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    if text.isascii():
        return text
    # Files that were joined end to end have a mark at the start of each part.
    text = text.lstrip("\ufeff").replace("\n\ufeff", "\n")
    return unicodedata.normalize("NFC", text) if compose else text


def _encoding_of(data: bytes, source: str) -> str:
    if b"\0" not in data and _is_mostly_utf8(data):
        return "UTF-8"  # Stray bytes are then refused. chardet would garble all else to fit them.
    import chardet

    in_use = chardet.EncodingEra.MODERN_WEB
    rare = ["cp1257"]  # A few French or Spanish words would pass for Baltic.
    found = chardet.detect(data, encoding_era=in_use, exclude_encodings=rare, max_bytes=len(data))
    if found["encoding"] is None:
        raise DataError(
            f"{source} is not text, but {found['mime_type']}; unpack it, save it as text or CSV, "
            "or name its encoding with the option encoding"
        )
    return found["encoding"]


def _is_mostly_utf8(data: bytes) -> bool:
    """Whether its characters beyond ASCII outnumber its stray bytes, or equal them."""
    if data.isascii():
        return True
    readable = len(data.decode(errors="ignore"))
    stray = len(data.decode(errors="replace")) - readable
    return stray == 0 or stray <= readable - len(data.decode("ascii", "ignore"))
