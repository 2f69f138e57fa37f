"""Sequential minimal optimisation on one block of the kernel matrix.

Pairs are chosen by the second-order rule of Fan, Chen and Lin, "Working set selection using
second order information for training support vector machines" (2005).
"""

import numpy as np

from gramian.operators.cpu.lazy_block import LazyBlock, row_offset
from gramian.runtime.jit import jit
from gramian.runtime.lanes import aligned, largest, load, maximum, repeat, store, tag, tagged, width
from gramian.runtime.raw import borrowed, item
from gramian.svm.solver.problem import Variables
from gramian.svm.solver.selection import fall_cost, middle, rise_gain

# A block that needs more steps than it has variables is zigzagging. Overshooting each step's
# minimum, as in successive over-relaxation, still descends and saves about a quarter of them.
_STRETCH = 1.6


@jit(inline=True)
def reach(coef: float, lower: float, upper: float, epsilon: float) -> tuple[float, float]:
    """How far down and up a variable can go before a bound, or the objective's corner at 0."""
    floor = 0.0 if epsilon > 0 and coef > 0 else lower
    return floor, 0.0 if epsilon > 0 and coef < 0 else upper


@jit
def run_smo(
    block: LazyBlock,
    v: Variables,
    gradient_coef: np.ndarray,
    extremes: np.ndarray,
    goal: float,
    budget: int,
    taken: int,
) -> tuple[int, bool]:
    """Move pairs of variables until the gap is below `goal` or `budget` steps are spent.

    Returns the steps taken and whether the goal was met, and ends with `catch_up`. On the way the
    slopes are followed in K's precision, from the middle of `limits` and in units of their gap.
    `taken` counts the steps that this block has had already.
    """
    block, v = borrowed(block), borrowed(v)
    _, _, coef, lower, upper, split, epsilon = v
    K, diagonal = block.values, block.diagonal
    n, stride = K.shape
    lanes = width(K)
    unit = max(extremes[0, 0] - extremes[0, 1], extremes[1, 0] - extremes[1, 1], goal)
    corner = epsilon / unit
    # Offsets that turn a slope into a gain or a cost, each sum's in a row of its own.
    space = aligned(6 * stride, K)
    neg_gradient, half_diagonal = space[:stride], space[stride : 2 * stride]
    rise, fall = space[2 * stride : 4 * stride], space[4 * stride :]
    for t in range(2 * stride):
        space[t], rise[t], fall[t] = 0, -np.inf, np.inf
    flattest = 1e-30
    for t in range(n):
        group = 1 if t >= split else 0
        neg_gradient[t] = (
            v.neg_gradient[t] - middle(extremes[group, 0], extremes[group, 1])
        ) / unit
        half_diagonal[t] = diagonal[t] / 2
        rise[group * stride + t] = rise_gain(0.0, coef[t], upper[t], corner)
        fall[group * stride + t] = fall_cost(0.0, coef[t], lower[t], corner)
        flattest = max(flattest, abs(diagonal[t]) * (1e-7 if K.itemsize == 4 else 1e-15))

    groups = 1 if split == n else 2
    group, settled, steps = 0, 0, 0
    row_i = row_j = row_offset(block, np.int64(0))
    step = 0.0
    floors = np.empty(2)
    floors[0] = floors[1] = -1.0
    while steps < budget:
        # Apply the last step, and find the variable that gains most by rising.
        offset, base = group * stride, repeat(K, floors[group])
        best, size = repeat(K, 0), repeat(K, step)
        for at in range(0, stride, lanes):
            change = load(K, row_i + at, K) - load(K, row_j + at, K)
            value = load(neg_gradient, at, K) - change * size
            store(neg_gradient, at, value)
            best = maximum(tagged(value - base + load(rise, offset + at, K), at), best)
        i = tag(largest(best))
        gain, row_i = item(neg_gradient, i) + item(rise, offset + i), row_offset(block, i)

        # Find the partner whose fall improves the objective most. Costs are rounded just as the
        # gain was, so that a variable can never seem to be its own partner.
        best, widest, least = repeat(K, 0), repeat(K, 0), repeat(K, flattest)
        for at in range(0, stride, lanes):
            excess = maximum(gain - (load(neg_gradient, at, K) + load(fall, offset + at, K)), 0)
            curvature = load(half_diagonal, at, K) + item(half_diagonal, i) - load(K, row_i + at, K)
            widest = maximum(excess, widest)
            best = maximum(tagged(excess * excess / maximum(curvature, least), at), best)
        j, kkt_violation = tag(largest(best)), largest(widest)
        excess_j = gain - (item(neg_gradient, j) + item(fall, offset + j))

        if kkt_violation * unit < goal or not excess_j > 0:
            settled, step = settled + 1, 0.0
            if settled == groups:
                break
        else:
            floors[group], row_j = gain - 2 * kkt_violation, row_offset(block, j)
            curvature_j = (
                np.float64(item(half_diagonal, i)) + item(half_diagonal, j) - item(K, row_i + j)
            )
            ceiling = reach(coef[i], lower[i], upper[i], epsilon)[1]
            floor = reach(coef[j], lower[j], upper[j], epsilon)[0]
            room_i, room_j = ceiling - coef[i], coef[j] - floor
            stretch = _STRETCH if taken + steps > n else 1.0
            step = min(stretch * excess_j * unit / (2 * max(curvature_j, flattest)), room_i, room_j)
            coef[i] = ceiling if step == room_i else coef[i] + step
            coef[j] = floor if step == room_j else coef[j] - step
            for t in (i, j):
                rise[offset + t] = rise_gain(0.0, coef[t], upper[t], corner)
                fall[offset + t] = fall_cost(0.0, coef[t], lower[t], corner)
            settled, steps, step = 0, steps + 1, step / unit
        group = groups - 1 - group
    update_gradient(block, v, gradient_coef)
    return steps, settled == groups


@jit
def update_gradient(block: LazyBlock, v: Variables, gradient_coef: np.ndarray) -> None:
    """Bring the slopes, which belong to the coefficients `known`, up to date; then `known`."""
    block = borrowed(block)
    K, neg_gradient = block.values, v.neg_gradient
    for moved in range(len(gradient_coef)):
        step = v.coef[moved] - gradient_coef[moved]
        gradient_coef[moved] = v.coef[moved]
        if step != 0:
            line = row_offset(block, moved)
            for t in range(len(gradient_coef)):
                neg_gradient[np.uint64(t)] -= step * item(K, line + t)
