"""Copies, batches, threads and deferred writes."""

import pickle
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from psllite import DataError, Store
from psllite.store import layers
from psllite.store.constants import Constants
from psllite.store.index import Index

STEPS = st.tuples(
    st.sampled_from(["texts", "integers", "copy", "copy", "undone"]),
    st.integers(0, 2),
    st.lists(st.integers(-3, 40), max_size=5, unique=True),
)


@given(st.lists(STEPS, max_size=40))
def test_constants_and_their_copies_behave_as_lists(steps):
    pairs = [(Constants(), [])]
    for kind, back, numbers in steps:
        constants, texts = pairs[-1 - back % len(pairs)]
        new = [f"0{n}" if kind != "integers" and n % 3 == 0 else str(n) for n in numbers]
        if kind == "undone":
            constants.intern_integers(np.array(numbers, np.int64))
            constants.intern(new)
            constants.roll_back(len(texts))
            continue
        if kind == "copy":
            pairs.append((constants := constants.copy(), texts := texts.copy()))
        texts += [text for text in new if text not in texts]
        bulk = kind == "integers"
        ids = (
            constants.intern_integers(np.array(numbers, np.int64))
            if bulk
            else constants.intern(new)
        )
        assert ids.tolist() == list(map(texts.index, new))
    for constants, texts in pairs:
        assert constants.texts(np.arange(len(constants))).tolist() == texts
        for text in map(str, range(-3, 41)):
            assert constants.id(text) == (texts.index(text) if text in texts else None)


def test_a_long_line_of_copies():
    store = Store()
    for number in range(30):
        store = store.copy()
        store.set("P", f"c{number}")
    assert [row[0] for row in store.rows("P")] == [f"c{number}" for number in range(30)]
    assert store.get("P", "c3") == 1


EDITS = st.tuples(
    st.sampled_from(["set", "observe", "remove", "copy", "read"]),
    st.integers(0, 2),
    st.integers(0, 11),
    st.sampled_from([0.25, 0.5]),
)


@given(st.lists(EDITS, max_size=40), st.sampled_from([0, 2]))
def test_copies_that_keep_new_atoms_apart_behave_as_dicts(edits, share):
    first = Store()
    first.declare("P", 1)
    first.observe("P", range(6))
    with mock.patch.multiple(layers, LARGE=0, NEARLY_ALL=share):
        pairs = [(first.copy(), dict.fromkeys(range(6), 1.0))]
        for kind, back, atom, value in edits:
            store, known = pairs[-1 - back % len(pairs)]
            if kind == "copy":
                pairs.append((store.copy(), known.copy()))
            elif kind == "read":
                atoms, rows = store.relation("P").atoms("observed"), np.arange(len(known))
                assert atoms is store.copy().relation("P").atoms("observed")
                assert atoms.values_at(rows).tolist() == atoms.values.tolist() == [*known.values()]
                assert atoms.constants_at(0, rows).tolist() == atoms.ids[0].tolist()
            elif kind == "remove" and atom in known:
                store.remove("P", atom)
                del known[atom]
            elif kind == "observe" and atom in known:
                with pytest.raises(DataError):
                    store.target("P", [atom])
            elif kind != "remove":
                store.set("P", atom, value) if kind == "set" else store.observe("P", {atom: value})
                known[atom] = value
    for store, known in pairs:
        assert [store.get("P", atom) for atom in range(12)] == list(map(known.get, range(12)))
        assert list(pickle.loads(pickle.dumps(store)).rows("P")) == list(known.items())


def test_batches_are_checked_against_all_before_them_and_no_others():
    rows = np.random.default_rng(0).permutation(8000).reshape(-1, 2)
    store = Store()
    store.declare("P", 2)
    for start in range(0, 3000, 100):
        store.observe("P", rows[start : start + 100])
        if start == 1400:
            early = store.copy()
    for repeated in (0, 1499, 2999):
        with pytest.raises(DataError, match=r"row 101: .* already observed"):
            store.target("P", rows[[*range(3000, 3100), repeated]])
    store.remove("P", rows[5])
    store.observe("P", rows[[*range(3000, 3100), 5]])
    assert [row[0] for row in store.rows("P")][4:6] == rows[[4, 6], 0].tolist()
    early.observe("P", rows[1500:1700].astype(str))
    early = pickle.loads(pickle.dumps(early))
    with pytest.raises(DataError, match="row 1: "):
        early.observe("P", rows[1499:1600])
    assert [list(row[:2]) for row in early.rows("P")] == rows[:1700].tolist()


def test_looking_up_changes_nothing(tmp_path):
    store = Store()
    store.observe("Link", [(5, 1), (7, 0)])
    store.save(tmp_path / "before")
    assert (store.get("Link", 7), store.get("Link", (7, 0))) == (0, 1)
    with pytest.raises(DataError):
        store.remove("Link", 9)
    store.save(tmp_path / "after")
    assert (tmp_path / "before").read_bytes() == (tmp_path / "after").read_bytes()
    store.remove("Link", 5)
    assert list(store.rows("Link")) == [(7, 0)]


def test_a_thread_waits_for_a_write_that_is_half_done():
    store, inside, go_on = Store(), threading.Event(), threading.Event()
    store.declare("Seen", 1)

    class Slow:
        def __str__(self):
            inside.set()
            go_on.wait(30)
            return "a"

    with ThreadPoolExecutor() as pool:
        pool.submit(store.observe, "Seen", [Slow()])
        inside.wait(30)
        others = [pool.submit(store.set, "Seen", "b"), pool.submit(store.copy)]
        early = wait(others, timeout=0.1).done
        go_on.set()
    assert not early
    assert list(store.rows("Seen")) == [("a", 1), ("b", 1)]
    assert others[1].result().get("Seen", "a") == 1


def test_a_deferred_write_waits_until_its_predicate_is_used():
    store, calls = Store(), []

    def write():
        calls.append(store.set("Late", "a", 0.5))

    store.defer(["Late"], write)
    store.defer(["Late"], write)
    store.observe("Other", ["b"])
    assert (calls, store.revision("Late")) == ([], 0)
    assert store.copy().get("Late", "a") == store.get("late", "a") == 0.5
    assert len(calls) == 1 and store.revision("Late")


@given(st.lists(st.lists(st.integers(0, 400) | st.integers(-(2**63), 2**63 - 1), max_size=40)))
def test_an_index_finds_what_a_dict_finds(batches):
    index, known = Index(), {}
    for batch in batches:
        assert index.find(np.array(batch, np.int64)).tolist() == [known.get(k, -1) for k in batch]
        new = {key: len(known) + n for n, key in enumerate(set(batch) - set(known))}
        index.add(np.array(list(new), np.int64), np.array(list(new.values()), np.int64))
        known |= new
