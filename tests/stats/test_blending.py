import numpy as np
import pytest
from scipy.optimize import nnls
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression

from gramian.stats.blending import fit_blending, indicators

RNG = np.random.default_rng(0)
SCORES = RNG.normal(size=(3, 20_000, 1)) * [[[1]], [[100]], [[1]]] + 5


def test_with_many_rows_numbers_get_non_negative_least_squares():
    y = SCORES[0] + 0.005 * SCORES[1] - SCORES[2] + RNG.normal(size=(20_000, 1))
    centred = (SCORES - SCORES.mean(axis=1, keepdims=True))[..., 0].T
    blending = fit_blending(SCORES, y, "identity")
    np.testing.assert_allclose(blending.weights, nnls(centred, y[:, 0])[0], rtol=0.01)
    assert blending.scores(SCORES).mean() == pytest.approx(y.mean(), abs=1e-3)


def test_with_many_rows_two_classes_get_weighted_logistic_regression():
    y = RNG.random(20_000) < expit(SCORES[0, :, 0] + 0.02 * SCORES[1, :, 0] - 6)
    weights = RNG.uniform(1, 3, 20_000)
    oracle = LogisticRegression(C=np.inf, solver="newton-cholesky")
    oracle.fit(SCORES[:2, :, 0].T, y, sample_weight=weights)
    blending = fit_blending(SCORES[:2], indicators(y.astype(int), 2), "logit", weights)
    np.testing.assert_allclose(blending.weights, oracle.coef_[0], rtol=0.02)
    np.testing.assert_allclose(blending.intercept, oracle.intercept_, rtol=0.02)


def test_many_classes_recover_the_true_logits():
    scores = RNG.normal(size=(2, 20_000, 3))
    logits = 2 * scores[0] + [1, 0, -1]
    y = (logits + RNG.gumbel(size=logits.shape)).argmax(axis=1)
    blending = fit_blending(scores, indicators(y, 3), "softmax")
    assert np.abs(softmax(blending.scores(scores), 1) - softmax(logits, 1)).max() < 0.05


def test_separable_classes_and_constant_scores_stay_finite():
    scores = np.array([np.linspace(-1, 1, 20), np.ones(20)])[..., None]
    blending = fit_blending(scores, 1.0 * (scores[0] > 0), "logit")
    assert blending.shares.tolist() == [1, 0]
    assert 3 < blending.scores(scores).max() < 30
