"""A Newton step on the free variables of a block.

Where K is badly conditioned (large C, small gamma, the linear kernel), moving two variables at a
time zigzags for millions of steps. One Cholesky factorisation moves all free variables at once.
"""

import math

import numpy as np

from gramian.operators.cpu.lazy_block import LazyBlock
from gramian.runtime.jit import jit
from gramian.runtime.lanes import aligned, empty_aligned, load, padded, store, width
from gramian.runtime.raw import item, tail
from gramian.svm.solver.problem import Variables
from gramian.svm.solver.selection import is_free, positions, rise_gain
from gramian.svm.solver.smo import reach, update_gradient

MOST_FREE = 2000  # the factorisation cannot be interrupted, and takes 8 bytes per entry


def cost(free: int) -> float:
    """About how many nanoseconds a step takes."""
    return 3e4 + free * free * (6 + free / 100)


def step(block: LazyBlock, v: Variables, gradient_coef: np.ndarray) -> None:
    """Improve `v`, whose slopes are up to date. Does nothing where K is indefinite."""
    K = block.values
    free = _free_positions(v)
    side = padded(len(free), np.float64)
    factor = empty_aligned(side * side, np.float64).reshape(side, side)
    # A ridge just large enough to outweigh K's rounding keeps a singular block solvable.
    rounding = float(np.finfo(K.dtype).eps * block.diagonal[free].max())
    _gather(K, free, 2 * rounding * (4 + len(free) ** 0.5), factor)
    if not _factorise(factor):
        return
    coef, neg_gradient = v.coef.copy(), v.neg_gradient.copy()
    _walk(factor, free, v)
    update_gradient(block, v, gradient_coef)
    moves, mean_neg_gradient = (v.coef - coef)[free], (neg_gradient + v.neg_gradient)[free] / 2
    gain = (moves * (mean_neg_gradient - v.epsilon * np.sign(coef[free]))).sum()
    drift = abs(moves.sum()) > 1e-11 * np.abs(v.coef[free]).sum()
    if drift or not gain > 0:  # rounding has misled the walk
        v.coef[:], v.neg_gradient[:], gradient_coef[:] = coef, neg_gradient, coef


@jit
def _free_positions(v: Variables) -> np.ndarray:
    marks = np.empty(len(v.coef), np.bool_)
    for t in range(len(marks)):
        marks[t] = is_free(v.coef[t], v.lower[t], v.upper[t], v.epsilon)
    return positions(marks)


@jit
def _gather(K: np.ndarray, free: np.ndarray, ridge: float, out: np.ndarray) -> None:
    """The upper triangle of K among the free variables, padded out with the identity."""
    for a in range(len(out)):
        line, first = tail(out, a * len(out)), max(0, a - width(out))
        last = len(free) if a < len(free) else first
        start = free[min(a, len(free) - 1)] * K.shape[1]
        for b in range(first, last):
            line[np.uint64(b)] = item(K, start + item(free, b))
        for b in range(last, len(out)):
            line[b] = 0
        line[a] += ridge if a < len(free) else 1.0


@jit
def _factorise(A: np.ndarray) -> bool:
    """Write the Cholesky factor of the upper triangle to the lower one, if there is one.

    LAPACK's result would depend on how many threads BLAS has, which no thread can rely on fixing.
    Each pass makes as many rows of the factor as there are lanes, four columns at a time.
    """
    side, lanes = len(A), width(A)
    done = aligned(side * lanes, A)  # this pass's finished columns
    for top in range(0, side, lanes):
        for left in range(0, top + lanes, 4):
            at = left * side
            sum0, sum1 = load(A, at + top, A), load(A, at + side + top, A)
            sum2, sum3 = load(A, at + 2 * side + top, A), load(A, at + 3 * side + top, A)
            for k in range(left):
                column = load(done, k * lanes, A)
                sum0 = sum0 - column * item(A, at + k)
                sum1 = sum1 - column * item(A, at + side + k)
                sum2 = sum2 - column * item(A, at + 2 * side + k)
                sum3 = sum3 - column * item(A, at + 3 * side + k)
            for j in range(left, left + 4):
                column, sum0, sum1, sum2 = sum0, sum1, sum2, sum3
                for k in range(left, j):
                    column = column - load(done, k * lanes, A) * item(A, j * side + k)
                store(done, j * lanes, column)
                pivot = A[j, j] if j < top else math.sqrt(done[j * lanes + j - top])
                if not pivot > 0:
                    return False
                store(done, j * lanes, column * (1 / pivot))
                for row in range(max(top, j), top + lanes):
                    A[np.uint64(row), np.uint64(j)] = item(done, j * lanes + row - top)
    return True


