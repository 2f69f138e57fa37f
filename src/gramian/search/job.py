"""What a search works on, and each fold's rows made ready for the solver."""

import threading
from dataclasses import dataclass
from typing import Any, NamedTuple

import narwhals
import numpy as np
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from gramian.data.arrays import count, take
from gramian.operators.factory import WORTH_STORING, OperatorFactory, matrix_bytes
from gramian.search.scoring import Scoring
from gramian.svm.base import BaseSVM
from gramian.svm.trained import Data


@dataclass(frozen=True)
class Job:
    """Everything that a worker needs to score any candidate on any fold."""

    estimator: Any
    X: Any
    y: Any
    classes: np.ndarray | None
    sample_weight: np.ndarray | None
    fit_params: dict[str, Any]
    splits: list[tuple[np.ndarray, np.ndarray]]
    scoring: Scoring
    train_scores: bool
    error_score: Any

    def fit_arguments(self, model: Any, rows: np.ndarray | None = None) -> dict[str, Any]:
        """What to pass to `model.fit` for these rows. Weights reach every step that takes them."""
        arguments = {}
        if self.sample_weight is not None:
            arguments = dict.fromkeys(_weight_names(model), self.sample_weight)
        steps = step_prefixes(model)
        arguments |= {k: value for k, value in self.fit_params.items() if k.startswith(steps)}
        return {
            name: take(value, rows) if rows is not None and self._per_row(value) else value
            for name, value in arguments.items()
        }

    def fit_whole(self, model: Any) -> None:
        """Fit on all rows. Those of weight 0 reach only the SVM, which must number them."""
        weights = self.sample_weight
        if weights is None or weights.all() or not has_earlier_steps(model):
            model.fit(self.X, self.y, **self.fit_arguments(model))
            return
        kept, steps = np.flatnonzero(weights), model[:-1]
        steps.fit(self.rows(kept, kept), self.targets(kept), **self.fit_arguments(steps, kept))
        model.steps[:-1] = steps.steps
        rows = kept if final_svm(model)[1]._input_kind() == "matrix" else np.arange(len(weights))
        X = steps.transform(self.rows(rows, kept))
        model[-1].fit(X, self.targets(rows), sample_weight=weights[rows])

    def rows(self, rows: np.ndarray, train: np.ndarray) -> Any:
        """Some rows of `X`. Those of a Gram matrix are compared with the training rows only."""
        if get_tags(self.estimator).input_tags.pairwise:
            return np.asarray(self.X)[np.ix_(rows, train)]
        return take(self.X, rows)

    def targets(self, rows: np.ndarray) -> Any:
        return None if self.y is None else take(self.y, rows)

    def _per_row(self, value: Any) -> bool:
        return np.ndim(value) > 0 and count(value) == count(self.X)


def _weight_names(model: Any) -> list[str]:
    if isinstance(model, Pipeline):
        return [f"{name}__{inner}" for name, step in model.steps for inner in _weight_names(step)]
    takes_weights = hasattr(model, "fit") and has_fit_parameter(model, "sample_weight")
    return ["sample_weight"] if takes_weights else []


def final_svm(estimator: Any) -> tuple[str, Any]:
    """The prefix of the last step's parameters, and that step."""
    if not isinstance(estimator, Pipeline):
        return "", estimator
    return f"{estimator.steps[-1][0]}__", estimator.steps[-1][1]


def step_prefixes(model: Any) -> tuple[str, ...]:
    return tuple(f"{name}__" for name, _ in getattr(model, "steps", []))


def has_earlier_steps(model: Any) -> bool:
    return any(step not in (None, "passthrough") for _, step in getattr(model, "steps", [])[:-1])


def searchable(svm: Any) -> BaseSVM:
    """The search trains and scores without calling `fit` or `predict`, so they must be ours."""
    name = f"{type(svm).__module__}.{type(svm).__name__}"
    if not isinstance(svm, BaseSVM):
        raise TypeError(
            "SVMSearchCV searches a Gramian SVM, alone or as the last step of a Pipeline, but got "
            f"{name}."
        )
    for cls in type(svm).__mro__:
        if cls.__module__.startswith("gramian."):
            break
        if replaced := sorted({"fit", "predict", "decision_function", "score"} & set(vars(cls))):
            raise TypeError(f"{name} has its own {replaced[0]}, so search it with GridSearchCV.")
    return svm


