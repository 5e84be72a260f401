"""The ways to combine linkers, each a learner of the expert-process library."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np

from psllite._util.bundled import bundled
from psllite.experts.learners.base import Learner
from psllite.experts.learners.baselines import (
    FixedPipeline,
    GlobalAverage,
    LocalAverage,
    MajorityVote,
)
from psllite.experts.learners.batch import BatchPSL
from psllite.experts.learners.hedge import Hedge
from psllite.experts.linking.corpus.documents import Document, Mention, links
from psllite.experts.linking.process import LINK, SPOT, Spotted
from psllite.experts.process import Process, Step
from psllite.experts.running.calls import Failure, call_all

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


def look_ahead(method: str) -> float:
    """δ. Without it, a weight is the chance of being right."""
    return 0.5 if method.endswith("-published") else 0.0


def options(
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


def best_pipeline(process: Process, documents: Sequence[Document], seed: int) -> tuple[str, str]:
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
