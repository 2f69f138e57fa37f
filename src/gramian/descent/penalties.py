"""The penalties. L1 and L2 are the two ends of the elastic net, so one formula serves all."""

from typing import Any, NamedTuple

import numpy as np

from gramian.runtime.jit import jit


class Penalty(NamedTuple):
    """`sum(l1 * |theta| + l2 * (theta - center)^2 / 2)`, with one entry per coefficient."""

    l1: np.ndarray
    l2: np.ndarray
    center: np.ndarray

    def value(self, theta: np.ndarray) -> float:
        # No `@`: on a long vector BLAS wakes its threads, which is slow on a busy machine.
        return float((self.l1 * np.abs(theta) + self.l2 * (theta - self.center) ** 2 / 2).sum())

    def l2_gradient(self, theta: np.ndarray) -> np.ndarray:
        """The gradient of the L2 part."""
        return self.l2 * (theta - self.center)

    def pulled_to(self, theta: np.ndarray, strength: float) -> "Penalty":
        """This penalty plus `strength / 2` times the squared distance from `theta`."""
        l2 = self.l2 + strength
        return Penalty(self.l1, l2, (self.l2 * self.center + strength * theta) / l2)


@jit(inline=True)
def _toward_zero(value: float, amount: float) -> float:
    return value - min(max(value, -amount), amount)


@jit
def penalised_step(
    theta: np.ndarray, start: np.ndarray, gradient: np.ndarray, rate: float, penalty: Any
) -> None:
    """Step `theta` down `gradient` and the penalty's slope at `start`; both end at the result.

    L1 stops a coefficient exactly at zero.
    """
    l1, l2, center = penalty
    for j in range(len(theta)):
        moved = theta[j] - rate * (gradient[j] + l2[j] * (start[j] - center[j]))
        theta[j] = start[j] = _toward_zero(moved, rate * l1[j])


def least_subgradient(theta: np.ndarray, gradient: np.ndarray, penalty: Penalty) -> np.ndarray:
    """The smallest subgradient of loss plus penalty, which is zero only at the minimum."""
    smooth = gradient + penalty.l2_gradient(theta)
    l1 = penalty.l1
    return smooth + np.where(
        theta, np.copysign(l1, theta), np.minimum(np.maximum(-smooth, -l1), l1)
    )
