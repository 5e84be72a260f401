"""Worked examples of explanations, conflicts and the rule summary."""

from itertools import pairwise

import numpy as np
import pytest

from psllite import Model
from psllite.errors import DataError, OptionError
from tests.stores import store_of

pytestmark = pytest.mark.filterwarnings("ignore::psllite.errors.PSLWarning")

SMOKERS = "2: Friend(A, B) & Smokes(A) -> Smokes(B) ^2\n1: !Smokes(A) ^2"


def chain(people=("ann", "bob"), rules=SMOKERS, **options):
    observed = {"Friend": list(pairwise(people)), "Smokes": people[:1]}
    return Model(rules).infer(store_of(observed, {"Smokes": people[1:]}), **options)


def test_forces_distances_and_values():
    # 2(1 − x)² + x² is least at x = 2/3, where both slopes are 4/3.
    explanation = chain().explain("Smokes", "bob")
    down, up = sorted(explanation.forces, key=lambda force: force.force)
    numbers = explanation.value, up.force, up.distance, down.force, down.distance
    assert numbers == pytest.approx((2 / 3, 4 / 3, 1 / 3, -4 / 3, 2 / 3), abs=1e-4)
    assert [atom.value for atom in up.ground_rule.atoms] == [1, 1, explanation.value]
    assert "+1.333  2.0: Friend('ann', 'bob') & Smokes('ann') -> Smokes('bob') ^2" in str(
        explanation
    )
    assert "distance 0.3333; Friend('ann', 'bob') = 1" in str(explanation)


def test_an_atom_may_be_named_in_several_ways():
    result = chain()
    for name in (["smokes(bob)"], ["Smokes('bob')"], ["Smokes", ("bob",)], ["SMOKES", " bob"]):
        assert result.explain(*name) == result.explain("Smokes", "bob")


@pytest.mark.parametrize(
    ("rule", "text", "force"),
    [
        ("Smokes('bob') <= 0.25 .", "Smokes('bob') <= 0.25 .", -2.5),
        ("Smokes('bob') = 0.9 .", "Smokes('bob') = 0.9 .", 1.4),
        ("9: !Smokes(A)", "9.0: !Smokes('bob')", -4),
        ("9: Smokes(A) <= -1", "the lower bound 0", 5),
        ("9: Smokes(A) >= 2", "the upper bound 1", -7),
    ],
)
def test_hard_rules_and_bounds_push(rule, text, force):
    forces = chain(rules=f"{SMOKERS}\n{rule}").explain("Smokes(bob)").forces
    assert {f.text: f.force for f in forces}[text] == pytest.approx(force, abs=1e-3)


@pytest.mark.parametrize("solver", ["auto", "admm", "osqp"])
def test_a_false_body_pushes_only_if_something_lifts_it(solver):
    rules = "1: Friend(A, B) & Smokes(A) -> Smokes(B)\n5: !Smokes(A)"
    store = store_of({"Friend": [("ann", "bob"), ("bob", "ann")]}, {"Smokes": ["ann", "bob"]})
    assert not Model(rules).infer(store, solver=solver).explain("Smokes(bob)").forces
    rules = "Friend(A, B) & Smokes(A) -> Smokes(B) .\n5: !Smokes('bob')\n2: Smokes('ann')"
    forces = Model(rules).infer(store, solver=solver).explain("Smokes(bob)").forces
    assert sum(force.force for force in forces if force.rule == 0) >= 2 - 1e-3


def test_a_hub_keeps_its_strongest_forces_and_sums_the_rest():
    people = [f"p{number}" for number in range(500)]
    smoking = list(zip(people, np.linspace(1, 0.9, 500), strict=True))
    observed = {"Friend": [(person, "hub") for person in people], "Smokes": smoking}
    result = Model(SMOKERS.replace("1:", "500:")).infer(store_of(observed, {"Smokes": ["hub"]}))
    explanation = result.explain("Smokes(hub)")
    up = [force for force in explanation.forces if force.force > 0]
    assert [force.ground_rule.bindings["A"] for force in up[:200]] == people[:200]
    assert up[-1].count == 300
    assert explanation.imbalance == pytest.approx(0, abs=0.01)
    assert "494 more ground rules of rule 0" in str(explanation)


def test_the_chain_leads_back_to_the_observation_and_not_downstream():
    result = chain(("ann", "bob", "cai", "dee", "eli"), SMOKERS.replace("2:", "20:"))
    assert not result.explain("Smokes(eli)").causes
    assert len(result.explain("Smokes(eli)", depth=2).causes) == 1
    explanation = result.explain("Smokes(eli)", depth=10**6)
    assert [cause.atom.arguments[0] for cause in explanation.causes] == ["dee", "cai", "bob"]
    last = str(explanation).split("\n\n")[-1]
    assert "held up by" in last
    assert "Smokes('ann') = 1" in last
    assert "!Smokes" not in last


