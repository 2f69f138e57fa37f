"""Support vector regression."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from gramian.operators.base import Operator
from gramian.svm import formulations, inputs
from gramian.svm.base import BaseSVM
from gramian.svm.formulations import Batch, DualSolution
from gramian.svm.solver.problem import Settings


class BaseRegressor(RegressorMixin, BaseSVM):
    C: float

    def predict(self, X: Any) -> np.ndarray:
        """The fitted function's value for each row."""
        return self._outputs(X)

    def _read_target(self, y: Any, rows: int) -> tuple[np.ndarray, None]:
        return inputs.checked_values(y), None


class SVR(BaseRegressor):
    """Epsilon-support vector regression.

    Parameters
    ----------
    epsilon : float, default=0.1
        Errors smaller than this, in the target's units, cost nothing.
    tol : float, default=1e-3
        The largest violation of the optimality conditions that may remain. For a target whose
        standard deviation is below 1 or above 1e6, it scales with that. The other parameters and
        the attributes are those of `SVC`.
    """

    epsilon: float

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: int = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _solve(
        self, operator: Operator, batch: Batch, settings: Settings, earlier: DualSolution | None
    ) -> DualSolution:
        return formulations.solve_epsilon_svr(
            operator, batch, settings, self.C, self.epsilon, earlier
        )


class NuSVR(BaseRegressor):
    """Nu-support vector regression.

    Parameters
    ----------
    nu : float in (0, 1], default=0.5
        Sets the width of the tube: at most this share of the rows lie outside it, and at least
        this share are support vectors. The other parameters and the attributes are those of `SVR`.
    """

    nu: float

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 200,
        verbose: int = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _solve(
        self, operator: Operator, batch: Batch, settings: Settings, earlier: DualSolution | None
    ) -> DualSolution:
        return formulations.solve_nu_svr(operator, batch, settings, self.C, self.nu, earlier)
