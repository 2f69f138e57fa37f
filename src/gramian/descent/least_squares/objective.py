"""What gradient descent minimises: the mean of Huber's loss plus a penalty, on scaled columns."""

import math
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh

from gramian.data.access import aligned
from gramian.data.block import Block, Piece
from gramian.data.chunks import Blocks
from gramian.descent.least_squares.loops import add_gradient
from gramian.descent.least_squares.scaling import Scaling
from gramian.descent.least_squares.spectrum import Spectrum
from gramian.descent.least_squares.statistics import EPSILON, SufficientStats
from gramian.descent.losses.huber import next_threshold
from gramian.descent.penalties import Penalty, least_subgradient

Task = Callable[[Block], Any]  # its results on several blocks can be added


class Iterate(NamedTuple):
    """A point, its cost, and the gradient of the loss alone.

    `mean_curvature` is the loss's mean curvature, relative to squared loss.
    """

    theta: np.ndarray
    cost: float
    gradient: np.ndarray
    mean_squared_gradient: float = 0.0
    mean_curvature: float = 1.0


class _Totals(NamedTuple):
    """What one pass adds up, as weighted means over the rows."""

    gradient: np.ndarray
    loss: float
    mean_squared_gradient: float
    mean_curvature: float

    def __add__(self, other: Any) -> "_Totals":
        return _Totals(*map(operator.add, self, other))


class _Standardised(NamedTuple):
    """How to restate a gradient for standardised columns, and what to compare it with."""

    offset: np.ndarray
    inverse: np.ndarray
    target_size: float
    rounding: float


