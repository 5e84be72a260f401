"""The experts of entity linking: each finds mentions (step 1), links them (step 2), or both."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from functools import lru_cache
from itertools import product
from typing import Any

from psllite._util.checks import checked_keywords
from psllite._util.spelling import did_you_mean
from psllite.errors import DataError, OptionError
from psllite.experts.history.vocabulary import check_names
from psllite.experts.linking.documents import Document, Mention, Span, checked_mentions


class Linker:
    """An expert made of a function for either step, or for both.

    ``spot(text)`` returns the ``(start, end)`` of each mention. ``link(text, spans)`` returns
    ``(start, end, entity)`` for the spans that it can link.
    """

    remote = False
    """Whether calls spend their time waiting, and so should run side by side."""

    @checked_keywords
    def __init__(
        self,
        *,
        spot: Callable[[str], Iterable[Any]] | None = None,
        link: Callable[[str, list[Span]], Iterable[Any]] | None = None,
    ) -> None:
        given = [function for function in (spot, link) if function is not None]
        if not given or not all(map(callable, given)):
            raise OptionError("a Linker needs a function for spot, for link, or for both")
        self._spot, self._link = spot, link
        # Beside services, a user's function is called from threads, but one call at a time.
        self._turn = nullcontext() if self.remote else threading.Lock()

    @property
    def steps(self) -> tuple[bool, bool]:
        """Whether it spots, and whether it links."""
        return self._spot is not None, self._link is not None

    def spot(self, document: Document) -> list[Span]:
        """The spans that it takes for mentions."""
        assert self._spot is not None
        with self._turn:
            found = _checked(self._spot(document.text), document)
        return list(dict.fromkeys(mention.span for mention in found))

    def link(self, document: Document, spans: Sequence[Span]) -> list[Mention]:
        """Its links for exactly these spans, at most one each."""
        assert self._link is not None
        with self._turn:
            return _on(spans, _checked(self._link(document.text, list(spans)), document))


class Recorded(Linker):
    """What the documents record under a name. It links only the spans that it found itself."""

    steps = (True, True)

    def __init__(self, name: str) -> None:
        self.name = name

    def spot(self, document: Document) -> list[Span]:
        return list(dict.fromkeys(mention.span for mention in document.experts[self.name]))

    def link(self, document: Document, spans: Sequence[Span]) -> list[Mention]:
        return _on(spans, document.experts[self.name])


Linkers = Mapping[str, Linker | Callable[[str], Iterable[Any]] | None] | Iterable[str]
"""Names of recorded output; or, by name, a `Linker`, a function, or None for recorded output."""


def as_linkers(linkers: Linkers | None, documents: Sequence[Document] = ()) -> dict[str, Linker]:
    """The linkers by name. None means every one that the documents record."""
    if linkers is None:
        linkers = sorted({name for document in documents for name in document.experts})
    if not isinstance(linkers, Mapping):
        names = [linkers] if isinstance(linkers, str) else list(linkers)
        if not all(isinstance(name, str) for name in names):
            raise OptionError("give each linker a name, as in linkers={'mine': function}")
        if len(set(names)) < len(names):
            raise OptionError(f"a linker is named twice in {', '.join(names)}")
        linkers = dict.fromkeys(names)
    chosen = {name: _as_linker(name, linker) for name, linker in linkers.items()}
    if not chosen:
        raise OptionError("there are no linkers: the documents record none, and none was given")
    for step, verb in enumerate(("finds", "links") if documents else ()):
        if not any(linker.steps[step] for linker in chosen.values()):
            raise OptionError(f"none of the linkers {verb} mentions")
    check_recorded(chosen, documents)
    return chosen


def workers_for(linkers: Mapping[str, Linker]) -> int:
    """Threads for a step's calls. They help only where some linker waits on a service."""
    return len(linkers) if any(linker.remote for linker in linkers.values()) else 1


def check_recorded(linkers: Mapping[str, Linker], documents: Sequence[Document]) -> None:
    recorded = [name for name, linker in linkers.items() if isinstance(linker, Recorded)]
    for name, document in product(recorded, documents):
        if name not in document.experts:
            hint = did_you_mean(name, document.experts) or (
                "; record it (an empty list if it found nothing), "
                "or give that linker as a service or a function"
            )
            raise DataError(
                f"document {document.id!r} has no recorded output of the linker {name!r} "
                f"(it has {', '.join(document.experts) or 'none'}){hint}"
            )


def _as_linker(name: str, linker: object) -> Linker:
    check_names("linkers", [name])
    if linker is None:
        return Recorded(name)
    if isinstance(linker, Linker):
        return linker
    if not callable(linker):
        raise OptionError(f"the linker {name!r} must be a function or a Linker, not {linker!r:.60}")

    @lru_cache(maxsize=4096)  # so that one call serves both steps of a document
    def annotate(text: str) -> tuple[Mention, ...]:
        return checked_mentions(linker(text), text, "its answer")

    return Linker(spot=annotate, link=lambda text, spans: annotate(text))


def _checked(answer: object, document: Document) -> tuple[Mention, ...]:
    return checked_mentions(answer, document.text, f"its answer for document {document.id!r}")


def _on(spans: Iterable[Span], mentions: Iterable[Mention]) -> list[Mention]:
    wanted = set(spans)
    first: dict[Span, Mention] = {}
    for mention in mentions:
        if mention.entity is not None and mention.span in wanted:
            first.setdefault(mention.span, mention)
    return list(first.values())
