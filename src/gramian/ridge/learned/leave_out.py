"""The leave-one-out error of kernel ridge on a batch of rows, and its gradient.

With `K = exp(-distances)`, `P = inv(K + diag(noise))` and `coef = P @ y`, the residuals of rows
that are left out are `inv(B) @ coef`. B is P's diagonal or, when whole groups are left out, its
blocks. So one inverse gives every residual, and two more products give the gradient by K.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from gramian.kernels.compiled.formula import MANHATTAN
from gramian.kernels.standard import Metric, RadialKernel
from gramian.operators.dispatch import kernel_operator
from gramian.ridge.learned.sample import LocatedRows
from gramian.runtime.jit import jit

_FARTHEST = 20  # exp(-20) is 0 beside 1 in float32, and products of it are not yet denormal
_NEAREST = 2e-3  # closer rows have no reliable direction between them in float32
_HEAVIEST = 10  # in the error, no row outweighs so many typical ones


class Gradient(NamedTuple):
    """A batch's mean squared error, and the gradient of half of its sum of squared errors."""

    error: float
    by_points: np.ndarray  # (rows, dimensions)
    by_noise: np.ndarray  # (rows,)


def distances(kernel: RadialKernel, A: np.ndarray, B: np.ndarray | None = None) -> np.ndarray:
    """Return the float32 distances that `kernel` is a function of."""
    found = kernel_operator(Metric(kernel.formula), A, B, dtype=np.float32).matrix(1)
    return found.astype(np.float32, copy=False)


def leave_out_gradient(
    kernel: RadialKernel,
    points: np.ndarray,
    batch: LocatedRows,
    noise: np.ndarray,
    limits: tuple[np.ndarray, np.ndarray],
) -> Gradient:
    """Differentiate the error of predicting each row of `batch` from the others.

    `kernel` is `exp(-distance)`, `points` are the rows as it sees them, and the targets are
    centred. A prediction beyond the targets' `limits` counts as one on the limit: it is no error
    to be more than sure of a class.
    """
    apart = np.minimum(distances(kernel, points), _FARTHEST)
    K = np.exp(-apart)
    P = _inverse(K + np.diag(noise.astype(np.float32)))
    y = batch.targets.astype(np.float32)
    coef = P @ y
    weights = np.minimum(batch.weights, _HEAVIEST * np.median(batch.weights))[:, None]

    def weighted_errors(residuals: np.ndarray) -> np.ndarray:
        return (weights * (y - np.clip(y - residuals, *limits))).astype(np.float32)

    if batch.groups is None:
        pivots = P.diagonal()[:, None]
        residuals = coef / pivots
        errors = weighted_errors(residuals)
        pull = errors / pivots
        root = P * np.sqrt(np.abs(pull * residuals).sum(axis=1))
        by_kernel = root @ root.T
    else:
        together = batch.groups[:, None] == batch.groups
        block_inverse = _inverse(P * together)
        residuals = block_inverse @ coef
        errors = weighted_errors(residuals)
        pull = block_inverse @ errors
        by_kernel = P @ (_symmetric_product(pull, residuals) * together) @ P
    by_kernel -= _symmetric_product(P @ pull, coef)

    by_noise = by_kernel.diagonal().copy()
    attraction = np.multiply(by_kernel, K, out=by_kernel)  # minus the gradient by the distances
    np.fill_diagonal(attraction, 0)
    centred = (points - points.mean(axis=0)).astype(np.float32)
    if kernel.formula.metric == MANHATTAN:
        toward = _signed_sums(np.ascontiguousarray(centred.T), attraction)
    else:
        attraction /= np.maximum(apart, _NEAREST)
        toward = attraction @ centred - centred * attraction.sum(axis=1, keepdims=True)
    # Each distance stands twice in the symmetric K.
    return Gradient(float(np.mean(errors * residuals)), 2.0 * toward.astype(np.float64), by_noise)


def _symmetric_product(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    """`(A @ B.T + B @ A.T) / 2`, as one product."""
    return np.hstack([A, B]) @ (np.hstack([B, A]).T / 2)


def _inverse(matrix: np.ndarray) -> np.ndarray:
    """Invert a float32 matrix that is positive definite, or would be but for rounding."""
    factor, failed = lapack.spotrf(matrix.T, lower=True)
    if failed:
        return np.linalg.pinv(matrix, rtol=1e-5, hermitian=True)
    root = lapack.strtri(factor, lower=True, overwrite_c=True)[0]
    return root.T @ root


@jit(reorder=True)
def _signed_sums(columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`out[i, k] = sum_j weights[i, j] * sign(columns[k, j] - columns[k, i])`."""
    n_columns, n_rows = columns.shape
    out = np.empty((n_rows, n_columns), np.float32)
    zero = np.float32(0)
    for i in range(n_rows):
        for k in range(n_columns):
            own = columns[k, i]
            total = zero
            for j in range(n_rows):
                weight = weights[i, j]
                other = columns[k, j]
                total += (weight if other > own else zero) - (weight if other < own else zero)
            out[i, k] = total
    return out
