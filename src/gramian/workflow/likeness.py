"""How alike pairs of rows are, column by column."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gramian.tables.table import Column

MOST_COLUMNS = 40
MOST_PAIRS = 2000
_QUANTILES = 1000


class Differences(NamedTuple):
    """For each column, over the pairs in which it has both values.

    `unequal` is the share of pairs that differ. `distance` is that too for labels, and for numbers
    the mean squared difference of ranks. `pairs` counts them.
    """

    unequal: np.ndarray
    distance: np.ndarray
    pairs: np.ndarray


class RowComparer:
    """Compares rows in the target, which comes first, and in the first of the other `columns`."""

    def __init__(self, target: Column, columns: Sequence[Column]) -> None:
        self.random = np.random.default_rng(0)
        self.n_rows = len(target.values)
        self.columns = [target, *columns[:MOST_COLUMNS]]
        self.is_number = np.array([column.kind == "number" for column in self.columns])
        self.shuffled = self.random.permutation(self.n_rows)
        rows = self.shuffled[:_QUANTILES]
        self._sorted = [np.sort(column.values[rows]) for column in self.columns]
        self.by_chance = self.compare(*self.random.integers(self.n_rows, size=(2, MOST_PAIRS)))

    def compare(self, first: np.ndarray, second: np.ndarray) -> Differences:
        """Compare the rows `first[i]` and `second[i]`, for some thousands of `i`."""
        chosen = self.random.choice(len(first), min(len(first), MOST_PAIRS), replace=False)
        results = []
        for column, known in zip(self.columns, self._sorted, strict=True):
            values = column.values[[first[chosen], second[chosen]]]
            a, b = values[:, ~np.isnan(values).any(axis=0)]
            gaps = (
                known.searchsorted(a) - known.searchsorted(b) if column.kind == "number" else a != b
            )
            results.append([(a != b).sum(), (gaps**2).sum(), len(a)])
        unequal, distance, pairs = np.array(results, np.float64).T
        return Differences(unequal / np.maximum(pairs, 1), distance / np.maximum(pairs, 1), pairs)

    def likeness(self, pairs: Differences, baseline: Differences) -> np.ndarray:
        """How much nearer `pairs` are than `baseline`, as a share of chance's distance.

        Against chance itself this is the intraclass correlation. NaN for a constant column.
        """
        chance = np.where(self.by_chance.distance > 0, self.by_chance.distance, np.nan)
        return (np.minimum(baseline.distance, chance) - pairs.distance) / chance

    def ranks(self, rows: np.ndarray) -> np.ndarray:
        """Return the given rows of the number columns but the target, as ranks."""
        others = zip(self.columns[1:], self._sorted[1:], strict=True)
        ranks = [known.searchsorted(c.values[rows]) for c, known in others if c.kind == "number"]
        return np.array(ranks, np.float64).reshape(-1, len(rows)).T
