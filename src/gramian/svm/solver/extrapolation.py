"""Speeds up a zigzagging SMO by going on in the direction in which it has been drifting.

This is the method of parallel tangents (PARTAN), with an epoch of SMO steps in place of a gradient
step: after each epoch, minimise along the line from where the previous epoch began. The gradient
is known at both ends, so the line search reads almost nothing of K. On badly conditioned problems
it saves about half of the steps.
"""

from typing import NamedTuple

import numpy as np

from gramian.runtime.jit import jit
from gramian.runtime.raw import borrowed, item
from gramian.svm.solver.kkt import is_free, smooth_range
from gramian.svm.solver.problem import Variables

# Tuned on the searches of benchmarks/svm.py; none of them is critical.
_EPOCH_BASE = 40  # an epoch has this many steps, and one more for so many variables
_VARIABLES_PER_STEP = 20
_MOST_BLOCKED = 0.5  # for each step of an epoch; with more, the free variables have yet to settle
_LONGEST = 10.0  # times the drift; a longer move would mostly magnify the gradient's rounding
_SHORT_OF_BOUND = 0.999  # only SMO puts a variable on a bound, so the same ones stay free


class History(NamedTuple):
    """Where the last two epochs began, by the parity of their number; and working space."""

    coef: np.ndarray  # of shape (2, n)
    neg_gradient: np.ndarray  # SMO's own, of shape (2, n)
    movers: np.ndarray  # the positions of the variables that have drifted
    room: np.ndarray  # each mover's distance from its nearer bound, or -1 if it is blocked


@jit(inline=True)
def epoch_length(n: int) -> int:
    """How many SMO steps among `n` variables make an epoch."""
    return _EPOCH_BASE + n // _VARIABLES_PER_STEP


@jit(inline=True)
def new_history(coef: np.ndarray, neg_gradient: np.ndarray) -> History:
    """The history at the start of epoch 0."""
    n = len(coef)
    history = History(
        np.empty((2, n)), np.empty((2, n), neg_gradient.dtype), np.empty(n, np.int64), np.empty(n)
    )
    for t in range(n):
        history.coef[0, t] = coef[t]
        history.neg_gradient[0, t] = neg_gradient[t]
    return history


@jit
def begin_epoch(
    epoch: int,
    history: History,
    K: np.ndarray,
    slots: np.ndarray,
    v: Variables,
    neg_gradient: np.ndarray,
    unit: float,
) -> None:
    """Minimise along the drift since epoch `epoch - 2` began, in place, and record the result.

    `neg_gradient` is SMO's own: in multiples of `unit`, and shifted by a constant in each sum.
    `K[slots[t]]` is the row of variable t, for every variable that has moved.
    """
    history = borrowed(history)
    v = borrowed(v)
    coef = v.coef
    n = len(coef)
    drift = history.coef[epoch & 1]
    product = history.neg_gradient[epoch & 1]  # becomes K @ drift / unit
    if epoch >= 2:
        for t in range(n):
            drift[t] = coef[t] - drift[t]
            product[t] -= neg_gradient[t]
        n_movers = n_first = n_blocked = 0
        for t in range(n):
            history.movers[np.uint64(n_movers)] = t
            n_movers += drift[t] != 0
        movers = history.movers[:n_movers]
        for k, t in enumerate(movers):
            floor, ceiling = smooth_range(coef[t], v.lower[t], v.upper[t], v.epsilon)
            ahead = coef[t] + drift[t]
            can_go_on = is_free(coef[t], v.lower[t], v.upper[t], v.epsilon)
            can_go_on &= (floor < ahead) & (ahead < ceiling)
            history.room[k] = min(ceiling - coef[t], coef[t] - floor) if can_go_on else -1.0
            n_blocked += not can_go_on
            n_first += t < v.split
        possible = n_blocked <= _MOST_BLOCKED * epoch_length(n)
        for begin, end in ((0, n_first), (n_first, n_movers)):
            possible = possible and _unblock(
                K, slots, movers[begin:end], history.room[begin:end], drift, product, unit
            )
        if possible:
            length = _step_length(v, movers, neg_gradient, drift, product, unit)
            for t in range(n):
                coef[t] += length * drift[t]
                neg_gradient[t] -= length * product[t]
    for t in range(n):
        drift[t] = coef[t]
        product[t] = neg_gradient[t]


@jit(inline=True)
def _unblock(
    K: np.ndarray,
    slots: np.ndarray,
    movers: np.ndarray,
    room: np.ndarray,
    drift: np.ndarray,
    product: np.ndarray,
    unit: float,
) -> bool:
    """Within one sum, pass each blocked variable's drift to the most similar one that has room.

    That keeps the sum, and changes the function least. Returns False if there is no such variable.
    """
    total = 0.0
    roomiest = 0
    for k, t in enumerate(movers):
        total += drift[t]
        roomiest = k if room[k] > room[roomiest] else roomiest
    for k, t in enumerate(movers):
        if room[k] >= 0:
            continue
        row = slots[t] * K.shape[1]
        heir = -1
        closest = -np.inf
        for other, u in enumerate(movers):
            similarity = item(K, row + u) if room[other] > abs(drift[t]) else -np.inf
            if similarity > closest:
                closest = similarity
                heir = u
        if heir < 0:
            return False
        heirs_row = slots[heir] * K.shape[1]
        size = K.dtype.type(drift[t] / unit)
        for u in range(len(product)):
            product[u] += size * (item(K, heirs_row + u) - item(K, row + u))
        drift[heir] += drift[t]
        drift[t] = 0
    if len(movers):  # the total is only rounding, but repeated extrapolation would magnify it
        drift[movers[roomiest]] -= total
    return True


@jit(inline=True)
def _step_length(
    v: Variables,
    movers: np.ndarray,
    neg_gradient: np.ndarray,
    drift: np.ndarray,
    product: np.ndarray,
    unit: float,
) -> float:
    """The multiple of `drift` that lowers the objective most, short of any bound."""
    gain = curvature = 0.0
    longest = _LONGEST
    for t in movers:
        corner = v.epsilon if v.coef[t] > 0 else -v.epsilon
        gain += (neg_gradient[t] - corner / unit) * drift[t]
        curvature += product[t] * drift[t]
        floor, ceiling = smooth_range(v.coef[t], v.lower[t], v.upper[t], v.epsilon)
        distance = _SHORT_OF_BOUND * ((ceiling if drift[t] > 0 else floor) - v.coef[t])
        if abs(distance) < longest * abs(drift[t]):
            longest = distance / drift[t]
    return min(gain / curvature, longest) if gain > 0 and curvature > 0 else 0.0
