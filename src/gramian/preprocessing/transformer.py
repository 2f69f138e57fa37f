"""What every column transformer offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from gramian.stats.splitters import Split

# For each input column, the labels of its categories; None for any other type of column.
Levels = Sequence[Sequence[str] | None]

# The least deviation, as a share of the target's, that an output learned from the target is scaled
# up from. A weaker one is mostly noise, and stays small.
WEAKEST_SIGNAL = 0.1
# Sines and logarithms are rounded to this many decimals. Their last bits differ between libraries,
# and even between equal angles, and a model that goes by ranks would tell such values apart.
DECIMALS = 10


class Learner(ABC):
    """Something that learns in chunks. What it has learned is in attributes that end in "_"."""

    @abstractmethod
    def partial_fit(self, X: Any, targets: Any = None) -> Self:
        """Learn from one more chunk of rows."""

    def fit(self, X: Any, targets: Any = None) -> Self:
        """Learn from these rows alone."""
        self.reset()
        return self.partial_fit(X, targets)

    def reset(self) -> None:
        """Forget what has been learned."""
        for name in self._learned():
            delattr(self, name)

    @property
    def is_fitted(self) -> bool:
        return bool(self._learned())

    def _learned(self) -> list[str]:
        return [name for name in vars(self) if name.endswith("_")]


class Transformer(Learner):
    """Turns some of the columns of an encoded table into outputs.

    `X` is always the whole table, with NaN for a missing cell. `targets` has a row for each of its
    rows, centred and of total variance 1. Each output depends on one input column only.
    """

    @abstractmethod
    def transform(self, X: Any) -> Any:
        """Return a new float64 matrix, with one column for each output."""

    @abstractmethod
    def origins(self) -> np.ndarray:
        """Return the input column of each output."""

    def suffixes(self, levels: Levels) -> list[str]:
        """Return what each output's name adds to the name of its input column."""
        return [""] * len(self.origins())

    def average(self) -> np.ndarray:
        """Return each output's mean over the training rows, or the centre that it varies about."""
        return np.zeros(len(self.origins()))

    def fit_transform(self, X: Any, targets: Any, splits: Sequence[Split]) -> Any:
        """Fit, and return the outputs. Those that use the targets are out of fold on `splits`."""
        return self.fit(X, targets).transform(X)


def out_of_fold(
    outputs_of: Callable[[Split], np.ndarray], splits: Sequence[Split], shape: tuple[int, ...]
) -> np.ndarray:
    """Give each row the outputs of the first split that tests it.

    `outputs_of` learns from a split's training rows and returns the outputs of its test rows. Rows
    that no split tests, as the earliest ones in a time series, get theirs from all the other rows.
    """
    outputs = np.zeros(shape)
    done = np.zeros(shape[0], bool)
    for train, test in splits:
        if len(new := test[~done[test]]):
            outputs[new] = outputs_of(Split(train, new))
            done[new] = True
    if not done.all():
        outputs[~done] = outputs_of(Split(np.flatnonzero(done), np.flatnonzero(~done)))
    return outputs


def cells_of(X: Any, columns: Any) -> np.ndarray:
    """Return a float64 copy of the given columns, or of the one column."""
    return np.take(np.asarray(X, np.float64), columns, axis=1)
