"""Train a combination of linkers by one of the methods, save it, and annotate new text with it."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from numbers import Integral
from os import PathLike
from typing import Any

import numpy as np

from psllite._util.bundled import bundled
from psllite._util.checks import check_choice, check_count, checked_keywords
from psllite._util.formats import stored_version
from psllite._util.progress import Progress, silent
from psllite.errors import DataError, OptionError
from psllite.experts.learners.base import Learner
from psllite.experts.learners.baselines import (
    FixedPipeline,
    GlobalAverage,
    LocalAverage,
    MajorityVote,
)
from psllite.experts.learners.batch import BatchPSL
from psllite.experts.learners.hedge import Hedge
from psllite.experts.linking.documents import Document, Mention, check_labelled, links
from psllite.experts.linking.kernels import kernel_names, make_kernels
from psllite.experts.linking.linkers import Linker, Linkers, Recorded, as_linkers, check_recorded
from psllite.experts.linking.process import LINK, SPOT, Spotted, linking_process, reward_for
from psllite.experts.process import Process, Step
from psllite.experts.running.calls import Failure, call_all
from psllite.experts.running.episode import Episode
from psllite.store import Store

_VERSION = 1
_KEY = "linking"
_CHUNK = 200  # documents annotated at once
LEARNERS: Mapping[str, type[Learner]] = {
    "psl": BatchPSL,
    "hedge": Hedge,
    "psl-published": BatchPSL,
    "hedge-published": Hedge,
    "loc-avg": LocalAverage,
    "gl-avg": GlobalAverage,
    "majority": MajorityVote,
    "pipeline": FixedPipeline,
}
METHODS = tuple(LEARNERS)
WITH_KERNELS = ("psl", "hedge", "psl-published", "hedge-published", "loc-avg")

# Step 1 passes on every span, and step 2 decides: a span dropped early could never come back.
_OUR_CUTS = {SPOT: 0.0, LINK: "f1"}
_BATCHES = 3
_STEPS = 30
# Linkers' weights lie tens of times apart, which the default prior would not allow.
_REGULARIZATION = 0.1
_SAMPLE = 10_000
# The published rules relate every pair of linkers on every span: this many make 900,000 rows.
_PUBLISHED_PAIRS = 32_000


@dataclass(frozen=True)
class _Setup:
    """What it takes, besides the linkers themselves, to make the same process again."""

    method: str
    spotters: Sequence[str]
    disambiguators: Sequence[str]
    budget: Sequence[int] | None
    kernels: Sequence[str]
    embeddings: str | None
    look_ahead: float

    def process(self, linkers: Mapping[str, Linker]) -> Process:
        return linking_process(
            {name: linkers[name] for name in self.spotters},
            {name: linkers[name] for name in self.disambiguators},
            make_kernels(self.kernels, self.embeddings),
            self.budget,
            self.look_ahead,
        )


class Annotator:
    """A trained combination of linkers, from `train` or `Annotator.open`."""

    def __init__(self, setup: _Setup, linkers: Mapping[str, Linker], learner: Learner) -> None:
        self._setup, self._linkers = setup, linkers
        self.learner = learner
        learner.store.metadata[_KEY] = {"version": _VERSION, **asdict(setup)}

    def annotate(self, document: str | Document) -> list[Mention]:
        """The linked mentions of a text. Recorded linkers need a `Document` with their output."""
        return self.annotate_many([document])[0]

    @checked_keywords
    def annotate_many(
        self, documents: Iterable[str | Document], *, progress: Progress = silent
    ) -> list[list[Mention]]:
        """`annotate` for each, and faster than one by one."""
        if isinstance(documents, str | Document):
            raise OptionError("annotate_many takes a list of texts; for one, use annotate")
        given = [
            one if isinstance(one, Document) else Document(f"text {number}", one)
            for number, one in enumerate(documents, 1)
        ]
        check_recorded(self._linkers, given)
        found: list[list[Mention]] = []
        for start in range(0, len(given), _CHUNK):
            chunk = given[start : start + _CHUNK]
            found += map(_output, chunk, self.learner.run_many(chunk, explore=False))
            progress("documents", len(found), len(given))
        return found

    def save(self, path: str | PathLike[str]) -> None:
        """Write a store with the history, rules and weights. It holds no code and no address."""
        self.learner.save(path)

    @classmethod
    @checked_keywords
    def open(cls, path: str | PathLike[str], *, linkers: Linkers | None = None) -> Annotator:
        """Linkers that are not given again, by name, are taken from each document's record."""
        store = Store.open(path)
        saved = store.metadata.get(_KEY, {})
        stored_version(saved or None, path, "a trained annotator", newest=_VERSION)
        setup = _Setup(**{key: value for key, value in saved.items() if key != "version"})
        names = dict.fromkeys([*setup.spotters, *setup.disambiguators])
        given = as_linkers(linkers) if linkers else {}
        for name, linker in given.items():
            check_choice("linker", name, names)
            needed = name in setup.spotters, name in setup.disambiguators
            for verb, need, able in zip(("spot", "link"), needed, linker.steps, strict=True):
                if need and not able:
                    raise OptionError(f"{path} was trained with a {name!r} that could {verb}")
        chosen = {name: given.get(name) or Recorded(name) for name in names}
        learner = LEARNERS[setup.method].from_store(store, setup.process(chosen), waiting=0)
        return cls(setup, chosen, learner)

    def __repr__(self) -> str:
        return f"<Annotator: {self._setup.method} over {', '.join(self._linkers)}>"


