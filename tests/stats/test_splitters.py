import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from gramian.stats.splitters import Split, assign_folds, forward_splits, restrict

seeds = st.integers(0, 10_000)


def stays_together(units, folds):
    return all(len(set(folds[units == unit])) == 1 for unit in set(units))


@given(seeds, st.integers(2, 7))
def test_copies_share_a_fold_and_classes_are_spread(seed, n_folds):
    random = np.random.default_rng(seed)
    X, y = random.normal(size=(300, 3)), random.choice(3, 300, p=[0.8, 0.15, 0.05])
    rows = random.integers(300, size=700)
    folds = assign_folds(X[rows], y[rows], n_folds, random_state=seed)
    assert folds.rule == "copies"
    assert stays_together(rows, folds.of_row)
    for label in range(3):
        counts = np.bincount(folds.of_row[y[rows] == label], minlength=n_folds)
        assert np.ptp(counts) <= np.bincount(rows).max()
    again = assign_folds(sp.csr_array(X[rows]), y[rows], n_folds, random_state=seed)
    assert_array_equal(again.of_row, folds.of_row)


@pytest.mark.parametrize(("columns", "rule"), [(1, "plain"), (5, "plain"), (60, "copies")])
def test_a_few_yes_no_columns_are_split_plainly_but_a_tripled_survey_is_not(columns, rule):
    X = np.tile(np.random.default_rng(0).integers(2, size=(200, columns)), (3, 1))
    assert assign_folds(X, None, 5).rule == rule


@given(seeds, st.sampled_from([6, 40, 400]), st.booleans())
def test_groups_share_a_fold(seed, group_count, stratified):
    random = np.random.default_rng(seed)
    groups = np.array([f"patient {k}" for k in random.integers(group_count, size=800)])
    X, y = random.normal(size=(800, 2)), random.integers(2, size=800)
    folds = assign_folds(X, y if stratified else None, 5, groups=groups, random_state=seed)
    assert stays_together(groups, folds.of_row)
    assert (folds.rule, len(folds.splits())) == ("groups", 5)


def test_groups_that_share_a_row_share_a_fold():
    X = np.random.default_rng(0).normal(size=(100, 2))
    X[50:] = X[:50]
    folds = assign_folds(X, None, 5, groups=np.arange(100) // 2).of_row
    assert_array_equal(folds[:50], folds[50:])


def test_texts_are_rows_too():
    texts = np.array([f"text {k % 40}" for k in range(60)])
    assert stays_together(texts, assign_folds(list(texts), None, 4).of_row)


def test_too_few_groups_are_refused():
    with pytest.raises(ValueError, match=r"5 folds.*2 groups"):
        assign_folds(np.eye(10), None, 5, groups=np.arange(10) % 2)


def test_a_very_common_row_is_spread_over_the_folds():
    X = np.random.default_rng(0).normal(size=(1000, 2))
    X[:200] = 0
    folds = assign_folds(X, None, 5)
    assert folds.rule == "copies"
    assert np.bincount(folds.of_row[:200], minlength=5).min() > 20


@given(seeds, st.integers(1, 5), st.sampled_from(["none", "panel", "staggered"]))
def test_forward_splits_test_only_later_rows_of_other_groups(seed, n_folds, grouping):
    random = np.random.default_rng(seed)
    times = random.integers(100, size=600).astype(float)
    groups = {
        "none": None,
        "panel": random.integers(20, size=600),
        "staggered": (times + random.integers(8, size=600)).astype(int) // 3,
    }[grouping]
    times[:5] = np.nan
    splits = forward_splits(times, n_folds, 0.5, groups=groups, random_state=seed)
    assert len(splits) == n_folds
    for train, test in splits:
        assert np.nanmax(times[train]) < times[test].min()
        assert len(train) > 150 and len(test) > 0.25 * 300 / n_folds
        assert groups is None or not set(groups[train]) & set(groups[test])
    tested = np.concatenate([split.test for split in splits])
    assert len(set(tested)) == len(tested)


def test_rows_of_one_time_cannot_be_split_forward():
    assert forward_splits(np.ones(50), 3, 0.5) == []


def test_restricted_splits_name_the_same_rows():
    rows = np.array([1, 4, 5, 8])
    ((train, test),) = restrict([Split(np.arange(5), np.arange(5, 8))], rows)
    assert (rows[train].tolist(), rows[test].tolist()) == ([1, 4], [5])


def test_uneven_groups_give_even_folds_that_differ_from_seed_to_seed():
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(40), 2 + np.arange(40))
    X, y = random.normal(size=(len(groups), 2)), groups % 4 == 0
    partitions = set()
    for seed in range(5):
        folds = assign_folds(X, y, 5, groups=groups, random_state=seed).of_row
        for side in y, ~y:
            np.testing.assert_allclose(np.bincount(folds[side]) / side.sum(), 0.2, atol=0.05)
        partitions.add(frozenset(frozenset(groups[folds == fold]) for fold in range(5)))
    assert len(partitions) == 5
