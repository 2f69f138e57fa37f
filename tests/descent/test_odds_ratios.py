"""`coefficient_table` of a logistic model, against closed forms and numerical derivatives."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.exceptions import ConvergenceWarning

from gramian import LogisticRegression
from gramian.descent import Chunks, coefficient_table

pytestmark = pytest.mark.filterwarnings("error")

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(400, 3)) * [1, 1e3, 1e-3] + [5, -2e3, 0]
Y = (X @ [1, 1e-3, 500] - 3 + RANDOM.logistic(size=400) > 0).astype(int)
DESIGN = np.column_stack([np.ones(400), X])


def unpenalised(X, y=None, weights=None, **options):
    return LogisticRegression(C=np.inf, **options).fit(X, y, weights)


def covariance(model, design):
    p = model.predict_proba(X)[:, 1]
    return np.linalg.inv(design.T * (p * (1 - p)) @ design)


@pytest.mark.parametrize("counts", [[[90, 10], [50, 50]], [[30, 12, 7], [11, 25, 40]]])
def test_a_contingency_table_gives_its_odds_ratios_and_woolfs_errors(counts):
    counts = np.array(counts)
    exposed, outcome = np.indices(counts.shape).reshape(2, -1)
    table = coefficient_table(unpenalised(exposed[:, None], outcome, counts.ravel()), level=0.9)
    odds = counts[:, 1:] / counts[:, :1]
    error = np.sqrt((1 / counts[:, 1:] + 1 / counts[:, :1]).sum(axis=0))
    ratios = table.odds_ratios()
    np.testing.assert_allclose(ratios.estimate[..., 1], odds[1] / odds[0])
    np.testing.assert_allclose(table.standard_error[..., 1], error, 1e-6)
    upper = odds[1] / odds[0] * np.exp(stats.norm.ppf(0.95) * error)
    np.testing.assert_allclose(ratios.upper[..., 1], upper, 1e-6)
    z = np.log(odds[1] / odds[0]) / error
    np.testing.assert_allclose(table.p_value[..., 1], 2 * stats.norm.sf(z), 1e-5)


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("form", ["dense", "sparse", "chunks"])
def test_errors_are_those_of_the_inverse_information(form, first):
    given = {
        "dense": (X, Y),
        "sparse": (sparse.csr_array(X), Y),
        "chunks": (Chunks(lambda: [(X[:99], Y[:99]), (X[99:], Y[99:])], 3),),
    }[form]
    model = unpenalised(*given, fit_intercept=not first)
    table = coefficient_table(model)
    expected = np.sqrt(covariance(model, DESIGN[:, first:]).diagonal())
    np.testing.assert_allclose(table.standard_error[first:], expected, 1e-6)
    assert table.notes == ()


def test_groups_give_the_sandwich():
    groups = np.arange(400) % 40
    model = unpenalised(X, Y)
    rows = DESIGN * (model.predict_proba(X)[:, 1] - Y)[:, None]
    scores = np.array([rows[groups == group].sum(axis=0) for group in range(40)])
    bread = covariance(model, DESIGN)
    variance = (bread @ scores.T @ scores @ bread).diagonal() * 40 / 39 * 399 / 396
    table = coefficient_table(model, X, Y, groups=groups)
    np.testing.assert_allclose(table.standard_error, np.sqrt(variance), 1e-6)
    assert table.degrees_of_freedom == 39


@pytest.mark.parametrize("rows", [400, 40_000])
def test_a_category_with_one_outcome_is_named_and_the_rest_is_still_estimated(rows):
    frame = pd.DataFrame(np.resize(X, (rows, 3)), columns=["age", "dose", "trace"])
    y = np.resize(Y, rows)
    frame["rare"] = np.isin(np.arange(rows), np.flatnonzero(y)[:3])
    with pytest.warns(ConvergenceWarning, match="Perfect separation: 'rare' can"):
        table = coefficient_table(unpenalised(frame, y))
    others = coefficient_table(unpenalised(frame[~frame.rare].iloc[:, :3], y[~frame.rare]))
    np.testing.assert_allclose(table.upper[:4], others.upper, 1e-4)
    assert np.isnan(table.upper[4]) and "separation" in table.notes[0]


@pytest.mark.parametrize("classes", [2, 3])
def test_complete_separation_is_named(classes):
    y = np.argsort(np.argsort(X[:, 0])) * classes // 400
    with pytest.warns(ConvergenceWarning, match="Perfect separation: column 0"):
        model = unpenalised(X, y)
    assert model.score(X, y) == 1
    assert np.isnan(coefficient_table(model).standard_error).all()


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_collinear_and_constant_columns_share_their_effect_and_have_no_errors(dtype):
    wider = np.column_stack([X, X[:, 0] * 1.8 + 32, np.full(400, 0.1)]).astype(dtype)
    table, plain = coefficient_table(unpenalised(wider, Y)), coefficient_table(unpenalised(X, Y))
    np.testing.assert_allclose(table.estimate[[1, 4]], plain.estimate[1] / [2, 3.6], 1e-3)
    np.testing.assert_allclose(table.standard_error[2:4], plain.standard_error[2:], 1e-4)
    assert np.isnan(table.standard_error[[1, 4, 5]]).all() and table.notes[0].startswith("3 of")


@pytest.mark.parametrize("options", [{"C": 1}, {"C": np.inf, "class_weight": "balanced"}])
def test_errors_are_withheld_where_their_formula_fails(options):
    table = coefficient_table(LogisticRegression(**options).fit(X, Y))
    assert np.isnan(table.lower).all() and "no standard errors" in table.notes[0]
