"""Several column transformers as one scikit-learn transformer."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import scipy.sparse
from sklearn.base import BaseEstimator, TransformerMixin

from gramian.preprocessing.number import Ranged
from gramian.preprocessing.target import ClassTarget, ScaledTarget
from gramian.preprocessing.transformer import Levels, Transformer
from gramian.stats.splitters import Split, assign_folds

_FOLDS = 5


class Preprocessor(TransformerMixin, BaseEstimator):
    """Turn an encoded table, with NaN for its missing cells, into what an estimator takes.

    The outputs are in the order of their input columns.

    Parameters
    ----------
    transformers : list of Transformer
        They are fitted in place.
    target : ScaledTarget, ClassTarget or None
        Scales `y` for the transformers, as the first chunk decides. With None, `y` is not used.

    Attributes
    ----------
    n_features_in_ : int
    origin_ : ndarray of int
        The input column of each output.
    """

    def __init__(
        self, transformers: list[Transformer], target: ScaledTarget | ClassTarget | None = None
    ) -> None:
        self.transformers = transformers
        self.target = target

    @property
    def origin_(self) -> np.ndarray:
        return self._origins()[self.order()]

    def order(self) -> np.ndarray:
        """Return each output's place among those of the transformers, laid side by side."""
        return np.argsort(self._origins(), kind="stable")

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from these rows alone. `y` holds values, or positions in the list of classes."""
        self._start(X, y)
        return self.partial_fit(X, y)

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Learn from one more chunk of rows."""
        if not hasattr(self, "n_features_in_"):
            self._start(X, y)
        targets = self._targets(y)
        for transformer in self.transformers:
            transformer.partial_fit(X, targets)
        return self

    def fit_transform(self, X: Any, y: Any = None, splits: Sequence[Any] | None = None) -> Any:
        """Fit, and return outputs to train on: those learned from `y` are out of fold.

        `splits` are pairs of training and test positions. Pass those that validation uses, so that
        groups stay apart. The default is five folds that keep copies of a row together.
        """
        if self.target is None:
            return self.fit(X).transform(X)
        self._start(X, y)
        if splits is None:
            splits = assign_folds(X, None, min(_FOLDS, len(y))).splits()
        folds = [Split(*map(np.asarray, split)) for split in splits]
        targets = self._targets(y)
        return self._joined([each.fit_transform(X, targets, folds) for each in self.transformers])

    def transform(self, X: Any) -> Any:
        """Return the outputs, as float64. Sparse rows stay sparse."""
        return self._joined([transformer.transform(X) for transformer in self.transformers])

    def average_row(self) -> np.ndarray:
        """Return the outputs of an average training row."""
        return np.concatenate([each.average() for each in self.transformers])[self.order()]

    def output_names(self, names: Sequence[str], levels: Levels) -> list[str]:
        """Name the outputs, as "Age" or "Sex=male", from the inputs' names and levels."""
        suffixes = [suffix for each in self.transformers for suffix in each.suffixes(levels)]
        pairs = zip(self.origin_, self.order(), strict=True)
        return [names[column] + suffixes[place] for column, place in pairs]

    def outside(self, X: Any) -> Any:
        """Mark the numbers that lie beyond the training range by more than its whole width."""
        if scipy.sparse.issparse(X):
            return self._ranged()[0].outside(X)
        marks = np.zeros(X.shape, bool)
        for transformer in self._ranged():
            marks[:, transformer.columns] = transformer.outside(X)
        return marks

    def value_range(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each input's training range without its wild values; NaN if it is no number."""
        low, high = np.full((2, self.n_features_in_), np.nan)
        for transformer in self._ranged():
            low[transformer.columns] = transformer.low_
            high[transformer.columns] = transformer.high_
        return low, high

    def _start(self, X: Any, y: Any) -> None:
        self.n_features_in_ = int(X.shape[1])
        for transformer in self.transformers:
            transformer.reset()
        if self.target is not None:
            self.target.fit(y)

    def _targets(self, y: Any) -> np.ndarray | None:
        return None if self.target is None else self.target.transform(y).reshape(len(y), -1)

    def _ranged(self) -> list[Ranged]:
        return [each for each in self.transformers if isinstance(each, Ranged)]

    def _origins(self) -> np.ndarray:
        return np.concatenate([transformer.origins() for transformer in self.transformers])

    def _joined(self, blocks: list[Any]) -> Any:
        if len(blocks) == 1:
            return blocks[0]
        return np.take(np.hstack(blocks), self.order(), axis=1)
