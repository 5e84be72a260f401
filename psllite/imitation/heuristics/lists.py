"""Cheap, noisy tags: from word lists, a dictionary or any callable."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from psllite._util.checks import check_choice, check_count, checked_keywords
from psllite.errors import DataError, OptionError
from psllite.imitation.tagger.features import actions_of, hashed
from psllite.imitation.text.reading import read_names, read_sentences, read_word_tags
from psllite.imitation.text.schemes import NO_LABEL, OUTSIDE, Scheme, Span, Tags
from psllite.imitation.text.sentences import Corpus, as_cells, composed, excerpt, tokenise

Heuristic = Callable[[Sequence[str]], Sequence[str | None]]
"""From a sentence's words to a tag for each, or None where it has no opinion."""

Several = Mapping[str, Heuristic]

_SCHEMES = {"bio": "IOB2", "io": "IO", "plain": "plain", "bioes": "IOBES", "bilou": "BILOU"}


class Dictionary:
    """A tag for each listed word, looked up as written and then in lower case."""

    @checked_keywords
    def __init__(self, tags: Mapping[str, str], *, default: str | None = None) -> None:
        if not isinstance(tags, Mapping) or as_cells([*tags, *tags.values()]) is None:
            raise OptionError(
                f"a Dictionary takes a mapping from words to tags, not {tags!r:.80}; "
                "to read a file, use Dictionary.from_file"
            )
        if not isinstance(default, str | None):
            raise OptionError(f"default must be a tag or None, not {default!r}")
        self._tags = {composed(word): tag for word, tag in tags.items()}
        self._default = default

    @classmethod
    @checked_keywords
    def from_file(
        cls,
        path: str | os.PathLike[str],
        *,
        default: str | None = None,
        encoding: str | None = None,
    ) -> "Dictionary":
        """Read rows of a word and its tag. Of several tags for a word, the first counts."""
        return cls(read_word_tags(path, encoding), default=default)

    def __call__(self, words: Sequence[str]) -> list[str | None]:
        _check_words(words)
        get = self._tags.get
        return [get(word) or get(word.lower(), self._default) for word in words]


class Gazetteer:
    """Tags the longest listed names, left to right, and every other word ``O``.

    ``names`` maps a type to its names, or to a file with one name a line. The scheme gives the
    tags' form: ``bio`` (B-PER I-PER), ``io`` (I-PER I-PER), ``plain`` (PER PER), ``bioes`` or
    ``bilou``.
    """

    @checked_keywords
    def __init__(
        self,
        names: Mapping[str, Iterable[str] | str | os.PathLike[str]],
        *,
        scheme: str | Scheme = "bio",
        ignore_case: bool = False,
        encoding: str | None = None,
    ) -> None:
        if not isinstance(scheme, Scheme):
            check_choice("scheme", scheme, _SCHEMES)
            scheme = Scheme(_SCHEMES[scheme])
        if not isinstance(names, Mapping) or as_cells(list(names)) is None:
            raise OptionError(
                f"expected names by type, as in {{'LOC': ['Oslo']}}, not {names!r:.80}"
            )
        self._scheme, self._ignore_case = scheme, ignore_case
        self._names: dict[str, list[str]] = {}
        self._types: dict[tuple[str, ...], str] = {}
        for kind, listed in names.items():
            if isinstance(listed, str | os.PathLike):
                listed = read_names(listed, encoding)
            texts = as_cells(list(listed)) if isinstance(listed, Iterable) else None
            if texts is None:
                raise OptionError(f"the names of {kind} must be texts, not {listed!r:.80}")
            self._names[kind] = [composed(name.strip()) for name in texts if name.strip()]
            for name in self._names[kind]:
                # Corpora differ on whether "St." is one token or two.
                for words in (name.split(), tokenise(name)):
                    self._types.setdefault(self._folded(words), kind)
        self._longest: dict[str, int] = {}
        for key in sorted(filter(None, self._types), key=len):
            self._longest[key[0]] = len(key)

    def __call__(self, words: Sequence[str]) -> list[str | None]:
        _check_words(words)
        folded = self._folded(words)
        spans, start = [], 0
        while start < len(words):
            longest = min(self._longest.get(folded[start], 0), len(words) - start)
            for length in range(longest, 0, -1):
                if kind := self._types.get(folded[start : start + length]):
                    spans.append(Span(start, start + length, kind))
                    start += length - 1
                    break
            start += 1
        return list(self._scheme.write(spans, len(words)))

    def _folded(self, words: Sequence[str]) -> tuple[str, ...]:
        return tuple(map(str.casefold, words) if self._ignore_case else words)


