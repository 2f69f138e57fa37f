"""`--model linear`: least squares, as an equation in the file's own units."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from gramian.descent import CoefficientTable, GDRegressor, coefficient_table
from gramian.model.heads import plain_head
from gramian.model.model import Model
from gramian.model.preparation import output_names, preprocessor_for
from gramian.runtime.options import option
from gramian.stats import metrics
from gramian.workflow.recipes.base import Fitted, Job, cross_fit
from gramian.workflow.results import Details, Equation
from gramian.workflow.rows import Rows
from gramian.workflow.settings import Settings

# With more rows than this, the test's errors alone fix the prediction intervals well enough.
_MOST_CROSS_FITTED_ROWS = 10_000


def fit(job: Job) -> Fitted:
    """Fit the equation. The model's answers are the equation's, so its head changes nothing."""
    rows = job.rows
    model = _fit_equation(rows, job.settings)
    if not job.saved:
        return Fitted(model, final=True)
    held_out = None
    if job.like is not None and len(rows) < _MOST_CROSS_FITTED_ROWS:
        held_out = cross_fit(job, job.splits, lambda known: _fit_equation(known, job.settings))
    X = model.preprocessor.transform(rows.X)
    table = coefficient_table(model.estimator, X, rows.y, groups=rows.groups)
    details = describe(model, table, metrics.r2(rows.y, model.estimator.predict(X)))
    return Fitted(model, held_out, final=True, details=details)


def fit_estimator(X: Any, y: Any, settings: Settings) -> GDRegressor:
    """Fit the descent that the settings ask for."""
    descent = GDRegressor(
        method=settings.method,
        learning_rate=settings.learning_rate or "auto",
        max_iter=settings.max_iter,
        standardize=settings.standardize,
        random_state=settings.seed,
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # `describe` gives the verdict
        return descent.fit(X, y)


def describe(model: Model, table: CoefficientTable, training_r2: float) -> Details:
    """Return the equation of a model of all the rows, and what to be careful about in it."""
    # Terms far larger than the target cancel each other, and lose their leading digits.
    mean, spread = model.estimator.mean_, model.estimator.std_  # of each column, then the target
    terms = (np.abs(mean) + spread)[:-1] @ np.abs(table.estimate[1:])
    lost = np.log10(max(1, terms / spread[-1]))
    equation = Equation(
        names=tuple(output_names(model.schema, model.preprocessor)),
        coefficients=table.estimate,
        standard_errors=table.standard_error,
        low=table.lower,
        high=table.upper,
        training_r2=training_r2,
        digits=int(np.clip(5 + lost, 6, 17)),
    )
    unfinished = (
        "The descent has not converged, so this is not yet the least-squares equation. Raise "
        f"{option('max_iter')}, or leave out {option('learning_rate')} and {option('method')} to "
        "have the steps chosen."
    )
    cautions = table.notes if model.estimator.converged_ else (unfinished, *table.notes)
    return Details(equation=equation, cautions=cautions)


def _fit_equation(rows: Rows, settings: Settings) -> Model:
    preprocessor = preprocessor_for(rows.schema, "linear")
    estimator = fit_estimator(preprocessor.fit_transform(rows.X), rows.y, settings)
    return Model(rows.schema, preprocessor, estimator, rows.target, plain_head(rows.target))
