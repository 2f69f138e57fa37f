"""A cache of rows, for a kernel that is slow to compute and too large to store."""

import threading

import numpy as np

from gramian.operators.base import fill_view
from gramian.operators.cpu.callable import CallableOperator
from gramian.operators.cpu.stored import StoredOperator


class CachedOperator(StoredOperator):
    """Keeps each row that a product asks for, in float32, until `memory` bytes are full."""

    def __init__(self, called: CallableOperator, memory: float) -> None:
        size = called.shape[0]
        capacity = max(0, min(size, int(memory / (4 * size))))
        self._rows = np.empty((capacity, size), np.float32)
        super().__init__(self._rows, called)
        self.slots = np.full(size, -1)
        self.thread_safe = called.thread_safe
        self._called = called
        self._used = 0
        self._writing = threading.Lock()

    @property
    def complete(self) -> bool:
        return self._used == self.shape[0]

    def fill(self, rows: np.ndarray, columns: np.ndarray, out: np.ndarray, stride: int) -> None:
        kept = self.slots[rows] >= 0
        if 2 * kept.sum() < len(rows):
            self._called.fill(rows, columns, out, stride)
            return
        # A kept row stands in for each missing one, which is then written over.
        super().fill(np.where(kept, rows, rows[kept.argmax()]), columns, out, stride)
        missing = np.empty((len(rows) - kept.sum(), len(columns)), self.dtype)
        self._called.copy_block(rows[~kept], columns, missing, 1)
        fill_view(out, len(rows), len(columns), stride)[~kept] = missing

    def multiply(
        self, targets: np.ndarray, sources: np.ndarray, coef: np.ndarray, threads: int
    ) -> np.ndarray:
        if self._used < len(self._rows):
            self._keep(sources, threads)
        kept = self.slots[sources] >= 0
        out = super().multiply(targets, sources[kept], coef[:, kept], threads)
        if not kept.all():
            out += self._called.multiply(targets, sources[~kept], coef[:, ~kept], threads)
        return out

    def _keep(self, rows: np.ndarray, threads: int) -> None:
        with self._writing:
            new = np.unique(rows[self.slots[rows] < 0])[: len(self._rows) - self._used]
            end = self._used + len(new)
            columns = np.arange(self.shape[1])
            self._called.copy_block(new, columns, self._rows[self._used : end], threads)
            self.slots[new] = np.arange(self._used, end)
            self._used = end
