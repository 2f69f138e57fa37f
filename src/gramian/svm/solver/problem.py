"""The one problem that every SVM here solves.

    minimise    b'Kb / 2 - p'b + epsilon * sum(|b|)
    subject to  lower <= b <= upper,  and sum(b) stays what it is at the start.

The nu forms hold two sums, one each side of `split`. See Chang and Lin, "LIBSVM: a library for
support vector machines"; `b` is their `y * alpha`.

Independent problems over one kernel, such as pairs of classes, come in batches: their variables
stand end to end in the same arrays, so that a hundred small ones cost one trip through Python.
"""

from typing import Any, NamedTuple

import numpy as np

from gramian.runtime.scratch import SCRATCH_BYTES

SOLVED, UNFINISHED, MAX_ITER, STALLED, NO_MARGIN = range(5)


class Settings(NamedTuple):
    tol: float
    max_iter: int
    shrinking: bool
    memory: float  # bytes for one block of K
    threads: int

    def largest_block(self, dtype: Any) -> int:
        values = min(self.memory, SCRATCH_BYTES) / np.dtype(dtype).itemsize
        return max(512, int(values**0.5) // 64 * 64)


class Problems(NamedTuple):
    # One entry for each variable:
    rows: np.ndarray  # its row of K
    linear: np.ndarray  # p
    lower: np.ndarray
    upper: np.ndarray
    # One entry for each problem:
    edges: np.ndarray  # where its variables begin, and at last where all end
    split: np.ndarray  # how many of them share the first sum
    unit: np.ndarray  # its tolerance is this share of `tol`
    epsilon: float = 0.0


class State(NamedTuple):
    """Where the solver stands. It starts from any feasible `coef`, and updates all in place."""

    # One entry for each variable:
    coef: np.ndarray  # b
    gradient_coef: np.ndarray  # the b that `slope` belongs to; equal to `coef` once solved
    neg_gradient: np.ndarray  # p - K @ known
    exact_coef: np.ndarray  # the last b whose slope was free of float32 rounding
    # One entry for each problem:
    multipliers: np.ndarray  # the multipliers of its two sums
    kkt_violation: np.ndarray  # the largest violation of the optimality conditions
    steps: np.ndarray
    status: np.ndarray

    @classmethod
    def at(
        cls,
        coef: np.ndarray,
        gradient_coef: np.ndarray,
        neg_gradient: np.ndarray,
        exact_coef: np.ndarray,
        count: int,
    ) -> "State":
        results = np.zeros((count, 2)), np.zeros(count), *np.zeros((2, count), np.int64)
        return cls(coef, gradient_coef, neg_gradient, exact_coef, *results)

    @classmethod
    def cold(cls, problems: Problems, coef: np.ndarray) -> "State":
        gradient_coef, exact_coef = np.zeros((2, len(coef)))
        return cls.at(coef, gradient_coef, problems.linear.copy(), exact_coef, len(problems.split))


class Variables(NamedTuple):
    """One problem's variables, or the part of them that is being worked on."""

    rows: np.ndarray
    neg_gradient: np.ndarray
    coef: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    split: int
    epsilon: float
