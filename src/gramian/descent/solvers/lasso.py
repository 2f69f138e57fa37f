"""The step of proximal Newton: the minimum over `step` of

    gradient @ step + step @ H @ step / 2 + l1 @ |coef + step|

All vectors have shape (n_outputs, n_features + 1), but `l1`, which the outputs share.
"""

import numpy as np

from gramian.descent.design.cholesky import StackedCholesky
from gramian.descent.penalties import soft_threshold
from gramian.descent.solvers.options import LinearMap
from gramian.runtime.jit import jit
from gramian.runtime.threads import checkpoint

Array = np.ndarray

_SETTLED = 1e-6  # a sweep that gains this share of the total gain is the last
_ROUNDS = 50
_MAX_PRODUCTS = 500


def lasso_by_matrix(hessians: Array, gradient: Array, coef: Array, l1: Array) -> Array:
    """Solve with each problem's H at hand, by cyclic coordinate descent.

    Coordinate descent crawls where columns are correlated, so between rounds of it the
    coefficients that are not zero are solved for exactly.
    """
    problems, size, _ = hessians.shape
    weights = np.tile(l1, size // len(l1))
    points = coef.reshape(problems, size).copy()
    gradients = gradient.reshape(problems, size).copy()
    sweeps = 30 + size // 10  # about the time of a factorisation
    for hessian, point, slope in zip(hessians, points, gradients, strict=True):
        gain = np.zeros(1)
        for _ in range(_ROUNDS):
            checkpoint()
            if _sweep(hessian, weights, sweeps, point, slope, gain):
                break
            gain += _solve_on_support(hessian, weights, point, slope)
    return points.reshape(coef.shape) - coef


@jit
def _sweep(hessian: Array, l1: Array, sweeps: int, point: Array, slope: Array, gain: Array) -> bool:
    """Update `point`, the smooth part's `slope` there and the total `gain`. True when settled."""
    for _ in range(sweeps):
        gained = 0.0
        for j in range(len(point)):
            curvature = hessian[j, j]
            if curvature > 0:
                moved = soft_threshold(point[j] - slope[j] / curvature, l1[j] / curvature)
            else:
                moved = 0.0 if l1[j] > abs(slope[j]) else point[j]
            change = moved - point[j]
            if change != 0:
                gained += curvature * change * change / 2
                point[j] = moved
                for other in range(len(point)):
                    slope[other] += change * hessian[j, other]
        gain[0] += gained
        if gained <= _SETTLED**2 * gain[0]:
            return True
    return False


def _solve_on_support(hessian: Array, l1: Array, point: Array, slope: Array) -> float:
    """Head for the minimum with the present signs, dropping coefficients that reach zero."""
    gain = 0.0
    for _ in range(20):
        support = np.flatnonzero((point != 0) | (l1 == 0))
        rows = hessian[support]
        signed_slope = (slope + l1 * np.sign(point))[support]
        among = np.ascontiguousarray(rows[None, :, support])
        step = StackedCholesky(among, np.arange(1), len(support), np.zeros((1, 1))).solve(
            -signed_slope
        )
        crosses = (step * point[support] < 0) & (l1[support] > 0)
        reach = np.where(crosses, -point[support] / np.where(crosses, step, 1), np.inf)
        length = min(reach.min(initial=np.inf), 1.0)
        point[support] = np.where(reach <= length, 0.0, point[support] + length * step)
        slope += np.einsum("s,sn->n", length * step, rows)
        gain -= (signed_slope * step).sum() * length * (1 - length / 2)
        if length == 1:
            break
    return gain


def lasso_by_products(
    times: LinearMap, diagonal: Array, gradient: Array, coef: Array, l1: Array, tol: float
) -> Array:
    """Solve with products by H alone, by Beck and Teboulle's FISTA scaled by H's `diagonal`.

    It stops when a step is `tol` times as long as the first.
    """
    metric = np.where(diagonal > 0, diagonal, max(diagonal.max(), 1.0))
    step = ahead = np.zeros(coef.shape)
    bent = bent_ahead = np.zeros(coef.shape)  # H times each of those
    lipschitz = 1.0
    run = 0
    first_length = None
    for _ in range(_MAX_PRODUCTS):
        rate = 1 / (lipschitz * metric)
        moved = coef + ahead - rate * (gradient + bent_ahead)
        trial = moved - np.clip(moved, -rate * l1, rate * l1) - coef
        bent_trial = times(trial)
        change = trial - ahead
        length = (change * change * metric).sum()
        curvature = (change * (bent_trial - bent_ahead)).sum()
        if curvature > lipschitz * length * (1 + 1e-6):
            lipschitz = max(2 * lipschitz, curvature / length)
            continue
        first_length = first_length or length * lipschitz**2
        if length * lipschitz**2 <= tol * tol * first_length:
            return trial
        run = 0 if (change * (trial - step) * metric).sum() < 0 else run + 1  # restart if uphill
        momentum = run / (run + 3)
        ahead = trial + momentum * (trial - step)
        bent_ahead = bent_trial + momentum * (bent_trial - bent)
        step = trial
        bent = bent_trial
    return step
