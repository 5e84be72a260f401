"""One method on one fold, and many of those side by side."""

import multiprocessing
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from typing import Any

from psllite._util.diagnostics import collect, report
from psllite.errors import Diagnostic
from psllite.experts.linking.annotator import train
from psllite.experts.linking.corpus.documents import Document, Mention
from psllite.experts.linking.evaluation.metering import Metered
from psllite.experts.linking.linkers import Recorded
from psllite.experts.linking.process import is_right

Split = tuple[list[Document], list[Document]]
Task = tuple[Split, dict[str, Any]]
"""Training and held-out documents, and the options of `train`."""

_WITHOUT_TRUST = ("majority", "pipeline")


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
