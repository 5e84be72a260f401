"""A lazy decision says what the whole model would."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest

from psllite import Model, OptionError, PSLWarning, RuleError, Store
from psllite.problem import Deadline, Status
from psllite.questions.decision import DecisionQuestion
from tests.lazy.crowding import crowded

RULES = """
    3: Similar(A, B) -> Same(A, B)
    Same(A, B) & Same(B, C) & (A != C) -> Same(A, C) .
    0.4: Same(A, B) -> Same(B, A)
    1: !Same(A, B)
"""
PAIRS = list(permutations("abcde", 2))


def similar(seed, listed=True):
    random, store = np.random.default_rng(seed), Store()
    store.observe("Similar", {pair: random.random() for pair in PAIRS if random.random() < 0.4})
    if listed:
        store.target("Same", PAIRS)
    return store


@pytest.mark.parametrize("listed", [True, False])
@pytest.mark.parametrize("seed", range(2))
def test_a_flip_is_explained_as_in_the_whole_model(seed, listed, tmp_path):
    options = {"lazy": "always"} if listed else {"lazy_targets": "Same"}
    lazy = Model(RULES).decide(similar(seed, listed), **options)
    whole = Model(RULES).decide(similar(seed))
    assert lazy.objective == pytest.approx(whole.objective)
    for pair in list(lazy["Same"])[:8]:
        ours, theirs = (result.explain("Same", *pair, depth=2) for result in (lazy, whole))
        assert ours.flip_cost == pytest.approx(theirs.flip_cost)
        assert sorted(f.text for f in ours.breaks) == sorted(f.text for f in theirs.breaks)
    assert dict(lazy.round()["Same"]) == dict(lazy["Same"])
    assert lazy.round().status == "optimal"
    lazy.report(tmp_path / "report.html")


def test_a_rounding_is_as_near_as_in_the_whole_model():
    def distance(soft):
        return np.abs(soft["Same"].to_numpy() - soft.round()["Same"].to_numpy()).sum()

    model = Model(
        RULES.replace("-> Same(A, B)", "-> Same(A, B) ^2").replace("!Same(A, B)", "!Same(A, B) ^2")
    )
    lazy, whole = (model.infer(similar(1), lazy=lazy) for lazy in ("always", "never"))
    assert distance(lazy) == pytest.approx(distance(whole), abs=0.02)


@pytest.mark.filterwarnings("ignore::psllite.PSLWarning")
@pytest.mark.parametrize(
    ("ending", "objective"),
    [(" .", 6), ("", 6), (" . Same('a', 'b') + Same('b', 'c') = 2 .", None)],
)
def test_rows_that_time_left_unseen_count_in_the_verdict(ending, objective, monkeypatch):
    store = Store()
    store.observe("Similar", [("a", "b"), ("b", "c")])
    store.target("Same", list(permutations("abc", 2)))
    transitive = "Same(A, B) & Same(B, C) & (A != C) -> Same(A, C)"
    rules = ["3: Similar(A, B) -> Same(A, B)", "1: !Same(A, B)"]
    model = Model([*rules, transitive + ending if ending else f"5: {transitive}"])

    def run_out(what, *_):
        if what.startswith("scanning") and ("(0 held)" not in what or objective is None):
            monkeypatch.setattr(Deadline, "passed", property(lambda self: self.left < 61))

    decision = model.decide(store, lazy="always", time_limit=60, progress=run_out)
    # An answer that breaks transitivity gives way to the round before, if there was one.
    assert decision.objective == objective
    assert decision.status == ("feasible" if objective else "time_limit")


def test_a_cap_on_lazy_targets_may_have_sizes_but_no_negative_one():
    model = Model(
        "2: Wants(A, B) -> Gets(A, B) ^2\n1: !Gets(A, B) ^2\nLoad(B) * Gets(A, +B) <= 1 ."
    )
    store = Store()
    store.declare("Load", numeric=True)
    store.observe("Load", {"x": 1, "y": 2})
    store.observe("Wants", [("a", "x"), ("a", "y")])
    result = model.infer(store, lazy_targets="Gets")
    gets = result["Gets"]
    assert gets["a", "x"] + 2 * gets["a", "y"] == pytest.approx(1, abs=1e-3)
    assert result.explain("Gets", "x", "y").value == 0
    store.observe("Load", {"z": -1})
    with pytest.raises(RuleError, match="may only cap it"):
        model.infer(store, lazy_targets="Gets")


def test_rounding_aims_at_the_lazy_targets_that_were_found():
    model = Model("""
        2: Wants(A, B) -> Gets(A, B)
        0.5: !Gets(A, B)
        Gets(A, B) & Gets(B, C) & (A != C) -> Gets(A, C) .
    """)
    store = Store()
    store.observe("Wants", [("a", "b", 1.0), ("b", "c", 0.9), ("d", "e", 0.2)])
    rounded = model.infer(store, lazy_targets="Gets").round()
    assert set(rounded["Gets"]) == {("a", "b"), ("b", "c"), ("a", "c")}


def test_a_round_that_is_cut_short_keeps_the_bound_of_the_round_before(monkeypatch):
    solve, bounds = DecisionQuestion.solve, [0.0]

    def cut_short(self, *arguments):
        found = solve(self, *arguments)
        if bounds[-1] > 0:
            return replace(found, status=Status.FEASIBLE, bound=0.0, gap=1.0)
        bounds.append(found.bound)
        return found

    monkeypatch.setattr(DecisionQuestion, "solve", cut_short)
    store = Store()
    store.observe("Similar", [("a", "b"), ("b", "c")])
    store.target("Same", list(permutations("abc", 2)))
    model = Model(RULES.replace("Same(A, B) & ", "2: Same(A, B) & ").replace(" .", ""))
    with pytest.warns(PSLWarning, match="time ran out"):
        decision = model.decide(store, lazy="always")
    assert 0 < decision.gap == pytest.approx(1 - bounds[-1] / decision.objective)
    assert decision.gap < 1


def chain_of_three(diagonal=None):
    store = Store()
    store.observe("Similar", [("a", "b"), ("b", "a"), ("b", "c")])
    store.target("Same", list(permutations("abc", 2)))
    if diagonal is not None:
        store.observe("Same", {(name, name): diagonal for name in "abc"})
    return store


@pytest.mark.parametrize("diagonal", [None, 0])
def test_a_compiled_scan_takes_no_row_that_a_condition_rules_out(diagonal):
    whole = Model(RULES).decide(chain_of_three(diagonal))
    with crowded():
        lazy = Model(RULES).decide(chain_of_three(diagonal), lazy="always")
    assert (lazy.status, lazy.objective) == ("optimal", pytest.approx(whole.objective))


@pytest.mark.parametrize("unit", [1e7, 0.01, 1e-5, 1e-13])
def test_the_units_of_a_rule_do_not_hide_its_violations(unit):
    transitive = f"{unit} * Same(A, B) + {unit} * Same(B, C) - {unit} * Same(A, C) <= {unit}"
    model = Model(["3: Similar(A, B) -> Same(A, B)", "1: !Same(A, B)", f"{5 / unit}: {transitive}"])
    decision = model.decide(chain_of_three(1), lazy="always")
    assert (decision.objective, decision["Same"]["a", "c"]) == (pytest.approx(4), 1)


@pytest.mark.filterwarnings("ignore::psllite.PSLWarning")
@pytest.mark.parametrize("is_transitive", [True, False])
def test_a_start_is_kept_if_time_ends_before_a_round_keeps_the_hard_rules(
    is_transitive, monkeypatch
):
    solve = DecisionQuestion.solve

    def too_late(self, *arguments):
        return replace(solve(self, *arguments), status=Status.TIME_LIMIT)

    monkeypatch.setattr(DecisionQuestion, "solve", too_late)
    start = {"Same": [("a", "b"), ("b", "a")] if is_transitive else [("a", "b"), ("b", "c")]}
    decision = Model(RULES).decide(chain_of_three(), lazy="always", start=start, time_limit=60)
    assert decision.status == ("feasible" if is_transitive else "time_limit")
    assert decision.objective == (5 if is_transitive else None)


def test_a_start_is_refused_where_no_target_is_listed():
    store = Store()
    store.observe("Similar", [("a", "b")])
    with pytest.raises(OptionError, match="those of Same are all lazy"):
        Model(RULES).decide(store, lazy_targets="Same", start={"Same": [("a", "b")]})
