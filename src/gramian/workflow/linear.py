"""Fit, test and describe a linear regression."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from gramian.descent import CoefficientTable, GDRegressor, coefficient_table
from gramian.model.model import Model
from gramian.model.preparation import Preparation
from gramian.stats import metrics
from gramian.workflow.assess import assess
from gramian.workflow.baselines import answers_of, trivial_answers
from gramian.workflow.explain import permutation_importance
from gramian.workflow.results import Assessment, DataSummary, Equation, Holdout, Importance, Result
from gramian.workflow.rows import Rows, hold_out
from gramian.workflow.settings import Settings

FEWEST_ROWS_FOR_A_TEST = 20

NOT_CONVERGED = (
    "The descent has not converged, so this is not yet the least-squares equation. Raise "
    "--max-iter, or leave out --learning-rate and --method to have the steps chosen."
)


def fit_linear(rows: Rows, data: DataSummary, settings: Settings) -> Result:
    """Give the equation of all the rows and, if they are enough, test the same fit on a fifth."""
    model = _train(rows, settings)
    X = model.preparation.transform(rows.X)
    table = coefficient_table(model.estimator, X, rows.y, groups=rows.groups)
    result = equation_result(model, data, table, metrics.r2(rows.y, model.estimator.predict(X)))
    if len(rows) < FEWEST_ROWS_FOR_A_TEST:
        return result
    train, held_out, split = hold_out(rows, settings.seed)
    test, importance = try_out(_train(train, settings), train, held_out, split)
    return replace(result, test=test, split=split, importance=importance)


def prepare(rows: Rows) -> Preparation:
    """Learn a preparation that keeps the user's units and leaves the coefficients unique."""
    return Preparation(rows.schema, standardize=False, drop_first=True).fit(rows.X)


def descend(X: Any, y: Any, settings: Settings) -> GDRegressor:
    """Fit the descent that the settings ask for."""
    descent = GDRegressor(
        method=settings.method,
        learning_rate=settings.learning_rate or "auto",
        max_iter=settings.max_iter,
        standardize=settings.standardize,
        random_state=settings.seed,
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the result gives the verdict
        return descent.fit(X, y)


def try_out(
    tested: Model, train: Rows, held_out: Rows, split: Holdout
) -> tuple[Assessment, Importance | None]:
    """Score a model of the training rows on the held-out ones."""
    test = assess(
        held_out.y,
        answers_of(tested, held_out.X),
        {"trivial": trivial_answers(train, len(held_out))},
        held_out.units,
        held_out.numbers,
    )
    return test, permutation_importance(tested, held_out, split.seed)


def equation_result(
    model: Model, data: DataSummary, table: CoefficientTable, training_r2: float
) -> Result:
    """Return the result of a fit to all rows, as yet without a test."""
    # Terms far larger than the target cancel each other, and lose their leading digits.
    mean, spread = model.estimator.mean_, model.estimator.std_  # of each column, then the target
    terms = (np.abs(mean) + spread)[:-1] @ np.abs(table.estimate[1:])
    lost = np.log10(max(1, terms / spread[-1]))
    equation = Equation(
        names=tuple(model.preparation.get_feature_names_out()),
        coefficients=table.estimate,
        standard_errors=table.standard_error,
        low=table.lower,
        high=table.upper,
        training_r2=training_r2,
        digits=int(np.clip(5 + lost, 6, 17)),
    )
    cautions = table.notes if model.estimator.converged_ else (NOT_CONVERGED, *table.notes)
    return Result(model, data, None, equation=equation, cautions=cautions)


def _train(rows: Rows, settings: Settings) -> Model:
    preparation = prepare(rows)
    return Model(preparation, descend(preparation.transform(rows.X), rows.y, settings), rows.target)
