"""Newton steps for a low-rank model, in as few passes over the rows as may be."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from gramian.data.block import Block
from gramian.descent.datafit import Datafit
from gramian.descent.losses.base import Outputs
from gramian.descent.penalties import Quadratic
from gramian.descent.solvers.conjugate_gradient import conjugate_gradient
from gramian.descent.solvers.directions import Directions
from gramian.descent.solvers.options import LinearMap, inner
from gramian.ridge.nystrom import hessians
from gramian.ridge.nystrom.design import Design
from gramian.runtime.threads import parallel_map, thread_count

Array = np.ndarray

HESSIAN_ROWS = 16  # for each landmark; a pass then gains about a third of a digit
_PROBE_ROWS = 1000  # on which the rows' curvatures are estimated
_HESSIAN_BYTES = 256 << 20  # past this, all outputs share one Hessian
_LOOSEST, _TIGHTEST = 0.3, 0.1  # the share of its residual that a step may leave
_SLOW_STEP = 6  # passes; a step that needs more has a poor preconditioner
_MOST_PASSES = 12  # for a step; the rows that count will have changed by the next one

# Nanoseconds on one AMD Zen 3 core, in float32. Only their ratios matter.
_PASS = 1e6
_KEPT_VALUE = 0.2
_OUTPUT_VALUE = 0.1
_KERNEL_MULTIPLY_ADD = 0.03
_BLAS_OPERATION = 0.014


@dataclass
class SquaredNorm(Quadratic):
    """`strength / 2` times a model's squared norm, for the kernel's matrix among the landmarks."""

    gram: Array
    strength: float

    def hessian_times(self, vectors: Array) -> Array:
        product = np.zeros(vectors.shape)
        size = len(self.gram)
        product[:, :size] = self.strength * (vectors[:, :size] @ self.gram)
        return product


@dataclass
class _Hessian:
    """A sampled Hessian of the loss, and its factor for the latest strength of the penalty."""

    matrix: Array
    factor: Array | None = None
    strength: float = math.nan


class SampledDirections(Directions):
    """Conjugate gradient, preconditioned by the Hessian of a sample of the rows.

    That Hessian is estimated anew once slow steps have taken as long as estimating it does.

    Parameters
    ----------
    datafit : Datafit
        On the `design`'s blocks, with `n_rows` rows.
    basis_factor : ndarray
        The Cholesky factor of the kernel's matrix among the landmarks.
    sample : Block
        Some of the rows in random order, weighted so that they stand for all.

    Attributes
    ----------
    tol : float
        That of the solve. No step is made more exact than it needs.
    """

    needs_hessian = False

    def __init__(
        self, datafit: Datafit, design: Design, basis_factor: Array, sample: Block, n_rows: int
    ) -> None:
        self.tol = 0.0
        self._datafit = datafit
        self._design = design
        self._basis_factor = basis_factor
        self._size = len(basis_factor)
        self._sample = sample
        self._n_rows = n_rows
        self._probe = design.compute(sample.X[:_PROBE_ROWS])[:, : self._size]
        self._hessians: dict[int, _Hessian] = {}  # by output; outputs may share one
        self._slow_passes = 0  # since they were estimated

    def step(
        self, penalty: Quadratic, coef: Array, gradient: Array, outputs: Outputs, accuracy: float
    ) -> Array:
        assert isinstance(penalty, SquaredNorm)
        live = np.arange(len(self._datafit.value))[outputs].tolist()
        self._refresh(coef, outputs, live)
        inverse = self._inverse(penalty.strength, live)

        step = inverse(-gradient)
        objective = (
            self._datafit.value[live] + inner(penalty.hessian_times(coef), coef, len(live)) / 2
        )
        decrement = -inner(gradient, step, len(live))
        if (decrement <= self.tol**2 * objective).all():
            return step

        passes = 0

        def times(vectors: Array) -> Array:
            nonlocal passes
            passes += 1
            return self._times(penalty, outputs, vectors)

        needed = self.tol * np.sqrt(objective / np.maximum(decrement, 1e-300)).min() / 2
        share = min(_LOOSEST, max(accuracy**0.25, _TIGHTEST, needed))
        step, _ = conjugate_gradient(times, inverse, -gradient, len(live), share, _MOST_PASSES)
        self._slow_passes += passes * (passes > _SLOW_STEP)
        return step

    def _inverse(self, strength: float, live: list[int]) -> LinearMap:
        own = [self._hessians[k] for k in live]
        if all(hessian is own[0] for hessian in own):
            own = own[:1]

        def factor(hessian: _Hessian) -> Array:
            if hessian.factor is None or hessian.strength != strength:
                hessian.factor = hessians.factor_hessian(hessian.matrix, strength)
                hessian.strength = strength
            return hessian.factor

        distinct = list({id(hessian): hessian for hessian in own}.values())
        parallel_map(factor, distinct, thread_count(self._sample.n_jobs))
        factors = [factor(hessian) for hessian in own]
        return partial(
            hessians.precondition, self._basis_factor, factors, self._datafit.fit_intercept
        )

    def _refresh(self, coef: Array, outputs: Outputs, live: list[int]) -> None:
        """Estimate the Hessians at `coef`, if that is due."""
        sample, n_rows = self._sample, self._n_rows
        loss = self._datafit.loss.select(outputs)
        wanted = HESSIAN_ROWS * self._size
        probed = slice(len(self._probe))
        predictions = coef[:, : self._size] @ self._probe.T + coef[:, -1:]
        curvature = hessians.curvatures(
            loss, sample.y[probed], sample.weights[probed], predictions, shared=False
        )
        too_large = len(live) * self._size**2 * self._probe.itemsize > _HESSIAN_BYTES
        if too_large or (curvature == curvature[0]).all():
            curvature = curvature.mean(axis=0, keepdims=True)
        first = not self._hessians
        if not first:
            rows = np.minimum(n_rows * (curvature > 0).mean(axis=1), wanted)
            cost = self._hessian_time(rows) / self._pass_time(len(live))
            # A cheap Hessian of all the rows makes the next step exact.
            if self._slow_passes <= cost and not (cost < _SLOW_STEP and n_rows <= wanted):
                return

        # One more row's worth, for an output that curves on none of the probe's rows.
        shares = curvature.sum(axis=1) / sample.weights[probed].sum() + 1 / len(self._probe)
        rates = (
            wanted / (shares * sample.weight) if n_rows > wanted else np.full(len(shares), 1e150)
        )
        design, blocks = self._design, self._datafit.blocks
        if first and n_rows > 2 * len(sample.y):  # saves a pass
            blocks = Design(design.kernel, design.landmarks, design.dtype).block(sample)
        for k in live:
            self._hessians.pop(k, None)
        basis_factor = self._basis_factor.astype(design.dtype, copy=False)
        found = [
            _Hessian(matrix) for matrix in hessians.sampled(blocks, basis_factor, loss, coef, rates)
        ]
        self._hessians.update(zip(live, found * (len(live) // len(found)), strict=True))
        self._slow_passes = 0

    def _pass_time(self, outputs: int) -> float:
        computed = max(0, self._n_rows - self._design.kept_rows) * self._design.cost
        read = self._n_rows * (_KEPT_VALUE + _OUTPUT_VALUE * outputs)
        return _PASS + self._size * (read + _KERNEL_MULTIPLY_ADD * computed)

    def _hessian_time(self, rows: Array) -> float:
        """To sum and factor a Hessian over each of these numbers of rows."""
        whitened = min(rows.sum(), self._n_rows)
        operations = self._size**2 * (whitened + rows.sum() + len(rows) * self._size / 2)
        return _BLAS_OPERATION * operations
