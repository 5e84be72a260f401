"""Corpora on disk: JSON Lines, and NIF in Turtle."""

import json
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from psllite.errors import DataError, nearest
from psllite.experts.linking.documents import Document, Mention
from psllite.experts.linking.nif import parse_nif
from psllite.files.atomic import write_atomically
from psllite.files.text import read_text

_FIELDS = ("id", "text", "gold", "experts")


def read_corpus(*paths: str | PathLike[str]) -> list[Document]:
    """The documents of JSON Lines files, NIF (``.ttl``, ``.nif``) or plain ``.txt``, in order."""
    documents: list[Document] = []
    first_seen: dict[str, str] = {}
    for path in map(Path, paths):
        before = len(documents)
        for place, document in _read(path):
            if document.id in first_seen:
                raise DataError(
                    f"{place}: document {document.id!r} has the same id as the one in "
                    f"{first_seen[document.id]}"
                )
            first_seen[document.id] = place
            documents.append(document)
        if len(documents) == before:
            raise DataError(f"{path}: there are no documents in it")
    return documents


def _read(path: Path) -> list[tuple[str, Document]]:
    """Offsets count characters as written, unless the accents were decomposed after counting."""
    written = read_text(path, compose=False)
    readings, errors = [], []
    for text in dict.fromkeys([written, unicodedata.normalize("NFC", written)]):
        try:
            readings.append(list(_parse(text, path)))
        except DataError as error:
            errors.append(error)
    if not readings:
        raise errors[0]
    if len(readings) == 1:
        return readings[0]
    return min(readings, key=lambda reading: sum(_misplaced(one) for _, one in reading))


def _misplaced(document: Document) -> int:
    """How many ends of mentions cut a word, or have a space on the inside."""

    def in_word(at: int) -> bool:
        return 0 <= at < len(text) and unicodedata.category(text[at])[0] in "LMN"

    text = document.text
    return sum(
        (in_word(at - 1) and in_word(at)) or text[inside].isspace()
        for mentions in (document.gold or (), *document.experts.values())
        for start, end, _ in mentions
        for at, inside in ((start, start), (end, end - 1))
    )


def _parse(text: str, path: Path) -> Iterator[tuple[str, Document]]:
    if path.suffix.lower() in (".ttl", ".nif"):
        yield from ((str(path), document) for document in parse_nif(text, str(path)))
        return
    if path.suffix.lower() == ".txt" and not text.lstrip().startswith('{"'):
        yield str(path), Document(str(path), text)
        return
    # Not splitlines: JSON strings may hold U+2028 and its like unescaped.
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            place = f"{path}:{number}"
            try:
                yield place, _document(json.loads(line))
            except json.JSONDecodeError as error:
                raise DataError(
                    f"{place}:{error.colno}: not JSON ({error.msg}); a corpus has one whole "
                    "document a line, or is NIF in a .ttl file"
                ) from None
            except RecursionError:
                raise DataError(f"{place}: the JSON is nested too deeply") from None
            except (DataError, ValueError) as error:
                raise DataError(f"{place}: {error}") from None


def _document(record: Any) -> Document:
    if not isinstance(record, dict):
        raise DataError('a line must be one object with "id" and "text"')
    name = record.get("id")
    name = str(name) if type(name) is int else name
    for key in _FIELDS:
        if key not in record:
            misspelt = nearest(key, record.keys() - set(_FIELDS), cutoff=0.8)
            if misspelt or key in ("id", "text"):
                which = "a document" if name is None else f"document {name!r}"
                hint = f", but has {json.dumps(misspelt)}" if misspelt else ""
                raise DataError(f'{which} has no "{key}"{hint}')
    experts = record.get("experts")
    return Document(
        name,  # type: ignore[arg-type]
        record["text"],
        record.get("gold"),
        {} if experts is None else experts,
    )


def prediction_line(document: Document, mentions: Iterable[Mention]) -> str:
    return json.dumps({"id": document.id, "mentions": [m._asdict() for m in mentions]})


def write_predictions(
    path: str | PathLike[str],
    documents: Sequence[Document],
    predictions: Sequence[Iterable[Mention]],
) -> None:
    with write_atomically(path) as file:
        for document, mentions in zip(documents, predictions, strict=True):
            file.write(prediction_line(document, mentions) + "\n")
