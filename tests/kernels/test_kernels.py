import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from oracles import kernel_matrix
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.preprocessing import scale

from gramian.data.duplicates import row_ids
from gramian.kernels import (
    RBF,
    Laplacian,
    Linear,
    Matern,
    Normalized,
    Polynomial,
    Sigmoid,
    Transformed,
    diagnose,
)

KERNELS = {
    "linear": Linear(),
    "poly": Polynomial(3, 0.3, 0.5),
    "rbf": RBF(0.3),
    "laplacian": Laplacian(0.3),
    "sigmoid": Sigmoid(0.3, 0.5),
    **{f"matern{nu}": Matern(nu, 0.3) for nu in (0.5, 1.5, 2.5)},
}


def rows(count, features, density, seed):
    random = np.random.default_rng(seed)
    return random.normal(size=(count, features)) * (random.random((count, features)) < density)


@pytest.mark.parametrize("name", KERNELS)
@given(
    st.integers(1, 70),
    st.integers(1, 300),
    st.sampled_from([(1, 1), (7, 1), (70, 1), (60, 0.05), (2500, 0.004)]),
    st.sampled_from([np.asarray, sp.csr_matrix, sp.coo_array]),
)
def test_values_match_the_formula(name, height, width, layout, container):
    A, B = rows(height, *layout, seed=1), rows(width, *layout, seed=2)
    expected = kernel_matrix(name, A, B, 0.3, 0.5)
    assert_allclose(KERNELS[name](container(A), container(B)), expected, rtol=1e-11, atol=1e-13)
    own = kernel_matrix(name, A, A, 0.3, 0.5).diagonal()
    assert_allclose(KERNELS[name].diagonal(container(A)), own, rtol=1e-11, atol=1e-13)


def test_the_exponential_is_accurate_down_to_where_it_becomes_zero():
    distances = np.linspace(0, 600, 5001)
    assert_allclose(Laplacian(1)([[0.0]], distances[:, None])[0], np.exp(-distances), rtol=3e-13)
    assert_array_equal(RBF(1)([[0.0]], [[0.0], [30.0], [1e150]]), [[1, 0, 0]])


@pytest.mark.parametrize("features", [40, 2500])
@pytest.mark.parametrize("share", [1, 0.3])
def test_a_far_offset_in_a_sparse_column_cancels_nothing(features, share):
    X = np.round(rows(60, features, 2 / features, seed=0) * 64) / 64
    X[: int(60 * share), 0] += 1e8
    assert_allclose(RBF(0.5)(sp.csr_array(X)), kernel_matrix("rbf", X, X, 0.5), atol=1e-7)


@pytest.mark.parametrize("features", [40, 2500])
def test_close_sparse_rows_keep_their_euclidean_distance(features):
    X = rows(30, features, 4 / features, seed=0)
    X = np.vstack([X, X, X * (1 + 1e-9)])
    expected = kernel_matrix("matern0.5", X, X)
    assert_allclose(Matern(0.5)(sp.csr_array(X)), expected, rtol=0, atol=1e-13)


def test_matern_is_zero_at_any_great_distance():
    assert_array_equal(Matern(2.5)([[0.0]], [[0.0], [1e3], [1e200]]), [[1, 0, 0]])


@pytest.mark.parametrize("layout", [(6, 1), (60, 0.05), (2500, 0.004)])
@pytest.mark.parametrize("components", [(), (3,)])
@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
def test_a_transformed_kernel_is_the_inner_one_on_mapped_rows(layout, components, container):
    A, B = rows(20, *layout, seed=1), rows(30, *layout, seed=2)
    weights = np.random.default_rng(3).normal(size=(layout[0], *components))
    P, Q = (A @ weights, B @ weights) if components else (A * weights, B * weights)
    for inner in Laplacian(0.3), lambda a, b: kernel_matrix("laplacian", a, b, 0.3):
        values = Transformed(inner, weights)(container(A), container(B))
        assert_allclose(values, kernel_matrix("laplacian", P, Q, 0.3), rtol=1e-11)
    assert_allclose(Transformed(Linear(), weights).diagonal(container(A)), (P * P).sum(axis=1))


