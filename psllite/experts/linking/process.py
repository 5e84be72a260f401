"""Entity linking as an expert process: step 1 finds mentions, and step 2 links them."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from psllite.experts.kernels import Kernel
from psllite.experts.linking.documents import Document, Mention, Span, entity_key, links
from psllite.experts.linking.kernels import likely_names, setting, shape
from psllite.experts.linking.linkers import Linker, workers_for
from psllite.experts.process import Process, Step
from psllite.experts.running.episode import Proposal

SPOT, LINK = "spot", "link"
_MENTION = "mention"


@dataclass(frozen=True, eq=False)
class Spotted:
    """The state of step 2: a document, and the spans that are to be linked."""

    document: Document
    spans: tuple[Span, ...]

    @property
    def text(self) -> str:
        return self.document.text

    @cached_property
    def key(self) -> str:
        """Tells documents apart in the rules' relations, whatever their ids."""
        return hashlib.blake2b(self.text.encode(errors="replace"), digest_size=8).hexdigest()

    @cached_property
    def nesting(self) -> dict[Span, str]:
        """Whether each span lies inside another, has another inside it, both or neither."""
        # In this order a span comes after all that hold it.
        spans = sorted(self.spans, key=lambda span: (span[0], -span[1]))
        ends = np.array([end for _, end in spans])
        inner = np.r_[False, np.maximum.accumulate(ends)[:-1] >= ends[1:]]
        outer = np.r_[np.minimum.accumulate(ends[::-1])[::-1][1:] <= ends[:-1], False]
        kinds = ("neither", "inner", "outer", "both")
        return {span: kinds[kind] for span, kind in zip(spans, inner + 2 * outer, strict=True)}


def _overlap(first: Span, second: Span) -> bool:
    return first[0] < second[1] and second[0] < first[1]


def _form(state: Spotted, span: Span, entity: str) -> dict[tuple[str, str], float]:
    return {
        ("shape", shape(state.text[span[0] : span[1]])): 1.0,
        ("setting", setting(state.text, span)): 1.0,
        ("nesting", state.nesting[span]): 1.0,
    }


def _spotter(linker: Linker) -> Callable[[Document], dict[Span, str]]:
    return lambda document: dict.fromkeys(linker.spot(document), _MENTION)


def _disambiguator(linker: Linker) -> Callable[[Spotted], dict[Span, str | None]]:
    return lambda state: {one.span: one.entity for one in linker.link(state.document, state.spans)}


def _mentions(state: Spotted, chosen: Mapping[Span, str]) -> list[Mention]:
    return [Mention(*span, entity) for span, entity in sorted(chosen.items())]


def linking_process(
    spotters: Mapping[str, Linker],
    disambiguators: Mapping[str, Linker],
    kernels: Sequence[Kernel],
    budget: Sequence[int] | None,
    look_ahead: float,
) -> Process:
    spot_budget, link_budget = budget or (None, None)
    spot = Step(
        SPOT,
        {name: _spotter(linker) for name, linker in spotters.items()},
        budget=spot_budget,
        kernels=kernels,
        candidates=lambda document: (),
        probes=lambda document: likely_names(document.text),
        advance=lambda document, chosen: Spotted(document, tuple(sorted(chosen))),
    )
    link = Step(
        LINK,
        {name: _disambiguator(linker) for name, linker in disambiguators.items()},
        budget=link_budget,
        kernels=kernels,
        candidates=lambda state: state.spans,
        conflict=_overlap,
        agree=lambda first, second: entity_key(first) == entity_key(second),
        advance=_mentions,
        action_facts={"Form": _form, "InText": lambda state, span, entity: state.key},
    )
    workers = workers_for({**spotters, **disambiguators})
    return Process([spot, link], look_ahead=look_ahead, workers=workers)


def is_right(document: Document) -> Callable[[str, Span, Any], bool]:
    """Judges (step, span, action) by the gold. Silence is right where there is nothing to find."""
    spans = {mention.span for mention in document.gold or ()}
    linked = links(document, document.gold or ())
    linked_spans = {mention.span for mention in linked}

    def judge(step: str, span: Span, action: Any) -> bool:
        if step == SPOT:
            return (action is not None) == (span in spans)
        if action is None:
            return span not in linked_spans
        return links(document, [Mention(*span, action)]) <= linked

    return judge


def reward_for(document: Document) -> Callable[[Proposal], float]:
    judge = is_right(document)
    return lambda proposal: float(judge(proposal.step, proposal.candidate, proposal.action))
