"""Kernels given as scikit-learn gives them: `kernel`, `gamma`, `degree` and `coef0`."""

from collections.abc import Callable
from numbers import Integral
from typing import Any

from sklearn.base import clone

from gramian.kernels import RBF, Custom, Kernel, Laplacian, Linear, Polynomial, Sigmoid
from gramian.operators.factory import AnyKernel
from gramian.runtime.checks import check_choice, check_number

KERNEL_NAMES = "linear", "poly", "rbf", "laplacian", "sigmoid", "precomputed"


def check_kernel_parameters(estimator: Any, names: tuple[str, ...] = KERNEL_NAMES) -> None:
    """Raise ValueError unless the estimator's four kernel parameters are valid."""
    if not callable(estimator.kernel):
        check_choice(estimator, "kernel", estimator.kernel, names)
    if isinstance(estimator.gamma, str):
        check_choice(estimator, "gamma", estimator.gamma, ("scale", "auto"))
    else:
        check_number(estimator, "gamma", estimator.gamma, at_least=0)
    check_number(estimator, "degree", estimator.degree, kind=Integral, at_least=0)
    check_number(estimator, "coef0", estimator.coef0)


def resolve_kernel(estimator: Any, n_features: int, variance: Callable[[], float]) -> AnyKernel:
    """The kernel object that the estimator's four kernel parameters describe.

    `variance` gives that of all the values in X, and is called only for `gamma="scale"`.
    """
    name = estimator.kernel
    if callable(name):
        return clone(name) if isinstance(name, Kernel) else Custom(name)
    if name == "precomputed":
        return "precomputed"
    if name == "linear":
        return Linear()
    if isinstance(estimator.gamma, str):
        spread = variance() if estimator.gamma == "scale" else 1.0
        gamma = 1 / (n_features * spread) if spread > 0 else 1.0
    else:
        gamma = float(estimator.gamma)
    if name == "poly":
        return Polynomial(int(estimator.degree), gamma, float(estimator.coef0))
    if name == "sigmoid":
        return Sigmoid(gamma, float(estimator.coef0))
    return RBF(gamma) if name == "rbf" else Laplacian(gamma)
