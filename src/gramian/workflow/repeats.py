"""Noticing rows that look like repeated measures, though no column says whose they are."""

import numpy as np
from scipy.spatial.distance import cdist

from gramian.runtime.options import option
from gramian.tables.table import Column, Table
from gramian.workflow.groups import comparer_for, evidence_for, is_ordinary
from gramian.workflow.likeness import RowComparer

_FEWEST_ROWS = 40
_FEWEST_COLUMNS = 4
_TRAITS_TRIED = 10
# Rows in a run share their target this often, and a typical column correlates this much.
_SAME_TARGET = 0.6
_ALIKE_IN_RUNS = 0.4
# Among a row's nearest rows, a clump ends where the distance grows this many times at once.
_NEIGHBOURS = 20
_JUMP = 2.0
_MOST_ROWS = 20_000
_ROWS_TRIED = 200


def repeated_measures_caution(table: Table, target: Column) -> str | None:
    """Warn if rows come in sets that look like one person's, for a table with no groups."""
    if table.sparse is not None or table.n_rows < _FEWEST_ROWS:
        return None
    comparer = comparer_for(table, target)
    advice = f"add a column that says whose each row is, and name it with {option('group')}"
    if trait := _telling_trait(comparer):
        sign = f"Several rows have exactly the same {trait!r}, and agree in other columns too"
        advice = f"give {option('group', trait)}, or {advice}"
    elif _come_in_runs(comparer):
        sign = f"Rows that follow each other have the same {target.name!r} and much else in common"
    elif _come_in_clumps(comparer):
        sign = "Most rows have a few others that are nearly the same"
    else:
        return None
    return (
        f"{sign}, as repeated measures of one person or object would. If they are, the test has "
        f"met the same ones as the training, and its scores are too good: {advice}."
    )


def _telling_trait(comparer: RowComparer) -> str | None:
    """Name a measurement, such as an exact age, whose equal values mark out people."""
    measured = [
        column
        for column in comparer.columns[1:]
        if column.kind == "date"
        or (column.kind == "number" and np.nansum(column.values[:1000] % 1))
    ]
    for column in [c for c in measured if not is_ordinary(c)][:_TRAITS_TRIED]:
        evidence = evidence_for(column, comparer)
        if evidence and evidence.target_is_trait and evidence.shows_people(coded=False):
            return column.name
    return None


def _come_in_runs(comparer: RowComparer) -> bool:
    """Whether next rows are more alike than any two with that target, which sorting explains."""
    answers = comparer.columns[0].values
    same = np.flatnonzero(answers[:-1] == answers[1:])
    by_chance = 1 - comparer.by_chance.unequal[0]
    if len(same) < max(_SAME_TARGET, (1 + by_chance) / 2) * len(answers):
        return False
    rows = comparer.shuffled[np.argsort(answers[comparer.shuffled])]
    likeness = comparer.likeness(
        comparer.compare(same, same + 1), comparer.compare(rows[:-1], rows[1:])
    )
    known = likeness[1:][~np.isnan(likeness[1:])]
    return len(known) >= _FEWEST_COLUMNS and bool(np.median(known) >= _ALIKE_IN_RUNS)


def _come_in_clumps(comparer: RowComparer) -> bool:
    """Whether a typical row has a few rows much nearer than all the others. Copies do not count."""
    ranks = comparer.ranks(comparer.shuffled[:_MOST_ROWS])
    continuous = [len(np.unique(column[:1000])) >= _NEIGHBOURS for column in ranks.T]
    if sum(continuous) < _FEWEST_COLUMNS:
        return False
    ranks = np.unique(ranks[:, continuous], axis=0)
    if len(ranks) < _FEWEST_ROWS:
        return False
    distances = cdist(comparer.random.permutation(ranks)[:_ROWS_TRIED], ranks)
    distances.partition(_NEIGHBOURS, axis=1)
    nearest = np.sort(distances[:, : _NEIGHBOURS + 1], axis=1)[:, 1:]
    return bool(np.median((nearest[:, 1:] / nearest[:, :-1]).max(axis=1)) >= _JUMP)
