import _thread
import re
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, sparse
from scipy.linalg import LinAlgWarning
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import ElasticNet, LinearRegression, Ridge
from sklearn.utils.estimator_checks import check_estimator
from threadpoolctl import threadpool_info, threadpool_limits

import gramian
from gramian import GDRegressor
from gramian.descent import Chunks, coefficient_table

pytestmark = pytest.mark.filterwarnings("error")
each_method = pytest.mark.parametrize("method", ["batch", "minibatch", "stochastic"])


def data(rows=400, columns=5, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, columns)) + random.normal(size=(rows, 1))
    X = (X + 2) * (random.random(X.shape) < 0.7)
    return X, 3 + X @ np.linspace(-2, 2.5, columns) + random.normal(size=rows)


def terms(model):
    return np.r_[model.intercept_, model.coef_]


def assert_same_fit(model, other, tolerance=1e-8):
    np.testing.assert_allclose(terms(model), terms(other), rtol=tolerance, atol=tolerance)


@each_method
@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_protocol(method):
    results = check_estimator(GDRegressor(method), on_fail=None, on_skip=None)
    assert [result for result in results if result["status"] == "failed"] == []


NIST = "Filip Longley NoInt1 NoInt2 Norris Pontius Wampler1 Wampler2 Wampler3 Wampler4 Wampler5"


@pytest.mark.parametrize("name", NIST.split())
def test_certified_digits(public_data, name):
    path = public_data / "nist" / f"{name}.dat"
    certified = np.array(re.findall(r"^ +B\d+ +(\S+) +(\S+)", path.read_text(), re.M), float)
    y, X = np.split(np.loadtxt(path, skiprows=60), [1], axis=1)
    first = int(name.startswith("NoInt"))
    X = X if name == "Longley" else X ** np.arange(1, len(certified) + first)
    table = coefficient_table(GDRegressor(fit_intercept=not first).fit(X, y[:, 0]))
    np.testing.assert_allclose(table.estimate[first:], certified[:, 0], rtol=1e-5)
    floor = 1e-8 * (certified[0, 1] == 0)
    np.testing.assert_allclose(table.standard_error[first:], certified[:, 1], 1e-5, floor)


def test_an_exact_polynomial_is_recovered_and_a_hopeless_one_is_flagged():
    x = np.linspace(1, 3, 200)[:, None]
    X = x ** np.arange(1, 9)
    np.testing.assert_allclose(terms(GDRegressor().fit(X, 1 + X.sum(axis=1))), 1, rtol=1e-5)
    with pytest.warns(LinAlgWarning, match="too collinear"):
        GDRegressor().fit(x ** np.arange(1, 20), np.sin(x[:, 0]))


@each_method
@given(
    powers=st.lists(st.integers(-100, 100), min_size=7, max_size=7),
    standardize=st.booleans(),
    fit_intercept=st.booleans(),
)
def test_units_do_not_matter(method, powers, standardize, fit_intercept):
    X, y = data()
    weights = np.linspace(0, 2, len(y))
    *units, y_unit, weight_unit = 10.0 ** np.array(powers)
    model = GDRegressor(method, standardize=standardize, fit_intercept=fit_intercept)
    model.set_params(random_state=0).fit(X * units, y * y_unit, weights * weight_unit)
    exact = LinearRegression(fit_intercept=fit_intercept).fit(X, y, weights)
    np.testing.assert_allclose(terms(model) * np.r_[1, units] / y_unit, terms(exact), atol=1e-7)


@each_method
@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_units_whose_squares_leave_float64(method, unit):
    X, y = data()
    X[:, 0] = np.arange(len(X)) == 1  # zero in the rows that set the first guess of units
    model = GDRegressor(method, random_state=0).fit(X * unit, y * unit)
    np.testing.assert_allclose(model.coef_, LinearRegression().fit(X, y).coef_, rtol=1e-6)


