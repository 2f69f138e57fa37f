import numpy as np
import pytest
from scipy import sparse

from gramian.runtime.errors import InputError
from gramian.stats.conformal import ErrorModel


def draw(random, n, spread):
    X = random.normal(size=(n, 4))
    predicted = np.exp(X[:, 0])
    return predicted + spread(predicted, X) * random.standard_t(5, n), predicted, X


@pytest.mark.parametrize(
    ("spread", "hardest"),
    [
        (lambda predicted, X: 1, lambda predicted, X: predicted),
        (lambda predicted, X: predicted / 3, lambda predicted, X: predicted),
        (lambda predicted, X: np.exp(X[:, 1] / 2), lambda predicted, X: X[:, 1]),
        (lambda predicted, X: 0.5 + np.abs(X[:, 2]), lambda predicted, X: np.abs(X[:, 2])),
    ],
    ids=["even", "with the prediction", "with a column", "at both ends of a column"],
)
def test_intervals_cover_overall_and_where_errors_are_largest(spread, hardest):
    random = np.random.default_rng(0)
    model = ErrorModel.fit(*draw(random, 2000, spread), np.arange(2000) % 5)
    actual, predicted, X = draw(random, 20_000, spread)
    covered = np.abs(actual - predicted) <= model.half_width(predicted, X, 0.9)
    assert 0.88 < covered.mean() < 0.92
    assert covered[np.argsort(hardest(predicted, X))[-2000:]].mean() > 0.84


def test_few_errors_cover_as_promised_on_average_and_refuse_a_higher_level():
    random = np.random.default_rng(1)
    shares = []
    for _ in range(500):  # errors are uniform, so a width is its own coverage
        model = ErrorModel.fit(random.random(19), np.zeros(19), np.zeros((19, 1)), np.zeros(19))
        shares.append(model.half_width(np.zeros(1), None, 0.9))
    assert np.mean(shares) == pytest.approx(0.9, abs=0.01)
    with pytest.raises(InputError, match=r"at most at 0\.95"):
        model.half_width(np.zeros(1), None, 0.99)


def test_exact_predictions_of_sparse_rows_have_no_width():
    values, X = np.arange(200.0), sparse.eye_array(200, format="csr")
    model = ErrorModel.fit(values, values, X, np.arange(200) % 5)
    assert not model.half_width(values, X, 0.9).any()


def test_one_wild_answer_widens_no_interval():
    actual, predicted, X = draw(np.random.default_rng(2), 1000, lambda *_: 1)
    widths = []
    for first in actual[0], 9e9:
        actual[0] = first
        model = ErrorModel.fit(actual, predicted, X, np.arange(1000) % 5)
        widths.append(model.half_width(predicted, X, 0.9))
    np.testing.assert_allclose(*widths, rtol=0.1)
