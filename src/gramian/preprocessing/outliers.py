"""Wild values: the few that lie so far from the rest of a column that they would set its scale."""

import numpy as np

_FEWEST_ROWS = 20
_TAIL = 40  # one value in this many, at either end, is not part of the bulk
_WIDTHS = 10


def tame_range(values: np.ndarray) -> tuple[float, float]:
    """Return the range of the values that are within ten widths of the middle 95%.

    A column that mostly holds one value has no such bulk, and keeps its whole range.
    """
    ordered = np.sort(values[~np.isnan(values)])
    size = len(ordered)
    if size >= _FEWEST_ROWS and ordered[size // 4] < ordered[-1 - size // 4]:
        tail = max(1, size // _TAIL)
        low, high = ordered[tail], ordered[-1 - tail]
        reach = _WIDTHS * (high - low)
        ordered = ordered[(low - reach <= ordered) & (ordered <= high + reach)]
    return (float(ordered[0]), float(ordered[-1])) if size else (0.0, 0.0)
