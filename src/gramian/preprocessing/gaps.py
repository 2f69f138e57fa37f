"""Indicators of missing cells, for columns of any type."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gramian.preprocessing.transformer import Levels, Transformer, cells_of

# An indicator needs this share of the rows on each side of it, but no fewer than the first number
# of rows and no more than the second.
_SHARE = 0.01
_FEWEST_ROWS = 3
_ENOUGH_ROWS = 30


@dataclass(eq=False)
class Gaps(Transformer):
    """A 0/1 output for each column that is missing often enough to learn what that means.

    Parameters
    ----------
    columns : ndarray of int

    Attributes
    ----------
    n_rows_ : int
    n_missing_ : ndarray of int
    """

    columns: np.ndarray

    def partial_fit(self, X: Any, targets: Any = None) -> Self:
        if not self.is_fitted:
            self.n_rows_ = 0
            self.n_missing_ = np.zeros(len(self.columns), np.int64)
        self.n_rows_ += len(X)
        self.n_missing_ += np.isnan(np.asarray(X)).sum(axis=0)[self.columns]
        return self

    def transform(self, X: Any) -> np.ndarray:
        return np.isnan(cells_of(X, self.origins())).astype(np.float64)

    def origins(self) -> np.ndarray:
        return self.columns[self._are_marked()]

    def average(self) -> np.ndarray:
        return self.n_missing_[self._are_marked()] / self.n_rows_

    def suffixes(self, levels: Levels) -> list[str]:
        return [" (missing)"] * len(self.origins())

    def _are_marked(self) -> np.ndarray:
        needed = np.clip(_SHARE * self.n_rows_, _FEWEST_ROWS, _ENOUGH_ROWS)
        return np.minimum(self.n_missing_, self.n_rows_ - self.n_missing_) >= needed
