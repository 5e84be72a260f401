"""Tags from another tool's file, or from an export, as a start.

A text finds its sentences by its characters apart from white space, so the other tool may have
cut it into words differently.
"""

import json
import os
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate, groupby
from typing import Any, NamedTuple

from psllite._util.diagnostics import warn
from psllite._util.display import counted
from psllite._util.text import read_text
from psllite.errors import DataError
from psllite.imitation.answers.export import CONLL_START, PERSON, TAGGER
from psllite.imitation.answers.log import Answer, AnswerLog
from psllite.imitation.text.labels import OUTSIDE
from psllite.imitation.text.reading import read_sentences
from psllite.imitation.text.schemes import Scheme, Span
from psllite.imitation.text.sentences import squeezed


class Mark(NamedTuple):
    start: int
    end: int
    label: str
    is_tag: bool = False  # of one word, and not the type of a span


class Document(NamedTuple):
    text: str
    marks: list[Mark]
    is_complete: bool  # whether all that is not marked is outside any span


def import_tags(path: str | os.PathLike[str], log: AnswerLog) -> None:
    """Add them to the log. Words that have been answered keep their answers."""
    corpus, sentences = log.corpus, dict[str, list[int]]()
    for number, sentence in enumerate(corpus.sentences):
        sentences.setdefault(squeezed(*sentence.words), []).append(number)
    answers, met, absent, misaligned = list[Answer](), Counter[str](), list[str](), list[str]()
    for text, marks, is_complete in _documents(path, log):
        for line, inside in _lines(text, marks, sentences):
            key = squeezed(line)
            met[key] += 1
            if key not in sentences:
                absent += [line] * bool(inside or is_complete)
            elif met[key] <= len(sentences[key]):
                number = sentences[key][met[key] - 1]
                answers += _answers(log, number, Document(line, inside, is_complete), misaligned)
    if not answers:
        raise DataError(f"{path} has no person's tags for any of the training sentences")
    for answer in answers:
        log.check(answer, f"{path}: the imported")
    for left_out, what in (
        (absent, "sentence that is not in the corpus"),
        (misaligned, "span that overlaps another, or does not fit the words"),
    ):
        if left_out:
            warn(
                "unused-tags",
                f"{path}: each {what} is left out ({len(left_out):,}, such as {left_out[0]!r:.80})",
            )
    log.extend(_unanswered(answers, log, path))


def _unanswered(answers: list[Answer], log: AnswerLog, path: object) -> list[Answer]:
    new, differing = [], 0
    for answer in answers:
        tags = log.tags_of(answer)
        known = {word: log.labels[log.action_of[word]] for word in tags if log.action_of[word] >= 0}
        differing += sum(tags[word] != tag for word, tag in known.items())
        if not known:
            new.append(answer)
        elif set(tags.values()) == {OUTSIDE}:
            new += [Answer(word, OUTSIDE, "", "imported") for word in tags if word not in known]
        else:
            differing += len(tags) - len(known)
    if differing:
        warn(
            "unused-tags",
            f"{path} differs from the answers so far on {counted(differing, 'word')}, "
            "which keep their answers; review them to change them",
        )
    return new


def _answers(log: AnswerLog, sentence: int, line: Document, misaligned: list[str]) -> list[Answer]:
    words, first = log.corpus.sentences[sentence].words, int(log.corpus.starts[sentence])
    ends = accumulate((len(squeezed(word)) for word in words), initial=0)
    index_at = {end: index for index, end in enumerate(ends)}
    edges, free, answers = list(index_at), [True] * len(words), []
    for start, end, label, is_tag in line.marks:
        left, right = (len(squeezed(line.text[:offset])) for offset in (start, end))
        begin = index_at[max(edge for edge in edges if edge <= left)]
        stop = index_at[min(edge for edge in edges if edge >= right)]
        is_tag = is_tag or OUTSIDE not in log.labels
        fits = left in index_at and right in index_at and all(free[begin:stop])
        if not fits or stop <= begin or (is_tag and stop > begin + 1):
            misaligned.append(line.text[start:end])
        else:
            reply = label if is_tag else Span(begin, stop, label)
            answers.append(Answer(first + begin, reply, "", "imported"))
        free[begin:stop] = [False] * (stop - begin)
    if line.is_complete and OUTSIDE in log.labels:
        for is_free, group in groupby(range(len(words)), free.__getitem__):
            run = list(group)
            outside = Answer(first + run[0], Span(run[0], run[-1] + 1, OUTSIDE), "", "imported")
            answers += [outside] * is_free
    return answers


