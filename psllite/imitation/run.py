"""The front door: train a tagger by imitating an expert."""

import math
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from psllite._util.checks import check_callable, check_choice, check_count, checked_keywords
from psllite._util.diagnostics import warn
from psllite._util.progress import Progress, silent
from psllite.asking.costly import CostlyCalls
from psllite.errors import DataError, OptionError
from psllite.imitation.answers.export import tagged_sentences, write_tagged
from psllite.imitation.answers.importing import import_tags
from psllite.imitation.answers.log import AnswerLog
from psllite.imitation.answers.quality import Estimate, estimate
from psllite.imitation.answers.questions import Expert, GoldExpert, Question
from psllite.imitation.heuristics.advice import Advice
from psllite.imitation.heuristics.lists import Heuristic, Several
from psllite.imitation.history import History
from psllite.imitation.methods import DEFAULT, Method, method_named
from psllite.imitation.project import Project
from psllite.imitation.setting import Setting
from psllite.imitation.tagger.archive import View
from psllite.imitation.tagger.features import Features, Vectors, featurise
from psllite.imitation.tagger.tagger import Tagger
from psllite.imitation.tagger.vectors import as_vectors
from psllite.imitation.text.schemes import OUTSIDE, Scheme, label_set, warn_unknown
from psllite.imitation.text.sentences import Corpus, Sentence, Sentences
from psllite.store import Store


@dataclass(frozen=True, kw_only=True)
class Run:
    """A trained tagger, and what it cost."""

    tagger: Tagger
    queries: int  # questions to the expert, resumed and skipped ones included
    labelled: int  # words that have the expert's tag, imported ones included
    tastes: int  # of the queries
    words: int  # in the training sentences
    steps: int  # states visited, over all passes
    quit: bool  # whether the expert stopped the run
    _project: Project = field(repr=False)

    @cached_property
    def store(self) -> Store:
        """The words and the run's history, as relations: the live store, if there is one."""
        history = self._project.history
        if not history.is_live:
            history.write(self._project.loop.trace)
        return history.store

    @property
    def counts(self) -> dict[str, int]:
        """The expert's labels by type: spans for a type that has them, and otherwise words."""
        return self._project.log.counts()

    def estimate(self) -> Estimate | None:
        """The tagger's score on new text, judged from the answers; None while they are too few."""
        return estimate(self._project.loop)

    @checked_keywords
    def answers(self, *, find: str | None = None) -> list[Question]:
        """The questions with their ``answer``, first those that the tagger most disagrees with."""
        return self._project.earlier_answers(find)

    @checked_keywords
    def review(self, expert: Expert, *, find: str | None = None) -> "Run":
        """Put `answers` to an expert again. The run with the changes replaces this one."""
        check_callable("expert", expert)
        self._project.review(expert, find)
        return _finished(self._project)

    def distilled(self) -> Tagger:
        """A tagger that needs no heuristic, trained on this one's tags for the training text."""
        return self._project.setting.distilled(self.tagger._policy)

    def export(self, path: str | os.PathLike[str]) -> None:
        """Write the training sentences with the expert's tags, and the tagger's for the rest.

        A ``.jsonl`` or ``.json`` file is for spaCy and Label Studio; any other is CoNLL.
        """
        setting = self._project.setting
        tags = [setting.labels[each] for each in setting.best_actions(self.tagger._policy).tolist()]
        write_tagged(path, tagged_sentences(setting.log, setting.scheme(), tags))


