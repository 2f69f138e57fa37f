"""The model that `gramian fit` saves and `gramian.load` returns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gramian.model.heads import Head, Predictions, RegressionHead
from gramian.model.profile import Profile
from gramian.model.region import Region
from gramian.model.schema import Feature, Schema
from gramian.model.target import Target
from gramian.preprocessing import Preprocessor
from gramian.runtime.errors import InputError
from gramian.tables.labels import listed


class Input(NamedTuple):
    """A column that a model takes.

    `kind` is "number", "category", "date" or "text". `levels` are a category's labels. `low` and
    `high` are the range of a number in the training rows, less any wild values; otherwise None.
    """

    name: str
    kind: str
    levels: tuple[str, ...] | None = None
    low: float | None = None
    high: float | None = None


class Preparation(NamedTuple):
    """A model's columns, and the functions that prepare and check their encoded rows."""

    schema: Schema
    transform: Callable[[Any], Any]
    outside: Callable[[Any], Any]


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A fitted estimator with everything needed to apply it to a new table.

    `gramian fit` and `gramian.fit` make one. Its methods take a pandas or Polars frame, a dict of
    columns, a dict for one row, a list of such dicts, a `Table` or an array. Columns are matched
    by name.

    Attributes
    ----------
    schema : Schema
        The columns that it takes, and how a table becomes their matrix.
    preprocessor : Preprocessor
        Fills that matrix's gaps, encodes its categories and scales its numbers.
    estimator : estimator
        Fitted on prepared rows, and on class positions or the scaled target.
    target : Target
        The predicted column, and its classes if it has any.
    head : RegressionHead, TwoClassHead or ManyClassHead
        Turns the estimator's output into values, or into probabilities and classes.
    group : str or None
        The column that named each row's group, if there was one.
    profile : Profile or None
        How the training rows were distributed. None in a model of format 1.
    region : Region or None
        Where the training rows lie, by which `gramian predict` flags rows far from all of them.

    Examples
    --------
    >>> import gramian
    >>> from sklearn.datasets import load_iris
    >>> flowers = load_iris(as_frame=True).frame
    >>> model = gramian.fit(flowers, target="target", C=1, gamma=0.2).model
    >>> model.predict(flowers.iloc[[0, 60, 120]]).tolist()
    [0, 1, 2]
    """

    schema: Schema
    preprocessor: Preprocessor
    estimator: Any
    target: Target
    head: Head
    group: str | None = None
    profile: Profile | None = None
    region: Region | None = None

    @property
    def classes_(self) -> np.ndarray:
        """The classes in the order of `predict_proba`'s columns. Of two, the second is positive."""
        return self.target.classes

    @property
    def inputs(self) -> list[Input]:
        """The columns that it takes, each with its name, its kind, and its levels or its range."""
        features = self.schema.features or map(Feature, self.schema.names)
        low, high = (ends.tolist() for ends in self.preprocessor.value_range())
        return [
            Input(feature.name, "number", None, low[at], high[at])
            if feature.kind == "number"
            else Input(feature.name, feature.kind, feature.levels)
            for at, feature in enumerate(features)
        ]

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The names of the columns that it takes."""
        return np.array(self.schema.names, object)

    def __repr__(self) -> str:
        columns = listed(self.schema.names)
        return f"<Model that predicts {self.target.name!r} from {columns}; see .inputs>"

    def predict(self, data: Any) -> np.ndarray:
        """Predict each row's label, or its value in the target's units.

        Of two classes, a row is positive exactly when its probability is at least `threshold`.
        """
        return self.answer(self.schema.encode(data))[0]

    def predict_proba(self, data: Any) -> np.ndarray:
        """Return each row's probability of each of `classes_`."""
        self._require_classes()
        return self.outputs(self.schema.encode(data))

    def decision_function(self, data: Any) -> np.ndarray:
        """Return scores: one per row, negative for the negative class; or one per row and class."""
        self._require_classes()
        prepared = self.preprocessor.transform(self.schema.encode(data))
        return self.head.decision_function(self.estimator, prepared)

    def predict_interval(self, data: Any, level: float = 0.9) -> tuple[np.ndarray, np.ndarray]:
        """Return the lower and upper ends between which a share `level` of new targets lies."""
        return self.interval(self.schema.encode(data), level)

    def scores(self, X: Any) -> np.ndarray:
        """Return values, log-odds or one logit a class, for rows from `schema.encode`."""
        return self.head.link(self.head.raw_output(self.estimator, self.preprocessor.transform(X)))

    def predictions(self, X: Any) -> Predictions:
        """Return scores, outputs and class positions or values, for rows from `schema.encode`."""
        return self.head.predictions(self.scores(X))

    def outputs(self, X: Any) -> np.ndarray:
        """Return class probabilities, or predicted values, for rows from `schema.encode`."""
        return self.predictions(X).outputs

    def answer(self, X: Any) -> tuple[np.ndarray, np.ndarray | None]:
        """Return predictions and, for classes, probabilities, for rows from `schema.encode`."""
        _, outputs, predicted = self.predictions(X)
        return (self.classes_[predicted], outputs) if self.target.labels else (predicted, None)

    def interval(self, X: Any, level: float) -> tuple[np.ndarray, np.ndarray]:
        """Return what `predict_interval` does, for rows from `schema.encode`."""
        head = self.head
        if not isinstance(head, RegressionHead):
            raise InputError(
                f"Intervals are for numbers, but {self.target.name!r} has classes, whose "
                "probabilities already say how sure the model is."
            )
        if head.error_model is None:
            raise InputError(
                "This model holds no record of its errors, so it cannot give intervals. It was "
                "saved by an earlier release, or had too few rows for a test. Fit it again."
            )
        prepared = self.preprocessor.transform(X)
        predicted = head.predictions(head.link(head.raw_output(self.estimator, prepared))).predicted
        reach = head.error_model.half_width(predicted, prepared, level)
        return np.maximum(predicted - reach, head.low), np.minimum(predicted + reach, head.high)

    @property
    def decision_rule(self) -> str:
        """A sentence that ties predictions to probabilities; empty if the likeliest class wins."""
        return self.head.decision_rule(self.target)

    @property
    def preparation(self) -> Preparation:
        """The schema and the preprocessor as one step."""
        return Preparation(self.schema, self.preprocessor.transform, self.preprocessor.outside)

    @property
    def threshold(self) -> float | None:
        """For two classes, the probability from which a row is called positive; otherwise None."""
        return getattr(self.head, "threshold", None)

    @property
    def calibration(self) -> tuple[float, ...]:
        """For two classes, the slope and offset that give log-odds; for more, any power."""
        return getattr(self.head, "calibration", ())

    @property
    def class_weights(self) -> tuple[float, ...]:
        """For many classes of which one dominates, the factor on each one's probability."""
        return getattr(self.head, "class_weights", ())

    @property
    def target_mean(self) -> float:
        """For regression, what is added to the estimator's scaled prediction."""
        return getattr(self.head, "target_mean", 0.0)

    @property
    def target_scale(self) -> float:
        """For regression, the factor on the estimator's prediction."""
        return getattr(self.head, "target_scale", 1.0)

    def _require_classes(self) -> None:
        if not self.target.labels:
            raise AttributeError("A regression model has no classes to score; use predict.")
