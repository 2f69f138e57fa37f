"""Least-squares and Huber fits: the objective that rows and settings make, and where to start."""

import math
from typing import NamedTuple

import numpy as np

from gramian.data.block import Block
from gramian.data.chunks import Blocks
from gramian.data.weights import NO_WEIGHT
from gramian.descent.least_squares.measure import measure_stats, typical_target
from gramian.descent.least_squares.objective import Objective
from gramian.descent.least_squares.scaling import Scaling
from gramian.descent.least_squares.statistics import (
    SufficientStats,
    merge,
    reciprocal,
    without_rounding,
)
from gramian.descent.losses.huber import HUBER_WIDTH
from gramian.descent.penalties import Penalty
from gramian.descent.solvers.gradient_descent import Descent, DescentOptions, descend
from gramian.runtime.errors import InputError

# Robbins and Monro's power: under 1, it lets a poor start be forgotten.
_MEMORY = 0.75


class Regression(NamedTuple):
    """The weighted mean of Huber's loss, plus an elastic net that spares the intercept.

    Attributes
    ----------
    delta : float or None
        Huber's threshold: infinite for squared loss, and None to fit it from the residuals.
    alpha, l1_ratio : float
        The penalty is `alpha * (l1_ratio * |theta|_1 + (1 - l1_ratio) * |theta|^2 / 2)`.
    standardize : bool
        Whether `theta` is the coefficients of standardised columns.
    fit_intercept : bool
    """

    delta: float | None = math.inf
    alpha: float = 0.0
    l1_ratio: float = 0.0
    standardize: bool = True
    fit_intercept: bool = True

    @property
    def is_squared(self) -> bool:
        return self.delta == math.inf

    def scaling(self, stats: SufficientStats) -> Scaling:
        """The coordinates of `theta`."""
        return Scaling.stated(stats, self.standardize, self.fit_intercept)


class EarlierFit(NamedTuple):
    """What a model remembers. `is_minimum` says whether its descent reached its minimum."""

    intercept: float
    coef: np.ndarray
    stats: SufficientStats
    delta: float | None
    is_minimum: bool


def objective_of(problem: Regression, options: DescentOptions, blocks: Blocks) -> Objective:
    """Measure the rows, with their products if those spare batch steps, or a pass an epoch."""
    in_chunks = problem.is_squared and not isinstance(blocks, Block)
    stats = measure_stats(blocks, products=options.method == "batch" or in_chunks)
    return _objective(problem, options, blocks, stats)


def fit(
    problem: Regression, options: DescentOptions, blocks: Blocks, start: EarlierFit | None
) -> Descent:
    """Fit these rows alone, from zero or from an earlier fit's coefficients."""
    objective = objective_of(problem, options, blocks)
    return descend(objective, _start(objective, start), options)


def fit_more(
    problem: Regression, options: DescentOptions, blocks: Blocks, past: EarlierFit | None
) -> Descent | None:
    """Fit these rows together with those of the `past`. None if they have no weight."""
    # The products are kept at a numeric rate too, since the next call may ask for automatic steps.
    has_products = past is None or past.stats.root is not None
    new = measure_stats(blocks, products=problem.is_squared and has_products)
    if past is not None and not new.weight:
        return None
    stats = new if past is None else without_rounding(merge(past.stats, new))
    is_exact = options.scheduled and stats.root is not None
    # A few rows can be fitted exactly, so the threshold that they gave says nothing.
    is_seasoned = past is not None and past.stats.rows > 2 * len(stats.mean) and bool(past.delta)
    if past is not None and is_seasoned and not problem.is_squared and past.is_minimum:
        stats = stats._replace(typical=_predicted_target(past))
    objective = _objective(
        problem, options, blocks, stats if is_exact else stats._replace(root=None)
    )
    objective.weight = new.weight
    start = _start(objective, past)
    if not options.scheduled:
        return descend(objective, start, options._replace(max_iter=1))._replace(stats=stats)
    if is_exact:  # epochs would need the earlier rows themselves
        return descend(objective, start, options._replace(method="batch"))
    # Coefficients that are no minimum cannot stand for their rows, and would only hold these back.
    if past is None or not past.is_minimum:
        return descend(objective, start, options)

    strength = (past.stats.weight / new.weight) ** _MEMORY
    objective.penalty = objective.penalty.pulled_to(start, strength)
    if not (objective.adaptive and is_seasoned and past.delta):
        return descend(objective, start, options)
    objective.delta = past.delta / objective.scaling.target_unit
    objective.adaptive = False
    run = descend(objective, start, options)
    change = objective.proposed_threshold(run.state) ** 2 - objective.delta**2
    share = (new.weight / stats.weight) ** _MEMORY
    objective.delta = math.sqrt(objective.delta**2 + change * share)
    return run


def _objective(
    problem: Regression, options: DescentOptions, blocks: Blocks, stats: SufficientStats
) -> Objective:
    """The cost in the coordinates of `theta` for a numeric rate, and else in balanced ones."""
    if not stats.weight:
        raise InputError(NO_WEIGHT)
    if not problem.is_squared and stats.typical is None:
        stats = stats._replace(typical=typical_target(blocks))
    scaling = problem.scaling(stats)
    alpha = problem.alpha
    column_units = reciprocal(scaling.inverse[:-1]) * (alpha > 0)
    ridge = math.sqrt(alpha * (1 - problem.l1_ratio)) * column_units
    if options.scheduled:
        scaling = Scaling.balanced(stats, problem.fit_intercept, ridge if alpha else None)
    penalty = Penalty(*np.zeros((3, len(stats.mean))))
    if alpha:
        lasso = alpha * problem.l1_ratio * column_units
        penalty.l1[1:] = lasso * scaling.inverse[:-1] * scaling.inverse[-1]
        penalty.l2[1:] = (ridge * scaling.inverse[:-1]) ** 2
    objective = Objective(blocks, stats, scaling, penalty, adaptive=problem.delta is None)
    if not problem.is_squared:
        spread = Scaling.balanced(stats, problem.fit_intercept).target_unit
        objective.delta = (problem.delta or HUBER_WIDTH * spread) / scaling.target_unit
    return objective


def _start(objective: Objective, earlier: EarlierFit | None) -> np.ndarray:
    if earlier is None:
        return np.zeros(len(objective.stats.mean))
    return objective.scaling.point(earlier.intercept, earlier.coef)


def _predicted_target(past: EarlierFit) -> tuple[float, float]:
    """`SufficientStats.typical` from the earlier rows: a few new ones may all be outliers."""
    explained = float(np.abs(past.coef * past.stats.std[:-1]).max())
    center = past.intercept + past.coef @ past.stats.mean[:-1]
    return float(center), max(explained, past.delta or 0.0)
