"""From settings and rows to a finished descent: pick the scaling and the method, then run it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
from sklearn.utils import check_random_state

from gramian.data.block import Block
from gramian.data.chunks import Blocks
from gramian.descent.least_squares.measure import measure_stats, typical_target
from gramian.descent.least_squares.objective import Objective, State
from gramian.descent.least_squares.scaling import Scaling
from gramian.descent.least_squares.statistics import SufficientStats, reciprocal
from gramian.descent.losses.huber import HUBER_WIDTH
from gramian.descent.penalties import Penalty
from gramian.descent.solvers import first_order
from gramian.descent.solvers.epochs import Epochs
from gramian.runtime import progress

if TYPE_CHECKING:
    from gramian.descent.regressor import GDRegressor

# With tol="auto", a gradient under ENOUGH counts as converged. Our own schedules gain digits at a
# steady pace, so they aim further.
ENOUGH = 1e-6
_AIM, _QUADRATIC_AIM = 1e-11, 1e-14
_PATIENCE = 20


@dataclass
class Descent:
    """A finished run. `costs` has one entry per step; `path`, if kept, also has the start."""

    objective: Objective
    state: State
    costs: list[float] = field(default_factory=list)
    path: list[State] = field(default_factory=list)
    gradient_norm: float = math.inf
    converged: bool = False
    exhausted: bool = False


def stats_for(model: "GDRegressor", rows: Blocks) -> SufficientStats:
    """The stats of the rows, with products if they spare batch steps or a second pass an epoch."""
    in_chunks = model.loss == "squared_error" and not isinstance(rows, Block)
    return measure_stats(rows, products=model.method == "batch" or in_chunks)


def build_objective(model: "GDRegressor", rows: Blocks, stats: SufficientStats) -> Objective:
    """The model's cost: in the user's scaling for a numeric rate, and else in a balanced one."""
    if model.loss == "huber" and stats.typical is None:
        stats = stats._replace(typical=typical_target(rows))
    stated = scaling = Scaling.stated(stats, model.standardize, bool(model.fit_intercept))
    l1_share = {"l1": 1.0, "elasticnet": model.l1_ratio}.get(model.penalty or "", 0.0)
    alpha = model.alpha if model.penalty else 0.0
    column_units = reciprocal(stated.inverse[:-1]) * (alpha > 0)
    ridge = math.sqrt(alpha * (1 - l1_share)) * column_units
    if model.learning_rate == "auto":
        scaling = Scaling.balanced(stats, stated.has_intercept, ridge if alpha else None)
    penalty = Penalty(*np.zeros((3, len(stats.mean))))
    if alpha:
        penalty.l1[1:] = (
            alpha * l1_share * column_units * scaling.inverse[:-1] * scaling.inverse[-1]
        )
        penalty.l2[1:] = (ridge * scaling.inverse[:-1]) ** 2
    objective = Objective(rows, stats, scaling, penalty)
    if model.loss == "huber":
        objective.adaptive = model.huber_delta == "auto"
        spread = Scaling.balanced(stats, stated.has_intercept).target_unit
        delta = HUBER_WIDTH * spread if objective.adaptive else float(model.huber_delta)
        objective.delta = delta / scaling.target_unit
    return objective


def descend(
    model: "GDRegressor",
    objective: Objective,
    start: np.ndarray,
    max_iter: int | None,
    *,
    keep_path: bool = False,
    method: str | None = None,
) -> Descent:
    """Step from `start` until the gradient_norm is small, progress stops or the steps run out.

    `method`, if given, replaces the model's.
    """
    scheduled = model.learning_rate == "auto"
    method = method or model.method
    quadratic = objective.delta == math.inf and not objective.penalty.l1.any()
    conjugate = scheduled and quadratic and method == "batch"
    if model.tol is None or model.tol == "auto":
        enough = ENOUGH
        aim = _QUADRATIC_AIM if conjugate else _AIM if scheduled else ENOUGH
    else:
        enough = aim = float(model.tol)
    limit = max_iter or (10_000 if scheduled and method == "batch" else 1000)
    run = Descent(objective, objective.at(start))
    run.path.append(run.state)
    if conjugate:
        steps = first_order.conjugate_gradient(objective, run.state, max(aim, _QUADRATIC_AIM))
    else:
        steps = _steps(model, method, objective, run.state)

    # Constant stochastic steps hover at some distance; other descents stall only on rounding.
    hovers = not scheduled and method != "batch"
    best, best_step, shown = math.inf, 0, not (conjugate and objective.system is not None)
    for step, state in enumerate(islice(steps, limit), 1):
        run.state = state
        run.costs.append(state.cost)
        if keep_path:
            run.path.append(state)
        if shown:
            progress.report("Descending", step, limit)
        if model.tol is None or conjugate:
            continue
        gradient_norm = max(objective.gradient_norm(state), objective.threshold_drift(state))
        if (measure := state.cost if hovers else gradient_norm) < best:
            best, best_step = measure, step
        # Under momentum the gradient_norm swings, the more slowly the longer the descent is.
        stalled = step - best_step >= max(_PATIENCE, 0 if hovers else step // 4)
        if gradient_norm <= aim or (stalled and (hovers or gradient_norm <= enough)):
            break
    run.exhausted = len(run.costs) == limit
    if run.exhausted and conjugate:
        run.state = objective.at(run.state.theta)
    elif shown and not run.exhausted:
        progress.report("Descending", limit, limit)
    run.gradient_norm = max(
        objective.gradient_norm(run.state), objective.threshold_drift(run.state)
    )
    run.converged = bool(run.gradient_norm <= enough)
    return run


def _steps(
    model: "GDRegressor", method: str, objective: Objective, state: State
) -> Iterator[State]:
    scheduled, epochs = model.learning_rate == "auto", None
    if method != "batch":
        # The count of rows makes each call of partial_fit shuffle afresh.
        seed = [check_random_state(model.random_state).randint(2**31), objective.stats.rows]
        batch_size = model.batch_size if method == "minibatch" else 1
        epochs = Epochs(objective, batch_size, np.random.default_rng(seed), scheduled)
    if not scheduled:
        return first_order.fixed_rate(objective, state, float(model.learning_rate), epochs)
    return first_order.accelerated(objective, state, epochs)
