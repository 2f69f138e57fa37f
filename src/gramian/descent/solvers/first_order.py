"""First-order methods on an `Objective`, over `theta` of shape (n_features + 1,).

Each yields the state after every step, and the caller decides when to stop.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from gramian.data.block import Block
from gramian.descent.least_squares.objective import Iterate, Objective
from gramian.descent.least_squares.scaling import Scaling
from gramian.descent.penalties import penalised_step
from gramian.descent.solvers.epoch_order import row_curvatures
from gramian.descent.solvers.epochs import Epochs
from gramian.runtime.errors import InputError

Move = Callable[[Iterate, float], np.ndarray]

# With the stats at hand, a problem that this many steps leave unsolved is worth preconditioning.
_PLAIN_STEPS = 60


class DivergenceError(InputError):
    """The learning rate is too large. `stable_rate` is the bound to stay under.

    Parameters
    ----------
    message : str
    stable_rate : float

    Examples
    --------
    >>> from gramian import GDRegressor
    >>> from gramian.descent import DivergenceError
    >>> try:
    ...     GDRegressor(learning_rate=3).fit([[1], [2], [3]], [2, 4, 7])
    ... except DivergenceError as error:
    ...     print(round(error.stable_rate, 3))
    2.0
    """

    def __init__(self, message: str, stable_rate: float = math.nan) -> None:
        super().__init__(message)
        self.stable_rate = stable_rate


def gradient_step(objective: Objective, state: Iterate, rate: float) -> np.ndarray:
    """The textbook update of all coefficients at once."""
    theta = state.theta.copy()
    penalised_step(theta, theta, state.gradient, rate, objective.penalty)
    return theta


def fixed_rate(
    objective: Objective, state: Iterate, rate: float, epochs: Epochs | None
) -> Iterator[Iterate]:
    """Take batch steps, or `epochs`, at the user's rate."""
    # A rough estimate clears most rates; only one near the limit needs it exactly.
    unsafe = epochs is None and all(
        rate * objective.largest_curvature(accuracy) >= bound
        for accuracy, bound in ((0.05, 1.5), (1e-10, 2.0))
    )
    if unsafe and objective.delta == math.inf:
        raise _divergence(objective, rate, epochs)
    move = partial(gradient_step, objective) if epochs is None else epochs.run
    target = math.hypot(objective.stats.mean[-1], objective.stats.std[-1])
    ceiling = 10 * max(state.cost, min(target, objective.delta) * target / 2)
    while True:
        if unsafe:  # Huber's loss may curve little enough for it; if not, it swings without growing
            ceiling = state.cost * (1 + 1e-9)
        with np.errstate(all="ignore"):
            landed = move(state, rate)
            objective.delta = _thresholds(objective, state)[-1]
            (state,) = (epochs or objective).at_thresholds(landed, [objective.delta])
        if not state.cost <= ceiling:
            raise _divergence(objective, rate, epochs)
        yield state


def conjugate_gradient(objective: Objective, state: Iterate, aim: float) -> Iterator[Iterate]:
    """Hestenes and Stiefel's method for a quadratic cost, until the gradient's norm is `aim`."""
    summed = objective.system is not None
    if summed and not objective.stats.independent:
        aim = max(aim, 1e-6)  # further on, plain steps would chase rounding error
    elif not summed:  # likewise for the columns' own rounding
        aim = max(aim, min((objective.stats.noise * objective.scaling.inverse[:-1]).max(), 5e-7))
    theta = state.theta
    cost = state.cost
    gradient = objective.subgradient(state)
    direction = gradient
    length = gradient.dot(gradient)
    for _ in range(min(len(theta) + 2, _PLAIN_STEPS) if summed else 2**62):
        product = objective.hessian_times(direction)
        curvature = direction.dot(product)
        if length <= aim * aim or curvature <= 1e-15 * direction.dot(direction):
            break
        rate = length / curvature
        theta = theta - rate * direction
        gradient = gradient - rate * product
        cost = max(cost - rate * length / 2, 0.0)
        previous = length
        length = gradient.dot(gradient)
        direction = gradient + length / previous * direction
        if length > aim * aim:
            yield Iterate(theta, cost, gradient)
    # Cost and gradient were carried along by recurrence, so end on measured ones.
    state = objective.at(theta)
    if summed and not (objective.stats.independent and objective.gradient_norm(state) <= 10 * aim):
        flat = objective.spectrum.flat
        state = objective.at(theta - flat @ (theta @ flat))
        for _ in range(2):
            state = objective.at(
                state.theta - objective.spectrum.newton(objective.subgradient(state))
            )
    yield state


