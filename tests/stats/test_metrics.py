import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as theirs

from gramian.stats import metrics


@given(st.integers(0, 1000), st.booleans())
def test_every_metric_matches_scikit_learn_with_ties_and_weights(seed, weighted):
    random = np.random.default_rng(seed)
    weight = random.integers(1, 4, 40) / 2 if weighted else None
    classes, guesses = random.permutation(40) % 3, random.integers(3, size=40)
    scores = random.integers(5, size=40) + (classes == 1)
    values = scores + random.normal(size=40)
    cases = [
        (metrics.accuracy, theirs.accuracy_score, classes, guesses),
        (metrics.balanced_accuracy, theirs.balanced_accuracy_score, classes, guesses),
        (metrics.roc_auc, theirs.roc_auc_score, classes == 1, scores),
        (metrics.average_precision, theirs.average_precision_score, classes == 1, scores),
        (metrics.log_loss, theirs.log_loss, classes, random.dirichlet(np.ones(3), 40)),
        (metrics.mean_squared_error, theirs.mean_squared_error, values, scores),
        (metrics.mean_absolute_error, theirs.mean_absolute_error, values, scores),
        (metrics.r2, theirs.r2_score, values, scores),
    ]
    for ours, oracle, actual, predicted in cases:
        expected = oracle(actual, predicted, sample_weight=weight)
        assert ours(actual, predicted, weight) == pytest.approx(expected), ours.__name__


def test_a_score_that_the_rows_cannot_give_is_nan():
    none, scores = np.zeros(5, bool), np.arange(5.0)
    assert np.isnan(metrics.roc_auc(none, scores))
    assert np.isnan(metrics.average_precision(none, scores))
    assert np.isnan(metrics.r2(np.ones(5), scores))
