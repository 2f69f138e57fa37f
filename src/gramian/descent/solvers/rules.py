"""When a Newton step is good enough, and when it is the last: the rules that both loops follow."""

import math

from gramian.runtime.jit import jit

ARMIJO = 1e-2  # the share of the promised decrease that a whole step must deliver
AS_MODELLED = 0.3  # how far, in whole steps, the minimum along a step may be from its end
ROUNDING = 1e-14  # of the objective, relatively

# Against the target decrement: from where one step that goes as modelled is enough, and none.
LAST_STEP = 10.0
NEGLIGIBLE = 1e-4

LONGEST = 4.0  # of a line search, in whole steps; on separable rows the minimum is at infinity
FLAT = 0.05  # the share of a line's first slope that counts as none
SEARCH_ROUNDS = 60

TOO_LARGE = "The values of X, y or the weights are too large for float64."


def target_for(tol: float) -> float:
    """The relative decrement that `tol` asks for, as far as float64 can tell it."""
    return max(float(tol) ** 2, 1e-18)


def stall_for(tol: float) -> float:
    """The relative decrement that counts as converged once rounding error stops all gain."""
    return max(float(tol), 1e-8)


@jit(brief=True)
def narrow(
    length: float, slope: float, curvature: float, decrement: float, low: float, high: float
) -> tuple[bool, float, float, float]:
    """One round of a line search: Newton's method in one variable, kept within a bracket.

    The objective has this `slope` and `curvature` at `length`, and the slope `-decrement` at 0.
    Returns whether `length` will do, the length to try next, and the new `low` and `high`.
    """
    if slope <= 0:
        low = length
    else:
        high = length
    # A small rising slope proves a decrease only near a point where the slope still fell.
    is_flat = abs(slope) <= FLAT * decrement and slope * (length - low) <= low * decrement
    is_closed = high - low <= low * (0.02 if slope <= 0 else 1e-6)
    guess = length - slope / curvature * (1.02 if slope > 0 else 1.0)  # land where it falls
    if not low < guess < high:
        guess = math.sqrt(low * high) if low else high / 8
    return is_flat or is_closed, guess, low, high
