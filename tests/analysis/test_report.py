"""The report as a file, and in headless Chromium where there is one."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

from psllite import LimitError, Model
from psllite.analysis.report import atoms
from psllite.analysis.report.graph import influences
from tests.stores import store_of

pytestmark = pytest.mark.filterwarnings("ignore::psllite.errors.PSLWarning")

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
MARKUP = "</script><script>document.title=1</script><img src=x><!--$data"
RULES = f"""
2: Friend(A, B) & Smokes(A) -> Smokes(B) ^2
1: !Smokes(A) ^2
1: Smokes('{MARKUP}') <= 0.1 ^2
"""
# Plays the user, then leaves what it saw in the page for --dump-dom.
DRIVER = """<script>
const seen = {}, text = (id) => document.getElementById(id).innerText;
const names = () => [...document.querySelectorAll("#rows button")].map((b) => b.textContent);
const type = (query) => {
  const box = document.getElementById("search");
  box.value = query;
  box.dispatchEvent(new Event("input"));
};
const openFirst = () => (document.querySelector("#rows button").click(), text("explanation"));
seen.first = text("count");
document.getElementById("next").click();
seen.second = text("count");
type("smokes(p7)"); seen.found = names(); seen.totals = openFirst();
type("<img"); seen.markup = names(); seen.whole = openFirst();
type("nobody"); seen.none = text("count");
type(""); document.querySelectorAll("#headings button")[1].click(); seen.highest = names()[0];
seen.coverage = text("coverage");
seen.title = document.title;
seen.images = document.images.length;
seen.drawn = [...document.querySelectorAll("svg")].map((svg) => svg.getBBox().height > 0);
document.body.replaceChildren(JSON.stringify(seen));
</script>"""


def smokers(count=40, rules=RULES, padding=""):
    people = [f"p{number}{padding}" for number in range(count)]
    friends = [("ann", person, 0.5 + number / count / 2) for number, person in enumerate(people)]
    observed = {"Friend": [*friends, ("ann", MARKUP, 1.0)], "Smokes": ["ann"]}
    truth = {"Smokes": [(MARKUP, 1.0), (people[0], 0.0)]}
    return Model(rules).infer(store_of(observed, {"Smokes": [*people, MARKUP]}, truth))


def written(result, folder):
    result.report(folder / "report.html")
    return (folder / "report.html").read_text(encoding="utf-8")


def data_of(page):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])


def test_it_is_whole_and_needs_nothing_else(tmp_path):
    result = smokers()
    page = written(result, tmp_path)
    for part in (">optimal<", "Metrics", "Convergence", "Predicate graph", "share %"):
        assert part in page
    assert not re.search(r"https?:|href=|<img|@import", page)
    assert page.count("<script") == 2
    data = data_of(page)
    assert len(data["atoms"]) == len(data["explanations"]) == 41
    for name, value, _, _, forces in data["atoms"]:
        assert value == pytest.approx(result.explain(name).value, abs=1e-4)
        assert sum(forces[1::2]) == pytest.approx(0, abs=2e-3)


def test_the_totals_of_many_rules_still_balance(tmp_path):
    rules = RULES + "".join(f"{n}: Smokes(A) <= 0.0{n} ^2\n" for n in range(1, 8))
    for *_, forces in data_of(written(smokers(3, rules), tmp_path))["atoms"]:
        assert (len(forces[::2]), forces[-2]) == (6, -1)
        assert sum(forces[1::2]) == pytest.approx(0, abs=5e-3)


def test_its_size_is_bounded_and_the_wrongest_atom_stays(tmp_path, monkeypatch):
    monkeypatch.setattr(atoms, "TABLE_BYTES", 30_000)
    monkeypatch.setattr(atoms, "EXPLANATION_BYTES", 30_000)
    page = written(smokers(1000, padding="x" * 1000), tmp_path)
    assert len(page) < 90_000
    assert any(MARKUP in row[0] for row in data_of(page)["atoms"][:3])


def test_an_infeasible_model_shows_its_conflict_and_no_values(tmp_path):
    page = written(smokers(3, "Friend(A, B) -> Smokes(B) .\nSmokes('p0') <= 0.1 ."), tmp_path)
    assert "cannot hold together" in page
    assert "Targets" not in page


def test_it_follows_an_update(tmp_path):
    result = smokers(2).update(observe={"Smokes": [("p0", 1.0)]}, drop_rules=1)
    rows = {row[0]: row[1] for row in data_of(written(result, tmp_path))["atoms"]}
    assert "Smokes('p0')" not in rows
    assert rows["Smokes('p1')"] >= 0.7499


def test_the_predicate_graph_leads_to_what_is_inferred():
    assert sorted(influences(smokers(2).potentials)) == [("FRIEND", "SMOKES"), ("SMOKES", "SMOKES")]


@pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed")
def test_searching_sorting_and_opening_in_a_browser(tmp_path, monkeypatch):
    monkeypatch.setattr(atoms, "MOST_EXPLAINED", 3)
    driven = tmp_path / "driven.html"
    driven.write_text(written(smokers(), tmp_path) + DRIVER, encoding="utf-8")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    flags += [f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom", driven.as_uri()]
    run = subprocess.run([CHROMIUM, *flags], capture_output=True, timeout=120, check=True)
    seen = json.loads(html.unescape(re.search("<body>(.*)</body>", run.stdout.decode(), re.S)[1]))
    assert (seen["first"], seen["second"]) == ("1 to 15 of 41", "16 to 30 of 41")
    assert seen["found"] == ["Smokes('p7')"]
    assert "Smokes('p7') = 0.3917" in seen["totals"]
    assert "+0.7833" in seen["totals"]
    assert seen["markup"] == [f"Smokes('{MARKUP}')"]
    assert f"Friend('ann', '{MARKUP}') = 1" in seen["whole"]
    assert seen["none"] == "No target matches."
    assert seen["highest"] == "Smokes('p39')"
    assert "all 41 targets" in seen["coverage"]
    assert (seen["title"], seen["images"], seen["drawn"]) == ("psllite report", 0, [True] * 3)


def test_the_worst_violation_includes_what_observations_break(tmp_path):
    store = store_of({"P": [("a", 0.75)], "Q": [("a", 0.25), ("b", 1.0)]}, {"P": ["b"]})
    Model("P(A) <= Q(A) .").infer(store).report(tmp_path / "report.html")
    assert "violation</dt><dd>5.0e-01" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("rule", ["P(+A) <= 9 .", "1: P(A) -> P('0') ^2"])
def test_what_is_too_large_to_explain_is_refused_and_still_listed(rule, tmp_path, monkeypatch):
    store = store_of({"V": list(range(1, 400))}, {"P": list(range(400))})
    result = Model(f"1: V(A) -> P(A) ^2\n200: !P('0') ^2\n1: P('0') = 1 ^2\n{rule}").infer(store)
    monkeypatch.setattr("psllite.analysis.explain.forces.room", lambda potentials: 30_000)
    with pytest.raises(LimitError, match="too many for the memory limit"):
        result.explain("P", 0 if "->" in rule else 1)
    result.report(tmp_path / "report.html")
    assert "P('399')" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_costs_in_very_small_units_are_not_shown_as_zero(tmp_path):
    model = Model("3e-12: Hot(A) >= 1 ^2\n1e-12: !Hot(A) ^2")
    result = model.infer(store_of(targets={"Hot": ["a"]}))
    assert "1.875e-13" in repr(result.rule_summary())
    assert "objective</dt><dd>7.5e-13" in written(result, tmp_path)
