"""Solves one large or hard problem: narrows it to the variables that matter, block by block."""

import math

import numpy as np

from gramian.operators.base import Operator
from gramian.operators.cpu.lazy_block import LazyBlock
from gramian.runtime.jit import jit
from gramian.runtime.progress import report
from gramian.runtime.scratch import scratch
from gramian.runtime.threads import checkpoint
from gramian.svm.solver import newton, smo
from gramian.svm.solver.problem import (
    MAX_ITER,
    SOLVED,
    STALLED,
    Problems,
    Settings,
    State,
    Variables,
)
from gramian.svm.solver.selection import (
    compute_intercept,
    find_violators,
    positions,
    select_working_set,
    shrink,
    subtract_from_gradient,
    unshrink,
)

_SLACK = 0.1  # variables within this share of the gap of violating count as near
_SHRINK_BELOW = 0.6  # narrow the problem once the near ones are at most this share of it
_NARROWED_AIM = 0.15  # and then reduce their gap by this factor before looking at the rest
_BLOCK_AIM = 0.1  # the same for one block, whose gap soon says little of the whole
_WHOLE_AIM = 1e-4  # and for a block that holds all variables
_BLOCK_BASE, _THIN_BLOCK_BASE = 256, 512
_HEAVY_SHARE = 1 / 6  # of variables in use; past it, K will be read several times over
_NOBODY = np.empty(0, np.int64)
_NOISE_MARGIN = 3  # the gap can be wrong by about this many typical errors
_MOST_CHECKS = 5


@jit(brief=True)
def variables(problems: Problems, state: State, k: int) -> Variables:
    """A view of problem `k`."""
    span = slice(problems.edges[k], problems.edges[k + 1])
    rows, lower, upper = problems.rows[span], problems.lower[span], problems.upper[span]
    split, epsilon = problems.split[k], problems.epsilon
    return Variables(rows, state.neg_gradient[span], state.coef[span], lower, upper, split, epsilon)


@jit(brief=True)
def rounding_error(
    rounding: np.ndarray, rows: np.ndarray, coef: np.ndarray, exact_coef: np.ndarray
) -> float:
    """A bound, in practice, on the rounding error of `K[:, rows] @ (coef - checked)`."""
    variance = 0.0
    for t in range(len(rows)):
        variance += (rounding[rows[t]] * (coef[t] - exact_coef[t])) ** 2
    return _NOISE_MARGIN * math.sqrt(variance)


class _GiveUp(Exception):
    """Unwinds to `run`; the slopes may then be out of date."""


