"""Linear regression by gradient descent, as a scikit-learn estimator."""

import math
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags, assert_all_finite
from sklearn.utils.validation import check_is_fitted

from gramian.data.block import as_matrix
from gramian.data.chunks import is_dask, needs_slicing, row_slices
from gramian.descent.inputs import check_columns, check_parameters, training_rows
from gramian.descent.learning import learn, learn_more, warn_if_unsure
from gramian.descent.least_squares.scaling import Scaling
from gramian.descent.solvers.gradient_descent import Descent
from gramian.runtime import progress
from gramian.runtime.errors import InputError


class GDRegressor(RegressorMixin, BaseEstimator):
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
        Stop when no slope of the cost exceeds this, with columns and target standardised. "auto"
        accepts 1e-6, and automatic steps go on toward rounding error. None takes all the steps.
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
    """

    n_features_in_: int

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

    def predict(self, X: Any) -> Any:
        """Predict one number per row. Dask input gives a lazy Dask array."""
        check_is_fitted(self)
        predict = partial(_predict, self.intercept_, self.coef_)
        if is_dask(X):
            from gramian.data.dask_blocks import predict_lazily

            check_columns(self, X, reset=False)
            return predict_lazily(predict, X)
        matrix = X if needs_slicing(X) else as_matrix(X)
        check_columns(self, X, reset=False)
        return predict(matrix)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R2 of the predictions. With Dask input, they and `y` are brought into memory."""
        columns = y, self.predict(X), sample_weight
        y, predicted, weights = (c.compute() if is_dask(c) else c for c in columns)
        return float(r2_score(y, predicted, sample_weight=weights))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _learn(self, X: Any, y: Any, weights: Any, *, incremental: bool) -> None:
        check_parameters(self)
        resumes = hasattr(self, "coef_") and (incremental or self.warm_start)
        rows = training_rows(X, y, weights, self.n_jobs)
        before = dict(vars(self))
        try:
            check_columns(self, X, reset=not resumes)
            with progress.printing(self.verbose):
                run = (learn_more if incremental else learn)(self, rows, resumes)
            if run is not None:
                self._keep(run)
        except BaseException:
            self.__dict__ = before
            raise
        scheduled = self.learning_rate == "auto"
        if run is not None and self.tol is not None and (scheduled or not incremental):
            warn_if_unsure(run, scheduled)

    def _keep(self, run: Descent) -> None:
        stats, scaling, theta = run.objective.stats, run.objective.scaling, run.state.theta
        unit = scaling.target_unit
        with np.errstate(all="ignore"):
            intercept, coef = scaling.equation(theta)
            costs = np.array(run.costs) * unit * unit
        if not (math.isfinite(intercept) and np.isfinite(coef).all()):
            raise InputError("The coefficients are too large for float64. Rescale X or y.")
        if self.learning_rate == "auto":
            theta = Scaling.stated(stats, self.standardize, scaling.has_intercept).point(
                intercept, coef
            )
        self.intercept_: float = intercept
        self.coef_: np.ndarray = coef
        self.theta_, self.loss_curve_ = theta, costs
        self.n_iter_, self.converged_ = len(costs), run.converged
        delta = float(run.objective.delta * unit)
        self.huber_delta_: float | None = delta if self.loss == "huber" else None
        self.n_samples_seen_, self.weight_seen_, self.mean_, self.std_, self.root_ = stats[:5]


def _predict(intercept: float, coef: np.ndarray, X: Any) -> np.ndarray:
    """Go by slices where the product would first make a float64 copy of X."""
    whole = sparse.issparse(X) or X.dtype == np.float64 or not len(X)
    parts = [X] if whole else (X[rows].astype(np.float64) for rows in row_slices(X))
    predictions = []
    for part in parts:
        assert_all_finite(part, input_name="X")
        predictions.append(part @ coef + intercept)
    return np.concatenate(predictions)
