"""Standard errors and confidence intervals of a least-squares fit."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import check_is_fitted

from gramian.data.block import Block
from gramian.data.chunks import Chunks, row_slices
from gramian.descent.inputs import check_columns, training_rows
from gramian.descent.learning import stored_stats
from gramian.descent.least_squares.measure import MAX_COLUMNS, measure_stats
from gramian.descent.least_squares.scaling import Scaling
from gramian.descent.least_squares.spectrum import Spectrum
from gramian.descent.regressor import GDRegressor
from gramian.runtime.errors import InputError


class CoefficientTable(NamedTuple):
    """One entry per term, intercept first, in the user's units.

    NaN stands where no honest number exists, and `notes` says why in sentences.
    """

    estimate: np.ndarray
    standard_error: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    degrees_of_freedom: float
    residual_std: float
    level: float
    notes: tuple[str, ...]


def coefficient_table(
    model: GDRegressor,
    X: Any = None,
    y: Any = None,
    sample_weight: Any = None,
    *,
    groups: Any = None,
    level: float = 0.95,
) -> CoefficientTable:
    """Give the classical standard errors and Student's t intervals of a fitted model.

    They assume independent errors of equal variance. A weight counts as that many rows.

    Parameters
    ----------
    model : GDRegressor
    X, y, sample_weight : optional
        The training data. It is read only if the fit kept no `root_`, as stochastic fits do not.
    groups : array of shape (n_samples,), optional
        Rows with the same label may have correlated errors, as one patient's do. This gives
        Liang and Zeger's cluster-robust errors, and needs the data. With `Chunks`, give an
        array of group numbers for each chunk.
    level : float, default=0.95
        The coverage of the intervals.

    Returns
    -------
    CoefficientTable
    """
    check_is_fitted(model)
    if not 0 < level < 1:
        raise InputError(f"level must be between 0 and 1, not {level!r}.")
    estimate = np.append(model.intercept_, model.coef_)

    def withheld(reason: str, freedom: float = np.nan) -> CoefficientTable:
        error, lower, upper = np.full((3, len(estimate)), np.nan)
        notes = (f"There are no standard errors: {reason}.",)
        return CoefficientTable(estimate, error, lower, upper, freedom, np.nan, level, notes)

    if model.loss != "squared_error" or (model.penalty and model.alpha):
        return withheld("their formula holds only for squared loss with no penalty")
    stats = stored_stats(model)
    if stats.root is None and X is not None:
        rows = training_rows(X, y, sample_weight, model.n_jobs)
        check_columns(model, X, reset=False)
        stats = measure_stats(rows, products=True)
    elif stats.root is None and model.method != "batch" and stats.n_features <= MAX_COLUMNS:
        raise InputError("A stochastic fit keeps no stats of products: pass its X and y as well.")
    if stats.root is None:
        return withheld("there are too many columns to measure all their correlations")

    scaling = Scaling.balanced(stats, bool(model.fit_intercept))
    spectrum = Spectrum.of(stats, scaling)
    rank = spectrum.whitener.shape[1]
    freedom = stats.weight - rank
    if freedom < 1e-9 * stats.weight:
        return withheld(
            f"{stats.weight:g} rows are used up by {rank} terms, and none is left to measure "
            "the noise",
            0.0,
        )
    A, b = scaling.system(stats)
    best = spectrum.newton(b @ A)
    best -= spectrum.newton((A @ best - b) @ A)
    noise = float(np.linalg.norm(A @ best - b)) / freedom**0.5

    # Each term is a combination of the coordinates: the intercept of all, a coefficient of one.
    recipe = np.append(1, -(scaling.center * scaling.inverse)[:-1])
    units = np.append(1, scaling.inverse[:-1]) * scaling.target_unit
    scatter = noise * spectrum.whitener
    if groups is not None:
        scores = _group_scores(model, X, y, sample_weight, groups, scaling, best) / stats.weight
        if len(scores) < 2:
            return withheld("all rows are in one group", 0.0)
        correction = len(scores) / (len(scores) - 1) * (stats.weight - 1) / freedom
        scatter = spectrum.whitener @ (scores @ spectrum.whitener).T * correction**0.5
        freedom = len(scores) - 1
    spread, slack = (
        np.linalg.norm(np.vstack([recipe @ basis, basis[1:]]), axis=1)
        for basis in (scatter, spectrum.flat)
    )
    error = spread * units
    slack[0] /= np.linalg.norm(recipe)
    # A flat direction is known no better than the weakest curved one allows.
    loose = slack > min(1e-3, max(1e-8, 1 / spectrum.margin))
    error[loose] = np.nan
    notes = []
    if loose[1:].any():
        notes.append(
            f"{loose[1:].sum()} of the columns are constant or combinations of others. The data "
            "cannot tell their effects apart, so they have no standard errors."
        )
    half = stdtrit(freedom, (1 + level) / 2) * error
    distance = np.abs(estimate - np.append(*scaling.equation(best)))
    if not model.converged_ and (distance > 0.1 * error).any():
        half[:] = np.nan
        notes.append(
            "There are no intervals, because the descent stopped short of the least-squares "
            "answer. The standard errors are those of that answer."
        )
    residual_std = noise * stats.weight**0.5 * scaling.target_unit
    return CoefficientTable(
        estimate, error, estimate - half, estimate + half, freedom, residual_std, level, (*notes,)
    )


def _group_scores(
    model: GDRegressor,
    X: Any,
    y: Any,
    weights: Any,
    groups: Any,
    scaling: Scaling,
    theta: np.ndarray,
) -> np.ndarray:
    """Each group's part of the gradient at `theta`, one row per group that has any weight."""
    if X is None:
        raise InputError("Standard errors by group need the training X and y.")
    if isinstance(X, Chunks):
        coded = zip(X.blocks(), groups, strict=True)
    else:
        whole = Block.checked(X, y, weights, model.n_jobs)
        coded = zip([whole], [np.unique(groups, return_inverse=True)[1]], strict=True)
    totals = np.zeros((0, len(theta) + 1))  # the last column is the group's weight
    for block, codes in coded:
        check_consistent_length(block.y, codes)
        if (unseen := codes.max(initial=-1) + 1 - len(totals)) > 0:
            totals = np.pad(totals, ((0, unseen), (0, 0)))
        counts = block.weights if len(block.weights) else np.ones(len(block.y))
        for rows in row_slices(block.X):
            part = block.X[rows].toarray() if block.is_sparse else block.X[rows]
            table = (np.column_stack([part, block.y[rows]]) - scaling.center) * scaling.inverse
            design = np.column_stack([np.full(len(table), scaling.has_intercept), table[:, :-1]])
            pushes = counts[rows] * (design @ theta - table[:, -1])
            terms = np.column_stack([pushes[:, None] * design, counts[rows]])
            np.add.at(totals, codes[rows], terms)
    return totals[totals[:, -1] > 0, :-1]
