import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from oracles import assert_same_search, blobs, kernel_matrix, values, wave
from sklearn.base import clone
from sklearn.exceptions import FitFailedWarning
from sklearn.feature_selection import SelectKBest
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    ShuffleSplit,
    cross_val_predict,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KernelCenterer, MinMaxScaler, StandardScaler

from gramian import SVC, SVR, NuSVC, NuSVR, OneClassSVM, SVMSearchCV
from gramian.kernels import RBF, Linear
from gramian.runtime import progress

CV = KFold(3, shuffle=True, random_state=0)
GRID = {"C": [10, 0.1, 1, 1000], "gamma": [0.03, 0.5]}
EXACT = {"tol": 1e-7}
BINARY, THREE, WAVE = blobs(150), blobs(150, classes=3), wave(150)
WEIGHTS = np.arange(150) % 4


def gaussian(A, B):
    return kernel_matrix("rbf", A, B, 0.2)


def support_share(model, X, y):
    return {"share": len(model.support_) / model.shape_fit_[0], "last": model.support_.max()}


@pytest.mark.parametrize(
    ("ours", "theirs", "data", "scoring"),
    [
        (SVC, sklearn.svm.SVC, BINARY, "roc_auc"),
        (SVC, sklearn.svm.SVC, blobs(1200), "roc_auc"),
        (SVR, sklearn.svm.SVR, WAVE, None),
        (NuSVR, sklearn.svm.NuSVR, WAVE, "neg_mean_absolute_error"),
    ],
)
def test_it_gives_what_scikit_learn_gives(ours, theirs, data, scoring):
    grid, settings = GRID | {"C": [3, 0.3, 1]}, {"cv": CV, "scoring": scoring}
    search = SVMSearchCV(ours(**EXACT), grid, **settings).fit(*data)
    assert_same_search(search, GridSearchCV(theirs(**EXACT), grid, **settings).fit(*data), data[0])


CLASS_METRICS = ["accuracy", "balanced_accuracy", "f1_macro"]
VALUE_METRICS = [
    "r2",
    "neg_mean_squared_error",
    "neg_root_mean_squared_error",
    "explained_variance",
]
SCALED = make_pipeline(StandardScaler(), SelectKBest(), SVC(**EXACT))

