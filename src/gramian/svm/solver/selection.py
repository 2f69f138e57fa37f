"""Which variables violate the optimality conditions, and which to work on next.

A variable that can rise gains `rise_gain` per unit, and one that can fall loses `fall_cost`. A
point is optimal when, within each sum, no gain exceeds a cost; the *gap* is the largest excess.
"""

from typing import Any

import numpy as np

from gramian.runtime.jit import jit
from gramian.svm.solver.problem import Variables

_BINS = 512


@jit(inline=True)
def rise_gain(neg_gradient: float, coef: float, upper: float, epsilon: float) -> float:
    return (
        (neg_gradient - epsilon if coef >= 0 else neg_gradient + epsilon)
        if coef < upper
        else -np.inf
    )


@jit(inline=True)
def fall_cost(neg_gradient: float, coef: float, lower: float, epsilon: float) -> float:
    return (
        (neg_gradient - epsilon if coef > 0 else neg_gradient + epsilon) if coef > lower else np.inf
    )


@jit(inline=True)
def is_free(coef: float, lower: float, upper: float, epsilon: float) -> bool:
    return (coef > lower) & (coef < upper) & ((coef != 0) | (epsilon == 0))


@jit(inline=True)
def _sortable(value: Any) -> Any:
    """An integer that sorts as the float does, and back again. Integer maxima vectorise."""
    return value ^ ((value >> 63) & 0x7FFFFFFFFFFFFFFF)


@jit(inline=True)
def _extremes(v: Variables, begin: int, end: int) -> tuple[float, float]:
    _, neg_gradient, coef, lower, upper, _, epsilon = v
    top = _sortable(np.float64(-np.inf).view(np.int64))
    bottom = _sortable(np.float64(np.inf).view(np.int64))
    for t in range(np.uint64(begin), np.uint64(end)):
        gain = np.float64(rise_gain(neg_gradient[t], coef[t], upper[t], epsilon))
        cost = np.float64(fall_cost(neg_gradient[t], coef[t], lower[t], epsilon))
        top = max(top, _sortable(gain.view(np.int64)))
        bottom = min(bottom, _sortable(cost.view(np.int64)))
    return np.int64(_sortable(top)).view(np.float64), np.int64(_sortable(bottom)).view(np.float64)


@jit(brief=True)
def find_violators(
    v: Variables, slack: float, extremes: np.ndarray, active_set: np.ndarray
) -> tuple[float, int, int]:
    """Return the gap, how many variables are within `slack` gaps of violating, and how many free.

    The former are marked in `near`. Each sum's largest gain and least cost go to `limits`.
    """
    _, neg_gradient, coef, lower, upper, split, epsilon = v
    edges = 0, split, len(neg_gradient)
    kkt_violation, found, free = 0.0, 0, 0
    for group in range(2):
        top, bottom = _extremes(v, edges[group], edges[group + 1])
        extremes[group, 0], extremes[group, 1] = top, bottom
        kkt_violation = max(kkt_violation, top - bottom)
    for group in range(2):
        ceiling, floor = (
            extremes[group, 0] + slack * kkt_violation,
            extremes[group, 1] - slack * kkt_violation,
        )
        for t in range(np.uint64(edges[group]), np.uint64(edges[group + 1])):
            rises = rise_gain(neg_gradient[t], coef[t], upper[t], epsilon) > floor
            falls = fall_cost(neg_gradient[t], coef[t], lower[t], epsilon) < ceiling
            active_set[t] = rises | falls
            found += rises | falls
            free += is_free(coef[t], lower[t], upper[t], epsilon)
    return kkt_violation, found, free