class Fold(NamedTuple):
    """One split as the SVM sees it. Held-out rows are in `data`, with a weight of 0."""

    data: Data
    gram: OperatorFactory
    train: np.ndarray  # positions in `data.X`
    test: np.ndarray
    reader: BaseSVM  # holds the number and names of the features
    earlier_steps: list[tuple[str, Any]]  # fitted on the training rows


class Stage:
    """The folds for all candidates that share their earlier steps and kind of input.

    Without earlier steps the folds share their rows too, and so one Gram matrix.
    """

    def __init__(self, job: Job, model: Any, may_take_turns: bool = True) -> None:
        self.job, self.model = job, model
        prefix, self.svm = final_svm(model)
        weights = job.fit_arguments(model).get(prefix + "sample_weight")
        self._weights = np.ones(count(job.X)) if weights is None else np.asarray(weights, float)
        self._folds: dict[int, Fold] = {}
        self._locks = [threading.Lock() for _ in job.splits]
        self._whole = None
        if not has_earlier_steps(model):
            self._whole = self._read(job.X, job.y, self._weights, self.svm.cache_size)
        self.in_turns = may_take_turns and self._whole is None and self._crowded()
        self.shares_kernel = self.in_turns or self._whole is not None

    def _crowded(self) -> bool:
        """Whether the folds want a stored matrix each, and there is room for one but not all."""
        shape: Any = getattr(self.job.X, "shape", ())
        wanted = len(shape) != 2 or shape[1] >= WORTH_STORING or callable(self.svm.kernel)
        room = self.svm.cache_size * 2**20 / matrix_bytes(count(self.job.X))
        return wanted and 1 <= room < len(self.job.splits)

    def fold(self, index: int) -> Fold:
        with self._locks[index]:
            if index not in self._folds:
                if self.in_turns:
                    self._folds.clear()
                self._folds[index] = self._prepare(*self.job.splits[index])
            return self._folds[index]

    def _read(
        self, X: Any, y: Any, weights: Any, megabytes: float
    ) -> tuple[Any, Data, OperatorFactory]:
        reader = self.svm._twin()
        data = reader._read(X, y, weights, keep_all=True)
        return reader, data, reader._gram(data, megabytes, reused=True)

    def _prepare(self, train: np.ndarray, test: np.ndarray) -> Fold:
        job = self.job
        if self._whole is not None:
            reader, data, gram = self._whole
            weights = np.bincount(train, self._weights[train], len(self._weights))
            return Fold(data._replace(weights=weights), gram, train, test, reader, [])

        steps = clone(self.model[:-1])
        rows = np.concatenate([train, test])
        y, y_train = job.targets(rows), job.targets(train)
        fitted = steps.fit_transform(
            job.rows(train, train), y_train, **job.fit_arguments(steps, train)
        )
        X = _stacked(fitted, steps.transform(job.rows(test, train)), self.svm._input_kind())
        weights = np.concatenate([self._weights[train], np.zeros(len(test))])
        megabytes = self.svm.cache_size / (1 if self.in_turns else len(job.splits))
        reader, data, gram = self._read(X, y, weights, megabytes)
        if hasattr(fitted, "columns"):
            reader.feature_names_in_ = np.asarray(fitted.columns, dtype=object)
        positions = np.split(np.arange(len(rows)), [len(train)])
        return Fold(data, gram, positions[0], positions[1], reader, steps.steps)


def _stacked(train: Any, test: Any, kind: str) -> Any:
    if kind == "matrix":  # held-out rows are never compared with each other
        return np.block([[train, test.T], [test, np.diag(np.abs(test).max(axis=1) * len(test))]])
    if sp.issparse(train):
        return sp.vstack([train, test], format="csr")
    if kind == "items" and hasattr(train, "columns"):  # the user's kernel may ask for them by name
        return narwhals.concat([narwhals.from_native(part) for part in (train, test)]).to_native()
    return np.concatenate([train, test]) if hasattr(train, "shape") else [*train, *test]
