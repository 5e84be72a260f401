import numpy as np
import pytest

from psllite import DataError, GroundingError, Model, RuleError, Store
from tests.stores import store_of

PAIRS = [("ann", "anna"), ("ann", "bob")]


def alike(first, second):
    return [0.8 if a[0] == b[0] else 0.0 for a, b in zip(first, second, strict=True)]


def test_a_function_acts_as_an_observed_atom():
    rules = "3: Pair(A, B) & Alike(A, B) -> Same(A, B) ^2  1: !Same(A, B) ^2"
    store = store_of({"Pair": PAIRS}, {"Same": PAIRS})
    result = Model(rules, functions={"alike": alike}).infer(store)
    assert result["Same"].to_numpy() == pytest.approx([0.6, 0], abs=1e-3)
    assert result.potentials.ground_rule(0).atoms[-1].value == 0.8


def test_functions_get_typed_arrays_in_sums_and_filters():
    store = Store()
    store.declare("On", types=["Integer"])
    store.target("On", [(1,), (2,), (4,)])
    functions = {"Even": lambda n: n % 2 == 0, "Share": lambda n: n / 10}
    rules = "1: On(N) = Share(N) ^2  On(+N) <= 0.2 . {N: Even(N)}"
    result = Model(rules, functions=functions).infer(store)
    assert dict(result["On"]) == pytest.approx({1: 0.1, 2: 0.0, 4: 0.2}, abs=2e-3)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda a, b: 0.5, "must return as many values"),
        (lambda a, b: np.full(len(a), 1.5), r"Alike\('ann', 'anna'\) = 1.5"),
        (lambda a, b: np.full(len(a), np.nan), "not in"),
        (lambda a, b: a.lower(), "one array for each argument"),
    ],
)
def test_a_wrong_function_is_named(function, message):
    model = Model("1: Pair(A, B) & Alike(A, B) -> Same(A, B)", functions={"Alike": function})
    with pytest.raises(GroundingError, match=message):
        model.ground(store_of({"Pair": PAIRS}, {"Same": PAIRS}))


def test_a_function_binds_nothing_and_has_no_data():
    model = Model("1: Alike(A, B) -> Same(A, B)", functions={"Alike": alike})
    with pytest.raises(RuleError, match="binds nothing"):
        model.ground(store_of(targets={"Same": PAIRS}))
    with pytest.raises(DataError, match="also has data"):
        model.ground(store_of({"Alike": PAIRS}, {"Same": PAIRS}))
