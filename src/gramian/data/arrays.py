"""The one form that rows take inside the package."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.utils import _safe_indexing

from gramian.runtime.jit import jit
from gramian.runtime.raw import item, read_only

# A C-ordered float64 array, a CSR array, or the items that a user's own kernel compares.
Rows = Any

_SPARSE_BELOW = 0.2  # share of non-zero values; above it, dense SIMD loops beat skipping zeros
_SAMPLED_ROWS = 128  # enough to estimate that share


class CsrParts(NamedTuple):
    """The arrays of a CSR matrix: SciPy's `data`, `indices` and `indptr`."""

    values: np.ndarray
    columns: np.ndarray
    starts: np.ndarray


def canonical(X: Any) -> Rows:
    """Give numeric rows the layout that suits their content, whatever container they came in.

    The result may share memory with `X`, which is never changed.
    """
    if sp.issparse(X):
        X = compressed(X)
        return X if X.nnz < _SPARSE_BELOW * X.shape[0] * X.shape[1] else X.toarray()
    X = np.ascontiguousarray(X, np.float64)
    sample = X[:: len(X) // _SAMPLED_ROWS + 1]
    return compressed(X) if np.count_nonzero(sample) < _SPARSE_BELOW * sample.size else X


def compressed(X: Rows) -> sp.csr_array:
    """`X` as a CSR array that stores each non-zero value once, in order."""
    if not sp.issparse(X):
        return sp.csr_array(_compress(read_only(np.ascontiguousarray(X))), shape=X.shape)
    if type(X) is not sp.csr_array or X.dtype != np.float64:
        X = sp.csr_array(X, dtype=np.float64)
    if not X.has_canonical_format or not X.data.all():
        X = X.copy()
        X.sum_duplicates()
        X.eliminate_zeros()
    return X


def sparse_parts(X: Rows) -> CsrParts:
    """The values, columns and row starts of `compressed(X)`, read-only and with 64-bit indices."""
    if not sp.issparse(X):  # several times faster than SciPy's conversion
        return CsrParts(*map(read_only, _compress(read_only(np.ascontiguousarray(X)))))
    if not (X.format == "csr" and X.dtype == np.float64 and X.has_canonical_format):
        X = compressed(X)
    indices = (part.astype(np.int64, copy=False) for part in (X.indices, X.indptr))
    return CsrParts(*map(read_only, (np.ascontiguousarray(X.data), *indices)))


def dense(X: Any) -> np.ndarray:
    """`X` as an array if it is sparse, and otherwise as it is."""
    return X.toarray() if sp.issparse(X) else X


def count(X: Rows) -> int:
    """The number of rows or items."""
    return X.shape[0] if hasattr(X, "shape") else len(X)


def take(X: Rows, rows: np.ndarray | slice) -> Rows:
    """Some of the rows, in the same kind of container."""
    if isinstance(X, np.ndarray) or sp.issparse(X):
        return X[rows]
    return _safe_indexing(X, rows)


def slices(length: int, step: int) -> list[slice]:
    """Cut `range(length)` into runs of `step`."""
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


@jit
def _compress(X: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    n, features = X.shape
    starts = np.empty(n + 1, np.int64)
    starts[0] = 0
    for row in range(n):
        found = 0
        for k in range(features):
            found += item(X, row * features + k) != 0
        starts[row + 1] = starts[row] + found
    values, columns = np.empty(starts[n] + 1, np.float64), np.empty(starts[n] + 1, np.int64)
    for row in range(n):
        at = np.uint64(starts[row])
        for k in range(features):  # without a branch: a zero is written, then overwritten
            values[at], columns[at] = item(X, row * features + k), k
            at += np.uint64(item(X, row * features + k) != 0)
    return values[:-1], columns[:-1], starts
