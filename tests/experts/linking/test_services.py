import shutil
import time
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qs

import pytest

from psllite.errors import DataError, OptionError
from psllite.experts.linking import Document, NifService, Spotlight, transport
from tests.experts.linking import servers
from tests.experts.linking.servers import address, serve

TEXT = '🎉🎉 "R&D" <in>\nZürich 🙂 and Paris'
DOCUMENT = Document("d", TEXT)
SPANS = [(TEXT.index(name), TEXT.index(name) + len(name)) for name in ("Zürich", "Paris")]
LINKS = [(*SPANS[0], address("Zürich")), (*SPANS[1], address("Paris"))]
WORKING = [
    (NifService, servers.nif),
    (NifService, partial(servers.nif, count=servers.units)),
    (Spotlight, servers.spotlight),
]
both = pytest.mark.parametrize("service", [NifService, Spotlight])


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(transport, "_FIRST_PAUSE", 0.001)


@pytest.mark.parametrize(("service", "answer"), WORKING)
def test_offsets_count_characters_after_emoji(service, answer):
    with serve(answer) as (url, _):
        linker = service(url)
        assert linker.spot(DOCUMENT) == SPANS
        assert linker.link(DOCUMENT, SPANS) == LINKS
        assert linker.link(DOCUMENT, SPANS[1:]) == LINKS[1:]


@pytest.mark.parametrize(("service", "answer"), WORKING)
def test_nothing_found_is_silence(service, answer):
    with serve(answer) as (url, requests):
        linker, document = service(url), Document("d", "nothing here")
        assert linker.spot(document) == []
        assert linker.link(document, [(0, 7)]) == []
        assert linker.link(document, []) == []
        assert len(requests) == 2


def test_a_span_may_be_the_whole_text():
    with serve(servers.nif) as (url, _):
        assert NifService(url).link(Document("d", "Paris"), [(0, 5)]) == [(0, 5, address("Paris"))]


def test_requests_follow_the_protocols():
    with serve(servers.spotlight) as (url, requests):
        Spotlight(url + "/rest/").link(DOCUMENT, SPANS)
    assert (requests[0][0], requests[0][1]["Accept"]) == ("/rest/disambiguate", "application/json")
    with serve(servers.nif) as (url, requests):
        NifService(url + "/annotate").spot(DOCUMENT)
    assert requests[0][0] == "/annotate"
    assert requests[0][1]["Content-Type"].startswith("application/x-turtle")


@both
@pytest.mark.parametrize("reply", ["", "<html>busy</html>", '{"Resources": [{"@URI": ', "[1]", 404])
def test_a_broken_reply_is_an_error_and_is_not_cached(service, reply, tmp_path):
    with serve(lambda *_: reply) as (url, requests):
        linker = service(url, cache=tmp_path)
        with pytest.raises(DataError, match=url):
            linker.spot(DOCUMENT)
        with pytest.raises(DataError, match=url):
            linker.link(DOCUMENT, SPANS)
    assert len(requests) == 2
    assert not list(tmp_path.iterdir())


def test_a_misplaced_mention_is_an_error():
    reply = '<annotation><surfaceForm name="Paris" offset="1"/></annotation>'
    with serve(lambda *_: reply) as (url, _), pytest.raises(DataError, match="where it is not"):
        Spotlight(url).spot(DOCUMENT)


def test_retries_are_bounded():
    with serve(lambda *_: 503) as (url, requests), pytest.raises(DataError, match=r"503.*3 times"):
        NifService(url, retries=2).spot(DOCUMENT)
    assert len(requests) == 3


def test_a_retry_recovers():
    failures = [500, 429]
    with serve(lambda *call: failures.pop() if failures else servers.nif(*call)) as (url, _):
        assert NifService(url).spot(DOCUMENT) == SPANS


@pytest.mark.parametrize("pause", [0.01, 2.0])
def test_a_trickling_or_stalled_reply_times_out(pause):
    def trickle(*_):
        for _ in range(1000):
            time.sleep(pause)
            yield " "

    with serve(trickle) as (url, _), pytest.raises(DataError, match=r"within 0\.1 s"):
        NifService(url, timeout=0.1, retries=0).spot(DOCUMENT)


