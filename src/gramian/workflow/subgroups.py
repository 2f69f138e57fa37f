"""A test's scores within each level of a column, such as each sex or each site."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from gramian.tables import Column
from gramian.workflow.assess import SCORES
from gramian.workflow.results import Assessment, Result, Subgroup
from gramian.workflow.rows import places

_MOST_LEVELS = 12
_BANDS = 4  # for a number or a date with more values than that


def by_subgroup(
    result: Result, columns: Sequence[Column], numbers: np.ndarray
) -> dict[str, tuple[Subgroup, ...]]:
    """Score each level of each column. `numbers` are the places in the file of its cells."""
    test = result.test
    if test is None or not columns:
        return {}
    positions = places(numbers, test.numbers)
    found = {}
    for column in columns:
        levels, codes = _levels(column)
        tested = codes[positions]
        found[column.name] = tuple(
            _subgroup(result, test, levels[code], tested == code) for code in np.unique(tested)
        )
    return found


def _subgroup(result: Result, test: Assessment, level: str, rows: np.ndarray) -> Subgroup:
    """Score the test rows that the mask `rows` marks."""
    task = result.model.head.task
    actual, said = test.actual[rows], test.predictions.take(rows)
    observed = predicted = np.nan
    if task != "many_classes":
        observed = float(actual.mean())
        predicted = float((said.predicted if task == "regression" else said.outputs[:, 1]).mean())
    scores = SCORES[task](actual, said, test.sampling.take(rows))
    return Subgroup(level, len(actual) // test.repeats, scores, observed, predicted)


def _levels(column: Column) -> tuple[list[str], np.ndarray]:
    """Name the subgroups, and give each row's position among them."""
    labels = column.as_labels()
    present = ~np.isnan(labels.values)
    cells = labels.values[present].astype(np.intp)
    counts = np.bincount(cells, minlength=len(labels.levels))
    if np.count_nonzero(counts) > _MOST_LEVELS and column.kind in ("number", "date"):
        values = (column.values if column.kind == "number" else column.seconds())[present]
        edges = np.quantile(values, np.arange(1, _BANDS) / _BANDS, method="lower")
        bands = np.unique(np.searchsorted(edges, values), return_inverse=True)[1]
        rising = cells[np.argsort(values, kind="stable")]
        spans = pairwise([0, *np.cumsum(np.bincount(bands))])
        names = [f"{labels.levels[rising[a]]} to {labels.levels[rising[b - 1]]}" for a, b in spans]
    else:
        commonest = np.sort(np.argsort(-counts, kind="stable")[:_MOST_LEVELS])
        place = np.full(len(counts), len(commonest))
        place[commonest] = np.arange(len(commonest))
        bands = place[cells]
        names = [*(labels.levels[code] for code in commonest), "(all others)"]
    codes = np.full(len(present), len(names))
    codes[present] = bands
    return [*names, "(missing)"], codes
