"""Newton's method for losses with kinks, on ever narrower smoothings of them."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gramian.descent.datafit import Datafit
from gramian.descent.penalties import Quadratic
from gramian.descent.solvers.newton import objective_value
from gramian.descent.solvers.options import NewtonOptions, Solution
from gramian.runtime import progress

Array = np.ndarray

_NARROWING = 0.2  # of the kink, from one stage to the next
_NARROWEST = 1e-11  # against the first width; past it, rounding decides which rows are on a kink


class _Stage(NamedTuple):
    width: float
    coef: Array
    value: Array


def gap_for(tol: float) -> float:
    """The relative duality gap at which a loss with kinks counts as minimised."""
    return max(tol / 100, 1e-12)


def newton_by_smoothing(
    newton: Callable[[Datafit, Quadratic, Array, NewtonOptions], Solution],
    datafit: Datafit,
    penalty: Quadratic,
    start: Array,
    width: float,
    options: NewtonOptions,
) -> Solution:
    """Minimise `datafit(coef) + penalty(coef)` for a piecewise linear loss, such as the hinge.

    Each stage runs `newton` with the kinks rounded over `width`, and the next narrows them.
    The minimiser is piecewise linear in the width, so the line through the last two stages starts
    the next one. Followed to width zero, it gives the answer, and does so exactly once the same
    rows stay on the kinks. The least objective is convex in the width, so its own line gives a
    lower bound, and the two together a duality gap to stop on.
    """
    gap = gap_for(options.tol)
    narrowest = _NARROWEST * width
    last = None
    n_iter = 0
    while True:
        smoothed = datafit.with_loss(datafit.loss.smoothed(width))
        left = NewtonOptions(math.sqrt(gap) / 30, options.max_iter - n_iter)
        with progress.listening(None):
            found = newton(smoothed, penalty, start, left)
        n_iter += found.n_iter
        stage = _Stage(width, found.coef, found.value)
        answer = start = stage.coef
        width *= _NARROWING
        if last is not None:
            start = _extrapolate(last, stage, width).coef
            _, answer, lower = _extrapolate(last, stage, 0.0)
            datafit.move_to(answer)
            upper = objective_value(datafit, penalty)
            reached = float(((upper - lower) / (upper + options.floor + 1e-300)).max())
            if found.converged and reached <= gap:
                progress.report("Newton steps", 1, 1)
                return Solution(answer, n_iter, True)
            progress.report("Newton steps", math.log(min(max(reached, 2 * gap), 1), gap), 1)
        if n_iter >= options.max_iter or width < narrowest:
            progress.report("Newton steps", 1, 1)
            return Solution(answer if found.converged else stage.coef, n_iter, False)
        last = stage


def _extrapolate(first: _Stage, second: _Stage, width: float) -> _Stage:
    reach = (width - second.width) / (second.width - first.width)
    coef = second.coef + reach * (second.coef - first.coef)
    return _Stage(width, coef, second.value + reach * (second.value - first.value))
