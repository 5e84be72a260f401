"""The bundled models and random ones, tested as a user would test theirs."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from psllite import Model, testing
from psllite._util.bundled import bundled
from tests.properties.strategies import OPEN, rule_texts

pytestmark = pytest.mark.filterwarnings("ignore::psllite.errors.PSLWarning")
FEW = {"examples": 5}


def example(path, targets, **options):
    model = Model.from_file(bundled("models") / f"{path}.psl")
    return model, testing.stores(model, targets, **options)


def test_smokers():
    smokers = example("smokers/smokers", "Smokes", partly_observed="Smokes")
    testing.check_monotone(*smokers, "Smokes", "Smokes", **FEW)
    testing.check_renaming(*smokers, **FEW)


def test_karate():
    karate = example("karate/karate", "Side")
    testing.check_feasible(*karate, **FEW)
    testing.check_holds(*karate, "Side(A, +S) >= 1", **FEW)


def test_entity_resolution():
    shops = example("entity_resolution/entity_resolution", "Same")
    testing.check_holds(*shops, "Same(A, B) -> Same(B, A)", **FEW)
    testing.check_monotone(*shops, "SimilarName(A, B)", "Same(A, B)", **FEW)


def test_rota():
    rota = example("rota/rota", "Works", size=2)
    testing.check_holds(*rota, "Works(P, S) <= Free(P, S)", examples=15)


def test_crowd():
    testing.check_feasible(*example("crowd/crowd", "Label", size=2), **FEW)


def test_the_tagging_heuristic():
    tagger = example("tagging/heuristic", "Tag", size=2)
    testing.check_monotone(*tagger, "Heuristic(W, T)", "Tag(W, T)", **FEW)


@settings(max_examples=5)
@given(st.lists(rule_texts(endings=("^2", ""), blind_to_names=True), min_size=1, max_size=3))
def test_renaming_constants_changes_nothing_in_any_program(rules):
    model = Model([*rules, "0.7: Hot(Z) = 0.6 ^2", "0.7: Pair(Y, Z) = 0.3 ^2"])
    stores = testing.stores(model, OPEN, partly_observed="Hot", size=2)
    testing.check_renaming(model, stores, unlisted="drop", examples=4)
