"""R2, MAE and RMSE with 95% intervals that hold under heavy tails.

Each is a ratio of two sums over units. A sample that lacks the rare large errors has both a small
score and a small standard error, so percentile intervals miss on the high side. The studentised
bootstrap (bootstrap-t) learns that link from the resamples.
"""

from typing import NamedTuple

import numpy as np

from gramian.stats.intervals import TAIL, UNKNOWN, Estimate, Sampling, t_quantile

MOST_POOLS = 2000
_RESAMPLES = 1000
_FEWEST_POOLS = 5
# Squared errors may have no finite variance, and then even the bootstrap-t covers only about 85%.
# Their high end allows for this many more units like the worst: the upper 97.5% limit on the count
# of something that was never seen.
_UNSEEN = -np.log(TAIL)


class ErrorSums(NamedTuple):
    """Sums over the rows of each pool, which add up across chunks. A pool holds whole units."""

    rows: np.ndarray
    absolute: np.ndarray  # of the errors
    squared: np.ndarray
    target: np.ndarray  # of the target less any typical value, and of the square of that
    target_squared: np.ndarray


def error_sums(
    actual: np.ndarray, predicted: np.ndarray, centre: float, pools: np.ndarray, count: int = 0
) -> ErrorSums:
    """Sum the errors in each of at least `count` pools. `centre` is any typical target."""
    errors = actual - predicted
    centred = actual - centre
    terms = (None, np.abs(errors), errors**2, centred, centred**2)
    return ErrorSums(*(np.bincount(pools, term, count).astype(np.float64) for term in terms))


def regression_scores(
    actual: np.ndarray, predicted: np.ndarray, sampling: Sampling
) -> dict[str, Estimate]:
    """Return "r2", "mae" and "rmse", with intervals from a bootstrap of whole units."""
    units = np.unique(sampling.units, return_inverse=True)[1]
    # Units pooled at random vary as the units do, and bound the cost of resampling.
    pools = (np.random.default_rng(0).permutation(units.max() + 1) % MOST_POOLS)[units]
    scores = pooled_scores(error_sums(actual, predicted, actual.mean(), pools))
    squared = (actual - predicted) ** 2

    def widened(estimate: Estimate, terms: np.ndarray) -> Estimate:
        power = float(sampling.design_effect(terms)) ** 0.5
        value = estimate.value
        if not value > 0:
            return estimate
        return Estimate(value, *(value * (end / value) ** power for end in estimate[1:]))

    unexplained = _complement(scores["r2"])
    r2_terms = squared - unexplained.value * (actual - actual.mean()) ** 2
    return {
        "r2": _complement(widened(unexplained, r2_terms)),
        "mae": widened(scores["mae"], np.sqrt(squared)),
        "rmse": widened(scores["rmse"], squared),
    }


def pooled_scores(sums: ErrorSums) -> dict[str, Estimate]:
    """Return what `regression_scores` does, for independent pools that all hold rows."""
    count = len(sums.rows)
    random = np.random.default_rng(1)
    draws = np.array(
        [np.bincount(random.integers(count, size=count), None, count) for _ in range(_RESAMPLES)],
        np.float64,
    )
    mean = sums.target.sum() / sums.rows.sum()
    variation = sums.target_squared - 2 * mean * sums.target + mean**2 * sums.rows
    varies = variation.sum() > 1e-12 * sums.target_squared.sum()
    return {
        "r2": _complement(_ratio(sums.squared, variation, draws, _UNSEEN)) if varies else UNKNOWN,
        "mae": _ratio(sums.absolute, sums.rows, draws),
        "rmse": Estimate(*np.sqrt(_ratio(sums.squared, sums.rows, draws, _UNSEEN)).tolist()),
    }


def _complement(estimate: Estimate) -> Estimate:
    return Estimate(1 - estimate.value, 1 - estimate.high, 1 - estimate.low)


def _ratio(top: np.ndarray, bottom: np.ndarray, draws: np.ndarray, unseen: float = 0) -> Estimate:
    """Return `sum(top) / sum(bottom)`. A row of `draws` counts each pool's copies in a resample."""
    count = len(top)
    value = float(top.sum() / bottom.sum())
    if count < _FEWEST_POOLS:
        return UNKNOWN._replace(value=value)
    if value == 0:
        return Estimate(0.0, 0.0, 0.0)
    top = top / top.sum()
    bottom = bottom / bottom.sum()
    # Standard errors are relative, which makes them those of the ratio's logarithm.
    error = float(np.linalg.norm(top - bottom))
    tops, bottoms, top_squares, products, bottom_squares = (
        draws @ np.column_stack([top, bottom, top**2, top * bottom, bottom**2])
    ).T
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = tops / bottoms
        variances = (top_squares - 2 * ratios * products + ratios**2 * bottom_squares) / bottoms**2
        pivots = (ratios - 1) / np.sqrt(variances)
    pivots = pivots[np.isfinite(pivots)]
    spread = float(np.exp(t_quantile(count - 1) * error * np.sqrt(count / (count - 1))))
    # The t interval on the logarithm keeps the low end above zero, and is a floor on the high end.
    reach = -np.quantile(pivots, TAIL) * error if len(pivots) else 0.0
    reach += unseen * (top - bottom).max()
    return Estimate(value, value / spread, value * float(max(spread, 1 + reach)))
