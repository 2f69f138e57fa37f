"""One epoch of stochastic or mini-batch steps.

With variance reduction (SVRG: Johnson and Zhang, 2013) a row contributes only the change in its
gradient since the epoch began, and the full gradient at that anchor supplies the rest. The noise
then vanishes at the minimum, and the order of the rows among blocks cannot bias the answer.
"""

import math
import operator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from gramian.data.access import aligned
from gramian.data.block import VALUES_PER_CALL, Block
from gramian.descent.least_squares.objective import Iterate, Objective, Task
from gramian.descent.least_squares.scaling import Scaling
from gramian.descent.penalties import Penalty
from gramian.descent.solvers.epoch_order import run_length, shuffled, visits_to
from gramian.descent.solvers.epoch_steps import EpochPlan, take_steps
from gramian.runtime.threads import parallel_map, thread_count

Array = np.ndarray


@dataclass
class Epochs:
    """Runs epochs over an objective's rows. Blocks start from one point and are averaged.

    An epoch over chunks costs one pass. If the stats cannot evaluate a point, the pass that does
    also runs the epoch that starts there, anchored at the point before.
    """

    objective: Objective
    batch_size: int
    random: np.random.Generator
    scheduled: bool
    _kept: dict[int, tuple[Array, Array]] = field(default_factory=dict)
    _last: tuple[Iterate, float] = field(init=False)
    _ahead: tuple[Array, Array] | None = None  # where an epoch that is already run starts and ends

    def run(self, state: Iterate, rate: float) -> Array:
        self._last = state, rate
        if self._ahead is not None and self._ahead[0] is state.theta:
            moved = self._ahead[1]
        else:
            moved = self.objective.rows.reduce(self._task(state.theta, state, rate), operator.add)
        return moved[:-1] / moved[-1]

    def at_thresholds(self, theta: Array, deltas: list[float]) -> list[Iterate]:
        """Evaluate the point that the last epoch led to, as `Objective` does."""
        if isinstance(self.objective.rows, Block) or self.objective.system is not None:
            return self.objective.at_thresholds(theta, deltas)
        states, (moved,) = self.objective.in_one_pass(theta, deltas, self._task(theta, *self._last))
        self._ahead = theta, moved
        return states

    def _task(self, start: Array, anchor: Iterate, rate: float) -> Task:
        objective = self.objective
        whole = isinstance(objective.rows, Block)
        plan = EpochPlan(
            rate=float(rate),
            decay=0.0,
            batch_size=int(self.batch_size),
            sync_every=1,
            delta=float(objective.delta),
            reduced=self.scheduled or not whole,
            has_intercept=objective.scaling.has_intercept,
        )
        seed = int(self.random.integers(2**63))
        kept = self._kept if whole else None
        return _Epoch(
            objective.scaling, objective.penalty, start, anchor, plan, self.scheduled, seed, kept
        )


@dataclass
class _Epoch:
    """One epoch, as a task for each block. `kept` remembers the visits to a block in memory."""

    scaling: Scaling
    penalty: Penalty
    start: Array
    anchor: Iterate
    plan: EpochPlan
    scheduled: bool
    seed: int
    kept: dict[int, tuple[Array, Array]] | None

    def __call__(self, block: Block) -> Array:
        """Where the epoch ends on this block, and a last entry of 1, times the block's weight."""
        if block.weight == 0:
            return np.zeros(len(self.start) + 1)
        kept = {} if self.kept is None else self.kept
        if block.number not in kept:
            kept[block.number] = visits_to(self.scaling, self.scheduled, block)
        order, weights = kept[block.number]
        # The size alone decides, so that the answer is the same on any number of threads.
        large = (
            self.scheduled and block.X.size > VALUES_PER_CALL and len(order) > 100 * len(self.start)
        )
        random = np.random.default_rng([self.seed, block.number])
        run = run_length(self.scaling, block) if large and block.is_strided else 1
        order = shuffled(order, run, random)
        walk = partial(self._walk, block, self._plan_for(block, len(order)), weights)
        ends = parallel_map(walk, np.array_split(order, 1 + large), thread_count(block.n_jobs))
        with np.errstate(all="ignore"):  # the caller looks for divergence
            return np.append(np.mean(ends, axis=0), 1) * block.weight

    def _plan_for(self, block: Block, visits: int) -> EpochPlan:
        plan = self.plan._replace(batch_size=min(self.plan.batch_size, visits))
        if not (self.scheduled or block.is_sparse):
            return plan
        # A sync costs as much as a dense row, and L2 must not overshoot between two.
        rows_per_sweep = block.X.shape[0] * block.X.shape[1] / max(block.X.size, 1)
        longest = plan.batch_size / max(2 * plan.rate * self.penalty.l2.max(), 1e-12)
        usual = rows_per_sweep * (8 if self.scheduled else 1 / 64)
        return plan._replace(sync_every=int(min(usual, longest, visits / 16)))

    def _walk(self, block: Block, plan: EpochPlan, weights: Array, order: Array) -> Array:
        plan = plan._replace(decay=self.scheduled * plan.rate / len(order))
        drift = self.anchor.gradient if plan.reduced else np.zeros(len(self.start))
        shared = (
            self.scaling.for_rows(block),
            plan,
            aligned(self.anchor.theta, 1),
            drift,
            self.penalty,
        )
        theta = aligned(self.start, 1)
        synced = aligned(self.start, 1)
        step = plan.batch_size * math.ceil(block.rows_per_call / plan.batch_size)
        for count, (piece, rows) in enumerate(block.visit(order, weights, step)):
            take_steps(piece, rows, count * step, *shared, theta, synced)
        return theta
