"""The sums of products of all columns: nearly all the work of a least-squares fit.

Rows are shifted into a cache-sized tile and multiplied there. BLAS would pack each tile a second
time, and has no fast kernel for a few columns.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from gramian.data.access import aligned
from gramian.descent.least_squares.loops import fill_tile
from gramian.runtime.jit import jit
from gramian.runtime.lanes import load, padded, repeat, store, width
from gramian.runtime.raw import item

_TILE_ROWS = 96


def products_of(
    pieces: Iterable[Any], shift: np.ndarray, inverse: np.ndarray, share: float
) -> np.ndarray:
    """`T.T @ T` for the rows T that `fill_tile` makes. Only the upper triangle is meaningful."""
    size = len(shift) + 1
    # The extra cache line keeps rows out of each other's cache sets, and absorbs a block's overrun.
    stride = padded(size, np.float64) + 8
    tile, total = (aligned(np.zeros(n * stride)).reshape(n, stride) for n in (_TILE_ROWS, stride))
    shift, inverse = aligned(shift), aligned(inverse)
    for piece in pieces:
        _add_products(piece, shift, inverse, share, tile, total)
    return total[:size, :size]


@jit
def _add_products(
    piece: Any,
    shift: np.ndarray,
    inverse: np.ndarray,
    share: float,
    tile: np.ndarray,
    total: np.ndarray,
) -> None:
    size, stride, lanes = len(shift) + 1, tile.shape[1], width(tile)
    for first in range(0, len(piece[1]), len(tile)):
        rows = min(len(tile), len(piece[1]) - first)
        fill_tile(piece, first, first + rows, shift, inverse, share, tile)
        for right in range(0, size, lanes):
            for left in range(0, min(right + lanes, size), 6):
                a = b = c = d = e = f = repeat(tile, 0.0)  # six running sums fill the registers
                for row in range(0, rows * stride, stride):
                    values, at = load(tile, row + right, tile), row + left
                    a = a + values * item(tile, at)
                    b = b + values * item(tile, at + 1)
                    c = c + values * item(tile, at + 2)
                    d = d + values * item(tile, at + 3)
                    e = e + values * item(tile, at + 4)
                    f = f + values * item(tile, at + 5)
                at = left * stride + right
                for sums in (a, b, c, d, e, f):
                    store(total, at, load(total, at, total) + sums)
                    at += stride
