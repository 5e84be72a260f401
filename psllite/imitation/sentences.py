"""Sentences, and a corpus as one run of numbered words."""

import hashlib
import json
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from psllite.arrays import Indices
from psllite.errors import DataError


@dataclass(frozen=True, init=False)
class Sentence:
    """Words, with their gold tags and a heuristic's tags where those are known."""

    words: tuple[str, ...]
    tags: tuple[str, ...] | None
    heuristic: tuple[str | None, ...] | None

    def __init__(
        self,
        words: Iterable[str],
        tags: Iterable[str] | None = None,
        heuristic: Iterable[str | None] | None = None,
    ) -> None:
        given = () if isinstance(words, str) else tuple(words)
        if isinstance(words, str) or not all(isinstance(word, str) for word in given):
            raise DataError(f"a sentence is a list of words, not {repr(given or words)[:80]}")
        object.__setattr__(self, "words", tuple(map(composed, given)))
        for name, column in (("tags", tags), ("heuristic", heuristic)):
            cells = None if column is None else tuple(column)
            if cells is not None and len(cells) != len(given):
                raise DataError(
                    f"{self.excerpt()} has {len(given)} words, but {len(cells)} in its {name}"
                )
            object.__setattr__(self, name, cells)

    def excerpt(self) -> str:
        """The first words, to name the sentence in a message."""
        return repr(" ".join(self.words[:8]) + (" ..." if len(self.words) > 8 else ""))


Sentences = Iterable[Sentence | Sequence[str]]


def composed(word: str) -> str:
    return word if word.isascii() else unicodedata.normalize("NFC", word)


def as_sentences(sentences: Sentences) -> list[Sentence]:
    return [each if isinstance(each, Sentence) else Sentence(each) for each in sentences]


def gold_tags(sentences: Sequence[Sentence], purpose: str) -> list[tuple[str, ...]]:
    """Every sentence's gold tags, or an error that says what needs them."""
    for number, sentence in enumerate(sentences, 1):
        if sentence.tags is None:
            raise DataError(f"sentence {number} ({sentence.excerpt()}) has no gold tags: {purpose}")
    return [sentence.tags or () for sentence in sentences]


class Corpus:
    """Sentences end to end. A *position* numbers a word among all of them, from 0."""

    def __init__(self, sentences: Sentences) -> None:
        self.sentences = as_sentences(sentences)
        self.words = [word for sentence in self.sentences for word in sentence.words]
        lengths = np.array([len(sentence.words) for sentence in self.sentences], np.int64)
        self.starts: Indices = np.concatenate([[0], np.cumsum(lengths)])
        self.sentence_of: Indices = np.repeat(np.arange(len(lengths)), lengths)
        self.index: Indices = np.arange(len(self.words)) - self.starts[self.sentence_of]
        self.following: Indices = lengths[self.sentence_of] - self.index - 1

    def __len__(self) -> int:
        return len(self.words)

    def positions(self, sentences: Indices) -> Indices:
        """The positions of these sentences' words, in order."""
        starts = self.starts[sentences]
        lengths = self.starts[sentences + 1] - starts
        return np.repeat(starts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())

    def by_sentence(self, tags: list[str]) -> list[list[str]]:
        starts = self.starts.tolist()
        return [tags[start:stop] for start, stop in pairwise(starts)]

    def fingerprint(self) -> str:
        words = json.dumps([sentence.words for sentence in self.sentences])
        return hashlib.sha256(words.encode()).hexdigest()
