"""An operator that computes a standard kernel on the compiled tiles."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from gramian.data.arrays import Rows, slices
from gramian.kernels.compiled import matrices, tiles
from gramian.kernels.compiled.centred import CentredData, scaled_norms, with_norms
from gramian.kernels.compiled.formula import DOT, EXPONENTIAL, IDENTITY, POWER, SQUARED, Formula
from gramian.kernels.compiled.tiles import Points
from gramian.operators.base import CoefGroup, Filler, Operator, Predictor
from gramian.operators.cpu import stored_loops
from gramian.operators.cpu.lazy_block import FromPoints, RowSource
from gramian.operators.cpu.stored import StoredOperator
from gramian.operators.layouts import Layouts
from gramian.runtime.lanes import empty_aligned, padded
from gramian.runtime.threads import in_slices, parallel_map

_PROFILE_COST = 16  # applying a profile and summing take as long as this many multiply-adds
_PANEL_BYTES = 4 << 20  # of packed sources at a time: a share of the last-level cache
_PANEL_STEP = 256  # sources; one tile's worth
_CACHED_PANEL_BYTES = 256 << 10  # half of a second-level cache
_CENTRED_VALUES = 1 << 18  # of new rows at a time
_STRIP = 128  # columns of a stored matrix at a time; a whole number of lanes in any precision
_WORTH_NORMS = 10  # features; from here on, a dot product and two norms beat summing differences
# An RBF value from norms errs by about gamma * squared norm roundings. In float64, the most that is
# allowed keeps that under 1e-12. In float32, the typical row may lose four bits.
_FARTHEST_ROW = 1000
_FARTHEST_TYPICAL_ROW = 16
_LARGEST_FLOAT32 = 1e30  # leaves room below float32's 3e38 for sums


class ComputedOperator(Operator):
    """Computes every value when it is needed, which for few features beats reading it.

    Attributes
    ----------
    data : CentredData
        The rows B.
    may_store : bool
        Whether there is room to store the matrix, should `for_heavy_use` be called.
    """

    may_store = False

    def __init__(
        self,
        layouts: Layouts,
        formula: Formula,
        dtype: Any = np.float64,
        data: CentredData | None = None,
        A: Rows = None,
    ) -> None:
        self.layouts = layouts
        self.formula = formula
        self.dtype = dtype
        self.data = data or layouts.centred(formula)
        self._A = A
        self.symmetric = A is None
        self.shape = (layouts.X if A is None else A).shape[0], layouts.X.shape[0]
        self.cost = self.data.cost + _PROFILE_COST

    def with_rows(self, A: Rows) -> Operator:
        A = self.layouts.transform(A)
        return ComputedOperator(self.layouts, self.formula, self.dtype, self.data, A)

    @cached_property
    def _targets(self) -> Points:
        if self.symmetric:
            return self.data.points(self.dtype)
        return self.data.read(self._A, self.dtype)

    def fill(self, rows: np.ndarray, columns: np.ndarray, out: np.ndarray, stride: int) -> None:
        panels = tiles.pack(self.data.points(self.dtype), columns)
        tiles.fill(self._targets, self.formula, rows, panels, out, stride)

    def multiply(
        self, targets: np.ndarray, sources: np.ndarray, coef: np.ndarray, threads: int
    ) -> np.ndarray:
        points = self._targets
        outputs = np.arange(len(coef))
        out = np.zeros((len(targets), len(coef)))

        def add(some: slice) -> None:
            panels = tiles.pack(self.data.points(self.dtype), sources[some])
            weights = tiles.pad(coef[:, some], self.dtype)

            def work(part: slice) -> None:
                rows = targets[part]
                tiles.multiply(points, self.formula, rows, panels, weights, outputs, out[part])

            in_slices(work, len(targets), weights.shape[1] * self.cost, threads)

        step = _PANEL_STEP * max(1, _PANEL_BYTES // (_PANEL_STEP * 8 * (points.features + 1)))
        for some in slices(len(sources), step):
            add(some)
        return out

    def predictor(self, groups: list[CoefGroup], width: int) -> Predictor:
        formula, vectors, read = self._for_new_rows()
        positions = np.arange(self.shape[1])
        packed = [
            (tiles.pack(vectors, positions[members]), tiles.pad(coef, self.dtype), outputs)
            for members, coef, outputs in groups
        ]
        step = max(64, _CENTRED_VALUES // vectors.features)
        # A float64 value takes twice as long as the float32 ones that costs are counted in.
        row_cost = 2 * self.shape[1] * (self.cost + _PROFILE_COST + 4 * len(groups))

        def add(A: Rows, out: np.ndarray, threads: int) -> None:
            def work(part: slice) -> None:
                for start in range(part.start, min(part.stop, len(out)), step):
                    some = slice(start, min(start + step, part.stop, len(out)))
                    points = read(A if len(out) == 1 else A[some])
                    targets = np.arange(some.stop - start)
                    for panels, coef, outputs in packed:
                        tiles.multiply(points, formula, targets, panels, coef, outputs, out[some])

            in_slices(work, len(out), row_cost, threads)

        return add

    def filler(self) -> Filler:
        formula, vectors, read = self._for_new_rows()
        panels = tiles.pack(vectors, np.arange(self.shape[1]))

        def fill(A: Rows, out: np.ndarray) -> None:
            tiles.fill(read(A), formula, np.arange(len(out)), panels, out.ravel(), out.shape[1])

        return fill

    def _for_new_rows(self) -> tuple[Formula, Points, Callable[[Rows], Points]]:
        """What the tiles take to compare new rows with B: a formula, B, and a reader of rows."""
        vectors = self.data.read(self.data.X, self.dtype)

        def read(A: Rows) -> Points:
            return self.data.read(self.layouts.transform(A), self.dtype)

        if not self._suits_norms():
            return self.formula, vectors, read
        return (
            self.formula._replace(metric=DOT),
            with_norms(vectors, as_sources=True),
            lambda A: with_norms(read(A), as_sources=False),
        )

    def _suits_norms(self) -> bool:
        """Whether this is an RBF kernel whose distances are best taken from dot products."""
        gaussian = (self.formula.metric, self.formula.profile) == (SQUARED, EXPONENTIAL)
        if not gaussian or self.data.sparse or self.data.cost < _WORTH_NORMS:
            return False
        reach = scaled_norms(self.formula, self.data.norms)
        typical = np.median(reach) if self.dtype == np.float32 else 0
        return bool(reach.max() < _FARTHEST_ROW and typical < _FARTHEST_TYPICAL_ROW)

    @cached_property
    def diagonal(self) -> np.ndarray:
        at_itself = self.data.norms if self.formula.metric == DOT else np.zeros(self.shape[1])
        return matrices.kernel_values(self.formula, at_itself)

    @cached_property
    def rounding(self) -> np.ndarray:
        return np.finfo(self.dtype).eps * self.data.rounding(self.formula)

    @property
    def exact(self) -> "ComputedOperator":
        return self if self.dtype == np.float64 else self._in_other_precision

    @property
    def coarse(self) -> "ComputedOperator":
        largest = max(self.data.norms.max(initial=0), self.formula.gamma)
        if self.formula.profile == POWER:
            largest = max(largest, np.abs(self.diagonal).max(initial=0))
        if self.dtype == np.float32 or not largest < _LARGEST_FLOAT32:
            return self
        return self._in_other_precision

    @cached_property
    def _in_other_precision(self) -> "ComputedOperator":
        dtype = np.float32 if self.dtype == np.float64 else np.float64
        return ComputedOperator(self.layouts, self.formula, dtype, self.data, self._A)

    def row_source(self, rows: int) -> RowSource:
        # Each row reads all the panels, so they must stay in cache; a sparse row reads few.
        panel_bytes = rows * self.data.X.shape[1] * np.dtype(self.dtype).itemsize
        if panel_bytes > _CACHED_PANEL_BYTES * (3 if self.data.sparse else 1):
            return None
        return FromPoints(self.data.points(self.dtype), self.formula)

    def for_heavy_use(self, threads: int) -> Operator:
        if not self.may_store:
            return self
        return StoredOperator(self.metric_matrix(threads), self, self.formula)

    def metric_matrix(self, threads: int) -> np.ndarray:
        """The metric values among the rows B, padded to whole lanes. Each is computed once."""
        formula = Formula(self.formula.metric, IDENTITY)
        metric = ComputedOperator(self.layouts, formula, self.dtype, self.data)
        size = self.shape[1]
        stride = padded(size, self.dtype)
        flat = empty_aligned(size * stride, self.dtype)
        matrix = flat.reshape(size, stride)
        matrix[:, size:] = 0
        rows = np.arange(size)

        def strip(columns: slice) -> None:
            left = columns.start
            metric.fill(rows[left:], rows[columns], flat[left * stride + left :], stride)
            stored_loops.mirror(matrix, left, columns.stop)

        parallel_map(strip, slices(size, _STRIP), threads)
        return matrix
