"""Rows in this process's memory, and how they are handed to compiled loops and to threads."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from scipy import sparse
from sklearn.utils import check_array, check_consistent_length, column_or_1d

from gramian.data.access import gather
from gramian.runtime.raw import read_only
from gramian.runtime.threads import checkpoint, parallel_map, thread_count
from gramian.runtime.weights import checked_weights

Result = TypeVar("Result")
Piece = tuple[Any, np.ndarray, np.ndarray]  # some rows' (X, y, weights), for compiled code

FLOATS = (np.float64, np.float32)
VALUES_PER_CALL = 1 << 22  # a few milliseconds of compiled work, so that Ctrl-C is prompt
_VALUES_PER_THREAD = 1 << 18
_VALUES_PER_TILE = 1 << 18


@dataclass
class Block:
    """Checked rows. `weights` is empty where all are 1, and `number` counts a pass's blocks."""

    X: Any
    y: np.ndarray
    weights: np.ndarray
    n_jobs: int | None
    number: int

    @classmethod
    def checked(cls, X: Any, y: Any, weights: Any, n_jobs: int | None, number: int = 0) -> "Block":
        """Check everything but that X is finite, which its sums show at no cost."""
        X, y = as_matrix(X), _as_target(y)
        if len(y) != X.shape[0]:
            check_consistent_length(X, y)
        if isinstance(X, np.ndarray) and X.size <= _VALUES_PER_TILE:
            X = np.ascontiguousarray(X)
        weights = np.empty(0) if weights is None else checked_weights(weights, len(y), whole=False)
        return cls(X, read_only(y), read_only(weights), n_jobs, number)

    @cached_property
    def is_sparse(self) -> bool:
        return sparse.issparse(self.X)

    @property
    def is_strided(self) -> bool:
        """Whether X is dense but not row-major, so that its rows are gathered a tile at a time."""
        return not (self.is_sparse or self.X.flags.c_contiguous)

    @cached_property
    def weight(self) -> float:
        return float(self.weights.sum() if len(self.weights) else len(self.y))

    @cached_property
    def full_columns(self) -> np.ndarray:
        """Which columns of a sparse X every row stores."""
        return np.bincount(self.X.indices, minlength=self.X.shape[1]) == len(self.y)

    @property
    def rows_per_call(self) -> int:
        values = _VALUES_PER_TILE if self.is_strided else VALUES_PER_CALL
        return max(1, values * len(self.y) // max(self.X.size, len(self.y)))

    def spaced_rows(self, count: int) -> np.ndarray:
        """Up to `count` rows that have weight, from the first to the last."""
        counted = np.flatnonzero(self.weights) if len(self.weights) else range(len(self.y))
        return np.asarray(counted[:: max(1, -(-len(counted) // count))], np.intp)

    def pieces(self, start: int, stop: int, step: int) -> Iterator[Piece]:
        """These rows in order, at most `step` at a time. A piece lasts until the next is made."""
        if self.is_strided:
            step = min(step, self.rows_per_call)
            tile = np.empty((step, self.X.shape[1]))
        for first in range(start, stop, step):
            checkpoint()
            last = min(first + step, stop)
            if self.is_strided:
                X = self._gathered(np.arange(first, last), tile)
            else:
                X = self._view(first, last)
            yield X, self.y[first:last], self.weights[first:last]

    def visit(
        self, order: np.ndarray, weights: np.ndarray, step: int
    ) -> Iterator[tuple[Piece, np.ndarray]]:
        """The rows of `order`, `step` at a time: a piece that holds them, and where in it."""
        if self.is_strided:
            tile = np.empty((step, self.X.shape[1]))
        for first in range(0, len(order), step):
            checkpoint()
            rows = order[first : first + step]
            if self.is_strided:
                own = read_only(weights[rows] if len(weights) else weights)
                X = self._gathered(rows, tile)
                yield (X, read_only(self.y[rows]), own), np.arange(len(rows))
            else:
                yield (self._view(0, len(self.y)), self.y, read_only(weights)), rows

    def spread(self, task: Callable[[Iterator[Piece]], Any], step: int | None = None) -> Any:
        """Add up `task(pieces)` over threads that share out the rows."""
        m, size = len(self.y), step or self.rows_per_call
        parts = min(self.X.size // _VALUES_PER_THREAD, m)
        threads = min(thread_count(self.n_jobs), parts) if parts > 1 else 1

        def share(part: int) -> Any:
            return task(self.pieces(m * part // threads, m * (part + 1) // threads, size))

        results = parallel_map(share, range(threads), threads)
        return sum(results[1:], results[0])

    def reduce(
        self, task: Callable[["Block"], Result], combine: Callable[[Result, Result], Result]
    ) -> Result:
        return task(self)

    def _view(self, start: int, stop: int) -> Any:
        X = self.X
        if self.is_sparse:
            return tuple(map(read_only, (X.data, X.indices, X.indptr[start : stop + 1])))
        return read_only(X[start:stop])

    def _gathered(self, rows: np.ndarray, tile: np.ndarray) -> np.ndarray:
        gather(read_only(self.X), rows, tile)
        return read_only(tile[: len(rows)])


def as_matrix(X: Any) -> Any:
    """X as a float array or canonical CSR matrix, copied only if it is neither."""
    if type(X) is np.ndarray and X.ndim == 2 and X.dtype in FLOATS and X.shape[1]:
        return X
    X = check_array(
        X, accept_sparse="csr", dtype=FLOATS, ensure_all_finite=False, ensure_min_samples=0,
        input_name="X",
    )  # fmt: skip
    if sparse.issparse(X) and not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def _as_target(y: Any) -> np.ndarray:
    if not (type(y) is np.ndarray and y.ndim == 1 and y.dtype == np.float64):
        y = check_array(y, ensure_2d=False, dtype=np.float64, ensure_min_samples=0, input_name="y")
        y = column_or_1d(y, warn=True)
    return np.ascontiguousarray(y)
