"""The folds' rows, made ready once for all the candidates that can share them."""

import threading
from typing import Any, NamedTuple

import narwhals
import numpy as np
import scipy.sparse as sp
from sklearn.utils import get_tags

from gramian.data.arrays import count
from gramian.data.weights import checked_weights
from gramian.search import pipelines
from gramian.search.job import SearchJob
from gramian.stats.splitters import Split


class Fold(NamedTuple):
    """One split as the final step sees it."""

    data: Any  # from the final step's `share_data`
    train: np.ndarray  # positions in `data`
    test: np.ndarray
    sample_weight: np.ndarray | None  # one for each of `train`
    front: Any  # the model with its earlier steps fitted, and a recorder as its final step
    resampled: bool  # whether `train` may be other rows than the split's


class Stage:
    """The folds for all candidates that have the earlier steps and sharing key of `model`.

    Without earlier steps the folds share their rows too, and so one Gram matrix.

    Attributes
    ----------
    in_turns : bool
        Whether only one fold is kept at a time, so that it can have the whole memory budget.
    shares_across_threads : bool
        Whether all threads work on the same shared data, and wait while it is being made.
    """

    def __init__(self, job: SearchJob, model: Any, may_take_turns: bool = True) -> None:
        self.job = job
        self._model = model
        self._final = pipelines.final_step(model)[1]
        self._follows_paths = pipelines.follows_paths(self._final)
        self._transforms = pipelines.has_earlier_steps(model)
        self._folds: dict[int, Fold | None] = {}
        self._whole: Fold | None = None
        self.in_turns = (
            may_take_turns
            and self._follows_paths
            and self._transforms
            and 1 <= self._final.folds_in_memory(job.X) < len(job.splits)
        )
        self.shares_across_threads = self.in_turns or not self._transforms
        shared_lock = threading.Lock()
        self._locks = [threading.Lock() if self._transforms else shared_lock for _ in job.splits]

    def fold(self, index: int) -> Fold | None:
        """The fold, or None if its candidates must be fitted plainly. Any thread may ask."""
        if not self._follows_paths:
            return None
        prepare = self._transformed if self._transforms else self._part_of_whole
        with self._locks[index]:
            if index not in self._folds:
                if self.in_turns:
                    self._folds.clear()
                try:
                    self._folds[index] = prepare(self.job.splits[index])
                except Exception:
                    # The fault may lie in rows or arguments that a plain fit accepts, or never
                    # sees. If not, that fit fails too, and reports it.
                    self._folds[index] = None
            return self._folds[index]

    def _part_of_whole(self, split: Split) -> Fold:
        if self._whole is None:
            job, model = self.job, self._model
            front, seen = pipelines.fit_earlier_steps(model, job.X, job.y, job.fit_params(model))
            data = self._final.share_data(seen.X_, seen.y_, 1.0)
            self._whole = Fold(data, *split, _weights(seen), front, resampled=False)
        weights = self._whole.sample_weight
        return self._whole._replace(
            train=split.train,
            test=split.test,
            sample_weight=None if weights is None else weights[split.train],
        )

    def _transformed(self, split: Split) -> Fold:
        job, model = self.job, self._model
        X_train, y_train, params = job.training_set(model, split.train)
        front, seen = pipelines.fit_earlier_steps(model, X_train, y_train, params)
        X_test = front.predict(job.rows(model, split.test, split.train))
        pairwise = get_tags(self._final).input_tags.pairwise
        X = _joined_gram(seen.X_, X_test) if pairwise else _stacked(seen.X_, X_test)
        y = None if job.y is None else _stacked(np.asarray(seen.y_), job.targets(split.test))
        data = self._final.share_data(X, y, 1.0 if self.in_turns else 1 / len(job.splits))
        train, test = np.split(np.arange(count(X)), [count(seen.X_)])
        fold = Fold(data, train, test, _weights(seen), front, resampled=seen.y_ is not y_train)
        seen.X_ = seen.y_ = None  # `data` holds the rows from now on
        return fold


def _weights(seen: pipelines.Recorder) -> np.ndarray | None:
    if seen.sample_weight_ is None:
        return None
    return checked_weights(seen.sample_weight_, count(seen.X_))


def _stacked(train: Any, test: Any) -> Any:
    """The training rows and then the test rows, in the same kind of container."""
    if sp.issparse(train):
        return sp.vstack([train, test], format="csr")
    if hasattr(train, "columns"):
        return narwhals.concat([narwhals.from_native(part) for part in (train, test)]).to_native()
    return np.concatenate([train, test]) if hasattr(train, "shape") else [*train, *test]


def _joined_gram(train: Any, test: Any) -> np.ndarray:
    """One square matrix from K[train, train] and K[test, train].

    Test rows are never compared with each other, so a large diagonal stands in for that block.
    """
    train, test = np.asarray(train), np.asarray(test)
    return np.block([[train, test.T], [test, np.diag(np.abs(test).max(axis=1) * len(test))]])
