"""Batch, mini-batch and stochastic gradient descent on squared or Huber loss: when to stop."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_random_state

from gramian.descent.least_squares.objective import Iterate, Objective
from gramian.descent.least_squares.statistics import SufficientStats
from gramian.descent.solvers import first_order
from gramian.descent.solvers.epochs import Epochs
from gramian.runtime import progress

# With tol="auto", a gradient norm under ENOUGH counts as converged. Automatic steps gain digits at
# a steady pace, so they aim further.
ENOUGH = 1e-6
_AIM = 1e-11
_QUADRATIC_AIM = 1e-14
_PATIENCE = 20  # steps without a new best, after which a descent has stalled


class DescentOptions(NamedTuple):
    """How to descend. The fields are `GDRegressor`'s parameters; a `rate` of None is "auto"."""

    method: str = "batch"
    rate: float | None = None
    max_iter: int | None = None
    tol: float | str | None = "auto"
    batch_size: int = 32
    random_state: Any = None

    @property
    def scheduled(self) -> bool:
        """Whether the solver chooses its own steps."""
        return self.rate is None


class Descent(NamedTuple):
    """A finished run. `costs` has one entry per step; `path`, if kept, also has the start."""

    objective: Objective
    stats: SufficientStats
    state: Iterate
    costs: list[float]
    path: list[Iterate]
    gradient_norm: float
    converged: bool
    exhausted: bool


def descend(
    objective: Objective, start: np.ndarray, options: DescentOptions, keep_path: bool = False
) -> Descent:
    """Minimise the objective over `theta`, of shape (n_features + 1,) with the intercept first.

    A numeric rate gives the textbook steps. Otherwise a quadratic cost gets conjugate gradient,
    and any other gets Nesterov's accelerated proximal gradient, over whole-batch steps or SVRG
    epochs. It stops when the gradient is small, progress ends, or the steps run out.
    """
    is_batch = options.method == "batch"
    is_quadratic = objective.delta == math.inf and not objective.penalty.l1.any()
    is_conjugate = options.scheduled and is_quadratic and is_batch
    if options.tol is None or options.tol == "auto":
        enough = ENOUGH
        aim = _QUADRATIC_AIM if is_conjugate else _AIM if options.scheduled else ENOUGH
    else:
        enough = aim = float(options.tol)
    limit = options.max_iter or (10_000 if options.scheduled and is_batch else 1000)
    state = objective.at(start)
    path = [state]
    costs = []
    if is_conjugate:
        steps = first_order.conjugate_gradient(objective, state, max(aim, _QUADRATIC_AIM))
    else:
        steps = _steps(objective, state, options)

    # Constant stochastic steps hover at some distance; other descents stall only on rounding.
    hovers = not options.scheduled and not is_batch
    shows_progress = not (is_conjugate and objective.system is not None)
    best = math.inf
    best_step = 0
    for step, state in enumerate(islice(steps, limit), 1):
        costs.append(state.cost)
        if keep_path:
            path.append(state)
        if shows_progress:
            progress.report("Descending", step, limit)
        if options.tol is None or is_conjugate:
            continue
        norm = _distance_from_rest(objective, state)
        if (measure := state.cost if hovers else norm) < best:
            best = measure
            best_step = step
        # Under momentum the gradient swings, the more slowly the longer the descent is.
        stalled = step - best_step >= max(_PATIENCE, 0 if hovers else step // 4)
        if norm <= aim or (stalled and (hovers or norm <= enough)):
            break
    exhausted = len(costs) == limit
    if exhausted and is_conjugate:
        state = objective.at(state.theta)
    elif shows_progress and not exhausted:
        progress.report("Descending", limit, limit)
    norm = _distance_from_rest(objective, state)
    converged = bool(norm <= enough)
    return Descent(objective, objective.stats, state, costs, path, norm, converged, exhausted)


def _distance_from_rest(objective: Objective, state: Iterate) -> float:
    return max(objective.gradient_norm(state), objective.threshold_drift(state))


def _steps(objective: Objective, state: Iterate, options: DescentOptions) -> Iterator[Iterate]:
    epochs = None
    if options.method != "batch":
        # The count of rows makes each call of partial_fit shuffle afresh.
        seed = [check_random_state(options.random_state).randint(2**31), objective.stats.rows]
        batch_size = options.batch_size if options.method == "minibatch" else 1
        epochs = Epochs(objective, batch_size, np.random.default_rng(seed), options.scheduled)
    if options.rate is None:
        return first_order.accelerated(objective, state, epochs)
    return first_order.fixed_rate(objective, state, options.rate, epochs)
