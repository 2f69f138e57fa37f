"""Each SIMD operation against NumPy, in both precisions."""

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gramian.runtime import lanes
from gramian.runtime.lanes import load, store, width
from gramian.runtime.raw import borrowed, item, tail

pytestmark = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def numbers(dtype, seed=0, values=3):
    size = values * lanes.padded(1, dtype)
    return np.random.default_rng(seed).normal(size=size).astype(dtype)


@numba.njit
def elementwise(a, b, out):
    for at in range(0, len(a), width(a)):
        x, y = load(a, at, a), load(b, at, a)
        store(out[0], at, (x + y) / (2 - y * 0.25))
        store(out[1], at, lanes.maximum(x, y) + lanes.repeat(a, 7))
        store(out[2], at, lanes.copysign(lanes.sqrt(lanes.copysign(x, 1)), y))


def test_arithmetic_is_numpys(dtype):
    a, b = numbers(dtype), numbers(dtype, seed=1)
    out = np.empty((3, len(a)), dtype)
    elementwise(a, b, out)
    assert_allclose(out[0], (a + b) / (2 - b / 4), rtol=2 * np.finfo(dtype).eps)
    assert_array_equal(out[1], np.maximum(a, b) + 7)
    assert_array_equal(out[2], np.copysign(np.sqrt(np.abs(a)), b))


@numba.njit
def powers_of_two(a):
    out = np.empty_like(a)
    for at in range(0, len(a), width(a)):
        store(out, at, lanes.exp2(load(a, at, a)))
    return out


def test_exp2_is_exact_at_whole_numbers_close_between_and_zero_far_down(dtype):
    whole = -np.arange(64, dtype=dtype)
    assert_array_equal(powers_of_two(whole), 2.0**whole)
    between = np.linspace(-99, 0, 6400, dtype=dtype)
    expected = np.exp2(between.astype(np.longdouble))
    assert np.abs(powers_of_two(between) / expected - 1).max() <= 8 * np.finfo(dtype).eps
    assert not powers_of_two(np.repeat([-1e3, -1e9, -1e30, -np.inf], 16).astype(dtype)).any()


@numba.njit
def reductions(a, offset):
    value = load(a, offset, a)
    bits = lanes.above(value, -0.3)
    total = lanes.total(lanes.widen(value))
    return total, lanes.largest(value), bits, lanes.lowest_bit(bits)


def test_reductions_see_the_lanes_from_the_offset_on(dtype):
    a, count = numbers(dtype), lanes.padded(1, dtype)
    seen = a[count : 2 * count]
    total, largest, bits, first = reductions(a, count)
    assert_allclose(total, seen.sum(dtype=np.float64), rtol=1e-13)
    assert largest == seen.max()
    assert [bool(bits >> k & 1) for k in range(count)] == list(seen > -0.3)
    assert first == np.argmax(seen > -0.3)


@numba.njit
def copy_one_value(a, out, offset):
    store(tail(borrowed(out), offset), 0, load(a, 1, a))
    return item(a, 1), lanes.aligned(5, a)


def test_unaligned_access_touches_one_value_and_new_space_is_aligned(dtype):
    a, count = numbers(dtype), lanes.padded(1, dtype)
    out = np.zeros_like(a)
    second, space = copy_one_value(a, out, 3)
    assert_array_equal(out, np.r_[0, 0, 0, a[1 : count + 1], np.zeros(2 * count - 3)])
    assert second == a[1]
    for array in space, lanes.empty_aligned(5, dtype):
        assert (array.ctypes.data % 64, array.shape, array.dtype) == (0, (5,), dtype)
    assert [lanes.padded(n, dtype) for n in (0, count, count + 1)] == [0, count, 2 * count]
