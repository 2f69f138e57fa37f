"""Applying a model to a file, a chunk at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gramian.model.model import Model
from gramian.runtime import progress
from gramian.runtime.errors import InputError
from gramian.runtime.options import option
from gramian.store.spreadsheet import csv_header, csv_rows
from gramian.tables.columns import unique_names
from gramian.tables.labels import listed, match_names, name_key
from gramian.tables.options import ReadOptions
from gramian.tables.reader import FilePath
from gramian.tables.table import Column, Table
from gramian.workflow.flags import Flags
from gramian.workflow.reasons import find_reasons

# Prepared rows are wider than the file's, by one column for each category.
BATCH_CELLS = 2**22


@dataclass
class Predicted:
    """What `predict_file` met."""

    rows: int = 0
    notes: list[str] = field(default_factory=list)
    flags: Flags = field(default_factory=Flags)


def predict_file(
    model: Model,
    path: FilePath,
    write: Callable[[str], Any],
    options: ReadOptions,
    keep: Sequence[str] = (),
    *,
    interval: float | None = None,
    explain: bool = False,
) -> Predicted:
    """Pass CSV text to `write`: for each row its IDs, prediction, probabilities and warning.

    `interval` adds the ends of prediction intervals of that level, and `explain` the main reasons.
    """
    schema, result = model.schema, Predicted()
    width = len(model.preprocessor.origin_) if schema.features else 1
    step = max(1, BATCH_CELLS // max(1, width))
    for chunk in schema.read_chunks(path, options, keep):
        result.notes += chunk.notes
        kept = _kept_columns(model, chunk, keep)
        X = schema.encode(chunk)
        if not result.rows:
            _refuse_a_leading_id(model, chunk, X)
        warnings = result.flags.add(model, chunk, X)
        ids = [labels.lookup(list(labels.levels), "") for labels in map(Column.as_labels, kept)]
        for start in range(0, chunk.n_rows, step):
            rows = slice(start, start + step)
            with progress.listening(None):
                ours = _answers(model, X[rows], interval)
            if explain:
                ours |= _reasons(model, X[rows])
            ours["warning"] = warnings[rows]
            if not result.rows and not start:
                write(csv_header(_header(kept, list(ours))))
            write(csv_rows([*(cells[rows] for cells in ids), *ours.values()]))
        result.rows += chunk.n_rows
    return result


def _refuse_a_leading_id(model: Model, table: Table, X: Any) -> None:
    """Without a header, an ID before the features is as wide as an answer after them."""
    schema = model.schema
    if not (table.answers_assumed and schema.features) or schema.file_columns[0] != schema.names[0]:
        return
    first = X[:, 0]
    all_whole_and_distinct = (first % 1 == 0).all() and len(np.unique(first)) == len(first)
    trained_on_fractions = any(ends[0] % 1 > 0 for ends in model.preprocessor.value_range())
    mostly_far = model.preprocessor.outside(X)[:, 0].mean() > 0.5
    if all_whole_and_distinct and (mostly_far or (trained_on_fractions and len(first) > 2)):
        raise InputError(
            f"{table.source} has no header, and its first column looks like an ID rather than "
            f"{schema.names[0]!r}, which would shift every other column. Add a header, or remove "
            "the ID or the answers so that only the features remain."
        )


def _kept_columns(model: Model, table: Table, keep: Sequence[str]) -> list[Column]:
    """The columns that were read though they are no features, and those asked for."""
    asked = match_names(table.names, keep)
    if absent := [name for name in keep if name not in asked]:
        raise InputError(f"{option('keep')}: {table.source} has no column {listed(absent)}.")
    features = {name_key(feature.name) for feature in model.schema.features}
    return [
        column
        for index, column in enumerate(table.columns)
        if index in asked.values() or name_key(column.name) not in features
    ]


def _header(kept: Sequence[Column], ours: list[str]) -> list[str]:
    theirs = unique_names([*ours, *(column.name for column in kept)], [])[len(ours) :]
    return [*theirs, *ours]


def _answers(model: Model, X: Any, interval: float | None) -> dict[str, np.ndarray]:
    _, outputs, predicted = model.predictions(X)
    columns = {"prediction": predicted}
    if labels := model.target.labels:
        columns["prediction"] = np.array(labels, object)[predicted]  # as the file wrote them
        columns |= zip((f"probability_{label}" for label in labels), outputs.T, strict=True)
    if interval is not None:
        columns["lower"], columns["upper"] = model.interval(X, interval)
    return columns


def _reasons(model: Model, X: Any) -> dict[str, np.ndarray]:
    reasons = find_reasons(model, X)
    names = np.array([*model.schema.names, ""], object)
    columns = {}
    for rank in range(reasons.columns.shape[1]):
        columns[f"reason_{rank + 1}"] = names[reasons.columns[:, rank]]
        columns[f"effect_{rank + 1}"] = reasons.effects[:, rank]
    return columns
