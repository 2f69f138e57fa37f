"""Rows as the compiled tiles read them: centred, and rounded to the working precision."""

from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from gramian.data.arrays import Rows, dense, sparse_parts
from gramian.kernels.compiled.tiles import (
    DECAY,
    DOT,
    MANHATTAN,
    POWER,
    SQUARED,
    TANH,
    Formula,
    Points,
)
from gramian.runtime.jit import jit
from gramian.runtime.raw import item
from gramian.runtime.threads import in_pieces

_NO_COLUMNS, _NO_STARTS = np.empty(0, np.int32), np.empty(0, np.int64)
_WIDEST_SPARSE = 2048  # a wider panel of sparse rows would be megabytes of zeros
LARGEST_CANCELLATION = 1e5  # of a distance put together from norms, in units of 1 / gamma


def fits_tiles(X: Rows) -> bool:
    return not sp.issparse(X) or X.shape[1] <= _WIDEST_SPARSE


def centre_of(X: Rows) -> np.ndarray:
    """A point among the rows to metric from; 0 in sparse columns, which then stay sparse."""
    if not sp.issparse(X):
        sample = np.sort(X[:: len(X) // 31 + 1], axis=0)  # a median, which no outlier drags off
        return sample[len(sample) // 2] if len(sample) else np.zeros(X.shape[1])
    counts = np.bincount(X.indices, minlength=X.shape[1])
    sums = np.bincount(X.indices, X.data, minlength=X.shape[1])
    return np.where(2 * counts > X.shape[0], sums / np.maximum(counts, 1), 0.0)


def shifted(X: Rows, centre: np.ndarray) -> Rows:
    """`X - centre`, in the same layout."""
    if not sp.issparse(X):
        return X - centre
    if not centre.any():
        return X
    return sp.csr_array(_shift_sparse(*sparse_parts(X), centre, DOT)[:3], shape=X.shape)


@jit
def _shift_sparse(
    values: np.ndarray, columns: np.ndarray, starts: np.ndarray, centre: np.ndarray, metric: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Sorted CSR rows less `centre`, and each one's metric against it."""
    moved, moved_count = np.empty(len(centre) + 1, np.int64), 0
    for column in range(len(centre)):
        moved[moved_count] = column
        moved_count += centre[column] != 0
    moved[moved_count] = len(centre)
    rows = len(starts) - 1
    room = len(values) + rows * moved_count + 1
    new_values, new_columns = np.empty(room), np.empty(room, np.int32)
    new_starts, norms, at = np.zeros(rows + 1, np.int64), np.zeros(rows), 0
    for row in range(rows):
        k, m, end = starts[row], 0, starts[row + 1]
        while k < end or m < moved_count:
            stored = item(columns, k) if k < end else len(centre)
            column = min(stored, item(moved, m))
            value = (item(values, k) if stored == column else 0.0) - item(centre, column)
            k, m = k + (stored == column), m + (item(moved, m) == column)
            new_values[np.uint64(at)], new_columns[np.uint64(at)] = value, column
            norms[row] += abs(value) if metric == MANHATTAN else value * value
            at += value != 0
        new_starts[row + 1] = at
    return new_values[:at], new_columns[:at], new_starts, norms


def row_norms(X: Rows, metric: int) -> np.ndarray:
    """Each row's metric against the origin."""
    if sp.issparse(X):
        terms = np.abs(X.data) if metric == MANHATTAN else X.data**2
        return np.bincount(np.arange(X.shape[0]).repeat(np.diff(X.indptr)), terms, X.shape[0])
    return np.abs(X).sum(axis=1) if metric == MANHATTAN else np.einsum("ij,ij->i", X, X)


class CentredData:
    """The origin and layout in which a set of rows, and any rows compared with it, are read."""

    def __init__(self, X: Rows, formula: Formula, *, centred: bool = False) -> None:
        """Distances are always taken from a centre, and products only if `centred`."""
        self.X, self.metric = X, formula.metric
        self.centre = centre_of(X) if centred or self.metric != DOT else np.zeros(X.shape[1])
        self._points: dict[Any, Points] = {}
        self.sparse = sp.issparse(X) and not self.cancels(formula)

    def cancels(self, formula: Formula) -> bool:
        """Whether sparse rows lie so far out that their norms would swamp their distances."""
        if self.metric == DOT or not sp.issparse(self.X):
            return False
        return bool(formula.gamma * self.norms.max(initial=0) > LARGEST_CANCELLATION)

    def read(self, X: Rows, dtype: Any) -> Points:
        """Place any rows in this frame."""
        features = X.shape[1]
        if not self.sparse:
            values = np.empty(X.shape, dtype)

            def shift(part: slice) -> None:
                rows = X if part.stop - part.start == len(values) else X[part]
                np.subtract(dense(rows), self.centre, out=values[part], casting="same_kind")

            with np.errstate(over="ignore"):  # `norms` then rules float32 out
                in_pieces(shift, *X.shape)
            return Points(values.ravel(), _NO_COLUMNS, _NO_STARTS, np.empty(0, dtype), features)
        values, columns, starts, norms = self._shifted if X is self.X else self._shift(X)
        norms = norms[: 0 if self.metric == DOT else None]
        return Points(values.astype(dtype), columns, starts, norms.astype(dtype), features)

    def _shift(self, X: Rows) -> tuple[np.ndarray, ...]:
        return _shift_sparse(*sparse_parts(X), self.centre, self.metric)

    @cached_property
    def _shifted(self) -> tuple[np.ndarray, ...]:
        return self._shift(self.X)

    def points(self, dtype: Any) -> Points:
        """The frame's own rows."""
        if dtype not in self._points:
            self._points[dtype] = self.read(self.X, dtype)
        return self._points[dtype]

    @cached_property
    def cost(self) -> float:
        """Multiply-adds for one metric. A sparse one waits for its load, so counts double."""
        return 2 * self.X.nnz / self.X.shape[0] if self.sparse else self.X.shape[1]

    @cached_property
    def norms(self) -> np.ndarray:
        """Each row's metric against the centre, to float32 accuracy where it is a distance."""
        if sp.issparse(self.X):
            return self._shifted[3]
        if self.metric == DOT:
            return row_norms(
                self.points(np.float64).values.reshape(self.X.shape)
                if self.centre.any()
                else self.X,
                DOT,
            )
        rounded = self.points(np.float32).values.reshape(self.X.shape)
        norms = row_norms(rounded, self.metric).astype(np.float64)
        return norms if np.isfinite(norms).all() else row_norms(self.X - self.centre, self.metric)

    def rounding(self, formula: Formula) -> np.ndarray:
        """The typical error of the kernel values in each row, in units of the machine epsilon.

        It covers rounding the rows, summing the metric and applying the shape.
        """
        summing = 0.5 + 0.1 * np.sqrt(self.cost)
        reach = formula.gamma * self.norms
        if formula.profile == DECAY:
            if self.sparse:
                return 0.5 + summing * reach
            return 0.5 * summing + 0.25 * (np.sqrt(reach) if self.metric == SQUARED else reach)
        products = np.sqrt(reach * reach.max(initial=0)) + abs(formula.coef0)
        if formula.profile == POWER:
            return summing * max(formula.degree, 1) * products**formula.degree
        return summing * (np.minimum(products, 1) + 1 if formula.profile == TANH else products)
