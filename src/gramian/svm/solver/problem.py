"""The one problem that every SVM here solves, and the solver's state.

    minimise    b'Kb / 2 - p'b + epsilon * sum(|b|)
    subject to  lower <= b <= upper,  and sum(b) stays what it is at the start.

The nu forms fix two sums: that of the variables before `split`, and that of the rest. See Chang
and Lin, "LIBSVM: a library for support vector machines", section 2; `b` is their `y * alpha`.

Independent problems over one kernel, such as pairs of classes, come in batches: their variables
stand end to end in the same arrays, so that a hundred small ones cost one trip through Python.
"""

from typing import NamedTuple

import numpy as np

from gramian.runtime.jit import jit

# A problem's status. NO_MARGIN is that of a nu classifier whose margin cannot be told from 0.
SOLVED, UNFINISHED, MAX_ITER, STALLED, NO_MARGIN = range(5)


class SolverOptions(NamedTuple):
    """How to solve, as opposed to what."""

    tol: float  # the KKT violation that may remain
    max_iter: int  # SMO steps for each problem, or -1 for no limit
    shrinking: bool
    memory: float  # bytes that the kernel values of one working set may take
    threads: int


class Problems(NamedTuple):
    """A batch of problems."""

    # One entry for each variable:
    rows: np.ndarray  # its row of K
    linear: np.ndarray  # p
    lower: np.ndarray
    upper: np.ndarray
    # One entry for each problem:
    edges: np.ndarray  # where its variables begin; one more entry says where all end
    split: np.ndarray  # how many of them share the first sum
    tol_scale: np.ndarray  # its tolerance is this multiple of `SolverOptions.tol`
    epsilon: float = 0.0


class State(NamedTuple):
    """Where the solver stands. It starts from any feasible `coef`, and updates all in place."""

    # One entry for each variable:
    coef: np.ndarray  # b
    gradient_coef: np.ndarray  # the b that `neg_gradient` belongs to; `coef` once solved
    neg_gradient: np.ndarray  # p - K @ gradient_coef
    exact_coef: np.ndarray  # the last b whose gradient was free of float32 rounding
    # One entry for each problem:
    multipliers: np.ndarray  # the Lagrange multipliers of its two sums, of shape (problems, 2)
    kkt_violation: np.ndarray
    n_iter: np.ndarray  # SMO steps
    status: np.ndarray

    @classmethod
    def warm(
        cls,
        problems: Problems,
        coef: np.ndarray,
        gradient_coef: np.ndarray,
        neg_gradient: np.ndarray,
        exact_coef: np.ndarray,
    ) -> "State":
        """A start at `coef`, with the gradient known at `gradient_coef`. It keeps the arrays."""
        count = len(problems.split)
        return cls(
            coef,
            gradient_coef,
            neg_gradient,
            exact_coef,
            multipliers=np.zeros((count, 2)),
            kkt_violation=np.zeros(count),
            n_iter=np.zeros(count, np.int64),
            status=np.zeros(count, np.int64),
        )

    @classmethod
    def cold(cls, problems: Problems, coef: np.ndarray | None = None) -> "State":
        """A start at `coef`, by default 0, with the gradient known only at 0."""
        size = len(problems.rows)
        coef = np.zeros(size) if coef is None else coef
        return cls.warm(problems, coef, np.zeros(size), problems.linear.copy(), np.zeros(size))


class Variables(NamedTuple):
    """One problem's variables, or the part of them that is being worked on."""

    rows: np.ndarray
    neg_gradient: np.ndarray
    coef: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    split: int
    epsilon: float


@jit(brief=True)
def variables_of(problems: Problems, state: State, k: int) -> Variables:
    """A view of problem `k`."""
    span = slice(problems.edges[k], problems.edges[k + 1])
    return Variables(
        problems.rows[span],
        state.neg_gradient[span],
        state.coef[span],
        problems.lower[span],
        problems.upper[span],
        problems.split[k],
        problems.epsilon,
    )
