import math

import numpy as np
import pytest

from psllite import DataError, Model, PSLWarning, Store

CHAIN = "{}: Seen(A) -> On(A)\n{}: !On(A)\n{}: Next(A, B) & On(A) -> On(B)"


def learned(rules, store, **options):
    model = Model(rules).learn(store, method="pseudolikelihood", **options)
    return [rule.weight for rule in model.rules]


def sampled_chain(weights, size, known=1.0):
    """Synthetic truth, drawn from the model itself."""
    random, store = np.random.default_rng(0), Store()
    store.observe("Seen", dict(enumerate(random.random(size))))
    store.observe("Next", [(n, n + 1) for n in range(size - 1)])
    store.target("On", range(size))
    [sample] = Model(CHAIN.format(*weights)).marginals(store).samples(1)
    store.truth("On", {k: v for k, v in sample["On"].items() if random.random() < known})
    return store


@pytest.mark.parametrize("known", [1.0, 0.7])
def test_the_weights_that_made_the_truth_come_back(known):
    store = sampled_chain((3, 1.5, 2), 6000, known)
    assert learned(CHAIN.format(1, 1, 1), store, steps=12) == pytest.approx([3, 1.5, 2], rel=0.15)


def test_categories_are_one_variable():
    store = Store()
    store.target("Label", [(item, kind) for item in range(10) for kind in "abc"])
    store.truth("Label", {(i, k): k == "aaaaaaabbc"[i] for i in range(10) for k in "abc"})
    weights = learned("1: Label(I, 'a') = 1\nLabel(I, +K) = 1 .", store, regularization=0)
    assert math.exp(weights[0]) / (math.exp(weights[0]) + 2) == pytest.approx(0.7, abs=1e-3)


def test_an_atom_that_a_hard_rule_holds_is_no_evidence():
    store = Store()
    store.target("On", range(8))
    store.observe("Must", range(4))
    store.truth("On", {n: n < 5 for n in range(8)})
    rules = "1: !On(A)\nMust(A) -> On(A) ."
    assert learned(rules, store, regularization=0)[0] == pytest.approx(math.log(3), abs=1e-3)
    store.observe("Must", [7])
    with pytest.warns(PSLWarning, match="the truth breaks 1 hard ground rule"):
        learned(rules, store)


def test_truth_that_cannot_change_alone_is_refused():
    store = Store()
    store.target("On", range(4))
    store.truth("On", {n: n < 2 for n in range(4)})
    with pytest.raises(DataError, match="no target change alone"):
        learned("1: !On(A)\nOn(+A) = 2 .", store)
