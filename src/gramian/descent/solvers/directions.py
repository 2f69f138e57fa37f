"""How a Newton step is found: from a Cholesky factor, or by conjugate gradient while that is less
work than making one."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from gramian.data.block import Block
from gramian.descent.datafit import Datafit
from gramian.descent.design.cholesky import StackedCholesky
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
_OUTPUTS_PER_ROW = 2.5  # that have curvature enough to enter the diagonal blocks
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
    product, gram = _times(block, outputs)
    share = _COUPLED_SHARE if loss.coupled else _UPDATED_SHARE
    return (share * gram_count(loss) * gram + _factor_time(problems, size)) / (product + _CALL)


def step_time(datafit: Datafit) -> float:
    """The nanoseconds that one thread takes for a step of independent outputs in memory."""
    assert isinstance(datafit.blocks, Block)
    outputs, terms = datafit.coef.shape
    product, gram = _times(datafit.blocks, outputs)
    return product + _UPDATED_SHARE * outputs * gram + _factor_time(outputs, terms)


def _blocks_cost(datafit: Datafit) -> float:
    """Like `hessian_cost`, for the diagonal blocks of a coupled loss in memory."""
    outputs, terms = datafit.coef.shape
    block = datafit.blocks
    is_small = terms <= _MAX_TERMS and outputs * terms**2 <= _MAX_ENTRIES
    if not (datafit.loss.coupled and isinstance(block, Block) and is_small):
        return math.inf
    product, gram = _times(block, outputs)
    return (_OUTPUTS_PER_ROW * gram + _factor_time(outputs, terms)) / (product + _CALL)


def _times(block: Block, outputs: int) -> tuple[float, float]:
    """Of a product with the Hessians, and of one Gram matrix."""
    if block.is_sparse:  # rows differ in length, which makes up for the half that is not summed
        gram = _SPARSE_GRAM * block.n_values**2 / len(block.y)
        return outputs * _SPARSE_PRODUCT * block.n_values, gram
    width = block.n_features + 9  # with the intercept and padding
    gram = _DENSE_GRAM * len(block.y) * width**2 / 2
    return outputs * _DENSE_PRODUCT * len(block.y) * width, gram


def _factor_time(count: int, size: int) -> float:
    return _FACTOR * count * size**3 / 6


def is_narrow(datafit: Datafit) -> bool:
    """Whether every step should factor the Hessian."""
    return hessian_cost(datafit) <= _FEW_PRODUCTS


class Directions:
    """Newton steps for one datafit.

    Narrow problems factor the Hessian at every step. Wider ones run conjugate gradient, with the
    Hessian's diagonal as the preconditioner. If that takes as long as factoring would, they factor,
    and the factor preconditions the steps that follow. A coupled loss has a rung in between, on
    the same rule: a factor of each output's own block.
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
        self._factor: StackedCholesky | None = None
        self._factored = np.empty(0, int)  # the problems that the factor covers
        self._blocks: StackedCholesky | None = None
        self._products = 0  # since the blocks were factored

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
        self._products += 1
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
            return partial(_apart_from_shift, solve) if self._datafit.loss.coupled else solve
        block = self._datafit.blocks
        if isinstance(block, Block) and self._products >= _blocks_cost(self._datafit):
            self._blocks = self._datafit.factor_diagonal_blocks(penalty.matrix, block.threads)
            self._products = 0
        if self._blocks is not None:
            return partial(_apart_from_shift, self._blocks.solve)
        diagonal = self._datafit.hessian_diagonal(outputs)
        if self._datafit.loss.coupled:  # one for all outputs keeps their sum at zero
            diagonal = diagonal.mean(axis=0)
        diagonal = _DIAGONAL_SHARE * diagonal + penalty.diagonal()
        return partial(np.multiply, 1 / np.where(diagonal > 0, diagonal, np.inf))


def _without_shift(vectors: Array) -> Array:
    return vectors - vectors.sum(axis=0) / len(vectors)


def _apart_from_shift(solve: LinearMap, vectors: Array) -> Array:
    return _without_shift(solve(_without_shift(vectors)))
