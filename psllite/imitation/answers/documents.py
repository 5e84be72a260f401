"""The texts and spans in the exports of labelling tools, as far as a person vouched for them."""

import os
from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import Any, NamedTuple

from psllite._util.formats import json_records
from psllite._util.text import read_text
from psllite.errors import DataError
from psllite.imitation.answers.export import CONLL_START, PERSON, TAGGER
from psllite.imitation.text.reading import read_sentences
from psllite.imitation.text.schemes import OUTSIDE, Scheme
from psllite.imitation.text.sentences import offsets, squeezed, tokenise

Record = dict[str, Any]

_DOCCANO_KEYS = ("entities", "label", "labels")
# In these interfaces of Prodigy a person says yes or no to the spans shown, and adds none.
_BINARY_VIEWS = ("ner", "spans", "pos", "classification", "choice", "text")


class Mark(NamedTuple):
    start: int
    end: int
    label: str | None  # None if these characters were marked, but cannot be used
    is_tag: bool = False  # of one word, and not the type of a span


class Document(NamedTuple):
    text: str
    marks: list[Mark]
    is_complete: bool  # whether all that is not marked is outside any span
    lost: tuple[str, ...] = ()  # the spans that could not be found in the text


def read_documents(
    path: str | os.PathLike[str], has_spans: bool, is_known: Callable[[str], bool]
) -> Iterator[Document]:
    """``is_known`` tells a text of the corpus from a record's other fields."""
    text = read_text(path, compose=False)  # the offsets count the characters as written
    if not text.lstrip("[ \t\r\n").startswith(('{"', "{ ", "{\n", "{\r", "{\t")):
        yield from _from_columns(path, text.lstrip(), has_spans)
        return
    for place, record in json_records(text, path):
        try:
            yield _from_record(record, is_known)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise DataError(
                "expected a text and its spans, as psllite, spaCy, Prodigy, doccano or Label "
                f"Studio write them ({type(error).__name__}: {error})",
                place,
            ) from error


def _from_record(record: Record, is_known: Callable[[str], bool]) -> Document:
    is_task = isinstance(record.get("data"), dict)
    text = _text_of(record["data"] if is_task else record, is_known)
    annotations = record.get("annotations") or record.get("completions") or ()
    if annotations and is_task:
        return _from_label_studio(text, annotations)
    if annotations:
        raise ValueError("its labels are numbers; export from doccano with the labels' names")
    if any("source" in token for token in record.get("tokens", ()) if isinstance(token, dict)):
        return _from_export(text, record)
    if is_task or record.get("answer", "accept") != "accept":
        return Document(text, [], False)  # nobody has done it, or it was rejected or ignored
    if "ents" in record or "spans" in record or "answer" in record:
        spans = record.get("ents") or record.get("spans") or []
        accepted = [one for one in spans if "answer" not in one or one["answer"] == "accept"]
        is_complete = record.get("_view_id") not in _BINARY_VIEWS and accepted == spans
        return _document(text, accepted, is_complete, may_be_utf16=False)
    # Label Studio's JSON-MIN names the spans as the template does.
    keys = [*_DOCCANO_KEYS, *(key for key, value in record.items() if _are_regions(value))]
    spans = next((record[key] for key in keys if record.get(key)), [])
    # doccano also exports the texts that nobody has opened, with no spans.
    return _document(text, spans, is_complete=bool(spans), may_be_utf16=True)


def _text_of(fields: Record, is_known: Callable[[str], bool]) -> str:
    if isinstance(fields.get("text"), str):
        return str(fields["text"])
    texts = [value for value in fields.values() if isinstance(value, str)]
    if not texts:
        raise ValueError("it has no text")
    return max(texts, key=lambda text: (is_known(text), len(text)))


def _are_regions(value: object) -> bool:
    return isinstance(value, list) and any(isinstance(v, dict) and "labels" in v for v in value)