class Decomposition:
    def __init__(
        self, operator: Operator, problems: Problems, state: State, k: int, settings: Settings
    ) -> None:
        self.operator, self.state, self.k, self.settings = operator, state, k, settings
        span = slice(problems.edges[k], problems.edges[k + 1])
        self.all, self.linear = variables(problems, state, k), problems.linear[span]
        self.gradient_coef, self.exact_coef = state.gradient_coef[span], state.exact_coef[span]
        self.tol, self.steps = settings.tol * problems.unit[k], int(state.steps[k])
        self.zigzag = 0.0  # nanoseconds of pair steps since the last Newton step
        self.effort = 0.0  # nanoseconds since the gap last halved
        self.patience = 5e8 + 1e6 * len(self.linear)
        self.first_violation = self.best_violation = math.inf

    def run(self) -> None:
        v, state = self.all, self.state
        v.neg_gradient[:] -= self._product(self.operator, v.coef - self.gradient_coef)
        for checks in range(_MOST_CHECKS):
            try:
                kkt_violation, gave_up = self._descend(v, self.tol), False
                if (
                    rounding_error(self.operator.rounding, v.rows, v.coef, self.exact_coef)
                    <= self.tol
                ):
                    break
            except _GiveUp:
                gave_up = True
            kkt_violation = self._check()
            if kkt_violation < self.tol or self._out_of_steps:
                break
            if gave_up and self.operator is self.operator.exact:
                break
            if gave_up or checks > 0:
                self.operator, self.effort, self.best_violation = (
                    self.operator.exact,
                    0.0,
                    kkt_violation,
                )
        self.gradient_coef[:], kkt_violation = v.coef, max(kkt_violation, self._resolution())
        state.multipliers[self.k], state.kkt_violation[self.k], state.steps[self.k] = (
            compute_intercept(v),
            kkt_violation,
            self.steps,
        )
        state.status[self.k] = (
            SOLVED if kkt_violation < self.tol else MAX_ITER if self._out_of_steps else STALLED
        )

    @property
    def _out_of_steps(self) -> bool:
        return self.steps == self.settings.max_iter

    def _resolution(self) -> float:
        """The smallest gap that even float64 can vouch for."""
        v = self.all
        return (
            rounding_error(self.operator.exact.rounding, v.rows, v.coef, np.zeros(len(v.coef)))
            / _NOISE_MARGIN
        )

    def _product(self, operator: Operator, coef: np.ndarray) -> np.ndarray | float:
        rows, used = self.all.rows, positions(coef != 0)
        if not len(used):
            return 0.0
        return operator.multiply(rows, rows[used], coef[None, used], self.settings.threads)[:, 0]

    def _check(self) -> float:
        """Compute the slopes afresh in float64, and return the gap."""
        v = self.all
        v.neg_gradient[:], self.exact_coef[:] = (
            self.linear - self._product(self.operator.exact, v.coef),
            v.coef,
        )
        if not np.isfinite(v.neg_gradient).all():
            raise ValueError(
                "The dual coefficients or intercepts are not finite. The kernel values or C are "
                "too large: standardise the features, or lower C."
            )
        return find_violators(v, 0.0, np.empty((2, 2)), np.empty(len(v.rows), np.bool_))[0]

    def _descend(self, v: Variables, goal: float) -> float:
        """Improve `v` until its gap, which is returned, is below `goal`."""
        n = len(v.rows)
        extremes, active_set, chosen = np.empty((2, 2)), np.empty(n, np.bool_), _NOBODY
        while True:
            checkpoint()
            kkt_violation, n_active, free = find_violators(v, _SLACK, extremes, active_set)
            if kkt_violation < goal:
                return kkt_violation
            if self.effort > self.patience or self._out_of_steps:
                raise _GiveUp
            if v is self.all:
                self._watch(kkt_violation)
            size, roomiest = self._block_sizes(n, free)
            aim = None
            if n <= roomiest:
                members, aim = np.arange(n), max(0.9 * goal, _WHOLE_AIM * kkt_violation)
            elif n_active <= roomiest:
                members, aim = (
                    positions(active_set),
                    max(0.9 * self.tol, _BLOCK_AIM * kkt_violation),
                )
            elif n_active < _SHRINK_BELOW * n and self.settings.shrinking:
                members = positions(active_set)
            else:
                members = chosen = select_working_set(v, extremes, chosen, size)
                aim = max(0.5 * self.tol, _BLOCK_AIM * kkt_violation)
            part = shrink(v, members)
            try:
                if aim is None:
                    self._descend(part, max(self.tol, _NARROWED_AIM * kkt_violation))
                else:
                    with scratch(self.operator.dtype) as space:
                        K = self.operator.block(part.rows, space, self.settings.threads)
                        self._solve_block(K, part, extremes, aim)
            finally:
                others, rows, moved, steps = unshrink(v, members, part)
            if not len(moved):
                raise _GiveUp
            if len(others):
                change = self.operator.multiply(rows, moved, steps[None], self.settings.threads)
                subtract_from_gradient(v, others, change)
            self.effort += 5e4 + 0.1 * n * len(moved)

    def _block_sizes(self, n: int, free: int) -> tuple[int, int]:
        """How many variables to choose, and how many to take if that is all that matter.

        A block that holds all free variables needs few rounds, and each round updates `n` slopes.
        """
        largest = self.settings.largest_block(self.operator.dtype)
        # A nearly diagonal K couples few variables, and its updates are cheap.
        thin = self.operator.whole is not self.operator
        size = int(4 * math.sqrt(n)) + (_THIN_BLOCK_BASE if thin else _BLOCK_BASE + free)
        return min(largest, size), min(largest, size * 3 // 2)

    def _solve_block(self, K: np.ndarray, v: Variables, extremes: np.ndarray, goal: float) -> None:
        n = len(v.rows)
        block = LazyBlock.filled(K, v.rows)
        first_step = self.steps
        step_cost = 70 + K.itemsize * n / 32
        gradient_coef, active_set, budget = v.coef.copy(), np.empty(n, np.bool_), 2 * n + 500
        for _ in range(50):
            if self.settings.max_iter >= 0:
                budget = min(budget, self.settings.max_iter - self.steps)
            steps, met = smo.run_smo(
                block, v, gradient_coef, extremes, goal, budget, self.steps - first_step
            )
            self.steps += steps
            self.zigzag += steps * step_cost
            self.effort += steps * step_cost
            if met or self._out_of_steps:
                return
            checkpoint()
            kkt_violation, _, free = find_violators(v, 0.0, extremes, active_set)
            if 2 < free <= newton.MOST_FREE and self.zigzag > newton.cost(free):
                newton.step(block, v, gradient_coef)
                self.zigzag, self.effort = 0.0, self.effort + newton.cost(free)
                kkt_violation, _, free = find_violators(v, 0.0, extremes, active_set)
            if kkt_violation < goal:
                return
            # Pair steps until the next Newton step is due, or for 20 ms at most.
            due = min(newton.cost(free) - self.zigzag, 2e7)
            budget = max(n, int(due / step_cost) + 1)

    def _watch(self, kkt_violation: float) -> None:
        """Follow the whole problem: for a stall, for the progress bar, and for heavy use of K."""
        coef = self.all.coef
        if self.first_violation == math.inf:
            self.first_violation = kkt_violation
        if kkt_violation < self.best_violation / 2:
            self.best_violation, self.effort = kkt_violation, 0.0
            report(
                "solving",
                math.log(self.first_violation / kkt_violation),
                math.log(self.first_violation / self.tol) + 1,
            )
        if self.operator is self.operator.exact and kkt_violation < self._resolution():
            raise _GiveUp
        if kkt_violation > 50 * self.tol and np.count_nonzero(coef) > _HEAVY_SHARE * len(coef):
            self.operator = self.operator.for_heavy_use(self.settings.threads)
