"""Kernels as small values that add, multiply and scale."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from gramian.data.arrays import Rows, canonical, count, dense, take
from gramian.kernels.compiled import matrices
from gramian.kernels.compiled.tiles import (
    DECAY,
    DOT,
    IDENTITY,
    MANHATTAN,
    POWER,
    SQUARED,
    TANH,
    Formula,
)
from gramian.runtime.checks import check_number


class Kernel(BaseEstimator, ABC):
    """A similarity between rows. `kernel(A, B)` is the matrix of its values.

    Kernels combine with `+` and `*`, with each other, with numbers and with plain functions.
    Their parameters nest as an estimator's do, so a search can vary `kernel__left__gamma`.
    """

    @abstractmethod
    def __call__(self, A: Any, B: Any = None) -> np.ndarray:
        """The kernel's value for each row of `A` against each row of `B` (`A` if not given)."""

    @abstractmethod
    def diagonal(self, A: Any) -> np.ndarray:
        """The kernel's value for each row of `A` against itself."""

    @property
    def numeric(self) -> bool:
        """Whether rows must be numbers; a kernel made of the user's functions takes anything."""
        return any(part.numeric for part in self.parts)

    @property
    def built_in(self) -> bool:
        """Whether no function of the user's takes part."""
        return type(self).__module__ == __name__ and all(part.built_in for part in self.parts)

    @property
    def parts(self) -> list["Kernel"]:
        return [as_kernel(value) for value in vars(self).values() if callable(value)]

    def __add__(self, other: Any) -> "Kernel":
        return Sum(self, _operand(other))

    def __radd__(self, other: Any) -> "Kernel":
        return Sum(_operand(other), self)

    def __mul__(self, other: Any) -> "Kernel":
        if isinstance(other, Real):
            return Scaled(self, float(other))
        return Product(self, as_kernel(other))

    __rmul__ = __mul__
    __array_ufunc__ = None  # lets `np.float64(2) * kernel` reach __rmul__


def as_kernel(kernel: Any) -> Kernel:
    if not callable(kernel):
        raise TypeError(f"Expected a kernel or a function of two sets of rows, got {kernel!r}.")
    return kernel if isinstance(kernel, Kernel) else Custom(kernel)


def _operand(other: Any) -> Kernel:
    """A number stands for a constant kernel."""
    return Scaled(Polynomial(0), float(other)) if isinstance(other, Real) else as_kernel(other)


class Elementary(Kernel):
    """A kernel that compiled code evaluates from a formula."""

    numeric = True

    @property
    @abstractmethod
    def formula(self) -> Formula: ...

    def __call__(self, A: Any, B: Any = None) -> np.ndarray:
        A = _numeric_rows(A)
        B = A if B is None else _numeric_rows(B)
        if A.shape[1] != B.shape[1]:
            raise ValueError(f"A has {A.shape[1]} columns, but B has {B.shape[1]}.")
        return matrices.matrix(self.formula, A, B)

    def diagonal(self, A: Any) -> np.ndarray:
        return matrices.diagonal(self.formula, _numeric_rows(A))

    def _formula(
        self, metric: int, profile: int, gamma: float, coef0: float = 0, degree: int = 1
    ) -> Formula:
        check_number(self, "gamma", gamma, at_least=0)
        check_number(self, "coef0", coef0)
        check_number(self, "degree", degree, kind=Integral, at_least=0)
        return Formula(metric, profile, float(gamma), float(coef0), int(degree))


def _numeric_rows(A: Any) -> Rows:
    if np.ndim(A) != 2:
        raise ValueError(f"Expected a 2-D array of rows, got {np.ndim(A)}-D.")
    return canonical(A)


@dataclass(repr=False)
class Linear(Elementary):
    """`x . z`"""

    @property
    def formula(self) -> Formula:
        return Formula(DOT, IDENTITY)


@dataclass(repr=False)
class Polynomial(Elementary):
    """`(gamma * x . z + coef0) ** degree`"""

    degree: int = 3
    gamma: float = 1.0
    coef0: float = 0.0

    @property
    def formula(self) -> Formula:
        return self._formula(DOT, POWER, self.gamma, self.coef0, self.degree)


