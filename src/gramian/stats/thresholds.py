"""The probability from which a row is called positive."""

import math
from dataclasses import dataclass

import numpy as np

from gramian.runtime.options import option

# The rarer class's rows get a mean probability of their own class. A threshold of 0.5 finds most of
# them when that is above the second of these, and hardly any when it is below the first.
_OVERLOOKED, _FOUND = 0.35, 0.6


@dataclass(frozen=True)
class ThresholdRule:
    """How to choose the threshold. At most one field is set; with none, the data decides.

    Attributes
    ----------
    threshold : float or None
        The threshold itself.
    costs : (float, float) or None
        The cost of a missed case and that of a false alarm.
    sensitivity : float or None
        The share of new positives to find.
    """

    threshold: float | None = None
    costs: tuple[float, float] | None = None
    sensitivity: float | None = None

    def choose(self, probabilities: np.ndarray, positive: np.ndarray, share: float) -> float:
        """Return the threshold, from out-of-fold `probabilities` and the `share` of positives."""
        if self.threshold is not None:
            return self.threshold
        if self.costs is not None:
            missed_case, false_alarm = self.costs
            return false_alarm / (false_alarm + missed_case)
        if self.sensitivity is not None:
            return _for_sensitivity(probabilities, positive, self.sensitivity)
        of_rarer = probabilities[positive] if share < 0.5 else 1 - probabilities[~positive]
        # Sliding, where a switch would let the luck of the folds throw it from end to end.
        return float(np.interp(of_rarer.mean(), [_OVERLOOKED, _FOUND], [share, 0.5]))

    def reason(self, threshold: float) -> str:
        """Say why this rule chose `threshold`; nothing for a plain 0.5."""
        if self.threshold is not None:
            return f"That is the threshold given with {option('threshold')}."
        if self.costs is not None:
            return (
                f"That makes the expected cost least where a missed case costs {self.costs[0]:g} "
                f"and a false alarm {self.costs[1]:g}."
            )
        if self.sensitivity is not None:
            wanted = f"{self.sensitivity * 100:g}%"
            return f"The threshold was picked out of fold to find {wanted} of positives."
        if threshold == 0.5:
            return ""
        return (
            "A threshold of 0.5 would miss much of the rarer class, so it was moved toward the "
            f"share of positives. {option('threshold')}, {option('costs')} or "
            f"{option('sensitivity')} sets another."
        )


def positives_needed(sensitivity: float) -> int:
    """Return the fewest positive rows from which a threshold can promise `sensitivity`."""
    return math.ceil(round(sensitivity / (1 - sensitivity), 9))


def _for_sensitivity(probabilities: np.ndarray, positive: np.ndarray, sensitivity: float) -> float:
    # A new positive falls below the k-th lowest of n with chance k / (n + 1).
    cases = np.sort(probabilities[positive])
    k = math.floor(round((1 - sensitivity) * (len(cases) + 1), 9))
    highest = cases[max(k, 1) - 1]
    # Down to the next negative row, a lower threshold finds more and raises no false alarm.
    below = probabilities[~positive & (probabilities < highest)]
    threshold = (highest + below.max()) / 2 if len(below) else highest
    return float(np.clip(threshold, np.finfo(float).tiny, 1 - np.finfo(float).eps))
