"""Standard errors and confidence intervals of the coefficients of an unpenalised fit."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import stdtr, stdtrit
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import check_is_fitted

from gramian.data.block import Block
from gramian.data.chunks import Chunks, as_blocks, row_slices
from gramian.descent.base import check_columns
from gramian.descent.information import Columns, Information, describe_separation
from gramian.descent.labels import encode_block
from gramian.descent.least_squares.inference import LeastSquaresErrors
from gramian.descent.least_squares.measure import MAX_COLUMNS, measure_stats
from gramian.descent.logistic import LogisticRegression
from gramian.descent.losses.base import Loss
from gramian.descent.regressor import GDRegressor
from gramian.runtime.errors import InputError

Array = np.ndarray

_TOO_WIDE = "there are too many columns to measure all their correlations"


class OddsRatios(NamedTuple):
    """The factor on the odds for one unit more of each column, and its confidence interval."""

    estimate: Array
    lower: Array
    upper: Array


class CoefficientTable(NamedTuple):
    """One entry per term, intercept first, in the user's units.

    For a multinomial model the arrays have a row for each class after the first, with its log odds
    against that first class. NaN stands where no honest number exists.

    Attributes
    ----------
    estimate, standard_error, lower, upper : ndarray
    degrees_of_freedom : float
        Of the intervals' t distribution; infinite for a logistic model without groups.
    residual_std : float
        NaN for a logistic model.
    level : float
    notes : tuple of str
        Sentences that say why entries are NaN.

    Examples
    --------
    >>> import numpy as np
    >>> from gramian import LogisticRegression
    >>> from gramian.descent import coefficient_table
    >>> model = LogisticRegression(C=np.inf).fit([[0], [0], [1], [1]], [0, 1, 0, 1], [9, 1, 5, 5])
    >>> coefficient_table(model).p_value.round(3)
    array([0.037, 0.074])
    """

    estimate: Array
    standard_error: Array
    lower: Array
    upper: Array
    degrees_of_freedom: float
    residual_std: float
    level: float
    notes: tuple[str, ...]

    @property
    def p_value(self) -> Array:
        """Of Wald's two-sided test that a term is zero; NaN where there is no interval."""
        with np.errstate(all="ignore"):
            tail = stdtr(self.degrees_of_freedom, -np.abs(self.estimate / self.standard_error))
        return np.where(np.isnan(self.lower), np.nan, 2 * tail)

    def odds_ratios(self) -> OddsRatios:
        """For a logistic model, the exponentials; the intercept's is the odds at zero."""
        with np.errstate(over="ignore"):
            return OddsRatios(np.exp(self.estimate), np.exp(self.lower), np.exp(self.upper))


class _Withheld(Exception):
    """There are no standard errors at all, for the reason given."""

    def __init__(self, reason: str, degrees_of_freedom: float = np.nan) -> None:
        self.reason = reason
        self.degrees_of_freedom = degrees_of_freedom


class _Errors(NamedTuple):
    standard_error: Array
    degrees_of_freedom: float
    notes: list[str]
    residual_std: float = np.nan
    has_intervals: bool = True


class _Data(NamedTuple):
    X: Any
    y: Any
    sample_weight: Any
    groups: Any


def coefficient_table(
    model: GDRegressor | LogisticRegression,
    X: Any = None,
    y: Any = None,
    sample_weight: Any = None,
    *,
    groups: Any = None,
    level: float = 0.95,
) -> CoefficientTable:
    """Give the standard errors and confidence intervals of a model that has no penalty.

    Least squares gets the classical errors, which assume equal variance, and Student's t intervals.
    Logistic regression gets Wald's intervals. A weight counts as that many rows.

    Parameters
    ----------
    model : GDRegressor or LogisticRegression
    X, y, sample_weight : optional
        The training data. It is read only with `groups`, or after a stochastic fit.
    groups : array of shape (n_samples,), optional
        Rows with the same label may have correlated errors, as one patient's do. This gives
        Liang and Zeger's cluster-robust errors, and needs the data. With `Chunks`, give an
        array of group numbers for each chunk.
    level : float, default=0.95
        The coverage of the intervals.

    Returns
    -------
    CoefficientTable

    Examples
    --------
    >>> import numpy as np
    >>> from gramian import LogisticRegression
    >>> from gramian.descent import coefficient_table
    >>> exposed, ill = [[0], [0], [1], [1]], [0, 1, 0, 1]
    >>> model = LogisticRegression(C=np.inf).fit(exposed, ill, sample_weight=[90, 10, 50, 50])
    >>> [round(float(ratio[1]), 1) for ratio in coefficient_table(model).odds_ratios()]
    [9.0, 4.2, 19.3]
    """
    if not isinstance(model, GDRegressor | LogisticRegression):
        raise InputError("A coefficient table needs a GDRegressor or a LogisticRegression.")
    check_is_fitted(model)
    if not 0 < level < 1:
        raise InputError(f"level must be between 0 and 1, not {level!r}.")
    if X is not None:
        check_columns(model, X, reset=False)
    elif groups is not None:
        raise InputError("Standard errors by group need the training X and y.")
    data = _Data(X, y, sample_weight, groups)
    try:
        if isinstance(model, GDRegressor):
            estimate = np.append(model.intercept_, model.coef_)
            errors = _least_squares_errors(model, estimate, data)
        else:
            terms = np.roll(model._terms(), 1, axis=1)
            estimate = terms[0] if len(terms) == 1 else terms[1:] - terms[0]
            errors = _logistic_errors(model, data)
    except _Withheld as withheld:
        notes = [f"There are no standard errors: {withheld.reason}."]
        errors = _Errors(np.full(estimate.shape, np.nan), withheld.degrees_of_freedom, notes)
    error = errors.standard_error.reshape(estimate.shape)
    quantile = stdtrit(errors.degrees_of_freedom, (1 + level) / 2)
    half = error * (quantile if errors.has_intervals else np.nan)
    return CoefficientTable(
        estimate=estimate,
        standard_error=error,
        lower=estimate - half,
        upper=estimate + half,
        degrees_of_freedom=errors.degrees_of_freedom,
        residual_std=errors.residual_std,
        level=level,
        notes=tuple(errors.notes),
    )


