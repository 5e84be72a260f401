"""The front door: train a tagger by imitating an expert."""

import math
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from psllite._util.arrays import Indices
from psllite._util.checks import check_callable, check_count, checked_keywords
from psllite._util.diagnostics import warn
from psllite._util.progress import Progress, silent
from psllite.errors import DataError, OptionError
from psllite.imitation.answers.journal import Journal
from psllite.imitation.answers.questions import NO_LABEL, AnswerChanged, Expert, Interview
from psllite.imitation.heuristics.lists import Heuristic, heuristic_tags, memorised
from psllite.imitation.loop import Loop
from psllite.imitation.methods import DEFAULT, Method, method_named
from psllite.imitation.relations import history_store
from psllite.imitation.tagger.archive import View
from psllite.imitation.tagger.features import Features, Inputs, Vectors, featurise, numbered
from psllite.imitation.tagger.policy import LinearPolicy, Policy
from psllite.imitation.tagger.tagger import Tagger
from psllite.imitation.tagger.training import train_afresh
from psllite.imitation.text.labels import OUTSIDE, label_set, warn_unknown
from psllite.imitation.text.sentences import Corpus, Sentence, Sentences
from psllite.store import Store

_RATE = 0.06
# Few labels make a policy shy of spans, and F1 gains more from recall than it loses in precision.
_OUTSIDE_PENALTY = 0.5


@dataclass(frozen=True, kw_only=True)
class Run:
    """A trained tagger, and what it cost."""

    tagger: Tagger
    queries: int  # words that the expert was asked about, resumed and skipped ones included
    tastes: int  # of the queries
    words: int  # in the training sentences
    steps: int  # states visited, over all passes
    quit: bool  # whether the expert stopped the run
    _make_store: Callable[[], Store] = field(repr=False)

    @cached_property
    def store(self) -> Store:
        """The words and the run's history, as relations."""
        return self._make_store()


@checked_keywords
def imitate(
    sentences: Sentences,
    *,
    method: str = DEFAULT,
    budget: int | None = None,
    expert: Expert | None = None,
    heuristic: Heuristic | None = None,
    labels: Iterable[str] | None = None,
    answers: str | os.PathLike[str] | None = None,
    seed: int = 0,
    passes: int | None = None,
    training: str | None = None,
    refit: bool | None = None,
    rate: float | None = None,
    b: float | None = None,
    beta: float | None = None,
    beta_decay: float | None = None,
    features: Features | None = None,
    vectors: Vectors | None = None,
    classifier: Any = None,
    watch: Callable[[int, Callable[[], Tagger]], object] | None = None,
    progress: Progress = silent,
) -> Run:
    """Train a tagger, asking the expert about at most ``budget`` words.

    Without an ``expert`` the sentences' gold tags answer, and without a ``heuristic`` their
    heuristic column is used. The default method's default budget is a tenth of the words.
    ``answers`` is a file that keeps every answer, and from which a run resumes. ``watch`` is
    called after each batch, with the number of queries and a function that makes the tagger so
    far. Settings left at None are the method's own.

    >>> run = imitate([Sentence(["Hi", "Ann"], ["O", "B-PER"])] * 9, budget=4)
    >>> run.queries, run.tagger.tag([["Hi", "Ann"]])
    (4, [['O', 'B-PER']])
    """
    settings = method_named(
        method,
        passes=passes,
        training=training,
        refit=refit,
        rate=rate,
        b=b,
        beta=beta,
        beta_decay=beta_decay,
    )
    check_count("seed", seed, 0)
    check_callable("progress", progress)
    optional = {"expert": expert, "features": features, "vectors": vectors, "watch": watch}
    for name, function in optional.items():
        if function is not None:
            check_callable(name, function)
    corpus = Corpus(sentences)
    if not len(corpus):
        raise DataError("there are no sentences to train on")
    if budget is not None:
        check_count("budget", budget, 0)
    elif settings.passes is None:
        budget = math.ceil(len(corpus) / 10)
    names = labels_for(corpus.sentences, labels)
    tags = heuristic_tags(corpus, heuristic, training=True)
    if tags is None and settings.needs_heuristic:
        raise OptionError(
            f"method {method} needs a heuristic, and the sentences have no such column"
        )
    if heuristic is not None and not settings.uses_heuristic:
        warn("unused-option", f"method {method} does not use the heuristic")
    guesses = _guesses(tags or [None] * len(corpus), names, settings, heuristic is not None)

    seen = tags if settings.heuristic_feature else None
    inputs = featurise(corpus, seen, features, vectors)
    view = View(
        heuristic=heuristic if seen else None,
        stand_in=memorised(corpus.words, seen) if seen and heuristic is None else None,
        features=features,
        vectors=vectors,
        dimensions=inputs.vectors.shape[1],
    )
    new_policy = partial(_new_policy, classifier, len(names), view.dimensions, settings.rate)
    policy = new_policy()
    interview = Interview(corpus, names, tags, expert, budget, Journal(corpus, answers))

    def tagger() -> Tagger:
        if not settings.refit:
            return Tagger(names, policy.frozen(), view)
        return Tagger(names, _refitted(new_policy(), policy, inputs, interview, names, seed), view)

    while True:
        loop = Loop(corpus, inputs, guesses, len(names), policy, settings, interview, seed)
        try:
            for _ in loop.run():
                progress("training", *_done(loop, settings, len(corpus), budget))
                if watch is not None:
                    watch(len(loop.history.asked), tagger)
            break
        except AnswerChanged:
            policy = new_policy()
    if not any(answer.tag for answer in interview.answers.values()):
        warn("no-labels", "the expert has tagged no word, so the tagger has learned nothing")
    if settings.random_heuristic:
        tags = [names[action] for action in loop.heuristic]
    return Run(
        tagger=tagger(),
        queries=len(interview.answers),
        tastes=len(loop.history.tastes),
        words=len(corpus),
        steps=loop.history.steps,
        quit=interview.quit,
        _make_store=partial(
            history_store, corpus, names, tags or [], interview.answers, loop.history
        ),
    )


