"""Adding up the sums of rows that arrive in pieces."""

import numpy as np

from gramian.data.block import Block
from gramian.descent.least_squares.measure import summarise
from gramian.descent.least_squares.statistics import SufficientStats, merge


class RunningSums:
    """Collects short pieces first: to factor and merge sums costs as much as `width` rows do."""

    def __init__(self, width: int) -> None:
        self._X, self._y = np.empty((2 * width + 1, width)), np.empty(2 * width + 1)
        self._waiting = 0
        self._sums = summarise(True, Block.checked(self._X[:0], self._y[:0], None, None))

    def add(self, X: np.ndarray, y: np.ndarray) -> None:
        if len(y) >= len(self._y):
            self._merge(X, y)
            return
        count = min(len(y), len(self._y) - self._waiting)
        places = slice(self._waiting, self._waiting + count)
        self._X[places], self._y[places], self._waiting = X[:count], y[:count], places.stop
        if count < len(y):
            self.total()
            self.add(X[count:], y[count:])

    def total(self) -> SufficientStats:
        """The sums of all rows so far."""
        self._merge(self._X[: self._waiting], self._y[: self._waiting])
        self._waiting = 0
        return self._sums

    def _merge(self, X: np.ndarray, y: np.ndarray) -> None:
        self._sums = merge(self._sums, summarise(True, Block.checked(X, y, None, None)))
