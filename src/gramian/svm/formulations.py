"""The five SVMs as set-ups of the one problem, and their solutions as fitted machines."""

from typing import NamedTuple

import numpy as np

from gramian.operators.base import Operator
from gramian.svm.solver.batch import solve
from gramian.svm.solver.decomposition import rounding_error
from gramian.svm.solver.problem import NO_MARGIN, SOLVED, STALLED, Problems, Settings, State

_HARD_MARGIN = 1e100  # stands in for an infinite C
_NARROW = 1e-4  # a nu classifier's margin, beside its kernel values
_ONE = np.ones(1)


class Batch(NamedTuple):
    """The samples of some binary problems, end to end, or of one regression."""

    members: np.ndarray
    target: np.ndarray  # +1 and -1, or values
    weight: np.ndarray
    line: np.ndarray  # the line of `dual_coef_` that each member's coefficient belongs in
    edges: np.ndarray

    @property
    def sizes(self) -> np.ndarray:
        return self.edges[1:] - self.edges[:-1]

    def sums(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.edges[:-1], dtype=np.float64)

    def each(self, values: np.ndarray) -> np.ndarray:
        """One value for each problem, as one for each member."""
        return values.repeat(self.sizes)

    def fill(self, limit: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        """Fill each problem's members up to `limit`, in order, until they hold its amount."""
        amount = self.each(amounts)
        share = np.minimum(limit, amount) / np.where(amount > 0, amount, 1)
        before = np.cumsum(share) - share
        left = 1 - (before - self.each(before[self.edges[:-1]]))
        # Rounding must leave no member a hair off a bound, where it would count as free.
        partial = np.where(left > 1e-12, left * amount, 0)
        return np.where(left > share - 1e-12, np.minimum(limit, amount), partial)


class DualSolution(NamedTuple):
    """A batch's functions `sum(coef * K[x, members]) + intercept`, and the solve behind them."""

    coef: np.ndarray
    limit: np.ndarray  # the largest size each coefficient may have
    intercept: np.ndarray
    scale: np.ndarray  # from the solver's coefficients to these
    C: float
    problems: Problems
    state: State

    def remaining_violation(self, k: int) -> float:
        """In the units in which the caller gave `tol`."""
        if self.scale[k] != 1:
            return float(self.state.kkt_violation[k] * self.scale[k])
        return float(self.state.kkt_violation[k] / self.problems.unit[k])

    def own_outputs(self, batch: Batch) -> np.ndarray:
        """Each classifier's value at each of its members."""
        products = self.problems.linear - self.state.neg_gradient
        return products * batch.each(self.scale) + batch.each(self.intercept)


def solve_c_svc(
    operator: Operator, batch: Batch, settings: Settings, C: float, earlier: DualSolution | None
) -> DualSolution:
    C = min(float(C), _HARD_MARGIN)
    limit, ones = C * batch.weight, np.ones(len(batch.sizes))
    box = _signed_box(batch.target, limit)
    problems = Problems(batch.members, batch.target, *box, batch.edges, batch.sizes, ones)
    state = _resume(batch, problems, C, earlier) or State.cold(problems, np.zeros(len(limit)))
    solve(operator, problems, state, settings)
    return DualSolution(state.coef, limit, state.multipliers[:, 0], ones, C, problems, state)


def solve_epsilon_svr(
    operator: Operator,
    batch: Batch,
    settings: Settings,
    C: float,
    epsilon: float,
    earlier: DualSolution | None,
) -> DualSolution:
    C = min(float(C), _HARD_MARGIN)
    limit, (centred, centre, unit) = C * batch.weight, _centred(batch)
    layout = batch.edges, batch.sizes, unit
    problems = Problems(batch.members, centred, -limit, limit, *layout, float(epsilon))
    state = _resume(batch, problems, C, earlier) or State.cold(problems, np.zeros(len(limit)))
    solve(operator, problems, state, settings)
    return DualSolution(
        state.coef, limit, centre + state.multipliers[:, 0], _ONE, C, problems, state
    )


def solve_nu_svc(operator: Operator, batch: Batch, settings: Settings, nu: float) -> DualSolution:
    """Each problem's members must come class by class. `nu` is lowered where it is infeasible."""
    lower, upper = _signed_box(batch.target, batch.weight)
    first_sign = batch.target[batch.edges[:-1]]
    in_first = batch.target == batch.each(first_sign)
    sides = np.array([batch.sums(batch.weight * side) for side in (in_first, ~in_first)])
    wanted, split = nu * sides.mean(axis=0), batch.sums(in_first).astype(np.int64)
    half = np.minimum(wanted, sides.min(axis=0))
    zeros, unit = np.zeros(len(lower)), np.ones(len(split))
    problems = Problems(batch.members, zeros, lower, upper, batch.edges, split, unit)
    state = State.cold(problems, batch.fill(upper, half) - batch.fill(-lower, half))
    margin = _solve_for_margin(operator, problems, state, settings, first_sign)
    # A class too light for its half has every row at the bound, so any wider margin on its side
    # is optimal too. Widening it by the shortfall lets the class fade out with its weight.
    widening = margin * (wanted / half - 1)
    shift = first_sign * widening * np.where(sides[0] < sides[1], -1, 1)
    scale = 1 / (margin + widening)
    coef, limit = state.coef * batch.each(scale), batch.weight * batch.each(scale)
    intercept = (state.multipliers.mean(axis=1) + shift) * scale
    return DualSolution(coef, limit, intercept, scale, 1.0, problems, state)


def _solve_for_margin(
    operator: Operator, problems: Problems, state: State, settings: Settings, first_sign: np.ndarray
) -> np.ndarray:
    """The answer will be divided by the margin, so a narrow one needs a finer tolerance."""
    unit, scale, allowed = problems.unit, np.abs(operator.diagonal).mean(), settings
    while True:
        solve(operator, problems, state, allowed)
        margin = first_sign * (state.multipliers[:, 1] - state.multipliers[:, 0]) / 2
        coarse = (margin < unit) & (state.status == SOLVED) & (unit > 1e-12 * scale)
        if not coarse.any():
            break
        # While the gap still hides the margin, refine only as far as it takes to see it.
        finer = np.minimum(state.kkt_violation / settings.tol, unit) / 10
        unit[coarse] = np.where(margin < 2 * state.kkt_violation, finer, 0.9 * margin)[coarse]
        unit[:] = np.maximum(unit, 1e-12 * scale)
        # A margin this narrow is usually none at all, and chasing it would take very long.
        if allowed is settings and ((margin + state.kkt_violation)[coarse] < _NARROW * scale).any():
            steps = 2 * state.steps.max() + 10 * np.diff(problems.edges).max() + 50_000
            if not 0 <= settings.max_iter <= steps:
                allowed = settings._replace(max_iter=int(steps))
    unresolved = (margin < np.maximum(unit, state.kkt_violation)) | (state.status != SOLVED)
    state.status[unresolved & (state.steps != settings.max_iter)] = NO_MARGIN
    return np.maximum(margin, np.maximum(state.kkt_violation, settings.tol * unit))


def solve_nu_svr(
    operator: Operator,
    batch: Batch,
    settings: Settings,
    C: float,
    nu: float,
    earlier: DualSolution | None,
) -> DualSolution:
    """Each sample has two variables: one pulls the function up, and one down."""
    C, nu = float(C), float(nu)
    limit, (centred, centre, unit) = C * batch.weight, _centred(batch)
    rows, linear = np.tile(batch.members, 2), np.tile(centred, 2)
    box = _signed_box(np.repeat([1, -1], len(limit)), np.tile(limit, 2))
    problems = Problems(rows, linear, *box, 2 * batch.edges, batch.sizes, unit)
    same_form = earlier is not None and len(earlier.state.coef) == len(rows)
    if earlier is not None and same_form and 1 <= C / earlier.C <= 1000:
        state = _grown(problems, earlier, C / earlier.C)
    else:
        filled = batch.fill(limit, nu * batch.sums(limit) / 2)
        state = State.cold(problems, np.concatenate([filled, -filled]))
    solve(operator, problems, state, settings)
    if state.status[0] == STALLED:
        # Where the tube has no width, the mass that nu demands beyond the fit's needs sits in both
        # variables of a sample. It cancels, but its rounding does not. Plain SVR has no such mass.
        no_tube = solve_epsilon_svr(operator, batch, settings, C, 0.0, None)
        if no_tube.state.status[0] == SOLVED and np.abs(no_tube.coef).sum() <= nu * limit.sum():
            return no_tube
    coef = state.coef.reshape(2, -1).sum(axis=0)
    return DualSolution(
        coef, limit, centre + state.multipliers.mean(axis=1), _ONE, C, problems, state
    )


def solve_one_class(
    operator: Operator, batch: Batch, settings: Settings, nu: float
) -> DualSolution:
    zeros, mass = np.zeros(len(batch.members)), nu * batch.sums(batch.weight)
    layout = batch.edges, batch.sizes, np.minimum(mass, 1)
    problems = Problems(batch.members, zeros, zeros, batch.weight, *layout)
    state = State.cold(problems, batch.fill(batch.weight, mass))
    solve(operator, problems, state, settings)
    # Rows on the boundary lie within the tolerance of it, on either side. Drawing it just outside
    # them all leaves only rows at their bound as outliers, and those weigh at most nu.
    inside = state.neg_gradient[state.coef < batch.weight]
    edge = inside.max() if len(inside) else state.multipliers[0, 0]
    doubt = rounding_error(
        operator.rounding, batch.members, state.coef, state.exact_coef
    ) + 1e-13 * abs(edge)
    intercept = np.maximum(state.multipliers[:, 0], edge + min(doubt, settings.tol))
    return DualSolution(state.coef, batch.weight, intercept, _ONE, 1.0, problems, state)


def _signed_box(signs: np.ndarray, limit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    signed = signs * limit
    return np.minimum(signed, 0), np.maximum(signed, 0)


def _centred(batch: Batch) -> tuple[np.ndarray, float, np.ndarray]:
    """The target less its mean, that mean, and a unit that keeps `tol` in scale with the target."""
    shares = batch.weight / batch.weight.sum()
    centre = float((shares * batch.target).sum())
    centred = batch.target - centre
    spread = np.sqrt((shares * centred * centred).sum()) if np.ptp(batch.target) > 0 else 1.0
    return centred, centre, np.array([np.clip(1.0, 1e-6 * spread, spread)])


def _resume(
    batch: Batch, problems: Problems, C: float, earlier: DualSolution | None
) -> State | None:
    """A start from the same batch's machines at a smaller C, or with more members in play."""
    if earlier is None or not 1 <= C / earlier.C <= 1000:
        return None
    old = earlier.state
    if C == earlier.C:
        coef = np.clip(old.coef, problems.lower, problems.upper)
        excess = batch.sums(coef)
        side = batch.each(np.sign(excess))
        coef -= side * batch.fill(np.maximum(side * coef, 0), np.abs(excess))
        return State.at(
            coef, old.coef.copy(), old.neg_gradient.copy(), old.exact_coef.copy(), len(excess)
        )
    # Where most coefficients are at their limit they will stay there, and so grow with C.
    at_limit = np.abs(old.coef) == earlier.limit
    grows = 2 * batch.sums(at_limit) > batch.sums(old.coef != 0)
    return _grown(problems, earlier, batch.each(np.where(grows, C / earlier.C, 1.0)))


def _grown(problems: Problems, earlier: DualSolution, growth: np.ndarray | float) -> State:
    old = earlier.state
    coef = np.clip(growth * old.coef, problems.lower, problems.upper)
    for bound in problems.lower, problems.upper:
        np.copyto(coef, bound, where=np.abs(coef - bound) <= 1e-15 * np.abs(coef))
    neg_gradient = old.neg_gradient - (growth - 1) * (problems.linear - old.neg_gradient)
    return State.at(coef, coef.copy(), neg_gradient, growth * old.exact_coef, len(problems.split))
