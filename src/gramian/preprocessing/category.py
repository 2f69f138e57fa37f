"""Columns of categories: an indicator for each level, or each level's mean of the target."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from gramian.preprocessing.transformer import (
    WEAKEST_SIGNAL,
    Levels,
    Transformer,
    cells_of,
    out_of_fold,
)
from gramian.stats.splitters import Split

# The bounds on how many rows' worth of the overall mean each level's mean is mixed with.
_LEAST_PRIOR_ROWS = 1.0
_MOST_PRIOR_ROWS = 200.0


class Indicated(NamedTuple):
    """For each output of `Indicators`: its input column, its level, and the level's share."""

    column: np.ndarray
    level: np.ndarray
    share: np.ndarray


@dataclass(eq=False)
class Indicators(Transformer):
    """A 0/1 output for each level in the training rows.

    A missing or unknown category gets each level's share of those rows.

    Parameters
    ----------
    columns : ndarray of int
        They hold positions in a list of levels.
    n_levels : ndarray of int
        The length of each column's list.
    drop_first : bool
        Give a column's first level no output, so that a linear model's coefficients are unique.
    min_share : float
        Give no output to a level with a smaller share than this.

    Attributes
    ----------
    counts_ : ndarray
        The rows with each level: the first column's levels, then the second's, and so on.
    """

    columns: np.ndarray
    n_levels: np.ndarray
    drop_first: bool = False
    min_share: float = 0.0

    def partial_fit(self, X: Any, targets: Any = None) -> Self:
        if not self.is_fitted:
            self.counts_ = np.zeros(self.n_levels.sum())
        places = cells_of(X, self.columns) + self._starts()
        present = places[~np.isnan(places)].astype(np.intp)
        self.counts_ += np.bincount(present, minlength=len(self.counts_))
        return self

    def transform(self, X: Any) -> np.ndarray:
        indicated = self.indicated()
        values = cells_of(X, indicated.column)
        gaps = np.isnan(values)
        np.equal(values, indicated.level, out=values)
        np.copyto(values, indicated.share, where=gaps)
        return values

    def origins(self) -> np.ndarray:
        return self.indicated().column

    def average(self) -> np.ndarray:
        return self.indicated().share

    def suffixes(self, levels: Levels) -> list[str]:
        indicated = self.indicated()
        pairs = zip(indicated.column, indicated.level, strict=True)
        return [f"={(levels[column] or ())[level]}" for column, level in pairs]

    def indicated(self) -> Indicated:
        """Describe the outputs."""
        owner = np.repeat(np.arange(len(self.columns)), self.n_levels)
        totals = np.bincount(owner, self.counts_)
        seen = np.flatnonzero(self.counts_)
        if self.drop_first:
            seen = seen[np.diff(owner[seen], prepend=-1) == 0]
        shares = self.counts_[seen] / totals[owner[seen]]
        common = shares >= self.min_share
        kept = seen[common]
        return Indicated(
            self.columns[owner[kept]], kept - self._starts()[owner[kept]], shares[common]
        )

    def _starts(self) -> np.ndarray:
        return np.cumsum(self.n_levels) - self.n_levels


class _Totals(NamedTuple):
    """For each level: its rows, the sums of their targets, and the sum of all their squares."""

    counts: np.ndarray
    sums: np.ndarray
    squares: np.ndarray


@dataclass(eq=False)
class TargetMeans(Transformer):
    """One column with many levels, each replaced by how far its mean target is from the overall.

    That distance is shrunk toward 0, the more so the rarer the level (empirical Bayes). A missing
    or unknown category gets 0. There is one output for each column of the targets.

    Parameters
    ----------
    column : int
    n_levels : int

    Attributes
    ----------
    counts_, sums_, squares_ : ndarray
        For each level: its rows, the sums of their targets, and the sum of all their squares.
    """

    column: int
    n_levels: int

    def partial_fit(self, X: Any, targets: Any = None) -> Self:
        if not self.is_fitted:
            self.counts_ = np.zeros(self.n_levels)
            self.sums_ = np.zeros((self.n_levels, targets.shape[1]))
            self.squares_ = np.zeros(self.n_levels)
        chunk = self._add_up(self._codes(X), targets)
        self.counts_ += chunk.counts
        self.sums_ += chunk.sums
        self.squares_ += chunk.squares
        return self

    def transform(self, X: Any) -> np.ndarray:
        return self.table()[self._codes(X)]

    def fit_transform(self, X: Any, targets: Any, splits: Sequence[Split]) -> np.ndarray:
        codes = self.fit(X, targets)._codes(X)

        def outputs_of(split: Split) -> np.ndarray:
            known = self._add_up(codes[split.train], targets[split.train])
            return _shrunk_means(known)[codes[split.test]]

        return out_of_fold(outputs_of, splits, targets.shape) / self._scale(self._means())

    def table(self) -> np.ndarray:
        """Return the outputs for each level, and last those for a missing one."""
        means = self._means()
        return means / self._scale(means)

    def origins(self) -> np.ndarray:
        return np.full(self.sums_.shape[1], self.column)

    def suffixes(self, levels: Levels) -> list[str]:
        return [f" (target mean {at + 1})" for at in range(self.sums_.shape[1])]

    def _means(self) -> np.ndarray:
        return _shrunk_means(_Totals(self.counts_, self.sums_, self.squares_))

    def _scale(self, means: np.ndarray) -> float:
        variance = self.counts_ @ np.square(means[:-1]).sum(axis=1) / max(1, self.counts_.sum())
        return max(WEAKEST_SIGNAL, float(np.sqrt(variance)))

    def _codes(self, X: Any) -> np.ndarray:
        return np.nan_to_num(cells_of(X, self.column), nan=self.n_levels).astype(np.intp)

    def _add_up(self, codes: np.ndarray, targets: np.ndarray) -> _Totals:
        def total(weights: np.ndarray) -> np.ndarray:
            return np.bincount(codes, weights, self.n_levels + 1)[:-1]

        sums = np.column_stack([total(column) for column in targets.T])
        return _Totals(total(np.ones(len(codes))), sums, total(np.square(targets).sum(axis=1)))


def _shrunk_means(totals: _Totals) -> np.ndarray:
    """Return each level's posterior mean less the overall one, then a row of zeros.

    The variances within and between levels are those of a one-way analysis of variance.
    """
    counts = totals.counts
    n_rows = counts.sum()
    n_seen = np.count_nonzero(counts)
    means = np.zeros((len(counts) + 1, totals.sums.shape[1]))
    if not 1 < n_seen < n_rows:
        return means
    overall = totals.sums.sum(axis=0) / n_rows
    excess = totals.sums - np.outer(counts, overall)
    explained = np.sum(np.square(excess).sum(axis=1) / np.maximum(1, counts))
    within = (totals.squares.sum() - n_rows * overall @ overall - explained) / (n_rows - n_seen)
    between = (explained - (n_seen - 1) * within) / (n_rows - counts @ counts / n_rows)
    prior_rows = within / between if between > 0 else np.inf
    prior_rows = np.clip(prior_rows, _LEAST_PRIOR_ROWS, _MOST_PRIOR_ROWS)
    means[:-1] = excess / (counts + prior_rows)[:, None]
    return means
