"""The optimality (KKT) conditions: how far they are violated, by whom, and their multipliers.

Raising a variable lowers the objective by its `rise_gain` per unit, and lowering one raises it by
its `fall_cost`. As each sum is fixed, a point is optimal when no gain exceeds a cost within a sum.
The *KKT violation* is the largest such excess: `m - M` in section 4.1 of Chang and Lin's LIBSVM
paper, where the variables that can rise are `I_up` and those that can fall `I_low`.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from gramian.runtime.jit import jit
from gramian.svm.solver.problem import Variables

ERRORS_IN_BOUND = 3  # `rounding_error` is this many standard deviations
# A coefficient is on a bound if it is this close, beside both the largest one and its own range.
_SNAP_TO_LARGEST = 1e-13
_SNAP_TO_RANGE = 1e-9


class Violators(NamedTuple):
    """What one pass over the variables finds."""

    kkt_violation: float
    n_active: int  # variables that violate the conditions, or nearly do
    n_free: int  # variables that are strictly between their bounds


class Extremes(NamedTuple):
    """Room for each of the two sums' largest gain and least cost."""

    gain: np.ndarray
    cost: np.ndarray


@jit(inline=True)
def rise_gain(neg_gradient: float, coef: float, upper: float, epsilon: float) -> float:
    """Minus infinity for a variable that cannot rise."""
    gain = neg_gradient - epsilon if coef >= 0 else neg_gradient + epsilon
    return gain if coef < upper else -np.inf


@jit(inline=True)
def fall_cost(neg_gradient: float, coef: float, lower: float, epsilon: float) -> float:
    """Infinity for a variable that cannot fall."""
    cost = neg_gradient - epsilon if coef > 0 else neg_gradient + epsilon
    return cost if coef > lower else np.inf


@jit(inline=True)
def is_free(coef: float, lower: float, upper: float, epsilon: float) -> bool:
    """Whether the objective is smooth in this variable: with an epsilon, 0 is a bound too."""
    return (coef > lower) & (coef < upper) & ((coef != 0) | (epsilon == 0))


@jit(inline=True)
def smooth_range(coef: float, lower: float, upper: float, epsilon: float) -> tuple[float, float]:
    """How far down and up a variable can go before a bound, or the objective's corner at 0."""
    floor = 0.0 if epsilon > 0 and coef > 0 else lower
    ceiling = 0.0 if epsilon > 0 and coef < 0 else upper
    return floor, ceiling


@jit(inline=True)
def middle(gain: float, cost: float) -> float:
    """Halfway between a sum's largest gain and least cost, or whichever of them exists."""
    return cost if gain == -np.inf else gain if cost == np.inf else (gain + cost) / 2


@jit(inline=True)
def _sortable(bits: Any) -> Any:
    """Turn a float's bits into an integer that sorts as it does, or back. Such maxima vectorise."""
    return bits ^ ((bits >> 63) & 0x7FFFFFFFFFFFFFFF)


@jit(inline=True)
def _extremes(v: Variables, begin: int, end: int) -> tuple[float, float]:
    """The largest gain and the least cost among the variables from `begin` to `end`."""
    top = _sortable(np.float64(-np.inf).view(np.int64))
    bottom = _sortable(np.float64(np.inf).view(np.int64))
    for t in range(np.uint64(begin), np.uint64(end)):
        gain = np.float64(rise_gain(v.neg_gradient[t], v.coef[t], v.upper[t], v.epsilon))
        cost = np.float64(fall_cost(v.neg_gradient[t], v.coef[t], v.lower[t], v.epsilon))
        top = max(top, _sortable(gain.view(np.int64)))
        bottom = min(bottom, _sortable(cost.view(np.int64)))
    return np.int64(_sortable(top)).view(np.float64), np.int64(_sortable(bottom)).view(np.float64)


@jit(brief=True)
def kkt_violation(v: Variables, extremes: Extremes) -> float:
    """The KKT violation, which is 0 at the optimum. It fills in `extremes` on the way."""
    edges = 0, v.split, len(v.coef)
    violation = 0.0
    for group in range(2):
        gain, cost = _extremes(v, edges[group], edges[group + 1])
        extremes.gain[group] = gain
        extremes.cost[group] = cost
        violation = max(violation, gain - cost)
    return violation


@jit(brief=True)
def find_violators(
    v: Variables, slack: float, extremes: Extremes, active_set: np.ndarray
) -> Violators:
    """Fill in `extremes`, and mark in `active_set` the variables of some violating pair.

    A variable also counts if it falls short of that by less than `slack` times the violation.
    """
    violation = kkt_violation(v, extremes)
    edges = 0, v.split, len(v.coef)
    n_active = n_free = 0
    for group in range(2):
        ceiling = extremes.gain[group] + slack * violation
        floor = extremes.cost[group] - slack * violation
        for t in range(np.uint64(edges[group]), np.uint64(edges[group + 1])):
            rises = rise_gain(v.neg_gradient[t], v.coef[t], v.upper[t], v.epsilon) > floor
            falls = fall_cost(v.neg_gradient[t], v.coef[t], v.lower[t], v.epsilon) < ceiling
            active_set[t] = rises | falls
            n_active += rises | falls
            n_free += is_free(v.coef[t], v.lower[t], v.upper[t], v.epsilon)
    return Violators(violation, n_active, n_free)


@jit(brief=True)
def compute_intercept(v: Variables) -> tuple[float, float]:
    """Each sum's Lagrange multiplier, which with one sum is the model's intercept.

    That is the mean gain of the sum's free variables or, with none, the middle of the range that
    the others allow. Coefficients that only rounding keeps off a bound are first put onto it.
    """
    coef = v.coef
    close = 0.0
    for t in range(len(coef)):
        close = max(close, _SNAP_TO_LARGEST * abs(coef[t]))
    for t in range(len(coef)):
        for bound in (v.lower[t], v.upper[t], 0.0):
            if abs(coef[t] - bound) <= min(close, _SNAP_TO_RANGE * (v.upper[t] - v.lower[t])):
                coef[t] = bound
    return _multiplier(v, np.int64(0), v.split), _multiplier(v, v.split, len(coef))


@jit(inline=True)
def _multiplier(v: Variables, begin: int, end: int) -> float:
    gains = 0.0
    n_free = 0
    for t in range(begin, end):
        if is_free(v.coef[t], v.lower[t], v.upper[t], v.epsilon):
            gains += rise_gain(v.neg_gradient[t], v.coef[t], v.upper[t], v.epsilon)
            n_free += 1
    if n_free:
        return gains / n_free
    gain, cost = _extremes(v, begin, end)
    return middle(gain, cost)


@jit(brief=True)
def rounding_error(
    rounding: np.ndarray, rows: np.ndarray, coef: np.ndarray, exact_coef: np.ndarray
) -> float:
    """A bound, in practice, on the error of `K[:, rows] @ (coef - exact_coef)`.

    `rounding` holds the typical error of the values in each column of K, taken as independent.
    """
    variance = 0.0
    for t in range(len(rows)):
        variance += (rounding[rows[t]] * (coef[t] - exact_coef[t])) ** 2
    return ERRORS_IN_BOUND * math.sqrt(variance)
