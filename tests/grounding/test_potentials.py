import itertools

import numpy as np
import pytest

from psllite import DataError, GroundingError, Model, OptionError
from psllite.language import Program
from tests.stores import store_of

pytestmark = pytest.mark.usefixtures("either_engine")

RULES = """
2: Friend(A, B) & Smokes(A) -> Smokes(B) ^2
0.5: Smokes(A) = 0.25
Smokes(+A) <= 2 .
"""


@pytest.fixture
def potentials():
    friends = [("al", "bo", 0.9), ("bo", "cy", 1.0), ("cy", "cy", 1.0), ("bo", "al", 1.0)]
    store = store_of({"Friend": friends, "Smokes": [("al", 1.0)]}, {"Smokes": ["bo", "cy"]})
    return Model(RULES).ground(store)


def test_worked_example(potentials):
    rows = zip(
        map(tuple, potentials.matrix.toarray()),
        potentials.constants.round(9),
        potentials.weights,
        potentials.exponents,
        potentials.equalities,
        strict=True,
    )
    assert sorted(rows) == [
        ((-1, 0), 0.9, 2, 2, False),
        ((0, 1), -0.25, 0.5, 1, True),
        ((1, -1), 0, 2, 2, False),
        ((1, 0), -0.25, 0.5, 1, True),
        ((1, 1), -1, np.inf, 0, False),
    ]
    assert potentials.counts == (2, 2, 1)


def test_each_row_leads_back_to_its_atoms(potentials):
    values = np.array([0.3, 0.8])
    excess = potentials.matrix @ values + potentials.constants
    rules = potentials.ground_rules(range(len(potentials)))
    for rule, expected in zip(rules, excess, strict=True):
        atoms = [atom.value if atom.column is None else values[atom.column] for atom in rule.atoms]
        assert np.dot(rule.coefficients, atoms) + rule.constant == pytest.approx(expected)
    assert {str(rule) for rule in rules} >= {
        "2.0: Friend('al', 'bo') & Smokes('al') -> Smokes('bo') ^2",
        "Smokes('bo') + Smokes('cy') + Smokes('al') <= 2 .",
    }


def test_columns_and_atoms(potentials):
    column = potentials.column("smokes", ["cy"])
    assert str(potentials.atom(column)) == "Smokes('cy')"
    assert set(potentials.rows_with(column)) == set(potentials.matrix[:, [column]].nonzero()[0])
    with pytest.raises(DataError, match="observed, with the value 1"):
        potentials.column("Smokes", ["al"])
    with pytest.raises(IndexError):
        potentials.ground_rule(len(potentials))


def test_a_weight_for_each_constant():
    store = store_of(targets={"Topic": [(p, t) for p in "pq" for t in "xyz"]})
    potentials = Model("1 [T] {'x': 3, 'y': 0}: !Topic(P, T)").ground(store)
    weights = {(r.bindings["T"], r.weight) for r in potentials.ground_rules(range(6))}
    assert weights == {("x", 3), ("y", 0), ("z", 1)}
    assert [potentials.atom(c).arguments[1] for c in potentials.undetermined] == ["y", "y"]
    again = potentials.reweighted(Program(Model("5 [T]: !Topic(P, T)").rules))
    assert again.weights.tolist() == [5] * 6
    with pytest.raises(OptionError, match="more than their weights"):
        potentials.reweighted(Program(Model("5: !Topic(P, T)").rules))


def test_transitivity_against_loops():
    random = np.random.default_rng(0)
    pairs = list(itertools.permutations(range(12), 2))
    seen = {pair: float(random.choice([0, 0.4, 1])) for pair in pairs if random.random() < 0.6}
    unknown = [pair for pair in pairs if pair not in seen]
    store = store_of({"Same": [(*k, v) for k, v in seen.items()]}, {"Same": unknown})
    model = Model("1: Same(A, B) & Same(B, C) & (A != C) -> Same(A, C)")
    guess = random.random(len(unknown))
    value = seen | dict(zip(unknown, guess, strict=True))
    expected = sum(
        max(0, value[a, b] + value[b, c] - 1 - value[a, c])
        for a, b, c in itertools.permutations(range(12), 3)
        if not {(a, b), (b, c), (a, c)} <= seen.keys()
    )
    first, second = model.ground(store), model.ground(store)
    assert np.maximum(first.matrix @ guess + first.constants, 0).sum() == pytest.approx(expected)
    assert (first.matrix != second.matrix).nnz == 0


def test_a_rule_of_constants_alone():
    store = store_of({"Cue": [("a", 0.25)]}, {"On": ["a"]})
    potentials = Model("1: On('a') | Cue('a') | Cue('b')").ground(store)
    assert (potentials.matrix.toarray().tolist(), potentials.constants.tolist()) == ([[-1]], [0.75])
    assert potentials.ground_rule(0).text == "On('a') | Cue('a') | Cue('b')"
    with pytest.raises(GroundingError, match=r"On\('b'\)"):
        Model("1: On('b')").ground(store)


def test_tiny_coefficients_are_not_taken_for_rounding():
    assert len(Model("1e-13 * On(A) >= 5e-14 .").ground(store_of(targets={"On": ["a"]}))) == 1


def test_constants_never_become_sql():
    hostile = "'; DROP TABLE t0; --"
    store = store_of({"Select": [(hostile, "x")]}, {"Order": ["x"]})
    potentials = Model("1: Select(From, Order) -> Order(Order)").ground(store)
    assert potentials.ground_rule(0).bindings == {"From": hostile, "Order": "x"}


def test_wide_predicates_join_exactly():
    rows = [tuple(f"{column}-{row}" for column in range(9)) for row in range(300)]
    store = store_of({"Wide": rows[::2]}, {"Open": rows})
    arguments = ", ".join("ABCDEFGHI")
    assert len(Model(f"1: Wide({arguments}) -> Open({arguments})").ground(store)) == 150
