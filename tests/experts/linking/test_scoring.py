import numpy as np
import pytest
from sklearn import metrics

from psllite.experts.linking import Document, Mention
from psllite.experts.linking.comparison import gain_interval, score, tally, trust_score
from psllite.experts.linking.experiment import cross_validation


def test_only_exact_spans_and_entities_count_and_nil_is_not_scored():
    gold = [(0, 2, "a"), (3, 5, "b"), (6, 8, "c"), (9, 11, None), (12, 14, None)]
    found = [(0, 2, "a"), (3, 4, "b"), (6, 8, "x"), (9, 11, "d"), (12, 14, None)]
    result = score(tally([Document("d", "x" * 20, gold)], [[Mention(*one) for one in found]]))
    assert (result.precision, result.recall, result.f1) == pytest.approx((1 / 4, 1 / 3, 2 / 7))


def test_the_interval_matches_the_normal_approximation():
    counts = np.array([[1.0, 1, 1], [0, 1, 1]] * 200)
    assert score(counts).interval == pytest.approx((0.5 - 0.049, 0.5 + 0.049), abs=0.006)


def test_a_gain_is_paired():
    counts = np.array([[1.0, 1, 1], [0, 1, 1]] * 20)
    assert gain_interval(counts, counts) == (0, 0)


def test_trust_scores_agree_with_scikit_learn():
    generator = np.random.default_rng(0)
    chances = generator.random(200).round(1)
    right = (generator.random(200) < chances) * 1.0
    ours = trust_score(right, chances)
    assert ours.f1 == pytest.approx(metrics.f1_score(right, chances >= 0.5))
    assert ours.auc == pytest.approx(metrics.roc_auc_score(right, chances))
    assert ours.brier == pytest.approx(metrics.brier_score_loss(right, chances))


def test_folds_hold_each_document_out_once_and_keep_copies_together():
    documents = [Document(str(number), f"text {number % 7}") for number in range(20)]
    splits = cross_validation(documents, 3, seed=1)
    assert sorted(int(one.id) for _, held_out in splits for one in held_out) == list(range(20))
    for training, held_out in splits:
        assert len(training) + len(held_out) == 20
        assert not {one.text for one in training} & {one.text for one in held_out}
