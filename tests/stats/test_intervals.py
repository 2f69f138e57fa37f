import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from gramian.stats import intervals
from gramian.stats.bootstrap import regression_scores
from gramian.stats.intervals import Sampling


@given(st.integers(1, 300), st.floats(0, 1))
def test_proportion_of_independent_rows_is_the_exact_binomial_interval(n, share):
    hits = round(n * share)
    expected = stats.binomtest(hits, n).proportion_ci(method="exact")
    found = intervals.proportion(np.arange(n) < hits, Sampling(np.arange(n)))
    assert found == pytest.approx((hits / n, expected.low, expected.high), abs=1e-9)


def test_copies_do_not_narrow_any_interval():
    random = np.random.default_rng(0)
    positive = random.random(60) < 0.5
    scores = positive + random.normal(size=60)
    once, ten_times = np.arange(60), np.repeat(np.arange(60), 10)

    def all_intervals(rows):
        fit = regression_scores(scores[rows], 1.0 * positive[rows], Sampling(rows))
        area = intervals.roc_auc(positive[rows], scores[rows], Sampling(rows))
        return np.array([intervals.proportion(positive[rows], Sampling(rows)), area, *fit.values()])

    np.testing.assert_allclose(all_intervals(ten_times), all_intervals(once), rtol=1e-6)


def test_sensitivity_near_one_is_covered_when_whole_patients_fail():
    random = np.random.default_rng(1)
    covered = []
    for _ in range(400):
        patients = np.repeat(np.arange(15), random.integers(5, 80, 15))
        found = (random.random(15) > 0.04)[patients] & (random.random(len(patients)) > 0.005)
        covered.append(intervals.proportion(found, Sampling(patients)).low <= 0.96 * 0.995)
    assert np.mean(covered) >= 0.95


@given(st.integers(0, 1000))
def test_auc_matches_scikit_learn_with_ties(seed):
    random = np.random.default_rng(seed)
    positive = np.arange(40) < random.integers(1, 40)
    scores = random.integers(0, 5, 40) + positive
    area = intervals.roc_auc(positive, scores, Sampling(np.arange(40)))
    assert area.value == pytest.approx(metrics.roc_auc_score(positive, scores))
    assert 0 <= area.low <= area.value <= area.high <= 1


@pytest.mark.parametrize("true_auc", [0.5, 0.8, 0.995])
def test_auc_interval_covers_the_truth(true_auc):
    random = np.random.default_rng(2)
    positive, shift = np.arange(80) < 25, np.sqrt(2) * stats.norm.ppf(true_auc)
    areas = [
        intervals.roc_auc(
            positive, random.normal(size=80) + shift * positive, Sampling(np.arange(80))
        )
        for _ in range(300)
    ]
    assert np.mean([area.low <= true_auc <= area.high for area in areas]) >= 0.93
    assert np.mean([area.high - area.low for area in areas]) < 0.3


def test_a_perfect_ranking_keeps_an_interval():
    area = intervals.roc_auc(np.arange(20) >= 10, np.arange(20.0), Sampling(np.arange(20)))
    assert area.value == area.high == 1
    assert 0.7 < area.low < 0.9


def test_regression_scores_match_scikit_learn_and_the_normal_interval():
    random = np.random.default_rng(3)
    actual = 1e9 + random.normal(size=9000)
    predicted = actual + random.normal(size=9000) / 2
    scores = regression_scores(actual, predicted, Sampling(np.arange(9000)))
    assert scores["r2"].value == pytest.approx(metrics.r2_score(actual, predicted))
    assert scores["rmse"].value == pytest.approx(metrics.root_mean_squared_error(actual, predicted))
    sizes = np.abs(actual - predicted)
    assert scores["mae"].value == pytest.approx(sizes.mean())
    assert scores["mae"].high - scores["mae"].low == pytest.approx(
        3.92 * stats.sem(sizes), rel=0.12
    )


@given(st.integers(0, 1000))
def test_clear_sign_is_a_paired_t_test_on_independent_rows(seed):
    differences = np.random.default_rng(seed).normal(0.3, 1, 30)
    expected = stats.ttest_1samp(differences, 0).pvalue < 0.05
    assert intervals.clear_sign(differences, Sampling(np.arange(30))) == expected * np.sign(
        differences.mean()
    )


@pytest.mark.parametrize("tail", ["t", "lognormal"])
def test_rmse_and_r2_intervals_cover_under_heavy_tails(tail):
    random = np.random.default_rng(4)
    variance = 3 if tail == "t" else np.e**2
    covered = []
    for _ in range(150):
        predicted = 3 * random.normal(size=120)
        signs = random.choice([-1, 1], 120)
        errors = random.standard_t(3, 120) if tail == "t" else signs * random.lognormal(size=120)
        scores = regression_scores(predicted + errors, predicted, Sampling(np.arange(120)))
        truths = {"rmse": variance**0.5, "r2": 9 / (9 + variance)}
        covered.append([scores[k].low <= truth <= scores[k].high for k, truth in truths.items()])
    assert np.mean(covered, axis=0).min() >= 0.9


def test_a_large_gain_on_a_skewed_target_is_clear_and_no_gain_is_not():
    random = np.random.default_rng(5)
    rows = Sampling(np.arange(200))
    actual = random.lognormal(0, 2.5, 200)
    close, guessed = (0.05 * actual) ** 2, (actual - actual.mean()) ** 2
    assert intervals.clearly_smaller(close, guessed, rows) == 1
    assert intervals.clearly_smaller(guessed, close, rows) == -1
    draws = random.normal(size=(400, 2, 200)) ** 2
    assert np.mean([intervals.clearly_smaller(*pair, rows) != 0 for pair in draws]) < 0.08


def test_sites_that_differ_widen_the_interval_until_it_covers_their_mean():
    random = np.random.default_rng(6)
    sites = np.repeat(np.arange(5), 200)
    covered = []
    for _ in range(200):
        right = random.random(1000) < random.uniform(0.6, 0.9, 5)[sites]
        found = (intervals.proportion(right, Sampling(np.arange(1000), b)) for b in (None, sites))
        covered.append([estimate.low <= 0.75 <= estimate.high for estimate in found])
    by_row, by_site = np.mean(covered, axis=0)
    assert by_row < 0.7 < 0.9 < by_site
