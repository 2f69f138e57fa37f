"""Chooses how kernel values are got, and shares the work among all solves on the same rows."""

import threading
from collections.abc import Callable
from typing import Any, Literal
from weakref import finalize

import numpy as np

from gramian.data.arrays import Rows, count
from gramian.kernels.algebra import Elementary, Kernel, Linear, Metric
from gramian.kernels.compiled import matrices
from gramian.kernels.compiled.centred import CentredData, fits_tiles
from gramian.kernels.compiled.tiles import DECAY, DOT, Formula
from gramian.operators.base import (
    ComputedOperator,
    LinearOperator,
    Operator,
    StoredOperator,
    stored_metrics,
)
from gramian.operators.cpu.callable import CachedOperator, CallableOperator
from gramian.operators.cpu.neighbours import NeighbourOperator
from gramian.operators.cpu.summed import SumOperator, terms_of
from gramian.runtime.lanes import empty_aligned, padded

AnyKernel = Kernel | Literal["precomputed"]

WORTH_STORING = 40  # features; with fewer, computing a value is quicker than fetching it
_WORTH_THINNING = 1500  # rows
_ONE_CALL = 1200  # rows; up to here, one call for the whole matrix beats many for parts of it
_LARGEST_VALUE = 1e30  # float32 must hold a metric
_KERNELS_KEPT = 2


def matrix_bytes(rows: int) -> int:
    return 4 * rows * (rows + 64)


class OperatorFactory:
    """The kernel matrices of `X`, with at most `memory` bytes of them kept at a time.

    `reused` says that many solves will read the matrix. `zero_sum` says that all coefficients
    will sum to 0, so that the linear kernel may be measured from the rows' centre.
    """

    def __init__(self, X: Rows, memory: float, *, reused: bool, zero_sum: bool) -> None:
        self.X, self.reused, self.zero_sum = X, reused, zero_sum
        self._budget = _Budget(memory)
        self._frames: dict[tuple[int, bool], CentredData] = {}
        self._measures: dict[Any, np.ndarray] = {}
        self._recent: list[tuple[Kernel, Operator]] = []
        self._lock = threading.Lock()

    def operator(self, kernel: AnyKernel, rows: int, threads: int) -> Operator:
        """The fastest operator for problems of about this many rows. Any thread may ask."""
        if isinstance(kernel, str):
            return StoredOperator(self.X)
        with self._lock:
            for known, operator in self._recent:
                if known == kernel:
                    return operator
            del self._recent[: 1 - _KERNELS_KEPT]
            operator = self._new_operator(kernel, rows, threads)
            self._recent.append((kernel, operator))
            return operator

    def _new_operator(self, kernel: Kernel, rows: int, threads: int) -> Operator:
        if isinstance(kernel, Linear):
            if fits_tiles(self.X) or not (self.reused and self._room_for_matrix()):
                return self._linear(kernel.formula, centred=self.zero_sum)
        elif isinstance(kernel, Elementary) and fits_tiles(self.X):
            return self._compiled(kernel.formula, rows, threads)
        elif (terms := terms_of(kernel)) and fits_tiles(self.X):
            summed = SumOperator([(factor, self._term(term, threads)) for factor, term in terms])
            if not self._small():
                return summed
            space = empty_aligned(padded(summed.size, np.float64) ** 2, np.float64)
            return StoredOperator(
                summed.exact.block(np.arange(summed.size), space, threads), summed.exact
            )
        return self._called(kernel, threads)

    def _small(self) -> bool:
        return count(self.X) <= _ONE_CALL and 8 * count(self.X) ** 2 <= self._budget.left

    def _term(self, kernel: Elementary, threads: int) -> Operator:
        if isinstance(kernel, Linear):
            return self._linear(kernel.formula, centred=self.zero_sum)
        return self._compiled(kernel.formula, 0, threads)

    def _linear(self, formula: Formula, centred: bool) -> Operator:
        return _finite(LinearOperator(self._frame(formula, centred), formula, np.float64))

    def _compiled(self, formula: Formula, rows: int, threads: int) -> Operator:
        frame = self._frame(formula, centred=False)
        if not max(frame.norms.max(initial=0), formula.gamma) < _LARGEST_VALUE:
            return _finite(ComputedOperator(frame, formula, np.float64))
        computed = _finite(ComputedOperator(frame, formula, np.float32))
        operator: Operator = computed
        if frame.cost >= WORTH_STORING and self.reused:
            operator = self._shaped(
                frame, lambda: stored_metrics(computed, threads), computed, formula
            )
        elif frame.cost >= WORTH_STORING:
            computed.may_store = self._room_for_matrix()
        thin = formula.profile == DECAY and rows >= _WORTH_THINNING
        if thin and NeighbourOperator.suits(computed, self._budget.left):
            operator = NeighbourOperator(operator, threads)
            self._budget.lend(operator, operator.bytes)
        return operator

    def _called(self, kernel: Kernel, threads: int) -> Operator:
        if self._small():
            return StoredOperator(np.ascontiguousarray(kernel(self.X)))
        called = CallableOperator(kernel, self.X)
        if not called.fits_float32:
            return called
        if self.reused and isinstance(kernel, Elementary):
            formula, metrics = kernel.formula, CallableOperator(Metric(kernel.formula), self.X)
            key = formula.metric, matrices.far_columns(self.X, formula).tobytes()
            shared = self._shaped(key, lambda: metrics.whole_matrix(threads), called, formula)
            if shared is not called:
                return shared
        if self.reused and self._room_for_matrix():
            operator = StoredOperator(called.whole_matrix(threads), called)
        else:
            operator = CachedOperator(called, self._budget.left)
        self._budget.lend(operator, operator.matrix.nbytes)
        return operator

    def _shaped(
        self, key: Any, metric: Callable[[], np.ndarray], behind: Operator, formula: Formula
    ) -> Operator:
        """Read from the one matrix of metrics that serves every gamma, if there is room for it."""
        if key not in self._measures:
            if not self._room_for_matrix():
                return behind
            self._measures[key] = metric()
            self._budget.lend(self._measures[key], self._measures[key].nbytes)
        return StoredOperator(self._measures[key], behind, formula)

    def _room_for_matrix(self) -> bool:
        return matrix_bytes(count(self.X)) <= self._budget.left

    def _frame(self, formula: Formula, centred: bool) -> CentredData:
        key = formula.metric, centred or formula.metric != DOT
        frame = self._frames.get(key)
        if frame is None or (frame.sparse and frame.cancels(formula)):
            frame = self._frames[key] = CentredData(self.X, formula, centred=centred)
        return frame


class _Budget:
    def __init__(self, memory: float) -> None:
        self._entries = [memory]

    @property
    def left(self) -> float:
        return sum(self._entries)

    def lend(self, holder: Any, size: int) -> None:
        """Count `size` bytes as spent for as long as `holder` lives."""
        self._entries.append(-size)
        finalize(holder, self._entries.remove, -size)


def _finite(computed: ComputedOperator) -> ComputedOperator:
    with np.errstate(over="ignore", invalid="ignore"):
        if not np.isfinite(computed.rounding).all():
            raise ValueError(
                "The kernel values are not finite: the features are too large. Standardise them."
            )
    return computed
