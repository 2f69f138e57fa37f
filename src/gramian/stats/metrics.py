"""Scores of predictions against known answers, each written once.

A search scores hundreds of candidates, and scikit-learn's checks of its input take longer than
many of the fits, so nothing here checks its input. Classes are codes from 0, `weight` is an
optional weight for each row, and a score that the rows cannot give is NaN.
"""

import numpy as np

Weight = np.ndarray | None

_LEAST_PROBABILITY = 1e-15  # keeps the log loss of a sure mistake finite


def mean(values: np.ndarray, weight: Weight = None) -> float:
    """Return the weighted mean of `values`."""
    return float(values.mean() if weight is None else (values * weight).sum() / weight.sum())


def accuracy(actual: np.ndarray, predicted: np.ndarray, weight: Weight = None) -> float:
    """Return the share of rows whose class is predicted."""
    return mean(actual == predicted, weight)


def recalls(actual: np.ndarray, predicted: np.ndarray, weight: Weight = None) -> np.ndarray:
    """Return the share of each class's rows that is predicted, or NaN for a class with none."""
    right = actual == predicted
    totals = np.bincount(actual, weight)
    found = np.bincount(actual, right if weight is None else right * weight)
    return found / np.where(totals > 0, totals, np.nan)


def balanced_accuracy(actual: np.ndarray, predicted: np.ndarray, weight: Weight = None) -> float:
    """Return the mean recall of the classes that occur."""
    by_class = recalls(actual, predicted, weight)
    return float(by_class[~np.isnan(by_class)].mean())


def roc_auc(positive: np.ndarray, scores: np.ndarray, weight: Weight = None) -> float:
    """Return the chance that a positive row outscores a negative one; a tie counts half."""
    negatives, positives = _totals_by_rank(positive, scores, weight)
    pairs = positives.sum() * negatives.sum()
    wins = (positives * (np.cumsum(negatives) - negatives / 2)).sum()
    return float(wins / pairs) if pairs else np.nan


def average_precision(positive: np.ndarray, scores: np.ndarray, weight: Weight = None) -> float:
    """Return the mean, over positive rows, of the precision among rows that score as high."""
    negatives, positives = (side[::-1] for side in _totals_by_rank(positive, scores, weight))
    found = np.cumsum(positives)
    called = found + np.cumsum(negatives)
    steps = positives > 0
    return mean(found[steps] / called[steps], positives[steps]) if steps.any() else np.nan


def _totals_by_rank(positive: np.ndarray, scores: np.ndarray, weight: Weight) -> list[np.ndarray]:
    """Sum the weight of the negative rows, and of the positive, at each score from the lowest."""
    rank = np.sort(scores).searchsorted(scores)
    sides = ~positive, positive
    return [np.bincount(rank, side if weight is None else side * weight) for side in sides]


def log_loss(actual: np.ndarray, probabilities: np.ndarray, weight: Weight = None) -> float:
    """Return minus the mean log of the true class's probability; one column a class."""
    of_truth = probabilities[np.arange(len(actual)), actual]
    return -mean(np.log(np.maximum(of_truth, _LEAST_PROBABILITY)), weight)


def mean_squared_error(actual: np.ndarray, predicted: np.ndarray, weight: Weight = None) -> float:
    """Return the mean squared error. For 0/1 outcomes and probabilities, it is the Brier score."""
    return mean((predicted - actual) ** 2, weight)


def mean_absolute_error(actual: np.ndarray, predicted: np.ndarray, weight: Weight = None) -> float:
    """Return the mean size of the errors."""
    return mean(np.abs(predicted - actual), weight)


def r2(actual: np.ndarray, predicted: np.ndarray, weight: Weight = None) -> float:
    """Return the share of the target's variance that the predictions explain."""
    variance = mean((actual - mean(actual, weight)) ** 2, weight)
    return 1 - mean_squared_error(actual, predicted, weight) / variance if variance > 0 else np.nan


def net_benefit(positive: np.ndarray, probabilities: np.ndarray, threshold: float) -> float:
    """Return the cases found a row, less the false alarms, each priced at the threshold's odds."""
    called = probabilities >= threshold
    return mean(called & positive) - mean(called & ~positive) * threshold / (1 - threshold)
