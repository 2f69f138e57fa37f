"""The target on a standard scale: centred, and of total variance 1."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gramian.preprocessing.number import Numbers
from gramian.preprocessing.transformer import Learner

# More classes than this share columns, so that an encoded column's width stays bounded.
MAX_CLASS_COLUMNS = 32


@dataclass(eq=False)
class ScaledTarget(Learner):
    """A numeric target, standardised after its wild values are capped.

    Attributes
    ----------
    numbers_ : Numbers
    mean_, scale_ : float
        The target is `mean_ + scale_ * transformed`.
    """

    @property
    def mean_(self) -> float:
        return float(self.numbers_.mean_[0])

    @property
    def scale_(self) -> float:
        return float(self.numbers_.scale[0])

    def partial_fit(self, y: Any, targets: Any = None) -> Self:
        if not self.is_fitted:
            self.numbers_ = Numbers(np.zeros(1, np.int64), reach=np.inf)
        self.numbers_.partial_fit(np.reshape(y, (-1, 1)))
        return self

    def transform(self, y: Any) -> np.ndarray:
        """Return one value for each row."""
        return self.numbers_.transform(np.reshape(y, (-1, 1)))[:, 0]

    def inverse_transform(self, scaled: Any) -> np.ndarray:
        """Return values in the target's own units."""
        return self.mean_ + self.scale_ * np.asarray(scaled)


@dataclass(eq=False)
class ClassTarget(Learner):
    """Positions in a list of classes, as an indicator of each class; of two, of the second.

    Parameters
    ----------
    n_classes : int

    Attributes
    ----------
    counts_ : ndarray of int
        The rows that each indicator marks, the unused first of two included.
    """

    n_classes: int

    def partial_fit(self, y: Any, targets: Any = None) -> Self:
        if not self.is_fitted:
            self.counts_ = np.zeros(min(self.n_classes, MAX_CLASS_COLUMNS), np.int64)
        self.counts_ += np.bincount(y % len(self.counts_), minlength=len(self.counts_))
        return self

    def transform(self, y: Any) -> np.ndarray:
        """Return one row of scaled indicators for each row."""
        used = np.arange(self.n_classes == 2, len(self.counts_))
        shares = self.counts_[used] / self.counts_.sum()
        indicators = np.equal.outer(y % len(self.counts_), used)
        return (indicators - shares) / (np.sqrt(shares @ (1 - shares)) or 1.0)
