"""A kernel over a fixed set of rows, as the solver sees it: blocks and products."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np

from gramian.kernels.compiled import matrices, tiles
from gramian.kernels.compiled.centred import CentredData, fits_tiles, shifted
from gramian.kernels.compiled.tiles import DOT, IDENTITY, Formula
from gramian.operators.cpu import stored_loops
from gramian.operators.cpu.lazy_block import FromMatrix, FromPoints, RowSource
from gramian.runtime.lanes import empty_aligned, padded
from gramian.runtime.raw import read_only
from gramian.runtime.threads import in_slices, parallel_map

_AS_STORED = Formula(DOT, IDENTITY)
_PANEL_BYTES = 4 << 20
_CACHED_PANEL_BYTES = 256 << 10
_SHAPE_COST = 16  # applying a shape and summing take as long as this many multiply-adds
_READ_COST = 24


class Operator(ABC):
    """Kernel values among `size` rows, which are named by their positions.

    Blocks come in `dtype`, and one value takes about as long as `cost` multiply-adds.
    """

    size: int
    dtype: Any
    cost: float

    @property
    @abstractmethod
    def rounding(self) -> np.ndarray:
        """The typical absolute error of the values in each row."""

    @property
    @abstractmethod
    def diagonal(self) -> np.ndarray: ...

    @property
    def exact(self) -> "Operator":
        """The same kernel in float64."""
        return self

    @property
    def whole(self) -> "Operator":
        """The same kernel with even its faintest values, which rank rows far from all others."""
        return self

    def for_heavy_use(self, threads: int) -> "Operator":
        """The operator to go on with, once it is clear that most of K will be read many times."""
        return self

    def origin_values(self, sources: np.ndarray, coef: np.ndarray, edges: np.ndarray) -> Any:
        """What the user's kernel adds to each sum between `edges`, if this one is centred."""
        return 0.0

    def row_source(self, rows: int) -> RowSource:
        """What compiled code needs to write lines of a block this large, if that is worthwhile."""
        return None

    @abstractmethod
    def fill(self, rows: np.ndarray, columns: np.ndarray, out: np.ndarray, stride: int) -> None:
        """Write K[rows, columns] to the flat `out`, with lines `stride` apart.

        Each line is padded to whole lanes with finite numbers.
        """

    @abstractmethod
    def multiply(
        self, targets: np.ndarray, sources: np.ndarray, coef: np.ndarray, threads: int
    ) -> np.ndarray:
        """`K[targets, sources] @ coef.T` for a 2-D `coef`, summed in float64."""

    def block(self, rows: np.ndarray, space: np.ndarray, threads: int) -> np.ndarray:
        """K[rows, rows] with padded lines, written to the start of `space`."""
        size, stride = len(rows), padded(len(rows), self.dtype)

        def work(part: slice) -> None:
            some = rows if part.stop - part.start == size else rows[part]
            self.fill(some, rows, space[part.start * stride :], stride)

        in_slices(work, size, size * self.cost, threads)
        return space[: size * stride].reshape(size, stride)


def rows_of(out: np.ndarray, rows: int, columns: int, stride: int) -> np.ndarray:
    """Where `fill` writes its values, as a matrix. The padding is set to 0."""
    lines = out[: rows * stride].reshape(rows, stride)
    lines[:, columns:] = 0
    return lines[:, :columns]


