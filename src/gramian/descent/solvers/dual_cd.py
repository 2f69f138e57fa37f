"""Dual coordinate descent, for SVM losses with an L2 penalty on wide rows in memory."""

import math
from typing import Any, NamedTuple

import numpy as np

from gramian.data.access import entry, prefetch_row, span
from gramian.data.block import VALUES_PER_CALL, Block
from gramian.descent.losses.huber import huber_gradient, huber_value
from gramian.descent.losses.interval import IntervalLoss
from gramian.descent.solvers.options import NewtonOptions, Solution
from gramian.descent.solvers.rules import target_for
from gramian.descent.solvers.smoothing import gap_for
from gramian.runtime.jit import jit
from gramian.runtime.raw import borrowed, prefetch
from gramian.runtime.threads import checkpoint, tracked_map

Array = np.ndarray

_AHEAD = 4  # rows between asking for one and using it
_GAP_OVER_ERROR = 5  # an epoch meets rows before it corrects them, so its gap overstates the error
_SHORTEST_EPOCH = 0.02  # the share of a pass that an epoch counts as, however few rows are left
_TRIAL_EPOCHS = 6  # before the pace is judged
_RECHECK = 1e-4  # shrunk rows return each time the gap of the others has fallen by this factor


class DualProblem(NamedTuple):
    """One output's dual. The arrays have one entry for each row."""

    low: Array
    high: Array
    weights: Array  # the row's weight times C
    squared_norms: Array  # with the intercept's column
    intercept_square: float  # of the value in that column
    scale: float
    delta: float


class DualCoordinateDescent:
    """Minimises `|coef|^2 / 2 + C * sum(weights * loss)`, for each output on a thread of its own.

    The intercept is the coefficient of a constant column of value `intercept_scaling`, times that
    value. The dual has one variable a row, with `coef = dual @ X`. Each in turn is set to its best
    value, in random order, and rows that rest at a bound are shrunk away: LIBLINEAR's method,
    which it cites as Algorithm 3 of Hsieh and others (ICML 2008). It stops on the duality gap.

    Each solve starts from the dual variables of the one before.
    """

    def __init__(self, block: Block, loss: IntervalLoss, intercept_scaling: float) -> None:
        self._block = block
        self._loss = loss
        self._intercept_square = float(intercept_scaling) ** 2
        norms = block.spread(lambda pieces: [_squared_norms(p.X, len(p.y)) for p in pieces])
        self._squared_norms = np.concatenate(norms) + self._intercept_square
        if not np.isfinite(self._squared_norms).all():
            block.require_finite()
        self._C = 0.0
        self._dual = np.zeros((loss.n_outputs, len(block.y)))
        self._coef = np.zeros((loss.n_outputs, block.n_features + 1))

    def solve(self, C: float, options: NewtonOptions, max_passes: float) -> Solution:
        """Give up on an output if, at its pace so far, it would need more than `max_passes`.

        An iteration is as many visits as there are rows.
        """
        if C < self._C:  # the dual variables' bounds have shrunk
            self._dual *= C / self._C
            self._coef *= C / self._C
        self._C = C
        outputs = range(self._loss.n_outputs)
        threads = self._block.threads
        results = tracked_map(
            "Coordinate descent", lambda k: self._solve(k, C, options, max_passes), outputs, threads
        )
        epochs, converged = zip(*results, strict=True)
        return Solution(self._coef.copy(), max(epochs), all(converged))

    def _solve(
        self, output: int, C: float, options: NewtonOptions, max_passes: float
    ) -> tuple[int, bool]:
        block = self._block
        loss = self._loss.select(np.array([output]))
        low, high, weights = loss.intervals(block.y, block.weights)
        problem = DualProblem(
            low, high, C * weights, self._squared_norms, self._intercept_square, *loss.shape
        )
        X = block.view()
        coef = self._coef[output]
        dual = self._dual[output]
        goal = _GAP_OVER_ERROR * target_for(options.tol) if loss.smooth else gap_for(options.tol)
        every_row = np.flatnonzero(weights)
        random = np.random.default_rng(output)
        rows_per_call = 1 + VALUES_PER_CALL * len(block.y) // (1 + block.n_values)
        active = every_row.copy()
        shrink_at = np.inf
        passes = 0.0
        gaps: list[float] = []
        while passes < options.max_iter:
            is_whole = len(active) == len(every_row)
            passes += max(len(active) / len(every_row), _SHORTEST_EPOCH)
            random.shuffle(active)
            totals = np.zeros(3)
            kept = 0
            for first in range(0, len(active), rows_per_call):
                checkpoint()
                last = min(first + rows_per_call, len(active))
                kept = _visit(X, problem, active, first, last, kept, shrink_at, dual, coef, totals)
            active = active[:kept]
            gap, value, shrink_at = totals
            if is_whole:
                objective = value + np.einsum("n,n", coef[:-1], coef[:-1]) / 2
                recheck_at = max(goal * objective, _RECHECK * gap)
                if gap <= goal * objective:
                    return min(math.ceil(passes), options.max_iter), True
            gaps.append(gap / objective)
            epochs_left = _epochs_left(gaps, goal) if len(gaps) >= _TRIAL_EPOCHS else 0.0
            is_slow = epochs_left * len(active) / len(every_row) > max_passes
            if is_slow or passes > max_passes or not np.isfinite(gap):
                break
            if not is_whole and gap <= recheck_at:
                active = every_row.copy()
                gaps.clear()
        return min(math.ceil(passes), options.max_iter), False