class Column:
    """The tags in a column of files of sentences, such as a model's output. Columns count from 1.

    The keywords are those of `read_sentences`.
    """

    def __init__(self, number: int, *files: str | os.PathLike[str], **reading: Any) -> None:
        check_count("a column's number", number)
        self.number = number
        self._tags: dict[Sequence[str], Sequence[str | None]] = {}
        for file in files:
            self.read(file, **reading)

    def read(self, file: str | os.PathLike[str], **reading: Any) -> None:
        """Take in the column of one more file."""
        reading |= {"file_format": "columns", "tag_column": 0, "heuristic_column": self.number}
        for each in read_sentences(file, **reading):
            self._tags[each.words] = each.heuristic or [None] * len(each.words)

    def __call__(self, words: Sequence[str]) -> Sequence[str | None]:
        if tuple(words) not in self._tags:
            raise DataError(
                f"a heuristic is column {self.number} of files that do not hold {excerpt(words)}; "
                "give it a file that does, or distil the tagger so that it needs no heuristic"
            )
        return self._tags[tuple(words)]


class StandIn:
    """For text without the heuristic column: each word's usual tag there, by the word's hash."""

    def __init__(self, tags: Mapping[int, str], default: str | None) -> None:
        self.tags, self.default = dict(tags), default

    @classmethod
    def of(cls, usual: Mapping[str, str | None], default: str | None) -> "StandIn":
        # A word with the default tag is kept only where its lower case would give it another.
        listed = {
            word: tag
            for word, tag in usual.items()
            if tag and not tag == default == (usual.get(word.lower()) or default)
        }
        return cls(dict(zip(hashed(listed).tolist(), listed.values(), strict=True)), default)

    @classmethod
    def of_column(cls, words: Sequence[str], tags: Sequence[str | None]) -> "StandIn":
        pairs = Counter(zip(words, tags, strict=True)).most_common()
        return cls.of(dict(pair for pair, _ in reversed(pairs)), Counter(tags).most_common(1)[0][0])

    def __call__(self, words: Sequence[str]) -> list[str | None]:
        keys = zip(hashed(words).tolist(), hashed(map(str.lower, words)).tolist(), strict=True)
        return [self.tags.get(key) or self.tags.get(lower, self.default) for key, lower in keys]


def _check_words(words: Sequence[str]) -> None:
    if isinstance(words, str):
        raise DataError(f"a sentence is a list of words, not {words!r:.80}")


def checked_several(heuristics: Mapping[Any, Any]) -> dict[str, Heuristic]:
    if not heuristics:
        raise OptionError("heuristic is an empty mapping; name at least one, or leave it out")
    for name, heuristic in heuristics.items():
        if not (isinstance(name, str) and name.strip() and callable(heuristic)):
            raise OptionError(
                f"several heuristics map names to callables, not {name!r:.40} to "
                f"{heuristic!r:.40}; for a tag for each word, use Dictionary"
            )
    return dict(heuristics)


def heuristic_tags(
    corpus: Corpus, heuristic: Heuristic | None, training: bool = False
) -> Tags | None:
    """A tag for every word: the heuristic's, or else that of the sentences' own column.

    ``training`` says that a tagger will be trained on them.
    """
    sentences = corpus.sentences
    if heuristic is None:
        if all(sentence.heuristic is None for sentence in sentences):
            return None
        return [tag for each in sentences for tag in each.heuristic or [None] * len(each.words)]
    if not callable(heuristic) or isinstance(heuristic, type):
        raise OptionError(
            f"heuristic must be a callable, such as a Gazetteer, not {heuristic!r:.80}"
        )
    if hasattr(type(heuristic), "_tag_corpus"):  # rules see all the sentences at once
        return list(heuristic._tag_corpus(corpus, training))  # type: ignore[attr-defined]
    return [tag for each in sentences for tag in sentence_tags(heuristic, each.words)]


def sentence_tags(heuristic: Heuristic, words: Sequence[str]) -> Sequence[str | None]:
    tags = as_cells(heuristic(words), gaps=True)
    if tags is None or len(tags) != len(words):
        raise DataError(
            f"a heuristic must return a tag or None for each word, and did not for {excerpt(words)}"
        )
    return tags


def in_scheme(corpus: Corpus, tags: Tags, labels: tuple[str, ...], scheme: Scheme) -> Tags:
    """A heuristic's tags, with the spans that are not valid in the labels' scheme rewritten."""
    if OUTSIDE not in labels or scheme.name == "mixed":
        return tags
    # No opinion gets the number after the last label, as the ends of a sentence do.
    actions, follows = actions_of(tags, (*labels, "")), scheme.transitions(labels)
    previous = np.where(corpus.index > 0, np.roll(actions, 1), len(labels))
    ends_well = (corpus.following > 0) | follows[actions, -1]
    is_valid = (actions != NO_LABEL) & follows[previous, actions] & ends_well
    if is_valid.all():
        return tags
    theirs, rewritten = Scheme.of(sorted(filter(None, set(tags)))), list(tags)
    for sentence in np.unique(corpus.sentence_of[~is_valid]):
        start, stop = corpus.starts[sentence : sentence + 2]
        spans = theirs.read([tag or OUTSIDE for tag in tags[start:stop]])
        for position, tag in enumerate(scheme.write(spans, stop - start), start):
            if tags[position] and tag in labels:
                rewritten[position] = tag
    return rewritten
