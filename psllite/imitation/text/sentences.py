"""Sentences, cut from plain text or given as words, and a corpus as one run of numbered words."""

import hashlib
import json
import os
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar, TypeVar

import numpy as np

from psllite._util.arrays import Indices, spans, starts_of
from psllite._util.checks import checked_keywords
from psllite.errors import DataError

T = TypeVar("T")


# Combining marks belong to their word, though \w does not match them.
_LETTER = r"[\w\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff\u0e31-\u0e4e]"
_TOKEN = re.compile(
    r"https?://\S*[\w/]|\d+(?:[.,:]\d+)+|(?:[^\W\d]\.){2,}"
    rf"|{_LETTER}+(?:[-'’\u200c\u200d]{_LETTER}+)*"
    # A flag, or any other mark with what makes one emoji of it.
    r"|[\U0001f1e6-\U0001f1ff]{2}|\S(?:[\ufe0f\U0001f3fb-\U0001f3ff]|\u200d\S)*"
)


@dataclass(frozen=True, init=False)
class Sentence:
    """Words, with their gold tags and a heuristic's tags where those are known."""

    words: tuple[str, ...]
    tags: tuple[str, ...] | None
    heuristic: tuple[str | None, ...] | None
    # What the words were cut from. No field, so that a sentence with other words drops it.
    text: ClassVar[str | None] = None

    @checked_keywords
    def __init__(
        self,
        words: Iterable[str],
        tags: Iterable[str] | None = None,
        heuristic: Iterable[str | None] | None = None,
        *,
        text: str | None = None,
    ) -> None:
        given = as_cells(words)
        if given is None:
            raise DataError(f"a sentence is a list of words, not {words!r:.80}")
        object.__setattr__(self, "words", tuple(map(composed, given)))
        for name, column in (("tags", tags), ("heuristic", heuristic)):
            cells = as_cells(column, gaps=name == "heuristic")
            if cells is None and column is not None:
                raise DataError(
                    f"the {name} of {excerpt(given)} must be a list of texts, not {column!r:.80}"
                )
            if cells is not None and len(cells) != len(given):
                raise DataError(
                    f"{excerpt(given)} has {len(given)} words, but {len(cells)} in its {name}"
                )
            object.__setattr__(self, name, cells)
        if text is not None and not (isinstance(text, str) and squeezed(text) == squeezed(*given)):
            raise DataError(f"the words {excerpt(given)} are not those of the text {text!r:.80}")
        object.__setattr__(self, "text", text)


Sentences = Iterable[Sentence | Sequence[str]]


def as_cells(column: object, *, gaps: bool = False) -> tuple[Any, ...] | None:
    """Texts in order, with None among them if there may be ``gaps``; for anything else, None."""
    if isinstance(column, str | Mapping | Set) or not isinstance(column, Iterable):
        return None
    cells = tuple(column)
    kinds = set(map(type, cells)) - ({type(None)} if gaps else set())
    return cells if all(issubclass(kind, str) for kind in kinds) else None


def excerpt(words: Sequence[str]) -> str:
    """The first words, to name a sentence in a message."""
    return repr(" ".join(words[:8]) + " ..." * (len(words) > 8))


def composed(word: str) -> str:
    return word if word.isascii() else unicodedata.normalize("NFC", word)


def squeezed(*texts: str) -> str:
    """What texts have in common however they are cut into words, and their accents encoded."""
    return unicodedata.normalize("NFD", "".join("".join(texts).split()))


def as_sentences(sentences: Sentences) -> list[Sentence]:
    if isinstance(sentences, str | os.PathLike):
        raise DataError(
            f"expected a list of sentences, not {sentences!r:.80}; "
            "read a file with read_sentences, or tag text with Tagger.tag_text"
        )
    if not isinstance(sentences, Iterable):
        raise DataError(f"expected a list of sentences, not {sentences!r:.80}")
    return [each if isinstance(each, Sentence) else Sentence(each) for each in sentences]


def gold_tags(sentences: Sequence[Sentence], purpose: str) -> list[tuple[str, ...]]:
    """Every sentence's gold tags, or an error that says what needs them."""
    for number, sentence in enumerate(sentences, 1):
        if sentence.tags is None:
            raise DataError(
                f"sentence {number} ({excerpt(sentence.words)}) has no gold tags: {purpose}"
            )
    return [sentence.tags or () for sentence in sentences]


class Corpus:
    """Sentences end to end. A *position* numbers a word among all of them, from 0."""

    def __init__(self, sentences: Sentences) -> None:
        self.sentences = as_sentences(sentences)
        self.words = [word for sentence in self.sentences for word in sentence.words]
        lengths = np.array([len(sentence.words) for sentence in self.sentences], np.int64)
        self.starts = starts_of(lengths)
        self.sentence_of: Indices = np.repeat(np.arange(len(lengths)), lengths)
        self.index: Indices = np.arange(len(self.words)) - self.starts[self.sentence_of]
        self.following: Indices = lengths[self.sentence_of] - self.index - 1

    def __len__(self) -> int:
        return len(self.words)

    def positions(self, sentences: Indices) -> Indices:
        """The positions of these sentences' words, in order."""
        starts = self.starts[sentences]
        return spans(starts, self.starts[sentences + 1] - starts)

    def by_sentence(self, tags: list[T]) -> list[list[T]]:
        starts = self.starts.tolist()
        return [tags[start:stop] for start, stop in pairwise(starts)]

    def fingerprint(self) -> str:
        words = json.dumps([sentence.words for sentence in self.sentences])
        return hashlib.sha256(words.encode()).hexdigest()

    def begins_with(self, fingerprint: object) -> bool:
        """Whether that is the fingerprint of the first so many sentences."""
        digest = hashlib.sha256()
        for number, sentence in enumerate(self.sentences):
            digest.update(f"{', ' if number else '['}{json.dumps(sentence.words)}".encode())
            closed = digest.copy()
            closed.update(b"]")
            if closed.hexdigest() == fingerprint:
                return True
        return False


def tokenise(line: str) -> list[str]:
    """Words, numbers, addresses and single marks."""
    return _TOKEN.findall(line)


def split_text(text: str) -> list[Sentence]:
    lines = ((line, tokenise(composed(line))) for line in re.split("[\r\n]", text))
    return [Sentence(words, text=line) for line, words in lines if words]


def offsets(text: str, words: Sequence[str]) -> list[tuple[int, int]]:
    """Where each word starts and ends in the text that it was cut from."""
    found, end = [], 0
    for word in words:
        left = len(squeezed(word))
        while left and text[end : end + 1].isspace():
            end += 1
        start = end
        while left > 0 and end < len(text):
            left, end = left - len(squeezed(text[end])), end + 1
        found.append((start, end))
    return found
