"""An SVM's fits along C, each started from the one before, on rows that many paths share."""

from typing import Any, NamedTuple

import numpy as np

from gramian.data.weights import checked_weights
from gramian.operators.factory import OperatorFactory
from gramian.svm.one_vs_one import class_scores
from gramian.svm.solutions import Solutions, TrainingData


class SharedRows(NamedTuple):
    """Training and held-out rows alike, and the kernel values among them."""

    data: TrainingData
    factory: OperatorFactory
    feature_names: np.ndarray | None


class SVMPath:
    """The `FoldPath` of an SVM. Rows that it does not train on stay in the data, with weight 0."""

    def __init__(
        self,
        svm: Any,
        shared: SharedRows,
        train: np.ndarray,
        sample_weight: np.ndarray | None,
        setup_threads: int,
    ) -> None:
        self._svm = svm._twin()
        self._shared = shared
        self._solve = train
        self._setup_threads = setup_threads
        self._threads = 1
        weights = np.bincount(train, sample_weight, len(shared.data.weights)).astype(np.float64)
        self._data = shared.data._replace(weights=weights)
        self._solutions: Solutions | None = None
        self._last_outputs: tuple[np.ndarray, np.ndarray] | None = None  # after their rows

    @property
    def _latest(self) -> Solutions:
        assert self._solutions is not None, "fit comes first"
        return self._solutions

    @property
    def classes(self) -> np.ndarray | None:
        labels = self._data.samples.classes
        return None if labels is None else labels[self._latest.setup.layout.classes]

    def fit(self, value: Any, threads: int) -> str | None:
        svm, earlier = self._svm, self._solutions
        setattr(svm, svm.path_parameter, value)
        svm._check_parameters()
        if earlier is None:
            checked_weights(self._data.weights, len(self._data.weights))
            setup = svm._set_up(self._data, self._shared.factory, self._setup_threads)
        else:
            setup = earlier.setup
        self._threads = threads
        # Any number of paths may run at once, so none gets a large working set.
        self._solutions = svm._solve_all(setup, threads, earlier, memory_share=0.0)
        # Once no coefficient is at its bound, a larger C changes nothing.
        if earlier is None or not self._solutions.equals(earlier):
            self._last_outputs = None
        return self._solutions.convergence_warning(svm._settings(threads))

    def outputs(self, rows: np.ndarray) -> np.ndarray:
        if self._last_outputs is not None and self._last_outputs[0] is rows:
            return self._last_outputs[1]
        solutions = self._latest
        samples, position = np.unique(self._data.samples.of_row[rows], return_inverse=True)
        by_machine = solutions.outputs(samples, self._svm._settings(self._threads))
        outputs = class_scores(by_machine, len(solutions.setup.layout.classes))[position]
        self._last_outputs = rows, outputs
        return outputs

    def estimator(self) -> Any:
        svm, train = self._svm._twin(), self._solve
        svm._publish(self._latest, self._threads)
        position = np.zeros(len(self._data.weights), svm.support_.dtype)
        position[train] = np.arange(len(train))
        svm.support_ = position[svm.support_]
        if isinstance(svm.kernel_, str):
            svm.shape_fit_ = len(train), len(train)
            svm._expansion = svm._new_expansion()
        else:
            svm.shape_fit_ = len(train), *svm.shape_fit_[1:]
            if self._shared.feature_names is not None:
                svm.feature_names_in_ = self._shared.feature_names
        if len(svm.shape_fit_) == 2:
            svm.n_features_in_ = svm.shape_fit_[1]
        return svm
