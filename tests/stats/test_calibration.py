import numpy as np
import pytest
from scipy.special import expit, softmax

from gramian.stats.calibration import calibration_line, fit_softmax
from gramian.stats.intervals import Sampling


def test_softmax_calibration_undoes_a_scale_and_a_shift():
    random = np.random.default_rng(0)
    logits = 2 * random.normal(size=(20_000, 3))
    actual = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    scores = np.column_stack([(logits - [1, 0, -1]) / 50, np.full(len(actual), -np.inf)])
    power, offsets = fit_softmax(scores, actual, np.ones(len(actual)))
    found = softmax(power * scores + offsets, axis=1)
    np.testing.assert_allclose(found[:, :3], softmax(logits, axis=1), atol=0.03)
    assert not found[:, 3].any()


def test_softmax_calibration_keeps_some_doubt_when_no_row_is_wrong():
    actual = np.arange(30) % 3
    power, offsets = fit_softmax(np.eye(3)[actual], actual, np.ones(30))
    assert 0.95 < softmax(power * np.eye(3)[0] + offsets)[0] < 0.99


def test_the_calibration_lines_intervals_cover_its_true_slope_and_intercept():
    random = np.random.default_rng(1)
    covered = []
    for _ in range(300):
        log_odds = 1.5 * random.normal(size=200)
        positive = random.random(200) < expit(log_odds - 0.5)
        slope, intercept = calibration_line(positive, log_odds, Sampling(np.arange(200)))
        covered.append([slope.low <= 1 <= slope.high, intercept.low <= -0.5 <= intercept.high])
    np.testing.assert_allclose(np.mean(covered, axis=0), 0.95, atol=0.035)


@pytest.mark.parametrize("log_odds", [np.arange(20.0) - 9.5, np.zeros(20)])
def test_a_slope_that_the_rows_cannot_give_is_unknown(log_odds):
    slope, _ = calibration_line(np.arange(20) >= 10, log_odds, Sampling(np.arange(20)))
    assert np.isnan(slope).all()
