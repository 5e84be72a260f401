"""Parts of speech from the tagger that textblob bundles, which needs no download."""

import re
from functools import lru_cache
from typing import Any

import numpy as np

from psllite._util.arrays import Floats, Indices
from psllite._util.extras import import_extra
from psllite.experts.linking.corpus.documents import Span

# Penn Treebank tags by prefix; what is left (mostly punctuation) shares a last place.
_TAGS = ("NNP", "NNS", "NN", "JJ", "VB", "RB", "CD", "DT", "IN", "PRP", "CC", "TO", "MD", "W")
_TOKEN = re.compile(r"[#@]?\w+|[^\w\s]")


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
