"""A person's answers in the order in which they came, and the file that keeps them.

The file is JSON Lines: a header with the format's version, then a line for each answer and undo.
Lines are only ever appended, and each is on disk before the next question is asked. Versions 1 and
2 are about the words of sentences, and version 3 about the items of a predicate.
"""

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Generic, Literal, Protocol, TypeVar

from psllite._util.atomic import write_atomically
from psllite._util.diagnostics import warn
from psllite._util.display import counted
from psllite._util.formats import stored_version
from psllite._util.inputs import may_replace
from psllite._util.text import read_bytes
from psllite.errors import DataError, OptionError

Line = dict[str, Any]
Source = Literal["asked", "tasted", "changed", "imported"]
QUESTIONS = ("asked", "tasted")  # the sources that count against a budget

_FORMAT = "psllite answers"
_NEWEST = 3
_DAMAGE = (ValueError, LookupError, TypeError, RecursionError)


class Sourced(Protocol):
    @property
    def source(self) -> Source: ...


A = TypeVar("A", bound=Sourced)


class Journal(ABC, Generic[A]):
    """All else is a function of ``entries``, which makes undoing and resuming exact.

    A subclass says how its kind of answer is written as a line, and read back.
    """

    subject: str  # what the answers are about, in the plural
    place_fields: tuple[str, ...]  # by these, an undo finds the line that it takes back

    def __init__(self, header: Line) -> None:
        self._header = {"format": _FORMAT, **header}
        self.path: Path | None = None
        self._reset([])

    @abstractmethod
    def _line(self, answer: A) -> Line: ...

    @abstractmethod
    def _parsed(self, line: Line) -> A | None:
        """None if what it is about is not here. A damaged line raises `ValueError` or the like."""

    @abstractmethod
    def _check_header(self, header: Line) -> None:
        """Refuse a file about something else."""

    def _upgraded(self, line: Line) -> Line:
        """A line of an older version, as it is written now."""
        return line

    def keep_in(self, path: str | os.PathLike[str]) -> None:
        """Start from the file's answers, and put each new one there first."""
        if not isinstance(path, str | os.PathLike):
            raise OptionError(f"answers must name a file to keep the answers in, not {path!r:.80}")
        self.path = Path(path)
        may_replace(path)
        content = read_bytes(path) if self.path.exists() else b""
        is_old = bool(content) and self._version(content) < self._header["version"]
        lines = self._read(content, is_old)
        if self.path.exists():
            self._append([])  # if it is read-only, fail now and not after an answer
        if is_old or not content.endswith(b"\n"):
            with write_atomically(path, "wb") as file:
                file.write(_encoded([self._header, *lines]))

    def add(self, *answers: A) -> None:
        if self.path is not None and answers:
            self._append(map(self._line, answers))
        for answer in answers:
            self._apply(answer)

    def last(self) -> int | None:
        """The entry that an undo takes back: imported ones stay."""
        numbers = reversed(range(len(self.entries)))
        return next((n for n in numbers if self.entries[n].source != "imported"), None)

    def undo(self) -> None:
        if (number := self.last()) is None:
            return
        if self.path is not None:
            line = self._line(self.entries[number])
            place = {name: line[name] for name in (*self.place_fields, "source")}
            self._append([place | {"undo": True}])
        self._remove(number)

    def _remove(self, number: int) -> None:
        self._reset(self.entries[:number] + self.entries[number + 1 :])

    def _reset(self, entries: list[A]) -> None:
        self.entries: list[A] = []
        self.questions = 0
        for answer in entries:
            self._apply(answer)

    def _apply(self, answer: A) -> None:
        self.entries.append(answer)
        self.questions += answer.source in QUESTIONS

    def _read(self, content: bytes, is_old: bool) -> list[Line]:
        """Take the answers about what is here. Returns all the lines that the file must keep."""
        texts = content.split(b"\n")
        lines, kept = [], list[tuple[object, A | None]]()
        for number, text in enumerate(texts[1:], 2):
            try:
                if text.strip():
                    line = self._upgraded(json.loads(text)) if is_old else json.loads(text)
                    self._replay(line, kept)
                    lines.append(line)
            except _DAMAGE as error:
                # In the last line a write was cut short, so that answer was never accepted.
                if number < len(texts):
                    raise DataError(
                        f"{self.path}:{number}: this line is damaged; mend or delete it"
                    ) from error
        answers = [answer for _, answer in kept if answer is not None]
        if kept and not answers:
            raise self._about_others()
        if absent := len(kept) - len(answers):
            warn(
                "unused-answers",
                f"{self.path}: the {self.subject} of {counted(absent, 'answer')} are gone, "
                "or have changed; the file keeps those answers, but they are not used",
            )
        self._reset(answers)
        return lines

    def _append(self, lines: Iterable[Line]) -> None:
        assert self.path is not None
        try:
            with self.path.open("ab") as file:
                file.write(_encoded(lines))
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            problem = f"cannot keep answers here (the earlier ones are safe): {error.strerror}"
            raise DataError(f"{self.path}: {problem}") from error

    def _replay(self, line: Line, kept: list[tuple[object, A | None]]) -> None:
        """Add a line's answer, or undo one."""
        place = [*(line[name] for name in self.place_fields), line.get("source", "asked")]
        if not line.get("undo"):
            kept.append((place, self._parsed(line)))
            return
        undone = (at for at in reversed(range(len(kept))) if kept[at][0] == place)
        if (at := next(undone, None)) is not None:
            del kept[at]

    def _version(self, content: bytes) -> int:
        try:
            header = json.loads(content.partition(b"\n")[0])
        except _DAMAGE:
            header = None
        kind = "a file of answers"
        version = stored_version(header, self.path, kind, newest=_NEWEST, name=_FORMAT)
        self._check_header(header)
        return version

    def _about_others(self, remark: str = "") -> DataError:
        return DataError(
            f"{self.path}: these answers are about other {self.subject}; "
            f"use it with those that they were given for{remark}, or name another file"
        )


def _encoded(lines: Iterable[Line]) -> bytes:
    return "".join(json.dumps(line) + "\n" for line in lines).encode()