def _batch_move(objective: Objective) -> Move:
    """A batch step of safe length, against the curvature itself where L1 allows."""
    if objective.system is not None and not objective.penalty.l1.any():
        spectrum = objective.spectrum
        return lambda state, pace: (
            state.theta - pace * spectrum.newton(objective.subgradient(state))
        )
    rate = 1 / (1.05 * objective.largest_curvature(0.02))
    return lambda state, pace: gradient_step(objective, state, pace * rate)


def _epoch_move(epochs: Epochs) -> Move:
    """An epoch that starts at a rate safe for both one row's curvature and the whole cost's."""
    objective = epochs.objective
    batch_size = min(epochs.batch_size, objective.stats.rows)
    curvature = 2 * len(objective.scaling.center) / batch_size + 2 * objective.penalty.l2.max()
    if batch_size > 1:
        curvature += objective.largest_curvature(0.3)
    return lambda state, pace: epochs.run(state, pace / curvature)


def accelerated(objective: Objective, state: Iterate, epochs: Epochs | None) -> Iterator[Iterate]:
    """Take batch steps, or `epochs`, with Nesterov's momentum. Undo any that raises the cost."""
    move = _batch_move(objective) if epochs is None else _epoch_move(epochs)
    landed = state.theta
    run = 0
    pace = 1.0
    while pace > 1e-14:
        previous = landed
        deltas = _thresholds(objective, state)
        with np.errstate(all="ignore"):
            landed = move(state, pace / state.mean_curvature)
            ahead = landed + run / (run + 3) * (landed - previous)
            ahead = np.where(landed, ahead, 0)  # keep the zeros that L1 made
            trials = (epochs or objective).at_thresholds(ahead, deltas)
            trial = trials[0]
            rise, promised = _change(objective, state, trial)
        # The share of the step that reaches the minimum of the parabola along it.
        best = promised / (2 * (promised - rise)) if promised < rise < math.inf else 1.0
        if not run and not (rise <= 0 and best > 0.7):
            pace *= min(max(best, 0.03), 0.7) if math.isfinite(rise) else 0.1
        else:
            pace = min(1.0, pace * 1.05)
        if rise <= 0:
            # Momentum only disturbs a descent that is already fast, or that overshoots.
            slow = objective.gradient_norm(trial) > objective.gradient_norm(state) / 3
            run = (run + 1) * (slow and best > 0.7)
            state = trials[-1]
            objective.delta = deltas[-1]
        else:
            landed = state.theta
            run = 0
        yield state


def _change(objective: Objective, old: Iterate, new: Iterate) -> tuple[float, float]:
    """The change in cost, and the change that the old gradient promised."""
    step = new.theta - old.theta
    penalty = objective.penalty
    rise = new.cost - old.cost
    if abs(rise) < 1e-11 * old.cost:  # lost in rounding, while the gradients still tell
        middle = (old.gradient + new.gradient) / 2 + penalty.l2_gradient(old.theta + step / 2)
        rise = (middle * step + penalty.l1 * (np.abs(new.theta) - np.abs(old.theta))).sum()
    return float(rise), min(float((objective.subgradient(old) * step).sum()), 0.0)


def _thresholds(objective: Objective, state: Iterate) -> list[float]:
    """Huber's threshold, then its next value if it is less settled than the coefficients are."""
    if not objective.adaptive or objective.threshold_drift(state) <= objective.gradient_norm(state):
        return [objective.delta]
    return [objective.delta, objective.proposed_threshold(state)]


def _extremes(scaling: Scaling, mean_weight: float, block: Block) -> np.ndarray:
    """The largest curvature of one row, and the number of rows."""
    steepest = row_curvatures(scaling, mean_weight, block).max() if block.weight else 0.0
    return np.array([steepest, len(block.y)])


def _divergence(objective: Objective, rate: float, epochs: Epochs | None) -> DivergenceError:
    curvature = objective.largest_curvature(1e-10)
    claim = "The largest stable rate on this data is"
    if epochs is not None:
        stats = objective.stats
        task = partial(_extremes, objective.scaling, stats.weight / stats.rows)
        steepest, rows = objective.rows.reduce(task, lambda a, b: np.maximum(a, b))
        # Chunks step without seeing each other, so an epoch can act as one long batch step.
        steps = 0 if isinstance(objective.rows, Block) else math.ceil(rows / epochs.batch_size)
        blind = curvature * steps
        steepest += objective.penalty.l2.max()
        curvature = max(curvature + (steepest - curvature) / min(epochs.batch_size, rows), blind)
        claim = "The largest rate sure to be stable on this data is"
    stable = float(2 / curvature)
    digit = 10.0 ** (math.floor(math.log10(stable)) - 2)
    shown = (math.ceil(stable / digit * (1 - 1e-9)) - 1) * digit  # rounded down, so that it works
    return DivergenceError(
        f"Gradient descent diverges at learning rate {rate:g}. {claim} {shown:.3g}: "
        "use a smaller one, or 'auto'.",
        stable,
    )
