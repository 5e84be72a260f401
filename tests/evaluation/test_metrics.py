import numpy as np
import pytest
from sklearn import metrics as reference

from psllite.evaluation import metrics


@pytest.fixture(params=[2, 5, 1000], ids=lambda levels: f"{levels} distinct values")
def sample(request):
    random = np.random.default_rng(request.param)
    positive = random.random(200) < 0.3
    values = np.clip(random.normal(0.4 + 0.2 * positive, 0.3), 0, 1)
    return positive, np.round(values * (request.param - 1)) / (request.param - 1)


def test_errors_agree_with_scikit_learn(sample):
    truth, values = sample[0].astype(float), sample[1]
    assert metrics.mse(truth, values) == pytest.approx(reference.mean_squared_error(truth, values))
    assert metrics.mae(truth, values) == pytest.approx(reference.mean_absolute_error(truth, values))
    assert metrics.rmse(truth, values) == pytest.approx(
        reference.root_mean_squared_error(truth, values)
    )


@pytest.mark.parametrize("name", ["f1", "accuracy", "precision", "recall"])
def test_class_metrics_agree_with_scikit_learn(sample, name):
    positive, predicted = sample[0], sample[1] >= 0.5
    expected = getattr(reference, f"{name}_score")(positive, predicted)
    assert getattr(metrics, name)(positive, predicted) == pytest.approx(expected)


def test_areas_agree_with_scikit_learn_whatever_the_ties(sample):
    precision, recall, _ = reference.precision_recall_curve(*sample)
    assert metrics.auroc(*sample) == pytest.approx(reference.roc_auc_score(*sample))
    assert metrics.auprc(*sample) == pytest.approx(reference.auc(recall, precision))


def test_one_class_only():
    none, values = np.zeros(3, bool), np.array([0.1, 0.2, 0.3])
    assert (metrics.auroc(none, values), metrics.auroc(~none, values)) == (0, 1)
    assert (metrics.auprc(none, values), metrics.auprc(~none, values)) == (0, 1)
    assert metrics.f1(none, none) == metrics.precision(none, none) == 0


def test_tied_categories_share_the_credit():
    items = np.array([0, 0, 1, 1, 1, 2, 2])
    values = np.array([0.9, 0.1, 0.4, 0.4, 0.2, 0.3, 0.7])
    positive = np.array([1, 0, 1, 0, 0, 1, 0], bool)
    assert metrics.categorical_accuracy(positive, values, items) == pytest.approx(1.5 / 3)
