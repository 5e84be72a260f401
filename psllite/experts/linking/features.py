"""What the kernels and the rules see of a text and of a span in it."""

import re
import zlib
from functools import lru_cache

import numpy as np

from psllite._util.arrays import Floats
from psllite.experts.linking.corpus.documents import Span

_HASHES = 32
# A prime below 2**24, so that a signature is exact in single precision too.
_PRIME = 16_777_213
_MULTIPLIERS, _SHIFTS = (
    np.array([zlib.crc32(f"{role}{i}".encode()) % (_PRIME - 1) + 1 for i in range(_HASHES)])
    for role in ("multiplier", "shift")
)
_WORD = re.compile(r"[#@]?\w+")
_WORD_BEFORE, _WORD_AFTER = re.compile(r"(\w+) $"), re.compile(r" (\w)")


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
