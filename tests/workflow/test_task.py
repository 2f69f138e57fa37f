import numpy as np
import pandas as pd
import pytest

from gramian.runtime.errors import InputError
from gramian.tables import Column, as_table
from gramian.workflow.settings import Settings
from gramian.workflow.task import choose_target


def column(values):
    values = np.asarray(values)
    if values.dtype.kind != "U":
        return Column("y", "number", values.astype(float))
    levels, codes = np.unique(values, return_inverse=True)
    return Column("y", "category", codes.astype(float), tuple(levels.tolist()))


def labels(values, **settings):
    return choose_target(column(values), Settings(**settings))[0].labels


@pytest.mark.parametrize(
    ("values", "n_classes"),
    [
        (["a", "b", "c"] * 5, 3),
        ([3, 4, 5, 9] * 5, 4),
        (np.arange(520) % 26, 26),
        (np.random.default_rng(0).poisson(6, 2000), 0),
        (np.linspace(0, 1, 50), 0),
        ([7.49, 14.95, 21.25, 33.8, 52.99] * 12, 0),
        ([3, 4, 5, 7, 8, 9, 11, 12, 13, 15, 16, 17] * 20, 12),
        ([*range(20, 61)] * 20, 0),
        ([5, 10, 15, 20, 30, 40, 50, 75, 100, 150, 200] * 20, 0),
        ([1.9, 2.9, 5.0, 6.7, 7.7, 8.6], 0),
    ],
)
def test_task_follows_the_values(values, n_classes):
    assert len(labels(values)) == n_classes


def test_task_can_be_overridden():
    assert labels([3, 4, 5] * 5, task="regression") == ()
    assert len(labels([*range(0, 60, 5)] * 3, task="classification")) == 12


@pytest.mark.parametrize(
    ("values", "positive", "expected"),
    [
        ([0, 1, 1], None, ("0", "1")),
        (["No", "Yes", "Yes"], None, ("No", "Yes")),
        (["ill", "well", "well"], None, ("well", "ill")),
        (["fire", "fire", "not fire"], None, ("not fire", "fire")),
        ([0, 1, 1], "0.0", ("1", "0")),
        (["a", "b", "c"], " B", ("not b", "b")),
        ([3, 6, 9], ">= 6", ("<6", ">=6")),
        ([3, 6, 9], "<5,5", (">=5.5", "<5.5")),
        (["<=50", ">50"], ">50", ("<=50", ">50")),
    ],
)
def test_the_positive_class_is_second(values, positive, expected):
    assert labels(values, positive=positive) == expected


def test_a_target_encodes_new_data_by_label_not_by_position():
    target, _ = choose_target(column(["a", "b", "c"]), Settings())
    assert target.encode(column(["C", "b"])).tolist() == [2, 1]
    with pytest.raises(InputError, match="'d'"):
        target.encode(column(["a", "d"]))
    rule, _ = choose_target(column([3, 6, 9]), Settings(positive=">=6"))
    assert rule.encode(column([5.9, 6, 100])).tolist() == [0, 1, 1]


@pytest.mark.parametrize(
    ("values", "positive", "message"),
    [
        ([1, 1, 1], None, "only one value"),
        ([1, 2, 3], ">7", "No row has y > 7"),
        (["a", "b"], "c", "'c'"),
        ([f"name{i}" for i in range(40)], None, "too many for classes"),
    ],
)
def test_hopeless_targets_are_refused(values, positive, message):
    with pytest.raises(InputError, match=message):
        labels(values, positive=positive)


@pytest.mark.parametrize(
    ("positive", "chosen"),
    [
        ("3,4", [3, 4]),
        ("=4", [4]),
        ("y == 4", [4]),
        ("Y>=3", [3, 4]),
        ("!=1", [2, 3, 4]),
        ("y != 1, 2", [3, 4]),
    ],
)
def test_the_ways_to_write_the_positive_class(positive, chosen):
    values = column([1, 2, 3, 4] * 5)
    target, _ = choose_target(values, Settings(positive=positive))
    assert (target.encode(values) == np.isin(values.values, chosen)).all()


def test_a_label_that_looks_like_a_list_or_rule_is_a_label():
    assert labels(["a,b", "a", "b"] * 5, positive="a,b")[1] == "a,b"
    assert labels(["=1", "1"] * 5, positive="=1")[1] == "=1"
    with pytest.raises(InputError, match="only one class"):
        labels(["a", "b"] * 5, positive="a,b")


@pytest.mark.parametrize(
    ("present", "absent"),
    [
        ("PD", "control"),
        ("present", "absent"),
        ("pos", "neg"),
        ("tested_positive", "tested_negative"),
        ("Parkinson", "Healthy controls"),
        ("HIV+", "HIV-"),
        ("not healthy", "healthy"),
        ("abnormal", "normal"),
        ("Demented", "NonDemented"),
        ("smoker", "nonsmoker"),
        ("recurrence-events", "no-recurrence-events"),
        ("cancer", "cancer-free"),
        ("M", "B"),
        ("dead", "alive"),
        ("oui", "non"),
    ],
)
def test_the_positive_class_says_that_something_is_present(present, absent):
    assert labels([present] * 5 + [absent]) == labels([present] + [absent] * 5) == (absent, present)


def test_whole_prices_are_numbers():
    (prices,) = as_table({"price": [199, 299, 499, 999, 1499] * 12}).columns
    assert choose_target(prices, Settings())[0].labels == ()


@pytest.mark.parametrize(
    "values",
    [
        [False, True],
        [0, 1],
        [0.0, 1.0],
        ["0", "1"],
        ["False", "True"],
        ["01", "02"],
        pd.Categorical([3, 5]),
    ],
)
def test_classes_have_the_type_of_the_users_column(values):
    series = pd.Series(values)
    (answers,) = as_table(series.to_frame("y")).columns
    classes = sorted(choose_target(answers, Settings())[0].classes.tolist())
    assert [(type(label), label) for label in classes] == [(type(v), v) for v in series.tolist()]


def test_one_of_two_labels_that_differ_by_case_can_be_positive():
    genotypes = column(["BB", "Bb", "bb"] * 5)
    target, _ = choose_target(genotypes, Settings(positive="Bb"))
    assert target.encode(genotypes)[:3].tolist() == [0, 1, 0]
