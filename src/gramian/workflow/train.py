"""Fit an SVM whose settings are chosen: once for the test, and again on all rows to be saved."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from gramian.model.model import Model
from gramian.model.preparation import Preparation
from gramian.stats.calibration import fit_power, fit_sigmoid
from gramian.workflow.results import Tuning
from gramian.workflow.rows import Rows
from gramian.workflow.settings import Settings
from gramian.workflow.threshold import choose_threshold
from gramian.workflow.tune import new_svm, scaled_target

# Folds are held out until this many rows of each of two classes have been scored, which fixes a
# sigmoid to about a percentage point, and this many fall short of a --sensitivity.
_ENOUGH_OF_A_CLASS = 500
_ENOUGH_MISSES = 100
_ANCHOR_ROWS = 2000

# A pipeline fitted without each fold in turn, and that fold's positions.
FoldModels = Iterator[tuple[Pipeline, np.ndarray]]


def train_svm(rows: Rows, tuning: Tuning, settings: Settings) -> tuple[Model, str]:
    """Return the model for `rows`, and the reason for its threshold if that needs one."""
    n_classes = len(rows.target.labels)
    svm = new_svm(rows, tuning.best_params)
    if n_classes > 2:
        svm.set_params(probability=True, random_state=settings.seed)
    weights: tuple[float, ...] = ()
    if tuning.balanced:
        weights = tuple((len(rows) / n_classes / np.maximum(rows.class_counts, 1)).tolist())
    fitted = _fit(rows, svm, weights)
    model = Model(fitted[0], fitted[1], rows.target)
    if not n_classes:
        _, mean, scale = scaled_target(rows)
        return replace(model, target_mean=mean, target_scale=scale), ""
    folds = _fold_models(rows, svm, weights, settings.seed)
    if n_classes > 2:
        power = () if rows.groups is None else (_power_for_new_groups(rows, folds, weights),)
        return replace(model, calibration=power, class_weights=weights), ""
    # With a small C the scores fall short of the margins, which then no longer pin the intercept:
    # it swings from fit to fit by more than the classes differ. Scores are then measured from
    # halfway between the classes' means.
    anchors = rows.sample(_ANCHOR_ROWS, settings.seed)
    means = _class_means(fitted, anchors)
    adrift = np.ptp(means) < 1
    scores, y = _held_out_scores(rows, folds, anchors if adrift else None, settings.sensitivity)
    slope, offset = fit_sigmoid(scores, 2.0 * y - 1, np.ones(len(y)))
    probabilities = expit(slope * scores + offset)
    threshold, reason = choose_threshold(probabilities, y == 1, settings.sensitivity)
    offset -= slope * float(means.mean()) if adrift else 0
    return replace(model, calibration=(slope, offset), threshold=threshold), reason


def _fit(rows: Rows, svm: Any, weights: tuple[float, ...]) -> Pipeline:
    """Prepare the rows and fit a copy of `svm`, weighing each row by its class if `weights`.

    The SVM's own probabilities are then those of equally common classes, which `temper` undoes.
    """
    pipeline = Pipeline([("prepare", Preparation(rows.schema)), ("svm", clone(svm))])
    of_row = np.array(weights)[rows.y] if weights else None
    return pipeline.fit(rows.X, scaled_target(rows)[0], svm__sample_weight=of_row)


def _class_means(fitted: Pipeline, known: Rows) -> np.ndarray:
    scores = fitted.decision_function(known.X)
    return np.array([scores[known.y == code].mean() for code in np.unique(known.y)])


def _fold_models(rows: Rows, svm: Any, weights: tuple[float, ...], seed: int) -> FoldModels:
    # These folds differ from the search's, whose luck chose the settings.
    folds = rows.folds(seed + 1)
    # C multiplies a sum over rows, so a fold's model needs a larger C to be regularised like the
    # model of all the rows. Without that its scores are on another scale, and a threshold on them
    # would not carry over.
    matched = clone(svm).set_params(C=svm.C * len(folds) / (len(folds) - 1))
    for known, new in folds:
        yield _fit(rows.take(known), matched, weights), new


def _held_out_scores(
    rows: Rows, folds: FoldModels, anchors: Rows | None, sensitivity: float | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return out-of-fold scores and their rows' classes. Given `anchors`, centre them on those."""
    positives = _ENOUGH_MISSES / (1 - (sensitivity or 0))
    scores, y = np.zeros(0), rows.y[:0]
    for fitted, new in folds:
        values = fitted.decision_function(rows.X[new])
        if anchors is not None:
            known = np.flatnonzero(~np.isin(anchors.numbers, rows.numbers[new]))
            values -= _class_means(fitted, anchors.take(known)).mean()
        scores, y = np.append(scores, values), np.append(y, rows.y[new])
        if np.bincount(y).min() >= _ENOUGH_OF_A_CLASS and y.sum() >= positives:
            break
    return scores, y


def _power_for_new_groups(rows: Rows, folds: FoldModels, weights: tuple[float, ...]) -> float:
    """Return the power that makes the SVM's probabilities hold for groups that it has not seen.

    It calibrates itself on folds that know nothing of groups, which makes it too sure.
    """
    probabilities = np.zeros((len(rows), len(rows.target.labels)))
    for fitted, new in folds:
        probabilities[np.ix_(new, fitted.classes_)] = fitted.predict_proba(rows.X[new])
    return fit_power(probabilities, rows.y, weights)
