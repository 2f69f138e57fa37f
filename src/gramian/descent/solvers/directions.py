"""How a Newton step is found: from a Cholesky factor, or by conjugate gradient while that is less
work than making one."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from gramian.data.block import Block
from gramian.descent.datafit import Datafit
from gramian.descent.design.cholesky import Cholesky
from gramian.descent.hessian import gram_count
from gramian.descent.losses.base import Outputs
from gramian.descent.penalties import Quadratic
from gramian.descent.solvers.conjugate_gradient import conjugate_gradient
from gramian.descent.solvers.lasso import lasso_by_matrix, lasso_by_products
from gramian.descent.solvers.options import LinearMap

Array = np.ndarray

_MAX_TERMS = 2049  # in one problem whose Hessian is formed: 32 MB
_MAX_ENTRIES = 1 << 24  # in all the Hessians together
_MAX_PAIRS = 1 << 13  # of a coupled loss's outputs; each has a weight for every row of a piece
_MAX_PRODUCTS = 1000  # for one step
# Of the loss's diagonal in the preconditioner, as in LIBLINEAR. All of it would scatter the many
# eigenvalues that equal the penalty's.
_DIAGONAL_SHARE = 0.01
_FEW_PRODUCTS = 20  # conjugate gradient seldom needs fewer, on average over a fit

# Nanoseconds, measured on an AMD Zen 3 core. Only their ratios matter.
_CALL = 100_000.0
_DENSE_PRODUCT = 0.35  # for each value of X
_SPARSE_PRODUCT = 2.0
_DENSE_GRAM = 0.06  # for each multiply-add
_SPARSE_GRAM = 0.7
_FACTOR = 0.1
_UPDATED_SHARE = 0.5  # of the rows that a step sums again
_COUPLED_SHARE = 1.5  # a coupled loss sums all, and first makes the weights of its pairs


def hessian_cost(datafit: Datafit) -> float:
    """The time that it takes to form and factor the Hessians, in products with them."""
    loss = datafit.loss
    outputs, terms = datafit.coef.shape
    problems = len(datafit.value)
    size = terms * outputs // problems
    if size > _MAX_TERMS or problems * size**2 > _MAX_ENTRIES or gram_count(loss) > _MAX_PAIRS:
        return math.inf
    block = datafit.blocks
    if not isinstance(block, Block):  # reading chunks outlasts the arithmetic
        return 1.0
    product, forming = _times(datafit, block)
    return forming / (product + _CALL)


def step_time(datafit: Datafit) -> float:
    """The nanoseconds that one thread takes for a step that factors, for rows in memory."""
    assert isinstance(datafit.blocks, Block)
    return sum(_times(datafit, datafit.blocks))


def _times(datafit: Datafit, block: Block) -> tuple[float, float]:
    """Of a product with the Hessians, and of forming and factoring them."""
    outputs, terms = datafit.coef.shape
    problems = len(datafit.value)
    if block.is_sparse:
        product = _SPARSE_PRODUCT * block.n_values
        gram = _SPARSE_GRAM * block.n_values**2 / len(block.y)  # rows differ in length: no half
    else:
        product = _DENSE_PRODUCT * len(block.y) * (terms + 8)
        gram = _DENSE_GRAM * len(block.y) * (terms + 8) ** 2 / 2
    factoring = _FACTOR * problems * (terms * outputs / problems) ** 3 / 6
    share = _COUPLED_SHARE if datafit.loss.coupled else _UPDATED_SHARE
    return outputs * product, share * gram_count(datafit.loss) * gram + factoring


def is_narrow(datafit: Datafit) -> bool:
    """Whether every step should factor the Hessian."""
    return hessian_cost(datafit) <= _FEW_PRODUCTS


class Directions:
    """Newton steps for one datafit.

    Narrow problems factor the Hessian at every step. Wider ones run conjugate gradient, with the
    Hessian's diagonal as the preconditioner. If that takes as long as factoring would, they factor,
    and the factor preconditions the steps that follow.
    """

    def __init__(
        self, datafit: Datafit, preconditioner: Callable[[Array, Outputs], LinearMap] | None = None
    ) -> None:
        self._datafit = datafit
        self._preconditioner = preconditioner
        self._cost = math.inf if preconditioner else hessian_cost(datafit)
        self.needs_hessian = self._cost <= _FEW_PRODUCTS
        block = datafit.blocks
        # On few values, finding the rows that have changed takes longer than summing them all.
        self._exact = isinstance(block, Block) and block.n_values * datafit.coef.size < 1e6
        self._factor: Cholesky | None = None
        self._factored = np.empty(0, int)  # the problems that the factor covers

    def expect_ill_conditioning(self) -> None:
        """Factor at every step if that is possible at all."""
        self.needs_hessian = self._cost < math.inf

    def step(
        self, penalty: Quadratic, coef: Array, gradient: Array, outputs: Outputs, accuracy: float
    ) -> Array:
        """The step that minimises the quadratic model of the objective, with any L1 term.

        `accuracy` is the last step's relative decrement: the nearer the minimum, the more exact a
        step has to be.
        """
        tol = min(max(accuracy**0.25, 0.03), 0.3)
        if penalty.l1 is not None:
            if self._cost < math.inf:
                return lasso_by_matrix(self._hessian(penalty, outputs), gradient, coef, penalty.l1)
            diagonal = self._datafit.hessian_diagonal(outputs) + penalty.diagonal()
            times = partial(self._times, penalty, outputs)
            return lasso_by_products(times, diagonal, gradient, coef, penalty.l1, tol)
        if not self._datafit.loss.coupled:
            return self._solve(penalty, coef, -gradient, outputs, tol)
        # A shift of all outputs changes only the penalty, which is least where they sum to zero.
        step = self._solve(penalty, coef, -_without_shift(gradient), outputs, tol)
        return _without_shift(coef + step) - coef

    def _solve(
        self, penalty: Quadratic, coef: Array, right: Array, outputs: Outputs, tol: float
    ) -> Array:
        problems = np.arange(len(self._datafit.value))[outputs]
        if not self.needs_hessian:
            step, solved = conjugate_gradient(
                partial(self._times, penalty, outputs),
                self._precondition(penalty, coef, outputs, problems),
                right,
                len(problems),
                tol,
                limit=int(min(self._cost, _MAX_PRODUCTS)),
            )
            if solved or self._cost == math.inf:
                return step
        self._factor = self._datafit.factor_hessian(outputs, self._exact, penalty.matrix)
        self._factored = problems
        return self._factor.solve(right)

    def _times(self, penalty: Quadratic, outputs: Outputs, vectors: Array) -> Array:
        product = self._datafit.hessian_times(vectors, outputs)
        product += penalty.hessian_times(vectors)
        return product

    def _hessian(self, penalty: Quadratic, outputs: Outputs) -> Array:
        hessian = self._datafit.hessian(outputs, self._exact)
        block = penalty.matrix
        for first in range(0, hessian.shape[1], len(block)):
            hessian[:, first : first + len(block), first : first + len(block)] += block
        return hessian

    def _precondition(
        self, penalty: Quadratic, coef: Array, outputs: Outputs, problems: Array
    ) -> LinearMap:
        if self._preconditioner is not None:
            return self._preconditioner(coef, outputs)
        if self._factor is not None and np.isin(problems, self._factored).all():
            solve = partial(self._factor.solve, which=np.searchsorted(self._factored, problems))
            if self._datafit.loss.coupled:  # the factor magnifies rounding error along the shift
                return lambda vectors: _without_shift(solve(_without_shift(vectors)))
            return solve
        diagonal = self._datafit.hessian_diagonal(outputs)
        if self._datafit.loss.coupled:  # one for all outputs keeps their sum at zero
            diagonal = diagonal.mean(axis=0)
        diagonal = _DIAGONAL_SHARE * diagonal + penalty.diagonal()
        return partial(np.multiply, 1 / np.where(diagonal > 0, diagonal, np.inf))


def _without_shift(vectors: Array) -> Array:
    return vectors - vectors.sum(axis=0) / len(vectors)
