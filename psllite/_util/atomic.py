"""Writing a file so that a crash or a full disk leaves the old one whole."""

import os
import re
import stat
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from psllite._util.paths import as_path
from psllite.errors import DataError

_DRAFT = ".psllite-draft"
_WINDOWS = os.name == "nt"
# Windows takes these for devices, whatever the extension. A bare NUL is meant as one.
_RESERVED = re.compile(r"(CON|PRN|AUX|COM[1-9]|LPT[1-9])(\..*)?|NUL\..*", re.IGNORECASE)


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give an unused path beside ``path``; what is written there replaces it on success.

    Missing folders are made. A failure of the file system is raised as `DataError`.
    """
    with _as_data_error(path):
        target = _target(path)
        if target.exists() and not target.is_file():
            yield target  # A pipe or a device can be written to, but must not be replaced.
            return
        draft = target.with_name(f".{target.stem[:40]}.{os.urandom(6).hex()}{target.suffix[:16]}")
        try:
            yield draft
            _finish(draft, target)
            draft.replace(target)
        finally:
            with suppress(OSError):
                draft.unlink()


@contextmanager
def write_atomically(path: str | os.PathLike[str], mode: str = "w") -> Iterator[IO[Any]]:
    """Open a file that replaces ``path`` on success: UTF-8 text (``"w"``) or bytes (``"wb"``)."""
    encoding, newline = (None, None) if "b" in mode else ("utf-8", "\n")
    with replacing(path) as draft, draft.open(mode, encoding=encoding, newline=newline) as file:
        yield file


def write_together(folder: Path, texts: Mapping[str, str]) -> None:
    """Write files by name, so that the folder never shows new ones beside the ones they replace.

    All are written as drafts first. Then the old files step aside, and the drafts take their names.
    """
    with _as_data_error(folder):
        targets = {_target(folder / name): text for name, text in texts.items()}
        for device in [path for path in targets if path.exists() and not path.is_file()]:
            device.write_text(targets.pop(device), encoding="utf-8", newline="\n")
        drafts = {path: path.with_name(f".{path.name}{_DRAFT}") for path in targets}
        with _locked(folder):
            try:
                for path, text in targets.items():
                    drafts[path].write_text(text, encoding="utf-8", newline="\n")
                    _finish(drafts[path], path)
                old = [(p, p.with_name(f".{p.name}.old{_DRAFT}")) for p in targets if p.exists()]
                _move_all([*old, *((draft, path) for path, draft in drafts.items())])
            finally:
                for left in (*drafts.values(), *folder.glob(f".*{_DRAFT}")):
                    left.unlink(missing_ok=True)
            for _, aside in old:
                aside.unlink(missing_ok=True)


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    with ExitStack() as undo:
        for source, destination in moves:
            source.replace(destination)
            undo.callback(destination.replace, source)
        undo.pop_all()


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """One writer at a time. Windows and some network drives cannot lock a folder."""
    with ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):
                handle = os.open(folder, os.O_RDONLY)
                stack.callback(os.close, handle)
                fcntl.flock(handle, fcntl.LOCK_EX)
        yield


def _target(path: str | os.PathLike[str]) -> Path:
    """The file that writing to ``path`` changes, in a folder that exists."""
    given = as_path(path)
    if _WINDOWS and _RESERVED.fullmatch(given.name):
        raise DataError(f"cannot write {path}: Windows keeps this name for a device")
    if given.is_dir():
        raise DataError(f"cannot write {path}: it is a folder")
    if given.exists() and not given.is_file():
        return given
    target = Path(os.path.realpath(given))
    if blocking := next(filter(Path.is_file, target.parents), None):
        raise DataError(f"cannot write {path}: {blocking.name} is a file, not a folder")
    target.parent.mkdir(parents=True, exist_ok=True)
    return target


def _finish(draft: Path, target: Path) -> None:
    with draft.open("rb+") as file:
        os.fsync(file.fileno())
    with suppress(OSError):
        draft.chmod(stat.S_IMODE(target.stat().st_mode))


@contextmanager
def _as_data_error(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DataError(f"cannot write {path}: {error.strerror or error}") from error
