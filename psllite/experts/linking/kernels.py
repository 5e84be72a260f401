"""What is seen of a text and of a span in it: the paper's six kernels, and two exact ones."""

import re
import zlib
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from psllite._util.arrays import Floats, Indices
from psllite._util.checks import check_choice
from psllite._util.extras import import_extra
from psllite.embeddings import load_embedder
from psllite.errors import OptionError
from psllite.experts.kernels import Kernel
from psllite.experts.linking.documents import Span

DEFAULT = ("minhash", "length", "tags", "shape", "text")
POS = ("pos", "pos-profile")
KERNELS = (*DEFAULT, *POS, "embedding")
_HASHES = 32
# A prime below 2**24, so that a signature is exact in single precision too.
_PRIME = 16_777_213
_MULTIPLIERS, _SHIFTS = (
    np.array([zlib.crc32(f"{role}{i}".encode()) % (_PRIME - 1) + 1 for i in range(_HASHES)])
    for role in ("multiplier", "shift")
)
_WORD = re.compile(r"[#@]?\w+")
_WORD_BEFORE, _WORD_AFTER = re.compile(r"(\w+) $"), re.compile(r" (\w)")
# Penn Treebank tags by prefix; what is left (mostly punctuation) shares a last place.
_TAGS = ("NNP", "NNS", "NN", "JJ", "VB", "RB", "CD", "DT", "IN", "PRP", "CC", "TO", "MD", "W")
_TOKEN = re.compile(r"[#@]?\w+|[^\w\s]")


def kernel_names(
    kernels: Iterable[str] | None, pos: bool, embeddings: str | None
) -> tuple[str, ...]:
    """The chosen kernels, in a fixed order."""
    names = {*(DEFAULT if kernels is None else [kernels] if isinstance(kernels, str) else kernels)}
    names.update(POS if pos else (), ["embedding"] if embeddings else ())
    for name in sorted(names, key=str):
        check_choice("kernel", name, KERNELS)
    if "embedding" in names and not embeddings:
        raise OptionError("the embedding kernel needs a model: name one with embeddings")
    return tuple(name for name in KERNELS if name in names)


def left_out(names: Sequence[str]) -> tuple[str, ...]:
    """The optional kernels that are not among these."""
    return tuple(name for name in (*POS, "embedding") if name not in names)


def kernel_note(names: Sequence[str]) -> str:
    note, missing = f"Kernels: {', '.join(names) or 'none'}.", ", ".join(left_out(names))
    return f"{note} Optional kernels left out: {missing}." if missing else note


def make_kernels(names: Sequence[str], embeddings: str | None) -> list[Kernel]:
    """Kernels on states that have a ``text``, and on candidates that are spans of it."""
    if set(names) & set(POS):
        load_tagger()
    known = [
        _on_mention("minhash", minhash, "minhash"),
        Kernel("length", lambda state: len(state.text), "ratio"),
        Kernel("tags", lambda state: state.text.count("#") + state.text.count("@"), "ratio"),
        _on_mention("shape", shape, "same"),
        # Few mentions recur at all, so two of the same text already say much.
        _on_mention("text", str.casefold, "same", saturation=2),
        Kernel("pos", lambda state, span: tag_profile(state.text, span), "cosine", on="candidate"),
        Kernel("pos-profile", lambda state: tag_profile(state.text), "cosine"),
    ]
    if embeddings:
        known.append(_on_mention("embedding", load_embedder(embeddings).embed, "cosine"))
    return [kernel for kernel in known if kernel.name in names]


def _on_mention(
    name: str, describe: Callable[[str], Any], similarity: str, saturation: float | None = None
) -> Kernel:
    return Kernel(
        name,
        lambda state, span: describe(state.text[span[0] : span[1]]),
        similarity,
        on="candidate",
        saturation=saturation,
    )


@lru_cache(maxsize=2**16)
def minhash(text: str) -> Floats:
    """A signature whose share of equal places estimates the Jaccard similarity of 3-grams."""
    padded = f" {text.casefold()} ".encode(errors="replace")
    grams = np.array([zlib.crc32(padded[at : at + 3]) for at in range(max(1, len(padded) - 2))])
    hashed = (grams[:, None] % _PRIME * _MULTIPLIERS + _SHIFTS) % _PRIME
    return np.asarray(hashed.min(axis=0), np.float64)


def _word_shape(word: str) -> str:
    first = word[0]
    if first in "#@":
        return first
    if first.isupper():
        return "AA" if word.isupper() else "Aa"
    return "9" if first.isdigit() else "a" if first.isalpha() else "-"


def shape(mention: str) -> str:
    """The case of the first and the last word: ``Aa Aa`` for "Bank of England"."""
    words = mention.split() or ["-"]
    return " ".join(map(_word_shape, words if len(words) == 1 else (words[0], words[-1])))


def setting(text: str, span: Span) -> str:
    """How a span sits among its neighbours, which betrays a name that was cut short."""
    start, end = span
    before, after = text[max(0, start - 30) : start], text[end : end + 2]
    if before[-1:].isalnum() or after[:1].isalnum():
        return "in a word"
    if before.endswith(("#", "@")):
        return "in a tag"
    neighbours = (_WORD_BEFORE.search(before), _WORD_AFTER.match(after))
    if any(word and word[1][0].isupper() for word in neighbours):
        return "beside a capital"
    return "opens a sentence" if before.rstrip()[-1:] in ("", ".", "!", "?") else "alone"


@lru_cache(maxsize=2**12)
def style(text: str) -> str:
    """A coarse genre: how many of the words are capitalised, and whether figures are common."""
    words = text.split() or ["-"]
    capitals = sum(word[0].isupper() for word in words) / len(words)
    figures = sum(any(map(str.isdigit, word)) for word in words) / len(words)
    return f"{int(6 * capitals)}{' figures' if figures > 0.04 else ''}"


@lru_cache(maxsize=2**12)
def likely_names(text: str, most: int = 8) -> tuple[Span, ...]:
    """Runs of capitalised words and tags, else words: stand-ins before anyone has been asked."""
    words = [word.span() for word in _WORD.finditer(text)]
    runs: list[Span] = []
    for start, end in words:
        if text[start].isupper() or text[start] in "#@":
            joined = runs and text[runs[-1][1] : start] == " "
            runs.append((runs.pop()[0] if joined else start, end))
    spans = runs or words
    return tuple(spans[:: len(spans) // most + 1])


def load_tagger() -> Any:
    return import_extra("textblob.en", "pos", "The part-of-speech kernel").parser


@lru_cache(maxsize=2**12)
def _tagged(text: str) -> tuple[Indices, Indices, Indices]:
    tokens = list(_TOKEN.finditer(text))
    tags = [tag for _, tag in load_tagger().find_tags([token[0] for token in tokens])]
    places = [
        next((place for place, prefix in enumerate(_TAGS) if tag.startswith(prefix)), len(_TAGS))
        for tag in tags
    ]
    starts, ends = np.array([token.span() for token in tokens], np.int64).reshape(-1, 2).T
    return starts, ends, np.array(places, np.int64)


def tag_profile(text: str, span: Span | None = None) -> Floats:
    """The share of each tag among the tokens that touch the span, or in the whole text."""
    starts, ends, places = _tagged(text)
    if span is not None:
        places = places[(starts < span[1]) & (ends > span[0])]
    return np.bincount(places, minlength=len(_TAGS) + 1) / max(1, len(places))
