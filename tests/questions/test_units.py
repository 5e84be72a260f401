"""Rewards and explanations of the Boolean reading do not depend on the data's units."""

import math

import pytest

from psllite import Model, Store


def doses(unit):
    store = Store()
    store.declare("Dose", numeric=True)
    store.observe("Dose", {"a": 2 * unit, "b": 3 * unit})
    store.target("Take", ["a", "b"])
    return store


@pytest.mark.parametrize("unit", [1.0, 1e-13, 1e11])
def test_a_reward_for_a_sum(unit):
    model = Model(f"{-1 / unit}: Dose(I) * Take(+I) <= {unit}\n2.5: !Take(I)")
    odds = [math.exp(-cost) for cost in (0, 2.5 - 1, 2.5 - 2, 5 - 4)]  # none, a, b, both
    found = model.marginals(doses(unit))["Take"]["a"]
    assert found == pytest.approx((odds[1] + odds[3]) / sum(odds))


@pytest.mark.parametrize("unit", [1.0, 1e-7, 1e-13, 1e11])
def test_the_cost_of_a_flip_under_a_square(unit):
    model = Model(f"{unit**-2}: Dose(I) * Take(+I) = {3 * unit} ^2")
    decision = model.decide(doses(unit))
    assert decision.explain("Take", "a").flip_cost == pytest.approx(4)
    assert decision.explain("Take", "b").flip_cost == pytest.approx(9)