# estimator, grid, data, search settings, fit arguments
CASES = {
    "three classes": (
        SVC(**EXACT),
        GRID,
        THREE,
        {"scoring": CLASS_METRICS, "refit": "f1_macro"},
        {},
    ),
    "stored matrix": (
        SVC(**EXACT),
        {"C": [1, 9], "gamma": [0.01, "scale"]},
        blobs(150, 60, 3),
        {},
        {},
    ),
    "weights": (
        SVC(class_weight="balanced", **EXACT),
        {"C": [0.1, 5]},
        BINARY,
        {"scoring": ["roc_auc", *CLASS_METRICS], "refit": "roc_auc", "return_train_score": True},
        {"sample_weight": WEIGHTS},
    ),
    "regression metrics": (
        SVR(**EXACT),
        {"C": [1, 10], "epsilon": [0.05, 0.5]},
        WAVE,
        {"scoring": VALUE_METRICS, "refit": "r2"},
        {"sample_weight": WEIGHTS},
    ),
    "list of grids": (
        SVC(**EXACT),
        [{"kernel": ["linear"], "C": [1, 5]}, {"kernel": ["poly", gaussian], "degree": [2]}],
        (BINARY[0] + 3, np.array(["no", "yes"])[BINARY[1]]),
        {"scoring": make_scorer(fbeta_score, beta=2, pos_label="no")},
        {},
    ),
    "nested kernel": (
        SVC(kernel=RBF() + 1.0 * Linear(), **EXACT),
        {"kernel__left__gamma": [0.1, 2], "kernel__right__factor": [0.0, 1.0], "C": [1, 4]},
        THREE,
        {},
        {},
    ),
    "precomputed": (
        SVC(kernel="precomputed", **EXACT),
        {"C": [0.3, 3]},
        (gaussian(THREE[0], THREE[0]), THREE[1]),
        {"scoring": CLASS_METRICS, "refit": "accuracy"},
        {},
    ),
    "nu": (NuSVC(**EXACT), {"nu": [0.4, 0.7], "gamma": [0.3, 1]}, THREE, {}, {}),
    "one class": (
        OneClassSVM(**EXACT),
        {"nu": [0.1, 0.5]},
        (BINARY[0], 2 * BINARY[1] - 1),
        {"scoring": "roc_auc"},
        {},
    ),
    "probabilities": (
        SVC(probability=True, **EXACT),
        {"C": [1, 5]},
        THREE,
        {"scoring": "neg_log_loss"},
        {},
    ),
    "own scorer": (
        SVC(**EXACT),
        {"C": [1, 5]},
        BINARY,
        {"scoring": support_share, "refit": "share"},
        {},
    ),
    "sparse": (
        SVC(**EXACT),
        GRID,
        (sp.csr_array(BINARY[0] * (BINARY[0] > 1.2)), BINARY[1]),
        {},
        {},
    ),
    "groups": (SVC(**EXACT), GRID, BINARY, {"cv": GroupKFold(3)}, {"groups": np.arange(150) % 7}),
    "overlapping folds": (
        SVR(**EXACT),
        {"C": [1]},
        WAVE,
        {"cv": ShuffleSplit(2, train_size=50, random_state=0)},
        {},
    ),
    "class missing from a fold": (
        SVC(**EXACT),
        GRID,
        (THREE[0], np.sort(THREE[1])),
        {"cv": KFold(3)},
        {},
    ),
    "pipeline": (
        SCALED,
        {"selectkbest__k": [1, 3], "svc__C": [0.5, 5], "svc__gamma": [0.1, "scale"]},
        (pd.DataFrame(THREE[0] * [1, 10, 100, 1000]).add_prefix("x"), pd.Series(THREE[1])),
        {"scoring": CLASS_METRICS, "refit": "accuracy"},
        {"svc__sample_weight": WEIGHTS},
    ),
    "folds that take turns": (
        make_pipeline(StandardScaler(), SVC(cache_size=0.2, **EXACT)),
        {"svc__C": [1, 9], "svc__gamma": [0.01, 0.03]},
        blobs(150, 60),
        {},
        {},
    ),
    "a grid without C after one with it": (SVC(**EXACT), [{"C": [1e-3]}, {}], THREE, {}, {}),
    "a centred precomputed kernel": (
        make_pipeline(KernelCenterer(), SVC(kernel="precomputed", **EXACT)),
        {"svc__C": [0.3, 3]},
        (gaussian(THREE[0], THREE[0]), THREE[1]),
        {"scoring": CLASS_METRICS, "refit": "accuracy"},
        {},
    ),
    "last step swapped": (
        make_pipeline(StandardScaler(), SVC()),
        {"svc": [SVC(**EXACT), NuSVC(**EXACT)], "svc__gamma": [0.2, 1]},
        BINARY,
        {},
        {},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_shared_work_gives_what_separate_fits_give(case):
    estimator, grid, data, settings, arguments = CASES[case]
    ours, theirs = (
        searcher(estimator, grid, **{"cv": CV} | settings).fit(*data, **arguments)
        for searcher in (SVMSearchCV, GridSearchCV)
    )
    assert_same_search(ours, theirs, data[0])
    assert ours.split_rule_ == "given"


@pytest.mark.parametrize(("model", "data"), [(SVC(**EXACT), THREE), (SVR(**EXACT), WAVE)])
def test_held_out_outputs_are_the_best_candidates(model, data):
    search = SVMSearchCV(model, GRID, cv=CV).fit(*data)
    method = "predict" if isinstance(model, SVR) else "decision_function"
    expected = cross_val_predict(search.best_estimator_, *data, cv=CV, method=method)
    assert_allclose(search.held_out_outputs_, expected, atol=1e-4)


def test_a_near_identity_matrix_scores_chance_and_not_below():
    X, y = blobs(1600, features=60)
    search = SVMSearchCV(SVC(), {"C": [0.01, 1, 100], "gamma": [10]}, scoring="roc_auc").fit(X, y)
    assert_array_equal(search.cv_results_["mean_test_score"], 0.5)


def test_copied_rows_do_not_reward_memorising():
    X, y = blobs(200, distance=1)
    X, y, grid = np.tile(X, (3, 1)), np.tile(y, 3), {"gamma": [0.1, 50]}
    leaky, careful = (SVMSearchCV(SVC(), grid, cv=cv).fit(X, y) for cv in (CV, 3))
    assert (leaky.best_params_["gamma"], careful.best_params_["gamma"]) == (50, 0.1)
    assert careful.split_rule_ == "copies"


@pytest.mark.parametrize("unit", [1e-4, 1, 1e5])
def test_the_automatic_grid_follows_the_units(unit):
    X, y = wave(300)
    search = SVMSearchCV(SVR(epsilon=0.1 * unit)).fit(X * unit, y * unit)
    assert search.best_score_ > 0.94
    assert 0.005 < search.best_params_["gamma"] * unit**2 < 1


def test_the_automatic_c_follows_the_weights_and_ignores_an_offset():
    X, y = blobs(300, distance=3)
    plain = SVMSearchCV(SVC()).fit(X, y)
    light = SVMSearchCV(SVC()).fit(X, y, sample_weight=np.full(300, 1e-4))
    assert light.best_params_["C"] == pytest.approx(1e4 * plain.best_params_["C"])
    near, far = (SVMSearchCV(SVC(kernel="linear")).fit(X + shift, y) for shift in (0, 1000))
    assert near.cv_results_["params"] == far.cv_results_["params"]
    uneven = SVMSearchCV(SVC(kernel="linear")).fit(X * [1000, 1, 1, 1], y)
    assert uneven.best_score_ == pytest.approx(near.best_score_, abs=0.03)


def test_a_row_of_weight_zero_reaches_no_earlier_step():
    X, y = blobs(200, distance=3)
    X[:5] = 1e6
    model, weights = make_pipeline(MinMaxScaler(), SVC()), np.arange(200) >= 5
    weighted = SVMSearchCV(model, {"svc__gamma": [5]}).fit(X, y, sample_weight=weights)
    deleted = clone(weighted).fit(X[5:], y[5:])
    assert weighted.best_score_ == pytest.approx(deleted.best_score_, abs=0.05)
    assert_allclose(values(weighted, X[5:]), values(deleted, X[5:]), atol=1e-9)
    assert_array_equal(
        weighted.best_estimator_[-1].support_, deleted.best_estimator_[-1].support_ + 5
    )


def test_the_automatic_grid_grows_past_an_edge():
    X = np.random.default_rng(0).uniform(size=(1500, 1))
    y = np.sin(60 * X[:, 0]) > 0
    smooth, wiggly = (SVMSearchCV(SVC()).fit(X, labels) for labels in (X[:, 0] > 0.5, y))
    assert wiggly.best_params_["gamma"] > smooth.cv_results_["param_gamma"].max()
    assert wiggly.best_score_ > 0.97


def test_the_smoothest_of_tied_candidates_wins():
    search = SVMSearchCV(SVC()).fit(*blobs(distance=30))
    tied = [
        p
        for p, rank in zip(*map(search.cv_results_.get, ["params", "rank_test_score"]), strict=True)
        if rank == 1
    ]
    assert len(tied) > 4
    assert search.best_params_ == min(tied, key=lambda p: (p["gamma"], p["C"]))


def test_failed_candidates_get_the_error_score():
    X, y = BINARY[0], np.arange(150) < 30
    with pytest.warns(FitFailedWarning, match="5 fits failed(.|\n)*infeasible"):
        search = SVMSearchCV(NuSVC(), {"nu": [0.9, 0.3]}).fit(X, y)
    assert_array_equal(search.cv_results_["rank_test_score"], [2, 1])
    with pytest.raises(ValueError, match="All the 5 fits failed"):
        SVMSearchCV(NuSVC(), {"nu": [0.9]}).fit(X, y)
    with pytest.raises(ValueError, match=r"^specified nu"):
        SVMSearchCV(NuSVC(), {"nu": [0.9, 0.3]}, error_score="raise").fit(X, y)


def test_one_failing_scorer_leaves_the_others():
    search = SVMSearchCV(SVC(), {"C": [1]}, scoring=["accuracy", "roc_auc"], refit="accuracy")
    with pytest.warns(UserWarning, match="Scoring failed for 5 of 5 fits. roc_auc"):
        search.fit(*THREE)
    assert np.isnan(search.cv_results_["mean_test_roc_auc"][0])
    assert search.best_score_ > 0.5


@pytest.mark.parametrize("error_score", [np.nan, 0])
def test_a_search_with_no_valid_score_raises(error_score):
    search = SVMSearchCV(SVC(), {"C": [1, 2]}, scoring="roc_auc", error_score=error_score)
    with (
        pytest.warns(UserWarning, match="Scoring failed"),
        pytest.raises(ValueError, match=r"No candidate has a valid score.*multi_class"),
    ):
        search.fit(*THREE)
    with pytest.raises(ValueError, match=r"No candidate has a valid score.*NaN"):
        search.set_params(scoring=lambda *_: np.nan).fit(*THREE)
    assert not hasattr(search, "best_params_")


@pytest.mark.parametrize("grid", [None, {"C": "auto", "gamma": [1]}])
@pytest.mark.parametrize("unit", [1e-6, 2e-3, 0.15])
def test_the_automatic_search_narrows_a_tube_that_would_hide_the_target(grid, unit):
    X = np.linspace(0, 5, 70)[:, None]
    assert SVMSearchCV(SVR(), grid).fit(X, unit * np.cos(X[:, 0])).best_score_ > 0.97


def test_an_epsilon_that_suits_the_target_or_is_listed_is_kept():
    assert "epsilon" not in SVMSearchCV(SVR()).fit(*WAVE).best_params_
    listed = SVMSearchCV(SVR(), {"C": "auto", "epsilon": [50]}).fit(*WAVE)
    assert set(listed.cv_results_["param_epsilon"]) == {50}


def test_an_interrupted_search_keeps_its_finished_candidates():
    def interrupt(_, done, total):
        if done == total - 1:
            raise KeyboardInterrupt

    search = SVMSearchCV(SVC(), GRID, n_jobs=1)
    with progress.listening(interrupt), pytest.raises(KeyboardInterrupt):
        search.fit(*BINARY)
    whole = clone(search).fit(*BINARY).cv_results_
    kept = [whole["params"].index(params) for params in search.cv_results_["params"]]
    assert (len(kept), search.stopped_early_) == (7, True)
    assert_array_equal(search.cv_results_["mean_test_score"], whole["mean_test_score"][kept])


def test_a_time_limit_keeps_the_best_so_far():
    hurried, patient, free = (
        SVMSearchCV(SVC(), GRID, time_limit=limit).fit(*BINARY) for limit in (0, 1e6, None)
    )
    assert (len(hurried.cv_results_["params"]), hurried.stopped_early_) == (1, True)
    assert hurried.predict(BINARY[0]).shape == (150,)
    assert not patient.stopped_early_
    assert_array_equal(*(search.cv_results_["mean_test_score"] for search in (patient, free)))


def test_against_the_clock_the_automatic_grid_starts_in_its_middle():
    hurried, patient, free = (SVMSearchCV(SVC(), time_limit=t).fit(*THREE) for t in (0, 1e6, None))
    assert hurried.best_params_ == free.cv_results_["params"][5]
    assert sorted(map(str, patient.cv_results_["params"])) == sorted(
        map(str, free.cv_results_["params"])
    )


def test_it_nests_pickles_and_offers_only_what_the_estimator_has():
    search = SVMSearchCV(SVC(), GRID, cv=3)
    assert cross_val_score(search, *blobs(distance=4), scoring="roc_auc").min() > 0.8
    copy = pickle.loads(pickle.dumps(search.fit(*BINARY)))
    assert copy.score(*BINARY) == search.best_estimator_.score(*BINARY)
    assert not hasattr(search, "predict_proba")
    assert not hasattr(SVMSearchCV(SVC(), refit=False), "predict")


@pytest.mark.parametrize(
    ("search", "message"),
    [
        (SVMSearchCV(sklearn.svm.SVC()), "Give a param_grid"),
        (SVMSearchCV(sklearn.svm.SVC(), {"C": "auto"}), "give C a list"),
        (SVMSearchCV(SVC(kernel=RBF()), {"gamma": "auto"}), "does not set the gamma"),
        (SVMSearchCV(SVC(), refit=lambda results: 0.5), "not an integer"),
        (SVMSearchCV(SVC(), {"c": [1]}), "Invalid parameter 'c'"),
        (SVMSearchCV(SVC(), {"degree": "auto"}), "Only C, gamma and epsilon"),
        (SVMSearchCV(SVC(), scoring=["accuracy", "f1"]), "refit must be set"),
        (SVMSearchCV(SVC(), cv=1), "'cv'"),
    ],
)
def test_a_bad_search_is_named(search, message):
    with pytest.raises((ValueError, TypeError), match=message):
        search.fit(*BINARY)
