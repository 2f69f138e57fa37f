"""The minimum of the objective along a step, by safeguarded Newton iterations in one variable."""

import numpy as np

from gramian.descent.datafit import Datafit
from gramian.descent.losses.base import Outputs
from gramian.descent.penalties import Quadratic
from gramian.descent.solvers import rules
from gramian.descent.solvers.options import inner

Array = np.ndarray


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
    high = np.full(problems, rules.LONGEST if penalty.l1 is None else 1.0)
    found = np.zeros(problems, bool)
    with np.errstate(all="ignore"):
        length = np.fmin(decrement / np.maximum(decrement + end_slope, 0), 0.99 * high)
    for _ in range(rules.SEARCH_ROUNDS):
        slope, curvature = datafit.along_last_move(length, outputs)
        slope += penalty_slope + length * penalty_curvature
        curvature += penalty_curvature
        if penalty.l1 is not None:
            slope += inner(penalty.l1 * np.sign(start + length[:, None] * step), step, problems)
        for p in np.flatnonzero(~found):
            found[p], following, low[p], high[p] = rules.narrow(
                length[p], slope[p], curvature[p], decrement[p], low[p], high[p]
            )
            length[p] = length[p] if found[p] else following
        if found.all():
            break
    return np.where(found, length, low)
