"""`--model linear`: least squares or logistic regression, as an equation in the file's units."""

import copy
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from gramian.descent import CoefficientTable, GDRegressor, LogisticRegression, coefficient_table
from gramian.descent.information import describe_separation
from gramian.model.heads import plain_head
from gramian.model.model import Model
from gramian.model.preparation import output_names, preprocessor_for
from gramian.model.target import Target
from gramian.runtime.errors import InputError
from gramian.runtime.options import option
from gramian.stats import metrics
from gramian.workflow.recipes.base import Fitted, Job, cross_fit
from gramian.workflow.results import Details, Equation
from gramian.workflow.rows import Rows
from gramian.workflow.settings import Settings

# With more rows than this, the test alone fixes a threshold or prediction intervals well enough.
_MOST_CROSS_FITTED_ROWS = 10_000


def fit(job: Job) -> Fitted:
    """Fit the equation. The model's answers are the equation's, so they are not calibrated."""
    rows = job.rows
    model = _fit_equation(rows, job.settings)
    if job.like is None:
        wants_scores = model.head.task == "two_classes"
    elif job.settings.sensitivity is not None:
        wants_scores = True
    else:
        wants_scores = model.head.task == "regression" and len(rows) < _MOST_CROSS_FITTED_ROWS
    held_out = None
    if wants_scores:
        held_out = cross_fit(job, job.splits, lambda known: _fit_equation(known, job.settings))
    if not job.saved:
        return Fitted(model, held_out, final=True)
    X = model.preprocessor.transform(rows.X)
    table = coefficient_table(model.estimator, X, rows.y, groups=rows.groups)
    r2 = np.nan if rows.target.labels else metrics.r2(rows.y, model.estimator.predict(X))
    return Fitted(model, held_out, final=True, details=describe(model, table, r2))


def fit_estimator(X: Any, y: Any, settings: Settings, target: Target, start: Any = None) -> Any:
    """Fit the unpenalised model that suits the target, in the way that the settings ask for.

    A logistic fit goes on from `start`, an earlier one with the same columns and classes.
    """
    if not target.labels:
        estimator: Any = GDRegressor(
            method=settings.method,
            learning_rate=settings.learning_rate or "auto",
            max_iter=settings.max_iter,
            standardize=settings.standardize,
            random_state=settings.seed,
        )
    elif settings.sets_the_descent:
        raise InputError(
            f"{option('method')}, {option('learning_rate')} and {option('standardize', False)} "
            f"set the descent for a number, but {target.name!r} has classes. Leave them out, or "
            f"give {option('task', 'regression')}."
        )
    else:
        estimator = copy.deepcopy(start) if start else LogisticRegression(C=np.inf)
        estimator.set_params(
            max_iter=settings.max_iter or estimator.max_iter, warm_start=bool(start)
        )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # `describe` gives the verdict
        return estimator.fit(X, y)


def describe(model: Model, table: CoefficientTable, training_r2: float = np.nan) -> Details:
    """Return the equation of a model of all the rows, and what to be careful about in it."""
    equation = Equation(
        names=tuple(output_names(model.schema, model.preprocessor)),
        coefficients=table.estimate,
        standard_errors=table.standard_error,
        low=table.lower,
        high=table.upper,
        training_r2=training_r2,
    )
    return (_logistic if model.target.labels else _least_squares)(model, equation, table.notes)


def _least_squares(model: Model, equation: Equation, notes: tuple[str, ...]) -> Details:
    # Terms far larger than the target cancel each other, and lose their leading digits.
    mean, spread = model.estimator.mean_, model.estimator.std_  # of each column, then the target
    terms = (np.abs(mean) + spread)[:-1] @ np.abs(equation.coefficients[1:])
    unfinished = (
        "The descent has not converged, so this is not yet the least-squares equation. Raise "
        f"{option('max_iter')}, or leave out {option('learning_rate')} and {option('method')} to "
        "have the steps chosen."
    )
    return Details(
        equation=replace(equation, digits=_digits(terms / spread[-1])),
        cautions=notes if model.estimator.converged_ else (unfinished, *notes),
    )


def _logistic(model: Model, equation: Equation, notes: tuple[str, ...]) -> Details:
    estimator, target = model.estimator, model.target
    first, *later = (target.in_words(code) for code in estimator.classes_)
    outcomes = (
        tuple(later) if len(target.labels) == 2 else tuple(f"{c} against {first}" for c in later)
    )
    if estimator.separated_ is not None and estimator.separated_.any():
        # The estimator knows its columns only by number.
        by_number = describe_separation(estimator.separated_, None)
        named = describe_separation(estimator.separated_, equation.names) or ""
        advice = f" {option('model', 'auto')} has one."
        notes = tuple(named + advice if note == by_number else note for note in notes)
    if not estimator.converged_:
        notes = (f"The fit has not converged. Raise {option('max_iter')}.", *notes)
    digits = _digits(np.abs(equation.coefficients[..., 0]).max())
    return Details(equation=replace(equation, outcomes=outcomes, digits=digits), cautions=notes)


def _digits(cancellation: float) -> int:
    """Return the digits to write where terms are this many times as large as what they give."""
    return int(np.clip(5 + np.log10(max(1, cancellation)), 6, 17))


def _fit_equation(rows: Rows, settings: Settings) -> Model:
    preprocessor = preprocessor_for(rows.schema, "linear")
    estimator = fit_estimator(preprocessor.fit_transform(rows.X), rows.y, settings, rows.target)
    return Model(rows.schema, preprocessor, estimator, rows.target, plain_head(rows.target))
