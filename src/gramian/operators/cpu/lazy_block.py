"""A block of K whose lines are written only when compiled code first asks for them.

Most rows of a problem never move, so most lines of its block are never read.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from gramian.kernels.compiled.tiles import Formula, Points, compute_row, pack
from gramian.operators.cpu.stored_loops import read_row
from gramian.runtime.jit import jit
from gramian.runtime.lanes import width
from gramian.runtime.raw import tail


class FromPoints(NamedTuple):
    points: Points
    formula: Formula


class FromMatrix(NamedTuple):
    matrix: np.ndarray
    slots: np.ndarray
    formula: Formula


RowSource = FromPoints | FromMatrix | None


class LazyBlock(NamedTuple):
    """K[rows, rows]. With no source, all its lines are there already."""

    values: np.ndarray  # lines, padded to whole lanes, in the order they were asked for
    places: np.ndarray  # each row's line or -1, and at last how many there are
    diagonal: np.ndarray
    rows: np.ndarray
    panels: np.ndarray
    source: RowSource

    @classmethod
    def filled(cls, values: np.ndarray, rows: np.ndarray) -> "LazyBlock":
        diagonal = values.diagonal().astype(np.float64)
        return cls(values, np.arange(len(rows) + 1), diagonal, rows, values[0], None)


@jit(inline=True)
def empty_block(
    source: RowSource, rows: np.ndarray, diagonal: np.ndarray, space: np.ndarray
) -> LazyBlock:
    """`diagonal` is that of the whole kernel, and `space` has room for every line."""
    size, lanes = len(rows), width(space)
    stride = (size + lanes - 1) // lanes * lanes
    places, own_diagonal = np.empty(size + 1, np.int64), np.empty(size)
    for t in range(size):
        places[t], own_diagonal[t] = -1, diagonal[rows[t]]
    places[size] = 0
    values = space[: size * stride].reshape(size, stride)
    return LazyBlock(values, places, own_diagonal, rows, _prepare(source, rows, space), source)


@jit(inline=True)
def row_offset(block: LazyBlock, t: int) -> int:
    """Where the line of the block's row `t` starts in its values."""
    values, places, _, rows, panels, source = block
    if places[t] < 0:
        places[t] = places[-1]
        places[-1] += 1
        _write(source, rows, panels, t, tail(values, places[t] * values.shape[1]))
    return places[t] * values.shape[1]


def _prepare(source: Any, rows: Any, like: Any) -> Any:
    """What all lines of a block share. For compiled code only."""


def _write(source: Any, rows: Any, panels: Any, t: Any, out: Any) -> None:
    """Write line `t`. For compiled code only."""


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
