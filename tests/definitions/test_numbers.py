"""Numbers as data really has them: spelt another way, longer than a float, or rounded."""

import operator
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from psllite import GroundingError, Model, PSLWarning, RuleError, Store
from tests.stores import store_of

LINES = pd.DataFrame({"buyer": "ann", "item": ["pen", "pen", "ink"], "paid": [2, 2, 5]})


def derived(rules, **observed):
    store = store_of(observed)
    store.table("Lines", LINES)
    return {row[:-1]: row[-1] for row in Model(rules).derive(store).rows("Out")}


@pytest.mark.parametrize(
    "body", ["Age(A, 7)", "Age(A, 007)", "Age(A, X) & X == 7", "Age(A, _) & !Age(A, 0.5)"]
)
def test_a_number_in_a_definition_is_found_however_its_column_spells_it(body):
    assert derived(f"Out(A) :- {body} .", Age=[("a", "07"), ("b", "0.50")]) == {("a",): 1}


def test_a_rule_that_would_miss_a_number_says_how_it_is_spelt():
    store = store_of({"Age": [("a", "07")]})
    store.target("Young", ["a"])
    with pytest.raises(RuleError, match="write it '07'"):
        Model("1: Age(A, 7) -> Young(A)").infer(store)


def test_ids_with_more_digits_than_a_float_are_told_apart():
    first, second = ids = ["9007199254740992", "9007199254740993"]
    assert derived("Out(A, B) :- Id(A) & Id(B) & A < B .", Id=ids) == {(first, second): 1}
    assert derived(f"Out(A) :- Id(A) & A != {second} .", Id=ids) == {(first,): 1}


@pytest.mark.parametrize("test", ["X + 0.2 <= 0.3", "@Div[0.3, X] == 3", "@Mod[0.7, X] == 0"])
def test_rounding_does_not_decide_a_test(test):
    assert derived(f"Out(X) :- Step(X) & {test} .", Step=["0.1"]) == {("0.1",): 1}


@pytest.mark.parametrize(
    "total",
    [
        "@Sum[Price(I) : Lines(buyer: B, item: I)]",
        "@Sum[P : Lines(buyer: B, item: _, paid: P)]",
        "@Count[Lines(buyer: B, item: _)]",
    ],
)
def test_a_total_that_would_lose_rows_is_refused(total):
    with pytest.raises(RuleError, match=r"would count as one|always 1"):
        derived(f"Out(B) := {total} .", Price=[("pen", 2), ("ink", 5)])


def test_a_numeric_predicate_can_be_totalled_and_can_list_targets():
    paid = [("a", "x", 5), ("a", "y", 0.5)]
    assert derived("Out(A) := @Sum[Paid(A, B) : Paid(A, B)] .", Paid=paid) == {("a",): 5.5}
    assert derived("Out(A) := @Mean[Paid(A, B)] .", Paid=[*paid, ("a", "z", -1)]) == {("a",): 1.5}
    model = Model("target Votes(P) :- Age(P) .\n1: Age(P) >= 18 -> Votes(P)\n0.5: !Votes(P)")
    assert dict(model.decide(store_of({"Age": [("a", 17), ("b", 18)]}))["Votes"]) == {
        "a": 0,
        "b": 1,
    }


@pytest.mark.parametrize("sign", ["<=", "<"])
def test_a_test_can_follow_the_arrow_when_the_targets_come_before_it(sign):
    store = store_of({"Size": [("a", 5), ("b", 20)], "Room": [("x", 10)]})
    store.target("In", [("a", "x"), ("b", "x")])
    model = Model(f"In(P, R) -> Size(P) {sign} Room(R) .\n1: In(P, R) = 1")
    result = model.decide(store)
    assert dict(result["In"]) == {("a", "x"): 1, ("b", "x"): 0}
    assert result.update(observe={"Size": {"b": 9}})["In"]["b", "x"] == 1


def test_a_body_of_tests_alone_takes_its_variables_from_the_head():
    store = store_of({})
    store.target("Works", [1, 2, 3])
    result = Model("1: D > 1 -> Works(D)\n0.5: !Works(D)").decide(store)
    assert dict(result["Works"]) == {1: 0, 2: 1, 3: 1}


