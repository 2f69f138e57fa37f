"""The compiled passes over a piece of a block.

`shift` and `inverse` have one entry per column and a last one for the target; a value is read as
`(value - shift) * inverse`.
"""

import math
from typing import Any

import numpy as np

from gramian.data.access import entry, is_sparse, look_ahead, prefetch_row, span, weight_of
from gramian.descent.losses.huber import huber_gradient, huber_value
from gramian.runtime.jit import jit

Array = np.ndarray


@jit
def fill_tile(
    piece: Any, start: int, stop: int, shift: Array, inverse: Array, share: float, tile: Array
) -> None:
    """Write each row as (columns, target, 1) times the root of its weight's `share`."""
    X, y, weights, _ = piece
    n = len(shift) - 1
    for row in range(start, stop):
        root = math.sqrt(weight_of(weights, row) * share)
        at = np.uint64(row - start)
        if is_sparse(X):
            for column in range(n):
                tile[at, column] = -shift[column] * root * inverse[column]
        first, last = span(X, row)
        for position in range(first, last):
            j, value = entry(X, row, position)
            tile[at, j] = (value - shift[j]) * root * inverse[j]
        tile[at, n] = (y[row] - shift[n]) * root * inverse[n]
        tile[at, n + 1] = root


@jit
def add_moments(piece: Any, shift: Array, inverse: Array, share: float, out: Any) -> None:
    """Add each column's sum to `out[0]` and its sum of squares to `out[1]`.

    For sparse X these cover the stored entries only, whose weight is added to `out[2]`.
    """
    X, y, weights, _ = piece
    n = len(shift) - 1
    sums, squares, stored = out
    for row in range(len(y)):
        weight = weight_of(weights, row) * share
        first, last = span(X, row)
        for position in range(first, last):
            j, value = entry(X, row, position)
            deviation = (value - shift[j]) * inverse[j]
            sums[j] += weight * deviation
            squares[j] += weight * deviation * deviation
            if is_sparse(X):
                stored[j] += weight
        deviation = (y[row] - shift[n]) * inverse[n]
        sums[n] += weight * deviation
        squares[n] += weight * deviation * deviation
        stored[n] += weight


@jit(inline=True, reorder=True)
def _dot(X: Any, row: int, shift: Array, coef: Array) -> float:
    total = 0.0
    first, last = span(X, row)
    for position in range(first, last):
        j, value = entry(X, row, position)
        total += (value - shift[j]) * coef[j]
    return total


@jit
def add_gradient(
    piece: Any,
    shift: Array,
    coef: Array,
    intercept: float,
    delta: float,
    share: float,
    out: Array,
) -> None:
    """Add up the loss of the residuals `intercept + (columns, target) @ coef`, after the shift.

    `out` takes the gradient by column, then four sums over the rows: of the loss's derivative, the
    loss, the derivative's square, and the derivative over the residual.
    """
    X, y, weights, _ = piece
    n = len(shift) - 1
    ahead = look_ahead(X)
    gradients = losses = squares = mean_curvature = 0.0
    for row in range(len(y)):
        weight = weight_of(weights, row) * share
        if weight == 0:
            continue
        prefetch_row(X, min(row + ahead, len(y) - 1), 0)
        residual = _dot(X, row, shift, coef) + (y[row] - shift[n]) * coef[n] + intercept
        gradient = huber_gradient(residual, delta)
        factor = weight * gradient
        prefetch_row(X, min(row + ahead, len(y) - 1), 1)
        first, last = span(X, row)
        for position in range(first, last):
            j, value = entry(X, row, position)
            out[j] += factor * (value - shift[j])
        gradients += factor
        losses += weight * huber_value(residual, gradient)
        squares += factor * gradient
        mean_curvature += weight if gradient == residual else factor / residual
    out[n] += gradients
    out[n + 1] += losses
    out[n + 2] += squares
    out[n + 3] += mean_curvature