@each_method
def test_large_offsets_and_a_dominant_weight_do_not_cancel(method):
    X, y = (np.round(values * 16) for values in data())
    weights = np.r_[np.ones(7), 1e4, np.ones(len(y) - 8)]
    model = GDRegressor(method, random_state=0).fit(X + 1e9, y + 1e9, weights)
    np.testing.assert_allclose(model.coef_, LinearRegression().fit(X, y, weights).coef_, atol=1e-6)


def with_duplicate_entries(X):
    half = sparse.csr_array(X / 2)
    parts = np.repeat(half.data, 2), np.repeat(half.indices, 2), half.indptr * 2
    return sparse.csr_array(parts, shape=X.shape)


@each_method
@pytest.mark.parametrize(
    "container",
    [
        np.float32,
        np.int16,
        np.asfortranarray,
        pd.DataFrame,
        sparse.coo_array,
        with_duplicate_entries,
    ],
)
def test_containers_and_sorted_rows_give_least_squares(method, container):
    X, y = data()
    X, y = np.round(X * 8)[np.argsort(y)], np.sort(y)
    model = GDRegressor(method, random_state=0).fit(container(X), y)
    exact = LinearRegression().fit(X, y)
    assert_same_fit(model, exact)
    np.testing.assert_allclose(model.predict(container(X)), exact.predict(X), atol=1e-7)
    assert model.converged_ and len(model.loss_curve_) == model.n_iter_
    assert model.loss_curve_[-1] == pytest.approx(np.mean((exact.predict(X) - y) ** 2) / 2)
    np.testing.assert_allclose(model.theta_, np.r_[y.mean(), exact.coef_ * X.std(0)], atol=1e-7)


@each_method
@pytest.mark.parametrize("shape", [(400, 5), (8, 30), (20, 2100)])
def test_undetermined_coefficients_are_the_smallest_that_fit(method, shape):
    X, y = data(*shape)
    X = np.column_stack([X, X[:, 0] + 273.15, X[:, 1] - X[:, 2], np.full(len(X), 0.1)])
    std = np.where(np.ptp(X, axis=0), X.std(0), np.inf)
    smallest = np.linalg.lstsq((X - X.mean(0)) / std, y - y.mean(), rcond=1e-10)[0]
    model = GDRegressor(method, random_state=0).fit(X, y)
    np.testing.assert_allclose(model.theta_[1:], smallest, atol=1e-5)
    assert model.coef_[-1] == 0


@each_method
@pytest.mark.parametrize("loss", ["squared_error", "huber"])
def test_nothing_to_learn(method, loss):
    X, y = data()
    model = GDRegressor(method, loss=loss, random_state=0)
    np.testing.assert_array_equal(terms(model.fit(X, np.full(len(X), 0.3))), [0.3, 0, 0, 0, 0, 0])
    np.testing.assert_allclose(model.fit(X[:1], y[:1]).predict(X), y[0])
    assert not model.set_params(fit_intercept=False).fit(X * 0, y).coef_.any()


@each_method
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize(("penalty", "ratio"), [("l2", 0), ("l1", 1), ("elasticnet", 0.3)])
def test_penalties(method, container, standardize, penalty, ratio):
    X, y = data()
    X *= [0.1, 1, 1, 5, 30]
    seen = (X - X.mean(0)) / X.std(0) if standardize else X
    exact = ElasticNet(0.6, l1_ratio=ratio, tol=1e-14) if ratio else Ridge(0.6 * len(X))
    exact.fit(seen, y)
    model = GDRegressor(method, standardize=standardize, penalty=penalty, alpha=0.6, l1_ratio=0.3)
    model.set_params(random_state=0).fit(container(X), y)
    np.testing.assert_allclose(model.theta_, terms(exact), atol=1e-7)
    np.testing.assert_array_equal(model.coef_ == 0, exact.coef_ == 0)


