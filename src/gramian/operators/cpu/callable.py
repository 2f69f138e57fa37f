"""Operators that call a kernel from Python: products of kernels, text, the user's own."""

import copy
import threading
from collections.abc import Callable
from contextlib import nullcontext
from functools import cached_property

import numpy as np

from gramian.data.arrays import Rows, count, slices, take
from gramian.kernels import Kernel
from gramian.kernels.compiled.matrices import WideRows
from gramian.kernels.standard import StandardKernel
from gramian.operators.base import (
    CoefGroup,
    Filler,
    Operator,
    Predictor,
    fill_view,
    float64_rounding,
)
from gramian.operators.layouts import Layouts
from gramian.runtime.lanes import padded
from gramian.runtime.threads import checkpoint, parallel_map

_COST = 500  # multiply-adds a value, roughly, with the passes that NumPy makes over a tile
_TILE_ROWS = 256
_TILE_COLUMNS = 512  # our own tiles should stay in cache
_USER_TILE_COLUMNS = 4096  # a user's function may take long over each call
_PREDICTED_VALUES = 1 << 19  # at a time: 4 MB
_FLOAT32_RANGE = 1e-20, 1e20  # of the diagonal, leaving room for smaller values and for sums


class CallableOperator(Operator):
    """Calls the kernel a tile at a time. A user's function is never called from two threads."""

    dtype = np.float64
    cost = _COST

    def __init__(self, kernel: Kernel, layouts: Layouts) -> None:
        self.kernel = kernel
        self.layouts = layouts
        self.A = layouts.X
        self.shape = count(self.A), count(self.A)
        self.thread_safe = kernel.built_in
        self._tile_columns = _TILE_COLUMNS if self.thread_safe else _USER_TILE_COLUMNS
        self._turn = nullcontext() if self.thread_safe else threading.Lock()

    def with_rows(self, A: Rows) -> Operator:
        operator = copy.copy(self)
        operator.A = self.layouts.transform(A)
        operator.shape = count(A), self.shape[1]
        operator.symmetric = False
        return operator

    def fill(self, rows: np.ndarray, columns: np.ndarray, out: np.ndarray, stride: int) -> None:
        values = fill_view(out, len(rows), len(columns), stride)
        if rows is columns and self.symmetric:
            self._copy_symmetric(rows, values, 1)
        else:
            self.copy_block(rows, columns, values, 1)

    def float32_matrix(self, threads: int) -> np.ndarray:
        """All of K(B, B) in single precision, with rows padded to whole lanes."""
        size = self.shape[1]
        matrix = np.zeros((size, padded(size, np.float32)), np.float32)
        self._copy_symmetric(np.arange(size), matrix[:, :size], threads)
        return matrix

    def _copy_symmetric(self, rows: np.ndarray, out: np.ndarray, threads: int) -> None:
        """`copy_block` of K[rows, rows], computing each pair once."""

        def work(strip: slice) -> None:
            self.copy_block(rows[strip], rows[strip.start :], out[strip, strip.start :], 1)
            out[strip.stop :, strip] = out[strip, strip.stop :].T

        parallel_map(work, slices(len(rows), _TILE_ROWS), self._threads(threads))

    def copy_block(
        self, rows: np.ndarray, columns: np.ndarray, out: np.ndarray, threads: int
    ) -> None:
        """Write K[rows, columns] to the 2-D `out`, in whatever precision that has."""

        def work(place: tuple[slice, slice]) -> None:
            down, across = place
            out[down, across] = self._tile(rows[down], columns[across])

        places = [
            (down, across)
            for down in slices(len(rows), _TILE_ROWS)
            for across in slices(len(columns), self._tile_columns)
        ]
        parallel_map(work, places, self._threads(threads))

    def multiply(
        self, targets: np.ndarray, sources: np.ndarray, coef: np.ndarray, threads: int
    ) -> np.ndarray:
        out = np.zeros((len(targets), len(coef)))

        def work(down: slice) -> None:
            for across in slices(len(sources), self._tile_columns):
                tile = self._tile(targets[down], sources[across])
                # Not BLAS, whose sums depend on its number of threads.
                out[down] += np.einsum("ts,rs->tr", tile, coef[:, across])

        parallel_map(work, slices(len(targets), _TILE_ROWS), self._threads(threads))
        return out

    def predictor(self, groups: list[CoefGroup], width: int) -> Predictor:
        against_all = self._against_all()
        step = max(1, _PREDICTED_VALUES // self.shape[1])

        def add(A: Rows, out: np.ndarray, threads: int) -> None:
            def work(some: slice) -> None:
                block = against_all(
                    self.layouts.transform(A if len(out) <= step else take(A, some))
                )
                for members, coef, outputs in groups:
                    out[some, outputs] += block[:, members] @ coef.T

            parallel_map(work, slices(len(out), step), self._threads(threads))

        return add

    def filler(self) -> Filler:
        against_all = self._against_all()

        def fill(A: Rows, out: np.ndarray) -> None:
            with self._turn:
                values = against_all(self.layouts.transform(A))
            fill_view(out.ravel(), len(out), self.shape[1], out.shape[1])[:] = values

        return fill

    @cached_property
    def diagonal(self) -> np.ndarray:
        with self._turn:
            return self.kernel.diagonal(self.layouts.X)

    @cached_property
    def rounding(self) -> np.ndarray:
        return float64_rounding(self.diagonal)

    @property
    def fits_float32(self) -> bool:
        """Whether the values may be kept in single precision."""
        low, high = _FLOAT32_RANGE
        return bool(low < np.abs(self.diagonal).max() < high)

    def _tile(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        checkpoint()
        with self._turn:
            return self.kernel(take(self.A, rows), take(self.layouts.X, columns))

    def _against_all(self) -> Callable[[Rows], np.ndarray]:
        return lambda A: self.kernel(A, self.layouts.X)

    def _threads(self, threads: int) -> int:
        return threads if self.thread_safe else 1


class WideOperator(CallableOperator):
    """A standard kernel on sparse rows that are too wide for the tiles, such as text."""

    kernel: StandardKernel

    def _against_all(self) -> Callable[[Rows], np.ndarray]:
        return WideRows(self.layouts.X, self.kernel.formula).against
