"""Picks the variables to work on next, and moves them into and out of a smaller problem."""

from typing import NamedTuple

import numpy as np

from gramian.runtime.jit import jit
from gramian.svm.solver.kkt import Extremes, fall_cost, is_free, rise_gain
from gramian.svm.solver.problem import Variables

# Candidates are ranked by a histogram, which is several times quicker than sorting them.
_BINS = 512
_VIOLATING_SHARE = 0.8  # of the bins; the others rank variables that nearly violate
_SPARE_BINS = 4  # count the unranked in turn: one counter would make each wait for the last


class Moves(NamedTuple):
    """What solving a smaller problem did, and whom it left out."""

    rows: np.ndarray  # of K, for the variables that moved
    steps: np.ndarray  # how far each of them did
    others: np.ndarray  # the positions of the variables left out, whose gradient is out of date
    other_rows: np.ndarray


@jit(brief=True)
def select_working_set(
    v: Variables, extremes: Extremes, previous: np.ndarray, size: int
) -> np.ndarray:
    """The ascending positions of at most `size` variables to optimise together.

    Up to half are free variables of the `previous` working set, which stops rounds from undoing
    each other. The rest are the worst violators, equally many that should rise and fall in each
    sum, as in Joachims's SVMlight. `extremes` must be up to date.
    """
    n = len(v.coef)
    chosen = np.zeros(n, np.bool_)
    kept = 0
    for t in previous:
        if kept < size // 2 and is_free(v.coef[t], v.lower[t], v.upper[t], v.epsilon):
            chosen[t] = True
            kept += 1
    quota = (size - kept) // (2 if v.split == n else 4)
    edges = 0, v.split, n
    bins = np.empty(n, np.uint16)
    for side in range(4):
        group, falling = divmod(side, 2)
        begin = np.uint64(edges[group])
        end = np.uint64(edges[group + 1])
        top = extremes.gain[group]
        bottom = extremes.cost[group]
        if top <= bottom:
            continue
        bins_per_unit = _VIOLATING_SHARE * _BINS / (top - bottom)
        for t in range(begin, end):
            below_top = top - rise_gain(v.neg_gradient[t], v.coef[t], v.upper[t], v.epsilon)
            above_bottom = fall_cost(v.neg_gradient[t], v.coef[t], v.lower[t], v.epsilon) - bottom
            rank = (above_bottom if falling else below_top) * bins_per_unit
            bins[t] = np.uint16(np.int32(rank if (rank < _BINS) & ~chosen[t] else _BINS))
        counts = np.zeros(_BINS + _SPARE_BINS, np.int64)
        for t in range(begin, end):
            counts[bins[t] + (t % np.uint64(_SPARE_BINS)) * np.uint64(bins[t] == _BINS)] += 1
        room = quota  # for members of the last bin taken
        last = 0
        while last < _BINS - 1 and counts[last] < room:
            room -= counts[last]
            last += 1
        for t in range(begin, end):
            if bins[t] <= last and (bins[t] < last or room > 0):
                room -= bins[t] == last
                chosen[t] = True
    return positions(chosen)


@jit(brief=True)
def positions(marks: np.ndarray) -> np.ndarray:
    """`np.flatnonzero`, without branches and quicker to compile."""
    found = np.empty(len(marks) + 1, np.int64)
    count = np.uint64(0)
    for t in range(len(marks)):
        found[count] = t
        count += np.uint64(marks[np.uint64(t)])
    return found[: np.int64(count)]


@jit(brief=True)
def shrink(v: Variables, members: np.ndarray) -> Variables:
    """A copy of the variables at these ascending positions."""
    n = len(members)
    rows = np.empty(n, np.int64)
    neg_gradient = np.empty(n)
    coef = np.empty(n)
    lower = np.empty(n)
    upper = np.empty(n)
    split = 0
    for k in range(n):
        t = np.uint64(members[k])
        rows[k] = v.rows[t]
        neg_gradient[k] = v.neg_gradient[t]
        coef[k] = v.coef[t]
        lower[k] = v.lower[t]
        upper[k] = v.upper[t]
        split += members[k] < v.split
    return Variables(rows, neg_gradient, coef, lower, upper, split, v.epsilon)


@jit(brief=True)
def unshrink(v: Variables, members: np.ndarray, part: Variables) -> Moves:
    """Copy `part`, which `shrink` made from `members`, back into `v`."""
    outside = np.ones(len(v.rows), np.bool_)
    rows = np.empty(len(members) + 1, np.int64)
    steps = np.empty(len(members) + 1)
    moved = 0
    for k in range(len(members)):
        t = members[k]
        rows[moved] = part.rows[k]
        steps[moved] = part.coef[k] - v.coef[t]
        moved += steps[moved] != 0
        v.coef[t] = part.coef[k]
        v.neg_gradient[t] = part.neg_gradient[k]
        outside[t] = False
    others = positions(outside)
    other_rows = np.empty(len(others), np.int64)
    for k in range(len(others)):
        other_rows[k] = v.rows[np.uint64(others[k])]
    return Moves(rows[:moved], steps[:moved], others, other_rows)


@jit(brief=True)
def subtract_at(values: np.ndarray, places: np.ndarray, column: np.ndarray) -> None:
    """`values[places] -= column[:, 0]`, without NumPy's temporaries."""
    for k in range(len(places)):
        values[np.uint64(places[k])] -= column[k, 0]