@pytest.mark.parametrize(
    ("rule", "reason"),
    [
        ("1: Rich(A) -> Smokes(A)", "Rich('bob') is missing from the data"),
        ("1: Old(A) -> Smokes(A)", "Old('bob') is false (observed as 0)"),
        ("1: Knows(B, A) -> Smokes(A)", "nothing listed fits Knows(B, 'bob')"),
        ("1: Knows(A, B) & Rich(B) -> Smokes(A)", "Rich('eli') is missing from the data"),
        ("1: Knows(A, B) & Smokes(B) -> Smokes(A)", "Smokes('eli') is missing: it is neither"),
        ("1: Person(A) & !Calm(A) -> Smokes(A)", "Calm('bob') is true, which satisfies the rule"),
        ("1: Knows(A, B) & (A == B) -> Smokes(A)", "('bob' == 'eli') is false"),
        ("1: Knows(A, B) & Near(A, B) -> Smokes(A)", "Near('bob', 'eli') is false (computed as 0)"),
        ("1: Drinks(A) -> Smokes(A)", "Drinks('bob') is false (inferred as 0)"),
        ("1: Smokes(+A) >= 1 {A: Rich(A)}", "the filter on A leaves it out: Rich('bob') is false"),
        ("1: Smokes(A) <= 0.5 * Calm(A)", "satisfied already, with Smokes('bob') = 0 (inferred)"),
        ("0: Person(A) -> Smokes(A)", "its weight is 0"),
    ],
)
def test_why_not(rule, reason):
    observed = {"Rich": ["ann"], "Old": [("bob", 0.0)], "Knows": [("bob", "eli")]}
    observed |= {"Person": ["bob"], "Calm": ["bob"]}
    model = Model(
        [rule, "5: !Smokes(A)", "5: !Drinks(A)"],
        functions={"Near": lambda left, right: np.zeros(len(left))},
    )
    store = store_of(observed, {"Smokes": ["bob"], "Drinks": ["bob"]})
    result = model.infer(store, unlisted="drop")
    explanation = result.explain("Smokes(bob)")
    assert any(miss.rule == 0 and reason in miss.reason for miss in explanation.unfired)
    assert reason in str(explanation)


def test_a_rule_that_fired_names_the_binding_that_did_not():
    result = chain().update(observe={"Friend": [("cai", "bob")], "Smokes": [("cai", 0.0)]})
    [miss] = [miss for miss in result.explain("Smokes(bob)").unfired if miss.partly]
    assert (miss.place, miss.reason) == ("Smokes(B)", "Smokes('cai') is false (observed as 0)")


def test_atoms_that_are_not_targets():
    result = chain()
    observed = result.explain("Smokes(ann)")
    assert (observed.kind, observed.value, observed.forces) == ("observed", 1, ())
    assert [use.force for use in observed.uses] == pytest.approx([-4 / 3], abs=1e-3)
    closed = result.explain("Friend(bob, ann)")
    assert (closed.kind, closed.value) == ("unlisted", 0)
    misspelt = result.explain("Smokes(Bob)")
    assert (misspelt.kind, misspelt.value) == ("unlisted", None)
    assert "did you mean 'bob'?" in str(misspelt)


def test_an_undetermined_target_says_so():
    result = chain(rules=SMOKERS.splitlines()[0]).update(target={"Smokes": ["zed"]})
    assert "Smokes('zed') = 0: undetermined" in str(result.explain("Smokes(zed)"))


def test_an_unfinished_solve_says_so():
    result = chain(tuple("abcdefgh"), solver="admm", max_iterations=1)
    assert "stopped early" in str(result.explain("Smokes(b)"))


def test_wrong_questions():
    result = chain()
    with pytest.raises(DataError, match="did you mean Smokes"):
        result.explain("Smoks(bob)")
    with pytest.raises(DataError, match="arity is 1"):
        result.explain("Smokes", "ann", "bob")
    with pytest.raises(OptionError, match="depth"):
        result.explain("Smokes(bob)", depth=0)


def test_an_update_is_explained_like_a_fresh_run():
    updated = chain().update(observe={"Friend": [("bob", "cai")]}, target={"Smokes": ["cai"]})
    forces, expected = (
        {force.text: force.force for force in result.explain("Smokes(bob)").forces}
        for result in (updated, chain(("ann", "bob", "cai")))
    )
    assert forces == pytest.approx(expected, abs=1e-3)


def test_a_conflict_has_only_the_rules_and_observations_that_clash():
    hard = "Friend(A, B) & Smokes(A) -> Smokes(B) .\nSmokes('cai') <= 0.5 .\nSmokes(+A) >= 2 ."
    result = chain(("ann", "bob", "cai", "dee"), hard)
    conflict = result.conflict()
    assert sorted(map(str, conflict.ground_rules)) == [
        "Friend('ann', 'bob') & Smokes('ann') -> Smokes('bob') .",
        "Friend('bob', 'cai') & Smokes('bob') -> Smokes('cai') .",
        "Smokes('cai') <= 0.5 .",
    ]
    assert len(conflict.observations) == 3
    assert "Smokes('ann') = 1" in str(conflict)
    explanation = result.explain("Smokes(bob)")
    assert (explanation.value, explanation.conflict) == (None, conflict)
    assert chain().conflict() is None


def test_a_long_conflict_prints_briefly_and_names_every_rule():
    hard = "Friend(A, B) & Smokes(A) -> Smokes(B) .\nSmokes('p39') <= 0.5 ."
    conflict = chain([f"p{number}" for number in range(40)], hard).conflict()
    assert len(conflict.ground_rules) == 40
    assert len(str(conflict).splitlines()) < 30
    assert "Smokes('p39') <= 0.5" in str(conflict)


def test_the_rule_summary():
    summary = chain(rules=f"{SMOKERS}\nSmokes(A) <= 0.9 * Friend(B, A) .").rule_summary()
    assert [(row.ground_rules, row.violated) for row in summary] == [(1, 1), (1, 1), (1, 0)]
    assert [row.share for row in summary] == pytest.approx([1 / 3, 2 / 3, 0], abs=1e-4)
    assert "66.7" in str(summary)


def test_markup_stays_text_in_a_notebook():
    people = "<script>", "<b>&"
    result = chain(people)
    conflict = chain(people, "Friend(A, B) -> Smokes(B) .\n!Smokes('<b>&') .").conflict()
    for shown in (result.explain("Smokes", "<b>&"), result.explain("Smokes", "<script>"), conflict):
        assert "&lt;script&gt;" in shown._repr_html_()
        assert "<script" not in shown._repr_html_()