@pytest.mark.parametrize(("service", "answer"), WORKING[::2])
def test_the_cache_replays_without_the_server(service, answer, tmp_path):
    with serve(answer) as (url, requests):
        for _ in range(2):
            service(url, cache=tmp_path).link(DOCUMENT, SPANS)
        assert len(requests) == 1
    replay = service(url, cache=tmp_path, replay=True)
    assert replay.link(DOCUMENT, SPANS) == LINKS
    with pytest.raises(DataError, match="has no reply"):
        replay.spot(DOCUMENT)


@both
def test_a_cache_of_version_1_replays(service, tmp_path):
    shutil.copytree(Path(__file__).parents[2] / "formats" / "linking-cache-1", tmp_path / "cache")
    linker = service("http://127.0.0.1:8123", cache=tmp_path / "cache", replay=True)
    assert linker.link(DOCUMENT, linker.spot(DOCUMENT)) == LINKS


@both
@pytest.mark.parametrize("url", ["", "localhost:2222", "http://", "http://127.0.0.1:port", None])
def test_an_address_is_needed(service, url):
    with pytest.raises(OptionError, match="address"):
        service(url)


@pytest.mark.parametrize(
    ("written", "tidied"),
    [
        ("North  Cape", "North Cape"),
        ("St John’s", "St John's"),
        ("New_York", "New York"),
        ("_", "_"),
    ],
)
def test_spotlight_s_tidied_names_are_found_as_written(written, tidied):
    reply = f'<annotation><surfaceForm name="{tidied}" offset="3"/></annotation>'
    with serve(lambda *_: reply) as (url, _):
        assert Spotlight(url).spot(Document("d", f"at {written} now")) == [(3, 3 + len(written))]


def test_spotlight_s_parameters_go_in_the_form():
    with serve(lambda *_: "{}") as (url, requests):
        Spotlight(url, confidence=0.35).link(DOCUMENT, SPANS)
        Spotlight(f"{url}/rest?confidence=0.2&key=secret").link(DOCUMENT, SPANS)
    forms = [parse_qs(body) for *_, body in requests]
    assert [form["confidence"] for form in forms] == [["0.35"], ["0.2"]]
    assert "key" not in forms[1]


@pytest.mark.parametrize("status", [307, 308])
def test_a_redirect_gets_the_same_request(status):
    def moved(path, body):
        return servers.nif(path, body) if path == "/new" else (status, {"Location": "/new"}, "")

    with serve(moved) as (url, _):
        assert NifService(url).spot(DOCUMENT) == SPANS


@pytest.mark.parametrize(
    ("reply", "message", "calls"),
    [
        ((308, {"Location": "/"}, ""), "more than 5 redirects", 6),
        ((301, {"Location": "/new?key=1"}, ""), r"now at http://127.0.0.1:\d+/new, give", 1),
        ((400, {}, "<style>p {}</style><p>No text\n given</p>"), "400.*'No text given'", 1),
        ((429, {"Retry-After": "3600"}, ""), "429.*pause of 3600 s", 1),
    ],
)
def test_a_refusal_says_why(reply, message, calls):
    with serve(lambda *_: reply) as (url, requests), pytest.raises(DataError, match=message):
        NifService(url).spot(DOCUMENT)
    assert len(requests) == calls


def test_a_service_is_left_alone_for_as_long_as_it_asked():
    with serve(lambda *_: (503, {"Retry-After": "600"}, "")) as (url, requests):
        linker = NifService(url)
        for _ in range(2):
            with pytest.raises(DataError, match="Retry-After"):
                linker.spot(DOCUMENT)
    assert len(requests) == 1


@pytest.mark.parametrize(
    "value", ["7", "Sun, 06 Nov 1994 08:49:37 GMT", "Sun Nov  6 08:49:37 1994"]
)
def test_retry_after_is_waited_for(value, monkeypatch):
    pauses = []
    clock = SimpleNamespace(sleep=pauses.append, monotonic=lambda: sum(pauses))
    monkeypatch.setattr(transport, "time", clock)
    busy = [(503, {"Retry-After": value, "Date": "Sun, 06 Nov 1994 08:49:30 GMT"}, "")]
    with serve(lambda *call: busy.pop() if busy else servers.nif(*call)) as (url, _):
        assert NifService(url).spot(DOCUMENT) == SPANS
    assert sum(pauses) == pytest.approx(7)
