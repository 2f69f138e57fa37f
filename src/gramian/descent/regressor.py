"""Linear regression by gradient descent, as a scikit-learn estimator."""

import math
import warnings
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy.linalg import LinAlgWarning
from sklearn.exceptions import ConvergenceWarning

from gramian.data.chunks import as_blocks
from gramian.descent.base import LinearRegressor, check_columns
from gramian.descent.least_squares import fitting
from gramian.descent.least_squares.fitting import EarlierFit, Regression
from gramian.descent.least_squares.statistics import SufficientStats
from gramian.descent.solvers.gradient_descent import Descent, DescentOptions
from gramian.runtime import progress
from gramian.runtime.checks import check_choice, check_number
from gramian.runtime.errors import InputError
from gramian.runtime.threads import thread_count

_CHOICES = {
    "method": ("batch", "minibatch", "stochastic"),
    "loss": ("squared_error", "huber"),
    "penalty": (None, "l2", "l1", "elasticnet"),
    **dict.fromkeys(["standardize", "fit_intercept", "warm_start"], (True, False)),
}
# For each numeric parameter: the words that it may be instead, and its limits.
_NUMBERS: dict[str, tuple[tuple[str | None, ...], dict[str, Any]]] = {
    "learning_rate": (("auto",), {"above": 0}),
    "max_iter": ((None,), {"kind": Integral, "at_least": 1}),
    "tol": (("auto", None), {"at_least": 0}),
    "batch_size": ((), {"kind": Integral, "at_least": 1}),
    "huber_delta": (("auto",), {"above": 0}),
    "alpha": ((), {"at_least": 0}),
    "l1_ratio": ((), {"at_least": 0, "at_most": 1}),
    "n_jobs": ((None,), {"kind": Integral}),
}
_LEAST_MARGIN = 1e3  # of the weakest direction over rounding error: three digits
_LEAST_NARROW_MARGIN = 10  # errors in the data itself average out over the rows


