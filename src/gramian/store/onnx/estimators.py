"""Estimators in ONNX. Each gives the one output that a model's head asks of it."""

from functools import singledispatch
from typing import Any

import numpy as np

from gramian.descent import GDRegressor, LogisticRegression
from gramian.model.blend import LEAST_PROBABILITY, Blend
from gramian.ridge import LearnedKernelClassifier, LearnedKernelRegressor, NystromSVC, NystromSVR
from gramian.runtime.errors import InputError
from gramian.store.onnx import svm
from gramian.store.onnx.graph import Tensor
from gramian.store.onnx.kernels import expansion
from gramian.store.onnx.learned import learned_scores
from gramian.svm.base import BaseSVM


@singledispatch
def scores(estimator: Any, X: Tensor) -> Tensor:
    """Return a regressor's `predict`, or a classifier's `decision_function`, as columns."""
    raise InputError(f"{type(estimator).__name__} cannot be written as ONNX.")


@singledispatch
def probabilities(estimator: Any, X: Tensor) -> Tensor:
    """Return a classifier's `predict_proba`."""
    raise InputError(f"The probabilities of {type(estimator).__name__} cannot be written as ONNX.")


@scores.register
def _linear_scores(estimator: GDRegressor | LogisticRegression, X: Tensor) -> Tensor:
    return X @ estimator.coef_.reshape(-1, estimator.n_features_in_).T + estimator.intercept_


@probabilities.register
def _logit_probabilities(
    estimator: LogisticRegression | LearnedKernelClassifier, X: Tensor
) -> Tensor:
    return _by_class(estimator, scores(estimator, X)).op("Softmax", axis=1)


@scores.register
def _svm_scores(estimator: BaseSVM, X: Tensor) -> Tensor:
    values = svm.machine_values(estimator, X)
    return values if len(estimator.intercept_) == 1 else svm.class_scores(estimator, values)


@probabilities.register
def _svm_probabilities(estimator: BaseSVM, X: Tensor) -> Tensor:
    return svm.probabilities(estimator, svm.machine_values(estimator, X))


@scores.register
def _low_rank_scores(estimator: NystromSVC | NystromSVR, X: Tensor) -> Tensor:
    values = expansion(estimator.kernel_, X, estimator.landmarks_, estimator.dual_coef_.T)
    return values + estimator.intercept_


@probabilities.register
def _low_rank_probabilities(estimator: NystromSVC, X: Tensor) -> Tensor:
    values = scores(estimator, X)
    logits = estimator.proba_slope_ * values + estimator.proba_offsets_
    chances = _by_class(estimator, logits).op("Softmax", axis=1)
    if not estimator.proba_agrees_:
        return chances
    return svm.bent_to_agree(chances, _by_class(estimator, values), len(estimator.classes_))


@scores.register
def _learned_scores(
    estimator: LearnedKernelClassifier | LearnedKernelRegressor, X: Tensor
) -> Tensor:
    return learned_scores(estimator, X)


@scores.register
def _blend_scores(blend: Blend, X: Tensor) -> Tensor:
    def member_scores(member: Any) -> Tensor:
        if blend.n_classes <= 2:
            return scores(member, X)
        of_all_classes = probabilities(member, X) @ np.eye(blend.n_classes)[member.classes_]
        return (of_all_classes + LEAST_PROBABILITY).op("Log")

    pairs = zip(blend.weights, blend.members, strict=True)
    first, *rest = (weight * member_scores(member) for weight, member in pairs)
    return sum(rest, first) + blend.intercept


def _by_class(estimator: Any, scores: Tensor) -> Tensor:
    """Two classes have one score, that of the second. Give the first its 0."""
    return scores * [0, 1] if len(estimator.classes_) == 2 else scores
