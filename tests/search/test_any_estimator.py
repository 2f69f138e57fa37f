"""Whatever GridSearchCV takes gives its result, and work is shared wherever a path can be used."""

import numpy as np
import pandas as pd
import pytest
import sklearn
import sklearn.svm
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as make_resampling_pipeline
from imblearn.under_sampling import RandomUnderSampler
from numpy.testing import assert_allclose
from oracles import assert_same_search, blobs, wave
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.metrics import accuracy_score, get_scorer, make_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from gramian import SVC, SVR, SVMSearchCV
from gramian.search import PathEstimator

CV = KFold(3, shuffle=True, random_state=0)
EXACT = {"tol": 1e-7}
C = [0.1, 5]
BINARY, THREE, WAVE = blobs(120), blobs(120, classes=3, distance=3), wave(120)
WEIGHTS = 1.0 + np.arange(120) % 4
LOPSIDED = THREE[0], np.minimum(THREE[1], 1)
TEXTS = [f"w{a:.0f} v{b:.0f} u{label}{a > 0}" for (a, b, *_), label in zip(*BINARY, strict=True)]


class Shifted(SVR):
    def predict(self, X):
        return super().predict(X) + 1


class Contrary(Pipeline):
    def predict(self, X):
        return 1 - super().predict(X)


def plain_accuracy(actual, predicted):
    return np.mean(actual == predicted)


def svc(**params):
    return SVC(**EXACT, **params)


def with_a_gap(X):
    return np.vstack([np.full(X.shape[1], np.nan), X[1:]])


def case(estimator, grid, data, shared, fit=None, **settings):
    return estimator, grid, data, shared, fit or {}, settings


