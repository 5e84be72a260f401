"""What a policy sees of a word: hashed features and, if the user has them, word vectors.

Saved taggers hold weights by hash, so any change to the built-in features or to the hashing
needs a new version of the tagger's format. Old taggers go on with the features of theirs.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import ArrayLike, NDArray

from psllite._util.arrays import Indices
from psllite._util.progress import Progress, silent
from psllite.errors import DataError
from psllite.imitation.tagger.vectors import ModelVectors
from psllite.imitation.text.schemes import NO_LABEL
from psllite.imitation.text.sentences import Corpus, excerpt

Hashes = NDArray[np.uint32]
Features = Callable[[Sequence[str]], Sequence[Iterable[str]]]
Vectors = Callable[[Sequence[str]], ArrayLike]

# Version 2 adds the features of names. From 3 on, a heuristic's spans are in the tagger's scheme.
VERSION = 3

_REPEATED = re.compile(r"(.)(?=\1)")


@dataclass
class Inputs:
    """The part of every word's state that does not depend on the previous action."""

    hashes: Hashes  # (words, features); 0 is no feature
    paired: int  # the first columns count a second time, joined with the previous action
    vectors: NDArray[np.float32]  # (words, dimensions)
    index: Indices  # of the word in its sentence
    blocks: Indices  # which of the policy's sets of weights for vectors each word uses


def shapes_of(words: Sequence[str]) -> list[str]:
    """``McCoy7`` has the shape ``XxXxd``."""
    table = {
        ord(c): "X" if c.isupper() else "x" if c.isalpha() else "d" if c.isdigit() else c
        for c in set("".join(words))
    }
    classes = [word.translate(table) for word in words]
    short = {each: _REPEATED.sub("", each)[:6] for each in set(classes)}
    return [short[each] for each in classes]


def hashed(texts: Iterable[str]) -> Hashes:
    return np.array([crc32(text.encode("utf-8", "replace")) for text in texts], np.uint32)


def joined(left: Hashes, right: Hashes | int) -> Hashes:
    """The hash of a pair of features."""
    mixed: NDArray[Any] = (left ^ (left >> 15)) * np.uint32(0x9E3779B1) + right + np.uint32(1)
    mixed = (mixed ^ (mixed >> 16)) * np.uint32(0x85EBCA6B)
    return (mixed ^ (mixed >> 13)).astype(np.uint32, copy=False)


BIAS = int(joined(np.ones(1, np.uint32), 0)[0])
"""The hash of the feature that every word has."""


def numbered(texts: Sequence[str | None]) -> tuple[list[str], Indices]:
    """The distinct texts, and each text's number among them. None counts as empty."""
    numbers = {text: number for number, text in enumerate(dict.fromkeys(texts))}
    ids = np.fromiter(map(numbers.__getitem__, texts), np.int64, len(texts))
    return [text or "" for text in numbers], ids


def actions_of(tags: Sequence[str | None], labels: Sequence[str]) -> Indices:
    """Each tag's number among the labels, or NO_LABEL."""
    distinct, ids = numbered(tags)
    return np.array([labels.index(tag) if tag in labels else NO_LABEL for tag in distinct])[ids]


def heuristic_feature(tags: Sequence[str], built_in: bool) -> Hashes:
    """The hash that `featurise` gives a word for each of these tags of a single heuristic."""
    return joined(hashed(tags), 1 + built_in)


def vote_feature(actions: Indices, agreement: Indices) -> Hashes:
    """The hash for a vote among several heuristics, and how clear it is."""
    return joined(joined((actions + 1).astype(np.uint32), agreement.astype(np.uint32)), 200)


def with_vote(inputs: Inputs, opinions: Indices, actions: Indices, agreement: Indices) -> Inputs:
    """Inputs without a heuristic, and beside them each of several heuristics' tags and the vote."""
    tags = (opinions + 1).astype(np.uint32)
    each = joined(tags, np.arange(201, 201 + tags.shape[1], dtype=np.uint32))
    hashes = np.column_stack([vote_feature(actions, agreement), inputs.hashes, each])
    return replace(inputs, hashes=hashes, paired=inputs.paired + 1)


def featurise(
    corpus: Corpus,
    heuristic: Sequence[str | None] | None = None,
    features: Features | None = None,
    vectors: Vectors | ModelVectors | None = None,
    version: int = VERSION,
    progress: Progress = silent,
) -> Inputs:
    """The inputs for every word; ``heuristic`` is given where its tags are features."""
    paired = [np.ones(len(corpus), np.uint32)]
    plain: list[Hashes] = []
    optional: list[Hashes] = []  # where these are 0, a word has no feature

    if features is None:
        shapes, plain = _built_in(corpus)
        paired += [shapes]
    if heuristic is not None:
        names, ids = numbered(heuristic)
        tags = hashed(names)[ids]
        before, after = shifted(corpus, tags, -1), shifted(corpus, tags, 1)
        paired += [tags]
        plain += [joined(before, tags), joined(tags, after)]
        if features is None:
            plain += [joined(tags, shapes)]
    if features is None and version > 1:
        optional = _of_names(corpus)
    columns = [joined(each, slot) for slot, each in enumerate(paired + plain)]
    columns += [joined(each, slot) * (each != 0) for slot, each in enumerate(optional, 100)]
    hashes = np.stack(columns, axis=1)
    if features is not None:
        hashes = np.hstack([hashes, _named(corpus, features)])
    hashes = np.ascontiguousarray(hashes)
    if isinstance(vectors, ModelVectors):
        rows = vectors.of([each.words for each in corpus.sentences if each.words], progress)
    else:
        rows = _stacked(corpus, vectors)
    return Inputs(hashes, len(paired), rows, corpus.index, np.zeros(len(corpus), np.int64))