@jit(brief=True)
def select_working_set(
    v: Variables, extremes: np.ndarray, previous: np.ndarray, size: int
) -> np.ndarray:
    """Pick about `size` variables: free ones from `previous`, then the worst on each side."""
    _, neg_gradient, coef, lower, upper, split, epsilon = v
    n = len(neg_gradient)
    chosen = np.zeros(n, np.bool_)
    kept = 0
    for t in previous:
        if kept < size // 2 and is_free(coef[t], lower[t], upper[t], epsilon):
            chosen[t] = True
            kept += 1
    quota = (size - kept) // (2 if split == n else 4)
    edges = 0, split, n
    bins = np.empty(n, np.uint16)
    for side in range(4):
        begin, end = np.uint64(edges[side // 2]), np.uint64(edges[side // 2 + 1])
        top, bottom = extremes[side // 2, 0], extremes[side // 2, 1]
        if top <= bottom:
            continue
        # Bins rank from the worst violator to a little past the last; the final bin is the rest.
        per_unit = 0.8 * _BINS / (top - bottom)
        for t in range(begin, end):
            rising = top - rise_gain(neg_gradient[t], coef[t], upper[t], epsilon)
            falling = fall_cost(neg_gradient[t], coef[t], lower[t], epsilon) - bottom
            rank = (falling if side & 1 else rising) * per_unit
            bins[t] = np.uint16(np.int32(rank if (rank < _BINS) & ~chosen[t] else _BINS))
        counts = np.zeros(_BINS + 4, np.int64)
        for t in range(begin, end):  # the rest is spread out, or its count would be a bottleneck
            counts[bins[t] + (t & np.uint64(3)) * np.uint64(bins[t] == _BINS)] += 1
        room, cut = quota, 0
        while cut < _BINS - 1 and counts[cut] < room:
            room -= counts[cut]
            cut += 1
        for t in range(begin, end):
            if bins[t] <= cut and (bins[t] < cut or room > 0):
                room -= bins[t] == cut
                chosen[t] = True
    return positions(chosen)


@jit(brief=True)
def positions(marks: np.ndarray) -> np.ndarray:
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
    rows, neg_gradient, coef = np.empty(n, np.int64), np.empty(n), np.empty(n)
    lower, upper, split = np.empty(n), np.empty(n), 0
    for k in range(n):
        t = np.uint64(members[k])
        rows[k], neg_gradient[k], coef[k] = v.rows[t], v.neg_gradient[t], v.coef[t]
        lower[k], upper[k] = v.lower[t], v.upper[t]
        split += members[k] < v.split
    return Variables(rows, neg_gradient, coef, lower, upper, split, v.epsilon)


@jit(brief=True)
def unshrink(
    v: Variables, members: np.ndarray, part: Variables
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Copy a subset back.

    Returns the positions and rows of the other variables, whose slopes are now out of date, and
    the rows of the members that moved, with how far.
    """
    outside = np.ones(len(v.rows), np.bool_)
    rows, steps = np.empty(len(members) + 1, np.int64), np.empty(len(members) + 1)
    moved = 0
    for k in range(len(members)):
        rows[moved], steps[moved] = part.rows[k], part.coef[k] - v.coef[members[k]]
        moved += steps[moved] != 0
        v.coef[members[k]], v.neg_gradient[members[k]] = part.coef[k], part.neg_gradient[k]
        outside[members[k]] = False
    others = positions(outside)
    other_rows = np.empty(len(others), np.int64)
    for k in range(len(others)):
        other_rows[k] = v.rows[np.uint64(others[k])]
    return others, other_rows, rows[:moved], steps[:moved]


@jit(brief=True)
def compute_intercept(v: Variables) -> tuple[float, float]:
    """Put coefficients that only rounding keeps off a bound onto it; return each sum's multiplier.

    That is the mean gain of its free variables or, with none, the middle of the allowed range.
    """
    _, neg_gradient, coef, lower, upper, split, epsilon = v
    crumb = 0.0
    for t in range(len(coef)):
        crumb = max(crumb, 1e-13 * abs(coef[t]))
    for t in range(len(coef)):
        for bound in (lower[t], upper[t], 0.0):
            if abs(coef[t] - bound) <= min(crumb, 1e-9 * (upper[t] - lower[t])):
                coef[t] = bound
    edges, multipliers = (0, split, len(coef)), np.zeros(2)
    for group in range(2):
        top, bottom = _extremes(v, edges[group], edges[group + 1])
        gains, free = 0.0, 0
        for t in range(edges[group], edges[group + 1]):
            if is_free(coef[t], lower[t], upper[t], epsilon):
                gains += rise_gain(neg_gradient[t], coef[t], upper[t], epsilon)
                free += 1
        multipliers[group] = gains / free if free else middle(top, bottom)
    return multipliers[0], multipliers[1]


@jit(inline=True)
def middle(top: float, bottom: float) -> float:
    """Halfway between the largest gain and the least cost, or whichever of them exists."""
    return bottom if top == -np.inf else top if bottom == np.inf else (top + bottom) / 2


@jit(brief=True)
def subtract_from_gradient(v: Variables, places: np.ndarray, change: np.ndarray) -> None:
    for k in range(len(places)):
        v.neg_gradient[np.uint64(places[k])] -= change[k, 0]
