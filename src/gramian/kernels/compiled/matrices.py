"""Float64 matrices of a built-in kernel, for any two sets of rows."""

import numpy as np
import scipy.sparse as sp
from sklearn.metrics.pairwise import manhattan_distances

from gramian.data.arrays import Rows, compressed, sparse_parts
from gramian.kernels.compiled import tiles
from gramian.kernels.compiled.centred import (
    LARGEST_CANCELLATION,
    CentredData,
    fits_tiles,
    row_norms,
)
from gramian.kernels.compiled.tiles import DOT, IDENTITY, MANHATTAN, SQUARED, Formula
from gramian.runtime.jit import jit
from gramian.runtime.lanes import padded
from gramian.runtime.raw import item

_MOST_FAR_COLUMNS = 256


def shaped(formula: Formula, metrics: np.ndarray) -> np.ndarray:
    """The kernel values that belong to these metrics."""
    values = np.zeros(padded(metrics.size, np.float64))
    values[: metrics.size] = metrics.ravel()
    tiles.apply_profile(formula, values, len(values))
    return values[: metrics.size].reshape(metrics.shape)


def diagonal(formula: Formula, X: Rows) -> np.ndarray:
    if formula.metric != DOT:
        return np.ones(X.shape[0])
    return shaped(formula, row_norms(X, DOT))


def matrix(formula: Formula, A: Rows, B: Rows) -> np.ndarray:
    if not fits_tiles(B):
        return WideRows(B, formula).against(A)
    frame = CentredData(B, formula)
    panels = tiles.pack(frame.points(np.float64), np.arange(B.shape[0]))
    out = np.empty((A.shape[0], padded(B.shape[0], np.float64)))
    points = frame.read(A, np.float64)
    tiles.fill(points, formula, np.arange(len(out)), panels, out.ravel(), out.shape[1])
    return out[:, : B.shape[0]]


class WideRows:
    """Very wide sparse rows, such as text, meet in few columns: a sparse product finds those."""

    def __init__(self, B: sp.csr_array, formula: Formula) -> None:
        self.B, self.formula = B, formula
        self.far = far_columns(B, formula) if formula.metric == SQUARED else np.empty(0, np.int64)
        near = _without(B, self.far)
        self._transposed_parts, self.norms = sparse_parts(near.T.tocsr()), row_norms(near, SQUARED)

    def against(self, A: Rows) -> np.ndarray:
        """The kernel's values, with a line for each row of `A`."""
        return shaped(self.formula, self._measures(compressed(A)))

    def _measures(self, A: sp.csr_array) -> np.ndarray:
        if self.formula.metric == MANHATTAN:
            return manhattan_distances(_narrow(A), _narrow(self.B))
        near = _without(A, self.far)
        metrics = np.zeros((A.shape[0], self.B.shape[0]))
        _add_products(*sparse_parts(near), *self._transposed_parts, metrics)
        if self.formula.metric == DOT:
            return metrics
        metrics *= -2
        metrics += row_norms(near, SQUARED)[:, None]
        metrics += self.norms
        np.maximum(metrics, 0, out=metrics)
        if len(self.far):
            far_parts = (rows[:, self.far].toarray() for rows in (A, self.B))
            metrics += matrix(Formula(SQUARED, IDENTITY), *far_parts)
        return metrics


@jit
def _add_products(
    values: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    other_values: np.ndarray,
    other_columns: np.ndarray,
    other_starts: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add the product of two CSR matrices. SciPy would first build a sparse result."""
    for row in range(len(out)):
        for k in range(starts[row], starts[row + 1]):
            value, shared = item(values, k), item(columns, k)
            for j in range(item(other_starts, shared), item(other_starts, shared + 1)):
                out[np.uint64(row), np.uint64(item(other_columns, j))] += value * item(
                    other_values, j
                )


def far_columns(X: sp.csr_array, formula: Formula) -> np.ndarray:
    """The columns with values so large that a distance put together from norms would cancel."""
    far = np.flatnonzero(formula.gamma * X.data**2 > LARGEST_CANCELLATION)
    by_size = X.indices[far[np.argsort(-np.abs(X.data[far]))]]
    return by_size[np.sort(np.unique(by_size, return_index=True)[1])[:_MOST_FAR_COLUMNS]]


def _without(X: sp.csr_array, columns: np.ndarray) -> sp.csr_array:
    if not len(columns):
        return X
    data = np.where(np.isin(X.indices, columns), 0, X.data)
    return sp.csr_array((data, X.indices, X.indptr), shape=X.shape)


def _narrow(X: sp.csr_array) -> sp.csr_array:
    """scikit-learn's sparse Manhattan distance takes 32-bit indices only."""
    return sp.csr_array((X.data.copy(), *sp.safely_cast_index_arrays(X, np.int32)), shape=X.shape)
