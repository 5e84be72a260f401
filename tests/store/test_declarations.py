"""Numeric and symmetric predicates."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from psllite.errors import DataError, OptionError
from psllite.store import Store, read_folder


def test_a_numeric_predicate_holds_any_finite_number():
    store = Store()
    store.declare("Size", numeric=True)
    store.observe("Size", [("a", 1500), ("b", -3)])
    store.set("Size", "c", 2.5e9)
    assert list(store.rows("Size")) == [("a", 1500), ("b", -3), ("c", 2.5e9)]
    for call, message in [
        (lambda: store.observe("Size", [("d", math.inf)]), "row 1: .*finite"),
        (lambda: store.set("Size", "d", math.nan), "finite"),
        (lambda: store.target("Size", ["d"]), "numeric"),
        (lambda: store.declare("Size", open=True), "numeric"),
        (lambda: store.declare("Size", numeric=False), r"1500.* in \[0, 1\]"),
    ]:
        with pytest.raises(DataError, match=message):
            call()
    assert store.relations["SIZE"].numeric


@pytest.mark.parametrize("arity", [None, 1])
def test_numeric_may_be_declared_after_whole_numbers(arity):
    store = Store()
    store.observe("Size", [("a", 12), ("b", 7)])
    store.declare("Size", arity, numeric=True)
    assert list(store.rows("Size")) == [("a", 12), ("b", 7)]


NAMES = st.sampled_from(["a", "b", "c", 9, 10])


@given(st.lists(st.lists(st.tuples(NAMES, NAMES), max_size=5), max_size=3), st.booleans())
def test_a_symmetric_predicate_holds_unordered_pairs(batches, late):
    store = Store()
    store.declare("Same", 2, symmetric=not late)
    pairs = list(dict.fromkeys(pair for batch in batches for pair in batch))
    for batch in [pairs] if late else batches:
        store.observe("Same", batch)
    store.declare("Same", symmetric=True)
    found = [frozenset(row[:2]) for row in store.rows("Same")]
    assert found == list(dict.fromkeys(map(frozenset, pairs)))
    assert all(store.get("Same", (a, b)) == store.get("Same", (b, a)) == 1 for a, b in pairs)


def test_the_two_spellings_of_a_pair_must_agree():
    store = Store()
    store.declare("Same", symmetric=True)
    store.observe("Same", [(10, 9, 0.5), ("b", "a", 1)])
    for call, message in [
        (lambda: store.observe("Same", [(9, 10, 0.25)]), r"0\.25 here, but 0\.5 already"),
        (lambda: store.observe("Same", [(1, 2, 0), (2, 1, 1)]), "row 2: .* at .*row 1"),
        (lambda: store.target("Same", [("a", "b")]), "already observed"),
        (lambda: store.declare("Same", symmetric=False), "clear it first"),
    ]:
        with pytest.raises(DataError, match=message):
            call()
    store.set("Same", ("b", "a"), 0.75)
    assert list(store.rows("Same")) == [(9, 10, 0.5), ("a", "b", 0.75)]
    with pytest.raises(OptionError, match="two arguments"):
        store.declare("Other", 3, symmetric=True)


def test_a_folder_can_be_told_both(tmp_path):
    (tmp_path / "cost.tsv").write_text("a\tb\t12\nb\ta\t12\n")
    store = read_folder(tmp_path, {"Cost": 2}, numeric=["cost"], symmetric=["Cost"])
    assert list(store.rows("Cost")) == [("a", "b", 12)]
    with pytest.raises(OptionError, match="did you mean Cost"):
        read_folder(tmp_path, {"Cost": 2}, numeric=["Cots"])
