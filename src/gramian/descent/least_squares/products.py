"""The sums of products of all columns: nearly all the work of a least-squares fit."""

from collections.abc import Iterable

import numpy as np

from gramian.data.access import aligned
from gramian.data.block import Piece
from gramian.descent.design.tiles import TILE_ROWS, add_products, padded_squares, padded_zeros
from gramian.descent.least_squares.loops import fill_tile
from gramian.runtime.jit import jit

Array = np.ndarray


def products_of(pieces: Iterable[Piece], shift: Array, inverse: Array, share: float) -> Array:
    """`T.T @ T` for the rows T that `fill_tile` makes. Only the upper triangle is meaningful."""
    size = len(shift) + 1
    tile = padded_zeros(TILE_ROWS, size)
    (total,) = padded_squares(1, size)
    shift = aligned(shift)
    inverse = aligned(inverse)
    for piece in pieces:
        _add_piece(piece, shift, inverse, share, tile, total)
    return total[:size, :size]


@jit
def _add_piece(
    piece: Piece, shift: Array, inverse: Array, share: float, tile: Array, total: Array
) -> None:
    size = len(shift) + 1
    for first in range(0, len(piece.y), len(tile)):
        rows = min(len(tile), len(piece.y) - first)
        fill_tile(piece, first, first + rows, shift, inverse, share, tile)
        add_products(tile[:rows], 1.0, total, 0, size, size)
