"""The Hessian of a datafit, from weighted Gram matrices of the design.

An independent output has one Gram matrix, weighted by its curvatures. A coupled loss has one for
each pair of outputs.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from gramian.data.block import Piece
from gramian.descent.design.grams import STALE, add_grams, pair_weights, rows_spared, take_changes
from gramian.descent.design.tiles import TILE_ROWS, padded_squares, padded_zeros
from gramian.descent.losses.base import Loss, Outputs, own_curvature, row_totals

Array = np.ndarray
Curvatures = Iterator[tuple[Piece, Array]]

_NEGLIGIBLE = 1e-2  # a class's probability under which its pairs with other such are left out
_MINOR = 0.05  # of a row's largest curvature: outputs under it are left out of a preconditioner


def gram_count(loss: Loss) -> int:
    outputs = loss.n_outputs
    return outputs * (outputs - 1) // 2 if loss.coupled else outputs


def assemble(loss: Loss, grams: Array) -> Array:
    """The Hessians, of shape (n_problems, size, size), that these Gram matrices make."""
    if not loss.coupled:
        return grams
    outputs = loss.n_outputs
    size = grams.shape[1]
    each = np.arange(outputs)
    first, second = np.nonzero(each[:, None] < each)
    hessian = np.zeros((outputs, size, outputs, size))
    hessian[first, :, second] = hessian[second, :, first] = -grams
    hessian[each, :, each] = -hessian.sum(axis=2)
    return hessian.reshape(1, outputs * size, outputs * size)


class GramSum:
    """One thread's running sums, as padded `totals`."""

    def __init__(self, loss: Loss, center: Array, negligible: float = 0.0) -> None:
        self.totals = padded_squares(gram_count(loss), len(center) + 1)
        self._tile = padded_zeros(TILE_ROWS, len(center) + 1)
        self._coupled = loss.coupled
        self._center = center
        self._negligible = negligible

    def add(self, piece: Piece, curvature: Array) -> None:
        if self._coupled:
            curvature = pair_weights(curvature, row_totals(curvature), self._negligible)
        add_grams(piece.X, self._center, curvature, self._tile, self.totals)


class KeptGrams:
    """A datafit's latest Gram matrices, which are brought up to date as cheaply as possible."""

    def __init__(self, loss: Loss, center: Array, in_memory: bool) -> None:
        self._loss = loss
        self._center = center
        self._updates = in_memory and not loss.coupled
        self._totals = np.empty(0)  # padded, once all outputs have been summed
        self._fresh = np.zeros(gram_count(loss), bool)
        self._summed: dict[int, Array] = {}  # each piece's weights in `_totals`

    def moved(self, outputs: Outputs, totals: Array | None) -> None:
        """Note that these outputs have moved, and keep their new sums if the pass made any."""
        self._fresh[outputs] = totals is not None
        if totals is not None:
            self._keep(outputs, totals)

    def current(self, add_up: Callable[..., Any], outputs: Outputs, exact: bool) -> Array:
        """All the padded matrices, with those of `outputs` up to date. They are not copied.

        `add_up(outputs, task)` must sum `task(loss, curvatures)` over the rows.
        """
        if self._fresh[outputs].all():
            return self._totals
        if exact or not self._updates:
            negligible = 0.0 if exact else _NEGLIGIBLE
            self._keep(outputs, *add_up(outputs, partial(_sum_afresh, self._center, negligible)))
            self._summed.clear()
        else:
            (spared,) = add_up(outputs, partial(self._rows_spared, outputs))
            afresh = spared <= 0
            (totals,) = add_up(outputs, partial(self._sum_changes, outputs, afresh))
            positions = np.arange(len(self._fresh))[outputs]
            for at in np.flatnonzero(~afresh):
                totals[at] += self._totals[positions[at]]
            self._keep(outputs, totals)
        self._fresh[outputs] = exact
        return self._totals

    def _keep(self, outputs: Outputs, totals: Array) -> None:
        if len(totals) == len(self._fresh):
            self._totals = totals
            return
        if not len(self._totals):
            self._totals = padded_squares(len(self._fresh), len(self._center) + 1)
        self._totals[outputs] = totals

    def _rows_spared(self, outputs: Outputs, loss: Loss, curvatures: Curvatures) -> Array:
        spared = np.zeros(loss.n_outputs)
        for piece, curvature in curvatures:
            if piece.start not in self._summed:
                self._summed[piece.start] = np.zeros((self._loss.n_outputs, len(piece.y)))
            spared += rows_spared(curvature, self._summed[piece.start][outputs], STALE)
        return spared

    def _sum_changes(
        self, outputs: Outputs, afresh: Array, loss: Loss, curvatures: Curvatures
    ) -> Array:
        grams = GramSum(loss, self._center)
        for piece, curvature in curvatures:
            summed = self._summed[piece.start][outputs]
            grams.add(piece, take_changes(curvature, summed, STALE, afresh))
            self._summed[piece.start][outputs] = summed
        return grams.totals


def sum_diagonal_blocks(center: Array, loss: Loss, curvatures: Curvatures) -> Array:
    """Roughly, the padded blocks of a coupled loss's Hessian that pair each output with itself."""
    totals = padded_squares(loss.n_outputs, len(center) + 1)
    tile = padded_zeros(TILE_ROWS, len(center) + 1)
    for piece, curvature in curvatures:
        own = own_curvature(loss, curvature)
        add_grams(piece.X, center, own * (own >= _MINOR * own.max(axis=0)), tile, totals)
    return totals


def _sum_afresh(center: Array, negligible: float, loss: Loss, curvatures: Curvatures) -> Array:
    grams = GramSum(loss, center, negligible)
    for piece, curvature in curvatures:
        grams.add(piece, curvature)
    return grams.totals
