"""Compiled kernel values, a cache-sized tile at a time.

The rows on one side, the *sources*, are packed into panels with one source per SIMD lane. Each row
on the other side, a *target*, is broadcast against them. Every value is summed in feature order,
so it does not depend on how the work is cut into tiles, batches or threads.
"""

from typing import Any, NamedTuple

import numpy as np

from gramian.kernels.compiled.formula import (
    DOT,
    EUCLIDEAN,
    MANHATTAN,
    SQUARED,
    Formula,
    apply_profile,
    profile_of,
)
from gramian.runtime.jit import jit
from gramian.runtime.lanes import (
    above,
    aligned,
    copysign,
    load,
    maximum,
    padded,
    repeat,
    sqrt,
    store,
    total,
    widen,
    width,
)
from gramian.runtime.raw import borrowed, item, tail

# A tile of 16 x 256 float64 values fills a 32 KB first-level cache.
_TILE_TARGETS = 16
_TILE_SOURCES = 256
_WIDE_FEATURES = 64  # beyond this, a tile's panels no longer stay in the nearer caches
# A squared distance below this share of the two rows' squared norms has lost six bits to
# cancellation, and its square root would magnify the loss.
_CANCELLED = 1 / 64


class Points(NamedTuple):
    """Rows in the working precision: dense, or in CSR form with `columns` and `starts`.

    A distance between dense rows is summed from differences, which cannot cancel. One between
    sparse rows is put together from their `norms` and the features that the target has.
    """

    values: np.ndarray
    columns: np.ndarray
    starts: np.ndarray  # empty for dense rows
    norms: np.ndarray  # each row's metric against the origin (squared, if Euclidean), or empty
    features: int


def pad(coef: np.ndarray, dtype: Any) -> np.ndarray:
    """Extend each row of `coef` with zeros, to match sources that were packed in `dtype`."""
    weights = np.zeros((len(coef), padded(coef.shape[1], dtype)))
    weights[:, : coef.shape[1]] = coef
    return weights


