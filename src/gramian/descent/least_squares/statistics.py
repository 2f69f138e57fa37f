"""What least squares needs from the rows, in a form that adds up across blocks.

The sums of products are kept as a square root of the correlation matrix. The matrix itself would
lose twice as many digits to collinear columns.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

EPSILON = float(np.finfo(np.float64).eps)

# The share of its variance that a column, or the target, must have to itself for plain sums of
# products to resolve it. Below this, its residual is measured from the rows.
WEAK_COLUMN = 1e-4
_WEAK_TARGET = 1e-9


class SufficientStats(NamedTuple):
    """Weighted statistics of the columns, with the target last.

    `root.T @ root` is the correlation matrix, zero for constant columns; None if not measured.
    `independent` promises that no column is close to a combination of the others.
    `typical` is a centre and a spread of the target that outliers do not move, if measured.
    `rounding` is the relative precision of each column that came in a narrow float, and else 0.
    """

    rows: int
    weight: float
    mean: np.ndarray
    std: np.ndarray
    root: np.ndarray | None
    independent: bool = False
    typical: tuple[float, float] | None = None
    rounding: np.ndarray | float = 0.0

    @property
    def n_features(self) -> int:
        return len(self.mean) - 1

    @property
    def noise(self) -> np.ndarray:
        """A bound on each column's rounding error from narrow floats, in its own units."""
        return rounding_noise(self.rounding, self.mean[:-1], self.std[:-1])


def rounding_noise(rounding: np.ndarray | float, mean: np.ndarray, std: np.ndarray) -> np.ndarray:
    """Four times the error of one rounding, since a column may be the result of a few."""
    return 2 * rounding * np.hypot(mean, std)


def merge(first: SufficientStats, second: SufficientStats) -> SufficientStats:
    """The stats of two sets of rows together, by the update of Chan, Golub and LeVeque."""
    rows = first.rows + second.rows
    weight = first.weight + second.weight
    if not first.weight or not second.weight:
        return (first if first.weight else second)._replace(rows=rows)
    shares = first.weight / weight, second.weight / weight
    apart = second.mean - first.mean
    within = first.std * shares[0] ** 0.5, second.std * shares[1] ** 0.5
    between = apart * (shares[0] * shares[1]) ** 0.5
    std = np.hypot(np.hypot(*within), between)
    mean = first.mean + apart * shares[1] if shares[1] <= 0.5 else second.mean - apart * shares[0]
    stats = SufficientStats(
        rows, weight, mean, std, None, rounding=np.maximum(first.rounding, second.rounding)
    )
    if first.root is None or second.root is None:
        return stats
    stack = np.vstack([first.root, second.root, between])
    unit = reciprocal(std)
    stack[: len(first.root)] *= within[0] * unit
    stack[len(first.root) : -1] *= within[1] * unit
    stack[-1] *= unit
    return from_stack(stats, stack)


def without_rounding(stats: SufficientStats) -> SufficientStats:
    """Make constant the columns that vary only in their last bits, as a total of shares does."""
    varies = stats.std > 16 * EPSILON * np.abs(stats.mean)
    varies[-1] = True
    if np.any(stats.rounding):
        noise = stats.noise
        varies[:-1] &= stats.std[:-1] > noise / 2
        if (noise**2 > WEAK_COLUMN * stats.std[:-1] ** 2).any():
            stats = stats._replace(independent=False)
    if varies.all():
        return stats
    root = None if stats.root is None else stats.root * varies
    return stats._replace(std=stats.std * varies, root=root, independent=False)


def reciprocal(values: np.ndarray) -> np.ndarray:
    """1 / values, and 0 for 0, which takes a constant column out of the fit."""
    return 1 / np.where(values, values, np.inf)


def strong_root(correlation: np.ndarray) -> np.ndarray | None:
    """The Cholesky factor, if no column is too weak for it."""
    factor, failed = lapack.dpotrf(correlation.T)
    own = factor.diagonal() ** 2
    return (
        factor if not failed and own[:-1].min() > WEAK_COLUMN and own[-1] > _WEAK_TARGET else None
    )


def from_stack(stats: SufficientStats, stack: np.ndarray) -> SufficientStats:
    """Set `root` to a triangular matrix with the same Gram matrix as `stack`."""
    if len(stack) >= stack.shape[1] and (factor := strong_root(stack.T @ stack)) is not None:
        return stats._replace(root=factor, independent=True)
    root = np.asarray(np.linalg.qr(stack, mode="r"))
    own = root.diagonal()[:-1] ** 2
    return stats._replace(
        root=root, independent=len(root) >= root.shape[1] and min(own) > WEAK_COLUMN
    )
