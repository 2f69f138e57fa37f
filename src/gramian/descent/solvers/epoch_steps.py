"""The compiled steps of an epoch. `frame` is the result of `Scaling.for_rows`."""

from typing import Any, NamedTuple

import numpy as np

from gramian.data.access import entry, is_sparse, look_ahead, prefetch_row, span, weight_of
from gramian.descent.losses.huber import huber_gradient
from gramian.descent.penalties import penalised_step
from gramian.runtime.jit import jit
from gramian.runtime.raw import prefetch

Array = np.ndarray


class EpochPlan(NamedTuple):
    """What every step of an epoch shares."""

    rate: float
    decay: float  # the fall in the rate from one row to the next
    batch_size: int
    sync_every: int  # rows between updates that touch every coefficient
    delta: float
    reduced: bool  # whether a row's gradient at the anchor is subtracted, as in SVRG
    has_intercept: bool


@jit(inline=True, reorder=True)
def _products(
    X: Any, row: int, frame: Any, now: Array, at_anchor: Array
) -> tuple[float, float, float]:
    """A scaled row's products with the coefficients, the anchor's and the center_offset."""
    shift, inverse, center_offset = frame
    with_now = with_anchor = with_offset = 0.0
    first, last = span(X, row)
    for position in range(first, last):
        j, value = entry(X, row, position)
        scaled = (value - shift[j]) * inverse[j]
        with_now += scaled * now[j]
        with_anchor += scaled * at_anchor[j]
        if is_sparse(X):
            with_offset += scaled * center_offset[j]
    return with_now, with_anchor, with_offset


@jit(inline=True, reorder=True)
def _inner(first: Array, second: Array) -> float:
    total = 0.0
    for j in range(len(first)):
        total += first[j] * second[j]
    return total


@jit
def take_steps(
    piece: Any,
    order: Array,
    done: int,
    frame: Any,
    plan: Any,
    anchor: Array,
    drift: Array,
    penalty: Any,
    theta: Array,
    last_synced: Array,
) -> None:
    """Step through the rows in `order`, after `done` others, changing `theta` in place.

    The penalty, the anchor's full gradient `drift` and the centring of sparse columns touch every
    coefficient, so they are applied only at a sync, every `plan.sync_every` rows. In between, the
    true coefficients are `coef + pending_centering * center_offset`.
    """
    X, y, weights, _ = piece
    shift, inverse, center_offset = frame
    coef = theta[1:]
    at_anchor = anchor[1:]
    offset_square = _inner(center_offset, center_offset)
    offset_at_anchor = _inner(center_offset, at_anchor)
    offset_at_coef = _inner(center_offset, coef)
    factors = np.empty(plan.batch_size)
    row_offsets = np.empty(plan.batch_size)
    pending_centering = elapsed = 0.0
    synced = 0
    stop = len(order)
    lead = look_ahead(X)
    for begin in range(0, stop, plan.batch_size):
        size = min(plan.batch_size, stop - begin)
        rate = plan.rate - plan.decay * (done + begin)
        for k in range(size):
            ahead = order[min(begin + k + lead, stop - 1)]
            prefetch_row(X, ahead, 0)
            prefetch(y, ahead)
            prefetch(weights, ahead)
            row = order[begin + k]
            now, before, row_offsets[k] = _products(X, row, frame, coef, at_anchor)
            target = (y[row] - shift[-1]) * inverse[-1]
            residual = (
                theta[0]
                + now
                - offset_at_coef
                + pending_centering * (row_offsets[k] - offset_square)
                - target
            )
            gradient = huber_gradient(residual, plan.delta)
            if plan.reduced:
                gradient -= huber_gradient(
                    anchor[0] + before - offset_at_anchor - target, plan.delta
                )
            factors[k] = rate / size * weight_of(weights, row) * gradient
        for k in range(size):
            row = order[begin + k]
            factor = factors[k]
            prefetch_row(X, order[min(begin + k + lead, stop - 1)], 1)
            first, last = span(X, row)
            for position in range(first, last):
                j, value = entry(X, row, position)
                coef[j] -= factor * ((value - shift[j]) * inverse[j])
            theta[0] -= factor * plan.has_intercept
            offset_at_coef -= factor * row_offsets[k]
            pending_centering += factor
        elapsed += rate
        if begin + size - synced >= plan.sync_every or begin + size == stop:
            if is_sparse(X):
                for column in range(len(coef)):
                    coef[column] += pending_centering * center_offset[column]
            penalised_step(theta, last_synced, drift, elapsed, penalty)
            offset_at_coef = _inner(center_offset, coef) if is_sparse(X) else 0.0
            pending_centering = 0.0
            elapsed = 0.0
            synced = begin + size


@jit(reorder=True)
def fill_lengths(X: Any, frame: Any, out: Array) -> None:
    """The squared length of each centred and scaled row."""
    shift, inverse, center_offset = frame
    offset_square = _inner(center_offset, center_offset)
    for row in range(len(out)):
        total = offset_square
        first, last = span(X, row)
        for position in range(first, last):
            j, value = entry(X, row, position)
            scaled = (value - shift[j]) * inverse[j]
            total += scaled * (scaled - 2 * center_offset[j]) if is_sparse(X) else scaled * scaled
        out[row] = total
