import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gramian.runtime import blas


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (1, 4), (5, 1), (5, 3)])
def test_blocks_change_in_place_and_their_surroundings_do_not(dtype, rows, columns):
    random = np.random.default_rng(0)
    whole, left, right = random.normal(size=(3, 9, 9)).astype(dtype)
    expected = whole.copy()
    place = np.s_[2 : 2 + rows, 1 : 1 + columns]
    left, right = left[:rows, 2:], right[:columns, :7]
    square = np.zeros((columns, columns), dtype)
    blas.add_gram(square, right.T.copy())
    expected[place] -= left @ right.T
    expected[place] = expected[place] @ np.linalg.inv(np.linalg.cholesky(right @ right.T)).T

    blas.subtract_product(whole[place], left, right)
    blas.factor_in_place(square)
    blas.divide_by_factor(whole[place], square)
    assert_allclose(whole, expected, atol=100 * np.finfo(dtype).eps)


def test_what_blas_would_misread_is_refused():
    out, other = np.zeros((3, 3)), np.ones((3, 3))
    for wrong in other.T, other.astype(np.float32), other[:2]:
        with pytest.raises(ValueError, match=r"contiguous|shapes"):
            blas.subtract_product(out, wrong, other)
    assert_array_equal(out, 0)
    with pytest.raises(np.linalg.LinAlgError):
        blas.factor_in_place(-other)