def _from_label_studio(text: str, annotations: list[Record]) -> Document:
    done = [one for one in annotations if not (one.get("was_cancelled") or one.get("skipped"))]
    if not done:
        return Document(text, [], False)
    results = done[-1]["result"]
    spans = [one["value"] for one in results if one.get("type") == "labels"]
    # Results of other kinds alone may come from a template that has no spans.
    return _document(text, spans, bool(spans) or not results, may_be_utf16=True)


def _from_export(text: str, record: Record) -> Document:
    ents = [one for one in record["ents"] if one["source"] == PERSON]
    marks = [Mark(one["start"], one["end"], one["label"]) for one in ents]
    marks += [
        Mark(one["start"], one["end"], one["tag"], True)
        for one in record["tokens"]
        if one.get("source") == PERSON and not any(m.start <= one["start"] < m.end for m in marks)
    ]
    return Document(text, marks, False)


def _document(text: str, spans: list[Any], is_complete: bool, may_be_utf16: bool) -> Document:
    marks, lost = [], []
    for span in spans:
        if not isinstance(span, dict):
            start, end, label = span
            span = {"start": start, "end": end, "label": label}
        start, end = (span.get(key, span.get(f"{key}_offset")) for key in ("start", "end"))
        labels = span["labels"] if "labels" in span else [span["label"]]
        place = _located(text, start, end, span.get("text"), may_be_utf16)
        if place is None:
            lost.append(f"{span.get('text') or labels} from {start!r} to {end!r}")
        else:
            marks.append(Mark(*place, str(labels[0]) if len(labels) == 1 else None))
    # A lost span is somewhere among the other words, so they are not known to be outside.
    return Document(text, marks, is_complete and not lost, tuple(lost))


def _located(
    text: str, start: object, end: object, quoted: str | None, may_be_utf16: bool
) -> tuple[int, int] | None:
    """A span's place in characters, if only one reading of its offsets fits.

    Tools that run in a browser may count UTF-16 units, in which an emoji is two.
    """
    if type(start) is not int or type(end) is not int:
        return None
    readings = {(start, end)} if 0 <= start < end <= len(text) else set()
    if (may_be_utf16 or quoted) and max(text, default="") > "\uffff":
        units = accumulate((1 + (character > "\uffff") for character in text), initial=0)
        at = {unit: index for index, unit in enumerate(units)}
        if start in at and end in at and start < end:
            readings.add((at[start], at[end]))
    if quoted:
        # Label Studio spells out a line break, and drops repeated spaces.
        wanted = {squeezed(quoted), squeezed(quoted.replace("\\n", "\n"))}
        readings = {(a, b) for a, b in readings if squeezed(text[a:b]) in wanted}
    if len(readings) > 1:
        starts, ends = zip(*offsets(text, tokenise(text)), strict=True)
        readings = {(a, b) for a, b in readings if a in starts and b in ends}
    return readings.pop() if len(readings) == 1 else None


def _from_columns(path: str | os.PathLike[str], text: str, has_spans: bool) -> Iterator[Document]:
    sentences = [each for each in read_sentences(path) if each.tags]
    sources = [[PERSON] * len(each.words) for each in sentences]
    if text.startswith(CONLL_START) and (f"\t{PERSON}\t" in text or f"\t{TAGGER}\t" in text):
        sources = [list(each.tags or ()) for each in read_sentences(path, tag_column=2)]
    columns = [each.tags or () for each in sentences]
    scheme = Scheme.of((tag for tags in columns for tag in tags), columns)
    for sentence, tags, whose in zip(sentences, columns, sources, strict=True):
        starts = list(accumulate((len(word) + 1 for word in sentence.words), initial=0))
        marks, left = [], {index for index, source in enumerate(whose) if source == PERSON}
        is_complete = len(left) == len(tags)
        for start, stop, kind in scheme.read(tags) if has_spans else ():
            if left >= (span := set(range(start, stop))):
                marks.append(Mark(starts[start], starts[stop] - 1, kind))
                left -= span
        for index in sorted(left):
            if not (is_complete and tags[index] == OUTSIDE):
                marks.append(Mark(starts[index], starts[index + 1] - 1, tags[index], True))
        yield Document(" ".join(sentence.words), marks, is_complete)
