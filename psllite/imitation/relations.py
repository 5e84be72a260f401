"""Sentences and a run's history as relations, for rules to be grounded over.

A word's constant is its position in the corpus, and a state's is its step; both count from 0.
"""

from collections.abc import Callable, Container, Iterable, Sequence

import numpy as np

from psllite.imitation.answers.journal import Answer
from psllite.imitation.loop import History
from psllite.imitation.tagger.features import shapes_of
from psllite.imitation.text.sentences import Corpus
from psllite.store import Store

START = "<start>"
"""The previous action of a sentence's first word."""

_SPELLINGS: dict[str, Callable[[list[str]], Iterable[str]]] = {
    "Word": list,
    "Lower": lambda words: map(str.lower, words),
    "Shape": shapes_of,
    "Suffix": lambda words: (word[-3:].lower() for word in words),
}
WORD_RELATIONS = (*_SPELLINGS, "InSentence", "First", "Next")


def _observe(store: Store, name: str, arity: int, rows: Iterable[tuple[object, ...]]) -> None:
    store.declare(name, arity)
    if listed := list(rows):
        store.observe(name, listed)


def observe_tags(store: Store, name: str, tags: Iterable[str | None]) -> None:
    _observe(store, name, 2, ((word, tag) for word, tag in enumerate(tags) if tag and tag.strip()))


def observe_words(store: Store, corpus: Corpus, wanted: Container[str] | None = None) -> None:
    """Add the relations that describe words, or only the wanted ones, named in upper case."""
    for name, spelling in _SPELLINGS.items():
        if wanted is None or name.upper() in wanted:
            observe_tags(store, name, spelling(corpus.words))
    for name, arity, rows in (
        ("InSentence", 2, enumerate(corpus.sentence_of.tolist())),
        ("First", 1, zip(np.flatnonzero(corpus.index == 0).tolist())),
        ("Next", 2, ((word, word + 1) for word in np.flatnonzero(corpus.following).tolist())),
    ):
        if wanted is None or name.upper() in wanted:
            _observe(store, name, arity, rows)


def history_store(
    corpus: Corpus,
    labels: Sequence[str],
    heuristic: Sequence[str | None],
    answers: dict[int, Answer],
    history: History,
) -> Store:
    store = Store()
    observe_words(store, corpus)
    observe_tags(store, "Heuristic", heuristic)
    tagged = [(word, answer.tag) for word, answer in answers.items() if answer.tag is not None]
    _observe(store, "Answer", 2, tagged)
    positions, previous, actions, margins = (
        [value for states in history.batches for value in states[column].tolist()]
        for column in range(4)
    )
    names = [*labels, START]
    before = (names[action] for action in previous)
    _observe(store, "State", 3, zip(range(history.steps), positions, before, strict=True))
    _observe(store, "Action", 2, enumerate(names[action] for action in actions))
    _observe(store, "Margin", 1, enumerate(margins))
    _observe(store, "Asked", 1, zip(history.asked))
    _observe(store, "Taste", 1, zip(history.tastes))
    _observe(store, "Trusted", 1, zip(history.trusted))
    _observe(store, "Disagreement", 1, history.disagreement.items())
    return store