class GDRegressor(LinearRegressor):
    """Linear regression by batch, mini-batch or stochastic gradient descent.

    By default it chooses its own steps and reaches the least-squares answer. With a numeric
    `learning_rate` it is the textbook algorithm: from zero, `theta -= rate / m * X'(X theta - y)`.

    Parameters
    ----------
    method : {"batch", "minibatch", "stochastic"}, default="batch"
        Whether a step uses all rows, `batch_size` rows or one.
    learning_rate : "auto" or float, default="auto"
        A number is a constant rate; one that diverges raises `DivergenceError`.
    max_iter : int, optional
        The most steps (batch) or epochs. By default 1000, or 10,000 for automatic batch steps.
    tol : "auto", float or None, default="auto"
        Stop when no entry of the gradient exceeds this, with columns and target standardised.
        "auto" accepts 1e-6, and automatic steps go on toward rounding error. None takes all steps.
    standardize : bool, default=True
        Whether `theta_`, the penalty and a numeric rate refer to columns that are centred and
        divided by their population standard deviation.
    fit_intercept : bool, default=True
        If False the intercept is 0 and columns are not centred.
    batch_size : int, default=32
        Rows in a mini-batch.
    random_state : int, RandomState or None, default=None
        Seeds the order of the rows.
    loss : {"squared_error", "huber"}, default="squared_error"
    huber_delta : "auto" or float, default="auto"
        The residual, in the target's units, past which Huber's loss is linear. "auto" fits it as
        1.345 robust standard deviations of the residuals.
    penalty : {None, "l2", "l1", "elasticnet"}, default=None
        Adds `alpha * (l1_ratio * |theta|_1 + (1 - l1_ratio) * |theta|^2 / 2)`, sparing the
        intercept; "l2" and "l1" fix the ratio at 0 and 1.
    alpha : float, default=1e-4
    l1_ratio : float, default=0.15
    warm_start : bool, default=False
        Whether `fit` starts from the last fit's coefficients.
    n_jobs : int, optional
        Threads; all usable cores by default.
    verbose : int, default=0
        If positive, print progress to stderr.

    Attributes
    ----------
    coef_, intercept_ : ndarray of shape (n_features,), float
        In the user's units.
    theta_ : ndarray of shape (n_features + 1,)
        Intercept first, for standardised columns if `standardize`.
    loss_curve_ : ndarray of shape (n_iter_,)
        The cost after each step or epoch of the last call.
    n_iter_ : int
    converged_ : bool
    huber_delta_ : float or None
        The threshold that Huber's loss ended with.
    n_samples_seen_, weight_seen_ : int, float
    mean_, std_ : ndarray of shape (n_features + 1,)
        Of the columns and, last, the target.
    root_ : ndarray or None
        A square root of their correlation matrix, if the fit measured it.
    rounding_ : ndarray of shape (n_features,)
        The relative precision of each column that came as float32 or float16, and else 0.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only if X had names.

    Examples
    --------
    >>> from gramian import GDRegressor
    >>> model = GDRegressor().fit([[1], [2], [3]], [3, 5, 7])
    >>> model.coef_.round(6), round(model.intercept_, 6)
    (array([2.]), 1.0)
    """

    def __init__(
        self,
        method: str = "batch",
        learning_rate: float | str = "auto",
        max_iter: int | None = None,
        tol: float | str | None = "auto",
        standardize: bool = True,
        fit_intercept: bool = True,
        batch_size: int = 32,
        random_state: Any = None,
        *,
        loss: str = "squared_error",
        huber_delta: float | str = "auto",
        penalty: str | None = None,
        alpha: float = 1e-4,
        l1_ratio: float = 0.15,
        warm_start: bool = False,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.method = method
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.tol = tol
        self.standardize = standardize
        self.fit_intercept = fit_intercept
        self.batch_size = batch_size
        self.random_state = random_state
        self.loss = loss
        self.huber_delta = huber_delta
        self.penalty = penalty
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit to an array, sparse matrix, data frame, Dask collection or `Chunks`.

        A weight counts as that many copies of its row. A failed fit leaves the model as it was.
        """
        self._learn(X, y, sample_weight, incremental=False)
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from more rows.

        With a numeric rate this is one step or epoch on them. With automatic steps and squared
        loss the result is that of `fit` on all rows so far, provided that `root_` is kept; if
        not, or with Huber's loss, the earlier rows count as a pull toward their coefficients.
        """
        self._learn(X, y, sample_weight, incremental=True)
        return self

    def _learn(self, X: Any, y: Any, weights: Any, *, incremental: bool) -> None:
        problem, options = self._settings()
        resumes = hasattr(self, "coef_") and (incremental or self.warm_start)
        # Sufficient statistics are all that batch steps on squared loss need.
        blocks: Any = X if isinstance(X, SufficientStats) else as_blocks(X, y, weights, self.n_jobs)
        with self._unchanged_on_failure(), progress.printing(self.verbose):
            check_columns(self, X, reset=not resumes)
            learn = fitting.fit_more if incremental else fitting.fit
            run = learn(problem, options, blocks, self._earlier_fit() if resumes else None)
            if run is None:
                return
            self._keep(problem, run)
        if self.tol is not None and (options.scheduled or not incremental):
            _warn_if_unsure(run, options.scheduled)

    def _settings(self) -> tuple[Regression, DescentOptions]:
        """Check the parameters, and state them as a problem and options."""
        for name, choices in _CHOICES.items():
            check_choice(self, name, getattr(self, name), choices)
        for name, (words, limits) in _NUMBERS.items():
            value = getattr(self, name)
            if words and isinstance(value, str | None):
                check_choice(self, name, value, words)
            else:
                check_number(self, name, value, **limits)
        thread_count(self.n_jobs)
        problem = Regression(
            delta=_number_or_none(self.huber_delta) if self.loss == "huber" else math.inf,
            alpha=float(self.alpha) if self.penalty else 0.0,
            l1_ratio={"l1": 1.0, "elasticnet": float(self.l1_ratio)}.get(self.penalty or "", 0.0),
            standardize=bool(self.standardize),
            fit_intercept=bool(self.fit_intercept),
        )
        options = DescentOptions(
            method=self.method,
            rate=_number_or_none(self.learning_rate),
            max_iter=self.max_iter,
            tol=self.tol,
            batch_size=self.batch_size,
            random_state=self.random_state,
        )
        return problem, options

    def _stats(self) -> SufficientStats:
        return SufficientStats(
            self.n_samples_seen_,
            self.weight_seen_,
            self.mean_,
            self.std_,
            self.root_,
            rounding=getattr(self, "rounding_", 0.0),
        )

    def _earlier_fit(self) -> EarlierFit:
        return EarlierFit(
            self.intercept_, self.coef_, self._stats(), self.huber_delta_, self.converged_
        )

    def _keep(self, problem: Regression, run: Descent) -> None:
        stats = run.stats
        scaling = run.objective.scaling
        theta = run.state.theta
        with np.errstate(all="ignore"):
            intercept, coef = scaling.equation(theta)
            costs = np.array(run.costs) * scaling.target_unit * scaling.target_unit
        if not (math.isfinite(intercept) and np.isfinite(coef).all()):
            raise InputError("The coefficients are too large for float64. Rescale X or y.")
        if self.learning_rate == "auto":
            theta = problem.scaling(stats).point(intercept, coef)
        self.intercept_ = intercept
        self.coef_ = coef
        self.theta_ = theta
        self.loss_curve_ = costs
        self.n_iter_ = len(costs)
        self.converged_: bool = run.converged
        delta = float(run.objective.delta * scaling.target_unit)
        self.huber_delta_: float | None = None if problem.is_squared else delta
        self.n_samples_seen_: int = stats.rows
        self.weight_seen_: float = stats.weight
        self.mean_: np.ndarray = stats.mean
        self.std_: np.ndarray = stats.std
        self.root_: np.ndarray | None = stats.root
        self.rounding_ = stats.rounding + np.zeros(stats.n_features)


def _number_or_none(value: float | str) -> float | None:
    return None if value == "auto" else float(value)


def _warn_if_unsure(run: Descent, scheduled: bool) -> None:
    least_margin = _LEAST_NARROW_MARGIN if np.any(run.stats.rounding) else _LEAST_MARGIN
    if not run.converged:
        if run.exhausted:
            advice = "Allow more iterations" + ("." if scheduled else ", or use the rate 'auto'.")
        elif scheduled:
            advice = "Rounding error stops it: the columns may be nearly collinear."
        else:
            advice = (
                "At a constant rate it hovers around the minimum: use a smaller one, or 'auto'."
            )
        warnings.warn(
            f"Gradient descent has not converged after {len(run.costs)} iterations: the cost "
            f"still has a slope of {run.gradient_norm:.2g} in standardised units. {advice}",
            ConvergenceWarning,
            stacklevel=4,
        )
    elif "spectrum" in vars(run.objective) and run.objective.spectrum.margin < least_margin:
        warnings.warn(
            "The columns are too collinear for the coefficients to be accurate, though the "
            "predictions are. Drop or centre some columns, or add an L2 penalty.",
            LinAlgWarning,
            stacklevel=4,
        )
