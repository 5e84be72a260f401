"""Services that speak NIF, by the protocol of the GERBIL benchmark."""

from collections.abc import Iterable

from psllite.errors import DataError
from psllite.experts.linking.corpus.documents import Mention, Span
from psllite.experts.linking.corpus.nif import format_nif, parse_nif
from psllite.experts.linking.services.service import Service

_TURTLE = {"Content-Type": "application/x-turtle; charset=utf-8", "Accept": "application/x-turtle"}


class NifService(Service):
    """A service that takes a NIF document and returns it with phrases.

    A call that brings no whole reply in ``timeout`` seconds, or a server's error, is tried up to
    ``retries`` more times. Replies are kept in the folder ``cache``, and with ``replay`` nothing
    else is used.
    """

    def _find(self, text: str) -> Iterable[Mention]:
        return self._disambiguate(text, [])

    def _disambiguate(self, text: str, spans: list[Span]) -> Iterable[Mention]:
        def read(reply: str) -> Iterable[Mention]:
            for document in parse_nif(reply, "the reply"):
                if document.text == text:
                    return document.gold or ()
            raise DataError("the reply does not hold the text that was sent")

        return self._transport.post("", format_nif(text, sorted(spans)), _TURTLE, read)
