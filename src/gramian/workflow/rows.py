"""Labelled rows, and the ways they are divided: a test set, folds, a sample."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gramian.model.schema import Schema
from gramian.model.target import Target
from gramian.runtime.errors import InputError
from gramian.stats.splitters import Folds, Split, assign_folds
from gramian.workflow.results import Holdout

FOLDS = 5
_FEWEST_PER_CLASS = 3  # one to test on, and two to cross-validate
_SAMPLED_FOR_RARE_CLASSES = 1000  # shared among all the classes


@dataclass(frozen=True)
class Rows:
    """Encoded features with their answers.

    `numbers` are the rows' places in the file. Test rows also have `units`, from `units_in`.
    """

    schema: Schema
    target: Target
    X: Any
    y: np.ndarray
    groups: np.ndarray | None
    numbers: np.ndarray
    units: Any = None

    def __len__(self) -> int:
        return len(self.y)

    def units_in(self, folds: Folds) -> np.ndarray:
        """Number the rows so that those which do not count as independent are equal."""
        return folds.units if self.groups is None else self.groups

    def take(self, rows: np.ndarray) -> "Rows":
        """Return the rows at the given positions."""
        groups = None if self.groups is None else self.groups[rows]
        return Rows(
            self.schema, self.target, self.X[rows], self.y[rows], groups, self.numbers[rows]
        )

    @property
    def class_counts(self) -> np.ndarray:
        """The number of rows in each class; empty for regression."""
        if not self.target.labels:
            return np.zeros(0, np.intp)
        return np.bincount(self.y, minlength=len(self.target.labels))

    def fold_count(self) -> int:
        """Return FOLDS, or fewer if the groups or the second largest class cannot fill them."""
        members = np.arange(len(self)) if self.groups is None else self.groups
        if self.target.labels:
            per_class = [len(np.unique(members[self.y == code])) for code in np.unique(self.y)]
            return min(FOLDS, sorted([0, *per_class])[-2])
        return min(FOLDS, len(np.unique(members)))

    def folds(self, seed: int) -> list[Split]:
        """Return training and held-out positions for as many folds as can each be scored."""
        classes = self.y if self.target.labels else None
        for n_folds in range(self.fold_count(), 1, -1):
            folds = assign_folds(self.X, classes, n_folds, groups=self.groups, random_state=seed)
            if all(self._can_score(*split) for split in folds.splits()):
                return folds.splits()
        raise InputError(_too_few(self))

    def _can_score(self, known: np.ndarray, held: np.ndarray) -> bool:
        if not self.target.labels:
            return len(held) >= 2
        return np.ptp(self.y[known]) > 0 and (
            len(self.target.labels) > 2 or np.ptp(self.y[held]) > 0
        )

    def sample(self, size: int, seed: int) -> "Rows":
        """Return about `size` rows at random: classes in proportion, but enough of the rare."""
        if len(self) <= size:
            return self
        order = np.random.default_rng(seed).permutation(len(self))
        if not self.target.labels:
            return self.take(np.sort(order[:size]))
        floor = min(_SAMPLED_FOR_RARE_CLASSES, size // 2) // len(self.target.labels) + 1
        quotas = np.maximum(floor, np.round(self.class_counts * size / len(self)).astype(int))
        chosen = [order[self.y[order] == code][:quota] for code, quota in enumerate(quotas)]
        return self.take(np.sort(np.concatenate(chosen)))


def hold_out(rows: Rows, seed: int) -> tuple[Rows, Rows, Holdout]:
    """Set about a fifth of the rows aside for the test; return the rest, those, and the record."""
    n_folds = rows.fold_count()
    if n_folds < _FEWEST_PER_CLASS:
        raise InputError(_too_few(rows))
    classes = rows.y if rows.target.labels else None
    folds = assign_folds(rows.X, classes, n_folds, groups=rows.groups, random_state=seed)

    def classes_on_both_sides(fold: int) -> int:
        held = folds.of_row == fold
        return 0 if classes is None else len(np.intersect1d(classes[held], classes[~held]))

    held = folds.of_row == max(range(n_folds), key=classes_on_both_sides)
    train, test = rows.take(np.flatnonzero(~held)), rows.take(np.flatnonzero(held))
    test = replace(test, units=rows.units_in(folds)[held])
    return train, test, Holdout(len(train), len(test), folds.rule, seed)


def _too_few(rows: Rows) -> str:
    unit = "different rows" if rows.groups is None else "groups"
    advice = "" if rows.groups is None else " If the rows are independent, give --no-group."
    if not rows.target.labels:
        return f"There are too few {unit} to set some aside for a test.{advice}"
    sizes = ", ".join(
        f"{count:,} with {rows.target.in_words(code)}"
        for code, count in enumerate(rows.class_counts[:6])
    )
    return (
        f"Too few rows to tune and test: two classes must each occur in at least "
        f"{_FEWEST_PER_CLASS} {unit}. The rows are {sizes}.{advice}"
    )
