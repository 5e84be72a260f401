import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import psllite
from psllite import Model, testing
from psllite.errors import LimitError, OptionError

SMOKERS = Model("""
    2: Friend(A, B) & Smokes(A) -> Smokes(B) ^2
    1: Seen(A) -> Smokes(A) ^2
    1: Athlete(A) -> !Smokes(A) ^2
    0.1: !Smokes(A) ^2
""")
PEOPLE = testing.stores(SMOKERS, "Smokes", size=2)


def rebuilt(code):
    names = {"psllite": psllite}
    exec(code, names)
    return names["store"]


def failure(check, *arguments, **options):
    """The message, and the store that its code makes."""
    with pytest.raises(AssertionError) as caught:
        check(*arguments, **options)
    message, _, code = str(caught.value).rpartition("\n\n")
    return re.sub(r"'a\d'", "'a1'", message), rebuilt(code)


def atoms(store, partition="observed"):
    return {name: rows for name in store.relations if (rows := list(store.rows(name, partition)))}


def test_a_sound_model_passes():
    testing.check_feasible(SMOKERS, PEOPLE, examples=6)
    testing.check_monotone(SMOKERS, PEOPLE, "Seen", "Smokes", examples=6)
    testing.check_renaming(SMOKERS, PEOPLE, examples=6)
    testing.check_holds(SMOKERS, PEOPLE, "Smokes(+A) <= 0.95 * |A| {A: A != 'x'}", examples=6)


@pytest.mark.filterwarnings("ignore::psllite.errors.PSLWarning")
def test_a_clash_of_hard_rules_shrinks_to_one_person():
    model = Model("Seen(A) -> Smokes(A) .  Athlete(A) -> !Smokes(A) .  1: Pal(A, B) -> Smokes(B)")
    message, store = failure(testing.check_feasible, model, testing.stores(model, "Smokes"))
    assert "cannot hold together" in message
    ((person, _),) = store.rows("Smokes", "target")
    assert atoms(store) == {"ATHLETE": [(person, 1.0)], "SEEN": [(person, 1.0)]}
    assert model.infer(store).status == "infeasible"


def test_an_observation_that_lowers_a_target_is_found():
    message, store = failure(testing.check_monotone, SMOKERS, PEOPLE, "Athlete(A)", "Smokes(A)")
    assert message.startswith("Raising Athlete('a1') from 0 to 1 lowers Smokes('a1') from 0.909 to")
    assert set(atoms(store)) == {"ATHLETE", "SEEN"}


def test_shared_variables_choose_the_target():
    model = Model("1: Hint(I, L) -> Label(I, L) ^2  Label(I, +L) = 1 .  0.1: !Label(I, L) ^2")
    stores = testing.stores(model, "Label", size=2)
    testing.check_monotone(model, stores, "Hint(I, L)", "Label(I, L)", examples=15)
    assert "lowers" in failure(testing.check_monotone, model, stores, "Hint", "Label")[0]


def test_a_tie_between_answers_fails_nothing():
    model = Model("1: Level(A) -> Cap(A)  Level(+A) <= 1 .")
    store = psllite.Store()
    store.observe("Cap", {"a": 0.1, "b": 0.9})
    store.target("Level", ["a", "b"])
    result = model.infer(store)
    store.set("Cap", "a", 1.0)
    assert model.infer(store)["Level"]["b"] < result["Level"]["b"] - 0.015
    testing.check_monotone(model, result.potentials.store, "Cap('a')", "Level")


def test_a_model_that_depends_on_the_order_of_names_is_found():
    model = Model("1: Pal(A, B) & A % B -> Leads(A) ^2  1: !Leads(A) ^2")
    message, store = failure(testing.check_renaming, model, testing.stores(model, "Leads", size=2))
    assert "changes Leads(" in message
    assert len(atoms(store)["PAL"]) == 1


def test_a_stated_rule_that_is_only_a_tendency_is_found():
    message, _ = failure(testing.check_holds, SMOKERS, PEOPLE, "Seen(A) -> Smokes(A)")
    assert message == (
        "Seen('a1') -> Smokes('a1') is broken by 0.0909: Seen('a1') = 1, Smokes('a1') = 0.909"
    )


def test_a_check_that_saw_nothing_fails():
    with pytest.raises(AssertionError, match="Nothing was checked"):
        testing.check_monotone(SMOKERS, PEOPLE, "Seen('nobody')", "Smokes", examples=5)


FULL = Model("""
    # symmetric: Near
    1 * Worth(I): Pick(I, 'red') = 1
    Size(I) * Pick(+I, C) <= 2 .
    1 [C] {'blue': 2}: Near(I, J) & Pick(I, C) -> Pick(J, C)
""")


@settings(max_examples=6)
@given(
    testing.stores(FULL, [], partly_observed="Pick", complete="Size", values={"size": st.just(7)})
)
def test_a_store_fits_the_model_and_prints_as_the_code_that_makes_it(store):
    listed = [row[:2] for part in ("observed", "target") for row in store.rows("Pick", part)]
    items, colours = ({row[place] for row in listed} for place in (0, 1))
    assert len(listed) == len(items) * len(colours)
    assert {"red"} <= colours <= {"red", "blue", "c1", "c2"}
    assert set(store.rows("Size")) == {(item, 7.0) for item in items}
    assert store.relation("Near").symmetric and store.relation("Worth").numeric
    again = rebuilt(testing.as_code(store))
    assert repr(again) == repr(store)
    assert (atoms(again), atoms(again, "target")) == (atoms(store), atoms(store, "target"))


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: testing.stores(SMOKERS, "Smoke"), OptionError, "did you mean Smokes"),
        (lambda: testing.stores(SMOKERS, []), OptionError, "at least one"),
        (lambda: testing.stores(SMOKERS, "Smokes", size=40), LimitError, "lower size"),
        (lambda: testing.check_feasible(SMOKERS, "Smokes"), OptionError, r"stores\(model"),
        (lambda: testing.check_feasible(SMOKERS, PEOPLE, sead=1), OptionError, "seed"),
        (lambda: testing.check_monotone(SMOKERS, PEOPLE, "Sen", "Smokes"), OptionError, "Seen"),
    ],
)
def test_a_mistaken_call_is_refused(call, kind, message):
    with pytest.raises(kind, match=message):
        call()
