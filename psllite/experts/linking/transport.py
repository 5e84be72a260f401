"""A linker behind a web service: with a time-out, bounded retries and a cache to replay."""

import hashlib
import html
import json
import re
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from email.utils import mktime_tz, parsedate_tz
from os import PathLike
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from psllite._util.addresses import without_secrets
from psllite._util.atomic import write_atomically
from psllite._util.checks import check_count, check_positive, checked_keywords
from psllite._util.extras import import_extra
from psllite.errors import DataError, OptionError
from psllite.experts.linking.documents import Mention, Span
from psllite.experts.linking.linkers import Linker

MAX_REPLY_BYTES = 32 * 2**20
_CACHE_VERSION = 1
_FIRST_PAUSE, _LONGEST_PAUSE = 0.2, 10.0
_MOST_REDIRECTS = 5

Reader = Callable[[str], list[Mention]]


class _Transient(Exception):
    def __init__(self, cause: str, pause: float = 0.0) -> None:
        super().__init__(cause)
        self.pause = pause


class Service(Linker, ABC):
    """A linker that posts to an address. Only replies that could be read are cached."""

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
        try:
            parts = urlsplit(url)
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except (ValueError, AttributeError):
            valid = False
        if not valid:
            shown = without_secrets(repr(url))
            raise OptionError(f"a service needs an http:// or https:// address, not {shown}")
        check_positive("timeout", timeout)
        check_count("retries", retries, 0)
        if replay and cache is None:
            raise OptionError("a replay needs the cache that holds the replies")
        self._httpx = import_extra("httpx", "linking", "A web service")
        self._parts, self._timeout, self._retries = parts, timeout, retries
        self._cache, self._replay = None if cache is None else Path(cache), replay
        self._client: Any = None
        self._lock = threading.Lock()
        self._busy_until = 0.0
        super().__init__(
            spot=lambda text: self._find(text) if text.strip() else [],
            link=lambda text, spans: self._disambiguate(text, spans) if spans else [],
        )

    @abstractmethod
    def _find(self, text: str) -> Iterable[Mention]: ...

    @abstractmethod
    def _disambiguate(self, text: str, spans: list[Span]) -> Iterable[Mention]: ...

    def _post(
        self, path: str, body: str, headers: Mapping[str, str], read: Reader
    ) -> list[Mention]:
        """Post ``body`` to the address plus ``path``, and return what ``read`` makes of it."""
        parts = self._parts
        if path:
            parts = parts._replace(path=parts.path.rstrip("/") + path)
        # Passwords and keys in the address stay out of messages and of the cache's files.
        shown = parts._replace(netloc=parts.netloc.rpartition("@")[2], query="").geturl()
        digest = hashlib.sha256(json.dumps([shown, parts.query, body]).encode()).hexdigest()
        entry = self._cache / f"{digest}.json" if self._cache else None
        if entry and entry.exists():
            return read(_cached_reply(entry))
        if self._replay:
            raise DataError(f"{shown}: the cache {self._cache} has no reply to this request")
        try:
            reply = self._with_retries(parts.geturl(), body, headers)
            answer = read(reply)
        except DataError as error:
            raise DataError(f"{shown}: {without_secrets(str(error), parts.geturl())}") from None
        if entry:
            record = {"version": _CACHE_VERSION, "url": shown, "request": body, "reply": reply}
            with write_atomically(entry) as file:
                json.dump(record, file)
        return answer

    def _with_retries(self, url: str, body: str, headers: Mapping[str, str]) -> str:
        attempt = 0
        while True:
            if (pause := self._busy_until - time.monotonic()) > _LONGEST_PAUSE:
                raise DataError(f"its Retry-After asked for a pause, with {pause:.0f} s to go")
            time.sleep(max(pause, 0.0))
            try:
                return self._once(url, body, headers)
            except _Transient as failure:
                attempt += 1
                self._busy_until = max(self._busy_until, time.monotonic() + failure.pause)
                if failure.pause > _LONGEST_PAUSE:
                    raise DataError(
                        f"{failure}; its Retry-After asks for a pause of {failure.pause:.0f} s, "
                        f"and the longest that we wait is {_LONGEST_PAUSE:g} s"
                    ) from None
                if attempt > self._retries:
                    tries = f" (tried {attempt} times)" if attempt > 1 else ""
                    raise DataError(f"{failure}{tries}") from None
                time.sleep(min(_FIRST_PAUSE * 2 ** min(attempt - 1, 10), _LONGEST_PAUSE))

    def _once(self, url: str, body: str, headers: Mapping[str, str]) -> str:
        with self._lock:
            self._client = self._client or self._httpx.Client(timeout=self._timeout)
        late = _Transient(f"no whole reply within {self._timeout:g} s")
        # httpx times each read, so a reply that trickles in needs a deadline of its own.
        deadline = time.monotonic() + self._timeout
        content = bytearray()
        try:
            with closing(self._send(url, body, headers)) as reply:
                for chunk in reply.iter_bytes():
                    content += chunk
                    if time.monotonic() > deadline:
                        raise late
                    if len(content) > MAX_REPLY_BYTES:
                        raise DataError(f"the reply is over {MAX_REPLY_BYTES >> 20} MiB")
                _check_status(reply, content, url)
                return content.decode(reply.charset_encoding or "utf-8").removeprefix("\ufeff")
        except self._httpx.TimeoutException:
            raise late from None
        except self._httpx.HTTPError as error:
            raise _Transient(f"the connection failed: {error}") from None
        except (UnicodeDecodeError, LookupError) as error:
            raise DataError(f"the reply is not text: {error}") from None

    def _send(self, url: str, body: str, headers: Mapping[str, str]) -> Any:
        """Follows 307 and 308. Other redirects would turn the POST into a GET."""
        request = self._client.build_request("POST", url, content=body.encode(), headers=headers)
        for _ in range(_MOST_REDIRECTS + 1):
            reply = self._client.send(request, stream=True)
            moved = reply.next_request if reply.status_code in (307, 308) else None
            if moved is None or moved.url.scheme not in (request.url.scheme, "https"):
                return reply
            reply.close()
            request = moved
        raise DataError(f"more than {_MOST_REDIRECTS} redirects")