@checked_keywords
def imitate(
    sentences: Sentences,
    *,
    method: str = DEFAULT,
    budget: int | None = None,
    expert: Expert | None = None,
    heuristic: Heuristic | Several | None = None,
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
    vectors: Vectors | str | os.PathLike[str] | None = None,
    classifier: Any = None,
    watch: Callable[[int, Callable[[], Tagger]], object] | None = None,
    progress: Progress = silent,
    ask: str = "words",
    start_from: str | os.PathLike[str] | None = None,
    live: Store | None = None,
) -> Run:
    """Train a tagger, asking at most ``budget`` questions, about words or spans.

    Without an ``expert`` the sentences' gold tags answer, and without a ``heuristic`` their
    heuristic column is used. ``heuristic`` may map names to several, among which hedge learns to
    choose. The default method's default budget is a tenth of the words.
    ``answers`` is a file that keeps every answer, and from which a run resumes. ``watch`` is
    called after each batch, with the number of queries and a function that makes the tagger so
    far. ``start_from`` is a file of tags to import. ``live`` is a store in which the run keeps its
    history as it goes, and whose changes it sees. Settings left at None are the method's own.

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
    check_choice("kind of question", ask, ("words", "spans"))
    check_callable("progress", progress)
    optional: dict[str, object] = {"expert": expert, "features": features, "watch": watch}
    optional["vectors"] = None if isinstance(vectors, str | os.PathLike) else vectors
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
    names = labels_for(corpus.sentences, labels, ask == "spans")
    log = AnswerLog(corpus, names, scheme_for(corpus.sentences, names))
    advice = Advice(log, heuristic)
    history = History(log, advice, live)
    if answers is not None:
        log.keep_in(answers)
    advice.hear(CostlyCalls(answers, progress))
    history.read_first_heuristic()
    _check_advice(advice, settings, method, names)
    if settings.random_heuristic:
        advice.take(log.tags(np.random.default_rng(seed).integers(len(names), size=len(corpus))))
    seen = advice.tags if settings.heuristic_feature and not advice.several else None
    model = as_vectors(vectors)
    inputs = featurise(corpus, seen, features, model, progress=progress)
    view = View(
        scheme=log.scheme,
        heuristic=(advice.several or heuristic) if settings.heuristic_feature else None,
        features=features,
        vectors=model,
        dimensions=inputs.vectors.shape[1],
    )
    project = Project(
        setting=Setting(log, advice, inputs, view, settings, classifier, seed),
        history=history,
        expert=GoldExpert(log) if expert is None else expert,
        budget=budget,
        spans=ask == "spans",
    )
    if live is not None:
        history.read_start()
    if start_from is not None:
        import_tags(start_from, log)

    def after_batch() -> None:
        trace = project.loop.trace
        if settings.passes is None:
            progress("training", len(trace.queried), budget)
        else:
            progress("training", trace.steps, settings.passes * len(corpus))
        if watch is not None:
            watch(len(trace.queried), lambda: project.loop.tagger())

    project.train(after_batch)
    return _finished(project)


def _finished(project: Project) -> Run:
    if not project.log.labelled:
        warn("no-labels", "the expert has tagged no word, so the tagger has learned nothing")
    return Run(
        tagger=project.loop.tagger(),
        queries=project.log.questions,
        labelled=project.log.labelled,
        tastes=len(project.loop.trace.tastes),
        words=len(project.corpus),
        steps=project.loop.trace.steps,
        quit=project.quit,
        _project=project,
    )


def labels_for(
    sentences: Sequence[Sentence], labels: Iterable[str] | None, spans: bool = False
) -> tuple[str, ...]:
    """The labels as given, or else those of the gold tags. For spans, with all that they need."""
    if labels is None:
        labels = {tag for sentence in sentences for tag in sentence.tags or ()}
        if not labels:
            raise OptionError(
                "the sentences have no gold tags, so name the labels and an expert to ask"
            )
    names = label_set(labels)
    if spans:
        scheme = scheme_for(sentences, names)
        has_gold = any(sentence.tags for sentence in sentences)
        if scheme.name == "mixed" or (has_gold and OUTSIDE not in names):
            raise OptionError(
                "span questions need labels of one scheme, such as O, B-PER and I-PER, "
                f"not {', '.join(names):.80}"
            )
        names = label_set(scheme.completed(names))
    if len(names) < 2:
        raise DataError(f"a tagger needs at least two labels, but has only {list(names)}")
    return names


def scheme_for(sentences: Sequence[Sentence], labels: Sequence[str]) -> Scheme:
    return Scheme.of(labels, (sentence.tags for sentence in sentences if sentence.tags))


def _check_advice(advice: Advice, method: Method, name: str, labels: Sequence[str]) -> None:
    if advice.tags is None and method.uses_heuristic and name != DEFAULT:
        raise OptionError(f"method {name} needs a heuristic, and the sentences have no such column")
    if advice.heuristic is not None and not method.uses_heuristic:
        raise OptionError(f"method {name} does not use the heuristic; leave it out, or use margin")
    given = {f"the heuristic {each}": tags for each, tags in advice.opinions.items()}
    for whose, tags in (given or {"the heuristic": advice.tags or []}).items():
        if advice.heuristic is not None and len(set(tags)) == 1:
            message = f"{whose} gives every word {tags[0] or 'no tag'}, so it is of no help"
            warn("constant-heuristic", message)
    if advice.tags and method.difference_classifier and method.uses_heuristic:
        proposed = [tag for tag in advice.tags if tag and tag != OUTSIDE]
        # A large dictionary may well know a rare tag that the sentences lack.
        if 10 * sum(tag not in labels for tag in proposed) > len(proposed):
            warn_unknown(proposed, labels, "the heuristic", "they are never trusted")
