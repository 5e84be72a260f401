"""Machine code on disk. It is run, so it is checked, and never taken from another user."""

import hashlib
import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from psllite._util.atomic import write_atomically
from psllite.errors import PSLError

_DIGEST_BYTES = 32


def read(name: str) -> bytes | None:
    """The cached code, unless it is missing or damaged."""
    for folder in folders(create=False):
        with suppress(OSError):
            stored = (folder / name).read_bytes()
            code = stored[_DIGEST_BYTES:]
            if stored[:_DIGEST_BYTES] == _digest(name, code):
                return code
    return None


def write(name: str, code: bytes) -> bool:
    """Keep the code in the first folder that takes it, and say whether any did."""
    for folder in folders(create=True):
        with suppress(OSError, PSLError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with write_atomically(folder / name, "wb") as file:
                file.write(_digest(name, code) + code)
            return True
    return False


def _digest(name: str, code: bytes) -> bytes:
    return hashlib.sha256(name.encode() + code).digest()


def folders(*, create: bool) -> Iterator[Path]:
    if chosen := os.environ.get("PSLLITE_CACHE"):
        yield Path(chosen)
        return
    named = os.environ.get("LOCALAPPDATA" if os.name == "nt" else "XDG_CACHE_HOME", "")
    # For a user with no home, "~" stays as it is, and would mean a folder in the current one.
    for base in (Path(named), Path(os.path.expanduser("~/.cache"))):  # noqa: PTH111 (never raises)
        if base.is_absolute():
            yield base / "psllite"
            break
    if private := _private_folder(create):
        yield private


def _private_folder(create: bool) -> Path | None:
    """A folder among the temporary files, for containers and clusters with a read-only home."""
    import tempfile

    user = os.getuid() if hasattr(os, "getuid") else None  # on Windows, each user has their own
    with suppress(OSError):
        folder = Path(tempfile.gettempdir(), "psllite" if user is None else f"psllite-{user}")
        if create:
            folder.mkdir(mode=0o700, exist_ok=True)
        found = folder.lstat()
        own = user is None or (found.st_uid == user and not found.st_mode & 0o077)
        if own and stat.S_ISDIR(found.st_mode):
            return folder
    return None
