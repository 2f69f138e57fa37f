"""The losses of independent outputs as plain data, for solvers that are compiled whole."""

from typing import NamedTuple

import numpy as np

from gramian.descent.losses.base import Derivatives, Loss
from gramian.descent.losses.interval import (
    EpsilonInsensitive,
    Hinge,
    fill_epsilon_insensitive,
    fill_hinge,
)
from gramian.descent.losses.logistic import Logistic, fill_logistic
from gramian.runtime.jit import jit

Array = np.ndarray

_LOGISTIC, _HINGE, _EPSILON_INSENSITIVE = range(3)
_NONE = np.empty(0)


class PackedLoss(NamedTuple):
    """A `kind` of loss, and whichever of the other fields it has."""

    kind: int
    scale: float = 1.0
    delta: float = 1.0
    epsilon: float = 0.0
    labels: Array = _NONE
    positive_weights: Array = _NONE


def packed(loss: Loss) -> PackedLoss | None:
    """The loss as data, or None if it is of another kind."""
    if isinstance(loss, Hinge):
        return PackedLoss(_HINGE, *loss.shape, 0.0, loss.labels, loss.positive_weights)
    if isinstance(loss, EpsilonInsensitive):
        return PackedLoss(_EPSILON_INSENSITIVE, *loss.shape, float(loss.epsilon))
    return PackedLoss(_LOGISTIC) if isinstance(loss, Logistic) else None


@jit(inline=True)
def fill_derivatives(
    loss: PackedLoss, output: int, y: Array, weights: Array, predictions: Array, out: Derivatives
) -> None:
    """`Loss.derivatives` for one output."""
    kind, scale, delta, epsilon, labels, factors = loss
    value, gradient, curvature = out
    if kind == _HINGE:
        own = slice(output, output + 1)
        fill_hinge(
            y,
            weights,
            predictions,
            labels[own],
            factors[own],
            scale,
            delta,
            value,
            gradient,
            curvature,
        )
    elif kind == _EPSILON_INSENSITIVE:
        fill_epsilon_insensitive(
            y, weights, predictions, epsilon, scale, delta, value, gradient, curvature
        )
    else:
        fill_logistic(y, weights, predictions, value, gradient, curvature)
