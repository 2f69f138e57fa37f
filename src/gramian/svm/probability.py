"""Class probabilities from decision values.

Each pair of classes gets Platt's sigmoid, fitted to out-of-fold values by the method of Lin, Lin
and Weng (2007). Pairs are coupled by the second method of Wu, Lin and Weng (2004).
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.special import entr, expit
from sklearn.utils import check_random_state

from gramian.data.duplicates import copies_are_natural, deal, row_ids
from gramian.stats.calibration import fit_sigmoid
from gramian.svm.formulations import Batch
from gramian.svm.one_vs_one import pairs
from gramian.svm.samples import Samples

FOLDS = 5
SUREST = 1e-7  # a pair's probability stays this far from 0 and 1, as in LIBSVM
LEAD = 1e-6  # of the predicted class over those that it is levelled with
_VALUES_AT_ONCE = 2**20  # of the linear systems that couple the pairs
# Agreement with `predict` is given up if it would add this share to the log loss, which leaves a
# point for chance within 3% of LIBSVM's, and if the rows show that clearly: two nats is the 5%
# level of a likelihood-ratio test.
_MOST_EXCESS_SHARE = 0.02
_CLEAR_EXCESS = 2.0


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


class Sigmoids(NamedTuple):
    """Each machine's log odds of +1 as `slope * value + offset`, and what they promise.

    The losses are those that the sigmoids themselves expect, in nats over all held-out values.
    """

    slopes: np.ndarray
    offsets: np.ndarray
    log_loss: float
    excess_loss: float  # from answering 1/2 wherever a sigmoid contradicts its machine's sign

    def can_afford_agreement(self, classes: int) -> bool:
        """Whether `bend_to_agree` costs little. It does not where an SVM ignores a rare class."""
        clear = _CLEAR_EXCESS * (classes - 1)  # each row is a member of this many machines
        return self.excess_loss <= max(_MOST_EXCESS_SHARE * self.log_loss, clear)


def fit_sigmoids(batches: list[Batch], values: list[np.ndarray], weight: np.ndarray) -> Sigmoids:
    """Fit each machine's sigmoid to its value at each of its members."""
    slopes, offsets = [], []
    log_loss = excess_loss = 0.0
    for batch, outputs in zip(batches, values, strict=True):
        weights = weight[batch.members]
        slope, offset = np.transpose(
            [
                fit_sigmoid(outputs[begin:end], batch.target[begin:end], weights[begin:end])
                for begin, end in pairwise(batch.edges)
            ]
        )
        slopes.append(slope)
        offsets.append(offset)
        log_odds = batch.each(slope) * outputs + batch.each(offset)
        entropy = entr(expit(log_odds)) + entr(expit(-log_odds))
        contradicts = (log_odds > 0) != (outputs > 0)
        log_loss += float((weights * entropy).sum())
        excess_loss += float((weights * contradicts * (np.log(2) - entropy)).sum())
    row = min(1.0, float(weight[weight > 0].mean()))  # weights below 1 still stand for whole rows
    return Sigmoids(
        np.concatenate(slopes), np.concatenate(offsets), log_loss / row, excess_loss / row
    )


def couple(log_odds: np.ndarray, classes: int) -> np.ndarray:
    """Each class's probability, from each pair's log odds of its first class."""
    wins = np.clip(expit(log_odds), SUREST, 1 - SUREST)
    if classes == 2:
        return np.hstack([wins, 1 - wins])
    step = max(1, _VALUES_AT_ONCE // classes**2)
    starts = range(0, len(wins), step)
    return np.vstack([_couple(wins[start : start + step], classes) for start in starts])


def _couple(wins: np.ndarray, classes: int) -> np.ndarray:
    """Minimise the sum over pairs of `(r_ji p_i - r_ij p_j) ** 2`, with `sum(p) = 1`."""
    first, second = pairs(classes)
    beats = np.zeros((len(wins), classes, classes))
    beats[:, first, second] = wins
    beats[:, second, first] = 1 - wins
    # Adding 1 throughout adds a constant on the constraint, and makes the matrix invertible.
    system = 1 - beats * beats.transpose(0, 2, 1)
    own = np.arange(classes)
    system[:, own, own] += np.einsum("nji,nji->ni", beats, beats)
    unscaled = np.maximum(np.linalg.solve(system, np.ones(classes)), 1e-300)
    return unscaled / unscaled.sum(axis=1, keepdims=True)


def bend_to_agree(chances: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Where the predicted class is not the likeliest, make the least change after which it is.

    Its probability is averaged with those of the classes above it. It then gets a slight lead,
    which grows with its lead in `scores`, so that ranking rows by either gives the same order.
    """
    winner = scores.argmax(axis=1)
    rows = np.flatnonzero(chances.argmax(axis=1) != winner)
    some = chances[rows]
    here = np.arange(len(rows)), winner[rows]
    own = some[here][:, None]
    some[here] = 0
    rivals = -np.sort(-some, axis=1)
    pooled = ((own + np.cumsum(rivals, axis=1)) / np.arange(2, some.shape[1] + 2)).max(axis=1)
    pooled = np.maximum(pooled, own[:, 0])
    some = np.minimum(some, pooled[:, None])
    runner_up, top = np.sort(scores[rows], axis=1)[:, -2:].T
    some[here] = pooled * (1 + LEAD * (2 - 1 / (1 + top - runner_up)))
    chances[rows] = some / some.sum(axis=1, keepdims=True)
    return chances
