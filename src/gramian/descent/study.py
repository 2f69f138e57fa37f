"""What pictures of gradient descent show: paths, sweeps of the rate, and the cost's landscape."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gramian.data.chunks import as_blocks
from gramian.descent.least_squares.fitting import objective_of
from gramian.descent.least_squares.objective import Iterate, Objective
from gramian.descent.least_squares.scaling import Scaling
from gramian.descent.regressor import GDRegressor
from gramian.descent.solvers.first_order import gradient_step
from gramian.descent.solvers.gradient_descent import descend
from gramian.runtime.errors import InputError

RATES = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
BLOWN_UP = 100  # a diverging path is followed until its cost has grown this much


class Path(NamedTuple):
    """The start of a descent and every step or epoch after it; `thetas` are like `theta_`."""

    thetas: np.ndarray
    costs: np.ndarray
    diverges: bool = False


class Sweep(NamedTuple):
    """A path for each learning rate, and the rate from which they diverge."""

    paths: dict[float, Path]
    stable_rate: float


class Landscape(NamedTuple):
    """The cost on a grid around a path: `costs[i, j]` is at `(theta_0[j], theta_1[i])`."""

    theta_0: np.ndarray
    theta_1: np.ndarray
    costs: np.ndarray
    path: Path
    minimum: np.ndarray
    least_cost: float
    learning_rate: float


def descent_path(model: GDRegressor, X: Any, y: Any) -> Path:
    """Follow the descent that `model.fit(X, y)` takes from the start. The model is not changed."""
    objective = _objective(model, X, y)
    start = np.zeros(len(objective.stats.mean))
    _, options = model._settings()
    states = descend(objective, start, options, keep_path=True).path
    return _path(model, objective, states)


def sweep_rates(
    X: Any, y: Any, rates: Sequence[float] = RATES, *, steps: int = 100, standardize: bool = True
) -> Sweep:
    """Take `steps` textbook steps at each rate, including those that diverge."""
    model = GDRegressor(learning_rate=1.0, max_iter=steps, standardize=standardize)
    objective = _objective(model, X, y)
    stable_rate = 2 / objective.largest_curvature(1e-10)
    paths = {}
    for rate in rates:
        model.set_params(learning_rate=rate)._settings()
        states = [objective.at(np.zeros(len(objective.stats.mean)))]
        while len(states) <= steps and states[-1].cost <= BLOWN_UP * states[0].cost:
            states.append(objective.at(gradient_step(objective, states[-1], rate)))
        paths[rate] = _path(model, objective, states)._replace(diverges=rate >= stable_rate)
    return Sweep(paths, stable_rate)


def cost_landscape(
    X: Any,
    y: Any,
    *,
    learning_rate: float | None = None,
    steps: int = 100,
    standardize: bool = True,
    points: int = 120,
) -> Landscape:
    """Map the cost of a line through one column, around the textbook path to its minimum.

    The rate is by default a quarter of the largest stable one. A path that diverges is followed
    until its cost has grown `BLOWN_UP` times.
    """
    X = as_one_column(X)
    rate = learning_rate or sweep_rates(X, y, (), standardize=standardize).stable_rate / 4
    path = sweep_rates(X, y, [rate], steps=steps, standardize=standardize).paths[rate]
    objective = _objective(GDRegressor(learning_rate=rate, standardize=standardize), X, y)
    minimum = GDRegressor(standardize=standardize).fit(X, y).theta_
    visited = np.vstack([path.thetas, minimum])
    # One scale for both axes, so that the contours have their true shape.
    reach = 1.25 * np.abs(visited - minimum).max() or 1.0
    theta_0, theta_1 = minimum[:, None] + np.linspace(-reach, reach, points)
    A, b = objective.scaling.system(objective.stats)
    residuals = np.stack(np.meshgrid(theta_0, theta_1), axis=-1) @ A.T - b
    costs = (residuals**2).sum(axis=-1) / 2
    return Landscape(theta_0, theta_1, costs, path, minimum, objective.at(minimum).cost, rate)


def as_one_column(X: Any) -> np.ndarray:
    """X as a matrix of one column, which is all that a flat picture has room for."""
    X = np.asarray(X, np.float64)
    if X.ndim == 0 or X.shape[1:] not in ((), (1,)):
        raise InputError(f"This picture needs X with one column, but its shape is {X.shape}.")
    return X.reshape(-1, 1)


def _objective(model: GDRegressor, X: Any, y: Any) -> Objective:
    blocks = as_blocks(as_one_column(X) if np.ndim(X) == 1 else X, y, None, model.n_jobs)
    return objective_of(*model._settings(), blocks)


def _path(model: GDRegressor, objective: Objective, states: list[Iterate]) -> Path:
    scaling = objective.scaling
    stated = Scaling.stated(objective.stats, model.standardize, scaling.has_intercept)
    thetas = np.array([stated.point(*scaling.equation(state.theta)) for state in states])
    return Path(thetas, np.array([state.cost for state in states]) * scaling.target_unit**2)
