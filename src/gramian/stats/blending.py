"""Weights for a sum of several models' scores, learned on rows that none of them has seen."""

from typing import Literal, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, softmax

# What scores mean: predicted values, the log-odds of the second class, or one logit a class.
Link = Literal["identity", "logit", "softmax"]

# The prior's deviation of a model's share from an equal one. Few rows then give nearly a plain
# average, which is hard to beat, and many rows overrule it.
_SHARE_PRIOR = 0.25


class Blending(NamedTuple):
    """The scores `sum(weights[m] * scores[m]) + intercept`.

    Attributes
    ----------
    weights : ndarray of shape (models,)
        At least 0.
    intercept : ndarray of shape (outputs,)
    shares : ndarray of shape (models,)
        The weights as they would be if each model were calibrated first; they sum to 1, or are 0.
    loss : float
        The negative log-likelihood of the rows, up to a constant. A difference of 1 is what one
        useless parameter gains by chance.
    """

    weights: np.ndarray
    intercept: np.ndarray
    shares: np.ndarray
    loss: float

    def scores(self, scores: np.ndarray) -> np.ndarray:
        """Blend scores of shape (models, rows, outputs)."""
        return np.tensordot(self.weights, scores, 1) + self.intercept

    def as_average(self, mean: np.ndarray) -> "Blending":
        """Return a weighted average of predicted values and of `mean`, the training rows' mean.

        Where held-out rows come from a later period, their scale and offset include the drift up
        to it. Models of all the rows have seen that drift, and would get it a second time.
        """
        weights = self.weights / max(1, self.weights.sum())
        return self._replace(weights=weights, intercept=(1 - weights.sum()) * mean)


def fit_blending(
    scores: np.ndarray, targets: np.ndarray, link: Link, weights: np.ndarray | None = None
) -> Blending:
    """Blend `scores` of shape (models, rows, outputs), so that the result is calibrated too.

    `targets` has shape (rows, outputs), and for classes holds their 0/1 indicators.
    """
    weights = np.ones(len(targets)) if weights is None else weights / weights.mean()
    if link != "identity":
        # As in Platt's method, one doubtful row keeps separable classes from infinite scores.
        doubt = 1 / (len(targets) + 1)
        targets = (1 - doubt) * targets + doubt / max(2, targets.shape[1])
    centres = np.average(scores, axis=1, weights=weights)
    centred = scores - centres[:, None]
    spreads = np.sqrt(np.mean(centred**2, axis=(1, 2)))
    scales = np.divide(1, spreads, np.zeros(len(scores)), where=spreads > 1e-12)
    if len(scores) > 1:
        alone = [
            _fit(s * one[None], targets, link, weights)[0][0]
            for s, one in zip(scales, centred, strict=True)
        ]
        scales *= alone
    shares, intercept, loss = _fit(scales[:, None, None] * centred, targets, link, weights)
    shares *= scales > 0
    found = shares * scales
    return Blending(found, intercept - found @ centres, shares / (shares.sum() or 1), loss)


def _fit(
    scores: np.ndarray, targets: np.ndarray, link: Link, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the weights, the intercept and the loss, for centred scores of like scale."""
    n_models, n_rows, n_outputs = scores.shape
    flat = scores.reshape(n_models, -1)

    def objective(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        shares, intercept = np.split(parameters, [n_models])
        loss, gradient = _loss(
            (shares @ flat).reshape(targets.shape) + intercept, targets, link, weights
        )
        uneven = (shares - shares.mean()) / _SHARE_PRIOR
        by_shares = flat @ gradient.ravel() + uneven / _SHARE_PRIOR
        return (loss + uneven @ uneven / 2) / n_rows, np.r_[
            by_shares, gradient.sum(axis=0)
        ] / n_rows

    start = np.r_[np.full(n_models, 1 / n_models), np.zeros(n_outputs)]
    bounds = [(0, None)] * n_models + [(None, None)] * n_outputs
    best = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-10).x
    shares, intercept = np.split(best, [n_models])
    loss, _ = _loss(np.tensordot(shares, scores, 1) + intercept, targets, link, weights)
    return shares, intercept, loss


def _loss(
    scores: np.ndarray, targets: np.ndarray, link: Link, weights: np.ndarray
) -> tuple[float, np.ndarray]:
    """The negative log-likelihood, and its gradient by the scores."""
    if link == "identity":  # of normal errors, whose variance is estimated too
        errors = scores - targets
        variance = float(weights @ errors[:, 0] ** 2) / len(errors) + 1e-12
        return len(errors) / 2 * np.log(variance), weights[:, None] * errors / variance
    if link == "logit":
        losses = np.logaddexp(0, scores) - targets * scores
        return float(weights @ losses[:, 0]), weights[:, None] * (expit(scores) - targets)
    losses = -(targets * log_softmax(scores, axis=1)).sum(axis=1)
    return float(weights @ losses), weights[:, None] * (softmax(scores, axis=1) - targets)


def link_for(n_classes: int) -> Link:
    """Return the link for so many classes; 0 stands for a number."""
    return "identity" if n_classes == 0 else "logit" if n_classes == 2 else "softmax"


def indicators(codes: np.ndarray, n_classes: int) -> np.ndarray:
    """Return the targets of class positions: a column for each class, or for the second of two."""
    return (codes[:, None] == np.arange(n_classes == 2, n_classes)).astype(np.float64)
