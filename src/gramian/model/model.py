"""The model that `gramian fit` saves and `gramian.load` returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, logit

from gramian.model.preparation import Preparation
from gramian.model.target import Target
from gramian.stats.calibration import temper


@dataclass(frozen=True, eq=False)
class Model:
    """A fitted estimator with everything needed to apply it to a new table.

    The methods take a pandas or Polars frame, a `Table` or an array. Columns are matched by name.

    Attributes
    ----------
    preparation : Preparation
        Fills gaps, encodes categories and scales. Its `schema` names the columns.
    estimator : SVC, SVR or GDRegressor
        Fitted on prepared rows, and on class positions or the scaled target.
    target : Target
    calibration : tuple of float
        For two classes, the slope and offset that turn the estimator's score into log-odds.
        For more, either nothing or the power that tempers the estimator's probabilities.
    threshold : float or None
        For two classes, the probability from which a row is called positive.
    target_mean, target_scale : float
        For regression, the answer is `target_mean + target_scale * estimator.predict(X)`.
    group : str or None
        The column that named each row's group, if there was one.
    class_weights : tuple of float
        For more than two classes of which one dominates, what a row of each weighed in the fit.
        The predicted class is then the one whose probability times its weight is largest.
    """

    preparation: Preparation
    estimator: Any
    target: Target
    calibration: tuple[float, ...] = ()
    threshold: float | None = None
    target_mean: float = 0.0
    target_scale: float = 1.0
    group: str | None = None
    class_weights: tuple[float, ...] = ()

    @property
    def classes_(self) -> np.ndarray:
        """The classes in the order of `predict_proba`'s columns. Of two, the second is positive."""
        return self.target.classes

    def predict(self, data: Any) -> np.ndarray:
        """Predict each row's label, or its value in the target's units.

        Of two classes, a row is positive exactly when its probability is at least `threshold`.
        """
        return self.answer(self.preparation.schema.encode(data))[0]

    def predict_proba(self, data: Any) -> np.ndarray:
        """Return each row's probability of each of `classes_`."""
        self._require_classes()
        return self.outputs(self.preparation.schema.encode(data))

    def decision_function(self, data: Any) -> np.ndarray:
        """Return scores: one per row, negative for the negative class; or one per row and class."""
        self._require_classes()
        X = self.preparation.schema.encode(data)
        if self.threshold is None:
            return self.estimator.decision_function(self.preparation.transform(X))
        return self.log_odds(X) - logit(self.threshold)

    def answer(self, X: Any) -> tuple[np.ndarray, np.ndarray | None]:
        """Return predictions and, for classes, probabilities, for rows from `schema.encode`."""
        outputs = self.outputs(X)
        if not self.target.labels:
            return outputs, None
        return self.classes_[self.decide(outputs)], outputs

    def outputs(self, X: Any) -> np.ndarray:
        """Return class probabilities, or predicted values, for rows from `schema.encode`."""
        if self.threshold is not None:
            log_odds = self.log_odds(X)
            return expit(np.column_stack([-log_odds, log_odds]))
        prepared = self.preparation.transform(X)
        if self.target.labels:
            # A class that the training rows lacked keeps its column, at probability 0.
            chances = np.zeros((prepared.shape[0], len(self.target.labels)))
            chances[:, self.estimator.classes_] = self.estimator.predict_proba(prepared)
            return temper(chances, self.class_weights, *self.calibration)
        return self.target_mean + self.target_scale * self.estimator.predict(prepared)

    def log_odds(self, X: Any) -> np.ndarray:
        """Return the log-odds of the positive class, for rows from `schema.encode`."""
        slope, offset = self.calibration
        return slope * self.estimator.decision_function(self.preparation.transform(X)) + offset

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """Turn class probabilities into positions in `classes_`."""
        if self.threshold is None:
            return (probabilities * (self.class_weights or 1)).argmax(axis=1)
        return (probabilities[:, 1] >= self.threshold).astype(np.intp)

    @property
    def decision_rule(self) -> str:
        """A sentence that ties predictions to probabilities; empty if the likeliest class wins."""
        if self.class_weights:
            return (
                "Each class's probability is set against how common it is, so a rare class can be "
                "predicted without being the likeliest."
            )
        if self.threshold is None:
            return ""
        return (
            f"A row is called positive ({self.target.in_words(1)}) when its probability is at "
            f"least {self.threshold:.4g}."
        )

    def _require_classes(self) -> None:
        if not self.target.labels:
            raise AttributeError("A regression model has no classes to score; use predict.")