def _epochs_left(gaps: list[float], goal: float) -> float:
    """How long the relative gap would take to reach `goal`, falling as in its latter half."""
    half = len(gaps) // 2
    now = max(min(gaps[half:]), goal)
    fall = math.log(max(min(gaps[:half]), now) / now) / (len(gaps) - half)
    return math.log(now / goal) / max(fall, 1e-9)


@jit(reorder=True)
def _squared_norms(X: Any, rows: int) -> Array:
    norms = np.empty(rows)
    for row in range(rows):
        total = 0.0
        begin, end = span(X, row)
        for position in range(begin, end):
            total += entry(X, row, position)[1] ** 2
        norms[row] = total
    return norms


@jit(reorder=True)
def _visit(
    X: Any,
    problem: DualProblem,
    active: Array,
    first: int,
    last: int,
    kept: int,
    shrink_at: float,
    dual: Array,
    coef: Array,
    totals: Array,
) -> int:
    """Update the rows `active[first:last]`, and list those that stay active from `kept` on.

    A row is shrunk if its variable rests at a bound, and its prediction would have to move by
    `shrink_at` to change that. `totals` gathers the duality gap, the loss, and the largest KKT
    violation, each as the rows were met. Returns the new `kept`.
    """
    X = borrowed(X)
    problem = borrowed(problem)
    for at in range(first, last):
        ahead = active[min(at + _AHEAD, last - 1)]
        prefetch_row(X, ahead, 0)
        prefetch_row(X, ahead, 1)
        prefetch(dual, ahead)
        row = active[at]
        begin, end = span(X, row)
        prediction = coef[-1]
        for position in range(begin, end):
            j, value = entry(X, row, position)
            prediction += value * coef[j]

        old = dual[row]
        low = problem.low[row]
        high = problem.high[row]
        stiffness = problem.weights[row] * problem.scale
        bound = stiffness * problem.delta
        outside = max(low - prediction, prediction - high)  # negative inside the interval
        cost = 0.0
        if outside > 0:
            cost = stiffness * huber_value(outside, huber_gradient(outside, problem.delta))
        # The dual's derivative, on the side of zero where the variable is or would go.
        pull = (low if old > 0 or (old == 0 and prediction < low) else high) - prediction
        totals[0] += cost + (old * (old / (2 * stiffness) - pull) if old else 0.0)
        totals[1] += cost
        slack = -outside if old == 0 else pull * np.sign(old) if abs(old) == bound else -1.0
        if slack <= shrink_at:
            active[kept] = row
            kept += 1
        if slack >= 0:
            continue

        norm = problem.squared_norms[row]
        without = prediction - old * norm  # the prediction if the variable were zero
        new = (min(max(without, low), high) - without) / (norm + 1 / stiffness)
        new = min(max(new, -bound), bound)
        totals[2] = max(totals[2], abs(pull - old / stiffness))
        dual[row] = new
        change = new - old
        coef[-1] += change * problem.intercept_square
        for position in range(begin, end):
            j, value = entry(X, row, position)
            coef[j] += change * value
    return kept
