"""Newton's method in one compiled call, for problems whose steps are quicker than Python's calls.

It follows the rules of `newton`, with two economies of rows in memory: predictions are updated
along each step, and so the line search costs no pass.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from gramian.data.block import Block
from gramian.descent.datafit import Datafit
from gramian.descent.design.cholesky import factor_each, solve_each
from gramian.descent.design.grams import STALE, add_grams, rows_spared, take_changes
from gramian.descent.design.products import add_transposed, predict
from gramian.descent.design.tiles import TILE_ROWS, padded_squares, padded_zeros
from gramian.descent.losses.base import Derivatives
from gramian.descent.losses.packed import PackedLoss, fill_derivatives, packed
from gramian.descent.penalties import Quadratic
from gramian.descent.solvers import rules
from gramian.descent.solvers.options import NewtonOptions, Solution
from gramian.runtime import progress
from gramian.runtime.errors import InputError
from gramian.runtime.jit import jit
from gramian.runtime.threads import checkpoint, parallel_map

Array = np.ndarray

_STEPS_PER_CALL = 30  # so that Ctrl-C is prompt
_EXACT_BELOW = 2000  # rows; on fewer, a stale Hessian saves less than its extra steps cost
_SHARED_FROM = 10_000  # values of X, from which an output outlasts waking a thread
_GOING, _CONVERGED, _STALLED = range(3)


class _Problem(NamedTuple):
    X: Any
    y: Array
    weights: Array
    loss: PackedLoss
    center: Array
    fit_intercept: bool
    penalty: Array  # its Hessian
    target: float  # the relative decrement to reach
    stall: float  # the one that still counts as converged where rounding stops all gain
    floor: float


def compiled_newton(
    datafit: Datafit, penalty: Quadratic, start: Array, options: NewtonOptions
) -> Solution:
    """`newton` for a `packed` loss on one contiguous block, without L1. Outputs share threads.

    The datafit only describes the problem: it is not moved.
    """
    block = datafit.blocks
    loss = packed(datafit.loss)
    assert isinstance(block, Block) and loss is not None
    problem = _Problem(
        block.view(),
        block.y,
        block.weights,
        loss,
        datafit.center,
        datafit.fit_intercept,
        penalty.matrix,
        rules.target_for(options.tol),
        rules.stall_for(options.tol),
        float(options.floor),
    )
    coef = start.copy()
    outputs, terms = coef.shape
    value = np.empty(outputs)
    n_iter = np.zeros(outputs, np.int64)
    status = np.full(outputs, _GOING)
    threads = min(block.threads, outputs) if block.n_values >= _SHARED_FROM else 1
    queue = iter(range(outputs))

    def work(_: int) -> None:
        tile = padded_zeros(TILE_ROWS, terms)
        squares = padded_squares(2, terms)
        for k in queue:
            while True:
                checkpoint()
                limit = min(_STEPS_PER_CALL, options.max_iter - int(n_iter[k]))
                steps, status[k], value[k] = _minimise(problem, k, limit, coef[k], tile, squares)
                n_iter[k] += steps
                if status[k] != _GOING or n_iter[k] >= options.max_iter:
                    break
            progress.report("Newton steps", k + 1, outputs)

    parallel_map(work, range(threads), threads)
    if not math.isfinite(value.sum()):
        block.require_finite()
        raise InputError(rules.TOO_LARGE)
    return Solution(coef, int(n_iter.max()), bool((status == _CONVERGED).all()), value)


@jit(reorder=True)
def _dot(first: Array, second: Array) -> float:
    total = 0.0
    for j in range(len(first)):
        total += first[j] * second[j]
    return total


@jit
def _predict(problem: _Problem, coef: Array, out: Array) -> None:
    uncentred = np.empty((1, len(coef)))
    for j in range(len(coef)):
        uncentred[0, j] = coef[j]
    uncentred[0, -1] -= _dot(problem.center, coef)
    predict(problem.X, uncentred, out[:0], out)


@jit
def _minimise(
    problem: _Problem, output: int, limit: int, coef: Array, tile: Array, squares: Array
) -> tuple[int, int, float]:
    """Take up to `limit` steps on `coef`. Returns their number, a status and the objective."""
    rows = len(problem.y)
    terms = len(coef)
    predictions = np.empty((1, rows))
    trial = np.empty((1, rows))
    move = np.empty((1, rows))
    summed = np.zeros((1, rows))
    at = Derivatives(np.empty(1), np.empty((1, rows)), np.empty((1, rows)))
    gradient = np.empty((1, terms))
    step = np.empty((1, terms))
    pull = np.empty(terms)  # the penalty's gradient
    gram = squares[:1]
    factor = squares[1:]
    first = np.zeros(1, np.int64)
    afresh = np.empty(1, np.bool_)
    stale = STALE if rows >= _EXACT_BELOW else 0.0

    _predict(problem, coef, predictions)
    if not math.isfinite(_dot(predictions[0], predictions[0])):
        return 0, _STALLED, math.nan
    fill_derivatives(problem.loss, output, problem.y, problem.weights, predictions, at)
    status = _GOING
    before = math.inf
    accuracy = 1.0
    for steps in range(limit + 1):
        for j in range(terms):
            pull[j] = _dot(problem.penalty[j], coef)
            gradient[0, j] = 0.0
        value = at.value[0] + _dot(pull, coef) / 2
        if status == _GOING and not value < before:
            status = _CONVERGED if accuracy <= problem.stall else _STALLED
        if status != _GOING or steps == limit:
            break
        before = value

        add_transposed(problem.X, at.gradient, gradient)
        for j in range(terms - 1):
            gradient[0, j] += pull[j] - gradient[0, -1] * problem.center[j]
        gradient[0, -1] = (gradient[0, -1] + pull[-1]) * problem.fit_intercept
        afresh[0] = rows_spared(at.curvature, summed, stale)[0] <= 0
        if afresh[0]:
            gram.fill(0.0)
        changes = take_changes(at.curvature, summed, stale, afresh)
        add_grams(problem.X, problem.center, changes, tile, gram)
        for j in range(terms):
            gram[0, j, terms - 1] *= problem.fit_intercept
            step[0, j] = -gradient[0, j]
        factor_each(gram, first, terms, problem.penalty, factor)
        solve_each(factor, first, step)
        decrement = -_dot(gradient[0], step[0])
        accuracy = abs(decrement) / (value + problem.floor + 1e-300)
        if not math.isfinite(decrement):
            return steps + 1, _STALLED, math.nan
        if accuracy <= rules.NEGLIGIBLE * problem.target:
            return steps + 1, _CONVERGED, value

        _predict(problem, step[0], move)
        penalty_slope = _dot(pull, step[0])
        penalty_curvature = 0.0
        for j in range(terms):
            penalty_curvature += step[0, j] * _dot(problem.penalty[j], step[0])
        length = 1.0
        low = 0.0
        high = rules.LONGEST
        for attempt in range(rules.SEARCH_ROUNDS + 1):
            for row in range(rows):
                trial[0, row] = predictions[0, row] + length * move[0, row]
            fill_derivatives(problem.loss, output, problem.y, problem.weights, trial, at)
            slope = _dot(at.gradient[0], move[0]) + penalty_slope + length * penalty_curvature
            if attempt == 0 and abs(slope) <= rules.FLAT * decrement:
                penalty_value = _dot(pull, coef) / 2 + penalty_slope + penalty_curvature / 2
                if at.value[0] + penalty_value <= value * (1 + rules.ROUNDING):
                    break
            curvature = penalty_curvature + _weighted_squares(at.curvature[0], move[0])
            found, following, low, high = rules.narrow(
                length, slope, curvature, decrement, low, high
            )
            if found or attempt == rules.SEARCH_ROUNDS:
                break
            length = following
        predictions, trial = trial, predictions
        for j in range(terms):
            coef[j] += length * step[0, j]
        if abs(length - 1) <= rules.AS_MODELLED and accuracy <= rules.LAST_STEP * problem.target:
            status = _CONVERGED
    return steps, status, value


@jit(reorder=True)
def _weighted_squares(weights: Array, values: Array) -> float:
    total = 0.0
    for j in range(len(values)):
        total += weights[j] * values[j] * values[j]
    return total
