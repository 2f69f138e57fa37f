"""Learned kernels in ONNX: each column's warp, the mixing, and the sum of the machines."""

from typing import Any

import numpy as np

from gramian.ridge.learned.geometry import Geometry
from gramian.ridge.learned.warps import SEGMENTS, locate
from gramian.store.onnx.graph import Tensor, in_blocks
from gramian.store.onnx.kernels import expansion


def learned_scores(estimator: Any, X: Tensor) -> Tensor:
    """Return the scores of a `LearnedKernelClassifier` or a `LearnedKernelRegressor`."""
    knots = estimator.knots_
    positions = in_blocks(lambda rows: _located(rows, knots), X, knots.size)
    training_positions = locate(estimator.X_fit_, knots)
    total = X.take([0]) * 0 + estimator.intercept_
    for machine in estimator.machines_:
        geometry = machine.geometry
        vectors = machine.landmarks
        if vectors is None:
            vectors = geometry.points(training_positions)
        points = _points(geometry, positions)
        total += expansion(geometry.kernel, points, vectors, machine.dual_coef) + machine.intercept
    return total


def _located(X: Tensor, knots: np.ndarray) -> Tensor:
    """As `warps.locate`."""
    values = X.at_least(knots[:, 0]).at_most(knots[:, -1])
    segments = (values.op("Unsqueeze", [2]) > knots[:, 1:-1]).as_float().sum(axis=2, keep=False)
    widths = np.diff(knots)
    per_width = np.divide(1, widths, out=np.zeros_like(widths), where=widths > 0)
    starts = _in_segments(knots[:, :-1], segments)
    return segments + (values - starts) * _in_segments(per_width, segments)


def _points(geometry: Geometry, all_positions: Tensor) -> Tensor:
    """As `Geometry.points`."""
    positions = all_positions.take(geometry.columns)
    segments = positions.op("Floor").at_most(SEGMENTS - 1)
    rises = _in_segments(np.diff(geometry.heights), segments)
    warped = _in_segments(geometry.heights[:, :-1], segments) + rises * (positions - segments)
    return warped if geometry.mixing is None else warped @ geometry.mixing


def _in_segments(table: np.ndarray, segments: Tensor) -> Tensor:
    """Look up each cell's segment in its own column's row of `table`."""
    return segments.graph.op("GatherElements", table.T, segments.as_int(), axis=0)