def _least_squares_errors(model: GDRegressor, estimate: Array, data: _Data) -> _Errors:
    if model.loss != "squared_error" or (model.penalty and model.alpha):
        raise _Withheld("their formula holds only for squared loss with no penalty")
    stats = model._stats()
    if stats.root is None and data.X is not None:
        stats = measure_stats(as_blocks(*data[:3], model.n_jobs), products=True)
    elif stats.root is None and model.method != "batch" and stats.n_features <= MAX_COLUMNS:
        raise InputError("A stochastic fit keeps no sums of products: pass its X and y as well.")
    if stats.root is None:
        raise _Withheld(_TOO_WIDE)
    fit = LeastSquaresErrors(stats, bool(model.fit_intercept))
    freedom = stats.weight - fit.rank
    if freedom < 1e-9 * stats.weight:
        used = f"{stats.weight:g} rows are used up by {fit.rank} terms"
        raise _Withheld(f"{used}, and none is left to measure the noise", 0.0)
    scores = None
    if data.groups is not None:
        scores = _group_scores(data, fit.row_gradients, stats.weight, fit.rank)
        freedom = len(scores) - 1
    error = fit.standard_errors(scores)
    notes = _collinearity_notes(np.isnan(error[1:]))
    stopped_short = not model.converged_ and (np.abs(estimate - fit.terms) > 0.1 * error).any()
    if stopped_short:
        notes.append(
            "There are no intervals, because the descent stopped short of the least-squares "
            "answer. The standard errors are those of that answer."
        )
    return _Errors(error, freedom, notes, fit.residual_std, not stopped_short)


def _logistic_errors(model: LogisticRegression, data: _Data) -> _Errors:
    if model._is_penalised:
        raise _Withheld("their formula holds only without a penalty, that is with C=inf")
    if model.class_weight:
        raise _Withheld("class weights do not count rows, so the errors would mislead")
    if model.standard_errors_ is None or model.separated_ is None:
        raise _Withheld(_TOO_WIDE if model.converged_ else "the fit has not converged")
    error = model.standard_errors_
    freedom = np.inf
    if data.groups is not None:
        problem, overview = model._set_up(as_blocks(*data[:3], model.n_jobs))
        columns = Columns.of(problem, overview.totals.sum(), overview.rounding)
        information = Information.at(problem, columns, model._terms())
        coef = problem.centred(model._terms())
        gradients = partial(_logistic_gradients, problem.loss, model.classes_, problem.center, coef)
        scores = _group_scores(data, gradients, overview.totals.sum(), information.scatter.shape[1])
        error = information.standard_errors(scores)
        freedom = len(scores) - 1
    notes = _collinearity_notes((np.isnan(error) & ~model.separated_)[:, 1:].any(axis=0))
    separation = describe_separation(model.separated_, getattr(model, "feature_names_in_", None))
    return _Errors(error, freedom, [separation, *notes] if separation else notes)


def _collinearity_notes(undetermined: Array) -> list[str]:
    if not undetermined.any():
        return []
    return [
        f"{undetermined.sum()} of the columns are constant or combinations of others. The data "
        "cannot tell their effects apart, so they have no standard errors."
    ]


def _logistic_gradients(
    loss: Loss, classes: Array, center: Array, coef: Array, block: Block
) -> Array:
    """Each row's gradient with respect to the coefficients of the classes after the first."""
    block = encode_block(classes, None, block)
    design = np.column_stack([block.X - center, np.ones(len(block.y))])
    gradient = loss.derivatives(block.y, block.weights, coef @ design.T).gradient
    return np.hstack([own[:, None] * design for own in gradient[1 - len(classes) :]])


def _group_scores(
    data: _Data, row_gradients: Callable[[Block], Array], weight: float, rank: int
) -> Array:
    """The sum of `row_gradients` in each group that has weight, with the small-sample factor."""
    totals = None  # the last column is the group's weight
    for block, codes in _dense_slices(data):
        counts = block.weights if len(block.weights) else np.ones(len(codes))
        terms = np.column_stack([row_gradients(block), counts])
        totals = np.zeros((0, terms.shape[1])) if totals is None else totals
        if (unseen := codes.max() + 1 - len(totals)) > 0:
            totals = np.pad(totals, ((0, max(unseen, len(totals))), (0, 0)))
        np.add.at(totals, codes, terms)
    if totals is None or (groups := np.count_nonzero(totals[:, -1])) < 2:
        raise _Withheld("all rows are in one group", 0.0)
    correction = groups / (groups - 1) * (weight - 1) / (weight - rank)
    return totals[totals[:, -1] > 0, :-1] * correction**0.5


def _dense_slices(data: _Data) -> Iterator[tuple[Block, Array]]:
    """A few rows at a time, with the numbers of their groups."""
    if isinstance(data.X, Chunks):
        coded = zip(data.X.blocks(), data.groups, strict=True)
    else:
        whole = Block.checked(*data[:3], 1)
        coded = zip([whole], [np.unique(data.groups, return_inverse=True)[1]], strict=True)
    for block, codes in coded:
        check_consistent_length(block.targets, codes)
        for rows in row_slices(block.X):
            X = block.X[rows].toarray() if sparse.issparse(block.X) else block.X[rows]
            yield Block(X, block.targets[rows], block.weights[rows], 1, 0), codes[rows]
