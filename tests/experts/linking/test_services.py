import shutil
import time
from functools import partial
from pathlib import Path

import pytest

from psllite.errors import DataError, OptionError
from psllite.experts.linking import Document, NifService, Spotlight
from psllite.experts.linking.services import transport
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