@dataclass(repr=False)
class RBF(Elementary):
    """`exp(-gamma * sum((x - z) ** 2))`, the Gaussian kernel."""

    gamma: float = 1.0

    @property
    def formula(self) -> Formula:
        return self._formula(SQUARED, DECAY, self.gamma)


@dataclass(repr=False)
class Laplacian(Elementary):
    """`exp(-gamma * sum(abs(x - z)))`"""

    gamma: float = 1.0

    @property
    def formula(self) -> Formula:
        return self._formula(MANHATTAN, DECAY, self.gamma)


@dataclass(repr=False)
class Sigmoid(Elementary):
    """`tanh(gamma * x . z + coef0)`. Not positive semi-definite in general."""

    gamma: float = 1.0
    coef0: float = 0.0

    @property
    def formula(self) -> Formula:
        return self._formula(DOT, TANH, self.gamma, self.coef0)


@dataclass(repr=False)
class Metric(Elementary):
    """The distances or products that another kernel's shape is applied to."""

    of: Formula

    @property
    def formula(self) -> Formula:
        return self.of._replace(profile=IDENTITY)


@dataclass(repr=False)
class Sum(Kernel):
    """`left(x, z) + right(x, z)`"""

    left: Kernel
    right: Kernel

    def __call__(self, A: Any, B: Any = None) -> np.ndarray:
        left, right = self.parts
        return left(A, B) + right(A, B)

    def diagonal(self, A: Any) -> np.ndarray:
        left, right = self.parts
        return left.diagonal(A) + right.diagonal(A)


@dataclass(repr=False)
class Product(Kernel):
    """`left(x, z) * right(x, z)`"""

    left: Kernel
    right: Kernel

    def __call__(self, A: Any, B: Any = None) -> np.ndarray:
        left, right = self.parts
        return left(A, B) * right(A, B)

    def diagonal(self, A: Any) -> np.ndarray:
        left, right = self.parts
        return left.diagonal(A) * right.diagonal(A)


@dataclass(repr=False)
class Scaled(Kernel):
    """`factor * kernel(x, z)`, with `factor >= 0`."""

    kernel: Kernel
    factor: float = 1.0

    def __call__(self, A: Any, B: Any = None) -> np.ndarray:
        return self.checked_factor * self.parts[0](A, B)

    def diagonal(self, A: Any) -> np.ndarray:
        return self.checked_factor * self.parts[0].diagonal(A)

    @property
    def checked_factor(self) -> float:
        check_number(self, "factor", self.factor, at_least=0)
        return float(self.factor)


@dataclass(repr=False)
class Normalized(Kernel):
    """`kernel(x, z) / sqrt(kernel(x, x) * kernel(z, z))`, and 0 where that is 0 / 0."""

    kernel: Kernel

    def __call__(self, A: Any, B: Any = None) -> np.ndarray:
        row_scales = self._scales(A)
        scaled = self.parts[0](A, B) * row_scales[:, None]
        scaled *= row_scales if B is None else self._scales(B)
        return scaled

    def diagonal(self, A: Any) -> np.ndarray:
        return np.sign(self._scales(A))

    def _scales(self, A: Any) -> np.ndarray:
        own = self.parts[0].diagonal(A)
        if (own < 0).any():
            raise ValueError(f"{self.kernel!r} is negative on its diagonal: it has no norm.")
        return np.divide(1, np.sqrt(own), out=np.zeros(len(own)), where=own > 0)


@dataclass(repr=False)
class Custom(Kernel):
    """`function(A, B)`: the user's own matrix of values for two sets of rows or other items."""

    function: Callable[[Any, Any], Any]

    numeric = False
    built_in = False

    def __call__(self, A: Any, B: Any = None) -> np.ndarray:
        B = A if B is None else B
        result = np.asarray(dense(self.function(A, B)), dtype=np.float64)
        expected = count(A), count(B)
        if result.shape != expected:
            raise ValueError(
                f"The kernel function returned shape {result.shape} for {expected[0]} and "
                f"{expected[1]} rows. It must return one value for each pair: shape {expected}."
            )
        if not np.isfinite(result).all():
            raise ValueError("The kernel function returned NaN or infinity.")
        return result

    def diagonal(self, A: Any) -> np.ndarray:
        pieces = (take(A, slice(start, start + 96)) for start in range(0, count(A), 96))
        return np.concatenate([np.empty(0), *(self(piece).diagonal() for piece in pieces)])
