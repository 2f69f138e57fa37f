"""From a table to a tested model. The test rows are used once, after every choice is made."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial

from gramian.runtime import progress
from gramian.runtime.errors import InputError
from gramian.tables import ReadOptions, Table, read_table
from gramian.workflow import cautions, explain
from gramian.workflow.assess import assess, screening
from gramian.workflow.audit import audit_columns, likely_group
from gramian.workflow.baselines import answers_of, baselines_of_svm
from gramian.workflow.cluster import on_scheduler
from gramian.workflow.linear import fit_linear
from gramian.workflow.results import DataSummary, Result
from gramian.workflow.rows import Rows, hold_out
from gramian.workflow.settings import Settings
from gramian.workflow.streaming import Source, fit_streamed, should_stream, survey
from gramian.workflow.summary import summarise
from gramian.workflow.task import choose_target, require_two_classes
from gramian.workflow.train import train_svm
from gramian.workflow.tune import tune

_FOUND_GROUP = (
    "Several rows have the same {!r}, so it is taken as --group and the test is on new ones. "
    "If such rows are independent, give --no-group."
)


def fit_file(path: str, options: ReadOptions, settings: Settings) -> Result:
    """Read the data file at `path` and do the whole job on it."""
    with on_scheduler(settings.scheduler):
        source = Source(path, replace(options, drop=settings.drop))
        if should_stream(source, settings):
            found = survey(source, settings)
            fit = partial(fit_streamed, found)
            return fit_table(found.sample, settings, options.missing, fit)
        return fit_table(read_table(path, source.options), settings, options.missing)


def fit_table(
    table: Table,
    settings: Settings,
    missing: tuple[str, ...] = (),
    linear: Callable[[Rows, DataSummary, Settings], Result] = fit_linear,
) -> Result:
    """Audit, split, tune, test and refit. `missing` are the markers the table was read with."""
    column = table.columns[-1] if settings.target is None else table.find(settings.target)
    notes = table.notes
    if settings.group is None and settings.find_group:
        settings = replace(settings, group=likely_group(table, column, settings.features))
        notes += (_FOUND_GROUP.format(settings.group),) * (settings.group is not None)
    audit = audit_columns(
        table,
        column,
        drop=settings.drop,
        features=settings.features,
        group=settings.group,
        missing=missing,
    )
    target, task_reason = choose_target(audit.target, settings)
    require_two_classes(target, sensitivity=settings.sensitivity, prevalence=settings.prevalence)
    y = target.encode(audit.target)
    rows = Rows(audit.schema, target, audit.X, y, audit.groups, audit.table.row_numbers)
    data = replace(summarise(table, rows, audit.left_out), notes=notes)

    result = (linear if settings.model == "linear" else _fit_svm)(rows, data, settings)
    group = None if settings.group is None else table.find(settings.group, "--group").name
    warnings = [*audit.leaks.values(), *result.cautions]
    if result.test is not None:
        warnings += cautions.about_test(result.test, target, group is not None)
    warnings += cautions.about_importance(result.importance)
    warnings += [*cautions.about_search(result, settings), *cautions.about_data(table, rows)]
    warnings += cautions.about_wild_values(rows, capped=settings.model == "svm")
    return replace(
        result,
        model=replace(result.model, group=group),
        task_reason=task_reason,
        cautions=tuple(warnings),
    )


def _step(name: str) -> AbstractContextManager[None]:
    """Show a step of unknown length, and not the progress of its many parts."""
    progress.report(name, 0, 0)
    return progress.listening(None)


def _fit_svm(rows: Rows, data: DataSummary, settings: Settings) -> Result:
    if not rows.target.labels and len(rows) < 10:
        raise InputError(
            f"{len(rows)} rows are too few to tune and test an SVM. --model linear fits them all."
        )
    train, held_out, split = hold_out(rows, settings.seed)
    tuning = tune(train, settings)
    with _step("fitting the chosen model"):
        tested, threshold_reason = train_svm(train, tuning, settings)
    with _step("fitting the baselines"):
        baselines = baselines_of_svm(tested, train, held_out)
    test = assess(
        held_out.y,
        answers_of(tested, held_out.X, "tuned SVM"),
        baselines,
        held_out.units,
        held_out.numbers,
        balanced=bool(tested.class_weights),
    )
    with _step("refitting on all rows"):
        model, _ = train_svm(rows, tuning, settings)
    if settings.sensitivity is None:  # so that the test describes the threshold that is saved
        model = replace(model, threshold=tested.threshold)
    importance = None
    if settings.report or not rows.target.labels:  # for numbers, a caution rests on it too
        importance = explain.permutation_importance(tested, held_out, settings.seed)
    return Result(
        model,
        data,
        test,
        split,
        threshold_reason=threshold_reason,
        tested_threshold=tested.threshold,
        tuning=tuning,
        gram=explain.gram_view(tested, train, settings.seed),
        importance=importance,
        traces=explain.class_traces(rows),
        screening=None if settings.prevalence is None else screening(test, settings.prevalence),
    )