@dataclass
class Objective:
    """`mean(huber(y, theta[0] + X @ theta[1:], delta)) + penalty(theta)`, with X and y scaled.

    `delta` is infinite for squared loss; if `adaptive`, the fit also estimates it.
    """

    rows: Blocks
    stats: SufficientStats
    scaling: Scaling
    penalty: Penalty
    delta: float = math.inf
    adaptive: bool = False
    weight: float = 0.0  # of `rows`, where the stats also cover earlier ones

    @cached_property
    def penalised(self) -> bool:
        return bool(self.penalty.l1.any() or self.penalty.l2.any())

    @cached_property
    def system(self) -> tuple[np.ndarray, np.ndarray] | None:
        return None if self.stats.root is None else self.scaling.system(self.stats)

    @cached_property
    def spectrum(self) -> Spectrum:
        return Spectrum.of(self.stats, self.scaling, self.penalty.l2)

    @cached_property
    def _has_noisy_directions(self) -> bool:
        is_collinear = self.stats.root is not None and not self.stats.independent
        return is_collinear and bool(np.any(self.stats.rounding)) and not self.penalty.l1.any()

    def at(self, theta: np.ndarray) -> Iterate:
        """Evaluate a point: from the stats for squared loss, or else in one pass."""
        if self.system is not None and self.delta == math.inf:
            A, b = self.system
            residual = A.dot(theta) - b
            return Iterate(
                theta, residual.dot(residual) / 2 + self._penalty_value(theta), residual.dot(A)
            )
        return self.in_one_pass(theta, [self.delta])[0][0]

    def at_thresholds(self, theta: np.ndarray, deltas: list[float]) -> list[Iterate]:
        """Evaluate a point under each of Huber's thresholds."""
        return [self.at(theta)] if deltas == [self.delta] else self.in_one_pass(theta, deltas)[0]

    def in_one_pass(
        self, theta: np.ndarray, deltas: list[float], *others: Task
    ) -> tuple[list[Iterate], list[Any]]:
        """`at_thresholds`, and the results of `others`, from the same pass over the rows."""
        tasks = [*(self._totals(theta, delta, 1.0) for delta in deltas), *others]
        results = self.rows.reduce(partial(_run_each, tasks), _add_each)
        penalty = self._penalty_value(theta)
        states = [
            Iterate(theta, t.loss + penalty, t.gradient, t.mean_squared_gradient, t.mean_curvature)
            for t in results[: len(deltas)]
        ]
        return states, results[len(deltas) :]

    def hessian_times(self, direction: np.ndarray) -> np.ndarray:
        """The product with the Hessian of squared loss plus L2, which bounds Huber's."""
        if self.system is None:
            product = self.rows.reduce(
                self._totals(direction, math.inf, 0.0), operator.add
            ).gradient
        else:
            product = self.system[0].dot(direction).dot(self.system[0])
        return product + self.penalty.l2 * direction if self.penalised else product

    def largest_curvature(self, accuracy: float) -> float:
        """The largest eigenvalue of that Hessian, by Lanczos iteration."""
        size = len(self.scaling.center)
        start = np.random.default_rng(0).normal(size=size)
        # Adding the identity keeps the iteration going where the cost is flat.
        lift = float(np.abs(self.hessian_times(start)).max()) or 1.0
        hessian = LinearOperator(
            (size, size), lambda v: self.hessian_times(v) / lift + v, dtype=float
        )
        top = eigsh(hessian, 1, v0=start, ncv=min(size, 8), tol=accuracy, return_eigenvectors=False)
        return max(float(top[0] - 1), EPSILON) * lift

    def subgradient(self, state: Iterate) -> np.ndarray:
        """The smallest subgradient of the whole cost."""
        if not self.penalised:
            return state.gradient
        return least_subgradient(state.theta, state.gradient, self.penalty)

    def gradient_norm(self, state: Iterate) -> float:
        """The largest entry of the least subgradient, with columns and target standardised."""
        offset, inverse, size, rounding = self._standardised
        gradient = self.subgradient(state)
        if self._has_noisy_directions:  # what is left along them is the columns' own rounding
            flat = self.spectrum.flat
            gradient = gradient - flat @ (gradient @ flat)
        largest = float(np.abs((gradient - offset * gradient[0]) * inverse).max())
        # On exact data an adaptive threshold shrinks until no gradient could be small beside it.
        scale = max(min(size, self.delta), 1e-6 * size * self.adaptive)
        return max(largest - rounding, 0.0) / scale

    def threshold_drift(self, state: Iterate) -> float:
        """The relative change that the residuals call for in an adaptive threshold."""
        return abs(self.proposed_threshold(state) / self.delta - 1) if self.adaptive else 0.0

    def proposed_threshold(self, state: Iterate) -> float:
        _, _, size, rounding = self._standardised
        return max(next_threshold(state.mean_squared_gradient), 1e-10 * size, 1e3 * rounding)

    @cached_property
    def _standardised(self) -> _Standardised:
        scaling = self.scaling
        balanced = Scaling.balanced(self.stats, self.scaling.has_intercept)
        offset = (balanced.center - scaling.center) * scaling.inverse
        ratio = balanced.inverse / np.where(scaling.inverse, scaling.inverse, 1)
        inverse = np.concatenate([[1.0], ratio[:-1]])
        if self.penalised:
            inverse /= np.hypot(1, inverse * np.sqrt(self.penalty.l2))
        rounding = 32 * EPSILON * (1 / ratio[-1] + abs(offset[-1]))
        return _Standardised(np.concatenate([[0.0], offset[:-1]]), inverse, 1 / ratio[-1], rounding)

    def _penalty_value(self, theta: np.ndarray) -> float:
        return self.penalty.value(theta) if self.penalised else 0.0

    def _totals(self, theta: np.ndarray, delta: float, target: float) -> Task:
        share = 1 / (self.weight or self.stats.weight)
        return partial(_block_totals, self.scaling, theta, delta, target, share)


def _run_each(tasks: list[Task], block: Block) -> list[Any]:
    return [task(block) for task in tasks]


def _add_each(first: list[Any], second: list[Any]) -> list[Any]:
    return [*map(operator.add, first, second)]


def _block_totals(
    scaling: Scaling, theta: np.ndarray, delta: float, target: float, share: float, block: Block
) -> _Totals:
    """One block's part of the totals. A `target` of 0 takes y as zero, for a Hessian product."""
    n = len(theta) - 1
    if block.weight == 0:
        return _Totals(np.zeros(n + 1), 0.0, 0.0, 0.0)
    shift, _, center_offset = scaling.for_rows(block)
    coef = aligned(np.append(theta[1:], -target) * scaling.inverse)
    intercept = theta[0] * scaling.has_intercept - (center_offset * theta[1:]).sum()

    def add(pieces: Iterator[Piece]) -> np.ndarray:
        out = aligned(np.zeros(n + 4))
        for piece in pieces:
            add_gradient(piece, shift, coef, intercept, delta, share, out)
        return out

    out = block.spread(add)
    mean_gradient, loss, mean_square, mean_curvature = out[n:]
    columns = out[:n] * scaling.inverse[:-1] - center_offset * mean_gradient
    gradient = np.concatenate([[mean_gradient * scaling.has_intercept], columns])
    return _Totals(gradient, loss, mean_square, mean_curvature)
