"""What the linkers behind web services share."""

from collections.abc import Iterable
from os import PathLike

from psllite._util.checks import checked_keywords
from psllite.experts.linking.corpus.documents import Mention, Span
from psllite.experts.linking.linkers import Linker
from psllite.experts.linking.services.transport import Transport


class Service(Linker):
    """A linker that posts to an address."""

    remote = True

    @checked_keywords
    def __init__(
        self,
        url: str,
        *,
        timeout: float = 30.0,
        retries: int = 2,
        cache: str | PathLike[str] | None = None,
        replay: bool = False,
    ) -> None:
        self._transport = Transport(
            url, timeout=timeout, retries=retries, cache=cache, replay=replay
        )
        super().__init__(
            spot=lambda text: self._find(text) if text.strip() else [],
            link=lambda text, spans: self._disambiguate(text, spans) if spans else [],
        )

    def _find(self, text: str) -> Iterable[Mention]:
        raise NotImplementedError

    def _disambiguate(self, text: str, spans: list[Span]) -> Iterable[Mention]:
        raise NotImplementedError
