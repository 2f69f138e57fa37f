"""The base class of kernels, and their sums, products and multiples."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator

from gramian.data.arrays import count, dense, take
from gramian.runtime.checks import check_number

_PART_NAMES = "kernel", "left", "right"  # the parameters in which built-in kernels hold others
_DIAGONAL_ROWS = 96  # a user's function gives whole blocks, of which only the diagonal is wanted


class Kernel(BaseEstimator, ABC):
    """A similarity between rows. `kernel(A, B)` is the matrix of its values.

    Kernels combine with `+` and `*`, with each other, with numbers and with plain functions.
    Their parameters nest as an estimator's do, so a search can vary `kernel__left__gamma`.
    A subclass defines `__call__` and `diagonal`.

    Examples
    --------
    >>> from gramian.kernels import RBF, Linear
    >>> kernel = RBF(gamma=0.5) + 2 * Linear()
    >>> kernel([[1.0, 0.0]], [[1.0, 0.0], [0.0, 1.0]]).round(2)
    array([[3.  , 0.37]])
    """

    _built_in_class: ClassVar[bool] = False

    def __init_subclass__(cls, *, built_in: bool = False, **options: Any) -> None:
        # Not inherited: a user's subclass of RBF may compute anything.
        super().__init_subclass__(**options)
        cls._built_in_class = built_in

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
        """Whether no code of the user's takes part, so that any thread may evaluate the kernel."""
        return self._built_in_class and all(part.built_in for part in self.parts)

    @property
    def parts(self) -> list["Kernel"]:
        """The kernels that this one is made of."""
        if not self._built_in_class:
            return [as_kernel(value) for value in vars(self).values() if callable(value)]
        return [as_kernel(value) for name, value in vars(self).items() if name in _PART_NAMES]

    def check(self, n_features: int) -> None:
        """Raise ValueError if a parameter is invalid, or does not suit rows of this width."""
        for part in self.parts:
            part.check(n_features)

    def __add__(self, other: Any) -> "Kernel":
        return Sum(self, _summand(other))

    def __radd__(self, other: Any) -> "Kernel":
        return Sum(_summand(other), self)

    def __mul__(self, other: Any) -> "Kernel":
        if isinstance(other, Real):
            return Scaled(self, float(other))
        return Product(self, as_kernel(other))

    __rmul__ = __mul__
    __array_ufunc__ = None  # lets `np.float64(2) * kernel` reach __rmul__


def as_kernel(kernel: Any) -> Kernel:
    """`kernel` itself, or a plain function wrapped as one."""
    if not callable(kernel):
        raise TypeError(f"Expected a kernel or a function of two sets of rows, got {kernel!r}.")
    return kernel if isinstance(kernel, Kernel) else Custom(kernel)


def _summand(other: Any) -> Kernel:
    """A number stands for a constant kernel."""
    from gramian.kernels.standard import Polynomial  # that module builds on this one

    return Scaled(Polynomial(0), float(other)) if isinstance(other, Real) else as_kernel(other)


@dataclass(repr=False)
class Sum(Kernel, built_in=True):
    """`left(x, z) + right(x, z)`; what `left + right` makes.

    Parameters
    ----------
    left, right : kernel or callable

    Examples
    --------
    >>> from gramian.kernels import RBF, Linear
    >>> RBF() + Linear()
    Sum(left=RBF(), right=Linear())
    """

    left: Kernel
    right: Kernel

    def __call__(self, A: Any, B: Any = None) -> np.ndarray:
        left, right = self.parts
        return left(A, B) + right(A, B)

    def diagonal(self, A: Any) -> np.ndarray:
        left, right = self.parts
        return left.diagonal(A) + right.diagonal(A)


@dataclass(repr=False)
class Product(Kernel, built_in=True):
    """`left(x, z) * right(x, z)`; what `left * right` makes.

    Parameters
    ----------
    left, right : kernel or callable

    Examples
    --------
    >>> from gramian.kernels import RBF, Linear
    >>> RBF() * Linear()
    Product(left=RBF(), right=Linear())
    """

    left: Kernel
    right: Kernel

    def __call__(self, A: Any, B: Any = None) -> np.ndarray:
        left, right = self.parts
        return left(A, B) * right(A, B)

    def diagonal(self, A: Any) -> np.ndarray:
        left, right = self.parts
        return left.diagonal(A) * right.diagonal(A)


@dataclass(repr=False)
class Scaled(Kernel, built_in=True):
    """`factor * kernel(x, z)`; what `factor * kernel` makes.

    Parameters
    ----------
    kernel : kernel or callable
    factor : float, default=1.0
        At least 0.

    Examples
    --------
    >>> from gramian.kernels import RBF
    >>> 3 * RBF()
    Scaled(factor=3.0, kernel=RBF())
    """

    kernel: Kernel
    factor: float = 1.0

    def __call__(self, A: Any, B: Any = None) -> np.ndarray:
        return self.checked_factor * self.parts[0](A, B)

    def diagonal(self, A: Any) -> np.ndarray:
        return self.checked_factor * self.parts[0].diagonal(A)

    def check(self, n_features: int) -> None:
        check_number(self, "factor", self.factor, at_least=0)
        super().check(n_features)

    @property
    def checked_factor(self) -> float:
        check_number(self, "factor", self.factor, at_least=0)
        return float(self.factor)


@dataclass(repr=False)
class Custom(Kernel):
    """`function(A, B)`: the user's own kernel. Estimators wrap a plain function in one.

    Parameters
    ----------
    function : callable
        Takes two sets of rows, or of any items, and returns a value for each pair, with shape
        `(len(A), len(B))`.

    Examples
    --------
    >>> from gramian.kernels import Custom
    >>> shared = Custom(lambda A, B: [[len(set(a) & set(b)) for b in B] for a in A])
    >>> shared(["keel"], ["leek", "lime"])
    array([[3., 2.]])
    """

    function: Callable[[Any, Any], Any]

    numeric = False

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
        starts = range(0, count(A), _DIAGONAL_ROWS)
        pieces = (take(A, slice(start, start + _DIAGONAL_ROWS)) for start in starts)
        return np.concatenate([np.empty(0), *(self(piece).diagonal() for piece in pieces)])