def _check_status(reply: Any, content: bytearray, url: str) -> None:
    if reply.is_success:
        return
    status = f"HTTP {reply.status_code} {reply.reason_phrase}"
    if reply.next_request is not None:
        place = reply.next_request.url.copy_with(userinfo=b"", query=None)
        raise DataError(f"{status}; if the service is now at {place}, give that address")
    page = without_secrets(html.unescape(content[:10_000].decode(errors="replace")), url)
    if said := " ".join(re.sub(r"(?is)<(style|script).*?</\1>|<[^<>]*>", " ", page).split()):
        status += f": {said[:300]!r}"
    if reply.status_code in (408, 429) or reply.status_code >= 500:
        raise _Transient(status, _retry_after(reply.headers))
    raise DataError(status)


def _retry_after(headers: Mapping[str, str]) -> float:
    """Seconds, from a number or a date (RFC 9110, 10.2.3). A date is by the server's clock."""
    given = headers.get("Retry-After", "").strip()
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", given):
        return float(given)
    then, now = parsedate_tz(given), parsedate_tz(headers.get("Date", ""))
    try:
        return mktime_tz(then) - (mktime_tz(now) if now else time.time()) if then else 0.0
    except (ValueError, OverflowError):
        return 0.0


def _cached_reply(entry: Path) -> str:
    try:
        record = json.loads(entry.read_bytes())
        version, reply = record["version"], record["reply"]
    except (ValueError, KeyError, TypeError):
        raise DataError(f"{entry}: this cached reply is damaged; delete it") from None
    if version != _CACHE_VERSION:
        raise DataError(f"{entry}: cached by a newer psllite, in format {version}")
    return str(reply)