CASES = {
    "undersampling": case(
        make_resampling_pipeline(RandomUnderSampler(random_state=0), StandardScaler(), svc()),
        {"svc__C": C},
        THREE,
        shared=True,
        return_train_score=True,
    ),
    "oversampling": case(
        make_resampling_pipeline(SMOTE(random_state=0), svc()),
        {"svc__C": C, "smote__k_neighbors": [2, 5]},
        LOPSIDED,
        shared=True,
        scoring=["roc_auc", "f1"],
        refit="f1",
        return_train_score=True,
    ),
    "nested pipelines": case(
        make_pipeline(StandardScaler(), make_pipeline(PCA(), svc())),
        {"pipeline__svc__C": C, "pipeline__pca__n_components": [1, 3]},
        THREE,
        shared=True,
        fit={"pipeline__svc__sample_weight": WEIGHTS},
        scoring="f1_macro",
    ),
    "text": case(
        make_pipeline(TfidfVectorizer(), svc()), {"svc__C": C}, (TEXTS, BINARY[1]), shared=True
    ),
    "a step switched off": case(
        make_pipeline(PCA(1), svc()),
        {"pca": ["passthrough", PCA(1)], "svc__C": C},
        THREE,
        shared=True,
    ),
    "swapped for another library's": case(
        Pipeline([("scale", StandardScaler()), ("model", DecisionTreeClassifier())]),
        [
            {"model": [DecisionTreeClassifier(random_state=0)], "model__max_features": [1, 1.0]},
            {"model": [svc()], "model__C": C},
        ],
        THREE,
        shared=True,
    ),
    "one against the rest": case(
        OneVsRestClassifier(svc()), {"estimator__C": C}, THREE, shared=False
    ),
    "several labels a row": case(
        OneVsRestClassifier(svc()),
        {"estimator__C": C},
        (THREE[0], np.column_stack([THREE[1] > 0, THREE[1] < 2])),
        shared=False,
    ),
    "several targets": case(
        MultiOutputRegressor(SVR(**EXACT)),
        {"estimator__C": C},
        (WAVE[0], np.column_stack([WAVE[1], WAVE[0][:, 1]])),
        shared=False,
        fit={"sample_weight": WEIGHTS},
    ),
    "transformed target": case(
        TransformedTargetRegressor(SVR(**EXACT), transformer=StandardScaler()),
        {"regressor__C": C},
        (WAVE[0], 100 * WAVE[1]),
        shared=False,
    ),
    "calibrated": case(
        CalibratedClassifierCV(svc(), cv=2),
        {"estimator__C": C},
        BINARY,
        shared=False,
        fit={"sample_weight": WEIGHTS - 1},
        scoring="neg_log_loss",
    ),
    "subclass": case(Shifted(**EXACT), {"C": C}, WAVE, shared=False),
    "subclass of Pipeline": case(
        Contrary([("svc", svc())]), {"svc__C": C}, BINARY, shared=False, scoring="accuracy"
    ),
    "another library's": case(
        sklearn.svm.SVC(kernel="precomputed"),
        {"C": C},
        (BINARY[0] @ BINARY[0].T, BINARY[1]),
        shared=False,
    ),
    "a bad row that no split uses": case(
        svc(),
        {"C": C},
        (with_a_gap(BINARY[0]), BINARY[1]),
        shared=False,
        cv=[(np.arange(1, 80), np.arange(80, 120))],
        refit=False,
    ),
    "rows drawn twice": case(
        svc(),
        {"C": C},
        BINARY,
        shared=True,
        fit={"sample_weight": WEIGHTS},
        cv=[(np.arange(160) % 70, np.arange(80, 120))],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_it_gives_what_grid_search_gives(name):
    estimator, grid, data, shared, arguments, settings = CASES[name]
    ours, theirs = (
        searcher(estimator, grid, **{"cv": CV} | settings).fit(*data, **arguments)
        for searcher in (SVMSearchCV, GridSearchCV)
    )
    assert_same_search(ours, theirs, data[0])
    assert hasattr(ours, "held_out_outputs_") == shared


def test_earlier_steps_are_fitted_once_a_fold():
    sizes = []

    def count_rows(X):
        sizes.append(len(X))
        return X

    model = make_pipeline(FunctionTransformer(count_rows), make_pipeline(PCA(), SVC()))
    grid = {"pipeline__svc__C": C, "pipeline__svc__gamma": [0.1, 1]}
    SVMSearchCV(model, grid, cv=CV, refit=False).fit(*BINARY)
    assert sorted(sizes) == [40] * 3 + [80] * 3


def test_a_transformer_is_searched_without_a_target():
    ours, theirs = (
        searcher(PCA(), {"n_components": [1, 2, 3]}, cv=CV).fit(THREE[0])
        for searcher in (SVMSearchCV, GridSearchCV)
    )
    assert_allclose(ours.transform(THREE[0]), theirs.transform(THREE[0]))
    assert ours.score(THREE[0]) == theirs.score(THREE[0])


@pytest.mark.parametrize(
    "scoring",
    [make_scorer(plain_accuracy), lambda model, X, y, **_: plain_accuracy(y, model.predict(X))],
)
def test_a_scorer_that_takes_no_weights_gets_none(scoring):
    searches = [s(svc(), {"C": C}, cv=CV, scoring=scoring) for s in (SVMSearchCV, GridSearchCV)]
    for search in searches:
        with pytest.warns(UserWarning, match="does not support sample_weight"):
            search.fit(*BINARY, sample_weight=WEIGHTS)
    assert_same_search(*searches, BINARY[0])


def test_weights_that_would_be_parted_from_their_rows_are_refused():
    model = make_resampling_pipeline(RandomUnderSampler(), SVC())
    with pytest.raises(ValueError, match="cannot follow the rows through RandomUnderSampler"):
        SVMSearchCV(model, {"svc__C": C}).fit(*BINARY, sample_weight=WEIGHTS)


@pytest.mark.parametrize("scoring", ["default", "requested", "several"])
def test_routed_weights_reach_those_that_request_them(scoring):
    with sklearn.config_context(enable_metadata_routing=True):
        model = make_pipeline(
            StandardScaler().set_fit_request(sample_weight=False),
            svc().set_fit_request(sample_weight="cost").set_score_request(sample_weight=True),
        )
        weighted = make_scorer(accuracy_score).set_score_request(sample_weight=True)
        unweighted = get_scorer("roc_auc").set_score_request(sample_weight=False)
        settings = {
            "default": {},
            "requested": {"scoring": weighted},
            "several": {"scoring": {"a": weighted, "b": unweighted}, "refit": "a"},
        }[scoring]
        metadata = {"cost": WEIGHTS**2, "sample_weight": WEIGHTS[::-1], "groups": WEIGHTS}
        ours, theirs = (
            searcher(model, {"svc__C": C}, cv=GroupKFold(2), **settings).fit(*BINARY, **metadata)
            for searcher in (SVMSearchCV, GridSearchCV)
        )
        assert_same_search(ours, theirs, BINARY[0])
        assert hasattr(ours, "held_out_outputs_")
        scores = [search.score(*BINARY, sample_weight=WEIGHTS) for search in (ours, theirs)]
        assert scores[0] == pytest.approx(scores[1])


def test_routing_passes_groups_to_our_own_folds_and_refuses_what_nobody_requested():
    with sklearn.config_context(enable_metadata_routing=True):
        search = SVMSearchCV(SVC(), {"C": C}, cv=2)
        assert search.fit(*BINARY, groups=WEIGHTS).split_rule_ == "groups"
        assert len(cross_val_score(search, *BINARY, cv=2, params={"groups": WEIGHTS})) == 2
        with pytest.raises(ValueError, match="not explicitly set as requested"):
            search.fit(*BINARY, sample_weight=WEIGHTS)


def test_every_thread_sees_scikit_learns_configuration():
    frame = pd.DataFrame(BINARY[0], columns=list("abcd"))
    by_name = make_column_transformer((StandardScaler(), ["a", "c"]))
    model, grid = make_pipeline(SimpleImputer(), by_name, svc()), {"svc__gamma": [0.1, 0.3, 1]}
    with sklearn.config_context(transform_output="pandas"):
        ours = SVMSearchCV(model, grid, cv=CV, n_jobs=4, scoring="f1").fit(frame, BINARY[1])
        theirs = GridSearchCV(model, grid, cv=CV, scoring="f1").fit(frame, BINARY[1])
        assert_same_search(ours, theirs, frame)


def test_the_automatic_grid_sees_what_a_meta_estimator_passes_on():
    model = TransformedTargetRegressor(SVR(), transformer=StandardScaler())
    inner = SVMSearchCV(model, cv=CV).fit(WAVE[0], 1e6 * WAVE[1])
    assert inner.best_score_ > 0.85
    assert 0.1 <= inner.best_params_["regressor__C"] <= 1000


class ShrunkMean(RegressorMixin, PathEstimator, BaseEstimator):
    """Ridge regression on one column of ones, as a user might write it."""

    path_parameter = "alpha"
    path_ascends = False

    def __init__(self, alpha=1.0):
        self.alpha = alpha

    def share_data(self, X, y, memory_share):
        return y

    def start_path(self, data, train, sample_weight, threads):
        return MeanPath(data[train])

    def fit(self, X, y):
        raise AssertionError("the search must use the path")

    predict = fit


class MeanPath:
    classes = None

    def __init__(self, y):
        self.y, self.alpha = y, np.inf

    def fit(self, value, threads):
        assert value < self.alpha
        self.alpha = value

    def outputs(self, rows):
        return np.full(len(rows), self.y.sum() / (len(self.y) + self.alpha))


def test_a_users_own_path_estimator():
    X, y, grid = np.ones((120, 1)), WAVE[1] + 3, {"alpha": [10, 1000, 0.1]}
    ours = SVMSearchCV(ShrunkMean(), grid, cv=CV, refit=False, error_score="raise").fit(X, y)
    theirs = GridSearchCV(Ridge(fit_intercept=False), grid, cv=CV, refit=False).fit(X, y)
    assert_same_search(ours, theirs, X)


@parametrize_with_checks([SVMSearchCV(SVC(), {"C": [0.5, 2]}, cv=2, error_score="raise")])
def test_scikit_learns_checks(estimator, check):
    check(estimator)
