"""The expert's answers, each on disk before the next question is asked.

The file is JSON Lines: a header with the format's version and a fingerprint of the words, then
a line for each answer, skip (a null tag) and undo. Lines are only ever appended.
"""

import json
import os
from pathlib import Path
from typing import Any, NamedTuple

from psllite._util.atomic import write_atomically
from psllite._util.text import read_bytes
from psllite.errors import DataError, OptionError
from psllite.imitation.text.sentences import Corpus

_FORMAT = "psllite answers"
_VERSION = 1


class Answer(NamedTuple):
    tag: str | None  # None for a skip
    suggestion: str


class Journal:
    """Answers by position, in the order in which they were given; in memory only without a path."""

    def __init__(self, corpus: Corpus, path: str | os.PathLike[str] | None = None) -> None:
        self.answers: dict[int, Answer] = {}
        self._corpus = corpus
        if not isinstance(path, str | os.PathLike | None):
            raise OptionError(f"answers must name a file to keep the answers in, not {path!r:.80}")
        self.path = None if path is None else Path(path)
        if self.path is None:
            return
        header = {"format": _FORMAT, "version": _VERSION, "words": corpus.fingerprint()}
        try:
            if self.path.exists() and self.path.stat().st_size:
                self._read(self.path, header["words"])
            else:
                with write_atomically(self.path) as file:
                    file.write(json.dumps(header) + "\n")
            # Fail now, not after the first answer, if the file is read-only.
            self.path.open("ab").close()
        except OSError as error:
            raise DataError(f"{self.path}: cannot keep answers here: {error.strerror}") from error

    def record(self, position: int, answer: Answer) -> None:
        if self.path is not None:
            self._append(self.path, position, answer._asdict())
        self.answers[position] = answer

    def undo(self) -> tuple[int, Answer]:
        """Take back the last answer."""
        if self.path is not None:
            self._append(self.path, next(reversed(self.answers)), {"undo": True})
        return self.answers.popitem()

    def _append(self, path: Path, position: int, fields: dict[str, Any]) -> None:
        entry = {
            "sentence": int(self._corpus.sentence_of[position]),
            "index": int(self._corpus.index[position]),
            "word": self._corpus.words[position],
        }
        try:
            with path.open("ab") as file:
                file.write(json.dumps(entry | fields).encode() + b"\n")
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise DataError(
                f"{path}: cannot save this answer (the earlier ones are safe): {error.strerror}"
            ) from error

    def _read(self, path: Path, fingerprint: object) -> None:
        content = read_bytes(path)
        header, *lines = content.split(b"\n")
        _check_header(path, header, fingerprint)
        for number, line in enumerate(lines, 2):
            try:
                if line.strip():
                    self._apply(json.loads(line))
            except (ValueError, LookupError, TypeError, RecursionError) as error:
                if number <= len(lines):
                    raise DataError(
                        f"{path}:{number}: this line is damaged; mend or delete it"
                    ) from error
                # A write was cut short, so this answer was never accepted.
                os.truncate(path, len(content) - len(line))
                return
        if not content.endswith(b"\n"):
            with path.open("ab") as file:
                file.write(b"\n")

    def _apply(self, entry: Any) -> None:
        sentence, index = entry["sentence"], entry["index"]
        word = self._corpus.sentences[sentence].words[index]
        if min(sentence, index) < 0 or word != entry["word"]:
            raise ValueError
        position = int(self._corpus.starts[sentence]) + index
        self.answers.pop(position, None)
        if not entry.get("undo"):
            answer = Answer(entry["tag"], entry["suggestion"])
            if not (isinstance(answer.tag, str | None) and isinstance(answer.suggestion, str)):
                raise TypeError
            self.answers[position] = answer


def _check_header(path: Path, line: bytes, fingerprint: object) -> None:
    try:
        header = json.loads(line)
    except (ValueError, RecursionError):
        header = None
    if not isinstance(header, dict) or header.get("format") != _FORMAT or "version" not in header:
        raise DataError(f"{path}: this is not a file of answers; name another file")
    if header["version"] != _VERSION:
        raise DataError(
            f"{path}: format version {header['version']} needs a newer release of psllite"
        )
    if header.get("words") != fingerprint:
        raise DataError(
            f"{path}: these answers are about other sentences; "
            "train on the sentences that they were given for, or name another file"
        )
