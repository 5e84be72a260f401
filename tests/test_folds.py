import json

import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.model_selection import GridSearchCV, cross_val_score

from psllite import DataError, Evaluation, Model, Store
from psllite.cli import main
from psllite.folds import cross_validate
from psllite.sklearn import PSLClassifier, PSLRegressor

# Good is right about every item and Bad is wrong, but the given weights favour Bad.
RULES = """1: Good(I, T) -> Label(I, T) ^2
1.5: Bad(I, T) -> Label(I, T) ^2
Label(I, +T) = 1 ."""
ITEMS = np.arange(12)
LABELS = np.array(["x", "y", "z"])[ITEMS % 3]
ATOMS = [(item, label) for item in ITEMS.tolist() for label in "xyz"]
TRUTH = [int(LABELS[item] == label) for item, label in ATOMS]


@pytest.fixture
def store():
    store = Store()
    store.observe("Good", list(zip(ITEMS, LABELS, strict=True)))
    store.observe("Bad", list(zip(ITEMS, np.roll(LABELS, 1), strict=True)))
    store.target("Label", ATOMS)
    store.truth("Label", dict(zip(ATOMS, TRUTH, strict=True)))
    return store


def truth_shown_to_the_learner(model, store, name, evaluations=(), folds=3):
    shown, result = [], model.infer(store)

    def relearn(fold, followed):
        assert not any(evaluation.close_truth for evaluation in followed)
        shown.append({row[:-1]: row[-1] for row in fold.rows(name, "truth")})
        return result

    cross_validate(result, relearn, evaluations, folds, 0)
    return shown


def test_each_item_is_hidden_whole_and_once_and_classes_are_even(store):
    shown = truth_shown_to_the_learner(Model(RULES), store, "Label", folds=4)
    hidden = [set(ATOMS) - set(fold) for fold in shown]
    assert sorted(atom for fold in hidden for atom in fold) == ATOMS
    for fold in hidden:
        assert sorted(LABELS[list({item for item, _ in fold})]) == ["x", "y", "z"]


def test_a_pair_is_hidden_with_its_mirror_and_closed_truth_stays_hidden():
    store, pairs = Store(), [(a, b) for a in range(4) for b in range(4) if a != b]
    store.target("Same", pairs)
    store.truth("Same", [(0, 1), (1, 0)])
    closed = [Evaluation("Same", "discrete", close_truth=True)]
    for fold in truth_shown_to_the_learner(Model("1: !Same(A, B) ^2"), store, "Same", closed):
        assert len(fold) == 8
        assert all(fold[a, b] == fold[b, a] == ({a, b} == {0, 1}) for a, b in fold)


def test_the_command_shows_what_learning_gains(store, tmp_path):
    store.save(tmp_path / "data.store")
    (tmp_path / "m.psl").write_text(RULES)
    line = ["evaluate", f"{tmp_path}/m.psl", "--data", f"{tmp_path}/data.store", "--steps", "5"]
    printed = json.loads(CliRunner().invoke(main, [*line, "--folds", "3", "--json"]).stdout)
    assert printed["evaluations"]["Label"]["categorical_accuracy"] == {
        "learned": {"mean": 1, "std": 0, "folds": [1, 1, 1]},
        "given": {"mean": 0, "std": 0, "folds": [0, 0, 0]},
    }
    assert "1.0000 ± 0.0000" in CliRunner().invoke(main, [*line, "--folds", "2"]).stdout
    assert "too few for 13 folds" in CliRunner().invoke(main, [*line, "--folds", "13"]).stderr


def test_a_grid_search_prefers_learning(store):
    estimator = PSLClassifier(Model(RULES), store, "Label", steps=5)
    search = GridSearchCV(estimator, {"method": [None, "gradient"]}, cv=2).fit(ITEMS, LABELS)
    assert list(search.cv_results_["mean_test_score"]) == [0, 1]
    assert search.best_estimator_.model_.rules[0].weight > 1


@pytest.mark.parametrize(
    ("kind", "scoring"), [(PSLClassifier, "roc_auc"), (PSLRegressor, "explained_variance")]
)
def test_atoms_are_samples(store, kind, scoring):
    estimator = kind(Model(RULES), store, "Label", steps=5, regularization=0.01)
    scores = cross_val_score(estimator, ATOMS, TRUTH, cv=2, scoring=scoring, error_score="raise")
    assert min(scores) > 0.9


def test_only_y_is_learned_from(store):
    wrong = np.roll(LABELS, 1)
    estimator = PSLClassifier(Model(RULES), store, "Label", steps=5).fit(ITEMS[:3], wrong[:3])
    assert list(estimator.predict(ITEMS[3:])) == list(wrong[3:])
    assert len(list(store.rows("Label", "truth"))) == len(ATOMS)


def test_an_observed_sample_is_refused(store):
    store.observe("Label", [(99, "x")])
    with pytest.raises(DataError, match=r"Label\('99', 'x'\) is observed"):
        PSLRegressor(Model(RULES), store, "Label").fit([(99, "x")], [1])
