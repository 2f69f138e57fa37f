"""What `fit` and `partial_fit` do around one descent: where it starts, and what it remembers."""

import math
import warnings
from typing import TYPE_CHECKING

import numpy as np
from scipy.linalg import LinAlgWarning
from sklearn.exceptions import ConvergenceWarning

from gramian.data.chunks import Blocks
from gramian.descent.least_squares.measure import measure_stats
from gramian.descent.least_squares.objective import Objective
from gramian.descent.least_squares.statistics import SufficientStats, merge, without_rounding
from gramian.descent.solvers.gradient_descent import Descent, build_objective, descend, stats_for
from gramian.runtime.errors import InputError
from gramian.runtime.weights import NO_WEIGHT

if TYPE_CHECKING:
    from gramian.descent.regressor import GDRegressor

# Robbins and Monro's power: under 1, it lets a poor start be forgotten.
_MEMORY = 0.75


def stored_stats(model: "GDRegressor") -> SufficientStats:
    return SufficientStats(
        model.n_samples_seen_, model.weight_seen_, model.mean_, model.std_, model.root_
    )


def learn(model: "GDRegressor", rows: Blocks, resumes: bool) -> Descent:
    """Fit these rows alone, from zero or, if it `resumes`, from the model's coefficients."""
    objective = _objective(model, rows, stats_for(model, rows))
    return descend(model, objective, _start(model, objective, resumes), model.max_iter)


def learn_more(model: "GDRegressor", rows: Blocks, resumes: bool) -> Descent | None:
    """Fit these rows together with those the model has seen. None if they have no weight."""
    scheduled = model.learning_rate == "auto"
    past = stored_stats(model) if resumes else None
    exact = scheduled and model.loss == "squared_error" and (past is None or past.root is not None)
    new = measure_stats(rows, products=exact)
    if past is not None and not new.weight:
        return None
    stats = new if past is None else without_rounding(merge(past, new))
    # A few rows can be fitted exactly, so the threshold that they gave says nothing.
    seasoned = past is not None and past.rows > 2 * len(stats.mean) and bool(model.huber_delta_)
    if seasoned and model.loss == "huber":
        stats = stats._replace(typical=_predicted_target(model))
    objective = _objective(model, rows, stats)
    objective.weight = new.weight
    start, max_iter = _start(model, objective, resumes), model.max_iter if scheduled else 1
    if stats.root is not None:  # epochs would need the earlier rows themselves
        return descend(model, objective, start, max_iter, method="batch")
    if past is None:
        return descend(model, objective, start, max_iter)

    if scheduled:  # the earlier rows count as a pull toward the coefficients that they gave
        strength = (past.weight / new.weight) ** _MEMORY
        objective.penalty = objective.penalty.pulled_to(start, strength)
    if not (objective.adaptive and seasoned and model.huber_delta_):
        return descend(model, objective, start, max_iter)
    objective.delta, objective.adaptive = model.huber_delta_ / objective.scaling.target_unit, False
    run = descend(model, objective, start, max_iter)
    change = objective.proposed_threshold(run.state) ** 2 - objective.delta**2
    objective.delta = math.sqrt(
        objective.delta**2 + change * (new.weight / stats.weight) ** _MEMORY
    )
    return run


def _predicted_target(model: "GDRegressor") -> tuple[float, float]:
    """`SufficientStats.typical` from the earlier rows: a few new ones may all be outliers."""
    explained = float(np.abs(model.coef_ * model.std_[:-1]).max())
    center = model.intercept_ + model.coef_ @ model.mean_[:-1]
    return float(center), max(explained, model.huber_delta_ or 0.0)


def _objective(model: "GDRegressor", rows: Blocks, stats: SufficientStats) -> Objective:
    if not stats.weight:
        raise InputError(NO_WEIGHT)
    return build_objective(model, rows, stats)


def _start(model: "GDRegressor", objective: Objective, resumes: bool) -> np.ndarray:
    if resumes:
        return objective.scaling.point(model.intercept_, model.coef_)
    return np.zeros(len(objective.stats.mean))


def warn_if_unsure(run: Descent, scheduled: bool) -> None:
    if not run.converged:
        if run.exhausted:
            advice = "Allow more iterations" + ("." if scheduled else ", or use the rate 'auto'.")
        elif scheduled:
            advice = "Rounding error stops it: the columns may be nearly collinear."
        else:
            advice = (
                "At a constant rate it hovers around the minimum: use a smaller one, or 'auto'."
            )
        warnings.warn(
            f"Gradient descent has not converged after {len(run.costs)} iterations: the cost "
            f"still has a slope of {run.gradient_norm:.2g} in standardised units. {advice}",
            ConvergenceWarning,
            stacklevel=4,
        )
    elif "spectrum" in vars(run.objective) and run.objective.spectrum.margin < 1e3:
        warnings.warn(
            "The columns are too collinear for the coefficients to be accurate, though the "
            "predictions are. Drop or centre some columns, or add an L2 penalty.",
            LinAlgWarning,
            stacklevel=4,
        )
