"""The kernels in a model file."""

from typing import Any

from gramian.store.classes.stored import Migrations, Stored, require


def require_kernel(model: Any) -> None:
    """Require a fitted model's `kernel_` to be valid, and to suit the width of its rows."""
    from gramian.kernels import Kernel  # loads Numba, which a model without kernels may not need

    kernel = model.kernel_
    if isinstance(kernel, Kernel):
        kernel.check(model.n_features_in_)
    else:
        precomputed = isinstance(kernel, str) and kernel == "precomputed"
        require(model, precomputed, "kernel_ is not a kernel")


CLASSES = {
    "Linear": Stored("gramian.kernels", ""),
    "Polynomial": Stored("gramian.kernels", "degree gamma coef0"),
    "RBF": Stored("gramian.kernels", "gamma"),
    "Laplacian": Stored("gramian.kernels", "gamma"),
    "Matern": Stored("gramian.kernels", "nu gamma"),
    "Sigmoid": Stored("gramian.kernels", "gamma coef0"),
    "Sum": Stored("gramian.kernels", "left right"),
    "Product": Stored("gramian.kernels", "left right"),
    "Scaled": Stored("gramian.kernels", "kernel factor"),
    "Normalized": Stored("gramian.kernels", "kernel"),
    "Transformed": Stored("gramian.kernels", "kernel weights"),
}

MIGRATIONS: Migrations = {}
