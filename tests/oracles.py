"""Slow, plain float64 versions of what the package computes, and small data to try them on."""

from itertools import combinations

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.gaussian_process.kernels import Matern


def dense(X):
    return X.toarray() if sp.issparse(X) else np.asarray(X)


def blobs(n=120, features=4, classes=2, seed=0, distance=1.5):
    random = np.random.default_rng(seed)
    y = random.permutation(n) % classes
    centres = distance * random.normal(size=(classes, features)) / np.sqrt(features)
    return centres[y] + random.normal(size=(n, features)), y


def wave(n=120, features=3, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, features))
    return X, 2 * np.sin(X[:, 0]) + X[:, -1] + 0.3 * random.normal(size=n)


def data_for(model, n=120, seed=0, classes=2):
    regression = type(model).__name__.endswith("SVR")
    return wave(n, 4, seed) if regression else blobs(n, classes=classes, seed=seed)


def kernel_matrix(name, A, B, gamma=1.0, coef0=0.0, degree=3):
    A, B = dense(A), dense(B)
    if name in ("rbf", "laplacian"):
        return np.exp(-gamma * cdist(A, B, "sqeuclidean" if name == "rbf" else "cityblock"))
    if name.startswith("matern"):
        return Matern(1 / gamma, nu=float(name.removeprefix("matern")))(A, B)
    products = A @ B.T
    if name == "linear":
        return products
    return (
        (gamma * products + coef0) ** degree
        if name == "poly"
        else np.tanh(gamma * products + coef0)
    )


def gram_of(model, X):
    return kernel_matrix(
        model.kernel,
        X,
        X,
        model.gamma if model.kernel != "linear" else 1,
        model.coef0,
        model.degree,
    )


def values(model, X):
    return model.decision_function(X) if hasattr(model, "decision_function") else model.predict(X)


def machines(model, y):
    """Each binary problem's rows, targets and coefficients, read from the public attributes."""
    table = np.zeros((model.dual_coef_.shape[0], len(y)))
    table[:, model.support_] = dense(model.dual_coef_)
    if not hasattr(model, "classes_"):
        yield np.arange(len(y)), y, table[0]
        return
    for i, j in combinations(range(len(model.classes_)), 2):
        rows = np.flatnonzero(np.isin(y, model.classes_[[i, j]]))
        first = y[rows] == model.classes_[i]
        signs = np.where(first, 1.0, -1.0) * (-1 if len(model.classes_) == 2 else 1)
        yield rows, signs, np.where(first, table[j - 1, rows], table[i, rows])


def kkt_violation(model, K, y, weights=None):
    """The largest violation of the optimality conditions, with the model's own intercept."""
    weights = np.ones(len(y)) if weights is None else weights
    kind, worst = type(model).__name__, 0.0
    for (rows, target, coef), intercept in zip(machines(model, y), model.intercept_, strict=True):
        limit = getattr(model, "C", 1.0) * weights[rows]
        if kind == "NuSVC":
            limit = limit * np.abs(coef).sum() / (model.nu * limit.sum())
        total = model.nu * limit.sum() if kind == "OneClassSVM" else 0
        assert abs(coef.sum() - total) <= 1e-9 * max(1e-9, np.abs(coef).sum())
        assert (np.abs(coef) <= limit * (1 + 1e-9)).all()
        outputs = K[np.ix_(rows, rows)] @ coef + intercept
        if kind.endswith("SVC"):
            assert (coef * target >= 0).all()
            excess = 1 - target * outputs
        elif kind == "OneClassSVM":
            excess = -outputs
        else:
            errors = np.where(
                coef == 0, np.abs(target - outputs), np.sign(coef) * (target - outputs)
            )
            inside = np.abs(coef) < limit * (1 - 1e-9)
            # NuSVR does not publish its tube; the errors of the rows it may hold bound it.
            tube = model.epsilon if kind == "SVR" else errors[inside].max(initial=0)
            excess = errors - tube
        could_grow = np.abs(coef) < limit * (1 - 1e-9)
        worst = max(worst, excess[could_grow].max(initial=0), (-excess[coef != 0]).max(initial=0))
    return worst


def dual_objective(model, K, y):
    """For SVC and SVR, summed over the machines."""
    return sum(
        coef @ K[np.ix_(rows, rows)] @ coef / 2
        - target @ coef
        + getattr(model, "epsilon", 0) * np.abs(coef).sum()
        for rows, target, coef in machines(model, y)
    )


def assert_same_search(ours, theirs, X):
    assert list(ours.cv_results_) == list(theirs.cv_results_)
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    for key, expected in theirs.cv_results_.items():
        if key.startswith(("split", "mean_t", "std_t")):
            assert_allclose(ours.cv_results_[key], expected, rtol=1e-4, atol=1e-4, err_msg=key)
        elif key.startswith("param_"):
            assert ours.cv_results_[key].tolist() == expected.tolist()
    assert ours.best_score_ == pytest.approx(theirs.best_score_, abs=1e-4)
    if not ours.refit:
        return
    if ours.best_index_ == theirs.best_index_:
        assert_allclose(values(ours, X), values(theirs, X), atol=1e-3)
    else:
        metric = f"mean_test_{ours.refit if ours.multimetric_ else 'score'}"
        assert theirs.cv_results_[metric][ours.best_index_] == pytest.approx(theirs.best_score_)
