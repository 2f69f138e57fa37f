"""What least squares needs from the rows, in a form that adds up across blocks.

The stats of products are kept as a square root of the correlation matrix. The matrix itself would
lose twice as many digits to collinear columns.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

EPSILON = float(np.finfo(np.float64).eps)

# The share of its variance that a column, or the target, must have to itself for plain stats of
# products to resolve it. Below this, its residual is measured from the rows.
WEAK_COLUMN = 1e-4
_WEAK_TARGET = 1e-9


class SufficientStats(NamedTuple):
    """Weighted statistics of the columns, with the target last.

    `root.T @ root` is the correlation matrix, zero for constant columns; None if not measured.
    `independent` promises that no column is close to a combination of the others.
    `typical` is a centre and a spread of the target that outliers do not move, if measured.
    """

    rows: int
    weight: float
    mean: np.ndarray
    std: np.ndarray
    root: np.ndarray | None
    independent: bool = False
    typical: tuple[float, float] | None = None

    @property
    def n_features(self) -> int:
        return len(self.mean) - 1


def merge(first: SufficientStats, second: SufficientStats) -> SufficientStats:
    """The stats of two sets of rows together, by the update of Chan, Golub and LeVeque."""
    rows, weight = first.rows + second.rows, first.weight + second.weight
    if not first.weight or not second.weight:
        return (first if first.weight else second)._replace(rows=rows)
    shares = first.weight / weight, second.weight / weight
    apart = second.mean - first.mean
    within = first.std * shares[0] ** 0.5, second.std * shares[1] ** 0.5
    between = apart * (shares[0] * shares[1]) ** 0.5
    std = np.hypot(np.hypot(*within), between)
    mean = first.mean + apart * shares[1] if shares[1] <= 0.5 else second.mean - apart * shares[0]
    stats = SufficientStats(rows, weight, mean, std, None)
    if first.root is None or second.root is None:
        return stats
    stack, unit = np.vstack([first.root, second.root, between]), reciprocal(std)
    stack[: len(first.root)] *= within[0] * unit
    stack[len(first.root) : -1] *= within[1] * unit
    stack[-1] *= unit
    return from_stack(stats, stack)


def without_rounding(stats: SufficientStats) -> SufficientStats:
    """Make constant the columns that vary only in their last bits, as a total of shares does."""
    varies = stats.std > 16 * EPSILON * np.abs(stats.mean)
    varies[-1] = True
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
    """Give the stats the shortest root with the products of `stack`."""
    if len(stack) >= stack.shape[1] and (factor := strong_root(stack.T @ stack)) is not None:
        return stats._replace(root=factor, independent=True)
    root = np.asarray(np.linalg.qr(stack, mode="r"))
    own = root.diagonal()[:-1] ** 2
    return stats._replace(
        root=root, independent=len(root) >= root.shape[1] and min(own) > WEAK_COLUMN
    )