class ComputedOperator(Operator):
    """Computes every value when it is needed, which for few features beats reading it."""

    may_store = False

    def __init__(self, frame: CentredData, formula: Formula, dtype: Any) -> None:
        self.frame, self.formula, self.dtype = frame, formula, dtype
        self.size, self.cost = frame.X.shape[0], frame.cost + _SHAPE_COST

    @cached_property
    def rounding(self) -> np.ndarray:
        return np.finfo(self.dtype).eps * self.frame.rounding(self.formula)

    @cached_property
    def diagonal(self) -> np.ndarray:
        if self.formula.metric != DOT:
            return np.ones(self.size)
        return matrices.shaped(self.formula, self.frame.norms)

    def row_source(self, rows: int) -> RowSource:
        # Each line reads all the panels, so they must stay in cache.
        panel_bytes = rows * self.frame.X.shape[1] * np.dtype(self.dtype).itemsize
        if panel_bytes > _CACHED_PANEL_BYTES * (3 if self.frame.sparse else 1):
            return None
        return FromPoints(self.frame.points(self.dtype), self.formula)

    @cached_property
    def _in_float64(self) -> "ComputedOperator":
        return ComputedOperator(self.frame, self.formula, np.float64)

    @property
    def exact(self) -> "ComputedOperator":
        return self if self.dtype == np.float64 else self._in_float64

    def for_heavy_use(self, threads: int) -> Operator:
        return (
            StoredOperator(stored_metrics(self, threads), self, self.formula)
            if self.may_store
            else self
        )

    def fill(self, rows: np.ndarray, columns: np.ndarray, out: np.ndarray, stride: int) -> None:
        points = self.frame.points(self.dtype)
        tiles.fill(points, self.formula, rows, tiles.pack(points, columns), out, stride)

    def multiply(
        self, targets: np.ndarray, sources: np.ndarray, coef: np.ndarray, threads: int
    ) -> np.ndarray:
        points, outputs = self.frame.points(self.dtype), np.arange(len(coef))
        out = np.zeros((len(targets), len(coef)))

        def add(some: slice) -> None:
            panels, weights = (
                tiles.pack(points, sources[some]),
                tiles.pad(coef[:, some], self.dtype),
            )

            def work(part: slice) -> None:
                rows = targets[part]
                tiles.multiply(points, self.formula, rows, panels, weights, outputs, out[part])

            in_slices(work, len(targets), weights.shape[1] * self.cost, threads)

        step = 256 * max(1, _PANEL_BYTES // (256 * 8 * (points.features + 1)))
        for start in range(0, len(sources), step):
            add(slice(start, start + step))
        return out


class LinearOperator(ComputedOperator):
    """The linear kernel, whose products pass through a weight vector and cost next to nothing."""

    def origin_values(self, sources: np.ndarray, coef: np.ndarray, edges: np.ndarray) -> Any:
        return np.add.reduceat(coef * self._along_centre[sources], edges[:-1])

    @cached_property
    def _along_centre(self) -> np.ndarray:
        frame = self.frame
        if frame.sparse:
            return shifted(frame.X, frame.centre) @ frame.centre
        return np.einsum(
            "ij,j->i", frame.points(self.dtype).values.reshape(frame.X.shape), frame.centre
        )

    def fill(self, rows: np.ndarray, columns: np.ndarray, out: np.ndarray, stride: int) -> None:
        if fits_tiles(self.frame.X):
            super().fill(rows, columns, out, stride)
        else:
            A, B = (shifted(self.frame.X[side], self.frame.centre) for side in (rows, columns))
            rows_of(out, len(rows), len(columns), stride)[:] = matrices.matrix(self.formula, A, B)

    def multiply(
        self, targets: np.ndarray, sources: np.ndarray, coef: np.ndarray, threads: int
    ) -> np.ndarray:
        points, coef = self.frame.points(self.dtype), np.ascontiguousarray(coef)
        return tiles.multiply_linear(points, targets, sources, coef)


class StoredOperator(Operator):
    """Reads a symmetric matrix: of kernel values, or of the metrics that `formula` shapes.

    A float32 matrix needs the operator `behind` it, for when its rounding matters.
    """

    cost = _READ_COST

    def __init__(
        self, matrix: np.ndarray, behind: Operator | None = None, formula: Formula = _AS_STORED
    ) -> None:
        self.matrix, self.behind, self.formula = read_only(matrix), behind, formula
        self.size, self.dtype = behind.size if behind else len(matrix), matrix.dtype.type
        self.slots = np.arange(self.size)

    @property
    def complete(self) -> bool:
        return True

    @cached_property
    def rounding(self) -> np.ndarray:
        if self.behind is None:
            return rounding_of(self.diagonal)
        coarser = np.finfo(self.dtype).eps / np.finfo(self.behind.dtype).eps
        return self.behind.rounding * (coarser * max(1, self.formula.degree) if coarser > 1 else 1)

    @cached_property
    def diagonal(self) -> np.ndarray:
        return self.behind.diagonal if self.behind else self.matrix.diagonal().copy()

    @property
    def exact(self) -> Operator:
        return self.behind.exact if self.behind and self.dtype != np.float64 else self

    def origin_values(self, sources: np.ndarray, coef: np.ndarray, edges: np.ndarray) -> Any:
        return self.behind.origin_values(sources, coef, edges) if self.behind else 0.0

    def row_source(self, rows: int) -> RowSource:
        return FromMatrix(self.matrix, self.slots, self.formula) if self.complete else None

    def fill(self, rows: np.ndarray, columns: np.ndarray, out: np.ndarray, stride: int) -> None:
        stored_loops.fill(self.matrix, self.slots, self.formula, rows, columns, out, stride)

    def multiply(
        self, targets: np.ndarray, sources: np.ndarray, coef: np.ndarray, threads: int
    ) -> np.ndarray:
        out, coef = np.empty((len(targets), len(coef))), np.ascontiguousarray(coef)
        whole_lanes = self.matrix.shape[1] == padded(self.size, self.dtype)
        # Scattered values come with their whole cache lines, so read the side with fewer rows.
        by_targets = len(coef) == 1 and len(targets) < len(sources) > self.size / 4
        if by_targets and whole_lanes and self.complete:
            spread = np.bincount(sources, coef[0], self.matrix.shape[1])
            multiply, arguments = stored_loops.multiply_rows, [spread]
        else:
            multiply, arguments = stored_loops.multiply, [sources, coef]

        order = np.argsort(targets, kind="stable")

        def work(part: slice) -> None:
            some, products = order[part], np.empty_like(out[part])
            multiply(self.matrix, self.slots, self.formula, targets[some], *arguments, products)
            out[some] = products

        in_slices(work, len(targets), len(sources) * self.cost, threads)
        return out


def rounding_of(diagonal: np.ndarray) -> np.ndarray:
    """The rounding error of float64 kernel values with this diagonal."""
    size = np.abs(diagonal)
    return np.finfo(np.float64).eps * np.sqrt(size * size.max(initial=0))


def stored_metrics(computed: ComputedOperator, threads: int) -> np.ndarray:
    """All the metrics behind `computed`, with padded lines. Each pair's is computed once."""
    size, stride = computed.size, padded(computed.size, computed.dtype)
    measuring = ComputedOperator(
        computed.frame, Formula(computed.frame.metric, IDENTITY), computed.dtype
    )
    rows, flat = np.arange(size), empty_aligned(size * stride, computed.dtype)
    flat.reshape(size, stride)[:, size:] = 0

    def strip(left: int) -> None:
        right = min(left + 128, size)
        measuring.fill(rows[left:], rows[left:right], flat[left * stride + left :], stride)
        stored_loops.mirror(flat.reshape(size, stride), left, right)

    parallel_map(strip, range(0, size, 128), threads)
    return flat.reshape(size, stride)
