"""Class probabilities from decision values.

Each pair of classes gets Platt's sigmoid, fitted to out-of-fold values by the method of Lin, Lin
and Weng (2007). Pairs are coupled by the second method of Wu, Lin and Weng (2004).
"""

from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.utils import check_random_state

from gramian.data.duplicates import copies_are_natural, deal, row_ids
from gramian.stats.calibration import fit_sigmoid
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
