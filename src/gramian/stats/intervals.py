"""95% intervals for test scores, where rows may depend on each other.

Most figures are, to first order, the mean of one term a row (its influence). `Sampling` turns such
terms into a standard error, and so holds all that is known about the dependence.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.optimize import brentq
from scipy.stats import rankdata

TAIL = 0.025
_Z = float(special.ndtri(1 - TAIL))
# Fewer units than this all fall on one side by chance more than one time in twenty.
_FEWEST_DIFFERENCES = 6


class Estimate(NamedTuple):
    """A figure with its 95% interval. All three are NaN where the rows cannot give it."""

    value: float
    low: float
    high: float


UNKNOWN = Estimate(np.nan, np.nan, np.nan)


@dataclass(frozen=True)
class Sampling:
    """How the tested rows depend on each other.

    Attributes
    ----------
    units : ndarray of int
        Equal for rows that count as one observation: a patient's rows, or a row and its copies.
    blocks : ndarray of int or None
        Each row's site or period. Intervals widen by as much as the blocks are seen to differ.
    inflation : float
        A factor on every variance, for dependence that the rows cannot show.
    """

    units: np.ndarray
    blocks: np.ndarray | None = None
    inflation: float = 1.0

    def take(self, rows: np.ndarray) -> "Sampling":
        """Return the sampling of the given rows."""
        blocks = None if self.blocks is None else self.blocks[rows]
        return replace(self, units=self.units[rows], blocks=blocks)

    @property
    def n_units(self) -> int:
        """The number of independent observations."""
        return int(np.count_nonzero(np.bincount(self.units)))

    def effective_size(self) -> float:
        """Count rows as if those of one unit always agreed (Kish's effective sample size).

        Their agreement cannot be estimated from a handful of errors, so this assumes the worst.
        """
        sizes = np.bincount(self.units).astype(np.float64)
        return float(sizes.sum() ** 2 / (sizes @ sizes))

    def design_effect(self, terms: np.ndarray) -> float:
        """Return the variance of the mean of `terms`, over what it is with independent units."""
        n_blocks = 0 if self.blocks is None else len(np.unique(self.blocks))
        by_unit = _variance_of_mean(terms, self.units) if n_blocks > 1 else 0.0
        if self.blocks is None or not 0 < by_unit < np.inf:
            return self.inflation
        by_block = _variance_of_mean(terms, self.blocks) * (t_quantile(n_blocks - 1) / _Z) ** 2
        return self.inflation * max(1.0, by_block / by_unit)

    def standard_error(self, terms: np.ndarray) -> float:
        """Return the standard error of the mean of `terms`, or infinity if there is one unit."""
        return float(np.sqrt(_variance_of_mean(terms, self.units) * self.design_effect(terms)))

    def margin(self, terms: np.ndarray) -> float:
        """Return half the width of the t interval for the mean of `terms`."""
        return t_quantile(max(self.n_units - 1, 1)) * self.standard_error(terms)


def _variance_of_mean(terms: np.ndarray, clusters: np.ndarray) -> float:
    sums = np.bincount(clusters, terms - terms.mean())
    count = np.count_nonzero(np.bincount(clusters))
    return float(sums @ sums * count / (count - 1) / len(terms) ** 2) if count > 1 else np.inf


def t_quantile(degrees_of_freedom: float) -> float:
    """Return how many standard errors make half a 95% interval."""
    return float(special.stdtrit(degrees_of_freedom, 1 - TAIL))


def around(value: float, terms: np.ndarray, sampling: Sampling) -> Estimate:
    """Return `value` with the t interval that its influence `terms` give."""
    margin = sampling.margin(terms) if np.isfinite(value) else np.nan
    if not np.isfinite(margin):
        return UNKNOWN._replace(value=value)
    return Estimate(value, value - margin, value + margin)


def proportion(successes: np.ndarray, sampling: Sampling) -> Estimate:
    """Return the share of true values, with a Clopper-Pearson interval on the effective size."""
    if len(successes) == 0:
        return UNKNOWN
    share = float(successes.mean())
    size = sampling.effective_size() / sampling.design_effect(successes)
    hits = share * size
    misses = size - hits
    low = special.betaincinv(hits, misses + 1, TAIL) if share > 0 else 0.0
    high = special.betaincinv(hits + 1, misses, 1 - TAIL) if share < 1 else 1.0
    return Estimate(share, float(low), float(high))


def average(shares: Sequence[Estimate]) -> Estimate:
    """Return the mean of independent figures, with margins added in quadrature (Zou and Donner)."""
    value, low, high = np.array([share for share in shares if not np.isnan(share.value)]).T
    below, above = np.linalg.norm([value - low, high - value], axis=1) / len(value)
    return Estimate(*(value.mean() + np.array([0, -below, above])).tolist())


def clear_sign(differences: np.ndarray, sampling: Sampling, stretch: float = 1) -> int:
    """Return the sign of the mean difference, or 0 if `stretch` times its interval holds zero."""
    if np.count_nonzero(np.bincount(sampling.units, differences)) < _FEWEST_DIFFERENCES:
        return 0
    mean = differences.mean()
    return int(np.sign(mean)) if abs(mean) > stretch * sampling.margin(differences) else 0


def clearly_smaller(losses: np.ndarray, others: np.ndarray, sampling: Sampling) -> int:
    """Return 1 if `losses` are clearly smaller in sum than `others`, -1 if larger, and else 0.

    The interval is for the logarithm of their ratio. One for the difference would be as wide as
    the largest loss, which on a skewed target hides even a thousandfold gain.
    """
    if np.count_nonzero(np.bincount(sampling.units, others - losses)) < _FEWEST_DIFFERENCES:
        return 0
    sign = int(np.sign(others.sum() - losses.sum()))
    if not (losses.any() and others.any()):
        return sign
    terms = others / others.mean() - losses / losses.mean()
    return sign if abs(np.log(others.sum() / losses.sum())) > sampling.margin(terms) else 0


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


def recall_terms(actual: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Return terms whose mean is the balanced accuracy, and whose spread gives its variance."""
    right = predicted == actual
    counts = np.bincount(actual)
    recalls = np.bincount(actual, right) / np.maximum(counts, 1)
    deviations = (right - recalls[actual]) * len(actual) / counts[actual]
    return (recalls.sum() + deviations) / np.count_nonzero(counts)


def roc_auc(positive: np.ndarray, scores: np.ndarray, sampling: Sampling) -> Estimate:
    """Return the ROC AUC with Newcombe's score interval, which keeps its width at an AUC of 1.

    Its model of the variance is scaled up wherever DeLong's estimate from the rows is larger.
    """
    if positive.all() or not positive.any():
        return UNKNOWN
    terms = auc_terms(positive, scores)
    area = float(np.clip(terms.mean().round(12), 0, 1))
    m, n = (sampling.take(side).effective_size() for side in (positive, ~positive))

    def modelled(auc: float) -> float:
        pairs = 1 + ((m + n) / 2 - 1) * ((1 - auc) / (2 - auc) + auc / (1 + auc))
        return sampling.inflation * auc * (1 - auc) * pairs / (m * n)

    observed = min(sampling.standard_error(terms) ** 2, 0.25)
    scale = max(1.0, observed / modelled(area)) if 0 < area < 1 else 1.0

    def outside(auc: float) -> float:
        return abs(area - auc) - _Z * np.sqrt(scale * modelled(auc))

    step = 1e-13
    low = brentq(outside, 0, area - step) if area > 0 else 0.0
    high = brentq(outside, area + step, 1) if area < 1 else 1.0
    return Estimate(area, low, high)
