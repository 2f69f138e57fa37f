"""The coordinates in which a descent runs."""

from typing import NamedTuple

import numpy as np

from gramian.data.access import aligned
from gramian.data.block import Block
from gramian.descent.least_squares.statistics import SufficientStats, reciprocal


class Scaling(NamedTuple):
    """Each column, and last the target, is read as `(value - center) * inverse`.

    A point `theta` has the intercept first, which stays 0 if there is none.
    """

    center: np.ndarray
    inverse: np.ndarray
    has_intercept: bool

    @classmethod
    def stated(cls, stats: SufficientStats, standardize: bool, has_intercept: bool) -> "Scaling":
        """The scaling of `theta_`, of the penalty and of a numeric learning rate."""
        center = np.zeros(len(stats.std))
        inverse = np.ones(len(stats.std))
        if standardize and has_intercept:
            center[:-1] = stats.mean[:-1]
            inverse[:-1] = reciprocal(stats.std[:-1])
        elif standardize:
            inverse[:-1] = 1 / np.where(stats.std[:-1], stats.std[:-1], 1)
        return cls(center, inverse, has_intercept)

    @classmethod
    def balanced(
        cls, stats: SufficientStats, has_intercept: bool, ridge: np.ndarray | None = None
    ) -> "Scaling":
        """The scaling in which the target has size 1 and the cost curves equally on every axis.

        `ridge` is the root of the curvature that a penalty adds to each column, in its units.
        """
        mean = stats.mean.copy()
        std = stats.std.copy()
        if stats.typical is not None:
            mean[-1], std[-1] = stats.typical
        size = std if has_intercept else np.hypot(std, mean)
        if ridge is not None:
            size[:-1] = np.where(size[:-1], np.hypot(size[:-1], ridge), 0)
        size[-1] = size[-1] or abs(mean[-1]) or 1
        return cls(mean * has_intercept, reciprocal(size), has_intercept)

    @property
    def target_unit(self) -> float:
        return float(1 / self.inverse[-1])

    def equation(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        """The intercept and coefficients in the user's units."""
        coef = theta[1:] * self.target_unit * self.inverse[:-1]
        return float(self.center[-1] + theta[0] * self.target_unit - self.center[:-1] @ coef), coef

    def point(self, intercept: float, coef: np.ndarray) -> np.ndarray:
        """The inverse of `equation`."""
        theta = np.empty(len(self.center))
        theta[0] = (intercept + self.center[:-1] @ coef - self.center[-1]) * self.has_intercept
        theta[1:] = coef * reciprocal(self.inverse[:-1])
        return theta * self.inverse[-1]

    def system(self, stats: SufficientStats) -> tuple[np.ndarray, np.ndarray]:
        """A few rows (A, b) for which `|A @ theta - b|^2` is the data's mean squared residual."""
        assert stats.root is not None
        offset = (stats.mean - self.center) * self.inverse
        spread = stats.std * self.inverse
        A = np.zeros((len(stats.root) + 1, len(offset)))
        A[0, 0] = self.has_intercept
        A[0, 1:] = offset[:-1]
        np.multiply(stats.root[:, :-1], spread[:-1], out=A[1:, 1:])
        return A, np.concatenate([offset[-1:], stats.root[:, -1] * spread[-1]])

    def for_rows(self, block: Block) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """How compiled loops scale a block: `(value - shift) * inverse - center_offset`.

        Dense values are shifted by the whole centre. Sparse ones are not shifted, so that zeros
        stay zeros, and `center_offset` is applied in the algebra. The exception is a column far
        from zero, whose digits that would cancel; every row stores such a column anyway.
        """
        shift = aligned(self.center)
        if block.is_sparse:
            far = np.abs(self.center * self.inverse)[:-1] > 1e3
            shift[:-1] *= far & block.full_columns if far.any() else 0
        return shift, aligned(self.inverse), ((self.center - shift) * self.inverse)[:-1]