@each_method
@pytest.mark.parametrize("delta", ["auto", 0.05])
def test_huber_loss_shrugs_off_outliers(method, delta):
    X, y = data()
    y[::20] = 999_999
    model = GDRegressor(method, loss="huber", huber_delta=delta, random_state=0).fit(X, y)
    exact = optimize.least_squares(
        lambda t: t[0] + X @ t[1:] - y, terms(model) + 0.1, loss="huber",
        f_scale=model.huber_delta_, ftol=None, xtol=1e-14, gtol=1e-14,
    )  # fmt: skip
    np.testing.assert_allclose(terms(model), exact.x, atol=1e-3)
    np.testing.assert_allclose(model.coef_, np.linspace(-2, 2.5, 5), atol=0.15)
    assert 1.3 < model.huber_delta_ < 1.8 if delta == "auto" else model.huber_delta_ == 0.05


@each_method
def test_huber_weights_are_repeats_and_exact_data_converges(method):
    X, y = data()
    repeats = np.arange(len(y)) % 4
    model = GDRegressor(method, loss="huber", random_state=0)
    weighted = terms(model.fit(X, y, repeats))
    np.testing.assert_allclose(terms(model.fit(X.repeat(repeats, 0), y.repeat(repeats))), weighted)
    X = data(3000, 30)[0] + np.linspace(-8, 8, 3000)[:, None]
    np.testing.assert_allclose(terms(model.fit(X, 1 + X.sum(axis=1))), 1)


@each_method
def test_partial_fit_on_sorted_pieces_is_the_whole_fit_even_across_a_save(method, tmp_path):
    X, y = data()
    model = GDRegressor(method)
    for rows in np.split(np.argsort(y), [1, 2, 5, 100, 250]):
        gramian.save(model.partial_fit(X[rows], y[rows]), tmp_path / "model")
        model = gramian.load(tmp_path / "model")
    model.partial_fit(X, y, np.zeros(len(y)))
    assert_same_fit(model, LinearRegression().fit(X, y))


@each_method
@pytest.mark.parametrize("size", [4, 200])
def test_partial_fit_without_sums_approaches_the_whole_fit(method, size):
    X, y = data(3000)
    y[7::20] += 50
    model = GDRegressor(method, loss="huber", random_state=0)
    for start in range(0, len(y), size):
        model.partial_fit(X[start : start + size], y[start : start + size])
    whole = GDRegressor(loss="huber").fit(X, y)
    np.testing.assert_allclose(model.coef_, whole.coef_, atol=0.15)
    assert model.huber_delta_ == pytest.approx(whole.huber_delta_, rel=0.3)


@each_method
def test_a_warm_start_needs_fewer_steps(method):
    X, y = data()
    model = GDRegressor(method, warm_start=True, random_state=0)
    assert model.fit(X, y).n_iter_ > 3 * model.fit(X, y).n_iter_
    with pytest.raises(ValueError, match="expecting 5 features"):
        model.fit(X[:, :3], y)


@each_method
def test_the_seed_decides_and_the_threads_do_not(method):
    X, y = data(90_000, 50)
    one, two, reseeded = (
        GDRegressor(method, max_iter=2, tol=None, n_jobs=jobs, random_state=seed).fit(X, y)
        for jobs, seed in [(1, 0), (3, 0), (3, 1)]
    )
    assert_same_fit(one, two, 1e-10)
    assert np.array_equal(two.coef_, reseeded.coef_) == (method == "batch")


@each_method
def test_running_out_of_steps_is_reported(method):
    with pytest.warns(ConvergenceWarning, match="Allow more iterations"):
        assert not GDRegressor(method, max_iter=1).fit(*data()).converged_