@checked_keywords
def train(
    documents: Iterable[Document],
    *,
    method: str = "psl",
    linkers: Linkers | None = None,
    budget: Sequence[int] | None = None,
    kernels: Iterable[str] | None = None,
    pos: bool = False,
    embeddings: str | PathLike[str] | None = None,
    rules: str | PathLike[str] | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Annotator:
    """Learn from documents with gold links whom to ask and whose answer to believe.

    ``linkers`` are by default all that the documents record. ``budget`` is the most calls a
    document in each of the two steps, in training too. ``kernels`` replaces the default ones;
    ``pos`` and ``embeddings`` (a model's name or folder) add the optional ones. ``rules`` is a
    file to use in place of ``ep_rules/linking.psl``.
    """
    check_choice("method", method, METHODS)
    check_count("seed", seed, 0)
    if rules is not None and method != "psl":
        raise OptionError(f"rules belong to the method psl, not to {method}")
    documents = check_labelled(documents)
    chosen = as_linkers(linkers, documents)
    model = None if embeddings is None else str(embeddings)
    names = kernel_names(kernels, pos, model)
    if method not in WITH_KERNELS:
        names, model = (), None
    spotters, disambiguators = (
        tuple(name for name, linker in chosen.items() if linker.steps[step]) for step in (0, 1)
    )
    # Without looking ahead, a weight is the chance of being right.
    look_ahead = 0.5 if method.endswith("-published") else 0.0
    setup = _Setup(method, spotters, disambiguators, as_budget(budget), names, model, look_ahead)
    process = setup.process(chosen)
    options = _options(method, process, rules, len(documents))
    if not any(mention.entity for document in documents for mention in document.gold or ()):
        raise DataError("the training documents have no gold links, so there is nothing to learn")
    if method == "pipeline":
        pipeline = _best_pipeline(process, documents, seed)
        options, documents = {"experts": pipeline}, []
    learner = LEARNERS[method](process, seed=seed, waiting=0, **options)
    # Corpora come sorted by genre, and an online learner would fit the last one.
    order = np.random.default_rng(seed).permutation(len(documents)).tolist()
    learner.fit([(documents[at], reward_for(documents[at])) for at in order], progress=progress)
    return Annotator(setup, chosen, learner)


def as_budget(budget: Sequence[int] | None) -> tuple[int, int] | None:
    if budget is None:
        return None
    calls = tuple(budget) if isinstance(budget, Iterable) else ()
    if len(calls) != 2 or not all(isinstance(n, Integral) and n >= 1 for n in calls):
        raise OptionError(
            "a budget is two whole numbers from 1, the calls to find mentions and the calls to "
            f"link them, such as 2,4; not {budget!r}"
        )
    return int(calls[0]), int(calls[1])


def _output(document: Document, episode: Episode) -> list[Mention]:
    if episode.output is None:
        failure = episode.failures[-1]
        raise DataError(
            f"document {document.id!r}: every linker that was asked to {failure.step} failed; "
            f"{failure.expert}: {failure.cause}"
        )
    return list(episode.output)


def _options(
    method: str, process: Process, rules: str | PathLike[str] | None, episodes: int
) -> dict[str, Any]:
    """What the method's learner is made with."""
    rationed = any(step.budget for step in process.steps)
    # Where every linker is asked, what is learned early changes nothing that is seen later.
    batch = math.ceil(episodes / _BATCHES) if rationed else episodes
    if method == "psl-published":
        linkers = max(len(step.experts) for step in process.steps)
        sample = min(_SAMPLE, math.ceil(_PUBLISHED_PAIRS / linkers**2))
        return {"published": True, "batch": batch, "sample": sample}
    if method == "psl":
        folder = bundled("ep_rules")
        return {
            "a_priori": {
                SPOT: folder / "linking_spot_a_priori.psl",
                LINK: folder / "linking_a_priori.psl",
            },
            "a_posteriori": {
                SPOT: folder / "linking_spot.psl",
                LINK: folder / "linking.psl" if rules is None else rules,
            },
            "cut": _OUR_CUTS,
            "fallback": [LINK],
            "batch": batch,
            "sample": _SAMPLE,
            "steps": _STEPS,
            "regularization": _REGULARIZATION,
        }
    if method == "hedge-published":
        return {"rung": "boosted"}
    return {"cut": _OUR_CUTS, "calibrate": True, "fallback": [LINK]} if method == "hedge" else {}


def _best_pipeline(process: Process, documents: Sequence[Document], seed: int) -> tuple[str, str]:
    """The spotter and the linker with the best F1 together, asked at random within the budget."""
    spot, link = process.steps
    generator = np.random.default_rng(seed)

    def ask(step: Step, state: object) -> dict[str, dict[Any, Any]]:
        names = generator.permutation(list(step.experts)).tolist()[: step.budget]
        replies = call_all(step, [(state, name) for name in names], process.workers)
        pairs = zip(names, replies, strict=True)
        return {name: reply.action for name, reply in pairs if not isinstance(reply, Failure)}

    right: Counter[tuple[str, str]] = Counter()
    total: Counter[tuple[str, str]] = Counter()
    for document in documents:
        gold, spotted = links(document, document.gold or ()), ask(spot, document)
        union = tuple(sorted({span for spans in spotted.values() for span in spans}))
        for linker, entities in ask(link, Spotted(document, union)).items():
            for spotter, spans in spotted.items():
                predicted = links(document, (Mention(s, e, entities.get((s, e))) for s, e in spans))
                right[spotter, linker] += len(predicted & gold)
                total[spotter, linker] += len(predicted) + len(gold)
    pipelines = [(spotter, linker) for spotter in spot.experts for linker in link.experts]
    return max(pipelines, key=lambda pair: right[pair] / max(total[pair], 1))
