"""Checks on what the user gives a `GDRegressor`."""

from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import validate_data

from gramian.data.block import Block
from gramian.data.chunks import Chunks, is_dask, needs_slicing, row_slices
from gramian.descent.least_squares.statistics import SufficientStats
from gramian.runtime.checks import check_choice, check_number
from gramian.runtime.errors import InputError
from gramian.runtime.threads import thread_count
from gramian.runtime.weights import checked_weights

if TYPE_CHECKING:
    from gramian.descent.regressor import GDRegressor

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


def check_parameters(model: "GDRegressor") -> None:
    for name, choices in {
        "method": ("batch", "minibatch", "stochastic"),
        "loss": ("squared_error", "huber"),
        "penalty": (None, "l2", "l1", "elasticnet"),
        **dict.fromkeys(["standardize", "fit_intercept", "warm_start"], (True, False)),
    }.items():
        check_choice(model, name, getattr(model, name), choices)
    for name, (words, limits) in _NUMBERS.items():
        value = getattr(model, name)
        if words and isinstance(value, str | None):
            check_choice(model, name, value, words)
        else:
            check_number(model, name, value, **limits)
    thread_count(model.n_jobs)


def check_columns(model: "GDRegressor", X: Any, reset: bool) -> None:
    """Record the number and names of the columns, or compare them with those on record."""
    if isinstance(X, Chunks | SufficientStats):
        X = np.empty((0, X.n_features))
    elif is_dask(X):
        X = X._meta if hasattr(X, "columns") else np.empty((0, *X.shape[1:]))
    if reset and isinstance(X, np.ndarray) and X.ndim == 2:  # a tenth of a small fit's time
        model.n_features_in_ = X.shape[1]
        if hasattr(model, "feature_names_in_"):
            del model.feature_names_in_
    else:
        validate_data(model, X, reset=reset, skip_check_array=True)


def training_rows(X: Any, y: Any, weights: Any, n_jobs: int | None) -> Any:
    """Return `Blocks`, or sufficient statistics as they are."""
    if isinstance(X, Chunks | SufficientStats):
        if y is not None or weights is not None:
            raise InputError("Chunks carry their own y and sample_weight; pass neither.")
        return X
    if y is None:
        raise InputError("GDRegressor requires y to be passed, but the target y is None.")
    if is_dask(X):
        from gramian.data.dask_blocks import DaskBlocks

        return DaskBlocks.of(X, y, weights)
    if needs_slicing(X):
        columns = [X, np.asarray(y)]
        if weights is not None:
            columns.append(checked_weights(weights, len(X), whole=False))
        check_consistent_length(*columns)
        return Chunks(
            lambda: (tuple(column[rows] for column in columns) for rows in row_slices(X)),
            X.shape[1],
            n_jobs,
        )
    return Block.checked(X, y, weights, n_jobs)
