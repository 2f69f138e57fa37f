"""The compiled steps of an epoch. `frame` is the (shift, inverse, lag) of `Scaling.for_rows`."""

from typing import Any, NamedTuple

import numpy as np

from gramian.data.access import entry, is_sparse, look_ahead, prefetch_row, span, weight_of
from gramian.descent.losses.huber import huber_gradient
from gramian.descent.penalties import penalised_step
from gramian.runtime.jit import jit
from gramian.runtime.raw import prefetch

Array = np.ndarray


class Plan(NamedTuple):
    """What every step of an epoch shares."""

    rate: float
    decay: float  # the fall in the rate from one row to the next
    batch_size: int
    sync_every: int  # rows between updates that touch every coefficient
    delta: float
    reduced: bool
    has_intercept: bool


@jit(inline=True, reorder=True)
def _products(X: Any, row: int, frame: Any, now: Array, then: Array) -> tuple[float, float, float]:
    """A scaled row's products with the coefficients, the anchor's and the lag."""
    shift, inverse, lag = frame
    with_now = with_then = with_lag = 0.0
    first, last = span(X, row)
    for position in range(first, last):
        j, value = entry(X, row, position)
        scaled = (value - shift[j]) * inverse[j]
        with_now += scaled * now[j]
        with_then += scaled * then[j]
        if is_sparse(X):
            with_lag += scaled * lag[j]
    return with_now, with_then, with_lag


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
    last_settled: Array,
) -> None:
    """Step through the rows in `order`, after `done` others, changing `theta` in place.

    Between syncs the true coefficients are `coef + pending_centering * lag`, so a step on centred
    columns touches only the entries that a sparse row stores.
    """
    X, y, weights = piece.X, piece.y, piece.weights
    shift, inverse, lag = frame
    coef, then = theta[1:], anchor[1:]
    lag_lag, lag_then, lag_coef = _inner(lag, lag), _inner(lag, then), _inner(lag, coef)
    pushes, lags = np.empty(plan.batch_size), np.empty(plan.batch_size)
    pending_centering = elapsed = 0.0
    settled, stop, lead = 0, len(order), look_ahead(X)
    for begin in range(0, stop, plan.batch_size):
        size = min(plan.batch_size, stop - begin)
        rate = plan.rate - plan.decay * (done + begin)
        for k in range(size):
            ahead = order[min(begin + k + lead, stop - 1)]
            prefetch_row(X, ahead, 0)
            prefetch(y, ahead)
            prefetch(weights, ahead)
            row = order[begin + k]
            now, before, lags[k] = _products(X, row, frame, coef, then)
            target = (y[row] - shift[-1]) * inverse[-1]
            residual = theta[0] + now - lag_coef + pending_centering * (lags[k] - lag_lag) - target
            slope = huber_gradient(residual, plan.delta)
            if plan.reduced:
                slope -= huber_gradient(anchor[0] + before - lag_then - target, plan.delta)
            pushes[k] = rate / size * weight_of(weights, row) * slope
        for k in range(size):
            row, push = order[begin + k], pushes[k]
            prefetch_row(X, order[min(begin + k + lead, stop - 1)], 1)
            first, last = span(X, row)
            for position in range(first, last):
                j, value = entry(X, row, position)
                coef[j] -= push * ((value - shift[j]) * inverse[j])
            theta[0] -= push * plan.has_intercept
            lag_coef -= push * lags[k]
            pending_centering += push
        elapsed += rate
        if begin + size - settled >= plan.sync_every or begin + size == stop:
            if is_sparse(X):
                for column in range(len(coef)):
                    coef[column] += pending_centering * lag[column]
            penalised_step(theta, last_settled, drift, elapsed, penalty)
            lag_coef = _inner(lag, coef) if is_sparse(X) else 0.0
            pending_centering, elapsed, settled = 0.0, 0.0, begin + size


@jit(reorder=True)
def fill_lengths(X: Any, frame: Any, out: Array) -> None:
    """The squared length of each centred and scaled row."""
    shift, inverse, lag = frame
    lag_lag = _inner(lag, lag)
    for row in range(len(out)):
        total = lag_lag
        first, last = span(X, row)
        for position in range(first, last):
            j, value = entry(X, row, position)
            scaled = (value - shift[j]) * inverse[j]
            total += scaled * (scaled - 2 * lag[j]) if is_sparse(X) else scaled * scaled
        out[row] = total
