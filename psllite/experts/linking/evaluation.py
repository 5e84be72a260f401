"""Cross-validation by document, or transfer to a test corpus, for several methods at once."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from os import PathLike
from typing import Any

import numpy as np

from psllite.errors import DataError, OptionError, PSLWarning, check_choice, checked_keywords, warn
from psllite.experts.checks import check_count
from psllite.experts.linking.annotator import as_budget, train
from psllite.experts.linking.comparison import Comparison, Row
from psllite.experts.linking.documents import Document, Mention, check_labelled
from psllite.experts.linking.kernels import kernel_names, make_kernels
from psllite.experts.linking.linkers import Linker, Linkers, as_linkers, workers_for
from psllite.experts.linking.metering import Metered
from psllite.experts.linking.methods import METHODS
from psllite.experts.linking.process import is_right
from psllite.experts.linking.scoring import gain_interval, score, tally, trust_score
from psllite.progress import Progress, silent

Split = tuple[list[Document], list[Document]]
_WITHOUT_TRUST = ("majority", "pipeline")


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
    progress: Progress = silent,
) -> Comparison:
    """Score methods, and each linker alone, on documents that they were not trained on.

    These are ``test`` if it is given, and otherwise each of ``folds`` parts of ``documents`` in
    turn. The other options are those of `train`.
    """
    names = list(dict.fromkeys([methods] if isinstance(methods, str) else methods))
    for name in names:
        check_choice("method", name, METHODS)
    if rules is not None and "psl" not in names:
        raise OptionError("rules belong to the method psl, which is not among those chosen")
    check_count("seed", seed, 0)
    documents = check_labelled(documents)
    held_out = documents if test is None else check_labelled(test)
    splits = cross_validation(documents, folds, seed) if test is None else [(documents, held_out)]
    if test is not None and (seen := {d.text for d in documents} & {d.text for d in held_out}):
        warn(f"{len(seen):,} of the test texts are in the training documents too")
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
        rows = {}
        for number, name in enumerate(names):
            trial = _Trial(metered)
            for fold, split in enumerate(splits):
                progress(name, number * len(splits) + fold, len(names) * len(splits))
                trial.run(split, method=name, rules=rules if name == "psl" else None, **options)
            predictions = [trial.predictions[document] for document in held_out]
            own = tally(held_out, predictions)
            rows[name] = Row(
                score(own, seed),
                None if best is None else gain_interval(own, counts[best], seed),
                trial.calls / len(held_out),
                trial.training_calls / sum(len(training) for training, _ in splits),
                {key: trust_score(*np.array(pairs).T) for key, pairs in trial.opinions.items()},
                predictions,
            )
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


class _Trial:
    """What one method did on the held-out documents of the folds so far."""

    def __init__(self, linkers: Mapping[str, Metered]) -> None:
        self._linkers = linkers
        self.calls = self.training_calls = 0
        self.predictions: dict[Document, list[Mention]] = {}
        self.opinions: dict[tuple[str, str], list[tuple[bool, float]]] = defaultdict(list)

    def _spent(self) -> int:
        return sum(linker.calls for linker in self._linkers.values())

    def run(self, split: Split, method: str, **options: Any) -> None:
        training, held_out = split
        before = self._spent()
        learner = train(training, method=method, linkers=self._linkers, **options).learner
        self.training_calls += self._spent() - before
        episodes = learner.run_many(held_out, explore=False)
        for document, episode in zip(held_out, episodes, strict=True):
            self.calls += episode.calls
            self.predictions[document] = episode.output or []
            judge = is_right(document)
            for part in () if method in _WITHOUT_TRUST else episode.rounds:
                for opinion in part.opinions:
                    if opinion.asked:
                        right = judge(part.step, opinion.candidate, opinion.action)
                        self.opinions[part.step, "before"].append((right, opinion.prior))
                        self.opinions[part.step, "after"].append((right, opinion.posterior))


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
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", PSLWarning)
        warnings.filterwarnings("ignore", "step .* was skipped after", PSLWarning)
        yield
    for one in {str(one.message): one for one in caught}.values():
        warnings.warn_explicit(one.message, one.category, one.filename, one.lineno)
    failed = {name: linker for name, linker in linkers.items() if linker.failures}
    for name, linker in failed.items():
        first = linker.failures[0]
        warn(
            f"the linker {name!r} was skipped on {len(linker.failures):,} of "
            f"{linker.questions:,} different calls, first after {type(first).__name__}: {first}"
        )
    if sum(len(linker.failures) == linker.questions for linker in failed.values()) == len(linkers):
        raise DataError("every call to every linker failed, so there is nothing to score")
