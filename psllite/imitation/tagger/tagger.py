"""A trained tagger."""

import os
from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np

from psllite._util.arrays import Floats
from psllite._util.checks import check_choice, checked_keywords
from psllite._util.diagnostics import warn
from psllite._util.paths import as_path
from psllite._util.progress import Progress, silent
from psllite.errors import DataError, OptionError
from psllite.imitation.heuristics.hedge import Panel
from psllite.imitation.heuristics.lists import Heuristic, Several, heuristic_tags, in_scheme
from psllite.imitation.rules import constrained_actions
from psllite.imitation.tagger import archive
from psllite.imitation.tagger.archive import View
from psllite.imitation.tagger.decoding import OUTSIDE_PENALTY, best_actions, path_scores
from psllite.imitation.tagger.features import Features, Inputs, Vectors, featurise, with_vote
from psllite.imitation.tagger.policy import LinearPolicy, Policy
from psllite.imitation.tagger.vectors import as_vectors
from psllite.imitation.text.schemes import OUTSIDE, warn_unknown
from psllite.imitation.text.scoring import METRICS, metric_for
from psllite.imitation.text.sentences import Corpus, Sentences, as_sentences, gold_tags, split_text
from psllite.model import Model
from psllite.store import Store

# A policy is too sure of itself. This factor on log-probabilities suited three held-out corpora.
_SOFTENING = 0.7


class Tagger:
    """Gives sentences valid tags. `imitate` trains one, and `Tagger.open` opens a saved one."""

    def __init__(
        self, labels: Sequence[str], policy: Policy, view: View, is_trained: bool = True
    ) -> None:
        self.labels = tuple(labels)
        self._policy, self._view, self._is_trained = policy, view, is_trained

    def __repr__(self) -> str:
        return f"<Tagger for {', '.join(self.labels)}>"

    @checked_keywords
    def tag(
        self,
        sentences: Sentences,
        *,
        rules: Model | str | os.PathLike[str] | None = None,
        store: Store | None = None,
        progress: Progress = silent,
    ) -> list[list[str]]:
        """A tag for each word of each sentence; a sentence is a `Sentence` or a list of words.

        ``rules``, a model or a rule file about ``Tag(Word, Label)``, constrain the tags of all
        these sentences together. They also see the facts in ``store``.
        """
        if store is not None and rules is None:
            raise OptionError("store holds facts for rules; give rules too")
        corpus, view = Corpus(sentences), self._view
        if not len(corpus):
            return corpus.by_sentence([])
        inputs = self._inputs(corpus, progress)
        transitions = view.scheme.transitions(self.labels)
        if rules is not None:
            no_bonus = np.zeros(len(self.labels))
            best = path_scores(self._policy, inputs, transitions, np.max, no_bonus)
            costs = best.max(axis=1, keepdims=True) - best
            actions = constrained_actions(rules, store, corpus, self.labels, view.scheme, costs)
        elif view.version == 1:  # it goes on finding the spans that it always found
            actions = self._policy.roll_out(inputs, np.arange(len(corpus))).actions
        else:
            actions = best_actions(self._policy, inputs, transitions)
        tagged = corpus.by_sentence([self.labels[action] for action in actions.tolist()])
        return list(map(view.scheme.repaired, tagged))

    @checked_keywords
    def probabilities(self, sentences: Sentences, *, progress: Progress = silent) -> list[Floats]:
        """For each sentence, an array with a row for each word and a column for each of `labels`.

        They are those of all the valid tag sequences, softened by a fixed temperature.
        """
        from scipy.special import logsumexp, softmax

        corpus, view = Corpus(sentences), self._view
        if not len(corpus):
            return [np.zeros((0, len(self.labels))) for _ in corpus.sentences]
        is_penalised = (np.array(self.labels) == OUTSIDE) & (view.version > 1)
        inputs, steps = self._inputs(corpus, progress), view.scheme.transitions(self.labels)
        logs = path_scores(self._policy, inputs, steps, logsumexp, OUTSIDE_PENALTY * is_penalised)
        return np.split(softmax(_SOFTENING * logs, axis=1), corpus.starts[1:-1])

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
        if not self._is_trained and as_path(path).is_file():
            raise DataError(
                f"the expert has tagged no word, so this tagger does not replace {path}"
            )
        archive.write(path, self.labels, self._policy.weights, self._view)

    @classmethod
    @checked_keywords
    def open(
        cls,
        path: str | os.PathLike[str],
        *,
        heuristic: Heuristic | Several | None = None,
        features: Features | None = None,
        vectors: Vectors | str | os.PathLike[str] | None = None,
    ) -> "Tagger":
        """Open a saved tagger. Pass again any callables of your own that it was trained with.

        It remembers the model of its vectors: name one only if that has moved.
        """
        labels, weights, view = archive.read(path, heuristic, features, as_vectors(vectors))
        return cls(labels, LinearPolicy(weights), view)

    def _inputs(self, corpus: Corpus, progress: Progress) -> Inputs:
        view, seen = self._view, self._heuristic_tags(corpus)
        inputs = featurise(corpus, seen, view.features, view.vectors, view.version, progress)
        if inputs.vectors.shape[1] != view.dimensions:
            raise DataError(
                f"the vectors have {inputs.vectors.shape[1]} dimensions, "
                f"but the tagger was trained on {view.dimensions}"
            )
        if view.hedge is None or not isinstance(view.heuristic, Mapping):
            return inputs
        tags = (heuristic_tags(corpus, each) or [] for each in view.heuristic.values())
        panel = Panel(corpus, tags, self.labels, view.scheme)
        vote = panel.vote(view.hedge)
        return with_vote(inputs, panel.opinions, vote.actions, vote.agreement)

    def _heuristic_tags(self, corpus: Corpus) -> list[str | None] | None:
        view = self._view
        if isinstance(view.heuristic, Mapping) or not (view.heuristic or view.stand_in):
            return None
        tags = heuristic_tags(corpus, view.heuristic)
        if tags is None:
            warn(
                "missing-heuristic",
                "the tagger was trained with a heuristic column, and these sentences have none; "
                "each word gets its most frequent heuristic tag from training instead",
            )
            tags = heuristic_tags(corpus, view.stand_in)
        if tags and view.version > 2:
            return in_scheme(corpus, tags, self.labels, view.scheme)
        return tags
