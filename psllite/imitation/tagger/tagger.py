"""A trained tagger."""

import os
from collections.abc import Sequence
from itertools import chain

import numpy as np

from psllite._util.checks import check_choice, checked_keywords
from psllite._util.diagnostics import warn
from psllite._util.progress import Progress, silent
from psllite.errors import DataError, OptionError
from psllite.imitation.heuristics.lists import Heuristic, heuristic_tags
from psllite.imitation.tagger import archive
from psllite.imitation.tagger.archive import View
from psllite.imitation.tagger.decoding import best_actions
from psllite.imitation.tagger.features import Features, Vectors, featurise
from psllite.imitation.tagger.policy import LinearPolicy, Policy
from psllite.imitation.tagger.vectors import as_vectors
from psllite.imitation.text.labels import warn_unknown
from psllite.imitation.text.scoring import METRICS, metric_for
from psllite.imitation.text.sentences import Corpus, Sentences, as_sentences, gold_tags
from psllite.imitation.text.tokens import split_text


class Tagger:
    """Gives sentences valid tags. `imitate` trains one, and `Tagger.open` opens a saved one."""

    def __init__(self, labels: Sequence[str], policy: Policy, view: View) -> None:
        self.labels = tuple(labels)
        self._policy, self._view = policy, view

    def __repr__(self) -> str:
        return f"<Tagger for {', '.join(self.labels)}>"

    @checked_keywords
    def tag(self, sentences: Sentences, *, progress: Progress = silent) -> list[list[str]]:
        """A tag for each word of each sentence; a sentence is a `Sentence` or a list of words."""
        corpus, view = Corpus(sentences), self._view
        if not len(corpus):
            return corpus.by_sentence([])
        seen = self._heuristic_tags(corpus)
        inputs = featurise(corpus, seen, view.features, view.vectors, view.version, progress)
        if inputs.vectors.shape[1] != view.dimensions:
            raise DataError(
                f"the vectors have {inputs.vectors.shape[1]} dimensions, "
                f"but the tagger was trained on {view.dimensions}"
            )
        if view.version == 1:  # it goes on finding the spans that it always found
            actions = self._policy.roll_out(inputs, np.arange(len(corpus))).actions
        else:
            actions = best_actions(self._policy, inputs, view.scheme.transitions(self.labels))
        tagged = corpus.by_sentence([self.labels[action] for action in actions.tolist()])
        return list(map(view.scheme.repaired, tagged))

    def tag_text(self, text: str) -> list[list[tuple[str, str]]]:
        """(word, tag) pairs for plain text with one sentence a line."""
        if not isinstance(text, str):
            raise DataError(f"expected text, not {text!r:.80}; for lists of words, use tag")
        sentences = split_text(text)
        tagged = zip(sentences, self.tag(sentences), strict=True)
        return [list(zip(sentence.words, tags, strict=True)) for sentence, tags in tagged]

    @checked_keywords
    def score(self, sentences: Sentences, *, metric: str | None = None) -> float:
        """From 0 to 100: span ``f1`` if ``O`` is a label, and otherwise ``accuracy``."""
        metric = metric or metric_for(self.labels)
        check_choice("metric", metric, METRICS)
        listed = as_sentences(sentences)
        if not listed:
            raise DataError("there are no sentences to score")
        gold = gold_tags(listed, "a score needs them")
        warn_unknown(chain(*gold), self.labels, "the test data", "they count as mistakes")
        return METRICS[metric](gold, self.tag(listed))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the weights and, unless it is a user's code, the heuristic."""
        if not isinstance(self._policy, LinearPolicy):
            raise OptionError("a tagger with your own classifier cannot be saved: it holds code")
        archive.write(path, self.labels, self._policy.weights, self._view)

    @classmethod
    @checked_keywords
    def open(
        cls,
        path: str | os.PathLike[str],
        *,
        heuristic: Heuristic | None = None,
        features: Features | None = None,
        vectors: Vectors | str | os.PathLike[str] | None = None,
    ) -> "Tagger":
        """Open a saved tagger. Pass again any callables of your own that it was trained with.

        It remembers the model of its vectors: name one only if that has moved.
        """
        labels, weights, view = archive.read(path, heuristic, features, as_vectors(vectors))
        return cls(labels, LinearPolicy(weights), view)

    def _heuristic_tags(self, corpus: Corpus) -> list[str | None] | None:
        view = self._view
        if view.heuristic is None and view.stand_in is None:
            return None
        tags = heuristic_tags(corpus, view.heuristic)
        if tags is None:
            warn(
                "missing-heuristic",
                "the tagger was trained with a heuristic column, and these sentences have none; "
                "each word gets its most frequent heuristic tag from training instead",
            )
            tags = heuristic_tags(corpus, view.stand_in)
        return tags