@each_method
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int8])
def test_memory_mapped_rows_are_never_copied_whole(method, dtype, tmp_path):
    X = np.lib.format.open_memmap(tmp_path / "X.npy", "w+", dtype, (50_000, 200))
    X[:] = np.random.default_rng(0).integers(-9, 9, X.shape, np.int8)
    y = X[:, 3] + 1.0
    model = GDRegressor(method, max_iter=4, tol=None, random_state=0)
    model.fit(X, y).score(X, y)  # compiling allocates too
    tracemalloc.start()
    score = model.fit(X, y).score(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert score > 0.95 and peak < X.size * 3


@each_method
def test_chunks_sorted_by_target_give_the_whole_fit(method):
    X, y = data()
    weights, passes = np.linspace(0, 1, len(y)), []

    def read():
        passes.append(1)
        return ((X[r], y[r], weights[r]) for r in np.split(np.argsort(y), [0, 3, 150, 300]))

    model = GDRegressor(method, random_state=0).fit(Chunks(read, 5))
    assert_same_fit(model, LinearRegression().fit(X, y, weights))
    assert len(passes) == 1 + model.n_iter_ * (method != "batch") and model.n_iter_ < 150

    passes.clear()
    model.set_params(loss="huber").fit(Chunks(read, 5))
    assert_same_fit(model, GDRegressor(loss="huber").fit(X, y, weights))
    assert len(passes) <= 3 + model.n_iter_ * (1 if method == "batch" else 1.6)


@each_method
def test_ctrl_c_stops_a_fit_and_keeps_the_old_model(method):
    X, y = data()
    model = GDRegressor(method, 1e-3, 1, None).fit(X, y)
    before = terms(model)
    threading.Timer(0.1, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        model.set_params(max_iter=10**7).fit(X[:, :2].copy(), y)
    assert np.array_equal(terms(model), before) and model.n_features_in_ == 5


@each_method
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_values_that_are_not_finite_are_refused_even_without_weight(method, container, value):
    X, y = data()
    X[1, 2] = value
    with pytest.raises(ValueError, match=r"X contains (NaN|infinity)"):
        GDRegressor(method).fit(container(X), y, np.arange(len(y)) != 1)
    with pytest.raises(ValueError, match=r"y contains (NaN|infinity)"):
        GDRegressor(method).fit(container(X[:, :2]), X[:, 2].copy())


@pytest.mark.parametrize(
    ("name", "value"),
    [("method", "sgd"), ("learning_rate", 0), ("learning_rate", "fast"), ("max_iter", 2.5),
     ("tol", np.nan), ("batch_size", 0), ("l1_ratio", 2), ("penalty", "L2"), ("n_jobs", 0)],
)  # fmt: skip
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        GDRegressor(**{name: value}).fit(*data())


@each_method
@pytest.mark.parametrize("marker", [1e12, 9.97e36, -1e300])
def test_huber_loss_does_not_care_how_wild_the_outliers_are(method, marker):
    X, y = data()
    model, wild = GDRegressor(method, loss="huber", random_state=0), np.arange(len(y)) % 20 == 19
    expected = terms(model.fit(X, np.where(wild, np.copysign(1e3, marker), y)))
    np.testing.assert_allclose(terms(model.fit(X, np.where(wild, marker, y))), expected, 1e-7)
    model.partial_fit(X[:2], [marker, y[1]])
    np.testing.assert_allclose(terms(model), expected, atol=0.2)


@each_method
@pytest.mark.parametrize("loss", ["squared_error", "huber"])
def test_a_time_stamp_among_sparse_columns_loses_no_digits(method, loss):
    X, y = data()
    X = np.round(X * 16)
    model = GDRegressor(method, loss=loss, random_state=0)
    expected = model.fit(X, y).coef_
    X[:, 1] += 1.7e12
    np.testing.assert_allclose(model.fit(sparse.csr_array(X), y).coef_, expected, 1e-8)


@each_method
def test_a_column_that_varies_only_by_rounding_is_constant(method):
    X, y = data()
    total = np.random.default_rng(0).dirichlet(np.ones(7), len(y)).sum(axis=1)
    assert np.ptp(total) > 0
    expected = [*terms(LinearRegression().fit(X, y)), 0]
    X = np.column_stack([X, total])
    model = GDRegressor(method, random_state=0)
    for start in range(0, len(y), 100):
        model.partial_fit(X[start : start + 100], y[start : start + 100])
    np.testing.assert_allclose(terms(model), expected, 1e-7)
    np.testing.assert_allclose(terms(model.fit(X, y)), expected, 1e-7)


@each_method
@pytest.mark.parametrize("smooth", [False, True])
def test_large_column_major_rows_need_no_copy_and_no_more_steps(method, smooth):
    X = np.random.default_rng(0).normal(size=(21, 200_003)).T
    X = X.cumsum(axis=0) if smooth else X
    y, weights = X @ np.arange(21) + np.sin(np.arange(len(X))), np.arange(len(X)) % 5
    model = GDRegressor(method, tol=1e-8, random_state=0)
    steps = model.fit(np.ascontiguousarray(X), y, weights).n_iter_
    assert X.flags.f_contiguous and model.fit(X, y, weights).n_iter_ <= 1.5 * steps
    np.testing.assert_allclose(model.coef_, LinearRegression().fit(X, y, weights).coef_, atol=1e-4)
    tracemalloc.start()
    model.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2


def test_fits_side_by_side_leave_the_threads_of_blas_alone():
    X, y = data(20_000, 30)
    X[:, 0] = X[:, 1]  # collinear columns are measured again, with BLAS
    with threadpool_limits(2), ThreadPoolExecutor(4) as pool:
        before = threadpool_info()
        list(pool.map(lambda _: GDRegressor().fit(X, y), range(12)))
        assert threadpool_info() == before


def temperatures(narrow):
    """Celsius beside Fahrenheit, rounded by `narrow`, and a target that follows both."""
    random = np.random.default_rng(0)
    celsius = random.normal(15, 8, 1000)
    return narrow(np.c_[celsius, celsius * 1.8 + 32]), 2 * celsius + random.normal(size=1000)


NARROWED = {
    "float32": np.float32,
    "float16": np.float16,
    "widened again": lambda X: X.astype(np.float32).astype(float),
    "mixed frame": lambda X: pd.DataFrame(X).astype({1: np.float32}),
    "sparse": lambda X: sparse.csr_array(X.astype(np.float32)),
}


@pytest.mark.parametrize("narrow", NARROWED.values(), ids=list(NARROWED))
@pytest.mark.parametrize("options", [{}, {"loss": "huber"}, {"penalty": "l2", "alpha": 1e-30}])
def test_the_rounding_of_narrow_floats_is_no_signal(narrow, options):
    exact = GDRegressor(**options).fit(*temperatures(np.asarray))
    model = GDRegressor(**options).fit(*temperatures(narrow))
    np.testing.assert_allclose(model.coef_, exact.coef_, rtol=1e-3)


def test_rounding_is_no_signal_in_pieces_in_errors_or_without_an_intercept(tmp_path):
    X, y = temperatures(np.float32)
    model = GDRegressor()
    for rows in np.split(np.arange(1000), [3, 500]):
        gramian.save(model.partial_fit(X[rows], y[rows]), tmp_path / "model")
        model = gramian.load(tmp_path / "model")
    np.testing.assert_allclose(model.coef_, [1, 1 / 1.8], rtol=0.01)
    assert np.isnan(coefficient_table(model).standard_error[1:]).all()
    X[:, 1] = X[:, 0] * np.float32(2.54)
    assert np.abs(GDRegressor(fit_intercept=False).fit(X, y + 9).coef_).max() < 2
    shares = np.random.default_rng(0).dirichlet(np.ones(7), 1000).astype(np.float32)
    X[:, 1] = shares.sum(axis=1)
    assert np.ptp(X[:, 1]) > 0 and GDRegressor().fit(X, y).coef_[1] == 0


@each_method
@pytest.mark.parametrize("rates", [(0.01, 0.01, "auto"), ("auto", 0.01, "auto")])
def test_automatic_steps_after_a_numeric_rate_fit_all_rows_so_far(method, rates):
    X, y = data(3000)
    squared, huber = GDRegressor(method), GDRegressor(method, loss="huber", random_state=0)
    for rate, rows in zip(rates, np.split(np.arange(3000), 3), strict=True):
        for model in squared, huber:
            model.set_params(learning_rate=rate).partial_fit(X[rows], y[rows])
    assert_same_fit(squared, LinearRegression().fit(X, y))
    np.testing.assert_allclose(huber.coef_, squared.coef_, atol=0.1)
