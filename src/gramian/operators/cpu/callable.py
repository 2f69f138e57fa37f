"""Operators for kernels that only Python can evaluate: combinations, text, the user's own."""

import threading
from contextlib import nullcontext
from functools import cached_property

import numpy as np

from gramian.data.arrays import Rows, count, take
from gramian.kernels.algebra import Kernel
from gramian.operators.base import Operator, StoredOperator, rounding_of, rows_of
from gramian.runtime.lanes import padded
from gramian.runtime.threads import checkpoint, parallel_map

_TILE_ROWS = 256
_FLOAT32_RANGE = 1e-20, 1e20


class CallableOperator(Operator):
    """Calls the kernel a tile at a time. A user's function is never called from two threads."""

    dtype = np.float64

    def __init__(self, kernel: Kernel, X: Rows) -> None:
        self.kernel, self.X, self.size = kernel, X, count(X)
        self.cost = 500 if kernel.built_in else 0  # 0 keeps a block in one piece, on one thread
        # Our own tiles should stay in cache; a user's function may take long over each call.
        self._tile_columns = 512 if kernel.built_in else 4096
        self._turn = nullcontext() if kernel.built_in else threading.Lock()

    @cached_property
    def diagonal(self) -> np.ndarray:
        with self._turn:
            return self.kernel.diagonal(self.X)

    @cached_property
    def rounding(self) -> np.ndarray:
        return rounding_of(self.diagonal)

    @property
    def fits_float32(self) -> bool:
        return bool(_FLOAT32_RANGE[0] < np.abs(self.diagonal).max() < _FLOAT32_RANGE[1])

    def whole_matrix(self, threads: int) -> np.ndarray:
        """All values in float32, with padded lines."""
        matrix = np.zeros((self.size, padded(self.size, np.float32)), np.float32)
        self.write_symmetric(np.arange(self.size), matrix[:, : self.size], threads)
        return matrix

    def tile(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        checkpoint()
        with self._turn:
            return self.kernel(take(self.X, rows), take(self.X, columns))

    def write(self, rows: np.ndarray, columns: np.ndarray, out: np.ndarray, threads: int) -> None:
        """Write K[rows, columns] to `out`."""

        def work(place: tuple[slice, slice]) -> None:
            out[place] = self.tile(rows[place[0]], columns[place[1]])

        places = [
            (down, across)
            for down in _slices(len(rows), _TILE_ROWS)
            for across in _slices(len(columns), self._tile_columns)
        ]
        parallel_map(work, places, self._threads(threads))

    def write_symmetric(self, rows: np.ndarray, out: np.ndarray, threads: int) -> None:
        """Write K[rows, rows] to `out`, computing each pair once."""

        def work(strip: slice) -> None:
            self.write(rows[strip], rows[strip.start :], out[strip, strip.start :], 1)
            out[strip.stop :, strip] = out[strip, strip.stop :].T

        parallel_map(work, _slices(len(rows), _TILE_ROWS), self._threads(threads))

    def fill(self, rows: np.ndarray, columns: np.ndarray, out: np.ndarray, stride: int) -> None:
        lines = rows_of(out, len(rows), len(columns), stride)
        if rows is columns:
            self.write_symmetric(rows, lines, 1)
        else:
            self.write(rows, columns, lines, 1)

    def multiply(
        self, targets: np.ndarray, sources: np.ndarray, coef: np.ndarray, threads: int
    ) -> np.ndarray:
        out = np.zeros((len(targets), len(coef)))

        def work(across: slice) -> None:
            for down in _slices(len(sources), _TILE_ROWS):
                tile = self.tile(sources[down], targets[across])
                out[across] += np.einsum("rs,st->rt", coef[:, down], tile).T

        parallel_map(work, _slices(len(targets), self._tile_columns), self._threads(threads))
        return out

    def _threads(self, threads: int) -> int:
        return threads if self.kernel.built_in else 1


class CachedOperator(StoredOperator):
    """Keeps each row that is asked for, in float32, until memory is full."""

    def __init__(self, called: CallableOperator, memory: float) -> None:
        self.called, size = called, called.size
        self._rows = np.empty((max(0, min(size, int(memory / (4 * size)))), size), np.float32)
        super().__init__(self._rows, called)
        self.slots, self._used = np.full(size, -1), 0
        self._writing = threading.Lock()

    @property
    def complete(self) -> bool:
        return self._used == self.size

    def fill(self, rows: np.ndarray, columns: np.ndarray, out: np.ndarray, stride: int) -> None:
        kept = self.slots[rows] >= 0
        if 2 * kept.sum() < len(rows):
            self.called.fill(rows, columns, out, stride)
            return
        super().fill(np.where(kept, rows, rows[kept.argmax()]), columns, out, stride)
        missing = np.empty((len(rows) - kept.sum(), len(columns)), self.dtype)
        self.called.write(rows[~kept], columns, missing, 1)
        rows_of(out, len(rows), len(columns), stride)[~kept] = missing

    def multiply(
        self, targets: np.ndarray, sources: np.ndarray, coef: np.ndarray, threads: int
    ) -> np.ndarray:
        if self._used < len(self._rows):
            self._remember(sources, threads)
        kept = self.slots[sources] >= 0
        out = super().multiply(targets, sources[kept], coef[:, kept], threads)
        if not kept.all():
            out += self.called.multiply(targets, sources[~kept], coef[:, ~kept], threads)
        return out

    def _remember(self, rows: np.ndarray, threads: int) -> None:
        with self._writing:
            new = np.unique(rows[self.slots[rows] < 0])[: len(self._rows) - self._used]
            end = self._used + len(new)
            self.called.write(new, np.arange(self.size), self._rows[self._used : end], threads)
            self.slots[new], self._used = np.arange(self._used, end), end


def _slices(length: int, step: int) -> list[slice]:
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]
