"""Finding columns that all but copy the target."""

from collections.abc import Sequence

import numpy as np

from gramian.runtime.options import option
from gramian.tables.table import Column
from gramian.tables.typing.context import FEW_VALUES

SAMPLE_ROWS = 5_000
FEWEST_ROWS = 20
CORRELATION = 0.99
# A copy with 1.5% of its labels wrong has about this share of the changes that chance would give.
DISORDER = 0.06
# Many values with no more rows each than this may be one person's each.
ROWS_OF_A_PERSON = 30


def find_leaks(
    columns: Sequence[Column], target: Column, groups: np.ndarray | None = None
) -> dict[str, str]:
    """Return a warning for each column that gives the target away.

    Where the target is the same in all rows of each of the `groups`, one row stands for each.
    """
    # Shuffled, so that ties in a file sorted by the target do not look like order.
    rows = np.random.default_rng(0).permutation(len(target.values))
    if groups is not None:
        _, firsts = np.unique(groups[rows], return_index=True)
        if (target.values[rows[firsts]][groups] == target.values).all():
            rows = rows[np.sort(firsts)]
    rows = rows[:SAMPLE_ROWS]
    answers = target.values[rows]
    leaks = {}
    for column in columns:
        values = column.values[rows]
        present = ~np.isnan(values)
        x, y = values[present], answers[present]
        if len(x) < FEWEST_ROWS or np.ptp(x) == 0 or np.ptp(y) == 0:
            continue
        ordered, ordered_target = column.kind == "number", target.kind == "number"
        if (
            (ordered and ordered_target and abs(np.corrcoef(x, y)[0, 1]) >= CORRELATION)
            or _settles(x, y, ordered)
            or _settles(y, x, ordered_target)
        ):
            leaks[column.name] = (
                f"Column {column.name!r} all but copies the target {target.name!r}. If it is not "
                "known before the target is, the scores are too good: leave it out with "
                f"{option('drop')}."
            )
    return leaks


def _settles(cause: np.ndarray, effect: np.ndarray, ordered: bool) -> bool:
    """Whether `effect` hardly changes between rows that are neighbours in `cause`."""
    _, firsts = np.unique(cause, return_index=True)
    if len(firsts) > max(FEW_VALUES, len(cause) / ROWS_OF_A_PERSON):
        # Equal values, such as an exact age, may just be the same person's. Only order counts.
        if not ordered:
            return False
        cause = cause[firsts]
        effect = effect[firsts]
    shares = np.unique(effect, return_counts=True)[1] / len(effect)
    if 5 * len(shares) > len(effect):
        return False
    order = np.argsort(cause, kind="stable")
    tied = np.diff(cause[order]) == 0
    # Where values repeat, compare within them only: a step to the next may rightly change it.
    compared = tied if not ordered or tied.mean() > 0.8 else np.ones_like(tied)
    changes = np.count_nonzero((np.diff(effect[order]) != 0) & compared)
    by_chance = compared.sum() * (1 - shares @ shares)
    return bool(by_chance >= 8 and changes <= DISORDER * by_chance)
