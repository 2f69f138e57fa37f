"""A square block of K whose rows are written only when compiled code first asks for them.

Most variables of an SVM never move, so most rows of its block are never read.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from gramian.kernels.compiled.formula import Formula
from gramian.kernels.compiled.tiles import Points, compute_row, pack
from gramian.operators.cpu.stored_loops import read_row
from gramian.runtime.jit import jit
from gramian.runtime.lanes import width
from gramian.runtime.raw import tail


class FromPoints(NamedTuple):
    """Rows of K are computed on the tiles."""

    points: Points
    formula: Formula


class FromMatrix(NamedTuple):
    """Rows of K are read from a stored matrix."""

    matrix: np.ndarray
    slots: np.ndarray
    formula: Formula


RowSource = FromPoints | FromMatrix | None


class LazyBlock(NamedTuple):
    """K[rows, rows]. With no source, all its rows are there already."""

    values: np.ndarray  # room for rows, padded to whole lanes, in the order they are asked for
    slots: np.ndarray  # where in `values` each row is, or -1
    written: np.ndarray  # one number: how many rows are there
    diagonal: np.ndarray
    rows: np.ndarray
    panels: np.ndarray  # `rows` packed for the tiles, if the source computes
    source: RowSource

    @classmethod
    def filled(cls, values: np.ndarray, rows: np.ndarray) -> "LazyBlock":
        """The block whose rows are all in `values`."""
        diagonal = values.diagonal().astype(np.float64)
        written = np.array([len(rows)])
        return cls(values, np.arange(len(rows)), written, diagonal, rows, values[0], None)


@jit(inline=True)
def empty_block(
    source: RowSource, rows: np.ndarray, diagonal: np.ndarray, space: np.ndarray, capacity: int
) -> LazyBlock:
    """A block with no row yet. `diagonal` is the whole kernel's; `space` has `capacity` rows."""
    size = len(rows)
    stride = (size + width(space) - 1) // width(space) * width(space)
    slots = np.empty(size, np.int64)
    own_diagonal = np.empty(size)
    for t in range(size):
        slots[t] = -1
        own_diagonal[t] = diagonal[rows[t]]
    written = np.empty(1, np.int64)
    written[0] = 0
    values = space[: capacity * stride].reshape(capacity, stride)
    panels = _prepare(source, rows, space)
    return LazyBlock(values, slots, written, own_diagonal, rows, panels, source)


@jit(inline=True)
def row_offset(block: LazyBlock, t: int) -> int:
    """Where the block's row `t` starts in its flat values. The row is written if it is missing."""
    stride = block.values.shape[1]
    if block.slots[t] < 0:
        block.slots[t] = block.written[0]
        block.written[0] += 1
        out = tail(block.values, block.slots[t] * stride)
        _write(block.source, block.rows, block.panels, t, out)
    return block.slots[t] * stride


def _prepare(source: Any, rows: Any, like: Any) -> Any:
    """The block's `panels`. For compiled code only, which picks a version by the source's type."""


def _write(source: Any, rows: Any, panels: Any, t: Any, out: Any) -> None:
    """Write row `t`. For compiled code only, which picks a version by the source's type."""


def _kind(source: Any) -> Any:
    return getattr(source, "instance_class", None)


@overload(_prepare)
def _choose_prepare(source: Any, rows: Any, like: Any) -> Any:
    def packed(source: Any, rows: Any, like: Any) -> Any:
        return pack(source.points, rows)

    def nothing(source: Any, rows: Any, like: Any) -> Any:
        return like

    return packed if _kind(source) is FromPoints else nothing


@overload(_write)
def _choose_write(source: Any, rows: Any, panels: Any, t: Any, out: Any) -> Any:
    def compute(source: Any, rows: Any, panels: Any, t: Any, out: Any) -> None:
        compute_row(source.points, source.formula, rows[t : t + 1], panels, out)

    def read(source: Any, rows: Any, panels: Any, t: Any, out: Any) -> None:
        read_row(source.matrix, source.slots, source.formula, rows[t], rows[t], rows, out)

    def nothing(source: Any, rows: Any, panels: Any, t: Any, out: Any) -> None:
        return

    return {FromPoints: compute, FromMatrix: read, None: nothing}[_kind(source)]
