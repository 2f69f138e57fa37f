"""Huber's loss. With an infinite threshold it is squared error, so one formula serves both."""

import math

from gramian.runtime.jit import jit

# Huber's threshold, in residual standard deviations, for 95% efficiency on normal errors.
HUBER_WIDTH = 1.345

# The mean of min(z^2, HUBER_WIDTH^2) for a standard normal z.
_INSIDE = math.erf(HUBER_WIDTH / math.sqrt(2))
_DENSITY = math.exp(-(HUBER_WIDTH**2) / 2) / math.sqrt(2 * math.pi)
_CLIPPED_VARIANCE = _INSIDE - 2 * HUBER_WIDTH * _DENSITY + HUBER_WIDTH**2 * (1 - _INSIDE)


@jit(inline=True)
def huber_gradient(residual: float, delta: float) -> float:
    """The derivative of the loss: the residual, clipped to [-delta, delta]."""
    return delta if residual > delta else -delta if residual < -delta else residual


@jit(inline=True)
def huber_value(residual: float, gradient: float) -> float:
    """r^2 / 2 inside the threshold and delta * (|r| - delta / 2) outside."""
    return gradient * (residual - gradient / 2)


def next_threshold(mean_squared_gradient: float) -> float:
    """One step of Huber's "proposal 2", whose fixed point is HUBER_WIDTH robust deviations."""
    return HUBER_WIDTH * math.sqrt(mean_squared_gradient / _CLIPPED_VARIANCE)
