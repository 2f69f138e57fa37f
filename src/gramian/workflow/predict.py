"""Applying a model to a file, a chunk at a time."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gramian.model.model import Model
from gramian.runtime import progress
from gramian.runtime.errors import InputError
from gramian.tables.columns import unique_names
from gramian.tables.labels import listed, match_names, name_key
from gramian.tables.options import ReadOptions
from gramian.tables.reader import FilePath
from gramian.tables.table import Column, Table

UNSEEN = "unseen category"
FAR = "far outside the training data"
# Prepared rows are wider than the file's, by one column for each category.
BATCH_CELLS = 2**22

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]\s*\S")
_NUMBER = re.compile(r"\s*[+-]?(\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?\s*")


@dataclass
class Predicted:
    """What `predict_file` met. `flagged` counts rows by the kind of warning and the column."""

    rows: int = 0
    notes: list[str] = field(default_factory=list)
    flagged: Counter[tuple[str, str]] = field(default_factory=Counter)
    filled: Counter[str] = field(default_factory=Counter)


def spreadsheet_text(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def predict_file(
    model: Model,
    path: FilePath,
    write: Callable[[str], Any],
    options: ReadOptions,
    keep: Sequence[str] = (),
) -> Predicted:
    """Pass CSV text to `write`: for each row its IDs, prediction, probabilities and warning."""
    schema, result = model.schema, Predicted()
    step = (
        max(1, BATCH_CELLS // len(model.preprocessor.origin_)) if schema.features else BATCH_CELLS
    )
    for chunk in schema.read_chunks(path, options, keep):
        result.notes += chunk.notes
        kept = _kept_columns(model, chunk, keep)
        X = schema.encode(chunk)
        if not result.rows:
            _refuse_a_leading_id(model, chunk, X)
            write(_csv([[spreadsheet_text(name)] for name in _header(model, kept)]))
        warnings = _warnings(model, chunk, X, result)
        ids = list(map(_safe_texts, kept))
        for start in range(0, chunk.n_rows, step):
            rows = slice(start, start + step)
            answers = _answers(model, X[rows])
            write(_csv([*(cells[rows].tolist() for cells in ids), *answers, warnings[rows]]))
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
        raise InputError(f"--keep: {table.source} has no column {listed(absent)}.")
    features = {name_key(feature.name) for feature in model.schema.features}
    return [
        column
        for index, column in enumerate(table.columns)
        if index in asked.values() or name_key(column.name) not in features
    ]


def _header(model: Model, kept: Sequence[Column]) -> list[str]:
    ours = ["prediction", *(f"probability_{label}" for label in model.target.labels), "warning"]
    theirs = unique_names([*ours, *(column.name for column in kept)], [])[len(ours) :]
    return [*theirs, *ours]


def _safe_texts(column: Column) -> np.ndarray:
    labels = column.as_labels()
    return labels.lookup(list(map(spreadsheet_text, labels.levels)), "")


def _answers(model: Model, X: Any) -> list[list[Any]]:
    with progress.listening(None):
        predictions, probabilities = model.answer(X)
    if probabilities is None:
        return [predictions.tolist()]
    safe = {label: spreadsheet_text(str(label)) for label in model.classes_.tolist()}
    return [[safe[label] for label in predictions.tolist()], *probabilities.T.tolist()]


def _warnings(model: Model, table: Table, X: Any, result: Predicted) -> list[str]:
    """Return each row's warning, and count them and the missing values in `result`."""
    schema = model.schema
    marks = {FAR: model.preprocessor.outside(X)}
    if schema.features:
        missing = np.isnan([column.values for column in schema.columns(table)]).T
        marks[UNSEEN] = np.isnan(X) & ~missing
        counts = zip(schema.names, missing.sum(axis=0).tolist(), strict=True)
        result.filled += Counter(dict(counts))
    warnings = [""] * table.n_rows
    for kind, marked in marks.items():
        columns_of: dict[int, list[str]] = {}
        rows, columns = marked.nonzero()
        for row, column in zip(rows.tolist(), columns.tolist(), strict=True):
            columns_of.setdefault(row, []).append(schema.names[column])
            result.flagged[kind, schema.names[column]] += 1
        for row, names in columns_of.items():
            warnings[row] += "; " * bool(warnings[row]) + f"{kind} in {listed(names, 3)}"
    return warnings


def _csv(columns: Sequence[Sequence[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(zip(*columns, strict=True))
    return text.getvalue()
