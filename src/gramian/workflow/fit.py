"""From a table to a tested model: choose the columns, test the recipe, and explain the result."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from gramian.model.profile import Profile
from gramian.model.region import Region
from gramian.runtime.options import option
from gramian.tables import ReadOptions, Table, read_table
from gramian.workflow import cautions, explain
from gramian.workflow.assess import screening
from gramian.workflow.audit import audit_columns, likely_group
from gramian.workflow.cluster import on_scheduler
from gramian.workflow.results import DataSummary, Result
from gramian.workflow.rows import Rows
from gramian.workflow.settings import Settings
from gramian.workflow.streaming import Source, fit_streamed, should_stream, survey
from gramian.workflow.subgroups import by_subgroup
from gramian.workflow.summary import summarise
from gramian.workflow.task import choose_target, require_two_classes
from gramian.workflow.validation import fit_and_test


def fit_file(path: str, options: ReadOptions, settings: Settings) -> Result:
    """Read the data file at `path` and do the whole job on it."""
    source = Source(path, replace(options, drop=settings.drop))
    if should_stream(source, settings):
        found = survey(source, settings)
        return fit_table(found.sample, settings, options.missing, partial(fit_streamed, found))
    return fit_table(read_table(path, source.options), settings, options.missing)


def fit_table(
    table: Table,
    settings: Settings,
    missing: tuple[str, ...] = (),
    fit: Callable[[Rows, DataSummary, Settings], Result] = fit_and_test,
) -> Result:
    """Do the whole job on a table. `missing` are the markers that it was read with."""
    column = table.columns[-1] if settings.target is None else table.find(settings.target)
    notes = table.notes
    if settings.group is None and settings.find_group:
        settings = replace(settings, group=likely_group(table, column, settings.features))
        if settings.group is not None:
            notes += (
                f"Several rows have the same {settings.group!r}, so it is taken as "
                f"{option('group')} and the test is on new ones. If such rows are independent, "
                f"give {option('group', False)}.",
            )
    audit = audit_columns(
        table,
        column,
        drop=settings.drop,
        features=settings.features,
        group=settings.group,
        missing=missing,
    )
    target, task_reason = choose_target(audit.target, settings)
    require_two_classes(
        target,
        threshold=settings.threshold,
        costs=max(settings.costs, default=None),
        sensitivity=settings.sensitivity,
        prevalence=settings.prevalence,
    )
    by = [audit.table.find(name, option("by")) for name in settings.by]
    y = target.encode(audit.target)
    rows = Rows(audit.schema, target, audit.X, y, audit.groups, audit.table.row_numbers)
    data = replace(summarise(table, rows, audit.left_out), notes=notes)
    with on_scheduler(settings.scheduler):
        result = fit(rows, data, settings)

    group = None if settings.group is None else table.find(settings.group, option("group")).name
    scores = {} if result.test is None else result.test.scores
    profile = Profile.of(rows.schema, rows.X, {name: score.value for name, score in scores.items()})
    region = Region.of(rows.schema, rows.X)
    result = replace(
        result, model=replace(result.model, group=group, profile=profile, region=region)
    )
    if group is not None and result.split is not None and result.split.method == "sites":
        by.append(audit.table.find(group))
    result = replace(result, subgroups=by_subgroup(result, by, rows.numbers))
    result = _explained(result, rows, settings)
    warnings = (*audit.leaks.values(), *cautions.about_fit(result, table, rows, settings))
    return replace(result, task_reason=task_reason, cautions=warnings)


def _explained(result: Result, rows: Rows, settings: Settings) -> Result:
    """Add what follows from the model and its test, and needs no more fitting."""
    if (threshold := result.model.threshold) is not None:
        result = replace(result, threshold_reason=settings.threshold_rule.reason(threshold))
    if settings.prevalence is not None and result.test is not None:
        result = replace(result, screening=screening(result.test, settings.prevalence))
    if not settings.report or time.monotonic() > settings.deadline:
        return result
    weights, importance = result.details.column_weights, result.importance
    leading = sorted(weights, key=weights.__getitem__, reverse=True)
    if importance is not None and not importance.in_blocks:
        leading = [
            name for name, loss in zip(importance.names, importance.loss, strict=True) if loss > 0
        ]
    if settings.model == "linear":  # its equation says it all
        leading = []
    effects = explain.effects(result.model, rows, leading, settings.seed)
    return replace(result, effects=effects, traces=explain.class_traces(rows))
