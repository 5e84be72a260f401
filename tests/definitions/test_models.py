"""The bundled models that are made of definitions, each against a count that knows no rules."""

import shutil
from itertools import groupby, pairwise

import pandas as pd
import pytest
from click.testing import CliRunner

from benchmarks.definitions_repair import ERRORS, by_majority, by_rules, f1, spoiled, synthetic
from psllite import Model, RuleError, testing
from psllite._util.bundled import bundled
from psllite.cli import main
from psllite.editor.hover import describe_count, formulas
from psllite.language import Program, parse_rule
from tests.stores import store_of

ROSTER = bundled("models") / "roster"


def test_a_roster_keeps_every_limit_and_costs_what_is_reported(tmp_path):
    data = shutil.copytree(ROSTER / "data", tmp_path / "data")
    tables = {path.stem: pd.read_csv(path, sep="\t") for path in data.iterdir()}
    tables["cover"].loc[0, "need"] = 6  # more than five nurses can cover
    tables["cover"].iloc[::-1, ::-1].to_csv(data / "cover.tsv", sep="\t", index=False)
    command = ["decide", ROSTER / "roster.psl", "--data", data, "--output", tmp_path / "out"]
    done = CliRunner().invoke(main, list(map(str, command)))
    works = pd.read_csv(tmp_path / "out/WORKS.txt", sep="\t", header=None)
    works = {(nurse, day): shift for nurse, day, shift, value in works.to_numpy() if value}
    for one in tables["staff"].itertuples():
        shifts = [works.get((one.nurse, day)) for day in range(14)]
        assert one.min_minutes <= 480 * sum(map(bool, shifts)) <= one.max_minutes
        assert ("late", "early") not in pairwise(shifts)
        assert any(shifts[5:7]) + any(shifts[12:]) <= one.max_weekends
        runs = [(on, len(list(run))) for on, run in groupby(map(bool, shifts))]
        assert all(days <= one.max_run for on, days in runs if on)
        assert all(days >= (one.min_run if on else one.min_off) for on, days in runs[1:-1])
    assert not any(tuple(row) in works for row in tables["days_off"].to_numpy())
    cost = sum(w for n, d, s, w in tables["wants_on"].to_numpy() if works.get((n, d)) != s)
    cost += sum(w for n, d, s, w in tables["wants_off"].to_numpy() if works.get((n, d)) == s)
    for day, shift, need, under, over in tables["cover"].to_numpy():
        staffed = sum(key[1] == day and own == shift for key, own in works.items())
        cost += max(under * (need - staffed), over * (staffed - need))
    assert cost > 0 and f"optimal: objective {cost}," in done.stdout


@pytest.mark.parametrize("error", ERRORS)
def test_repair_is_no_worse_than_a_majority_in_each_group(error):
    dependencies, clean = synthetic(1600)
    dirty = spoiled(clean, dependencies, error)
    scores = [f1(dirty, method(dirty, dependencies), clean) for method in (by_rules, by_majority)]
    assert scores[0] + 0.01 >= scores[1] > 0.4


def test_repair_makes_two_columns_agree_that_only_decide_each_other():
    rows = [("de", "Germany")] * 9 + [("dk", "Denmark")] * 4 + [("dk", "Germany")]
    dirty = pd.DataFrame(rows, columns=["code", "name"]).reset_index().astype(str)
    links = [(0, "code", "name"), (1, "name", "code")]
    dependencies = pd.DataFrame(links, columns=["dependency", "determinant", "dependent"])
    repaired = by_rules(dirty, dependencies)[["code", "name"]]
    assert [*repaired.itertuples(index=False)] == [*rows[:-1], ("de", "Germany")]


def test_repair_leaves_other_columns_out_so_that_free_text_does_no_harm(tmp_path):
    dependencies, clean = synthetic(200)
    clean.assign(note="two\nlines").to_csv(tmp_path / "dirty.csv", index=False)
    dependencies.to_csv(tmp_path / "dependencies.csv", index=False)
    rules = bundled("models") / "repair/repair.psl"
    command = ["infer", rules, "--data", tmp_path, "--output", tmp_path / "out"]
    assert CliRunner().invoke(main, list(map(str, command))).exit_code == 0
    fixes = pd.read_csv(tmp_path / "out/FIX.txt", sep="\t", header=None)
    assert set(fixes[1]) == set(dependencies.dependent)


def test_random_stores_have_wide_tables_and_numbers():
    model = Model("""
        target On(N, D) :- Staff(nurse: N) & Day(D) .
        Staff(nurse: N, most: K) -> On(N, +D) <= K .
        On(N, D) -> !On(N, D + 1) .
        1: On(N, D) = 1 ^2
    """)
    stores = testing.stores(model, complete="Day", size=2)
    testing.check_feasible(model, stores, examples=4)
    testing.check_renaming(model, stores, examples=4)


@pytest.mark.parametrize("old", ["Age(P) > 65", "People(name: P, age: A) & A > 65"])
def test_random_stores_reach_the_numbers_that_rules_compare_with(old):
    model = Model(f"{old} -> Retired(P) .  Works(P) -> !Retired(P) .")
    with pytest.raises(AssertionError, match="infeasible"):
        testing.check_feasible(model, testing.stores(model, "Retired", size=1))


def test_gradients_pass_through_rules_with_definitions_but_not_through_a_definition():
    torch = pytest.importorskip("torch")
    from psllite.torch import Layer

    rules = "target On(A) :- Road(_, A) .\n2: Road(A, _) & Hint(A) -> On(A) ^2\n1: !On(A) ^2\n"
    store = store_of({"Road": [("a", "b"), ("b", "c")], "Hint": ["b", "c"]})
    hints = torch.ones(2, dtype=torch.float64, requires_grad=True)
    Layer(Model(rules), store, inputs=["Hint"], outputs=["On"])(Hint=hints)["On"].sum().backward()
    assert hints.grad.tolist() == pytest.approx([2 / 3, 0], abs=1e-3)
    with pytest.raises(RuleError, match="Hint is an input"):
        Layer(Model(f"{rules}Sure(A) :- Hint(A) ."), store, inputs=["Hint"], outputs=["On"])


def test_an_editor_gets_a_formula_and_a_count_for_each_line():
    path = ROSTER / "roster.psl"
    program = Program(Model.from_file(path).rules)
    assert all(formulas(rule) for rule in program.rules)
    assert formulas(parse_rule("Far(A) :- Road(A, B) & !Near(B) .")) == [
        "Far(A) = the greatest max(0, Road(A, B) - Near(B)) over the body's bindings"
    ]
    rules = program.rules[0], program.rules["most_weekends"]
    counts = [describe_count(rule, program, path, ROSTER / "data") for rule in rules]
    assert counts == ["Day has 14 such atoms on data", "5 ground rules on data"]
