"""Newton's method with a line search, for a smooth loss and a quadratic or elastic-net penalty."""

import math
from typing import NamedTuple

import numpy as np

from gramian.descent.datafit import Datafit
from gramian.descent.losses.base import ALL, Outputs
from gramian.descent.penalties import Quadratic
from gramian.descent.solvers import rules
from gramian.descent.solvers.directions import Directions
from gramian.descent.solvers.line_search import search_line
from gramian.descent.solvers.options import NewtonOptions, Solution, inner
from gramian.runtime import progress
from gramian.runtime.errors import InputError

Array = np.ndarray


class _Objective(NamedTuple):
    """The objective of each problem, and the gradient of its smooth part."""

    coef: Array
    value: Array
    gradient: Array


def newton(
    datafit: Datafit,
    penalty: Quadratic,
    start: Array | None,
    options: NewtonOptions,
    directions: Directions | None = None,
) -> Solution:
    """Minimise `datafit(coef) + penalty(coef)` over coef of shape (n_outputs, n_features + 1).

    Independent outputs share every pass over the rows, but each takes steps of its own length and
    leaves once it has converged. That is after a step whose Newton decrement, twice the decrease
    that it promises, is near `tol ** 2` of the objective, and which keeps that promise. The rule
    does not depend on the units of the columns. With L1 this is proximal Newton: a step minimises
    the quadratic model plus the L1 term.

    Parameters
    ----------
    datafit : Datafit
        It is left at the solution.
    penalty : Quadratic
    start : ndarray or None
        None goes on from where the datafit is, which saves a pass along a path of penalties.
    options : NewtonOptions
    directions : Directions, optional
        From an earlier solve on this datafit, whose factor then serves as a preconditioner.
    """
    directions = directions or Directions(datafit, options.preconditioner)
    if start is not None:
        datafit.move_to(start, ALL, directions.needs_hessian)
    coef = datafit.coef.copy()
    live = np.arange(len(datafit.value))
    target = rules.target_for(options.tol)
    accuracy = np.ones(len(datafit.value))
    converged = True
    here = _objective(datafit, penalty, ALL)
    value = here.value.copy()
    n_iter = 0
    while len(live) and n_iter < options.max_iter:
        n_iter += 1
        outputs = _outputs(datafit, live)
        step = directions.step(penalty, here.coef, here.gradient, outputs, accuracy[live].max())
        decrement = -inner(here.gradient, step, len(live)) - _l1_change(penalty, here, step)
        if not math.isfinite(decrement.sum() + here.value.sum()):
            raise InputError(rules.TOO_LARGE)
        size = here.value + options.floor + 1e-300
        accuracy[live] = np.abs(decrement) / size
        going = accuracy[live] > rules.NEGLIGIBLE * target
        if not going.all():
            coef[outputs] = here.coef if penalty.l1 is None else here.coef + step  # for its zeros
            live = live[going]
            if not len(live):
                break
            here = _Objective(*(part[going] for part in here))
            step = step[going]
            decrement = decrement[going]
            outputs = _outputs(datafit, live)

        there, as_modelled = _advance(
            datafit, penalty, here, step, decrement, live, directions.needs_hessian
        )
        coef[outputs] = there.coef
        value[outputs] = there.value
        gained = there.value < here.value
        going = gained & ~(as_modelled & (accuracy[live] <= rules.LAST_STEP * target))
        here = there
        if not going.all():
            # Without a gain, rounding error hides whatever is left.
            converged &= accuracy[live[~gained]].max(initial=0) <= rules.stall_for(options.tol)
            live = live[going]
            if len(live):
                here = _Objective(*(part[going] for part in there))
        digits = math.log(min(max(accuracy.max(), target), 1.0)) / math.log(min(target, 0.5))
        progress.report("Newton steps", min(digits, 0.99), 1)
    progress.report("Newton steps", 1, 1)
    return Solution(coef, n_iter, bool(converged and not len(live)), value)


def objective_value(datafit: Datafit, penalty: Quadratic) -> Array:
    """Each problem's objective at the point where the datafit is."""
    return _objective(datafit, penalty, ALL).value


def _outputs(datafit: Datafit, problems: Array) -> Outputs:
    return ALL if len(problems) == len(datafit.value) else problems


def _objective(datafit: Datafit, penalty: Quadratic, outputs: Outputs) -> _Objective:
    coef = datafit.coef[outputs].copy()
    loss = datafit.value[outputs]
    penalty_gradient = penalty.hessian_times(coef)
    value = loss + inner(penalty_gradient, coef, len(loss)) / 2
    if penalty.l1 is not None:
        value += (penalty.l1 * np.abs(coef)).reshape(len(loss), -1).sum(axis=1)
    return _Objective(coef, value, datafit.gradient[outputs] + penalty_gradient)


def _l1_change(penalty: Quadratic, here: _Objective, step: Array) -> Array | float:
    if penalty.l1 is None:
        return 0.0
    change = penalty.l1 * (np.abs(here.coef + step) - np.abs(here.coef))
    return change.reshape(len(here.value), -1).sum(axis=1)


def _advance(
    datafit: Datafit,
    penalty: Quadratic,
    here: _Objective,
    step: Array,
    decrement: Array,
    live: Array,
    with_hessian: bool,
) -> tuple[_Objective, Array]:
    """Take the whole step, then search the line for the problems that it does not suit.

    Also returns the problems whose objective is flat at the step's end, as modelled.
    """
    outputs = _outputs(datafit, live)
    datafit.move_to(here.coef + step, outputs, with_hessian)
    there = _objective(datafit, penalty, outputs)
    end_slope = inner(there.gradient, step, len(live))
    suits = there.value <= here.value * (1 + rules.ROUNDING) - rules.ARMIJO * decrement
    as_modelled = suits
    if penalty.l1 is None:
        as_modelled = suits & (np.abs(end_slope) <= rules.AS_MODELLED * decrement)
    if datafit.in_memory:  # a search of chunks would cost passes
        suits = as_modelled
    if suits.all():
        return there, as_modelled
    searched = _outputs(datafit, live[~suits])
    part = ALL if datafit.loss.coupled else ~suits
    lengths = search_line(
        datafit, penalty, here.coef[part], step[part], decrement[part], end_slope[part], searched
    )
    datafit.move_to(here.coef[part] + lengths[:, None] * step[part], searched, with_hessian)
    return _objective(datafit, penalty, outputs), as_modelled
