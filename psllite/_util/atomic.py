"""Writing a file so that a crash or a full disk leaves the old one whole."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from psllite._util.paths import as_path
from psllite.errors import DataError

_WINDOWS = os.name == "nt"
# Windows takes these for devices, whatever the extension. A bare NUL is meant as one.
_RESERVED = re.compile(r"(CON|PRN|AUX|COM[1-9]|LPT[1-9])(\..*)?|NUL\..*", re.IGNORECASE)


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give an unused path beside ``path``; what is written there replaces it on success.

    Missing folders are made. A failure of the file system is raised as `DataError`.
    """
    try:
        given = as_path(path)
        if _WINDOWS and _RESERVED.fullmatch(given.name):
            raise DataError(f"cannot write {path}: Windows keeps this name for a device")
        if given.is_dir():
            raise DataError(f"cannot write {path}: it is a folder")
        if given.exists() and not given.is_file():
            yield given  # A pipe or a device can be written to, but must not be replaced.
            return
        target = Path(os.path.realpath(given))
        if blocking := next(filter(Path.is_file, target.parents), None):
            raise DataError(f"cannot write {path}: {blocking.name} is a file, not a folder")
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{target.stem[:40]}.{os.urandom(6).hex()}{target.suffix[:16]}")
        try:
            yield draft
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            with suppress(OSError):
                draft.chmod(stat.S_IMODE(target.stat().st_mode))
            draft.replace(target)
        finally:
            with suppress(OSError):
                draft.unlink()
    except OSError as error:
        raise DataError(f"cannot write {path}: {error.strerror or error}") from error


@contextmanager
def write_atomically(path: str | os.PathLike[str], mode: str = "w") -> Iterator[IO[Any]]:
    """Open a file that replaces ``path`` on success: UTF-8 text (``"w"``) or bytes (``"wb"``)."""
    encoding, newline = (None, None) if "b" in mode else ("utf-8", "\n")
    with replacing(path) as draft, draft.open(mode, encoding=encoding, newline=newline) as file:
        yield file
