"""`predict_proba` is calibrated, and agrees with `predict` wherever that costs little."""

import numpy as np
import pytest
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from oracles import blobs
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss

from gramian import SVC, NuSVC


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    ("params", "agrees"),
    [
        ({}, True),
        ({"class_weight": {0: 1, 1: 1}}, True),
        ({"class_weight": "balanced"}, False),
        ({"class_weight": {1: 20}}, False),
        ({"C": 0.03}, False),  # which never predicts a rare class, but ranks its rows well
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_the_log_loss_on_lopsided_classes_is_scikit_learns(classes, params, agrees):
    shares = [1.1 - classes / 10] + [0.1] * (classes - 1)
    X, y = make_classification(
        5500, 6, n_informative=4, n_classes=classes, weights=shares, random_state=1
    )
    ours, theirs = (
        cls(probability=True, random_state=0, **params).fit(X[:1500], y[:1500])
        for cls in (SVC, sklearn.svm.SVC)
    )
    chances = ours.predict_proba(X[1500:])
    assert log_loss(y[1500:], chances) < 1.03 * log_loss(y[1500:], theirs.predict_proba(X[1500:]))
    assert ours.proba_agrees_ == agrees
    assert (chances.argmax(axis=1) == ours.predict(X[1500:])).all() == agrees


@pytest.mark.parametrize("cls", [SVC, NuSVC])
@pytest.mark.parametrize("classes", [2, 5])
def test_labels_scores_and_probabilities_agree(cls, classes):
    X, y = blobs(300, classes=classes, distance=1)
    keep = (y == 0) | (np.arange(300) < 170)
    plain = cls().fit(X[keep], y[keep])
    model = cls(probability=True).fit(X[keep], y[keep])
    Z = np.random.default_rng(0).normal(size=(3000, 4))
    scores, chances = model.decision_function(Z), model.predict_proba(Z)
    assert_array_equal(scores, plain.decision_function(Z))
    assert_array_equal(scores > 0 if classes == 2 else scores.argmax(axis=1), model.predict(Z))
    assert_array_equal(chances.argmax(axis=1), model.predict(Z))
    assert_allclose(chances.sum(axis=1), 1)
    assert (chances > 0).all()
    if classes == 2:
        assert (np.diff(chances[np.argsort(scores), 1]) >= 0).all()


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("copies", [1, 3])
def test_probabilities_are_calibrated_out_of_fold_even_where_rows_are_copied(classes, copies):
    X, y = blobs(4600, classes=classes, distance=2)
    train, test = np.arange(600), np.arange(600, 4600)
    overfitting = {"C": 30, "gamma": 1.0}
    ours = SVC(probability=True, **overfitting).fit(
        X[train.repeat(copies)], y[train.repeat(copies)]
    )
    theirs = CalibratedClassifierCV(sklearn.svm.SVC(**overfitting), ensemble=False)
    theirs.fit(X[train], y[train])
    losses = [log_loss(y[test], model.predict_proba(X[test])) for model in (ours, theirs)]
    assert losses[0] < losses[1] + 0.04


def test_probabilities_are_fooled_by_neither_class_weights_nor_large_sample_weights():
    X, y = blobs(6000, features=2, distance=3)
    rare = (y == 0) | (np.arange(6000) % 12 == 0)
    balanced = SVC(class_weight="balanced", probability=True).fit(X[rare], y[rare])
    chance = balanced.predict_proba(X[rare])[:, 1].mean()
    assert chance == pytest.approx(y[rare].mean(), abs=0.01)

    heavy = SVC(gamma=30, probability=True).fit(X[:200], y[:200], np.full(200, 1000))
    assert log_loss(y, heavy.predict_proba(X)) < np.log(2)


def test_many_classes_are_predicted_a_few_rows_at_a_time():
    X, y = blobs(900, classes=90, distance=20)
    model = SVC(probability=True).fit(X, y)
    for method in model.predict, model.decision_function, model.predict_proba:
        assert_array_equal(method(X)[-5:], method(X[-5:]))


def test_probabilities_on_yes_no_columns_are_the_observed_rates():
    X = np.repeat([[0.0], [1.0]], 500, axis=0)
    y = np.concatenate([np.arange(500) < 100, np.arange(500) < 450])
    chances = SVC(probability=True).fit(X, y).predict_proba([[0], [1]])[:, 1]
    assert_allclose(chances, [0.2, 0.9], atol=0.01)


@pytest.mark.parametrize("cls", [SVC, NuSVC])
def test_probabilities_survive_classes_of_one_and_two_rows(cls):
    X, y = 9 * np.eye(4)[[0, 1, 1, 2, 2, 3]] + np.arange(6)[:, None] / 9, [0, 1, 1, 2, 2, 3]
    assert list(cls(probability=True).fit(X, y).predict_proba(X).argmax(axis=1)) == y


def test_probabilities_need_asking_for_before_the_fit():
    X, y = blobs()
    model = SVC().fit(X, y)
    assert not hasattr(model, "predict_proba")
    with pytest.raises(NotFittedError, match="probability=False"):
        model.set_params(probability=True).predict_proba(X)
