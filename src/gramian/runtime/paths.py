"""The protocol through which a search shares work among an estimator's candidates.

A *path* is a series of fits on the same rows that differ in one parameter, such as C. Each fit can
start from the one before. The search calls

    data = estimator.share_data(X, y, memory_share)        once for many candidates and folds
    path = estimator.start_path(data, train, weights, 1)   for each fold and other parameters
    path.fit(value, threads); path.outputs(test)           for each value, in order
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np


class Axis(NamedTuple):
    """The values `centre * ratio ** k`, for whole k from `first` to `last`, of an automatic grid.

    The search adds values where the score still rises at either end.

    Parameters
    ----------
    centre : float
        A value that suits the scale of the data.
    ratio : float
        The factor from one value to the next.
    first, last : int
        The least and the greatest power of `ratio` to start with.

    Examples
    --------
    >>> from gramian.search import Axis
    >>> Axis(centre=1.0, ratio=10, first=-1, last=2).values
    [0.1, 1.0, 10.0, 100.0]
    """

    centre: float
    ratio: float
    first: int
    last: int

    @property
    def values(self) -> list[float]:
        """The values, rounded to two digits."""
        powers = range(self.first, self.last + 1)
        return [float(f"{self.centre * self.ratio**power:.2g}") for power in powers]


class FoldPath(Protocol):
    """One fold's fits along the path parameter. Only one thread uses a path at a time.

    Examples
    --------
    >>> import numpy as np
    >>> from gramian import SVR
    >>> svr, X = SVR(kernel="linear"), np.arange(5.0).reshape(5, 1)
    >>> path = svr.start_path(svr.share_data(X, 2 * X[:, 0], 1.0), np.arange(4), None, 1)
    >>> path.fit(10, threads=1)
    >>> path.estimator().C, path.outputs(np.array([4])).round(1).tolist()
    (10, [7.8])
    """

    @property
    def classes(self) -> np.ndarray | None:
        """The `classes_` of the latest fit, or None if the estimator is no classifier."""

    def fit(self, value: Any, threads: int) -> str | None:
        """Check `value` and fit with it. Return the text of a ConvergenceWarning, if one is due."""

    def outputs(self, rows: np.ndarray) -> np.ndarray:
        """The latest fit's outputs for the shared rows at these positions.

        A regressor gives `predict`. A classifier gives a score for each class, whose largest is
        the predicted one; for two classes, one score that is positive for the second.
        """

    def estimator(self) -> Any:
        """The latest fit as a fitted estimator, as if it had seen the training rows alone."""


class PathEstimator(ABC):
    """Base class of estimators whose candidates `SVMSearchCV` fits along warm-started paths.

    Each fit of a path must give what `fit(X[train], y[train], sample_weight)` gives, within the
    solver's tolerance. None of these methods may change the estimator, and several threads may
    call them at once.

    Attributes
    ----------
    path_parameter : str
        The parameter that varies along a path.
    path_ascends : bool
        Whether a path takes its values in rising order. It should start where fits are quickest.

    Examples
    --------
    >>> import numpy as np
    >>> from gramian import SVC
    >>> X, y = np.arange(6.0).reshape(6, 1), np.array([0, 0, 0, 1, 1, 1])
    >>> svm = SVC(kernel="linear")
    >>> path = svm.start_path(svm.share_data(X, y, 1.0), np.array([0, 1, 4, 5]), None, 1)
    >>> for C in 0.01, 100:
    ...     path.fit(C, threads=1)
    ...     print(path.outputs(np.array([2, 3])).round(2))
    [-0.04  0.04]
    [-0.33  0.33]
    """

    path_parameter: ClassVar[str] = "C"
    path_ascends: ClassVar[bool] = True

    @abstractmethod
    def share_data(self, X: Any, y: Any, memory_share: float) -> Any:
        """Check the rows, and return whatever paths on any part of them can share.

        `X` and `y` hold training and held-out rows alike, so nothing may be learned from them
        here. The result may keep `memory_share`, from 0 to 1, of the estimator's memory budget.
        """

    @abstractmethod
    def start_path(
        self, data: Any, train: np.ndarray, sample_weight: np.ndarray | None, threads: int
    ) -> FoldPath:
        """Begin a path, with this estimator's other parameters, on some rows of shared `data`.

        `train` holds their positions, in any order and perhaps repeated, and `sample_weight` one
        checked float64 weight for each. `data` may come from another estimator of this class
        that has the same `sharing_key`.
        """

    def sharing_key(self) -> Hashable:
        """Everything among the parameters that the result of `share_data` depends on."""
        return None

    def folds_in_memory(self, X: Any) -> float:
        """How many results of `share_data`, for rows like `X`, the memory budget holds in full.

        A pipeline's folds each have their own. If one fits but not all, they take turns.
        """
        return math.inf

    def search_axes(
        self, names: list[str] | None, X: Any, y: Any, sample_weight: np.ndarray | None
    ) -> dict[str, Axis]:
        """The automatic grid for the parameters `names`, or for the usual ones if that is None.

        `X` and `y` are a sample of the rows, as `fit` would get them.
        """
        for name in names or []:
            if name != self.path_parameter:
                raise ValueError(
                    f'Only {self.path_parameter} can be "auto"; give {name} a list of values.'
                )
        return {self.path_parameter: Axis(centre=1.0, ratio=10, first=-2, last=2)}
