"""From a model's scores to probabilities, learned on scores of rows that the model never saw."""

import math

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

from gramian.runtime.jit import jit
from gramian.stats.intervals import UNKNOWN, Estimate, Sampling, around

_MOST_NEWTON_STEPS = 200
_LEAST_CURVATURE = 1e-10
# The prior on each class's offset: its odds are expected to change by less than a factor of e.
_OFFSET_VARIANCE = 0.25


@jit
def fit_sigmoid(scores: np.ndarray, signs: np.ndarray, weight: np.ndarray) -> tuple[float, float]:
    """Fit Platt's sigmoid: the log-odds of +1 are `slope * score + offset`, with `slope >= 0`.

    `signs` are -1 or +1, and all three arrays have one float a row. The method is Newton's with
    step halving, on Platt's smoothed targets, as in Lin, Lin and Weng (2007).
    """
    positive = negative = 0.0
    for t in range(len(scores)):
        positive += weight[t] * (signs[t] > 0)
        negative += weight[t] * (signs[t] < 0)
    # Platt's smoothing adds one row to each side; weights below 1 would be drowned by it.
    row = min(1.0, (positive + negative) / len(scores))
    positive_target = (positive + row) / (positive + 2 * row)
    negative_target = row / (negative + 2 * row)
    prior = math.log((positive + row) / (negative + row))
    slope = slope_step = offset_step = 0.0
    offset = prior
    best = math.inf
    for _ in range(_MOST_NEWTON_STEPS):
        loss = by_slope = by_offset = cross = 0.0
        slope_curvature = offset_curvature = 1e-12 * (positive + negative)
        for t in range(len(scores)):
            odds = (slope + slope_step) * scores[t] + offset + offset_step
            wanted = positive_target if signs[t] > 0 else negative_target
            decay = math.exp(-abs(odds))
            chance = (1 if odds > 0 else decay) / (1 + decay)
            error = weight[t] * (wanted - chance)
            curvature = weight[t] * chance * (1 - chance)
            loss += weight[t] * (max(odds, 0) - wanted * odds + math.log1p(decay))
            by_slope += error * scores[t]
            by_offset += error
            slope_curvature += curvature * scores[t] ** 2
            offset_curvature += curvature
            cross += curvature * scores[t]
        if loss <= best * (1 + 1e-14):
            slope += slope_step
            offset += offset_step
            best = loss
            determinant = slope_curvature * offset_curvature - cross * cross
            slope_step = (offset_curvature * by_slope - cross * by_offset) / determinant
            offset_step = (slope_curvature * by_offset - cross * by_slope) / determinant
            if not slope_step * by_slope + offset_step * by_offset > 1e-13 * best:
                break
        else:
            slope_step /= 2
            offset_step /= 2
    return (slope, offset) if slope > 0 else (0.0, prior)


def fit_softmax(
    scores: np.ndarray, actual: np.ndarray, weight: np.ndarray
) -> tuple[float, np.ndarray]:
    """Return the `power` and `offsets` with which `softmax(power * scores + offsets)` fits best.

    This is temperature scaling with a bias for each class. `scores` has one column a class, and is
    minus infinity where a class is impossible.
    """
    possible = np.isfinite(scores)
    usable = possible[np.arange(len(actual)), actual]
    if not usable.any():
        return 1.0, np.zeros(scores.shape[1])
    scores, actual, weight, possible = (part[usable] for part in (scores, actual, weight, possible))
    scores = np.where(possible, scores - scores.max(axis=1, keepdims=True), 0)
    unit = float(scores.std()) or 1.0
    # As in Platt's smoothing, one row's worth of doubt keeps the power finite.
    doubt = 1 / (len(actual) + 2)
    wanted = doubt * possible / possible.sum(axis=1, keepdims=True)
    wanted[np.arange(len(actual)), actual] += 1 - doubt

    def objective(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        offsets = parameters[1:]
        logits = np.where(possible, parameters[0] / unit * scores + offsets, -np.inf)
        logs = log_softmax(logits, axis=1)
        errors = weight[:, None] * (np.exp(logs) - wanted)
        loss = -weight @ (wanted * np.where(possible, logs, 0)).sum(axis=1)
        prior = offsets / _OFFSET_VARIANCE
        gradient = np.append((errors * scores).sum() / unit, errors.sum(axis=0) + prior)
        return loss + offsets @ prior / 2, gradient

    start = np.append(1.0, np.zeros(scores.shape[1]))
    bounds = [(1e-6, None)] + [(None, None)] * scores.shape[1]
    found = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return float(found[0] / unit), found[1:]


def calibration_line(
    positive: np.ndarray, log_odds: np.ndarray, sampling: Sampling
) -> tuple[Estimate, Estimate]:
    """Return the calibration slope and intercept, which are 1 and 0 for true probabilities.

    The slope is that of a logistic regression of the outcome on `log_odds`: below 1, the
    probabilities are too extreme. The intercept is fitted with the slope held at 1: below 0, they
    are too high on the whole. Standard errors are sandwich estimates.
    """
    ones = np.ones((len(positive), 1))
    slope = _last_coefficient(positive, np.column_stack([ones, log_odds]), 0.0, sampling)
    return slope, _last_coefficient(positive, ones, log_odds, sampling)


def _last_coefficient(
    positive: np.ndarray, design: np.ndarray, offset: np.ndarray | float, sampling: Sampling
) -> Estimate:
    """Fit a logistic regression by damped Newton steps; unknown where no finite optimum exists."""
    coefficients = np.zeros(design.shape[1])
    for _ in range(_MOST_NEWTON_STEPS):
        chance = expit(design @ coefficients + offset)
        hessian = (design.T * (chance * (1 - chance))) @ design / len(design)
        if not np.linalg.eigvalsh(hessian)[0] > _LEAST_CURVATURE:
            break
        influence = np.linalg.solve(hessian, design.T * (positive - chance))
        step = influence.mean(axis=1)
        if np.abs(step).max() < 1e-9:
            return around(float(coefficients[-1]), influence[-1], sampling)
        coefficients += step / max(1, np.abs(step).max())
    return UNKNOWN
