"""A first guess at which columns matter, from one column at a time.

Among hundreds of useless columns all distances look alike, and a gradient has nothing to follow.
"""

import numpy as np

from gramian.ridge.learned.sample import LocatedRows
from gramian.ridge.learned.warps import warp

_CURVE_SHARE = 0.5  # a parabola's evidence, beside a straight line's
_ROWS_A_COLUMN = 10  # with this many rows for each column, no column starts far behind


def screen(sample: LocatedRows, heights: np.ndarray) -> np.ndarray:
    """Return a positive relevance for each column, of which only the ratios mean anything.

    It is the chi-squared of a parabola in the warped column, less what chance gives, on top of a
    floor that keeps columns in play which matter only together with others.
    """
    n_rows, n_columns = sample.positions.shape
    roots = np.sqrt(sample.weights / sample.weights.sum())
    warped = warp(sample.positions, heights)
    targets = (sample.targets - sample.mean_target) * roots[:, None]
    line = _unit(warped * roots[:, None], roots[:, None])
    curve = _unit(_unit(line**2 / roots[:, None], roots[:, None]), line)

    def chi_squared(basis: np.ndarray) -> np.ndarray:
        return n_rows * ((basis.T @ targets) ** 2).sum(axis=1) / ((targets**2).sum() or 1)

    # Chance gives a mean of 1 for each term, and about this deviation.
    by_chance = 1 + _CURVE_SHARE + np.sqrt(2 / targets.shape[1])
    evidence = np.maximum(chi_squared(line) + _CURVE_SHARE * chi_squared(curve) - by_chance, 0)
    floor = min(1, n_rows / (_ROWS_A_COLUMN * n_columns))
    return evidence / (evidence.mean() or 1) + floor


def _unit(columns: np.ndarray, without: np.ndarray) -> np.ndarray:
    """Take the unit vectors `without` from the columns, and scale what is left to length 1."""
    before = np.linalg.norm(columns, axis=0)
    columns = columns - without * (columns * without).sum(axis=0)
    lengths = np.linalg.norm(columns, axis=0)
    return columns / np.where(lengths > 1e-6 * before, lengths, np.inf)
