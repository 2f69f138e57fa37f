"""Where the training rows are: in one block, or in chunks that are read one at a time."""

import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, Protocol

import numpy as np
from sklearn.utils import check_consistent_length

from gramian.data.arrays import slices
from gramian.data.block import FLOATS, VALUES_PER_CALL, Block, Result
from gramian.data.weights import checked_weights
from gramian.runtime.errors import InputError


class Blocks(Protocol):
    """Training rows, wherever they are. One `reduce` is one pass over them."""

    def reduce(
        self, task: Callable[[Block], Result], combine: Callable[[Result, Result], Result]
    ) -> Result:
        """Run `task` on every block, and combine the results in order."""


@dataclass
class Chunks:
    """Training rows that are read one chunk at a time: `GDRegressor().fit(Chunks(read, n))`.

    Parameters
    ----------
    read : callable
        Starts a pass: returns an iterable of `(X, y)` or `(X, y, sample_weight)`, the same
        each time. Least squares calls it once, and other fits once for each step.
    n_features : int
        The number of columns in each X.
    n_jobs : int, optional
        Threads that work on a chunk; all cores by default.

    Examples
    --------
    >>> from gramian import GDRegressor
    >>> from gramian.descent import Chunks
    >>> def read():
    ...     yield [[0.0], [1.0]], [1.0, 3.0]
    ...     yield [[2.0], [3.0]], [5.0, 7.0]
    >>> GDRegressor().fit(Chunks(read, n_features=1)).coef_.round(6)
    array([2.])
    """

    read: Callable[[], Iterable[tuple[Any, ...]]]
    n_features: int
    n_jobs: int | None = None

    def reduce(
        self, task: Callable[[Block], Result], combine: Callable[[Result, Result], Result]
    ) -> Result:
        return reduce(combine, map(task, self.blocks()))

    def blocks(self) -> Iterator[Block]:
        number = -1
        for number, (X, y, *weights) in enumerate(self.read()):
            block = Block.checked(X, y, weights[0] if weights else None, self.n_jobs, number)
            if block.X.shape[1] != self.n_features:
                raise InputError(
                    f"Chunk {number} has {block.X.shape[1]} columns, not {self.n_features}."
                )
            yield block
        if number < 0:
            raise InputError("There are no chunks. `read` must start afresh on every call.")


@dataclass
class MappedBlocks:
    """Blocks that pass through `function` as they are read, on whichever machine reads them."""

    blocks: Blocks
    function: Callable[[Block], Block]

    def reduce(
        self, task: Callable[[Block], Result], combine: Callable[[Result, Result], Result]
    ) -> Result:
        return self.blocks.reduce(partial(_after, self.function, task), combine)


def _after(
    function: Callable[[Block], Block], task: Callable[[Block], Result], block: Block
) -> Result:
    return task(function(block))


def mapped(blocks: Blocks, function: Callable[[Block], Block]) -> Blocks:
    """Apply `function` to a block in memory now, or to each chunk whenever it is read."""
    return function(blocks) if isinstance(blocks, Block) else MappedBlocks(blocks, function)


def as_blocks(X: Any, y: Any, weights: Any, n_jobs: int | None) -> Blocks:
    """Training rows from an array, sparse matrix, data frame, Dask collection or `Chunks`."""
    if isinstance(X, Chunks):
        if y is not None or weights is not None:
            raise InputError("Chunks carry their own y and sample_weight; pass neither.")
        return X
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    if is_dask(X):
        from gramian.data.dask_blocks import DaskBlocks

        return DaskBlocks.of(X, y, weights)
    if needs_slicing(X):
        columns = [X, np.asarray(y)]
        if weights is not None:
            columns.append(checked_weights(weights, len(X), whole=False))
        check_consistent_length(*columns)
        return Chunks(
            lambda: (tuple(column[rows] for column in columns) for rows in row_slices(X)),
            X.shape[1],
            n_jobs,
        )
    return Block.checked(X, y, weights, n_jobs)


def is_dask(data: Any) -> bool:
    return "dask" in sys.modules and sys.modules["dask"].is_dask_collection(data)


def needs_slicing(X: Any) -> bool:
    """Whether X is a large or memory-mapped array that it would take a copy to make float."""
    if not isinstance(X, np.ndarray) or X.ndim != 2 or X.dtype in FLOATS or not X.size:
        return False
    return X.dtype.kind in "biuf" and (isinstance(X, np.memmap) or X.size > 4 * VALUES_PER_CALL)


def row_slices(X: Any) -> list[slice]:
    """Runs of rows whose dense float64 copies are small."""
    return slices(X.shape[0], max(1, VALUES_PER_CALL // 4 // X.shape[1]))
