"""95% intervals for test scores, where rows come in units that are not independent within.

A unit is a group (one patient's rows) or a row with its copies. `units` numbers them from 0.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.optimize import brentq
from scipy.stats import rankdata


class Estimate(NamedTuple):
    """A figure with its 95% interval. All three are NaN where the rows cannot give it."""

    value: float
    low: float
    high: float


UNKNOWN = Estimate(np.nan, np.nan, np.nan)
_TAIL = 0.025
_Z = float(special.ndtri(1 - _TAIL))
_RESAMPLES = 1000
MOST_RESAMPLED_UNITS = 2000
_FEWEST_RESAMPLED_UNITS = 5
# Fewer units than this all fall on one side by chance more than one time in twenty.
_FEWEST_DIFFERENCES = 6


def _t_quantile(degrees_of_freedom: float) -> float:
    """Return how many standard errors make half a 95% interval."""
    return float(special.stdtrit(degrees_of_freedom, 1 - _TAIL))


def effective_size(units: np.ndarray) -> float:
    """Count rows as if those of one unit always agreed (Kish's effective sample size).

    The agreement within units cannot be estimated from a handful of errors, so assume the worst.
    """
    sizes = np.bincount(units).astype(np.float64)
    return float(sizes.sum() ** 2 / (sizes @ sizes))


def proportion(successes: np.ndarray, units: np.ndarray) -> Estimate:
    """Return the share of true values, with a Clopper-Pearson interval on the effective size."""
    if len(successes) == 0:
        return UNKNOWN
    share, size = float(successes.mean()), effective_size(units)
    hits, misses = share * size, (1 - share) * size
    low = special.betaincinv(hits, misses + 1, _TAIL) if share > 0 else 0.0
    high = special.betaincinv(hits + 1, misses, 1 - _TAIL) if share < 1 else 1.0
    return Estimate(share, float(low), float(high))


def average(shares: Sequence[Estimate]) -> Estimate:
    """Return the mean of independent figures, with margins added in quadrature (Zou and Donner)."""
    value, low, high = np.array([share for share in shares if not np.isnan(share.value)]).T
    below, above = np.linalg.norm([value - low, high - value], axis=1) / len(value)
    return Estimate(*(value.mean() + np.array([0, -below, above])).tolist())


def standard_error(terms: np.ndarray, units: np.ndarray) -> float:
    """Return the standard error of the mean of `terms`, or infinity if there is one unit."""
    sums = np.bincount(units, terms - terms.mean())
    if len(sums) < 2:
        return np.inf
    return float(np.sqrt(sums @ sums * len(sums) / (len(sums) - 1)) / len(terms))


def clear_sign(differences: np.ndarray, units: np.ndarray) -> int:
    """Return the sign of the mean of `differences`, or 0 if its interval holds zero."""
    if np.count_nonzero(np.bincount(units, differences)) < _FEWEST_DIFFERENCES:
        return 0
    margin = _t_quantile(max(units.max(), 1)) * standard_error(differences, units)
    return int(np.sign(differences.mean())) if abs(differences.mean()) > margin else 0


def auc_terms(positive: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return one term per row, whose mean is the ROC AUC and whose spread gives its variance.

    The terms are DeLong's placement values, weighted by the size of each row's class.
    """
    ranks = rankdata(scores)
    n_positive, n_negative = positive.sum(), (~positive).sum()
    beats = (ranks[positive] - rankdata(scores[positive])) / n_negative
    loses_to = 1 - (ranks[~positive] - rankdata(scores[~positive])) / n_positive
    area = beats.mean()
    terms = np.full(len(scores), area)
    terms[positive] += (beats - area) * len(scores) / n_positive
    terms[~positive] += (loses_to - area) * len(scores) / n_negative
    return terms


def roc_auc(positive: np.ndarray, scores: np.ndarray, units: np.ndarray) -> Estimate:
    """Return the ROC AUC with Newcombe's score interval, which keeps its width at an AUC of 1.

    Its model of the variance is scaled up wherever DeLong's estimate from the rows is larger.
    """
    if positive.all() or not positive.any():
        return UNKNOWN
    terms = auc_terms(positive, scores)
    area = float(np.clip(terms.mean().round(12), 0, 1))
    m, n = effective_size(units[positive]), effective_size(units[~positive])

    def modelled(auc: float) -> float:
        pairs = 1 + ((m + n) / 2 - 1) * ((1 - auc) / (2 - auc) + auc / (1 + auc))
        return auc * (1 - auc) * pairs / (m * n)

    observed = min(standard_error(terms, units) ** 2, 0.25)
    scale = max(1.0, observed / modelled(area)) if 0 < area < 1 else 1.0

    def outside(auc: float) -> float:
        return abs(area - auc) - _Z * np.sqrt(scale * modelled(auc))

    step = 1e-13
    low = brentq(outside, 0, area - step) if area > 0 else 0.0
    high = brentq(outside, area + step, 1) if area < 1 else 1.0
    return Estimate(area, low, high)


def regression_scores(
    actual: np.ndarray, predicted: np.ndarray, units: np.ndarray
) -> dict[str, Estimate]:
    """Return R2, MAE and RMSE, with intervals from a bootstrap of whole units."""
    random = np.random.default_rng(0)
    # Units pooled at random vary as the units do, and bound the cost of resampling.
    pools = (random.permutation(units.max() + 1) % MOST_RESAMPLED_UNITS)[units]
    return pooled_scores(pooled_errors(actual, predicted, actual.mean(), pools))


def pooled_errors(
    actual: np.ndarray, predicted: np.ndarray, centre: float, pools: np.ndarray, count: int = 0
) -> np.ndarray:
    """Return five sums by pool, which add up across chunks. `centre` is any typical target."""
    errors, centred = actual - predicted, actual - centre
    terms = (None, np.abs(errors), errors**2, centred, centred**2)
    return np.array([np.bincount(pools, term, count) for term in terms])


def pooled_scores(sums: np.ndarray) -> dict[str, Estimate]:
    """Return what `regression_scores` does, from the `pooled_errors` of pools that hold rows."""
    random = np.random.default_rng(1)
    k = sums.shape[1]
    draws = [np.bincount(random.integers(k, size=k), minlength=k) for _ in range(_RESAMPLES)]
    rows, absolute, squared, total, total_squared = sums @ np.array([np.ones(k), *draws]).T
    variation = total_squared - total**2 / rows
    variation[variation <= 1e-12 * total_squared] = np.nan
    samples = {
        "r2": 1 - squared / variation,
        "mae": absolute / rows,
        "rmse": np.sqrt(squared / rows),
    }
    # Plain percentiles are too narrow on few units; Hesterberg's expansion widens them.
    enough = k >= _FEWEST_RESAMPLED_UNITS
    tail = special.ndtr(-np.sqrt(k / (k - 1)) * _t_quantile(k - 1)) if enough else np.nan

    def estimate(sample: np.ndarray) -> Estimate:
        if np.isnan(tail + sample[0]):
            return UNKNOWN._replace(value=float(sample[0]))
        return Estimate(float(sample[0]), *np.nanquantile(sample, [tail, 1 - tail]).tolist())

    return {name: estimate(sample) for name, sample in samples.items()}
