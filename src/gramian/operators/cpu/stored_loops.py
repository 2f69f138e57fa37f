"""Compiled reads from a stored symmetric matrix of metrics or kernel values.

`slots[row]` says where in the matrix a row is kept. The formula's shape is applied on the way
out, so one matrix of distances serves every gamma.
"""

import numpy as np

from gramian.kernels.compiled.tiles import Formula, apply_profile, profile_of
from gramian.runtime.jit import jit
from gramian.runtime.lanes import aligned, load, repeat, store, total, widen, width
from gramian.runtime.raw import borrowed, item, prefetch, tail

_STRIP = 1024
_STREAM_RATIO = 3  # reading a run whole is this much cheaper per value than picking from it


@jit(inline=True)
def _pick(
    matrix: np.ndarray, start: int, upcoming: int, columns: np.ndarray, out: np.ndarray
) -> None:
    """Gather from the row at `start`, padding with zeros, and fetch the row at `upcoming`."""
    store(out, (len(columns) - 1) // width(out) * width(out), repeat(out, 0))
    for k in range(len(columns)):
        out[np.uint64(k)] = item(matrix, start + item(columns, k))
        prefetch(matrix, upcoming + item(columns, k))


@jit(inline=True)
def read_row(
    matrix: np.ndarray,
    slots: np.ndarray,
    formula: Formula,
    row: int,
    upcoming: int,
    columns: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write K[row, columns], padded to whole lanes."""
    _pick(matrix, slots[row] * matrix.shape[1], slots[upcoming] * matrix.shape[1], columns, out)
    apply_profile(formula, out, len(columns))


@jit
def fill(
    matrix: np.ndarray,
    slots: np.ndarray,
    formula: Formula,
    rows: np.ndarray,
    columns: np.ndarray,
    out: np.ndarray,
    stride: int,
) -> None:
    """Write K[rows, columns] to the flat `out`, with rows `stride` apart."""
    matrix, slots, columns = borrowed(matrix), borrowed(slots), borrowed(columns)
    for r in range(len(rows)):
        upcoming = rows[min(r + 1, len(rows) - 1)]
        read_row(matrix, slots, formula, rows[r], upcoming, columns, tail(out, r * stride))


@jit
def multiply(
    matrix: np.ndarray,
    slots: np.ndarray,
    formula: Formula,
    targets: np.ndarray,
    sources: np.ndarray,
    coef: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write `K[targets, sources] @ coef.T` to `out`, summing in float64.

    Ascending targets that lie close together are read as one run, the others one by one.
    """
    lanes, stride = width(matrix), matrix.shape[1]
    line, sums = aligned(_STRIP, matrix), aligned(len(coef) * _STRIP, out)
    first = 0
    while first < len(targets):
        begin, last = targets[first], first + 1
        while last < len(targets) and targets[last - 1] < targets[last] < begin + _STRIP:
            last += 1
        length = (targets[last - 1] - begin + lanes) // lanes * lanes
        begin = min(begin, stride - length)
        whole = begin >= 0 and length < _STREAM_RATIO * (last - first)
        if not whole:
            last = min(first + _STRIP // 2, len(targets))
            length = (last - first + lanes - 1) // lanes * lanes
        some = targets[first:last]
        for at in range(0, len(coef) * length, lanes):
            store(sums, at, widen(repeat(line, 0)))
        for s in range(len(sources)):
            start = slots[sources[s]] * stride
            upcoming = slots[sources[min(s + 2, len(sources) - 1)]] * stride
            if not whole:
                _pick(matrix, start, upcoming, some, line)
            for at in range(0, length, lanes):
                if whole:
                    metrics = load(matrix, start + begin + at, line)
                    for ahead in range(0, lanes, 64 // matrix.itemsize):
                        prefetch(matrix, upcoming + begin + at + ahead)
                else:
                    metrics = load(line, at, line)
                values = widen(profile_of(formula, metrics))
                for r in range(len(coef)):
                    weight = item(coef, r * len(sources) + s)
                    store(
                        sums, r * length + at, load(sums, r * length + at, line) + values * weight
                    )
        for t in range(first, last):
            for r in range(len(coef)):
                out[t, r] = sums[r * length + (targets[t] - begin if whole else t - first)]
        first = last


@jit
def multiply_rows(
    matrix: np.ndarray,
    slots: np.ndarray,
    formula: Formula,
    targets: np.ndarray,
    coef: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write `K[targets, :] @ coef` to `out`, for a matrix whose lines are whole lanes."""
    for t in range(len(targets)):
        start, result = slots[targets[t]] * len(coef), widen(repeat(matrix, 0))
        for at in range(0, len(coef), width(matrix)):
            values = widen(profile_of(formula, load(matrix, start + at, matrix)))
            result = result + values * load(coef, at, matrix)
        out[t, 0] = total(result)


@jit
def mirror(matrix: np.ndarray, begin: int, end: int) -> None:
    """Copy columns `begin:end` from below the diagonal to their rows above it."""
    size, stride = matrix.shape
    for left in range(end, size, 64):
        right = min(left + 64, size)
        for row in range(begin, end):
            for column in range(left, right):
                matrix[np.uint64(row), np.uint64(column)] = item(matrix, column * stride + row)
