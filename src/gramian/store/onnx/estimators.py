"""Estimators in ONNX. Each gives the one output that a model's head asks of it."""

from functools import singledispatch
from typing import Any

from gramian.descent import GDRegressor, LogisticRegression
from gramian.runtime.errors import InputError
from gramian.store.onnx import svm
from gramian.store.onnx.graph import Tensor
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
def _logistic_probabilities(estimator: LogisticRegression, X: Tensor) -> Tensor:
    return _softmax(scores(estimator, X), len(estimator.classes_))


@scores.register
def _svm_scores(estimator: BaseSVM, X: Tensor) -> Tensor:
    values = svm.machine_values(estimator, X)
    return values if len(estimator.intercept_) == 1 else svm.class_scores(estimator, values)


@probabilities.register
def _svm_probabilities(estimator: BaseSVM, X: Tensor) -> Tensor:
    return svm.probabilities(estimator, svm.machine_values(estimator, X))


def _softmax(logits: Tensor, n_classes: int) -> Tensor:
    """Two classes have one logit, which is that of the second."""
    return (logits * [0, 1] if n_classes == 2 else logits).op("Softmax", axis=1)
