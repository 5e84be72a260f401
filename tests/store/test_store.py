import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from psllite._util.distinct import factorize, first_repeat
from psllite.errors import DataError, LimitError, OptionError, PSLWarning
from psllite.store import Partition, Store


def contents(store):
    return {
        (name, part): list(store.rows(name, part)) for name in store.relations for part in Partition
    }


@pytest.fixture
def store():
    store = Store()
    store.declare("Likes", 2)
    store.observe("Likes", [("ann", "tea", 0.5)])
    store.target("Likes", [("bob", "tea")])
    return store


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (("cid", "jam", "high"), "the value 'high' is not"),
        (("cid", "jam", None), "the value None is not"),
        (("cid",), "has 1 column, but arity 2"),
        ((None, "jam", 1), "argument 1 of Likes is None"),
        (("cid", float("nan"), 1), "argument 2 of Likes is nan"),
        (("cid", ["jam"], 1), "not a constant"),
        (("new ", "one", 0.1), r"Likes\('new', 'one'\) is listed twice; it is also at .*row 1"),
        (("ann", "tea", 0.5), "already observed"),
    ],
)
def test_a_bad_row_is_named_and_changes_nothing(store, row, message):
    before, constants = contents(store), len(store.constants)
    with pytest.raises(DataError, match=rf"Likes \(observed\), row 2: .*{message}"):
        store.observe("Likes", [("new", "one", 1.0), row])
    assert (contents(store), len(store.constants)) == (before, constants)


def test_large_loads_are_checked_against_earlier_ones():
    store = Store()
    store.observe("P", np.arange(1000))
    with pytest.raises(DataError, match=r"row 501: P\('999'\) is already observed"):
        store.target("P", np.arange(1499, 998, -1))


@pytest.mark.parametrize("value", [1.5, -0.2, float("nan")])
def test_a_bad_value_is_caught_without_a_declaration(value):
    store = Store()
    with pytest.raises(DataError, match="row 2: the value"):
        store.observe("Score", [("a", 0.5), ("b", value)])
    with pytest.raises(DataError, match="row 1: the value"):
        store.observe("Score", [("b", value)])
    assert "Score" not in store


@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize(
    ("arity", "expected"), [(1, [(5, 1.0), (7, 0.0)]), (2, [(5, 1, 1.0), (7, 0, 1.0)])]
)
def test_an_ambiguous_load_can_be_read_either_way(tmp_path, saved, arity, expected):
    store = Store()
    store.observe("Edge", [(5, 1), (7, 0)])
    if saved:
        store.save(tmp_path / "s")
        store = Store.open(tmp_path / "s")
    store.declare("edge", arity)
    assert list(store.rows("EDGE")) == expected
    with pytest.raises(DataError, match=f"has arity {arity} in the data"):
        store.declare("Edge", 3 - arity)


def test_a_guess_follows_later_loads_and_lookups():
    store = Store()
    store.observe("P", [("a", 1)])
    assert (store.get("P", "a"), store.get("P", ("a", 1))) == (1.0, 1.0)
    store.target("P", ["b"])
    assert store.relations["P"].arity == 1
    store.observe("Q", [("a", 2)])
    with pytest.raises(DataError, match="row 1: the value 2 is not"):
        store.declare("Q", 1)
    with pytest.raises(DataError, match="has 4 columns"):
        store.truth("Q", [("a", "b", "c", "d")])
    assert list(store.rows("Q")) == [("a", 2, 1.0)]


def test_a_cleared_predicate_forgets_its_guess():
    store = Store()
    store.target("P", [("a", "b", "c")])
    store.clear("P")
    store.observe("P", ["a"])
    assert (store.relations["P"].arity, store.relations["P"].open) == (1, False)


def test_constants_match_by_their_text():
    store = Store()
    store.observe("P", [1.0, "007", "NA", " x ", "e\u0301", 2**70])
    assert [row[0] for row in store.rows("P")] == [1, "007", "NA", "x", "é", 2**70]
    assert [store.get("P", key) for key in (1, "1", np.int8(1), "é", "x", 7)] == [1] * 5 + [None]


def test_types_make_constants_canonical_even_when_declared_late():
    store = Store()
    store.declare("Area", 2)
    store.observe("Area", [("007", "12.50")])
    store.declare("Area", types=["UniqueIntID", "Double"])
    assert list(store.rows("Area")) == [(7, 12.5, 1.0)]
    assert store.get("Area", ("+7", 12.5)) == 1
    for row, message in [(("two", 1), "not an integer"), ((2**31, 1), "32 bits")]:
        with pytest.raises(DataError, match=f"row 1: argument 1 of Area: .*{message}"):
            store.observe("Area", [row])


