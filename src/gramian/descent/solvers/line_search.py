"""The minimum of the objective along a step, by safeguarded Newton iterations in one variable."""

import numpy as np

from gramian.descent.datafit import Datafit
from gramian.descent.losses.base import Outputs
from gramian.descent.penalties import Quadratic
from gramian.descent.solvers.options import inner

Array = np.ndarray

_LONGEST = 4.0  # in whole steps; on separable rows the minimum is at infinity
_FLAT = 0.05  # the share of the first slope that counts as none
_ROUNDS = 60


def search_line(
    datafit: Datafit,
    penalty: Quadratic,
    start: Array,
    step: Array,
    decrement: Array,
    end_slope: Array,
    outputs: Outputs,
) -> Array:
    """Find for each problem the length `t` that minimises the objective at `start + t * step`.

    The datafit's latest move must have been that step. The slope is `-decrement` at `t = 0`, and
    about `end_slope` at `t = 1`.
    """
    problems = len(decrement)
    bent = penalty.hessian_times(step)
    penalty_slope = inner(bent, start, problems)
    penalty_curvature = inner(bent, step, problems)
    low = np.zeros(problems)
    high = np.full(problems, _LONGEST if penalty.l1 is None else 1.0)
    found = np.zeros(problems, bool)
    with np.errstate(all="ignore"):
        length = np.fmin(decrement / np.maximum(decrement + end_slope, 0), 0.99 * high)
        for _ in range(_ROUNDS):
            slope, curvature = datafit.along_last_move(length, outputs)
            slope += penalty_slope + length * penalty_curvature
            if penalty.l1 is not None:
                signs = np.sign(start + length[:, None] * step)
                slope += inner(penalty.l1 * signs, step, problems)
            low = np.where(slope <= 0, length, low)
            high = np.where(slope <= 0, high, length)
            # A small rising slope proves a decrease only near a point where the slope still fell.
            flat = (np.abs(slope) <= _FLAT * decrement) & (
                slope * (length - low) <= low * decrement
            )
            found |= flat | (high - low <= 0.02 * low * (slope <= 0) + 1e-6 * low)
            if found.all():
                return length
            # Aim a little short from above, so as to land where the slope falls.
            guess = length - slope / (curvature + penalty_curvature) * np.where(slope > 0, 1.02, 1)
            middle = np.where(low, np.sqrt(low * high), high / 8)
            inside = (low < guess) & (guess < high)
            length = np.where(found, length, np.where(inside, guess, middle))
    return np.where(found, length, low)
