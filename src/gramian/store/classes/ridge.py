"""Kernel ridge regression and the machines built on it, in a model file."""

from typing import Any

from gramian.store.classes.kernels import require_kernel
from gramian.store.classes.stored import INPUT, Migrations, Stored, require_array


def _check_kernel_ridge(ridge: Any) -> None:
    require_kernel(ridge)
    n_rows = ridge.n_features_in_ if isinstance(ridge.kernel_, str) else None
    X = require_array(ridge, "X_fit_", float, n_rows, ridge.n_features_in_, sparse=True)
    targets = [None] * (getattr(ridge.dual_coef_, "ndim", 1) > 1)
    require_array(ridge, "dual_coef_", float, X.shape[0], *targets)


CLASSES = {
    "KernelRidge": Stored(
        "gramian.ridge",
        "alpha kernel gamma degree coef0 kernel_params n_jobs",
        "kernel_ X_fit_ dual_coef_",
        INPUT,
        _check_kernel_ridge,
    ),
    "PairwiseKernel": Stored("gramian.ridge.pairwise", "metric params"),
}

MIGRATIONS: Migrations = {}
