"""Square matrices padded for SIMD, and the one loop that adds products to them.

BLAS would pack each tile a second time, has no fast kernel for a few columns, and runs threads of
its own that no library can hold back for one caller alone.
"""

import math

import numpy as np

from gramian.runtime.jit import jit
from gramian.runtime.lanes import empty_aligned, load, padded, repeat, store, width
from gramian.runtime.raw import borrowed, item

TILE_ROWS = 96  # a multiple of BAND; a tile's columns in use then fit the L1 cache
BAND = 6  # rows of the result that are summed together: as many as fill the registers


def padded_zeros(*shape: int) -> np.ndarray:
    """Zeros whose last axis is padded to `stride_for` its length, and starts on a cache line."""
    shape = (*shape[:-1], stride_for(shape[-1]))
    zeros = empty_aligned(math.prod(shape), np.float64).reshape(shape)
    zeros.fill(0)
    return zeros


def stride_for(size: int) -> int:
    """Whole lanes, and a cache line that keeps rows out of each other's cache sets."""
    return padded(size, np.float64) + 8


def padded_squares(count: int, size: int) -> np.ndarray:
    """`count` zero matrices of `size` rows and columns, with room for a band's overrun."""
    return padded_zeros(count, size + BAND, size)


@jit
def add_products(
    tile: np.ndarray, sign: float, total: np.ndarray, top: int, bottom: int, size: int
) -> None:
    """Add `sign * tile.T @ tile` to rows `top:bottom` of the upper triangle of `total`.

    Both arrays are padded from `size` columns. Whole bands of rows are changed, and some entries
    under the diagonal.
    """
    tile = borrowed(tile)
    total = borrowed(total)
    stride = tile.shape[1]
    lanes = width(tile)
    for right in range(top // lanes * lanes, size, lanes):
        for left in range(top, min(right + lanes, bottom), BAND):
            a = b = c = d = e = f = repeat(tile, 0.0)
            for row in range(0, tile.size, stride):
                values = load(tile, row + right, tile)
                at = row + left
                a = a + values * item(tile, at)
                b = b + values * item(tile, at + 1)
                c = c + values * item(tile, at + 2)
                d = d + values * item(tile, at + 3)
                e = e + values * item(tile, at + 4)
                f = f + values * item(tile, at + 5)
            at = left * stride + right
            for sums in (a, b, c, d, e, f):
                store(total, at, load(total, at, total) + sums * sign)
                at += stride


@jit(brief=True)
def unpadded(squares: np.ndarray, size: int) -> np.ndarray:
    """The symmetric matrices that have the upper triangles of padded `squares`."""
    out = np.empty((len(squares), size, size))
    for k in range(len(squares)):
        for i in range(size):
            for j in range(i, size):
                out[k, i, j] = out[k, j, i] = squares[k, i, j]
    return out
