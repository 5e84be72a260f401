import threading
from pathlib import Path

import pytest

from psllite import Store
from psllite.errors import DataError, OptionError, PSLWarning
from psllite.experts.linking import Annotator, Document, Linker, NifService, Spotlight, train
from psllite.experts.linking.annotator import METHODS
from tests.experts.linking import servers

FORMATS = Path(__file__).parents[2] / "formats"


def finder(name, entity):
    def find(text):
        start = text.find(name)
        return [(start, start + len(name), entity)] if start >= 0 else []

    return find


def visits(entity="city"):
    texts = [f"Day {number} in Paris" for number in range(10, 40)]
    return [Document(text, text, [(10, 15, entity)]) for text in texts]


FUNCTIONS = {
    "good": finder("Paris", "city"),
    "bad": finder("Paris", "hero"),
    "echo": finder("Paris", "hero"),
}


@pytest.mark.parametrize("method", METHODS)
def test_a_saved_annotator_answers_as_before(method, corpus, tmp_path):
    annotator = train(corpus[:15], method=method, budget=(2, 3) if method != "psl" else None)
    annotator.save(tmp_path / "saved")
    answers = annotator.annotate_many(corpus[40:])
    assert any(answers)
    assert Annotator.open(tmp_path / "saved").annotate_many(corpus[40:]) == answers


@pytest.mark.parametrize("method", ["psl", "hedge"])
def test_one_good_function_outvotes_two_bad_ones(method):
    annotator = train(visits(), method=method, linkers=FUNCTIONS)
    assert annotator.annotate("🙂 Back to Paris") == [(10, 15, "city")]
    assert annotator.annotate_many(["", "nothing"]) == [[], []]


@pytest.mark.parametrize("method", ["psl", "hedge"])
def test_an_annotator_of_version_1_opens(method):
    annotator = Annotator.open(FORMATS / f"linking-{method}-1.store", linkers=FUNCTIONS)
    assert annotator.learner.episodes == 30
    assert annotator.annotate("Back to Paris") == [(8, 13, "city")]


def test_the_rule_file_decides(tmp_path):
    rules = tmp_path / "contrary.psl"
    rules.write_text("frozen 1: Proposed('bad', D, A) -> Q(D, A) ^2\nfrozen 1: !Q(D, A) ^2")
    annotator = train(visits()[:5], linkers=FUNCTIONS, rules=rules)
    assert annotator.annotate("Paris") == [(0, 5, "hero")]


def test_links_never_overlap():
    linkers = {"long": finder("in Paris", "city"), "short": finder("Paris", "city")}
    assert train(visits(), linkers=linkers).annotate("Day 99 in Paris") == [(10, 15, "city")]


@pytest.mark.parametrize("method", METHODS)
def test_training_keeps_to_the_budget(method):
    calls = []

    def counted(name):
        def spot(text):
            calls.append((text, "spot"))
            return [(10, 15)]

        def link(text, spans):
            calls.append((text, "link"))
            return [(*span, name) for span in spans]

        return Linker(spot=spot, link=link)

    linkers = {name: counted(name) for name in ("city", "b", "c")}
    documents = visits()[:4]
    train(documents, method=method, linkers=linkers, budget=(1, 2), kernels=[])
    expected = [(one.text, step) for one in documents for step in ("link", "link", "spot")]
    assert sorted(calls) == expected


def test_a_spotter_and_a_disambiguator_make_a_pipeline():
    linkers = {
        "spotter": Linker(spot=lambda text: [(10, 15)]),
        "lookup": Linker(link=lambda text, spans: [(*span, "city") for span in spans]),
    }
    annotator = train(visits(), method="hedge", linkers=linkers)
    assert annotator.annotate("Day 99 in Paris") == [(10, 15, "city")]


def test_services_are_called_side_by_side():
    both_in = threading.Barrier(2, timeout=20)

    def waiting(answer):
        return lambda *request: (both_in.wait(), answer(*request))[1]

    with (
        servers.serve(waiting(servers.nif)) as (first, _),
        servers.serve(waiting(servers.spotlight)) as (second, _),
    ):
        linkers = {"a": NifService(first, retries=0), "b": Spotlight(second, retries=0)}
        annotator = train(visits(servers.address("Paris"))[:1], method="hedge", linkers=linkers)
        assert annotator.annotate("🙂 Paris") == [(2, 7, servers.address("Paris"))]
    assert not both_in.broken


def test_a_bad_answer_is_skipped_and_no_answer_is_an_error():
    linkers = {"good": lambda text: [(10, 15, "city")], "wild": lambda text: [(0, 99, "x")]}
    with pytest.warns(PSLWarning, match="'wild'.*outside the text"):
        annotator = train(visits()[:3], method="hedge", linkers=linkers)
    with pytest.warns(PSLWarning), pytest.raises(DataError, match="every linker"):
        annotator.annotate("short")


def test_recorded_linkers_cannot_annotate_bare_text(corpus):
    with pytest.raises(DataError, match="no recorded output"):
        train(corpus[:3], method="majority").annotate("Paris")


def test_other_stores_and_newer_formats_are_refused(tmp_path):
    store = Store()
    store.save(tmp_path / "plain")
    with pytest.raises(DataError, match="not a trained annotator"):
        Annotator.open(tmp_path / "plain")
    store.metadata["linking"] = {"version": 2}
    store.save(tmp_path / "newer")
    with pytest.raises(DataError, match="newer psllite"):
        Annotator.open(tmp_path / "newer")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "hegde"}, "did you mean hedge"),
        ({"budget": (0, 4)}, "budget"),
        ({"budget": 2}, "budget"),
        ({"linkers": ["socail"]}, "did you mean social"),
        ({"linkers": [len]}, "give each linker a name"),
        ({"linkers": {"a": Linker(spot=len)}}, "none of the linkers links"),
        ({"method": "hedge", "rules": "x.psl"}, "belong to the method psl"),
    ],
)
def test_bad_options(corpus, options, message):
    with pytest.raises((OptionError, DataError), match=message):
        train(corpus, **options)
