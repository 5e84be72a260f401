"""Corpora on disk: JSON Lines, and NIF in Turtle or N-Triples."""

import json
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from psllite._util.atomic import write_atomically
from psllite._util.formats import json_records
from psllite._util.paths import as_path
from psllite._util.text import read_text
from psllite.errors import DataError
from psllite.experts.linking.documents import Document, Mention, fits_words
from psllite.experts.linking.nif import parse_nif
from psllite.experts.records import check_fields


def read_corpus(*paths: str | PathLike[str]) -> list[Document]:
    """The documents of JSON Lines files, NIF (``.ttl``, ``.nt``) or plain ``.txt``, in order."""
    documents: list[Document] = []
    first_seen: dict[str, str] = {}
    for path in map(as_path, paths):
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
    if len(readings) > 1:
        readings.sort(key=lambda reading: sum(_misplaced(one) for _, one in reading))
    _check_offsets([document for _, document in readings[0]], path)
    return readings[0]


def _misplaced(document: Document) -> int:
    everyone = (document.gold or (), *document.experts.values())
    return sum(
        not fits_words(mention, document.text) for mentions in everyone for mention in mentions
    )


def _check_offsets(documents: Sequence[Document], path: Path) -> None:
    # Scripts without capitals often have no spaces either, so any offset cuts their words.
    gold = [
        (document, mention, text)
        for document in documents
        for mention in document.gold or ()
        if (text := document.text[mention.start : mention.end]).lower() != text.upper()
    ]
    odd = [(one.id, text) for one, mention, text in gold if not fits_words(mention, one.text)]
    if len(odd) > max(2, len(gold) / 2):
        raise DataError(
            f"{path}: most gold mentions cut a word or have a space at an end, such as "
            f"{odd[0][1]!r:.60} in document {odd[0][0]!r}; offsets count characters from 0, and "
            "the end is exclusive"
        )


def _parse(text: str, path: Path) -> Iterator[tuple[str, Document]]:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in (".ttl", ".nif", ".nt", ".n3", ".turtle"):
        yield from ((str(path), document) for document in parse_nif(text, str(path)))
        return
    if suffix == ".txt" and not text.lstrip().startswith('{"'):
        yield str(path), Document(str(path), text)
        return
    hint = "a corpus has one whole document a line, or is NIF in a .ttl file"
    for place, record in json_records(text, path, hint):
        try:
            yield str(place), _document(record)
        except (DataError, ValueError) as error:
            raise DataError(f"{place}: {error}") from None


def _document(record: Any) -> Document:
    if not isinstance(record, dict):
        raise DataError('a document must be one object with "id" and "text"')
    name = record.get("id")
    name = str(name) if type(name) is int else name
    which = "a document" if name is None else f"document {name!r}"
    check_fields(record, which, ["id", "text"], ["gold", "experts"])
    experts = record.get("experts")
    return Document(
        name,  # type: ignore[arg-type]
        record["text"],
        record.get("gold"),
        {} if experts is None else experts,
    )


def prediction(document: Document, mentions: Iterable[Mention]) -> dict[str, Any]:
    return {"id": document.id, "mentions": [mention._asdict() for mention in mentions]}


def write_predictions(
    path: str | PathLike[str],
    documents: Sequence[Document],
    predictions: Sequence[Iterable[Mention]],
) -> None:
    with write_atomically(path) as file:
        for document, mentions in zip(documents, predictions, strict=True):
            file.write(json.dumps(prediction(document, mentions)) + "\n")
