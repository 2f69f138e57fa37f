"""A model's head in ONNX: from the estimator's output to values, or probabilities and classes."""

from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np

from gramian.model.heads import Head, ManyClassHead, RegressionHead, TwoClassHead
from gramian.store.onnx import estimators
from gramian.store.onnx.graph import Tensor, side_by_side


class OutputNodes(NamedTuple):
    """Each row's value or the position of its class and, for classes, its probabilities."""

    predicted: Tensor
    probabilities: Tensor | None = None


@singledispatch
def answers(head: Head, estimator: Any, X: Tensor) -> OutputNodes:
    """Return the answers for prepared rows."""
    raise NotImplementedError(type(head).__name__)


@answers.register
def _regression(head: RegressionHead, estimator: Any, X: Tensor) -> OutputNodes:
    values = head.target_mean + head.target_scale * estimators.scores(estimator, X)
    return OutputNodes(values.at_least(head.low).at_most(head.high).reshape(-1))


@answers.register
def _two_classes(head: TwoClassHead, estimator: Any, X: Tensor) -> OutputNodes:
    slope, offset = head.calibration
    log_odds = slope * estimators.scores(estimator, X) + offset
    probabilities = 1 / (1 + side_by_side([log_odds, log_odds * -1]).op("Exp"))
    return OutputNodes((probabilities.take(1) >= head.threshold).as_int(), probabilities)


@answers.register
def _many_classes(head: ManyClassHead, estimator: Any, X: Tensor) -> OutputNodes:
    classes = estimator.classes_
    if hasattr(estimator, "predict_proba"):
        raw = estimators.probabilities(estimator, X).at_least(np.finfo(float).tiny).op("Log")
    else:
        raw = estimators.scores(estimator, X) * ([-0.5, 0.5] if len(classes) == 2 else 1)
    known = (head.power * raw + np.take(head.offsets, classes)).op("Softmax", axis=1)
    # A class that the training rows lacked keeps its column, at probability 0.
    probabilities = known @ np.eye(len(head.offsets))[classes]
    return OutputNodes(
        (probabilities * (head.class_weights or 1)).argmax(keep=False), probabilities
    )
