import numpy as np
import pytest

from gramian.stats.thresholds import ThresholdRule, positives_needed


def test_threshold_gives_the_asked_sensitivity_on_new_rows():
    random = np.random.default_rng(1)
    positive = np.arange(200) < 49
    rule = ThresholdRule(sensitivity=0.9)
    # Positives are uniform on (0, 1), so a threshold t finds 1 - t of new ones.
    thresholds = [rule.choose(random.random(200), positive, 0.25) for _ in range(2000)]
    assert 0.9 <= 1 - np.mean(thresholds) < 0.915


def test_threshold_misses_no_case_for_nothing():
    probabilities = np.r_[np.linspace(0, 0.1, 100), np.linspace(0.9, 1, 100)]
    threshold = ThresholdRule(sensitivity=0.8).choose(probabilities, probabilities > 0.5, 0.5)
    assert 0.1 < threshold < 0.9


@pytest.mark.parametrize("share", [0.05, 0.95])
def test_default_threshold_moves_when_it_would_ignore_the_rarer_class(share):
    positive = np.arange(1000) < 1000 * share
    # From probabilities that barely tell the classes apart, to ones that are always right.
    strengths = np.linspace(0.01, 1, 100)
    rule = ThresholdRule()
    found = [rule.choose(share + k * (positive - share), positive, share) for k in strengths]
    assert (found[0], found[-1]) == (share, 0.5)
    assert np.abs(np.diff(found)).max() < 0.02
    assert "rarer class" in rule.reason(found[0])
    assert rule.reason(found[-1]) == ""


def test_the_threshold_for_costs_has_the_least_cost():
    random = np.random.default_rng(0)
    probabilities = random.random(200_000)
    positive = random.random(len(probabilities)) < probabilities

    def cost(threshold):
        called = probabilities >= threshold
        return 7 * np.sum(positive & ~called) + 2 * np.sum(called & ~positive)

    chosen = ThresholdRule(costs=(7, 2)).choose(probabilities, positive, 0.5)
    assert chosen == pytest.approx(min(np.arange(0.01, 1, 0.01), key=cost), abs=0.02)


def test_positives_needed():
    assert [positives_needed(share) for share in (0.9, 0.95, 0.98)] == [9, 19, 49]
