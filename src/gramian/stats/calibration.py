"""From a model's scores to probabilities, learned on scores of rows that the model never saw."""

import math

import numpy as np
from scipy.optimize import minimize_scalar

from gramian.runtime.jit import jit
from gramian.stats import metrics

_MOST_NEWTON_STEPS = 200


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


def temper(probabilities: np.ndarray, weights: tuple[float, ...], power: float = 1.0) -> np.ndarray:
    """Raise rows of probabilities to `power`, undo the classes' `weights` if any, and rescale."""
    raised = probabilities**power / (weights or 1)
    return raised / raised.sum(axis=1, keepdims=True)


def fit_power(probabilities: np.ndarray, actual: np.ndarray, weights: tuple[float, ...]) -> float:
    """Return the power, at most 1, with which `temper` gives the least log loss."""
    # A class that the model never saw has probability 0 at any power.
    possible = probabilities[np.arange(len(actual)), actual] > 0

    def loss(power: float) -> float:
        return metrics.log_loss(actual[possible], temper(probabilities[possible], weights, power))

    return float(minimize_scalar(loss, bounds=(0.01, 1)).x)
