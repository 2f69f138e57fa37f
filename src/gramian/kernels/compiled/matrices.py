"""Float64 matrices of a standard kernel, for any two sets of rows."""

import numpy as np
import scipy.sparse as sp
from sklearn.metrics.pairwise import manhattan_distances

from gramian.data.arrays import CsrParts, Rows, compressed, slices, sparse_parts
from gramian.kernels.compiled import tiles
from gramian.kernels.compiled.centred import (
    LARGEST_CANCELLATION,
    CentredData,
    fits_tiles,
    row_norms,
    scaled_norms,
)
from gramian.kernels.compiled.formula import (
    DOT,
    EUCLIDEAN,
    IDENTITY,
    MANHATTAN,
    SQUARED,
    Formula,
    apply_profile,
)
from gramian.runtime.jit import jit
from gramian.runtime.lanes import padded
from gramian.runtime.raw import item

_MOST_FAR_COLUMNS = 256  # they are made dense, so their number is bounded
# A squared distance above this share of the rows' squared norms keeps 12 digits in float64.
_CANCELLED = 1e-4
_PAIRS_AT_ONCE = 4096


def kernel_values(formula: Formula, metric_values: np.ndarray) -> np.ndarray:
    """The formula's profile of these distances or dot products, in their shape and precision."""
    size = metric_values.size
    values = np.zeros(padded(size, metric_values.dtype), metric_values.dtype)
    values[:size] = metric_values.ravel()
    apply_profile(formula, values, len(values))
    return values[:size].reshape(metric_values.shape)


def diagonal(formula: Formula, X: Rows) -> np.ndarray:
    """Each row's kernel value against itself."""
    if formula.metric != DOT:
        return np.ones(X.shape[0])
    return kernel_values(formula, row_norms(X, DOT))


def matrix(formula: Formula, A: Rows, B: Rows) -> np.ndarray:
    """K(A, B), on the calling thread."""
    if not fits_tiles(B):
        return WideRows(B, formula).against(A)
    data = CentredData(B, formula)
    panels = tiles.pack(data.points(np.float64), np.arange(B.shape[0]))
    out = np.empty((A.shape[0], padded(B.shape[0], np.float64)))
    points = data.read(A, np.float64)
    tiles.fill(points, formula, np.arange(len(out)), panels, out.ravel(), out.shape[1])
    return out[:, : B.shape[0]]


class WideRows:
    """Kernel values against very wide sparse rows `B`, such as text.

    Two such rows share few columns, and a sparse product visits only those. Squared distances
    then come from norms and dot products, except in the `far_columns`, where that would cancel.
    """

    def __init__(self, B: sp.csr_array, formula: Formula) -> None:
        self.B = B
        self.formula = formula
        from_norms = formula.metric in (SQUARED, EUCLIDEAN)
        self._far = far_columns(B, formula) if from_norms else np.empty(0, np.int64)
        self._near = _without(B, self._far)
        self._transposed = sparse_parts(self._near.T.tocsr())
        self._norms = row_norms(self._near, SQUARED)

    def against(self, A: Rows) -> np.ndarray:
        """K(A, B)."""
        return kernel_values(self.formula, self._metric_values(compressed(A)))

    def _metric_values(self, A: sp.csr_array) -> np.ndarray:
        metric = self.formula.metric
        if metric == MANHATTAN:
            return manhattan_distances(_with_int32_indices(A), _with_int32_indices(self.B))
        near = _without(A, self._far)
        values = np.zeros((A.shape[0], self.B.shape[0]))
        _add_products(sparse_parts(near), self._transposed, values)
        if metric == DOT:
            return values
        norms = row_norms(near, SQUARED)[:, None]
        values *= -2
        values += norms
        values += self._norms
        np.maximum(values, 0, out=values)
        if metric == EUCLIDEAN:  # the square root would magnify the error of close pairs
            rows, columns = np.nonzero(values < _CANCELLED * 2 * norms)
            for some in slices(len(rows), _PAIRS_AT_ONCE):
                differences = near[rows[some]] - self._near[columns[some]]
                values[rows[some], columns[some]] = row_norms(differences, SQUARED)
        if len(self._far):
            far_parts = (side[:, self._far].toarray() for side in (A, self.B))
            values += matrix(Formula(SQUARED, IDENTITY), *far_parts)
        return np.sqrt(values, out=values) if metric == EUCLIDEAN else values


@jit
def _add_products(left: CsrParts, right: CsrParts, out: np.ndarray) -> None:
    """Add the product of two CSR matrices to `out`. SciPy would first build a sparse result."""
    for row in range(len(out)):
        for k in range(left.starts[row], left.starts[row + 1]):
            value = item(left.values, k)
            shared = item(left.columns, k)
            for j in range(item(right.starts, shared), item(right.starts, shared + 1)):
                column = np.uint64(item(right.columns, j))
                out[np.uint64(row), column] += value * item(right.values, j)


def far_columns(X: sp.csr_array, formula: Formula) -> np.ndarray:
    """The columns with values so large that a distance put together from norms would cancel."""
    far = np.flatnonzero(scaled_norms(formula, X.data**2) > LARGEST_CANCELLATION)
    by_size = X.indices[far[np.argsort(-np.abs(X.data[far]))]]
    return by_size[np.sort(np.unique(by_size, return_index=True)[1])[:_MOST_FAR_COLUMNS]]


def _without(X: sp.csr_array, columns: np.ndarray) -> sp.csr_array:
    if not len(columns):
        return X
    data = np.where(np.isin(X.indices, columns), 0, X.data)
    return sp.csr_array((data, X.indices, X.indptr), shape=X.shape)


def _with_int32_indices(X: sp.csr_array) -> sp.csr_array:
    """scikit-learn's sparse Manhattan distance takes 32-bit indices only."""
    return sp.csr_array((X.data.copy(), *sp.safely_cast_index_arrays(X, np.int32)), shape=X.shape)
