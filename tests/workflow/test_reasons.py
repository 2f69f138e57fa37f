from itertools import permutations

import numpy as np
import pytest
import scipy.sparse

from gramian import SVC, SVR, GDRegressor
from gramian.model.heads import plain_head
from gramian.model.model import Model
from gramian.model.preparation import preprocessor_for
from gramian.model.schema import Feature, Schema
from gramian.model.target import Target
from gramian.workflow import reasons
from gramian.workflow.reasons import column_effects, find_reasons

_rng = np.random.default_rng(0)
X = np.column_stack([_rng.normal(5, 2, (200, 3)), _rng.integers(3, size=200)])
SCHEMA = Schema((*map(Feature, "abc"), Feature("d", ("p", "q", "r"))), "y", ())


def model_of(estimator, y, purpose="svm", labels=(), schema=SCHEMA, rows=X):
    preprocessor, target = preprocessor_for(schema, purpose), Target("y", labels)
    estimator.fit(preprocessor.fit_transform(rows), y)
    return Model(schema, preprocessor, estimator, target, plain_head(target))


def test_a_linear_model_gives_each_term_less_its_mean():
    terms = np.column_stack([X[:, :3] * [3, -1, 0.1], np.array([0, 9, -4])[X[:, 3].astype(int)]])
    model = model_of(GDRegressor(), terms.sum(axis=1), "linear")
    expected = terms - terms.mean(axis=0)
    np.testing.assert_allclose(column_effects(model, X), expected, atol=1e-4)
    found = find_reasons(model, X)
    np.testing.assert_array_equal(found.columns, np.argsort(-np.abs(expected))[:, :3])
    np.testing.assert_allclose(found.effects[:, 0], expected[range(200), found.columns[:, 0]], 1e-4)


def test_a_missing_value_is_no_reason():
    model = model_of(SVR(), X[:, 0])
    found = find_reasons(model, np.array([[9, np.nan, np.nan, np.nan]]))
    assert found.columns.tolist() == [[0, -1, -1]] and np.isnan(found.effects[0, 1:]).all()


def test_pairwise_interactions_give_the_exact_shapley_values(monkeypatch):
    monkeypatch.setattr(reasons, "_CELLS_PER_CALL", 20)
    model = model_of(SVR(kernel="poly", degree=2, coef0=1), X[:, 0] * X[:, 1] + X[:, 2] * X[:, 3])
    exact = np.zeros((3, 4))
    for order in permutations(range(4)):
        partial = np.full((3, 4), np.nan)
        for column in order:
            before = model.scores(partial)
            partial[:, column] = X[:3, column]
            exact[:, column] += (model.scores(partial) - before) / 24
    np.testing.assert_allclose(column_effects(model, X[:3]), exact, atol=1e-8)


@pytest.mark.parametrize("labels", [("a", "b"), ("a", "b", "c")])
def test_effects_add_up_to_the_change_in_probability(labels):
    y = np.digitize(X[:, 1], [4, 6][: len(labels) - 1])
    model = model_of(SVC(probability=len(labels) > 2), y, labels=labels)
    shown = model.predictions(X).predicted if len(labels) > 2 else np.ones(200, int)
    change = model.outputs(X) - model.outputs(np.full((1, 4), np.nan))
    effects = column_effects(model, X)
    np.testing.assert_allclose(effects.sum(axis=1), change[range(200), shown], atol=1e-8)
    assert np.abs(effects).mean(axis=0).argmax() == 1
    np.testing.assert_allclose(column_effects(model, X[7:8]), effects[7:8], atol=1e-8)


def test_a_sparse_row_is_explained_by_its_entries():
    rows = scipy.sparse.random(100, 6, 0.3, "csr", random_state=0)
    schema, coef = Schema((), "y", (), sparse_width=6), np.arange(1.0, 7)
    model = model_of(GDRegressor(), rows @ coef + 1, "linear", schema=schema, rows=rows)
    np.testing.assert_allclose(column_effects(model, rows).toarray(), rows.toarray() * coef, 1e-4)