def shifted(corpus: Corpus, column: NDArray[Any], offset: int) -> NDArray[Any]:
    """A neighbour's feature, and 0 beyond the sentence."""
    inside = corpus.index >= -offset if offset < 0 else corpus.following >= offset
    return np.roll(column, -offset) * inside


def _built_in(corpus: Corpus) -> tuple[Hashes, list[Hashes]]:
    # Python hashes each distinct word once; context is then only array arithmetic.
    words, ids = numbered(corpus.words)
    folded, folded_ids = numbered([word.lower() for word in words])
    of_folded = folded_ids[ids]
    lower = hashed(folded)[of_folded]
    distinct, shape_ids = numbered(shapes_of(words))
    shapes = hashed(distinct)[shape_ids[ids]]
    suffixes = [each[of_folded] for each in _prefixes([word[::-1] for word in folded])]
    prefixes = [each[of_folded] for each in _prefixes(folded)[1:]]
    before, after = shifted(corpus, shapes, -1), shifted(corpus, shapes, 1)
    columns = [hashed(words)[ids], lower, *suffixes, *prefixes]
    columns += [shifted(corpus, lower, offset) for offset in (-2, -1, 1, 2)]
    columns += [shifted(corpus, suffixes[2], offset) for offset in (-1, 1)]
    columns += [joined(before, shapes), joined(shapes, after)]
    return shapes, columns


def _of_names(corpus: Corpus) -> list[Hashes]:
    """For a capitalised word: its place in the run of such words, that run's ends, and what is
    next to them. The last word, as in "New York Times", is often what tells a name's type.
    """
    words, ids = numbered(corpus.words)
    lower = hashed(word.lower() for word in words)[ids]
    capital, places = np.array([word[:1].isupper() for word in words])[ids], np.arange(len(corpus))
    opens = capital & ~shifted(corpus, capital, -1)
    closes = capital & ~shifted(corpus, capital, 1)
    first = np.maximum.accumulate(np.where(opens, places, 0))
    last = np.minimum.accumulate(np.where(closes, places, places[-1])[::-1])[::-1]
    place = 4 * np.minimum(places - first, 3) + np.minimum(last - places, 3)
    run = [lower[first], lower[last], place.astype(np.uint32)]
    run += [shifted(corpus, lower, -1)[first], shifted(corpus, lower, 1)[last]]
    return [(column + 1) * capital for column in run]


def _prefixes(words: list[str]) -> list[Hashes]:
    """The hashes of the first one, two, three and four letters."""
    letters = np.array(words, "U4").view(np.uint32).reshape(-1, 4)
    return list(accumulate(letters.T, joined))


def _named(corpus: Corpus, features: Features) -> Hashes:
    rows: list[Hashes] = []
    for sentence in corpus.sentences:
        returned = features(sentence.words)
        found = list(returned) if isinstance(returned, Iterable) else []
        if len(found) != len(sentence.words) or any(isinstance(row, str | dict) for row in found):
            raise DataError(
                "features must return a list of feature names for each word, "
                f"and did not for {excerpt(sentence.words)}"
            )
        try:
            rows += [joined(hashed(names), 0) for names in found]
        except (AttributeError, TypeError) as error:
            raise DataError(
                f"features must be names, and are not for {excerpt(sentence.words)}; "
                "pass numbers as vectors="
            ) from error
    table = np.zeros((len(rows), max(map(len, rows), default=0)), np.uint32)
    for position, row in enumerate(rows):
        table[position, : len(row)] = row
    return table


def _stacked(corpus: Corpus, vectors: Vectors | None) -> NDArray[np.float32]:
    if vectors is None or not len(corpus):
        return np.zeros((len(corpus), 0), np.float32)
    blocks: list[NDArray[np.float32]] = []
    for sentence in (sentence for sentence in corpus.sentences if sentence.words):
        returned = vectors(sentence.words)
        try:
            block = np.asarray(returned, np.float32)
        except (TypeError, ValueError) as error:
            raise DataError(
                f"the vectors of {excerpt(sentence.words)} are not rows of numbers: {error}"
            ) from error
        width = (blocks[0] if blocks else block).shape[-1:]
        if block.shape != (len(sentence.words), *width):
            raise DataError(
                f"vectors must return one row for each word, all of one length; "
                f"{excerpt(sentence.words)} has {len(sentence.words)} words, and got {block.shape}"
            )
        if not np.isfinite(block).all():
            raise DataError(f"the vectors of {excerpt(sentence.words)} hold NaN or infinity")
        blocks.append(block)
    return np.ascontiguousarray(np.concatenate(blocks))
