"""A head turns an estimator's raw output into answers. There is one for each kind of target.

    raw output --link--> scores --predictions--> values, or probabilities and classes

Scores are values in the target's units, log-odds, or one logit a class. `learn` improves a head
from scores of rows that the estimator never saw, in the same way whatever the estimator is.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from scipy.special import expit, logit, softmax

from gramian.model.target import Target
from gramian.stats.calibration import fit_sigmoid, fit_softmax
from gramian.stats.conformal import ErrorModel
from gramian.stats.thresholds import ThresholdRule

Task = Literal["regression", "two_classes", "many_classes"]

# Where one class has more than this share, a model that counts rows equally may ignore the others.
DOMINANT_SHARE = 0.75
# An end of the target's range is its limit if this share of the rows, and at least 3, lie on it.
_PILED_SHARE = 0.02
# Where the folds show no signal the probabilities are all but equal, and yet keep the rows' order.
_LEAST_SLOPE = 1e-6


class Predictions(NamedTuple):
    """What a model says of some rows."""

    scores: np.ndarray
    outputs: np.ndarray  # values, or one probability a class
    predicted: np.ndarray  # values, or positions in the target's labels

    def take(self, rows: np.ndarray | slice) -> "Predictions":
        """Return the predictions for the given rows."""
        return Predictions(*(part[rows] for part in self))

    @staticmethod
    def joined(parts: "list[Predictions]") -> "Predictions":
        """Return the predictions of all `parts`, one after another."""
        return Predictions(*map(np.concatenate, zip(*parts, strict=True)))


class Evidence(NamedTuple):
    """What a head learns from."""

    scores: np.ndarray  # out of sample
    actual: np.ndarray  # the target of the same rows
    known: np.ndarray  # the target of all training rows, of which those may be a lopsided sample

    def class_factors(self) -> np.ndarray:
        """Return weights for the scored rows that give each class its share of the known ones."""
        wanted = np.bincount(self.known, minlength=self.actual.max() + 1) / len(self.known)
        return wanted[self.actual] * len(self.actual) / np.bincount(self.actual)[self.actual]


class Head(ABC):
    """The last step of a `Model`."""

    task: ClassVar[Task]

    @abstractmethod
    def raw_output(self, estimator: Any, prepared: Any) -> np.ndarray:
        """Ask the estimator about prepared rows."""

    @abstractmethod
    def link(self, raw: np.ndarray) -> np.ndarray:
        """Turn the estimator's raw output into scores."""

    @abstractmethod
    def predictions(self, scores: np.ndarray) -> Predictions:
        """Turn scores into answers."""

    @abstractmethod
    def learn(self, evidence: Evidence, rule: ThresholdRule, *, calibrate: bool = True) -> Self:
        """Return a head fitted to this one's scores. Without `calibrate` they stay as they are."""

    def decision_function(self, estimator: Any, prepared: Any) -> np.ndarray:
        """Return scores by scikit-learn's convention for classifiers."""
        return estimator.decision_function(prepared)

    def decision_rule(self, target: Target) -> str:
        """Say how predictions follow from probabilities, unless the likeliest class wins."""
        return ""


@dataclass(frozen=True, eq=False)
class RegressionHead(Head):
    """Predicts `target_mean + target_scale * estimator.predict(X)`, kept within `low` and `high`.

    `error_model` gives prediction intervals, and is None for a model that was never tested.
    """

    task: ClassVar[Task] = "regression"
    target_mean: float = 0.0
    target_scale: float = 1.0
    low: float = -np.inf
    high: float = np.inf
    error_model: ErrorModel | None = None

    def raw_output(self, estimator: Any, prepared: Any) -> np.ndarray:
        return estimator.predict(prepared)

    def link(self, raw: np.ndarray) -> np.ndarray:
        return self.target_mean + self.target_scale * raw

    def predictions(self, scores: np.ndarray) -> Predictions:
        values = np.clip(scores, self.low, self.high)
        return Predictions(scores, values, values)

    def learn(self, evidence: Evidence, rule: ThresholdRule, *, calibrate: bool = True) -> Self:
        if not calibrate:
            return self
        low, high = natural_limits(evidence.known)
        return replace(self, low=low, high=high)


