"""Novelty detection with a one-class SVM."""

from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from gramian.operators.base import Operator
from gramian.svm import formulations
from gramian.svm.base import BaseSVM
from gramian.svm.formulations import Batch, DualSolution
from gramian.svm.solutions import Solutions
from gramian.svm.solver.problem import Settings


class OneClassSVM(OutlierMixin, BaseSVM):
    """Finds a region that holds most of the training rows.

    Parameters
    ----------
    nu : float in (0, 1], default=0.5
        At most this share of the training rows fall outside. The other parameters are those of
        `SVC`.

    Attributes
    ----------
    offset_ : ndarray of shape (1,)
        `score_samples` less `decision_function`. The other attributes are those of `SVC`.
    """

    path_parameter = "nu"
    _zero_sum = False
    nu: float

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: int = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the model as `SVC.fit` does; `y` is ignored."""
        return super().fit(X, y, sample_weight)

    def decision_function(self, X: Any) -> np.ndarray:
        """Positive inside the region, negative outside."""
        return self._outputs(X)

    def score_samples(self, X: Any) -> np.ndarray:
        """The weighted sum of kernel values, which is larger for more usual rows."""
        return self.decision_function(X) + self.offset_

    def predict(self, X: Any) -> np.ndarray:
        """1 inside the region, -1 outside."""
        return np.where(self.decision_function(X) >= 0, 1, -1)

    def _read_target(self, y: Any, rows: int) -> tuple[np.ndarray, None]:
        return np.zeros(rows), None

    def _solve(
        self, operator: Operator, batch: Batch, settings: Settings, earlier: DualSolution | None
    ) -> DualSolution:
        return formulations.solve_one_class(operator, batch, settings, float(self.nu))

    def _publish(self, solutions: Solutions, threads: int) -> None:
        super()._publish(solutions, threads)
        self.offset_ = -self.intercept_
