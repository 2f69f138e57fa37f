import numpy as np
import pytest
from scipy.special import expit

from gramian.model.heads import Evidence, ManyClassHead, TwoClassHead, natural_limits
from gramian.stats.thresholds import ThresholdRule

SPREAD = np.linspace(0, 1, 200)


@pytest.mark.parametrize(
    ("values", "limits"),
    [
        (5000 + 1000 * SPREAD, (0, np.inf)),
        (-3 - SPREAD, (-np.inf, 0)),
        (SPREAD - 0.5, (-np.inf, np.inf)),
        (0.02 + 0.95 * SPREAD, (0, 1)),
        (20 + 78 * SPREAD, (0, 100)),
        (np.round(1 + 19 * SPREAD), (1, 20)),
    ],
    ids=["price", "debt", "change", "share", "percentage", "rating"],
)
def test_natural_limits(values, limits):
    assert natural_limits(values) == limits


def test_a_head_learns_true_probabilities_from_a_sample_rich_in_the_rare_class():
    random = np.random.default_rng(0)
    y = (random.random(100_000) < 0.05).astype(np.intp)
    raw = random.normal(size=len(y)) + 2 * y
    given = TwoClassHead(calibration=(3.0, -1.0))
    scored = np.r_[np.flatnonzero(y)[:3000], np.flatnonzero(1 - y)[:3000]]
    head = given.learn(Evidence(given.link(raw[scored]), y[scored], y), ThresholdRule())
    truth = expit(2 * raw - 2 + np.log(0.05 / 0.95))
    np.testing.assert_allclose(head.predictions(head.link(raw)).outputs[:, 1], truth, atol=0.05)


def test_many_classes_are_calibrated_from_an_estimator_with_only_decision_values():
    class Scorer:
        classes_ = np.array([0, 1, 3])

        def decision_function(self, X):
            return X / 10

    random = np.random.default_rng(1)
    X = 2 * random.normal(size=(5000, 3))
    y = Scorer.classes_[(X + random.gumbel(size=X.shape)).argmax(axis=1)]
    given = ManyClassHead(offsets=(0.1, 0.0, 0.0, -0.1), power=2.0)
    raw = given.raw_output(Scorer(), X)
    head = given.learn(Evidence(given.link(raw), y, y), ThresholdRule())
    assert head.power == pytest.approx(10, rel=0.07)
    assert not head.predictions(head.link(raw)).outputs[:, 2].any()
