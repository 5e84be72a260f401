"""Cross-validation by document, or transfer to a test corpus, for several methods at once."""

import multiprocessing
import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np

from psllite._util.arrays import Floats
from psllite._util.checks import check_choice, check_count, checked_keywords
from psllite._util.diagnostics import collect, report, warn
from psllite._util.progress import Progress, silent
from psllite.errors import DataError, Diagnostic, OptionError
from psllite.experts.linking.annotator import METHODS, as_budget, train
from psllite.experts.linking.comparison import (
    Comparison,
    Row,
    gain_interval,
    score,
    tally,
    trust_score,
)
from psllite.experts.linking.documents import Document, Mention, Span, check_labelled
from psllite.experts.linking.kernels import kernel_names, make_kernels
from psllite.experts.linking.linkers import Linker, Linkers, Recorded, as_linkers, workers_for
from psllite.experts.linking.process import is_right
from psllite.experts.running.calls import Failure

Split = tuple[list[Document], list[Document]]
Task = tuple[Split, dict[str, Any]]
"""Training and held-out documents, and the options of `train`."""

_WITHOUT_TRUST = ("majority", "pipeline")


class Metered(Linker):
    """Every fold and method gets the same answer to a question, a failure included."""

    def __init__(self, linker: Linker) -> None:
        self._linker, self.remote = linker, linker.remote
        self.recorded = isinstance(linker, Recorded)
        self._answers: dict[object, Any] = {}
        self._lock = threading.Lock()
        self.calls = 0

    @property
    def steps(self) -> tuple[bool, bool]:
        return self._linker.steps

    @property
    def failures(self) -> list[Exception]:
        return [answer for answer in self._answers.values() if isinstance(answer, Exception)]

    @property
    def questions(self) -> int:
        return len(self._answers)

    def spot(self, document: Document) -> list[Span]:
        return self._ask(document, lambda: self._linker.spot(document))

    def link(self, document: Document, spans: Sequence[Span]) -> list[Mention]:
        return self._ask((document, *spans), lambda: self._linker.link(document, spans))

    def _ask(self, question: object, call: Callable[[], list[Any]]) -> list[Any]:
        with self._lock:
            self.calls += 1
        if self.recorded:
            return call()
        if question not in self._answers:
            try:
                self._answers[question] = call()
            except Exception as error:
                self._answers[question] = error
        answer = self._answers[question]
        if isinstance(answer, Exception):
            raise answer.with_traceback(None)
        return list(answer)


@dataclass(frozen=True)
class Trial:
    """``opinions`` holds (was right, its chance) by step, and before or after asking."""

    predictions: list[list[Mention]]
    calls: int
    training_calls: int
    opinions: dict[tuple[str, str], list[tuple[bool, float]]]


def run_trials(
    tasks: Sequence[Task], linkers: Mapping[str, Metered], workers: int
) -> Iterator[Trial]:
    """In order. Only recorded linkers can go to other processes."""
    workers = min(workers, len(tasks))
    if workers < 2 or not all(linker.recorded for linker in linkers.values()):
        yield from (_trial(task, linkers) for task in tasks)
        return
    # A fork would copy the locks of threads that it leaves behind.
    context = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(workers, context, os.putenv, ("OMP_NUM_THREADS", "1"))
    try:
        for trial, diagnostics in pool.map(_trial_elsewhere, tasks, [list(linkers)] * len(tasks)):
            for diagnostic in diagnostics:
                report(diagnostic)
            yield trial
    finally:
        pool.shutdown(cancel_futures=True)


def _trial_elsewhere(task: Task, names: list[str]) -> tuple[Trial, list[Diagnostic]]:
    with collect(hold=True) as found:
        trial = _trial(task, {name: Metered(Recorded(name)) for name in names})
    return trial, found


def _trial(task: Task, linkers: Mapping[str, Metered]) -> Trial:
    (training, held_out), options = task
    before = sum(linker.calls for linker in linkers.values())
    learner = train(training, linkers=linkers, **options).learner
    training_calls = sum(linker.calls for linker in linkers.values()) - before
    episodes = learner.run_many(held_out, explore=False)
    opinions: dict[tuple[str, str], list[tuple[bool, float]]] = defaultdict(list)
    for document, episode in zip(held_out, episodes, strict=True):
        judge = is_right(document)
        for part in () if options["method"] in _WITHOUT_TRUST else episode.rounds:
            for opinion in part.opinions:
                if opinion.asked:
                    right = judge(part.step, opinion.candidate, opinion.action)
                    opinions[part.step, "before"].append((right, opinion.prior))
                    opinions[part.step, "after"].append((right, opinion.posterior))
    predictions = [episode.output or [] for episode in episodes]
    return Trial(predictions, sum(episode.calls for episode in episodes), training_calls, opinions)


