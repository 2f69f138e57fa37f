"""Few dense rows with many columns, restated in a basis of the space that the rows span.

Under an L2 penalty the coefficients lie in that space, and an orthonormal basis keeps their norm.
The problem is then the same, with at most as many columns as rows.
"""

from dataclasses import replace

import numpy as np

from gramian.data.arrays import slices
from gramian.data.block import VALUES_PER_CALL, Block
from gramian.runtime.errors import InputError
from gramian.runtime.threads import checkpoint

Array = np.ndarray

_MAX_ROWS = 1000  # the eigenvectors of their Gram matrix take about a fifth of a second
_NEGLIGIBLE = 1e-14  # against the largest eigenvalue: rounding error


def has_small_row_space(block: Block) -> bool:
    return not block.is_sparse and len(block.y) <= min(_MAX_ROWS, block.n_features // 2)


class RowSpace:
    """`block` holds the rows' coordinates. Coefficients have the intercept last, in both bases."""

    def __init__(self, block: Block) -> None:
        self._X = block.X
        self._parts = slices(block.n_features, 1 + VALUES_PER_CALL // 4 // len(block.y))
        gram = np.zeros((len(block.y), len(block.y)))
        for part in self._parts:
            checkpoint()
            columns = self._X[:, part].astype(np.float64, copy=False)
            with np.errstate(all="ignore"):
                gram += columns @ columns.T
        if not np.isfinite(gram).all():
            block.require_finite()
            raise InputError("The values of X are too large for float64.")
        values, vectors = np.linalg.eigh(gram)
        kept = values >= _NEGLIGIBLE * values[-1]
        lengths = np.sqrt(values[kept])
        self._mixes = vectors[:, kept] / np.where(lengths, lengths, 1)  # basis = X.T @ mixes
        self.block = replace(block, X=np.ascontiguousarray(vectors[:, kept] * lengths))

    def project(self, coef: Array) -> Array:
        predictions = sum(coef[:, part] @ self._X[:, part].T for part in self._parts)
        return np.column_stack([predictions @ self._mixes, coef[:, -1]])

    def expand(self, coef: Array) -> Array:
        by_row = coef[:, :-1] @ self._mixes.T
        return np.column_stack([*(by_row @ self._X[:, part] for part in self._parts), coef[:, -1]])
