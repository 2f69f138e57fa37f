"""Matérn and transformed kernels in every SVM, in the search and in a model file."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from oracles import data_for, kernel_matrix, values
from sklearn import svm as reference
from sklearn.model_selection import GridSearchCV, KFold

import gramian
from gramian import SVC, SVR, NuSVC, NuSVR, OneClassSVM, SVMSearchCV
from gramian.kernels import RBF, Laplacian, Linear, Matern, Transformed

WEIGHTS = np.array([2.0, 0.0, 0.5, 1.0])
MATRIX = np.random.default_rng(0).normal(size=(4, 2))
KERNELS = {
    "Matern": (Matern(0.5, 0.4), lambda A, B: kernel_matrix("matern0.5", A, B, 0.4)),
    "sum": (
        Transformed(Matern(1.5, 0.5), WEIGHTS) + Transformed(Linear(), MATRIX),
        lambda A, B: (
            kernel_matrix("matern1.5", A * WEIGHTS, B * WEIGHTS, 0.5) + A @ MATRIX @ (B @ MATRIX).T
        ),
    ),
    "product": (
        Transformed(Laplacian(0.3), MATRIX) * Matern(2.5, 0.2),
        lambda A, B: (
            kernel_matrix("laplacian", A @ MATRIX, B @ MATRIX, 0.3)
            * kernel_matrix("matern2.5", A, B, 0.2)
        ),
    ),
}


@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize("cls", [SVC, NuSVC, SVR, NuSVR, OneClassSVM])
def test_the_model_is_libsvms_on_the_same_matrix(cls, name):
    kernel, function = KERNELS[name]
    X, y = data_for(cls(), classes=3)
    expected = getattr(reference, cls.__name__)(kernel="precomputed", tol=1e-7)
    expected = values(expected.fit(function(X, X), y), function(X + 0.1, X))
    for container in np.asarray, sp.csr_array:
        model = cls(kernel=kernel, tol=1e-7).fit(container(X), y)
        assert_allclose(values(model, container(X + 0.1)), expected, atol=1e-4)


def test_a_search_varies_the_weights_and_the_inner_kernel():
    X, y = data_for(SVR())
    model = SVR(kernel=Transformed(Matern(), WEIGHTS), tol=1e-6)
    grid = {
        "kernel__weights": [WEIGHTS, WEIGHTS[::-1], MATRIX],
        "kernel__kernel__nu": [0.5, 2.5],
        "C": [1, 10],
    }
    ours, plain = (cls(model, grid, cv=KFold(3)).fit(X, y) for cls in (SVMSearchCV, GridSearchCV))
    scores = "mean_test_score"
    assert_allclose(ours.cv_results_[scores], plain.cv_results_[scores], atol=1e-4)


def test_the_automatic_grid_places_materns_gamma_by_the_distances():
    X, y = data_for(SVC())
    small, large = (SVMSearchCV(SVC(kernel=Matern())).fit(X * unit, y) for unit in (1, 100))
    assert_allclose(small.best_params_["kernel__gamma"], 100 * large.best_params_["kernel__gamma"])


@pytest.mark.parametrize(
    ("damaged", "message"),
    [
        (Transformed(RBF(), [1.0, 2.0]), "weights for 2 columns"),
        (Transformed(Transformed(RBF(), WEIGHTS), MATRIX), "weights for 4 columns"),
        (Transformed(RBF(), WEIGHTS * np.nan), "finite numbers"),
        (RBF() + Matern(3.0), "'nu'"),
        (-1 * RBF(), "'factor'"),
        (3, "not a kernel"),
    ],
)
def test_a_model_file_keeps_the_kernel_and_refuses_a_bad_one(damaged, message, tmp_path):
    X, y = data_for(SVR())
    model = SVR(kernel=KERNELS["sum"][0]).fit(X, y)
    gramian.save(model, tmp_path / "good")
    assert_array_equal(gramian.load(tmp_path / "good").predict(X), model.predict(X))
    model.kernel_ = damaged
    gramian.save(model, tmp_path / "bad")
    with pytest.raises(ValueError, match=message):
        gramian.load(tmp_path / "bad")
