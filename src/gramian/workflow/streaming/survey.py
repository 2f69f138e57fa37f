"""The first pass: exact tallies of each column, and a sample that stands in for the table.

The sample is random, plus the first row with each label and with a number column's second value.
So the usual audit, run on it, finds every category and calls no rare column constant.
"""

import hashlib
from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from gramian.model.target import Target
from gramian.runtime.errors import InputError
from gramian.tables import Column, ReadOptions, Table, as_table, label_key
from gramian.tables.labels import find_names
from gramian.workflow.audit import IDENTIFIES, MAX_LEVELS, reason_to_leave_out
from gramian.workflow.settings import Settings
from gramian.workflow.streaming.source import Source, stage

SAMPLE_ROWS = 100_000
_SAMPLE_CELLS = 2**21


@dataclass
class Tally:
    """One column over the rows that have a target. `labels` counts by `label_key`."""

    present: int = 0
    mean: float = 0.0
    low: float = np.inf
    high: float = -np.inf
    labels: Counter[str] = field(default_factory=Counter)

    def add(self, column: Column) -> list[int]:
        """Count a chunk, and return the rows that the sample must not miss."""
        values = column.values
        gaps = np.isnan(values)
        present = values[~gaps] if gaps.any() else values
        if not len(present):
            return []
        self.present += len(present)
        if column.kind != "number":
            return self._add_labels(column) if len(self.labels) <= MAX_LEVELS else []
        varied = self.low < self.high
        low, high = present.min(), present.max()
        news = not varied and (low < self.low or high > self.high)
        self.low, self.high = min(self.low, low), max(self.high, high)
        self.mean += (present.mean() - self.mean) * (len(present) / self.present)
        return [int(np.nanargmin(values)), int(np.nanargmax(values))] if news else []

    def _add_labels(self, column: Column) -> list[int]:
        rows = []
        found = np.unique(column.values, return_index=True, return_counts=True)
        for code, first, count in zip(*(part.tolist() for part in found), strict=True):
            if code == code and len(self.labels) <= MAX_LEVELS:
                key = label_key(column.levels[int(code)])
                rows += [first] * (key not in self.labels)
                self.labels[key] += count
        return rows


@dataclass(frozen=True)
class Survey:
    """What the first pass found. `rows`, `sample` and `tallies` cover the rows with a target."""

    source: Source
    sample: Table
    tallies: dict[str, Tally]
    rows: int
    rows_without_target: int
    digest: str


class _Reservoir:
    """The rows with the smallest random keys so far, and those that were given a key of -1."""

    def __init__(self, size: int, seed: int) -> None:
        self._size, self._random, self._bar = size, np.random.default_rng(seed), 1.0
        self._pieces: list[list[np.ndarray]] = []
        self._held = 0

    def add(self, table: Table, needed: list[int]) -> None:
        keys = self._random.random(table.n_rows)
        keys[needed] = -1
        rows = np.flatnonzero(keys < self._bar)
        if len(rows):
            table = table.take(rows)
            cells = [c.values if c.kind == "number" else c.texts() for c in table.columns]
            self._pieces.append([keys[rows], table.row_numbers, *cells])
            self._held += len(rows)
        if self._held > self._size // 2:
            self.cells()

    def cells(self) -> list[np.ndarray]:
        """The row numbers, then each column's numbers or texts, in file order."""
        parts = [np.concatenate(pieces) for pieces in zip(*self._pieces, strict=True)]
        drawn = parts[0][parts[0] >= 0]
        if len(drawn) > self._size:
            self._bar = np.partition(drawn, self._size)[self._size]
        kept = parts[0] < self._bar
        self._pieces, self._held = [[part[kept] for part in parts]], 0
        return self._pieces[0][1:]


def target_of(table: Table, settings: Settings) -> Column:
    return table.columns[-1] if settings.target is None else table.find(settings.target)


def with_target(table: Table, settings: Settings) -> Table:
    """The rows that have a target."""
    gaps = np.isnan(target_of(table, settings).values)
    return table.take(~gaps) if gaps.any() else table


def survey(source: Source, settings: Settings) -> Survey:
    """Read the whole file once."""
    first = source.first_chunk
    named = _named_columns(first, settings)
    # Free text and dates are not features unless named. Left as written, they read much faster.
    words = [c.name for c in first.columns if c.kind in ("text", "date") and c.name not in named]
    source = replace(source, options=replace(source.options, drop=(*settings.drop, *words)))
    tallies = {name: Tally() for name in first.names if name not in words}
    size = min(SAMPLE_ROWS, max(1000, _SAMPLE_CELLS // len(first.columns)))
    reservoir, digest = _Reservoir(size, settings.seed), hashlib.sha256()
    rows, all_rows, notes = 0, 0, list(first.notes)
    with stage("Pass 1: surveying the columns"):
        for chunk in source.chunks():
            digest.update(chunk.digest().encode())
            notes += [note for note in chunk.notes if note not in notes and len(notes) < 20]
            table = with_target(chunk, settings)
            rows, all_rows = rows + table.n_rows, all_rows + chunk.n_rows
            tallied = (column for column in table.columns if column.name in tallies)
            reservoir.add(table, [row for c in tallied for row in tallies[c.name].add(c)])
    if not rows:
        raise InputError(f"The target {target_of(first, settings).name!r} has no values.")
    numbers, *cells = reservoir.cells()
    columns = []
    for column, values in zip(first.columns, cells, strict=True):
        if column.kind != "number":
            (labels,) = as_table({"x": values}, ReadOptions(categorical=("x",))).columns
            column, values = replace(column, levels=labels.levels), labels.values
        elif column.name not in named and _counts_rows(column, tallies[column.name], first):
            values = np.arange(len(values), dtype=float)  # so that it counts the sample's rows too
        columns.append(replace(column, values=values))
    sample = replace(first, columns=tuple(columns), row_numbers=numbers, notes=tuple(notes))
    return Survey(source, sample, tallies, rows, all_rows - rows, digest.hexdigest())


def _named_columns(first: Table, settings: Settings) -> set[str]:
    """The target, group and chosen features. Errors in them show now, not after the pass."""
    target = target_of(first, settings)
    Target(target.name).encode(target)
    chosen = find_names(first.names, settings.features, "--features")
    groups = [] if settings.group is None else [first.find(settings.group, "--group").name]
    return {target.name, *groups, *(first.names[at] for at in chosen)}


def _counts_rows(column: Column, tally: Tally, first: Table) -> bool:
    """Whether the audit would leave this column of the whole file out, as a row counter."""
    return (
        tally.present <= tally.high - tally.low + 1 <= 1.02 * tally.present
        and reason_to_leave_out(column, alone=len(first.columns) == 2) == IDENTIFIES
    )
