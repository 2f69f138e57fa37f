"""The preparation of numbers and categories for an SVM or a linear model."""

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, StandardScaler

from gramian.model.preparation import output_names, preprocessor_for
from gramian.model.schema import Feature, Schema
from gramian.preprocessing import ScaledTarget

SCHEMA = Schema((Feature("age"), Feature("code", ("1", "2", "x"))), "y", ("age", "code", "y"))


def sparse_schema(width):
    return Schema((), "label", ("label",), sparse_width=width)


def draw(seed):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.normal(3000, 5, 60), rng.permutation(60) % 3])
    X[rng.random(60) < 0.2, 0] = np.nan
    return X


@given(st.integers(0, 1000))
def test_it_agrees_with_scikit_learn(seed):
    train, test = np.split(draw(seed), [45])
    scaler = StandardScaler().fit(train[:, :1])
    numbers = SimpleImputer().fit(train[:, :1]).transform(test[:, :1])
    indicators = OneHotEncoder(sparse_output=False).fit(train[:, 1:]).transform(test[:, 1:])
    scaled = clone(preprocessor_for(SCHEMA, "penalised")).fit(train).transform(test)
    expected = np.hstack([scaler.transform(numbers), indicators])
    np.testing.assert_allclose(scaled, expected, atol=1e-9)
    plain = preprocessor_for(SCHEMA, "linear").fit(train).transform(test)
    np.testing.assert_allclose(plain, np.hstack([numbers, indicators[:, 1:]]))


@pytest.mark.parametrize("purpose", ["svm", "linear"])
@given(st.integers(0, 1000), st.lists(st.integers(0, 60), max_size=5))
def test_chunks_give_the_fit_of_all_rows(purpose, seed, cuts):
    X = draw(seed)
    whole, chunked = preprocessor_for(SCHEMA, purpose).fit(X), preprocessor_for(SCHEMA, purpose)
    for chunk in np.split(X, sorted(cuts)):
        chunked.partial_fit(chunk)
    np.testing.assert_allclose(chunked.transform(X), whole.transform(X), atol=1e-9)
    np.testing.assert_array_equal(chunked.value_range(), whole.value_range())


def test_a_second_fit_forgets_the_first():
    twice = preprocessor_for(SCHEMA, "svm").fit(draw(0) * [9, 1]).fit(draw(1))
    once = preprocessor_for(SCHEMA, "svm").fit(draw(1))
    np.testing.assert_array_equal(twice.transform(draw(2)), once.transform(draw(2)))


def test_outputs_follow_the_input_columns_and_the_training_levels():
    schema = Schema((*SCHEMA.features, Feature("last")), "y", ())
    X = np.array([[0.1, 0, 1], [0.1, 0, 1], [0.1, 0, 3], [0.1, 2, 3]])
    preprocessor = preprocessor_for(schema, "svm").fit(X)
    assert output_names(schema, preprocessor) == ["age", "code=1", "code=x", "last"]
    assert preprocessor.origin_.tolist() == [0, 1, 1, 2]
    prepared = preprocessor.transform(np.array([[0.1, 1, 3], [np.nan, np.nan, np.nan]]))
    assert prepared.tolist() == [[0, 0, 0, 1], [0, 0.75, 0.25, 0]]


def test_a_column_with_no_training_values_stays_finite():
    X = np.full((2, 2), np.nan)
    assert preprocessor_for(SCHEMA, "svm").fit_transform(X).tolist() == [[0], [0]]


def test_sparse_stays_sparse():
    X = scipy.sparse.csr_matrix([[0, -4.0, 0], [0, 2, 0], [0, 0, 5]])
    preprocessor = preprocessor_for(sparse_schema(3), "svm").fit(X)
    assert (preprocessor.transform(X) != MaxAbsScaler().fit_transform(X)).nnz == 0
    far = preprocessor.outside(scipy.sparse.csr_matrix([[9.0, 3, 11]]))
    assert far.toarray().tolist() == [[False, False, True]]


def test_word_counts_get_rows_of_length_one_and_keep_their_proportions():
    counts = scipy.sparse.eye(2000, format="lil") * 8
    counts[0, 0], counts[0, 1], counts[1, 2] = 3, 4, 8000
    prepared = preprocessor_for(sparse_schema(2000), "svm").fit_transform(counts.tocsr())
    np.testing.assert_allclose(prepared[:2, :3].toarray(), [[0.6, 0.8, 0], [0, 0.5**0.5, 0.5**0.5]])


def test_far_outside_means_beyond_the_range_by_its_width():
    preprocessor = preprocessor_for(SCHEMA, "svm").fit(np.array([[10.0, 0], [20, 0]]))
    X = np.array([[30, 2], [31, 0], [-1, 0], [np.nan, 0]])
    assert np.argwhere(preprocessor.outside(X)).tolist() == [[1, 0], [2, 0]]


@pytest.mark.parametrize("layout", [np.array, scipy.sparse.csr_matrix])
def test_a_far_value_reaches_an_svm_at_the_end_of_the_range_and_a_line_as_it_is(layout):
    schema = Schema(SCHEMA.features[:1], "y", ()) if layout is np.array else sparse_schema(1)
    train, new = layout([[-1.0], [1]]), layout([[2.5], [999999], [-999999]])
    for purpose, expected in [("svm", [2.5, 1, -1]), ("linear", [2.5, 999999, -999999])]:
        prepared = preprocessor_for(schema, purpose).fit(train).transform(new)
        assert (prepared @ np.ones(1)).tolist() == expected


def test_a_wild_value_is_capped_for_scaling_only():
    ages = np.arange(20.0, 80)
    X = np.column_stack([[*ages, 99999], np.zeros(61)])
    capped = np.c_[[*ages, 79]]
    preprocessor = preprocessor_for(SCHEMA, "svm").fit(X)
    expected = StandardScaler().fit_transform(capped)
    np.testing.assert_allclose(preprocessor.transform(X)[:, :1], expected)
    assert np.argwhere(preprocessor.outside(X)).tolist() == [[60, 0]]
    assert preprocessor_for(SCHEMA, "linear").fit_transform(X)[-1, 0] == 99999
    sparse = scipy.sparse.csr_matrix(X[:, :1])
    prepared = preprocessor_for(sparse_schema(1), "svm").fit_transform(sparse)
    np.testing.assert_allclose(prepared.toarray(), capped / 79)
    target = ScaledTarget().fit(X[:, 0])
    np.testing.assert_allclose(target.transform(X[:, 0]), expected[:, 0])
    np.testing.assert_allclose(target.inverse_transform(expected), capped)