def test_transformed_kernels_are_equal_by_value():
    kernel = Transformed(RBF(), np.array([1.0, 2.0]))
    assert clone(kernel) == kernel == Transformed(RBF(), [1, 2])
    assert kernel not in (Transformed(RBF(2), [1, 2]), Transformed(RBF(), [1, 3]), RBF())


def test_kernels_combine_with_each_other_numbers_and_functions():
    A, B = rows(9, 3, 1, 0), rows(5, 3, 1, 1)
    kernel = np.float64(2) * RBF(0.5) * Linear() + 1.5 + (lambda P, Q: (P @ Q.T) ** 2)

    def expected(P, Q):
        return 2 * kernel_matrix("rbf", P, Q, 0.5) * (P @ Q.T) + 1.5 + (P @ Q.T) ** 2

    assert_allclose(kernel(A, B), expected(A, B))
    assert_allclose(kernel.diagonal(A), expected(A, A).diagonal())


def test_normalising_divides_by_the_diagonals_and_keeps_a_zero_row_at_zero():
    A = np.array([[3.0, 4], [0, 2], [0, 0]])
    assert_allclose(Normalized(Linear())(A), [[1, 0.8, 0], [0.8, 1, 0], [0, 0, 0]])
    assert_array_equal(Normalized(Linear()).diagonal(A), [1, 1, 0])


def test_nested_parameters_can_be_set_on_a_clone():
    kernel = RBF(1) + 2 * Polynomial(2)
    changed = clone(kernel).set_params(left__gamma=3, right__kernel__degree=4, right__factor=5)
    assert changed == RBF(3) + 5 * Polynomial(4)
    assert kernel == RBF(1) + 2 * Polynomial(2)


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (RBF(-1), "'gamma' parameter of RBF"),
        (Polynomial(1.5), "'degree'"),
        (Matern(1.0), "'nu' parameter of Matern"),
        (Transformed(RBF(), [1, 2, 3]), "weights for 3 columns, but X has 2"),
        (Transformed(RBF(), [1, np.nan]), "finite numbers"),
        (Transformed(RBF(), 2.0), "vector or matrix"),
        (-1 * RBF(), "'factor'"),
        (RBF() + (lambda A, B: np.ones(3)), "one value for each pair"),
        (Normalized(Sigmoid(1, -50)), "negative on its diagonal"),
    ],
)
def test_a_bad_kernel_is_named(kernel, message):
    with pytest.raises(ValueError, match=message):
        kernel(rows(4, 2, 1, 0))


@given(st.integers(0, 1000), st.sampled_from([0.05, 0.6]))
def test_row_ids_are_equal_exactly_for_equal_rows(seed, density):
    X = np.sign(rows(80, 5, density, seed))
    expected = (X[:, None] == X).all(axis=2)
    for container in (
        X,
        sp.csc_array(X),
        np.asfortranarray(X, np.float32),
        np.where(X > 0, np.nan, X),
    ):
        ids = row_ids(container)
        assert_array_equal(ids[:, None] == ids, expected)


WINE = scale(load_wine().data)


@pytest.mark.parametrize(
    ("kernel", "verdict"),
    [
        (None, "healthy"),
        (RBF(0.01), "healthy"),
        (Linear(), "healthy"),
        (RBF(50), "diagonal"),
        (Laplacian(20), "diagonal"),
        (RBF(1e-6), "constant"),
        (Sigmoid(1, -1), "indefinite"),
    ],
)
def test_verdicts_hold_with_and_without_repeated_rows(kernel, verdict):
    for X in WINE, np.tile(WINE, (3, 1)):
        assert diagnose(X, kernel).verdict == verdict
        assert kernel is None or diagnose(kernel(X), "precomputed").verdict == verdict


def test_the_advice_is_a_healthy_gamma_range_and_never_to_normalise_an_rbf():
    diagnosis = diagnose(WINE, RBF(50))
    assert "too large" in diagnosis.summary
    assert "ormali" not in diagnosis.summary
    assert {diagnose(WINE, RBF(gamma)).verdict for gamma in diagnosis.gamma_range} == {"healthy"}


def test_verdicts_on_the_white_wines(public_data):
    table = np.loadtxt(public_data / "winequality-white.csv", delimiter=";", skiprows=1)
    verdicts = [diagnose(scale(table[:, :-1]), RBF(gamma)).verdict for gamma in (0.01, 50)]
    assert verdicts == ["healthy", "diagonal"]
