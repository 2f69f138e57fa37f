"""Compiled kernel values, a cache-sized tile at a time.

Every built-in kernel is a *shape* applied to a *metric* of two rows. The rows on one side, the
sources, are packed into panels with one source per SIMD lane; each row on the other side, a
target, is broadcast against them. Every value is summed in feature order, so it does not depend
on how the work is cut into tiles, batches or threads.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from gramian.runtime.jit import jit
from gramian.runtime.lanes import (
    aligned,
    copysign,
    exp2,
    load,
    maximum,
    padded,
    repeat,
    store,
    total,
    widen,
    width,
)
from gramian.runtime.raw import borrowed, item, tail

DOT, SQUARED, MANHATTAN = range(3)
IDENTITY, DECAY, POWER, TANH = range(4)

_LOG2_E = math.log2(math.e)
_TILE_TARGETS = 16
_TILE_SOURCES = 256


class Formula(NamedTuple):
    """A built-in kernel, as compiled code sees it."""

    metric: int
    profile: int
    gamma: float = 1.0
    coef0: float = 0.0
    degree: int = 1


class Points(NamedTuple):
    """Rows, dense (`starts` is empty) or in CSR form.

    With `norms`, a distance is put together from them and the features that the target has;
    without, it is summed from differences, which cannot cancel.
    """

    values: np.ndarray
    columns: np.ndarray
    starts: np.ndarray
    norms: np.ndarray
    features: int


def pad(coef: np.ndarray, dtype: Any) -> np.ndarray:
    """Extend each row of `coef` with zeros, to match sources that were packed in `dtype`."""
    weights = np.zeros((len(coef), padded(coef.shape[1], dtype)))
    weights[:, : coef.shape[1]] = coef
    return weights


@jit(brief=True)
def pack(points: Points, sources: np.ndarray) -> np.ndarray:
    """Transpose rows into panels of `features + 1` lines; the last line holds their norms."""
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
        row0, sum0 = item(targets, t) * features, repeat(values, 0)
        for k in range(features):
            sources = load(panel, k * lanes, values)
            sum0 = _add_term(metric, sum0, item(values, row0 + k), sources)
        store(out, t * stride, sum0)


@jit(inline=True)
def _metric_panel(
    points: Points,
    metric: int,
    targets: np.ndarray,
    panel: np.ndarray,
    out: np.ndarray,
    stride: int,
) -> None:
    values, columns, starts, norms, features = points
    lanes = width(values)
    if len(starts):
        for t in range(len(targets)):
            row, result = item(targets, t), repeat(values, 0)
            for k in range(item(starts, row), item(starts, row + 1)):
                sources = load(panel, item(columns, k) * lanes, values)
                if metric == MANHATTAN:  # swap this feature's share of the source's norm
                    result = _add_term(metric, result, item(values, k), sources)
                    result = result - copysign(sources, 1)
                else:
                    result = result + sources * item(values, k)
            store(out, t * stride, result)
    else:
        # One call per constant: the compiler then leaves no test inside the loops.
        summed = DOT if len(norms) else metric
        dot, squared = np.int64(DOT), np.int64(SQUARED)
        if summed == DOT:
            _metric_dense(dot, values, features, targets, panel, out, stride)
        elif summed == SQUARED:
            _metric_dense(squared, values, features, targets, panel, out, stride)
        else:
            _metric_dense(np.int64(MANHATTAN), values, features, targets, panel, out, stride)
    if len(norms):
        source_norms = load(panel, features * lanes, values)
        for t in range(len(targets)):
            result = load(out, t * stride, values)
            if metric == SQUARED:
                result = source_norms + item(norms, item(targets, t)) - result * 2
            else:
                result = source_norms + result
            store(out, t * stride, maximum(result, 0))


@jit(inline=True)
def profile_of(formula: Formula, metrics: Any) -> Any:
    """The kernel values that belong to these lanes of metrics."""
    if formula.profile == DECAY:
        return exp2(metrics * (-formula.gamma * _LOG2_E))
    if formula.profile == IDENTITY:
        return metrics
    base = metrics * formula.gamma + formula.coef0
    if formula.profile == TANH:
        decay = exp2(copysign(base, 1) * (-2 * _LOG2_E))
        return copysign((1 - decay) / (1 + decay), base)
    power = repeat(base, 1)
    for _ in range(formula.degree):
        power = power * base
    return power


@jit
def apply_profile(formula: Formula, values: np.ndarray, count: int) -> None:
    """Turn the first `count` metrics, a whole number of lanes, into kernel values in place."""
    for at in range(0, count, width(values)):
        store(values, at, profile_of(formula, load(values, at, values)))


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
    points, targets = borrowed(points), borrowed(targets)
    for at in range(0, sources, width(out)):
        panel = tail(panels, at * (points.features + 1))
        _metric_panel(points, metric, targets, panel, tail(out, at), stride)


@jit(inline=True)
def _tile_height(points: Points) -> int:
    """Wide panels come from the outer caches, so each should serve more targets while near."""
    return _TILE_TARGETS if points.features <= 64 else 4 * _TILE_TARGETS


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
    lines, height = points.features + 1, _tile_height(points)
    sources, tile = len(panels) // lines, aligned(height * _TILE_SOURCES, panels)
    for first in range(0, len(targets), height):
        some = tail(targets, first)[:height]
        for begin in range(0, sources, _TILE_SOURCES):
            count = min(_TILE_SOURCES, sources - begin)
            _metric_tile(
                points, formula.metric, some, tail(panels, begin * lines), count, tile, count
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
    lanes, lines, height = width(panels), points.features + 1, _tile_height(points)
    sources, tile = coef.shape[1], aligned(height * _TILE_SOURCES, panels)
    for first in range(0, len(targets), height):
        some = tail(targets, first)[:height]
        for begin in range(0, sources, _TILE_SOURCES):
            count = min(_TILE_SOURCES, sources - begin)
            _metric_tile(
                points, formula.metric, some, tail(panels, begin * lines), count, tile, count
            )
            apply_profile(formula, tile, len(some) * count)
            for r in range(len(outputs)):
                for t in range(len(some)):
                    result = widen(repeat(tile, 0))
                    for at in range(0, count, lanes):
                        weights = load(coef, r * sources + begin + at, tile)
                        result = result + widen(load(tile, t * count + at, tile)) * weights
                    out[first + t, outputs[r]] += total(result)


@jit(reorder=True)
def multiply_linear(
    points: Points, targets: np.ndarray, sources: np.ndarray, coef: np.ndarray
) -> np.ndarray:
    """`X[targets] @ (coef @ X[sources]).T`"""
    values, columns, starts, _, features = points
    out = np.empty((len(targets), len(coef)))
    for r in range(len(coef)):
        weights = np.zeros(features)
        for s in range(len(sources)):
            row, factor = sources[s], coef[r, s]
            if len(starts):
                for k in range(starts[row], starts[row + 1]):
                    weights[np.uint64(item(columns, k))] += factor * item(values, k)
            else:
                for k in range(features):
                    weights[np.uint64(k)] += factor * item(values, row * features + k)
        for t in range(len(targets)):
            row, product = targets[t], 0.0
            if len(starts):
                for k in range(starts[row], starts[row + 1]):
                    product += item(weights, item(columns, k)) * item(values, k)
            else:
                for k in range(features):
                    product += item(weights, k) * item(values, row * features + k)
            out[t, r] = product
    return out
