"""The kernels that compiled code evaluates: each is a profile of a dot product or a distance."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from gramian.data.arrays import Rows, canonical
from gramian.kernels.algebra import Kernel
from gramian.kernels.compiled import matrices
from gramian.kernels.compiled.formula import (
    DOT,
    EUCLIDEAN,
    EXPONENTIAL,
    IDENTITY,
    MANHATTAN,
    MATERN,
    POWER,
    SQUARED,
    TANH,
    Formula,
)
from gramian.runtime.checks import check_choice, check_number


class StandardKernel(Kernel):
    """A kernel that is fully described by its `formula`."""

    numeric = True

    @property
    @abstractmethod
    def formula(self) -> Formula:
        """The kernel as compiled code sees it. Raises ValueError for a bad parameter."""

    def __call__(self, A: Any, B: Any = None) -> np.ndarray:
        A = numeric_rows(A)
        B = A if B is None else numeric_rows(B)
        if A.shape[1] != B.shape[1]:
            raise ValueError(f"A has {A.shape[1]} columns, but B has {B.shape[1]}.")
        return matrices.matrix(self.formula, A, B)

    def diagonal(self, A: Any) -> np.ndarray:
        return matrices.diagonal(self.formula, numeric_rows(A))

    def check(self, n_features: int) -> None:
        _ = self.formula

    def _checked_formula(
        self, metric: int, profile: int, gamma: float, coef0: float = 0, degree: int = 1
    ) -> Formula:
        check_number(self, "gamma", gamma, at_least=0)
        check_number(self, "coef0", coef0)
        check_number(self, "degree", degree, kind=Integral, at_least=0)
        return Formula(metric, profile, float(gamma), float(coef0), int(degree))


class RadialKernel(StandardKernel):
    """A kernel that falls from 1 toward 0 as `gamma` times the distance of two rows grows."""

    gamma: float


def numeric_rows(A: Any) -> Rows:
    """Any 2-D numbers, in the layout that compiled code takes."""
    if np.ndim(A) != 2:
        raise ValueError(f"Expected a 2-D array of rows, got {np.ndim(A)}-D.")
    return canonical(A)


@dataclass(repr=False)
class Linear(StandardKernel, built_in=True):
    """`x . z`

    Examples
    --------
    >>> from gramian.kernels import Linear
    >>> Linear()([[1, 2]], [[3, 4]])
    array([[11.]])
    """

    @property
    def formula(self) -> Formula:
        return Formula(DOT, IDENTITY)


@dataclass(repr=False)
class Polynomial(StandardKernel, built_in=True):
    """`(gamma * x . z + coef0) ** degree`

    Parameters
    ----------
    degree : int, default=3
    gamma : float, default=1.0
    coef0 : float, default=0.0
        Above 0, it brings in the terms of lower degree.

    Examples
    --------
    >>> from gramian.kernels import Polynomial
    >>> Polynomial(degree=2, coef0=1)([[1, 2]], [[3, 4]])
    array([[144.]])
    """

    degree: int = 3
    gamma: float = 1.0
    coef0: float = 0.0

    @property
    def formula(self) -> Formula:
        return self._checked_formula(DOT, POWER, self.gamma, self.coef0, self.degree)


@dataclass(repr=False)
class RBF(RadialKernel, built_in=True):
    """`exp(-gamma * sum((x - z) ** 2))`, the Gaussian kernel.

    Parameters
    ----------
    gamma : float, default=1.0
        The larger it is, the narrower the kernel.

    Examples
    --------
    >>> from gramian.kernels import RBF
    >>> RBF(gamma=0.04)([[0, 0]], [[3, 4]]).round(3)
    array([[0.368]])
    """

    gamma: float = 1.0

    @property
    def formula(self) -> Formula:
        return self._checked_formula(SQUARED, EXPONENTIAL, self.gamma)


@dataclass(repr=False)
class Laplacian(RadialKernel, built_in=True):
    """`exp(-gamma * sum(abs(x - z)))`

    Parameters
    ----------
    gamma : float, default=1.0
        The larger it is, the narrower the kernel.

    Examples
    --------
    >>> from gramian.kernels import Laplacian
    >>> Laplacian(gamma=0.1)([[0, 0]], [[3, 4]]).round(3)
    array([[0.497]])
    """

    gamma: float = 1.0

    @property
    def formula(self) -> Formula:
        return self._checked_formula(MANHATTAN, EXPONENTIAL, self.gamma)


@dataclass(repr=False)
class Matern(RadialKernel, built_in=True):
    """The Matérn kernel, a function of `r = sqrt(2 * nu) * gamma * norm(x - z)`.

    It equals scikit-learn's `gaussian_process.kernels.Matern(length_scale=1 / gamma, nu=nu)`.

    Parameters
    ----------
    nu : {0.5, 1.5, 2.5}, default=1.5
        The smoothness: `exp(-r)`, `(1 + r) * exp(-r)` or `(1 + r + r**2 / 3) * exp(-r)`.
    gamma : float, default=1.0
        One over the length scale. The larger it is, the narrower the kernel.

    Examples
    --------
    >>> from gramian.kernels import Matern
    >>> Matern(nu=0.5, gamma=0.2)([[0, 0]], [[3, 4]]).round(3)
    array([[0.368]])
    """

    nu: float = 1.5
    gamma: float = 1.0

    @property
    def formula(self) -> Formula:
        check_choice(self, "nu", self.nu, (0.5, 1.5, 2.5))
        profile = EXPONENTIAL if self.nu == 0.5 else MATERN
        formula = self._checked_formula(EUCLIDEAN, profile, self.gamma, degree=int(self.nu))
        return formula._replace(gamma=formula.gamma * math.sqrt(2 * self.nu))


@dataclass(repr=False)
class Sigmoid(StandardKernel, built_in=True):
    """`tanh(gamma * x . z + coef0)`. Not positive semi-definite in general.

    Parameters
    ----------
    gamma : float, default=1.0
    coef0 : float, default=0.0

    Examples
    --------
    >>> from gramian.kernels import Sigmoid
    >>> Sigmoid(gamma=0.1)([[1, 2]], [[3, 4]]).round(3)
    array([[0.8]])
    """

    gamma: float = 1.0
    coef0: float = 0.0

    @property
    def formula(self) -> Formula:
        return self._checked_formula(DOT, TANH, self.gamma, self.coef0)


@dataclass(repr=False)
class Metric(StandardKernel, built_in=True):
    """The distances or dot products to which the formula `of` applies its profile."""

    of: Formula

    @property
    def formula(self) -> Formula:
        return self.of._replace(profile=IDENTITY)