@checked_keywords
def evaluate(
    documents: Iterable[Document],
    *,
    test: Iterable[Document] | None = None,
    methods: Iterable[str] = METHODS,
    linkers: Linkers | None = None,
    budget: Sequence[int] | None = None,
    folds: int = 10,
    kernels: Iterable[str] | None = None,
    pos: bool = False,
    embeddings: str | PathLike[str] | None = None,
    rules: str | PathLike[str] | None = None,
    seed: int = 0,
    workers: int = 1,
    progress: Progress = silent,
) -> Comparison:
    """Score methods, and each linker alone, on documents that they were not trained on.

    These are ``test`` if it is given, and otherwise each of ``folds`` parts of ``documents`` in
    turn. With recorded linkers, up to ``workers`` processes share the folds; a script then needs
    the usual ``if __name__ == "__main__"``. The other options are those of `train`.
    """
    names = list(dict.fromkeys([methods] if isinstance(methods, str) else methods))
    if not names:
        raise OptionError(f"choose at least one method from {', '.join(METHODS)}")
    for name in names:
        check_choice("method", name, METHODS)
    if rules is not None and "psl" not in names:
        raise OptionError("rules belong to the method psl, which is not among those chosen")
    check_count("seed", seed, 0)
    check_count("workers", workers)
    documents = check_labelled(documents)
    held_out = documents if test is None else check_labelled(test)
    if test is not None:  # a text that is scored is not trained on
        texts = {document.text for document in held_out}
        if not (documents := [document for document in documents if document.text not in texts]):
            raise DataError("every training text is a test text too; test on other documents")
    splits = cross_validation(documents, folds, seed) if test is None else [(documents, held_out)]
    chosen = as_linkers(linkers, documents if test is None else documents + held_out)
    metered = {name: Metered(linker) for name, linker in chosen.items()}
    model = None if embeddings is None else str(embeddings)
    used = kernel_names(kernels, pos, model)
    make_kernels(used, model)  # a missing extra should be reported before the work starts
    limit = as_budget(budget)
    options = {"budget": limit, "kernels": used, "embeddings": model, "seed": seed}

    with _failures_summed_up(metered):
        alone = {
            name: _alone(linker, held_out, workers_for(metered))
            for name, linker in metered.items()
            if all(linker.steps)
        }
        counts = {name: tally(held_out, found) for name, found in alone.items()}
        singles = {
            name: Row(score(counts[name], seed), None, 2.0, 0.0, {}, alone[name]) for name in alone
        }
        best = max(singles, key=lambda name: singles[name].score.f1, default=None)
        tasks = [
            (split, {**options, "method": name, "rules": rules if name == "psl" else None})
            for name in names
            for split in splits
        ]
        trials: dict[str, list[Trial]] = {name: [] for name in names}
        progress("folds", 0, len(tasks))
        for done, trial in enumerate(run_trials(tasks, metered, workers)):
            trials[names[done // len(splits)]].append(trial)
            progress("folds", done + 1, len(tasks))
    baseline = None if best is None else counts[best]
    rows = {name: _row(trials[name], splits, held_out, baseline, seed) for name in names}
    folds_used = len(splits) if test is None else None
    return Comparison(held_out, rows, singles, best, folds_used, limit, used)


def cross_validation(documents: Sequence[Document], folds: int, seed: int) -> list[Split]:
    """(training, held-out) for each fold. Copies of a text stay on one side."""
    check_count("folds", folds, 2)
    texts = list(dict.fromkeys(document.text for document in documents))
    if folds > len(texts):
        raise DataError(f"{folds} folds need as many different texts, but there are {len(texts)}")
    draws = np.random.default_rng(seed).permutation(len(texts)) % folds
    fold_of = dict(zip(texts, draws.tolist(), strict=True))
    return [
        (
            [document for document in documents if fold_of[document.text] != fold],
            [document for document in documents if fold_of[document.text] == fold],
        )
        for fold in range(folds)
    ]


def _row(
    trials: Sequence[Trial],
    splits: Sequence[Split],
    held_out: Sequence[Document],
    baseline: Floats | None,
    seed: int,
) -> Row:
    """One method's folds, pooled."""
    found: dict[Document, list[Mention]] = {}
    opinions: dict[tuple[str, str], list[tuple[bool, float]]] = defaultdict(list)
    for trial, (_, own) in zip(trials, splits, strict=True):
        found.update(zip(own, trial.predictions, strict=True))
        for key, pairs in trial.opinions.items():
            opinions[key] += pairs
    predictions = [found[document] for document in held_out]
    counts = tally(held_out, predictions)
    return Row(
        score(counts, seed),
        None if baseline is None else gain_interval(counts, baseline, seed),
        sum(trial.calls for trial in trials) / len(held_out),
        sum(trial.training_calls for trial in trials) / sum(len(split[0]) for split in splits),
        {key: trust_score(*np.array(pairs).T) for key, pairs in opinions.items()},
        predictions,
    )


def _alone(linker: Linker, documents: Sequence[Document], workers: int) -> list[list[Mention]]:
    def annotate(document: Document) -> list[Mention]:
        try:
            return linker.link(document, linker.spot(document))
        except Exception:  # the meter has it, and it is reported with the rest
            return []

    if not linker.remote:
        return list(map(annotate, documents))
    pool = ThreadPoolExecutor(workers)
    try:
        return list(pool.map(annotate, documents))
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def _failures_summed_up(linkers: Mapping[str, Metered]) -> Iterator[None]:
    """One warning for each linker that failed, and each other warning once for all folds."""
    with collect(hold=True) as found:
        yield
    for diagnostic in dict.fromkeys(found):
        if diagnostic.code != "expert-failed":
            report(diagnostic)
    failed = {name: linker for name, linker in linkers.items() if linker.failures}
    for name, linker in failed.items():
        first = Failure("", name, linker.failures[0]).cause
        warn(
            "expert-failed",
            f"the linker {name!r} was skipped on {len(linker.failures):,} of "
            f"{linker.questions:,} different calls, first after {first}",
        )
    if sum(len(linker.failures) == linker.questions for linker in failed.values()) == len(linkers):
        raise DataError("every call to every linker failed, so there is nothing to score")
