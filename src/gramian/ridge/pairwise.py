"""Kernels as scikit-learn's `pairwise_kernels` names them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.metrics.pairwise import KERNEL_PARAMS, pairwise_kernels

from gramian.kernels import RBF, Custom, Kernel, Laplacian, Linear, Normalized, Polynomial, Sigmoid
from gramian.operators.factory import AnyKernel
from gramian.runtime.checks import check_choice

PAIRWISE_NAMES = tuple(KERNEL_PARAMS)


@dataclass(repr=False)
class PairwiseKernel(Kernel):
    """`pairwise_kernels(A, B, metric, **params)`, for the kernels that we do not compile."""

    metric: Any
    params: dict[str, Any]

    numeric = True

    def __call__(self, A: Any, B: Any = None) -> np.ndarray:
        # scikit-learn's chi-squared kernels refuse the read-only arrays that data frames give.
        A, B = (np.require(X, requirements="W") if isinstance(X, np.ndarray) else X for X in (A, B))
        return pairwise_kernels(A, B, self.metric, **self.params)

    def diagonal(self, A: Any) -> np.ndarray:
        return Custom(self).diagonal(A)

    def check(self, n_features: int) -> None:
        check_choice(self, "metric", self.metric, PAIRWISE_NAMES)
        for name in self.params:
            check_choice(self, "params", name, KERNEL_PARAMS[self.metric])


def resolve_pairwise(ridge: Any, n_features: int) -> AnyKernel:
    """The kernel object for `KernelRidge`'s `kernel`, `gamma`, `degree` and `coef0`."""
    name = ridge.kernel
    if isinstance(name, Kernel):
        return clone(name)
    if callable(name):
        return PairwiseKernel(name, dict(ridge.kernel_params or {}))
    if name == "precomputed":
        return "precomputed"
    usual_gamma = 1.0 if name == "chi2" else 1 / n_features
    gamma = usual_gamma if ridge.gamma is None else float(ridge.gamma)
    degree, coef0 = float(ridge.degree), float(ridge.coef0)
    compiled: dict[str, Kernel] = {
        "linear": Linear(),
        "cosine": Normalized(Linear()),
        "rbf": RBF(gamma),
        "laplacian": Laplacian(gamma),
        "sigmoid": Sigmoid(gamma, coef0),
    }
    if degree.is_integer():
        compiled["poly"] = compiled["polynomial"] = Polynomial(int(degree), gamma, coef0)
    if name in compiled:
        return compiled[name]
    given = {"gamma": gamma, "degree": degree, "coef0": coef0}
    return PairwiseKernel(name, {key: given[key] for key in sorted(KERNEL_PARAMS[name])})
