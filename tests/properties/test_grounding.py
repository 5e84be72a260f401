import random
from itertools import product
from unittest import mock

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from psllite.errors import GroundingError
from psllite.grounding import ground
from psllite.grounding.joins import database
from tests.properties import naive
from tests.properties.strategies import CONSTANTS, Case, cases

pytestmark = pytest.mark.filterwarnings("ignore::psllite.errors.PSLWarning")


def potentials_of(case, unlisted="drop"):
    return ground(case.program(), case.store(), functions=case.functions(), unlisted=unlisted)


def atoms_of(potentials):
    atoms = map(potentials.atom, range(potentials.problem.size))
    return [(atom.predicate, atom.arguments) for atom in atoms]


def cost_by_rule(potentials, values):
    x = np.array([values[atom] for atom in atoms_of(potentials)])
    excess = potentials.matrix @ x + potentials.constants
    distances = np.where(potentials.equalities, abs(excess), np.maximum(excess, 0))
    hard = potentials.exponents == 0
    costs = np.where(hard, 1, potentials.weights) * distances ** np.maximum(potentials.exponents, 1)
    return [part.sum() for part in np.split(costs, np.cumsum(potentials.counts)[:-1])]


def assert_same_costs(potentials, rows, targets):
    chance = random.Random(0)
    for pick in [chance.random] * 2 + [lambda: chance.choice([0.0, 1.0])] * 3:
        values = {atom: pick() for atom in targets}
        expected = [0.0] * len(potentials.counts)
        for row in rows:
            expected[row.rule] += row.cost(values)
        assert cost_by_rule(potentials, values) == pytest.approx(expected, abs=1e-9)


def assert_agrees(case, unlisted):
    try:
        rows = naive.ground(case, drop_unlisted=unlisted == "drop")
    except naive.Unlisted:
        with pytest.raises(GroundingError):
            potentials_of(case, unlisted)
    else:
        assert_same_costs(potentials_of(case, unlisted), rows, case.targets)


@settings(max_examples=70)
@given(cases(most_rules=3), st.sampled_from(["error", "drop"]))
def test_the_grounder_agrees_with_the_naive_one(case, unlisted):
    assert_agrees(case, unlisted)


@settings(max_examples=20)
@given(cases(most_rules=2), st.sampled_from(["error", "drop"]))
def test_it_also_agrees_when_every_join_counts_as_large(case, unlisted):
    with mock.patch.object(database, "_SMALL_COST", 0):
        assert_agrees(case, unlisted)


@settings(max_examples=20)
@given(cases(most_rules=3))
def test_adding_unlisted_atoms_equals_listing_them_one_by_one(case):
    listed = case
    while True:
        try:
            rows = naive.ground(listed)
            break
        except naive.Unlisted as error:
            listed = Case(case.rules, case.observed, listed.targets + error.args, case.integer_ids)
    potentials = potentials_of(case, "add")
    assert sorted(atoms_of(potentials)) == sorted(listed.targets)
    assert_same_costs(potentials, rows, listed.targets)


signs = st.lists(st.tuples(st.sampled_from(CONSTANTS), st.booleans()), max_size=3)


@given(signs, signs, st.sampled_from(["", "^2"]))
def test_on_boolean_values_a_rule_is_classical_logic(body, head, exponent):
    assume(head)
    premise, conclusion = (
        sign.join(f"{'' if plain else '!'}Hot('{constant}')" for constant, plain in literals)
        for sign, literals in ((" & ", body), (" | ", head))
    )
    rule = f"1: {premise}{' -> ' * bool(body)}{conclusion} {exponent}"
    targets = tuple(("Hot", (constant,)) for constant in CONSTANTS)
    potentials = potentials_of(Case((rule,), {}, targets))
    for world in product([False, True], repeat=len(CONSTANTS)):
        true = dict(zip(CONSTANTS, world, strict=True))
        holds = not all(true[c] == plain for c, plain in body) or any(
            true[c] == plain for c, plain in head
        )
        values = dict(zip(targets, map(float, world), strict=True))
        assert cost_by_rule(potentials, values) == [0 if holds else 1]
