"""Class probabilities from decision values.

Each pair of classes gets Platt's sigmoid, fitted to out-of-fold values by the method of Lin, Lin
and Weng (2007). Pairs are coupled by the second method of Wu, Lin and Weng (2004).
"""

import math
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.utils import check_random_state

from gramian.data.duplicates import copies_are_natural, deal, row_ids
from gramian.runtime.jit import jit
from gramian.svm.formulations import Batch
from gramian.svm.pairs import pairs
from gramian.svm.samples import Samples

FOLDS = 5
_SUREST = 1e-7
_LEAD = 1e-6


def calibration_folds(samples: Samples, weight: np.ndarray, seed: Any) -> np.ndarray | None:
    """Each sample's fold, or None where new rows repeat the training rows and need no folds."""
    members = np.flatnonzero(weight)
    ids = np.arange(len(members))
    if samples.merged:
        X = samples.X[members]
        ids = row_ids(X)
        # Equal rows with unequal labels show that the weights count rows, and are not just large.
        if ids.max() + 1 < len(ids) and copies_are_natural(X, ids, weight[members]):
            return None
    folds = np.zeros(len(weight), np.int64)
    random = check_random_state(0 if seed is None else seed)
    folds[members] = deal(ids, samples.target[members], FOLDS, random)
    return folds


def fit_sigmoids(batches: list[Batch], values: list[np.ndarray], weight: np.ndarray) -> np.ndarray:
    """Each machine's slope and offset, as two rows, from its value at each of its members."""
    sigmoids = [
        fit_sigmoid(outputs[begin:end], batch.target[begin:end], weight[batch.members[begin:end]])
        for batch, outputs in zip(batches, values, strict=True)
        for begin, end in pairwise(batch.edges)
    ]
    return np.array(sigmoids).T


@jit
def fit_sigmoid(values: np.ndarray, signs: np.ndarray, weight: np.ndarray) -> tuple[float, float]:
    """The slope, never negative, and offset of the log odds of +1 against the decision value."""
    positive = negative = 0.0
    for t in range(len(values)):
        positive += weight[t] * (signs[t] > 0)
        negative += weight[t] * (signs[t] < 0)
    # Platt's smoothing adds one row to each side; weights below 1 would be drowned by it.
    row = min(1.0, (positive + negative) / len(values))
    high, low = (positive + row) / (positive + 2 * row), row / (negative + 2 * row)
    prior = math.log((positive + row) / (negative + row))
    slope, offset, slope_step, offset_step, best = 0.0, prior, 0.0, 0.0, math.inf
    for _ in range(200):
        loss = by_slope = by_offset = cross = 0.0
        slope_bend = offset_bend = 1e-12 * (positive + negative)
        for t in range(len(values)):
            odds = (slope + slope_step) * values[t] + offset + offset_step
            wanted, decay = high if signs[t] > 0 else low, math.exp(-abs(odds))
            chance = (1 if odds > 0 else decay) / (1 + decay)
            error, bend = weight[t] * (wanted - chance), weight[t] * chance * (1 - chance)
            loss += weight[t] * (max(odds, 0) - wanted * odds + math.log1p(decay))
            by_slope, by_offset = by_slope + error * values[t], by_offset + error
            slope_bend, offset_bend = slope_bend + bend * values[t] ** 2, offset_bend + bend
            cross += bend * values[t]
        if loss <= best * (1 + 1e-14):
            slope, offset, best = slope + slope_step, offset + offset_step, loss
            determinant = slope_bend * offset_bend - cross * cross
            slope_step = (offset_bend * by_slope - cross * by_offset) / determinant
            offset_step = (slope_bend * by_offset - cross * by_slope) / determinant
            if not slope_step * by_slope + offset_step * by_offset > 1e-13 * best:
                break
        else:
            slope_step, offset_step = slope_step / 2, offset_step / 2
    return (slope, offset) if slope > 0 else (0.0, prior)


def probabilities(log_odds: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Couple each pair's log odds of its first class; the top of `scores` stays the top."""
    classes = scores.shape[1]
    wins = np.clip(expit(log_odds), _SUREST, 1 - _SUREST)
    if classes == 2:
        return _agreeing(np.hstack([wins, 1 - wins]), scores)
    step = max(1, 2**20 // classes**2)
    pieces = [_couple(wins[start : start + step], classes) for start in range(0, len(wins), step)]
    return _agreeing(np.vstack(pieces), scores)


def _couple(wins: np.ndarray, classes: int) -> np.ndarray:
    """Minimise the sum over pairs of `(r_ji p_i - r_ij p_j) ** 2`, with `sum(p) = 1`."""
    first, second = pairs(classes)
    beats = np.zeros((len(wins), classes, classes))
    beats[:, first, second], beats[:, second, first] = wins, 1 - wins
    # Adding 1 throughout adds a constant on the constraint, and makes the matrix invertible.
    system = 1 - beats * beats.transpose(0, 2, 1)
    own = np.arange(classes)
    system[:, own, own] += np.einsum("nji,nji->ni", beats, beats)
    unscaled = np.maximum(np.linalg.solve(system, np.ones(classes)), 1e-300)
    return unscaled / unscaled.sum(axis=1, keepdims=True)


def _agreeing(chances: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Where the predicted class is not the likeliest, make the least change after which it is.

    It is pooled with the classes above it. A slight lead then keeps the order of the scores.
    """
    winner = scores.argmax(axis=1)
    rows = np.flatnonzero(chances.argmax(axis=1) != winner)
    some, here = chances[rows], (np.arange(len(rows)), winner[rows])
    own = some[here][:, None]
    some[here] = 0
    rivals = -np.sort(-some, axis=1)
    pooled = ((own + np.cumsum(rivals, axis=1)) / np.arange(2, some.shape[1] + 2)).max(axis=1)
    pooled = np.maximum(pooled, own[:, 0])
    some = np.minimum(some, pooled[:, None])
    runner_up, top = np.sort(scores[rows], axis=1)[:, -2:].T
    some[here] = pooled * (1 + _LEAD * (2 - 1 / (1 + top - runner_up)))
    chances[rows] = some / some.sum(axis=1, keepdims=True)
    return chances
