"""A Cholesky factorisation on one thread.

LAPACK's result would depend on how many threads BLAS has, which no thread can rely on fixing.
"""

import math

import numpy as np

from gramian.runtime.jit import jit
from gramian.runtime.lanes import aligned, load, store, width
from gramian.runtime.raw import item


@jit
def factorise(A: np.ndarray) -> bool:
    """Write the Cholesky factor of A's upper triangle to its lower one; False if there is none.

    A is float64, and its side a whole number of lanes. Each pass makes as many rows of the factor
    as there are lanes, four columns at a time.
    """
    side = len(A)
    lanes = width(A)
    done = aligned(side * lanes, A)  # this pass's finished columns
    for top in range(0, side, lanes):
        for left in range(0, top + lanes, 4):
            at = left * side
            sum0 = load(A, at + top, A)
            sum1 = load(A, at + side + top, A)
            sum2 = load(A, at + 2 * side + top, A)
            sum3 = load(A, at + 3 * side + top, A)
            for k in range(left):
                column = load(done, k * lanes, A)
                sum0 = sum0 - column * item(A, at + k)
                sum1 = sum1 - column * item(A, at + side + k)
                sum2 = sum2 - column * item(A, at + 2 * side + k)
                sum3 = sum3 - column * item(A, at + 3 * side + k)
            for j in range(left, left + 4):
                column, sum0, sum1, sum2 = sum0, sum1, sum2, sum3
                for k in range(left, j):
                    column = column - load(done, k * lanes, A) * item(A, j * side + k)
                store(done, j * lanes, column)
                pivot = A[j, j] if j < top else math.sqrt(done[j * lanes + j - top])
                if not pivot > 0:
                    return False
                store(done, j * lanes, column * (1 / pivot))
                for row in range(max(top, j), top + lanes):
                    A[np.uint64(row), np.uint64(j)] = item(done, j * lanes + row - top)
    return True


@jit(reorder=True)
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    result = 0.0
    for k in range(len(a)):
        result += item(a, k) * item(b, k)
    return result


@jit
def add_multiple(to: np.ndarray, factor: float, values: np.ndarray) -> None:
    """`to[: len(values)] += factor * values`"""
    for k in range(len(values)):
        to[np.uint64(k)] += factor * item(values, k)


@jit
def solve_in_place(factor: np.ndarray, x: np.ndarray, first: int) -> None:
    """Replace `x`, which is 0 before position `first`, by `inv(factor @ factor.T) @ x`."""
    for a in range(first, len(x)):
        x[a] = (x[a] - _dot(factor[a, first:a], x[first:a])) / factor[a, a]
    for a in range(len(x) - 1, -1, -1):
        x[a] /= factor[a, a]
        add_multiple(x, -x[a], factor[a, :a])
