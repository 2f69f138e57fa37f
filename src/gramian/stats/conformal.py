"""Conformal prediction intervals, which are wider where a model's errors are larger.

The method is split conformal with normalised errors. A model of the error's expected size is fitted
to out-of-sample errors, and an interval is the prediction plus or minus that size times a quantile
of the ratios of actual to expected sizes. A poor size model makes intervals less apt, not invalid.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gramian.runtime.errors import InputError

_ROWS_PER_KNOT = 50  # fixes a mean size to about a tenth
_MOST_KNOTS = 12
_LEAST_SIZE = 0.01  # of the mean size, for ranges where every prediction was exact
_BULK = 0.95
_MOST_RATIOS = 1999
_MOST_COLUMNS = 200
_FEWEST_ROWS_FOR_COLUMNS = 100
_PENALTIES = (0.01, 0.1, 1.0)  # for each row, on standardised columns
_LEAST_GAIN = 0.01  # the share of the variance that the columns must explain to be used
_LOG_CUSHION = 0.1  # keeps errors near zero from dominating the logarithms
_REACH = 3.0  # in standard deviations; beyond it, a column says no more


@dataclass(frozen=True, eq=False)
class ErrorModel:
    """The expected size of a prediction's error, and how far actual errors exceed that.

    Attributes
    ----------
    knots, sizes : ndarray
        Rising predictions, and the typical size of the error around each.
    centre, spread : ndarray
        The mean and standard deviation of each prepared column; empty if columns are not used.
    coefficients : ndarray
        The size's logarithm rises by these times the standardised columns, their absolute values
        and 1.
    ratios : ndarray
        Actual over expected sizes, in rising order. A new one is equally likely in each gap.
    """

    knots: np.ndarray
    sizes: np.ndarray
    centre: np.ndarray
    spread: np.ndarray
    coefficients: np.ndarray
    ratios: np.ndarray

    @classmethod
    def fit(cls, actual: np.ndarray, predicted: np.ndarray, X: Any, folds: np.ndarray) -> Self:
        """Learn from out-of-sample predictions for the prepared rows `X`.

        `folds` numbers the rows so that those which depend on each other are equal. Where `X` is
        None or sparse, the size follows from the prediction alone.
        """
        errors = np.abs(actual - predicted)
        knots, sizes = _size_curve(predicted, errors)
        ratios = errors / _on_curve(predicted, knots, sizes)
        centre = spread = np.zeros(0)
        coefficients = np.zeros(1)
        usable = isinstance(X, np.ndarray) and X.shape[1] <= _MOST_COLUMNS
        if usable and len(X) >= _FEWEST_ROWS_FOR_COLUMNS:
            scaling = X.mean(axis=0), np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), 1.0)
            found = _ridge(_terms(X, *scaling), np.log(ratios + _LOG_CUSHION), folds)
            if found is not None:
                centre, spread = scaling
                coefficients, out_of_fold = found
                ratios = ratios / np.exp(out_of_fold)
        count = min(len(ratios), _MOST_RATIOS)
        kept = np.quantile(ratios, np.arange(1, count + 1) / (count + 1), method="weibull")
        return cls(knots, sizes, centre, spread, coefficients, kept)

    def half_width(self, predicted: np.ndarray, X: Any, level: float) -> np.ndarray:
        """Return the distance from each prediction within which the target lies at this `level`."""
        highest = len(self.ratios) / (len(self.ratios) + 1)
        if not 0 < level <= highest:
            raise InputError(
                f"An interval's level must lie above 0 and, for the rows that this model was "
                f"tested on, at most at {np.floor(1e4 * highest) / 1e4:g}; not at {level:g}."
            )
        size = _on_curve(predicted, self.knots, self.sizes)
        if len(self.centre):
            terms = _terms(X, self.centre, self.spread)
            size = size * np.exp(terms @ self.coefficients[:-1] + self.coefficients[-1])
        return size * np.quantile(self.ratios, level, method="weibull")


def _size_curve(predicted: np.ndarray, errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean prediction, and the typical error, in bands of about equally many rows."""
    n_bands = int(np.clip(len(errors) // _ROWS_PER_KNOT, 1, _MOST_KNOTS))
    edges = np.quantile(predicted, np.arange(1, n_bands) / n_bands)
    band = np.searchsorted(edges, predicted)
    members = [band == number for number in np.unique(band)]
    knots = np.array([predicted[rows].mean() for rows in members])
    sizes = np.array([_winsorised_mean(errors[rows]) for rows in members])
    return knots, np.maximum(sizes, _LEAST_SIZE * (sizes.mean() or errors.mean()) or 1.0)


def _winsorised_mean(errors: np.ndarray) -> float:
    """One mistyped answer must not set the width for all the rows around it."""
    return float(np.minimum(errors, np.quantile(errors, _BULK, method="lower")).mean())


def _on_curve(predicted: np.ndarray, knots: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Interpolate. Errors that grow with the prediction go on growing past the last knot."""
    size = np.interp(predicted, knots, sizes)
    middle = (len(knots) - 1) // 2
    if knots[-1] > knots[middle] and sizes[-1] > sizes[middle]:
        growth = (sizes[-1] - sizes[middle]) / (knots[-1] - knots[middle])
        size += growth * np.maximum(predicted - knots[-1], 0)
    return size


def _terms(X: np.ndarray, centre: np.ndarray, spread: np.ndarray) -> np.ndarray:
    standardised = np.clip((X - centre) / spread, -_REACH, _REACH)
    return np.hstack([standardised, np.abs(standardised)])


def _ridge(
    terms: np.ndarray, target: np.ndarray, folds: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """Return coefficients and out-of-fold predictions, or None if `terms` do not help."""
    means = terms.mean(axis=0)
    terms = terms - means
    target = target - target.mean()
    gram, moments = terms.T @ terms, terms.T @ target
    ridges = [penalty * len(target) * np.eye(len(gram)) for penalty in _PENALTIES]
    out_of_fold = np.zeros((len(ridges), len(target)))
    for fold in np.unique(folds):
        held = folds == fold
        rest_gram = gram - terms[held].T @ terms[held]
        rest_moments = moments - terms[held].T @ target[held]
        for predictions, ridge in zip(out_of_fold, ridges, strict=True):
            predictions[held] = terms[held] @ np.linalg.solve(rest_gram + ridge, rest_moments)
    losses = ((out_of_fold - target) ** 2).mean(axis=1)
    best = int(losses.argmin())
    if not losses[best] < (1 - _LEAST_GAIN) * target.var():
        return None
    slopes = np.linalg.solve(gram + ridges[best], moments)
    return np.append(slopes, -means @ slopes), out_of_fold[best]