def test_wrong_calls_say_what_is_wrong(store):
    for call, error, message in [
        (lambda: store.get("Lieks", ("a", "b")), DataError, "did you mean Likes"),
        (lambda: store.get("Likes", "a"), DataError, "has arity 2"),
        (lambda: store.rows("Likes", "targets"), OptionError, "did you mean target"),
        (lambda: store.observe("Likes", [], seperator=","), OptionError, "did you mean separator"),
        (lambda: store.observe("Likes", 5), DataError, "type int"),
        (lambda: store.observe("a b", []), DataError, "cannot name a predicate"),
        (lambda: store.set("Likes", ("a", "b"), 2), DataError, r"not in \[0, 1\]"),
        (lambda: store.remove("Likes", ("a", "b")), DataError, "is not observed"),
        (lambda: store.declare("P", 0), OptionError, "from 1"),
        (lambda: store.declare("P", 10**9), LimitError, "limit"),
        (lambda: store.declare("P", 2, types=["Long"]), OptionError, "1 types"),
    ]:
        with pytest.raises(error, match=message):
            call()
    assert list(store.relations) == ["LIKES"]


def test_open_and_closed():
    store = Store()
    store.target("Empty", [])
    store.declare("Forced", 1, open=True)
    store.declare("Closed", 1, open=False)
    with pytest.warns(PSLWarning, match="targets are not inferred"):
        store.target("Closed", ["a"])
    assert [relation.open for relation in store.relations.values()] == [True, True, False]


def test_a_table_is_the_same_object_until_it_is_written_to(store):
    table = store.relations["LIKES"].atoms("observed")
    store.set("Likes", ("cid", "tea"), partition="target")
    assert store.copy().relations["LIKES"].atoms("observed") is table
    store.set("Likes", ("ann", "tea"), 0.9)
    assert store.relations["LIKES"].atoms("observed") is not table


def test_printing_and_pickling(store):
    assert repr(store).splitlines()[-1].split() == ["Likes/2", "open", "1", "1", "0"]
    assert ">Likes/2</td>" in store._repr_html_()
    assert contents(pickle.loads(pickle.dumps(store))) == contents(store)


@given(st.lists(st.integers(-(2**63), 2**63 - 1) | st.integers(0, 9), max_size=200))
def test_factorize_numbers_keys_as_a_dict_does(keys):
    order = list(dict.fromkeys(keys))
    codes, first = factorize(np.array(keys, np.int64))
    assert codes.tolist() == [order.index(key) for key in keys]
    assert first.tolist() == [keys.index(key) for key in order]


@given(st.lists(st.tuples(*[st.sampled_from([0, 1, 2**31 - 2])] * 4), max_size=20))
def test_first_repeat_with_ids_too_large_to_pack(atoms):
    repeats = ((atoms.index(atom), i) for i, atom in enumerate(atoms) if atom in atoms[:i])
    assert first_repeat(np.array(atoms, np.int32).reshape(-1, 4).T) == next(repeats, None)


ATOMS = st.tuples(st.integers(0, 120), st.sampled_from("ab"))
VALUES = st.sampled_from([0.0, 0.25, 1.0])


class EditsMatchDicts(RuleBasedStateMachine):
    """Stores that were copied from each other, and their snapshots, never affect each other."""

    def __init__(self):
        super().__init__()
        store, atoms = Store(), {(number, "a"): 1.0 for number in range(63)}
        store.declare("P", 2)
        store.observe("P", atoms)
        self.stores, self.snapshots = [(store, atoms)], []

    def pick(self, which):
        return self.stores[which % len(self.stores)]

    @rule(which=st.integers(0, 3), atom=ATOMS, value=VALUES)
    def set_one(self, which, atom, value):
        store, atoms = self.pick(which)
        store.set("P", atom, value)
        atoms[atom] = value

    @rule(which=st.integers(0, 3), atom=ATOMS)
    def remove_one(self, which, atom):
        store, atoms = self.pick(which)
        assert store.get("P", atom) == atoms.get(atom)
        if atoms.pop(atom, None) is not None:
            store.remove("P", atom)
        assert store.get("P", atom) is None

    @rule(which=st.integers(0, 3), new=st.dictionaries(ATOMS, VALUES, max_size=12))
    def load(self, which, new):
        store, atoms = self.pick(which)
        if atoms.keys() & new.keys():
            with pytest.raises(DataError):
                store.observe("P", new)
        else:
            store.observe("P", new)
            atoms.update(new)

    @rule(which=st.integers(0, 3))
    def copy(self, which):
        store, atoms = self.pick(which)
        table = store.relations["P"].atoms("observed")
        self.snapshots.append((table, table.ids.tolist(), table.values.tolist()))
        self.stores.append((store.copy(), dict(atoms)))

    @invariant()
    def snapshots_stand(self):
        for table, ids, values in self.snapshots:
            assert (table.ids.tolist(), table.values.tolist()) == (ids, values)

    def teardown(self):
        for store, atoms in self.stores:
            assert list(store.rows("P")) == [(*atom, value) for atom, value in atoms.items()]


TestEdits = EditsMatchDicts.TestCase


@pytest.mark.parametrize("wrong", ["1\n2", "2147483648", "1.5"])
def test_one_wrong_id_among_plain_integers_is_named(wrong):
    store = Store()
    store.declare("Id", types=["UniqueIntID"])
    with pytest.raises(DataError, match="row 2"):
        store.observe("Id", ["7", wrong, "-8"])