@pytest.mark.parametrize(
    ("test", "fits"),
    [
        ("@Mod[A, 50] == @Div[B, 4] / 2", lambda a, b: a % 50 == b // 4 / 2),
        ("@Extract[A, '.$'] == @Lower[B] & !(A < 30)", lambda a, b: a % 10 == b and a >= 30),
        ("B <= A & B > A - 7", lambda a, b: a - 7 < b <= a),
        ("@Abs[A / 10 - B / 10] <= 0.25", lambda a, b: abs(a - b) <= 2),
        ("B - A < @Mod[A, 9] & A <= B & B < A + 5", lambda a, b: 0 <= b - a < min(a % 9, 5)),
        ("A * 0.1 == B / 10 + 0.2", lambda a, b: a == b + 2),
        ("A != B & B > 0 & 10 / B > 4", lambda a, b: a != b and b in (1, 2)),
    ],
)
def test_tests_that_narrow_a_large_join_lose_nothing(test, fits):
    rows = [("all", number) for number in range(60)]
    found = derived(f"Out(A, B) :- In(K, A) & In(K, B) & {test} .", In=rows)
    assert found.keys() == {(a, b) for a in range(60) for b in range(60) if fits(a, b)}


def test_a_window_does_not_try_every_pair():
    days = [(day, 1) for day in range(100_000)]
    week = "Out(D) := @Sum[N : Sold(D, _) & Sold(E, N) & E <= D & E > D - 7] ."
    assert derived(week, Sold=days) == {(day,): min(day + 1, 7) for day in range(100_000)}


def test_a_count_that_is_compared_with_0_is_refused():
    with pytest.raises(RuleError, match="never 0"):
        derived("Out(B) :- Lines(buyer: B) & @Count[Late(B, I)] == 0 .")


def test_dates_count_as_days_from_a_monday():
    dates = ["2024-02-26", "2024-03-01 12:00:00", "2024-03-03T23:00-01:00"]
    since = derived("Out(D) := Seen(D) * (@Day[D] - @Day['2024-02-26']) .", Seen=dates)
    assert [since[date,] for date in dates] == [0, 4.5, 7]
    assert len(derived("Out(D) :- Seen(D) & @Mod[@Day[D], 7] == 0 .", Seen=dates)) == 2
    with pytest.raises(GroundingError, match="'1/3/2024' in the data, which is no date"):
        derived("Out(D) :- Seen(D) & @Day[D] > 0 .", Seen=["1/3/2024"])


def test_a_fact_is_no_idle_rule(recwarn):
    model = Model("Day(1) .\ntarget Works(D) :- Day(D) .\n1: Works(D) = 1")
    assert dict(model.decide(store_of({}))["Works"]) == {1: 1}
    assert not [one for one in recwarn if one.category is PSLWarning]
    assert Model(str(model)).rules == model.rules


def test_amounts_add_up_as_on_paper():
    cents = np.random.default_rng(0).integers(-(10**9), 10**9, (300, 2))
    store = Store()
    rows = [(a, b, a - b, 3 * a) for a, b in cents.tolist()]
    store.observe("Line", [tuple(str(Decimal(cent) / 100) for cent in row) for row in rows])
    store.observe("Paid", [("a", n, "0.1") for n in range(1000)] + [("b", 0, "-0.3")])
    store.observe("Paid", [("b", 1, "0.1"), ("b", 2, "0.2")])
    derived = Model("""
        Off(A) :- Line(A, B, C, D) & A - 1 * B != C .
        Off(A) :- Line(A, B, C, D) & 3 * A - D != 0 .
        Total(K) := @Sum[X : Paid(K, N, X)] .
    """).derive(store)
    assert not list(derived.rows("Off"))
    assert dict(derived.rows("Total")) == {"a": 100, "b": 0}


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("B - A", operator.sub),
        ("@Mod[B, 10]", lambda b, a: b % 10),
        ("@Div[B, 1000]", lambda b, a: b // 1000),
    ],
)
def test_long_ids_and_nanoseconds_keep_their_last_digits(written, expected):
    starts = [sign * (1_700_000_000 * 10**9 + 333 * n) for n in range(50) for sign in (1, -1)]
    store = Store()
    store.observe("Span", [(n, str(a), str(a + n)) for n, a in enumerate(starts)])
    derived = Model(f"Value(N) := @Max[{written} : Span(N, A, B)] .").derive(store)
    assert dict(derived.rows("Value")) == {n: expected(a + n, a) for n, a in enumerate(starts)}