def _lines(text: str, marks: list[Mark], known: Any) -> Iterator[tuple[str, list[Mark]]]:
    """A text that is not one sentence of the corpus may be several, one a line."""
    start = 0
    for line in [text] if squeezed(text) in known else text.split("\n"):
        inside = [mark for mark in marks if start <= mark.start <= start + len(line)]
        if line.strip():
            yield (
                line,
                [one._replace(start=one.start - start, end=one.end - start) for one in inside],
            )
        start += len(line) + 1


def _documents(path: str | os.PathLike[str], log: AnswerLog) -> Iterator[Document]:
    text = read_text(path).strip()
    is_list = text[:1] == "[" and text[1:].lstrip()[:1] == "{"
    if not (is_list or text[:2] in ('{"', "{ ")):
        yield from _from_columns(path, text, log)
        return
    place = str(path)
    try:
        records: Any = json.loads(text) if is_list else text.split("\n")
        for number, record in enumerate(records, 1):
            place = f"{path}: task {number}" if is_list else f"{path}:{number}"
            if is_list or record.strip():
                yield _from_record(record if is_list else json.loads(record))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise DataError(
            f"{place}: expected a text and its spans, as psllite, spaCy or Label Studio write "
            f"them ({type(error).__name__}: {error})"
        ) from error


def _from_record(record: dict[str, Any]) -> Document:
    text = record["data"]["text"] if "data" in record else record["text"]
    done = [one for one in record.get("annotations", ()) if not one.get("was_cancelled")]
    tokens = [token for token in record.get("tokens", ()) if "source" in token]
    if done:
        values = [one["value"] for one in done[-1]["result"] if one.get("type") == "labels"]
        marks = [Mark(one["start"], one["end"], one["labels"][0]) for one in values]
    elif tokens:
        marks = [_mark(one) for one in record["ents"] if one["source"] == PERSON]
        marks += [
            Mark(one["start"], one["end"], one["tag"], True)
            for one in tokens
            if one["source"] == PERSON and not any(m.start <= one["start"] < m.end for m in marks)
        ]
    elif "data" in record:  # a task that nobody has done
        marks = []
    else:
        keys = [key for key in ("ents", "spans", "entities", "label") if key in record]
        marks = list(map(_mark, record[(keys or ["ents"])[0]]))
    for start, end, label, _ in marks:
        if not (type(start) is type(end) is int and 0 <= start < end <= len(text)):
            raise ValueError(f"{label!r} from {start!r} to {end!r} is not within the text")
    return Document(text + "", marks, bool(done) or not (tokens or "data" in record))


def _mark(span: Any) -> Mark:
    return (
        Mark(span["start"], span["end"], span["label"]) if isinstance(span, dict) else Mark(*span)
    )


def _from_columns(path: str | os.PathLike[str], text: str, log: AnswerLog) -> Iterator[Document]:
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
        for start, stop, kind in scheme.read(tags) if OUTSIDE in log.labels else ():
            if left >= (span := set(range(start, stop))):
                marks.append(Mark(starts[start], starts[stop] - 1, kind))
                left -= span
        for index in sorted(left):
            if not (is_complete and tags[index] == OUTSIDE):
                marks.append(Mark(starts[index], starts[index + 1] - 1, tags[index], True))
        yield Document(" ".join(sentence.words), marks, is_complete)
