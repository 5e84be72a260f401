"""The expert's tags and the tagger's, as files for other tools."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from psllite._util.atomic import write_atomically
from psllite._util.paths import as_path
from psllite.errors import DataError
from psllite.imitation.answers.log import AnswerLog
from psllite.imitation.text.schemes import OUTSIDE, Scheme, Span
from psllite.imitation.text.sentences import Sentence, excerpt, offsets

PERSON, TAGGER = "person", "tagger"
CONLL_START = "-DOCSTART- -X- O O"
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")


class Tagged(NamedTuple):
    sentence: Sentence
    tags: list[str]
    sources: list[str]  # of each tag
    spans: list[tuple[Span, str]]  # each with its source


def tagged_sentences(log: AnswerLog, scheme: Scheme, tags: list[str]) -> Iterator[Tagged]:
    """``tags`` has one for each word, and agrees with the answers."""
    corpus, answered = log.corpus, dict[int, list[Span]]()
    for position, reply, *_ in log.in_force():
        if isinstance(reply, Span) and reply.type != OUTSIDE:
            answered.setdefault(int(corpus.sentence_of[position]), []).append(reply)
    all_sources = corpus.by_sentence([PERSON if each >= 0 else TAGGER for each in log.action_of])
    rows = zip(corpus.sentences, corpus.by_sentence(tags), all_sources, strict=True)
    for number, (sentence, found, sources) in enumerate(rows):
        # The expert's own spans stay apart even where IO tags cannot show that two touch.
        whole = answered.get(number, [])
        covered = {index for span in whole for index in range(span.start, span.stop)}
        rest = [OUTSIDE if index in covered else tag for index, tag in enumerate(found)]
        spans = [(span, PERSON) for span in whole]
        for span in scheme.read(rest) if OUTSIDE in log.labels else ():
            spans.append((span, TAGGER if TAGGER in sources[span.start : span.stop] else PERSON))
        yield Tagged(sentence, found, sources, sorted(spans))


def write_tagged(path: str | os.PathLike[str], sentences: Iterator[Tagged]) -> None:
    """JSON Lines, one JSON list, or else CoNLL: the file's ending decides."""
    suffix = as_path(path).suffix.lower()
    with write_atomically(path) as file:
        if suffix not in JSON_SUFFIXES:
            file.write(f"{CONLL_START}\n")
            for sentence, tags, sources, _ in sentences:
                if re.search("[\t\r\n]", "".join(sentence.words)):
                    raise DataError(
                        f"{path}: a word of {excerpt(sentence.words)} has a tab or a line break, "
                        "which CoNLL cannot hold; export to a .jsonl file"
                    )
                rows = zip(sentence.words, sources, tags, strict=True)
                file.write("\n" + "".join("\t".join(row) + "\n" for row in rows))
        elif suffix == ".json":
            file.write(
                "[\n" + ",\n".join(json.dumps(_record(each)) for each in sentences) + "\n]\n"
            )
        else:
            file.writelines(json.dumps(_record(each)) + "\n" for each in sentences)


def _record(tagged: Tagged) -> dict[str, Any]:
    """One object is both spaCy's Doc (text, tokens, ents) and Label Studio's task (the rest)."""
    words = tagged.sentence.words
    text = " ".join(words) if tagged.sentence.text is None else tagged.sentence.text
    places = offsets(text, words)
    ents: list[dict[str, Any]] = [
        {"start": places[start][0], "end": places[stop - 1][1], "label": kind, "source": source}
        for (start, stop, kind), source in tagged.spans
    ]
    tokens = list(_tokens(text, places, tagged.tags, tagged.sources))
    has_spans = bool(ents) or OUTSIDE in tagged.tags
    regions = (
        ents if has_spans else [one | {"label": one["tag"]} for one in tokens if "source" in one]
    )
    result = [
        {
            "from_name": "label",
            "to_name": "text",
            "type": "labels",
            "value": {
                "start": one["start"],
                "end": one["end"],
                "text": text[one["start"] : one["end"]],
                "labels": [one["label"]],
            },
            "meta": {"text": [one["source"]]},
        }
        for one in regions
    ]
    return {
        "text": text,
        "tokens": [{"id": number} | token for number, token in enumerate(tokens)],
        "ents": ents,
        "data": {"text": text},
        "predictions": [{"model_version": "psllite", "result": result}],
    }


def _tokens(
    text: str, places: Sequence[tuple[int, int]], tags: Sequence[str], sources: Sequence[str]
) -> Iterator[dict[str, Any]]:
    """The words. For spaCy, white space other than one space after a word is a token too."""
    done = 0
    for (start, end), tag, source in zip(places, tags, sources, strict=True):
        if start < end:
            if done < start:
                yield {"start": done, "end": start, "tag": "_SP"}
            yield {"start": start, "end": end, "tag": tag, "source": source}
            done = end + (text[end : end + 1] == " ")
    if done < len(text):
        yield {"start": done, "end": len(text), "tag": "_SP"}
