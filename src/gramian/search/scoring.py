"""Scores of a fitted candidate.

A search scores hundreds of candidates, and scikit-learn's checks of its input take longer than
many of the fits. The usual metrics are therefore computed here, straight from decision values.
"""

import inspect
import warnings
from collections.abc import Callable
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.metrics import check_scoring

from gramian.stats import metrics
from gramian.svm.pairs import winners


class Outcome(NamedTuple):
    """Some rows' class codes or values, and what a candidate says of them."""

    target: np.ndarray
    weight: np.ndarray
    outputs: np.ndarray  # as `decision_function`, or `predict` for a regression
    classes: np.ndarray  # the codes that the candidate knows

    def predicted(self) -> np.ndarray:
        return self.classes[winners(self.outputs)]


def _roc_auc(outcome: Outcome) -> float:
    if len(outcome.classes) != 2:
        return np.nan
    negative, positive = (outcome.target == code for code in outcome.classes)
    if not (negative | positive).all():
        return np.nan
    return metrics.roc_auc(positive, outcome.outputs, outcome.weight)


def _squared_error(outcome: Outcome) -> float:
    return metrics.mean_squared_error(outcome.target, outcome.outputs, outcome.weight)


# NaN leaves an unusual case, such as a fold with one class, to scikit-learn's own rules.
Shortcut = Callable[[Outcome], float]
_FOR_CLASSES: dict[str | None, Shortcut] = {
    **dict.fromkeys(
        [None, "accuracy"], lambda o: metrics.accuracy(o.target, o.predicted(), o.weight)
    ),
    "balanced_accuracy": lambda o: metrics.balanced_accuracy(o.target, o.predicted(), o.weight),
    "roc_auc": _roc_auc,
}
_FOR_VALUES: dict[str | None, Shortcut] = {
    **dict.fromkeys([None, "r2"], lambda o: metrics.r2(o.target, o.outputs, o.weight)),
    "neg_mean_squared_error": lambda outcome: -_squared_error(outcome),
    "neg_root_mean_squared_error": lambda outcome: -(_squared_error(outcome) ** 0.5),
    "neg_mean_absolute_error": lambda o: (
        -metrics.mean_absolute_error(o.target, o.outputs, o.weight)
    ),
}


class Scoring:
    """The `scoring` parameter, as one scorer for each metric's name."""

    def __init__(self, estimator: Any, scoring: Any) -> None:
        self.several = isinstance(scoring, list | tuple | set | dict)
        check_scoring(estimator, scoring)
        if not self.several:
            scoring = {"score": scoring}
        elif not isinstance(scoring, dict):
            scoring = {name: name for name in scoring}
        self.given: dict[str, Any] = scoring
        self.scorers = {name: check_scoring(estimator, given) for name, given in scoring.items()}

    def shortcuts(self, svm: Any, outcome: Outcome) -> dict[str, float]:
        """The scores that need no fitted estimator."""
        known = _FOR_CLASSES if is_classifier(svm) else _FOR_VALUES if is_regressor(svm) else {}
        scores = {
            name: known[given](outcome)
            for name, given in self.given.items()
            if not callable(given) and given in known
        }
        return {name: score for name, score in scores.items() if not np.isnan(score)}

    def ask(self, name: str, fitted: Any, X: Any, y: Any, weights: Any) -> dict[str, float]:
        """One scorer's verdict. A lone function may return several scores in a dict."""
        scorer, extra = self.scorers[name], {}
        if weights is not None:
            accepted = inspect.signature(scorer).parameters.values()
            if any(p.name == "sample_weight" or p.kind == p.VAR_KEYWORD for p in accepted):
                extra["sample_weight"] = weights
            else:
                warnings.warn(f"The scorer {scorer!r} takes no sample_weight.", stacklevel=1)
        result = scorer(fitted, X, y, **extra)
        scores = result if isinstance(result, dict) and not self.several else {name: result}
        if not all(isinstance(score, Real) for score in scores.values()):
            raise ValueError(f"scoring must return a number, got {result!r} instead.")
        return {key: float(score) for key, score in scores.items()}