@jit(reorder=True)
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    result = 0.0
    for k in range(len(a)):
        result += item(a, k) * item(b, k)
    return result


@jit
def _add(to: np.ndarray, factor: float, values: np.ndarray) -> None:
    for k in range(len(values)):
        to[np.uint64(k)] += factor * item(values, k)


@jit
def _solve(factor: np.ndarray, x: np.ndarray, first: int) -> None:
    """Replace `x`, which is 0 before position `first`, by `inv(factor @ factor.T) @ x`."""
    for a in range(first, len(x)):
        x[a] = (x[a] - _dot(factor[a, first:a], x[first:a])) / factor[a, a]
    for a in range(len(x) - 1, -1, -1):
        x[a] /= factor[a, a]
        _add(x, -x[a], factor[a, :a])


@jit
def _walk(factor: np.ndarray, free: np.ndarray, v: Variables) -> None:
    """Head for the minimum. A variable that meets a bound stays there, and the rest go on.

    Holding a sum or a variable fixed is a constraint `normal . direction = 0`. Each is projected
    out along `inv(K) @ normal`, so the one factorisation serves the whole walk.
    """
    _, neg_gradient, coef, lower, upper, split, epsilon = v
    n = len(free)
    direction, floor, ceiling = np.empty(n), np.empty(n), np.empty(n)
    in_first = 0
    for a in range(n):
        in_first += free[a] < split
    for a in range(n):
        t, pivot = free[a], free[0 if a < in_first else in_first]
        # Gains matter only relative to each other within a sum, and small numbers solve better.
        direction[a] = rise_gain(neg_gradient[t], coef[t], upper[t], epsilon)
        direction[a] -= rise_gain(neg_gradient[pivot], coef[pivot], upper[pivot], epsilon)
        floor[a], ceiling[a] = reach(coef[t], lower[t], upper[t], epsilon)
    _solve(factor, direction, np.int64(0))

    most = min(n, 64 + n // 8)
    paths, spans = np.zeros((most + 2, n)), np.empty((most + 2, 2), np.int64)
    held, count = np.zeros(n, np.bool_), 0
    for begin, end in ((0, in_first), (in_first, n)):
        if end > begin:
            _constrain(factor, paths, spans, count, begin, end, direction)
            count += 1
    while count < most:
        for _ in range(2):  # the first pass can itself cancel, where K is singular
            _balance(direction, held, in_first)
        length, blocker = 1.0, -1
        for a in range(n):
            room = (ceiling[a] if direction[a] > 0 else floor[a]) - coef[free[a]]
            if not abs(direction[a]) < np.inf:
                return
            if abs(room) < length * abs(direction[a]):
                length, blocker = room / direction[a], a
        for a in range(n):
            moved = coef[free[a]] + length * direction[a]
            if a == blocker:
                moved = ceiling[a] if direction[a] > 0 else floor[a]
            coef[free[a]] = min(max(moved, floor[a]), ceiling[a])
            direction[a] *= 1 - length
        if blocker < 0:
            return
        held[blocker] = True
        _constrain(factor, paths, spans, count, blocker, blocker + 1, direction)
        count += 1


@jit(inline=True)
def _span_sum(values: np.ndarray, begin: int, end: int) -> float:
    result = 0.0
    for a in range(begin, end):
        result += item(values, a)
    return result


@jit
def _constrain(
    factor: np.ndarray,
    paths: np.ndarray,
    spans: np.ndarray,
    count: int,
    begin: int,
    end: int,
    direction: np.ndarray,
) -> None:
    """Make `direction[begin:end]` sum to 0, keeping the `count` earlier constraints."""
    path = paths[count]
    spans[count, 0], spans[count, 1] = begin, end
    for a in range(begin, end):
        path[a] = 1.0
    _solve(factor, path, begin)
    for earlier in range(count):
        _add(path, -_span_sum(path, spans[earlier, 0], spans[earlier, 1]), paths[earlier])
    scale = 1 / _span_sum(path, begin, end)
    for a in range(len(path)):
        path[a] *= scale
    _add(direction, -_span_sum(direction, begin, end), path)


@jit(inline=True)
def _balance(direction: np.ndarray, held: np.ndarray, in_first: int) -> None:
    """Remove what rounding left of the constraints: they must hold exactly."""
    for begin, end in ((0, in_first), (in_first, len(direction))):
        excess, moving = 0.0, 0
        for a in range(begin, end):
            excess += 0.0 if held[a] else direction[a]
            moving += not held[a]
        for a in range(begin, end):
            direction[a] = 0.0 if held[a] else direction[a] - excess / moving