@jit(brief=True)
def pack(points: Points, sources: np.ndarray) -> np.ndarray:
    """Transpose rows into panels: one SIMD value for each feature, and one more of norms."""
    values, columns, starts, norms, features = points
    lanes = width(values)
    panel_size = (features + 1) * lanes
    panels = aligned((len(sources) + lanes - 1) // lanes * panel_size, values)
    for at in range(0, len(panels), lanes):
        store(panels, at, repeat(values, 0))
    for position in range(len(sources)):
        row = sources[position]
        base = position // lanes * panel_size + position % lanes
        if len(starts):
            for k in range(starts[row], starts[row + 1]):
                panels[np.uint64(base + item(columns, k) * lanes)] = item(values, k)
        else:
            for k in range(features):
                panels[np.uint64(base + k * lanes)] = item(values, row * features + k)
        if len(norms):
            panels[base + features * lanes] = norms[row]
    return panels


@jit(inline=True)
def _add_term(metric: int, so_far: Any, target: Any, sources: Any) -> Any:
    if metric == DOT:
        return so_far + sources * target
    difference = sources - target
    if metric == SQUARED:
        return so_far + difference * difference
    return so_far + copysign(difference, 1)


@jit(inline=True)
def _metric_dense(
    metric: int,
    values: np.ndarray,
    features: int,
    targets: np.ndarray,
    panel: np.ndarray,
    out: np.ndarray,
    stride: int,
) -> None:
    """Dense targets against one panel, four at a time so that each load serves four sums."""
    lanes = width(values)
    fours = len(targets) & ~3
    for t in range(0, fours, 4):
        row0, row1 = item(targets, t) * features, item(targets, t + 1) * features
        row2, row3 = item(targets, t + 2) * features, item(targets, t + 3) * features
        sum0 = sum1 = sum2 = sum3 = repeat(values, 0)
        for k in range(features):
            sources = load(panel, k * lanes, values)
            sum0 = _add_term(metric, sum0, item(values, row0 + k), sources)
            sum1 = _add_term(metric, sum1, item(values, row1 + k), sources)
            sum2 = _add_term(metric, sum2, item(values, row2 + k), sources)
            sum3 = _add_term(metric, sum3, item(values, row3 + k), sources)
        store(out, t * stride, sum0)
        store(out, (t + 1) * stride, sum1)
        store(out, (t + 2) * stride, sum2)
        store(out, (t + 3) * stride, sum3)
    for t in range(fours, len(targets)):
        row0 = item(targets, t) * features
        sum0 = repeat(values, 0)
        for k in range(features):
            sources = load(panel, k * lanes, values)
            sum0 = _add_term(metric, sum0, item(values, row0 + k), sources)
        store(out, t * stride, sum0)


@jit(inline=True)
def _squared_from_differences(points: Points, row: int, panel: np.ndarray) -> Any:
    """A sparse row's squared distances to one panel, summed over all features."""
    values, columns, starts, _, features = points
    result = repeat(values, 0)
    stored = item(starts, row)
    for k in range(features):
        difference = load(panel, k * width(values), values)
        if stored < item(starts, row + 1) and item(columns, stored) == k:
            difference = difference - item(values, stored)
            stored += 1
        result = result + difference * difference
    return result


@jit(inline=True)
def _metric_sparse(points: Points, metric: int, row: int, panel: np.ndarray) -> Any:
    """One sparse row against one panel. A Euclidean distance is still squared."""
    values, columns, starts, norms, features = points
    lanes = width(values)
    result = repeat(values, 0)
    for k in range(item(starts, row), item(starts, row + 1)):
        sources = load(panel, item(columns, k) * lanes, values)
        if metric == MANHATTAN:  # swap this feature's share of the source's norm
            result = _add_term(metric, result, item(values, k), sources) - copysign(sources, 1)
        else:
            result = result + sources * item(values, k)
    if metric == DOT:
        return result
    source_norms = load(panel, features * lanes, values)
    if metric == MANHATTAN:
        return maximum(source_norms + result, 0)
    both_norms = source_norms + item(norms, row)
    result = maximum(both_norms - result * 2, 0)
    if metric == EUCLIDEAN and above(both_norms * _CANCELLED - result, 0):
        return _squared_from_differences(points, row, panel)
    return result


@jit(inline=True)
def _metric_panel(
    points: Points,
    metric: int,
    targets: np.ndarray,
    panel: np.ndarray,
    out: np.ndarray,
    stride: int,
) -> None:
    values, features = points.values, points.features
    # One call per constant: the compiler then leaves no test inside the dense loops.
    if len(points.starts):
        for t in range(len(targets)):
            store(out, t * stride, _metric_sparse(points, metric, item(targets, t), panel))
    elif metric == DOT:
        _metric_dense(np.int64(DOT), values, features, targets, panel, out, stride)
    elif metric == MANHATTAN:
        _metric_dense(np.int64(MANHATTAN), values, features, targets, panel, out, stride)
    else:
        _metric_dense(np.int64(SQUARED), values, features, targets, panel, out, stride)
    if metric == EUCLIDEAN:
        for t in range(len(targets)):
            store(out, t * stride, sqrt(load(out, t * stride, values)))


@jit
def _metric_tile(
    points: Points,
    metric: int,
    targets: np.ndarray,
    panels: np.ndarray,
    sources: int,
    out: np.ndarray,
    stride: int,
) -> None:
    """Write the metric values of `targets` against the first `sources` packed rows."""
    points, targets = borrowed(points), borrowed(targets)
    for at in range(0, sources, width(out)):
        panel = tail(panels, at * (points.features + 1))
        _metric_panel(points, metric, targets, panel, tail(out, at), stride)


@jit(inline=True)
def _tile_height(points: Points) -> int:
    """Wide panels come from the outer caches, so each should serve more targets while near."""
    return _TILE_TARGETS if points.features <= _WIDE_FEATURES else 4 * _TILE_TARGETS


@jit
def fill(
    points: Points,
    formula: Formula,
    targets: np.ndarray,
    panels: np.ndarray,
    out: np.ndarray,
    stride: int,
) -> None:
    """Write K[targets, packed sources] to the flat `out`, with rows `stride` apart."""
    points = borrowed(points)
    depth = points.features + 1
    sources = len(panels) // depth
    height = _tile_height(points)
    tile = aligned(height * _TILE_SOURCES, panels)
    for first in range(0, len(targets), height):
        some = tail(targets, first)[:height]
        for begin in range(0, sources, _TILE_SOURCES):
            count = min(_TILE_SOURCES, sources - begin)
            _metric_tile(
                points, formula.metric, some, tail(panels, begin * depth), count, tile, count
            )
            for t in range(len(some)):
                for at in range(0, count, width(tile)):
                    value = profile_of(formula, load(tile, t * count + at, tile))
                    store(out, (first + t) * stride + begin + at, value)


@jit(inline=True)
def compute_row(
    points: Points, formula: Formula, target: np.ndarray, panels: np.ndarray, out: np.ndarray
) -> None:
    """`fill` for one target, which needs no tile."""
    sources = len(panels) // (points.features + 1)
    _metric_tile(points, formula.metric, target, panels, sources, out, sources)
    apply_profile(formula, out, sources)


@jit
def multiply(
    points: Points,
    formula: Formula,
    targets: np.ndarray,
    panels: np.ndarray,
    coef: np.ndarray,
    outputs: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add `K[targets, packed sources] @ coef[r]` to `out[:, outputs[r]]`, summing in float64.

    Each row of `coef` is padded with zeros to whole lanes. No kernel row is kept.
    """
    points = borrowed(points)
    depth = points.features + 1
    sources = coef.shape[1]
    height = _tile_height(points)
    tile = aligned(height * _TILE_SOURCES, panels)
    for first in range(0, len(targets), height):
        some = tail(targets, first)[:height]
        for begin in range(0, sources, _TILE_SOURCES):
            count = min(_TILE_SOURCES, sources - begin)
            _metric_tile(
                points, formula.metric, some, tail(panels, begin * depth), count, tile, count
            )
            apply_profile(formula, tile, len(some) * count)
            for r in range(len(outputs)):
                sums = tail(out, first * out.shape[1] + outputs[r])
                weights = tail(coef, r * sources + begin)
                _add_weighted(tile, len(some), count, weights, sums, out.shape[1])


@jit(inline=True)
def _add_weighted(
    tile: np.ndarray, rows: int, count: int, weights: np.ndarray, out: np.ndarray, stride: int
) -> None:
    """Add each tile row's weighted sum to `out`; four at a time, which the processor overlaps."""
    fours = rows & ~3
    for t in range(0, fours, 4):
        sum0 = sum1 = sum2 = sum3 = widen(repeat(tile, 0))
        for at in range(0, count, width(tile)):
            weight = load(weights, at, tile)
            sum0 = sum0 + widen(load(tile, t * count + at, tile)) * weight
            sum1 = sum1 + widen(load(tile, (t + 1) * count + at, tile)) * weight
            sum2 = sum2 + widen(load(tile, (t + 2) * count + at, tile)) * weight
            sum3 = sum3 + widen(load(tile, (t + 3) * count + at, tile)) * weight
        out[np.uint64(t * stride)] += total(sum0)
        out[np.uint64((t + 1) * stride)] += total(sum1)
        out[np.uint64((t + 2) * stride)] += total(sum2)
        out[np.uint64((t + 3) * stride)] += total(sum3)
    for t in range(fours, rows):
        sum0 = widen(repeat(tile, 0))
        for at in range(0, count, width(tile)):
            sum0 = sum0 + widen(load(tile, t * count + at, tile)) * load(weights, at, tile)
        out[np.uint64(t * stride)] += total(sum0)
