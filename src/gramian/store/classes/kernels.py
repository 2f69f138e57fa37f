"""The kernels in a model file."""

from gramian.store.classes.stored import Migrations, Stored

CLASSES = {
    "Linear": Stored("gramian.kernels", ""),
    "Polynomial": Stored("gramian.kernels", "degree gamma coef0"),
    "RBF": Stored("gramian.kernels", "gamma"),
    "Laplacian": Stored("gramian.kernels", "gamma"),
    "Sigmoid": Stored("gramian.kernels", "gamma coef0"),
    "Sum": Stored("gramian.kernels", "left right"),
    "Product": Stored("gramian.kernels", "left right"),
    "Scaled": Stored("gramian.kernels", "kernel factor"),
    "Normalized": Stored("gramian.kernels", "kernel"),
}

MIGRATIONS: Migrations = {}
