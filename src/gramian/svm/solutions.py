"""All the machines of one fit, over merged samples, and their coefficients row by row."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from gramian.operators.base import Operator
from gramian.operators.factory import AnyKernel
from gramian.svm.formulations import Batch, DualSolution
from gramian.svm.one_vs_one import groups_of
from gramian.svm.samples import Samples
from gramian.svm.solver.decomposition import rounding_error
from gramian.svm.solver.problem import MAX_ITER, NO_MARGIN, SOLVED, Settings


class TrainingData(NamedTuple):
    """The caller's rows, checked, with their merged form."""

    X: Any
    samples: Samples
    weights: np.ndarray  # of the caller's rows; 0 leaves a row out


class OneVsOneLayout(NamedTuple):
    """How the samples are divided among machines."""

    weight: np.ndarray  # class weights included
    classes: np.ndarray  # the class codes that have weight; empty if there are no classes
    class_of: np.ndarray  # each sample's place among them, or 0
    batches: list[Batch]


class Setup(NamedTuple):
    """All that a fit needs which does not depend on C."""

    data: TrainingData
    kernel: AnyKernel
    operator: Operator
    layout: OneVsOneLayout


class Solutions(NamedTuple):
    setup: Setup
    by_batch: list[DualSolution]  # for each batch

    def with_batches(self) -> Iterator[tuple[Batch, DualSolution]]:
        return zip(self.setup.layout.batches, self.by_batch, strict=True)

    @property
    def steps(self) -> np.ndarray:
        return np.concatenate([solution.state.steps for solution in self.by_batch])

    def equals(self, other: "Solutions") -> bool:
        return all(
            np.array_equal(ours.intercept, theirs.intercept)
            and np.array_equal(ours.coef, theirs.coef)
            for ours, theirs in zip(self.by_batch, other.by_batch, strict=True)
        )

    def intercepts(self) -> np.ndarray:
        """For the kernel as the user knows it, not as the operator may have centred it."""
        intercepts = [
            solution.intercept
            - self.setup.operator.origin_values(batch.members, solution.coef, batch.edges)
            for batch, solution in self.with_batches()
        ]
        return np.concatenate(intercepts)

    def convergence_warning(self, settings: Settings) -> str | None:
        """Why the solver stopped short, if it did."""
        unsolved = [
            (solution.remaining_violation(k), solution.state.status[k])
            for solution in self.by_batch
            for k in np.flatnonzero(solution.state.status != SOLVED).tolist()
        ]
        if not unsolved:
            return None
        kkt_violation, status = max(unsolved)
        remaining = f"with an optimality gap of {kkt_violation:.3g} (tol={settings.tol:g})"
        if status == MAX_ITER:
            return (
                f"Solver terminated early (max_iter={settings.max_iter}) {remaining}. Raise "
                "max_iter, or standardise the features."
            )
        if status == NO_MARGIN:
            return (
                f"The solver stalled {remaining}, because this nu leaves no margin, or one too "
                "narrow to resolve. Raise nu, or standardise the features."
            )
        return (
            f"The solver stalled {remaining}. The likely cause is that the kernel values or C are "
            "too large for this tolerance: standardise the features, lower C or raise tol."
        )

    def outputs(self, targets: np.ndarray, settings: Settings) -> np.ndarray:
        """Each machine's value for each of the samples `targets`."""
        operator, layout = self.setup.operator.whole, self.setup.layout
        tol = settings.tol * self.by_batch[0].problems.unit.min()
        sources, coef = self._table("coef", None)
        counts = np.bincount(layout.class_of[sources], minlength=len(layout.classes))
        worst = np.abs(coef).max(axis=0, initial=0)
        if (
            rounding_error(operator.rounding, sources, worst, np.zeros(len(worst)))
            > tol * len(coef) ** 0.5
        ):
            operator = operator.exact
        intercepts = np.concatenate([solution.intercept for solution in self.by_batch])
        out = np.zeros((len(intercepts), len(targets)))
        for members, weights, columns in groups_of(coef, counts):
            out[columns] += operator.multiply(
                targets, sources[members], weights, settings.threads
            ).T
        return np.add(out.T, intercepts, order="C")

    def dual_coefficients(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """`support_`, `n_support_` and `dual_coef_`, over the caller's rows."""
        (_, samples, weights), layout = self.setup.data, self.setup.layout
        supporting, coef = self._table("coef", None)
        place = np.full(len(samples.target), -1)
        place[supporting] = np.arange(len(supporting))
        rows = np.flatnonzero((place[samples.of_row] >= 0) & (weights > 0))
        rows = rows[np.argsort(layout.class_of[samples.of_row[rows]], kind="stable")]
        columns = place[samples.of_row[rows]]
        coef = coef.take(columns, axis=1)
        if len(rows) > len(supporting):
            copied = np.flatnonzero(np.bincount(columns)[columns] > 1)
            distinct, sample = np.unique(columns[copied], return_inverse=True)
            limit = self._table("limit", supporting[distinct])[1][:, sample]
            coef[:, copied] = _share_out(coef[:, copied], limit, sample, weights[rows[copied]])
            kept = coef.any(axis=0)
            rows, coef = rows[kept], coef.compress(kept, axis=1)
        counts = np.bincount(layout.class_of[samples.of_row[rows]], None, len(layout.classes) or 1)
        return rows, counts, coef

    def _table(self, field: str, samples: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """A field of the machines in the layout of `dual_coef_`; by default for all that count."""
        layout = self.setup.layout
        entries = [
            (batch, solution, np.flatnonzero(solution.coef))
            for batch, solution in self.with_batches()
        ]
        if samples is None:
            counted = np.zeros(len(layout.weight), np.bool_)
            for batch, _, used in entries:
                counted[batch.members[used]] = True
            samples = np.flatnonzero(counted)
            samples = samples[np.argsort(layout.class_of[samples], kind="stable")]
        place = np.full(len(layout.weight), -1)  # the others go to a spare last column
        place[samples] = np.arange(len(samples))
        table = np.zeros((max(1, len(layout.classes) - 1), len(samples) + 1))
        for batch, solution, used in entries:
            table[batch.line[used], place[batch.members[used]]] = getattr(solution, field)[used]
        return samples, table[:, :-1]


def _share_out(
    coef: np.ndarray, limit: np.ndarray, sample: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Fill a sample's copies one after another, which leaves the fewest support vectors."""
    order = np.argsort(sample, kind="stable")
    before, total = np.empty(len(sample)), np.bincount(sample, weights)[sample]
    running = np.cumsum(weights[order]) - weights[order]
    before[order] = running - running[np.searchsorted(sample[order], sample[order])]
    size = np.abs(coef)
    left = np.divide(size, limit, out=np.zeros(size.shape), where=size > 0) * total - before
    crumb = 1e-12 * (left + before)
    full = (left > weights - crumb) | ((size == limit) & (size > 0))
    return np.sign(coef) * limit / total * np.where(full, weights, left * (left > crumb))