@dataclass(frozen=True, eq=False)
class TwoClassHead(Head):
    """Calls a row positive when its probability is at least `threshold`.

    `calibration` is the slope and offset that turn `estimator.decision_function` into log-odds.
    """

    task: ClassVar[Task] = "two_classes"
    calibration: tuple[float, float] = (1.0, 0.0)
    threshold: float = 0.5

    def raw_output(self, estimator: Any, prepared: Any) -> np.ndarray:
        return estimator.decision_function(prepared)

    def link(self, raw: np.ndarray) -> np.ndarray:
        slope, offset = self.calibration
        return slope * raw + offset

    def predictions(self, scores: np.ndarray) -> Predictions:
        probabilities = expit(np.column_stack([-scores, scores]))
        called = probabilities[:, 1] >= self.threshold
        return Predictions(scores, probabilities, called.astype(np.intp))

    def learn(self, evidence: Evidence, rule: ThresholdRule, *, calibrate: bool = True) -> Self:
        scores = np.ascontiguousarray(evidence.scores, np.float64)
        slope, offset = 1.0, 0.0
        if calibrate:
            slope, offset = fit_sigmoid(scores, 2.0 * evidence.actual - 1, evidence.class_factors())
            slope = max(slope, _LEAST_SLOPE)
        probabilities = expit(slope * scores + offset)
        threshold = rule.choose(probabilities, evidence.actual == 1, float(evidence.known.mean()))
        own_slope, own_offset = self.calibration
        calibration = slope * own_slope, slope * own_offset + offset
        return replace(self, calibration=calibration, threshold=threshold)

    def decision_function(self, estimator: Any, prepared: Any) -> np.ndarray:
        return self.link(self.raw_output(estimator, prepared)) - logit(self.threshold)

    def decision_rule(self, target: Target) -> str:
        return (
            f"A row is called positive ({target.in_words(1)}) when its probability is at "
            f"least {self.threshold:.4g}."
        )


@dataclass(frozen=True, eq=False)
class ManyClassHead(Head):
    """Gives the probabilities `softmax(power * raw + offsets)`.

    The raw output is the logarithm of the estimator's `predict_proba` or, if it has none, its
    `decision_function`. Where one class dominates, `class_weights` are inverse to the classes'
    shares, and the class whose probability times its weight is largest is predicted.
    """

    task: ClassVar[Task] = "many_classes"
    offsets: tuple[float, ...]
    power: float = 1.0
    class_weights: tuple[float, ...] = ()

    @property
    def calibration(self) -> tuple[float, ...]:
        """The power, unless it leaves the estimator's probabilities as they are."""
        return () if self.power == 1 else (self.power,)

    def raw_output(self, estimator: Any, prepared: Any) -> np.ndarray:
        # A class that the training rows lacked keeps its column, at probability 0.
        raw = np.full((prepared.shape[0], len(self.offsets)), -np.inf)
        if hasattr(estimator, "predict_proba"):
            least = np.finfo(float).tiny
            found = np.log(np.maximum(estimator.predict_proba(prepared), least))
        else:
            found = estimator.decision_function(prepared)
        raw[:, estimator.classes_] = found if found.ndim == 2 else np.outer(found, [-0.5, 0.5])
        return raw

    def link(self, raw: np.ndarray) -> np.ndarray:
        return self.power * raw + self.offsets

    def predictions(self, scores: np.ndarray) -> Predictions:
        probabilities = softmax(scores, axis=1)
        predicted = (probabilities * (self.class_weights or 1)).argmax(axis=1)
        return Predictions(scores, probabilities, predicted)

    def learn(self, evidence: Evidence, rule: ThresholdRule, *, calibrate: bool = True) -> Self:
        weights = balancing_weights(evidence.known, len(self.offsets))
        if not calibrate:
            return replace(self, class_weights=weights)
        power, shifts = fit_softmax(evidence.scores, evidence.actual, evidence.class_factors())
        offsets = tuple((power * np.array(self.offsets) + shifts).tolist())
        return replace(self, offsets=offsets, power=power * self.power, class_weights=weights)

    def decision_rule(self, target: Target) -> str:
        if not self.class_weights:
            return ""
        return (
            "Each class's probability is set against how common it is, so a rare class can be "
            "predicted without being the likeliest."
        )


def plain_head(target: Target) -> Head:
    """Return the head for `target` that takes the estimator's raw output as its scores."""
    n_classes = len(target.labels)
    if n_classes > 2:
        return ManyClassHead((0.0,) * n_classes)
    return TwoClassHead() if n_classes else RegressionHead()


def balancing_weights(codes: np.ndarray, n_classes: int) -> tuple[float, ...]:
    """Return weights that make each class count the same, or none if no class dominates."""
    counts = np.bincount(codes, minlength=n_classes)
    if counts.max() <= DOMINANT_SHARE * len(codes):
        return ()
    return tuple((len(codes) / n_classes / np.maximum(counts, 1)).tolist())


def natural_limits(values: np.ndarray) -> tuple[float, float]:
    """Return the limits that a target with these values cannot pass; infinite where none shows.

    They are an end on which rows pile up, zero for a target of one sign, and 1 or 100 for a share
    that comes near it. The largest value seen is none by itself, since a trend may pass it.
    """
    least, most = float(values.min()), float(values.max())
    low = 0.0 if least >= 0 else -np.inf
    high = 0.0 if most <= 0 else np.inf
    for whole in 1.0, 100.0:
        if least >= 0 and 0.9 * whole <= most <= whole:
            high = whole
    pile = max(3, _PILED_SHARE * len(values))
    return (
        least if np.count_nonzero(values == least) >= pile else low,
        most if np.count_nonzero(values == most) >= pile else high,
    )
