"""What a search works on: the data, its splits, and how candidates are scored."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.utils import get_tags

from gramian.data.arrays import count, take
from gramian.search import pipelines
from gramian.search.metadata import Metadata, Params
from gramian.search.scoring import Scoring
from gramian.stats.splitters import Split


class Labels(NamedTuple):
    """A target with one class a row."""

    classes: np.ndarray
    codes: np.ndarray  # each row's position in `classes`


@dataclass(frozen=True)
class SearchJob:
    """Everything that a worker needs to score any candidate on any fold."""

    estimator: Any
    X: Any
    y: Any
    labels: Labels | None
    metadata: Metadata
    splits: list[Split]
    scoring: Scoring
    train_scores: bool
    error_score: Any
    config: dict[str, Any]  # scikit-learn's, which other processes do not inherit

    def configured(self, params: Params) -> Any:
        """A new, unfitted estimator for one candidate."""
        return clone(self.estimator).set_params(**clone(params, safe=False))

    def rows(self, model: Any, rows: np.ndarray, train: np.ndarray) -> Any:
        """Some rows of `X`. Those of a Gram matrix are compared with the training rows only."""
        if not get_tags(model).input_tags.pairwise:
            return take(self.X, rows)
        K = self.X if sp.issparse(self.X) else np.asarray(self.X)
        if K.ndim != 2 or K.shape[0] != K.shape[1]:
            raise ValueError(f"X should be a square kernel matrix, but has shape {K.shape}.")
        return K[np.ix_(rows, train)]

    def targets(self, rows: np.ndarray) -> Any:
        """Some rows of `y`, if there is one."""
        return None if self.y is None else take(self.y, rows)

    def fit_params(self, model: Any, rows: np.ndarray | None = None) -> Params:
        """The keyword arguments of `model.fit`, for some rows or for all."""
        params = self.metadata.fit
        if (weights := self.metadata.step_weights) is not None:
            params = dict.fromkeys(pipelines.weight_parameters(model), weights) | params
        return params if rows is None else self._for_rows(params, rows)

    def score_params(self, metric: str, rows: np.ndarray) -> Params:
        """The keyword arguments of one metric's scorer, for some rows."""
        return self._for_rows(self.metadata.score[metric], rows)

    def training_set(self, model: Any, rows: np.ndarray) -> tuple[Any, Any, Params]:
        """`X`, `y` and the keyword arguments with which to fit `model` on some rows."""
        return self.rows(model, rows, rows), self.targets(rows), self.fit_params(model, rows)

    def refit(self, params: Params) -> Any:
        """Fit a candidate on all rows."""
        model = self.configured(params)
        weights = self.metadata.step_weights
        if weights is None or weights.all():
            return fit(model, self.X, self.y, self.fit_params(model))
        # Rows of weight 0 must not reach a step that takes no weights. They do reach the final
        # step, so that `support_` numbers the caller's rows.
        kept = np.flatnonzero(weights)
        prefix, final = pipelines.final_step(model)
        if not pipelines.follows_paths(final):
            return fit(model, *self.training_set(model, kept))
        front, _ = pipelines.fit_earlier_steps(model, *self.training_set(model, kept))
        rows = kept if get_tags(final).input_tags.pairwise else np.arange(len(weights))
        final_weights = self.fit_params(model, rows)[f"{prefix}sample_weight"]
        X = front.predict(self.rows(model, rows, kept))
        final.fit(X, self.targets(rows), sample_weight=final_weights)
        return pipelines.with_final_step(front, final)

    def _for_rows(self, params: Params, rows: np.ndarray) -> Params:
        return {
            name: take(value, rows) if self._has_one_per_row(value) else value
            for name, value in params.items()
        }

    def _has_one_per_row(self, value: Any) -> bool:
        is_sequence = isinstance(value, list | tuple) or len(getattr(value, "shape", ())) > 0
        return is_sequence and count(value) == count(self.X)


def fit(model: Any, X: Any, y: Any, params: Params) -> Any:
    """Fit and return `model`. An unsupervised one need not take `y` at all."""
    unsupervised = y is None and not get_tags(model).target_tags.required
    model.fit(*([X] if unsupervised else [X, y]), **params)
    return model
