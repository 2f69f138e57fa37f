"""Solves a batch of problems: the small ones in compiled sweeps, the others one by one.

The solver works on float32 kernel values where it can. It keeps an estimate of the error that
this causes, and checks in float64 whenever that error could matter beside the tolerance.
"""

import numpy as np

from gramian.operators.base import Operator
from gramian.operators.cpu.lazy_block import RowSource, empty_block
from gramian.runtime.jit import jit
from gramian.runtime.raw import borrowed
from gramian.runtime.scratch import scratch
from gramian.svm.solver import smo
from gramian.svm.solver.decomposition import Decomposition, rounding_error, variables
from gramian.svm.solver.problem import SOLVED, UNFINISHED, Problems, Settings, State
from gramian.svm.solver.selection import compute_intercept, find_violators

_LARGEST_WHOLE = 2048


def solve(operator: Operator, problems: Problems, state: State, settings: Settings) -> None:
    """Move `state` to the optimum of each problem, or as near as it can get."""
    tolerances = settings.tol * problems.unit
    state.status[:] = UNFINISHED
    _accept_optimal(problems, state, tolerances, operator.rounding)
    if (state.status == SOLVED).all():
        return
    # Float32 is of no use if one coefficient at its bound would err by more than the tolerance.
    box = (problems.upper - problems.lower).mean() + problems.epsilon
    if state.gradient_coef.any():  # a warm start shows how large the coefficients really get
        box = min(box, 10 * np.abs(state.gradient_coef).max() + problems.epsilon)
    if operator is not operator.exact and not operator.rounding.mean() * box <= tolerances.min():
        if (state.gradient_coef != state.exact_coef).any():
            state.gradient_coef[:], state.neg_gradient[:], state.exact_coef[:] = (
                0,
                problems.linear,
                0,
            )
        solve(operator.exact, problems, state, settings)
        state.exact_coef[:] = state.coef
        return
    sizes = problems.edges[1:] - problems.edges[:-1]
    whole = min(_LARGEST_WHOLE, settings.largest_block(operator.dtype))
    small = np.flatnonzero((state.status == UNFINISHED) & (sizes <= whole))
    if len(small) and (source := operator.row_source(int(sizes[small].max()))):
        with scratch(operator.dtype) as space:
            limit = int(settings.max_iter)
            _sweep(source, operator.diagonal, space, small, problems, state, tolerances, limit)
        _accept_optimal(problems, state, tolerances, operator.rounding)
    for k in np.flatnonzero(state.status == UNFINISHED).tolist():
        Decomposition(operator, problems, state, k, settings).run()


@jit
def _sweep(
    source: RowSource,
    diagonal: np.ndarray,
    space: np.ndarray,
    chosen: np.ndarray,
    problems: Problems,
    state: State,
    tolerances: np.ndarray,
    max_iter: int,
) -> None:
    """Take each problem whole, and give it as many steps as an easy one needs."""
    source, extremes = borrowed(source), np.empty((2, 2))
    for k in chosen:
        v, gradient_coef = (
            variables(problems, state, k),
            state.gradient_coef[problems.edges[k] : problems.edges[k + 1]],
        )
        block = empty_block(source, v.rows, diagonal, space)
        smo.update_gradient(block, v, gradient_coef)
        find_violators(v, 0.0, extremes, np.empty(len(gradient_coef), np.bool_))
        budget = 3 * len(gradient_coef) + 1000
        if max_iter >= 0:
            budget = min(budget, max_iter - state.steps[k])
        state.steps[k] += smo.run_smo(
            block, v, gradient_coef, extremes, 0.9 * tolerances[k], budget, np.int64(0)
        )[0]


@jit(brief=True)
def _accept_optimal(
    problems: Problems, state: State, tolerances: np.ndarray, rounding: np.ndarray
) -> None:
    """Mark as solved the problems that are so beyond doubt."""
    extremes = np.empty((2, 2))
    for k in range(len(tolerances)):
        begin, end = problems.edges[k], problems.edges[k + 1]
        doubtful = state.status[k] != UNFINISHED
        for t in range(begin, end):
            doubtful |= state.coef[np.uint64(t)] != state.gradient_coef[np.uint64(t)]
        if not doubtful:
            v = variables(problems, state, k)
            state.kkt_violation[k] = find_violators(
                v, 0.0, extremes, np.empty(end - begin, np.bool_)
            )[0]
            error = rounding_error(rounding, v.rows, v.coef, state.exact_coef[begin:end])
            if state.kkt_violation[k] < tolerances[k] and error <= tolerances[k]:
                state.multipliers[k, 0], state.multipliers[k, 1] = compute_intercept(v)
                state.status[k] = SOLVED
