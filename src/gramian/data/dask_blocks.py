"""Dask arrays and data frames as training rows. Only Dask input imports this module."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import dask
import dask.array as da
import numpy as np

from gramian.data.block import Block, Result
from gramian.runtime.errors import InputError

_FAN_IN = 8


@dataclass
class DaskBlocks:
    """Each pass is one Dask computation, on whichever scheduler the user has set up."""

    blocks: list[Any]

    @classmethod
    def of(cls, X: Any, y: Any, weights: Any) -> "DaskBlocks":
        X = _matrix(X)
        pieces = X.to_delayed().ravel()
        uniform = weights is None or np.isscalar(weights)
        weights = [weights] * len(pieces) if uniform else _beside(X, weights)
        # Dask already runs a task on every core, so each takes one thread.
        return cls(
            [
                dask.delayed(Block.checked)(*parts, 1, number)
                for number, parts in enumerate(zip(pieces, _beside(X, y), weights, strict=True))
            ]
        )

    def reduce(
        self, task: Callable[[Block], Result], combine: Callable[[Result, Result], Result]
    ) -> Result:
        shared = dask.delayed(task, traverse=False)
        level = [dask.delayed(_apply)(shared, block) for block in self.blocks]
        while len(level) > 1:
            groups = [level[start : start + _FAN_IN] for start in range(0, len(level), _FAN_IN)]
            level = [dask.delayed(reduce)(combine, group) for group in groups]
        return level[0].compute()


def predict_lazily(predict: Callable[[Any], np.ndarray], X: Any) -> Any:
    """A Dask array of `predict(chunk)`, with the chunks of X. It may have a row of outputs."""
    X = _matrix(X)
    sample = predict(np.zeros((1, X.shape[1])))
    if sample.ndim == 1:
        return X.map_blocks(predict, drop_axis=1, meta=sample[:0])
    return X.map_blocks(predict, chunks=(X.chunks[0], sample.shape[1:]), meta=sample[:0])


def _apply(task: Callable[[Block], Result], block: Block) -> Result:
    return task(block)


def _array(data: Any, dtype: Any) -> Any:
    # A frame's lengths stay unknown: to count them would be a pass of its own.
    if isinstance(data, da.Array):
        return data
    return data.astype(dtype).to_dask_array()


def _matrix(X: Any) -> Any:
    X = _array(X, np.float64)
    if X.ndim != 2:
        raise InputError(f"X must have rows and columns, but it has {X.ndim} dimensions.")
    return X.rechunk({1: -1}) if X.numblocks[1] > 1 else X


def _beside(X: Any, column: Any) -> Any:
    """Cut a column into the same chunks as the rows of X."""
    if not dask.is_dask_collection(column):
        column = np.asarray(column)
        column = da.from_array(column, chunks=-1)
    elif not isinstance(column, da.Array):  # a series of text or categories, or of numbers
        own = column._meta.to_numpy().dtype
        column = _array(column, own if own.kind in "biuf" else object)
    if column.shape[1:] not in ((), (1,)):
        raise InputError(f"y and sample_weight must be single columns, not {column.shape}.")
    unknown = np.isnan([X.shape[0], column.shape[0]])
    if not (unknown.all() and X.numblocks[0] == column.numblocks[0]):
        X, column = (
            array.copy().compute_chunk_sizes() if count else array
            for array, count in zip((X, column), unknown, strict=True)
        )
        if len(X) != len(column):
            raise InputError(f"X has {len(X)} rows, but y or sample_weight has {len(column)}.")
        column = column.rechunk({0: X.chunks[0]})
    return column.to_delayed().ravel()
