"""Where the training rows are: in one block, or in chunks that are read one at a time."""

import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any, Protocol

import numpy as np

from gramian.data.block import FLOATS, VALUES_PER_CALL, Block, Result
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
        each time. The default fit calls it once.
    n_features : int
        The number of columns in each X.
    n_jobs : int, optional
        Threads that work on a chunk; all cores by default.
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


def is_dask(data: Any) -> bool:
    return "dask" in sys.modules and sys.modules["dask"].is_dask_collection(data)


def needs_slicing(X: Any) -> bool:
    """Whether X is a large or memory-mapped array that it would take a copy to make float."""
    if not isinstance(X, np.ndarray) or X.ndim != 2 or X.dtype in FLOATS or not X.size:
        return False
    return X.dtype.kind in "biuf" and (isinstance(X, np.memmap) or X.size > 4 * VALUES_PER_CALL)


def row_slices(X: Any) -> list[slice]:
    step = max(1, VALUES_PER_CALL // 4 // X.shape[1])
    return [slice(start, start + step) for start in range(0, X.shape[0], step)]
