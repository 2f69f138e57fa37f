"""Score a saved model on a table whose answers are known."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from gramian.data.arrays import compressed
from gramian.data.duplicates import row_ids
from gramian.model.model import Model
from gramian.runtime.errors import InputError
from gramian.runtime.options import option
from gramian.stats.intervals import Sampling
from gramian.stats.splitters import assign_folds
from gramian.tables import Table
from gramian.tables.labels import name_key
from gramian.workflow import cautions, explain, shift
from gramian.workflow.assess import assess_model, screening
from gramian.workflow.audit import group_codes
from gramian.workflow.results import Result
from gramian.workflow.rows import FOLDS, Rows
from gramian.workflow.settings import check_share
from gramian.workflow.subgroups import by_subgroup
from gramian.workflow.summary import summarise
from gramian.workflow.task import require_two_classes

# The attributes in which an SVM and a learned kernel keep prepared training rows.
_HELD_ROWS = ("support_vectors_", "X_fit_")


def evaluate(
    model: Model,
    table: Table,
    *,
    target: str | None = None,
    group: str | None = None,
    by: Sequence[str] = (),
    prevalence: float | None = None,
    weigh_columns: bool = True,
) -> Result:
    """Apply `model` as it is. `target` and `group` default to the columns it was fitted with."""
    check_share("prevalence", prevalence)
    require_two_classes(model.target, prevalence=prevalence)
    name = target or model.target.name
    if target is None and not _has_column(table, name):
        raise InputError(
            f"{table.source} lacks the answers, {name!r}. Name their column with "
            f"{option('target')}, or use gramian predict for rows whose answers are not known."
        )
    labelled = table.take(np.flatnonzero(~np.isnan(table.find(name).values)))
    if labelled.n_rows == 0:
        raise InputError(f"No row of {table.source} has a value for {name!r} to check against.")
    if group is None and model.group is not None and _has_column(table, model.group):
        group = model.group
    groups = None if group is None else group_codes(labelled.find(group, option("group")))
    columns = [labelled.find(name, option("by")) for name in by]
    y = model.target.encode(labelled.find(name))
    X = model.schema.encode(labelled)
    rows = Rows(model.schema, model.target, X, y, groups, labelled.row_numbers)
    units = assign_folds(X, None, min(FOLDS, len(rows))).units if groups is None else groups
    test = assess_model(model, rows, rows, Sampling(units))
    shifts = shift.column_shifts(model, rows, test.independent_rows)
    warnings = [
        *_about_rows(model, rows),
        *shift.about_columns(shifts),
        *shift.about_calibration(model, test),
        *cautions.about_test(test, model.target, bool(group)),
    ]
    if model.group is not None and group is None:
        warnings.append(
            f"The model was fitted with groups ({model.group}), which this file lacks, so the "
            f"intervals take its rows to be independent. {option('group')} names another column."
        )
    result = Result(
        replace(model, group=group),
        summarise(table, rows, {}),
        test,
        shifts=shifts,
        importance=explain.permutation_importance([model], rows, seed=0) if weigh_columns else None,
        traces=explain.class_traces(rows) if weigh_columns else None,
        screening=None if prevalence is None else screening(test, prevalence),
        cautions=tuple(warnings),
    )
    return replace(result, subgroups=by_subgroup(result, columns, rows.numbers))


def _has_column(table: Table, name: str) -> bool:
    return name_key(name) in map(name_key, table.names)


def _about_rows(model: Model, rows: Rows) -> Iterator[str]:
    """Warn of rows that the model has seen, and of rows unlike any that it has."""
    members = getattr(model.estimator, "members", [model.estimator])
    found = (getattr(each, name, None) for each in members for name in _HELD_ROWS)
    held = [vectors for vectors in found if vectors is not None]
    if held:
        parts = [model.preprocessor.transform(rows.X), *held]
        if any(map(sparse.issparse, parts)):
            ids = row_ids(compressed(sparse.vstack(list(map(compressed, parts)))))
        else:
            ids = row_ids(np.vstack(parts))
        seen = np.isin(ids[: len(rows)], ids[len(rows) :]).sum()
        if seen:
            yield (
                f"At least {seen:,} of these {len(rows):,} rows equal a row that the model was "
                "trained on. If they are the same cases, the scores flatter it."
            )
    far = np.count_nonzero(np.asarray(model.preprocessor.outside(rows.X).sum(axis=1)))
    if far:
        yield f"{far:,} of these {len(rows):,} rows lie far outside the training data."
