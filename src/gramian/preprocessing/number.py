"""Columns of numbers, dense or sparse: wild values capped, gaps filled, scales made alike."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse
from sklearn.preprocessing import normalize

from gramian.preprocessing.outliers import tame_range
from gramian.preprocessing.transformer import DECIMALS, Transformer, cells_of

# A value is far outside once it passes the training range by this many times the range's width.
FAR = 1.0
# Sparse data wider and emptier than this is treated as counts of words.
WORD_COLUMNS = 1_000
WORD_DENSITY = 0.01
# A wild value is further than this from the mean, in deviations, even among 20 rows.
_SUSPECT_DEVIATIONS = 2.5
# The kurtosis above which a tail counts as long. An exponential distribution's is 9.
_LONG_TAIL = 10.0
# Taming is nearly linear within this many median distances of the median: 1.35 deviations of a
# normal distribution.
_LINEAR_DISTANCES = 2.0


@dataclass(eq=False)
class Ranged(Transformer):
    """A transformer of numbers, which knows each column's training range.

    Parameters
    ----------
    columns : ndarray of int
    standardize : bool
        Whether to bring the columns to one scale. That first caps a column with wild values, which
        would squeeze all the others together, at the range of its other values.
    reach : float
        A value beyond the training range by more than this many widths of it is taken as the
        nearest end of the range. With infinity, a model extrapolates.

    Attributes
    ----------
    low_, high_ : ndarray
        Each column's range, without its wild values.
    capped_ : ndarray of bool
        Whether the column had wild values, in the first chunk. Its reach is then 0.
    """

    columns: np.ndarray
    standardize: bool = True
    reach: float = FAR

    def origins(self) -> np.ndarray:
        return self.columns

    @abstractmethod
    def outside(self, X: Any) -> Any:
        """Mark the cells of `columns` that are far outside the training range."""

    def bounds(self, reach: float) -> tuple[np.ndarray, np.ndarray]:
        """Return each column's range, widened at both ends by `reach` times its width."""
        margin = np.inf if reach == np.inf else reach * (self.high_ - self.low_)
        return self.low_ - margin, self.high_ + margin

    def limits(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the values below and above which a cell is taken as the end of the range."""
        lower, upper = self.bounds(self.reach)
        return np.where(self.capped_, self.low_, lower), np.where(self.capped_, self.high_, upper)

    def _start(self) -> None:
        self.low_ = np.zeros(len(self.columns))
        self.high_ = np.zeros(len(self.columns))
        self.capped_ = np.zeros(len(self.columns), bool)

    def _cap_if_wild(self, at: Any, values: np.ndarray) -> None:
        low, high = tame_range(values)
        if low > np.nanmin(values) or high < np.nanmax(values):
            self.low_[at] = low
            self.high_[at] = high
            self.capped_[at] = True


@dataclass(eq=False)
class Numbers(Ranged):
    """Dense numbers. A missing one becomes the training mean; standardised, that is 0.

    The first chunk decides which columns are capped and tamed, so it should be a fair sample.

    Parameters
    ----------
    columns, standardize, reach
        As for `Ranged`.
    tame : bool
        Whether a column with a long tail first becomes `asinh((x - median_) / spread_)`, which is
        linear near the median and logarithmic far from it. A column stays as it is if the
        targets then lie closer to a line.

    Attributes
    ----------
    count_, mean_, deviation_ : ndarray
        Of each column's values, once capped and tamed.
    median_, spread_ : ndarray
        Both 0 for a column that is not tamed.
    """

    tame: bool = False

    @property
    def scale(self) -> np.ndarray:
        """What standardising divides each column by."""
        return np.where(self.deviation_ > 0, self.deviation_, 1.0)

    def partial_fit(self, X: Any, targets: Any = None) -> Self:
        values = cells_of(X, self.columns)
        is_first = not self.is_fitted
        if is_first:
            self._start()
        chunk = _summarise(values)
        if is_first and self.standardize:
            reach = np.maximum(chunk.mean - chunk.low, chunk.high - chunk.mean)
            for at in np.flatnonzero(reach > _SUSPECT_DEVIATIONS * chunk.deviation):
                self._cap_if_wild(at, values[:, at])
        if self.capped_.any():
            np.clip(values, self.low_, self.high_, out=values, where=self.capped_)
            chunk = _summarise(values)
        self._widen(chunk)
        if is_first and self.tame:
            self._find_long_tails(values, chunk, targets)
        if self.spread_.any():
            chunk = _summarise(self._tamed(values))
        self._merge(chunk)
        return self

    def transform(self, X: Any) -> np.ndarray:
        values = cells_of(X, self.columns)
        if self.reach < np.inf or self.capped_.any():
            lower, upper = self.limits()
            np.copyto(values, self.low_, where=values < lower)
            np.copyto(values, self.high_, where=values > upper)
        values = self._tamed(values)
        np.copyto(values, self.mean_, where=np.isnan(values))
        if self.standardize:
            values -= self.mean_
            values /= self.scale
        return values

    def average(self) -> np.ndarray:
        return np.zeros_like(self.mean_) if self.standardize else self.mean_

    def outside(self, X: Any) -> np.ndarray:
        lower, upper = self.bounds(FAR)
        values = cells_of(X, self.columns)
        return (values < lower) | (values > upper)

    def _start(self) -> None:
        super()._start()
        self.count_ = np.zeros(len(self.columns), np.int64)
        self.mean_ = np.zeros(len(self.columns))
        self.deviation_ = np.zeros(len(self.columns))
        self.median_ = np.zeros(len(self.columns))
        self.spread_ = np.zeros(len(self.columns))

    def _widen(self, chunk: "_Summary") -> None:
        present, is_new = chunk.present > 0, self.count_ == 0
        np.copyto(self.low_, chunk.low, where=present & (is_new | (chunk.low < self.low_)))
        np.copyto(self.high_, chunk.high, where=present & (is_new | (chunk.high > self.high_)))

    def _merge(self, chunk: "_Summary") -> None:
        """Pool the means and deviations, without squaring numbers that may be huge."""
        self.count_ += chunk.present
        new = chunk.present / np.maximum(1, self.count_)
        shift = chunk.mean - self.mean_
        within = np.hypot(np.sqrt(1 - new) * self.deviation_, np.sqrt(new) * chunk.deviation)
        self.deviation_ = np.hypot(within, np.sqrt(new * (1 - new)) * shift)
        self.mean_ += new * shift

    def _find_long_tails(self, values: np.ndarray, chunk: "_Summary", targets: Any) -> None:
        scores = (values - chunk.mean) / np.where(chunk.deviation > 0, chunk.deviation, 1)
        kurtosis = np.nansum(np.square(np.square(scores)), axis=0) / np.maximum(1, chunk.present)
        for at in np.flatnonzero(kurtosis > _LONG_TAIL):
            present = ~np.isnan(values[:, at])
            column = values[present, at]
            median = np.median(column)
            spread = _LINEAR_DISTANCES * np.median(np.abs(column[column != median] - median))
            tamed = np.arcsinh((column - median) / spread)
            if targets is None or not _fits_better(scores[present, at], tamed, targets[present]):
                self.median_[at] = median
                self.spread_[at] = spread

    def _tamed(self, values: np.ndarray) -> np.ndarray:
        at = np.flatnonzero(self.spread_)
        distances = (values[:, at] - self.median_[at]) / self.spread_[at]
        values[:, at] = np.arcsinh(distances).round(DECIMALS)
        return values


@dataclass(eq=False)
class SparseNumbers(Ranged):
    """All the columns of a CSR matrix. It is only divided by `scale`, and so stays sparse.

    Data like counts of words, wide and nearly empty, then has each row scaled to length 1. That is
    the one case in which an output depends on more than one input column.

    Parameters
    ----------
    columns, standardize, reach
        As for `Ranged`.

    Attributes
    ----------
    n_rows_, n_entries_ : int
    scale_ : ndarray
        Each column's largest absolute value, if `standardize`; otherwise 1.
    unit_rows_ : bool
        Whether rows are scaled to length 1.
    """

    def partial_fit(self, X: Any, targets: Any = None) -> Self:
        if not self.is_fitted:
            self._start()
            self.n_rows_ = 0
            self.n_entries_ = 0
            if self.standardize:
                self._find_caps(X)
        self.n_rows_ += X.shape[0]
        self.n_entries_ += X.nnz
        values = np.where(self.capped_[X.indices], self.low_[X.indices], X.data)
        np.minimum.at(self.low_, X.indices, values)
        np.maximum.at(self.high_, X.indices, values)
        self._choose_scales()
        return self

    def transform(self, X: Any) -> Any:
        prepared = X.copy()
        values, at = prepared.data, prepared.indices
        if self.reach < np.inf or self.capped_.any():
            lower, upper = self.limits()
            beyond = np.flatnonzero((values < lower[at]) | (values > upper[at]))
            values[beyond] = np.clip(values[beyond], self.low_[at[beyond]], self.high_[at[beyond]])
        values /= self.scale_[at]
        return normalize(prepared, copy=False) if self.unit_rows_ else prepared

    def outside(self, X: Any) -> Any:
        lower, upper = self.bounds(FAR)
        beyond = (X.data < lower[X.indices]) | (X.data > upper[X.indices])
        # A feature that training never met has no range, and most sparse rows have a few.
        beyond &= (lower < upper)[X.indices]
        return scipy.sparse.csr_matrix((beyond, X.indices, X.indptr), shape=X.shape)

    def _find_caps(self, X: Any) -> None:
        # A column that is three quarters zeros has no bulk for a value to be far from.
        filled = np.flatnonzero(np.bincount(X.indices, minlength=X.shape[1]) > X.shape[0] // 4)
        for at, values in zip(filled, X[:, filled].T.toarray(), strict=True):
            self._cap_if_wild(at, values)
        # Absent entries are zeros, so the range of every column includes 0.
        np.minimum(self.low_, 0, out=self.low_)
        np.maximum(self.high_, 0, out=self.high_)

    def _choose_scales(self) -> None:
        largest = np.maximum(-self.low_, self.high_)
        used = np.count_nonzero(largest)
        like_words = used > WORD_COLUMNS and self.n_entries_ < WORD_DENSITY * used * self.n_rows_
        self.unit_rows_ = bool(self.standardize and like_words)
        if self.unit_rows_:
            # Stretching each column to 1 would blow up the rare words. Shrink the few large ones.
            largest = np.maximum(largest, np.quantile(largest[largest > 0], 0.99))
        self.scale_ = np.where((largest > 0) & self.standardize, largest, 1.0)


class _Summary(NamedTuple):
    """Of the values present in each column; all 0 for a column without any."""

    present: np.ndarray
    low: np.ndarray
    high: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray


def _summarise(values: np.ndarray) -> _Summary:
    low = np.nan_to_num(np.fmin.reduce(values, axis=0, initial=np.nan))
    high = np.nan_to_num(np.fmax.reduce(values, axis=0, initial=np.nan))
    # Working within 0..1 keeps a constant column exact.
    width = np.where(high > low, high - low, 1.0)
    unit = values - low
    unit /= width
    gaps = np.nonzero(np.isnan(unit)) if np.isnan(unit.sum()) else (np.zeros(0, np.intp),) * 2
    count = len(values) - np.bincount(gaps[1], minlength=values.shape[1])
    unit[gaps] = 0
    mean = np.einsum("ij->j", unit) / np.maximum(1, count)
    unit -= mean
    unit[gaps] = 0
    variance = np.einsum("ij,ij->j", unit, unit) / np.maximum(1, count)
    return _Summary(count, low, high, low + width * mean, width * np.sqrt(variance))


def _fits_better(plain: np.ndarray, tamed: np.ndarray, targets: np.ndarray) -> bool:
    """Whether a line through `plain` explains more of the targets than one through `tamed`."""

    def explained(column: np.ndarray) -> float:
        centred = column - column.mean()
        return float(np.sum(np.square(centred @ targets)) / (centred @ centred))

    return explained(plain) > explained(tamed)