def labels_for(sentences: Sequence[Sentence], labels: Iterable[str] | None) -> tuple[str, ...]:
    """The labels as given, or else those of the gold tags."""
    if labels is None:
        labels = {tag for sentence in sentences for tag in sentence.tags or ()}
        if not labels:
            raise OptionError(
                "the sentences have no gold tags, so name the labels and an expert to ask"
            )
    names = label_set(labels)
    if len(names) < 2:
        raise DataError(f"a tagger needs at least two labels, but has only {list(names)}")
    return names


def _guesses(
    tags: Sequence[str | None], labels: Sequence[str], method: Method, is_given: bool
) -> Indices:
    """The heuristic's action for each word, or NO_LABEL."""
    distinct, ids = numbered(tags)
    if method.uses_heuristic and is_given and len(distinct) == 1:
        warn(
            "constant-heuristic",
            f"the heuristic gives every word {distinct[0] or 'no tag'}, so it is of no help",
        )
    guesses = np.array([labels.index(tag) if tag in labels else NO_LABEL for tag in distinct])[ids]
    if method.uses_heuristic and method.difference_classifier:
        proposed = guesses[np.array([tag not in ("", OUTSIDE) for tag in distinct])[ids]]
        # A large dictionary may well know a rare tag that the sentences lack.
        if 10 * np.sum(proposed == NO_LABEL) > len(proposed):
            warn_unknown(filter(None, distinct), labels, "the heuristic", "they are never trusted")
    return np.asarray(guesses)


def _new_policy(classifier: Any, actions: int, dimensions: int, rate: float | None) -> Policy:
    if classifier is None:
        # The more labels there are, the fewer updates each gets.
        rate = rate or _RATE * math.sqrt(actions)
        return LinearPolicy.untrained(actions, dimensions, rate)
    from psllite.imitation.tagger.estimator import EstimatorPolicy

    return EstimatorPolicy(classifier, actions)


def _refitted(
    fresh: Policy,
    trained: Policy,
    inputs: Inputs,
    interview: Interview,
    labels: Sequence[str],
    seed: int,
) -> Policy:
    train_afresh(fresh, trained.frozen(), inputs, interview.actions(), np.random.default_rng(seed))
    return fresh.frozen(np.array([_OUTSIDE_PENALTY * (label == OUTSIDE) for label in labels]))


def _done(loop: Loop, method: Method, words: int, budget: int | None) -> tuple[int, int | None]:
    if method.passes is None:
        return len(loop.history.asked), budget
    return loop.history.steps, method.passes * words
