"""Which transformers prepare a schema's columns for each kind of estimator."""

from typing import Any, Literal, Self

import numpy as np
import scipy.sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import normalize

from gramian.model.schema import Schema
from gramian.preprocessing import (
    ClassTarget,
    Cycles,
    Gaps,
    Indicators,
    Numbers,
    Preprocessor,
    ScaledTarget,
    SparseNumbers,
    TargetMeans,
    Words,
)
from gramian.preprocessing.number import FAR
from gramian.preprocessing.outliers import tame_range
from gramian.preprocessing.transformer import Transformer

Purpose = Literal["svm", "linear", "penalised", "auto"]

# Past this many levels, an indicator for each is mostly zeros and learns little.
MANY_LEVELS = 30
# Of so many levels, those with this share of the rows keep an indicator beside the target means.
_COMMON_SHARE = 0.02


def preprocessor_for(schema: Schema, purpose: Purpose, n_classes: int = 0) -> Preprocessor:
    """Return the unfitted preprocessor for rows from `schema.encode`.

    Parameters
    ----------
    schema
    purpose
        - "svm": standardised numbers, never far outside their training range, and indicators.
        - "penalised": the same, but a linear model can extrapolate.
        - "linear": numbers in their own units, and indicators that leave coefficients unique.
        - "auto": as for "svm", and also tames long tails, marks gaps, and takes dates, free text
          and categories with many levels. It learns from the target.
    n_classes
        The number of the target's classes; 0 if it is a number.
    """
    standardize = purpose != "linear"
    reach = FAR if purpose in ("svm", "auto") else np.inf
    if schema.sparse_width:
        return Preprocessor([SparseNumbers(np.arange(len(schema.names)), standardize, reach)])
    if purpose == "auto":
        target = ClassTarget(n_classes) if n_classes else ScaledTarget()
        return Preprocessor(_for_every_kind(schema), target)
    if texts := [feature.name for feature in schema.features if feature.kind == "text"]:
        raise ValueError(f'Only "auto" prepares free text, such as the column {texts[0]!r}.')
    transformers: list[Transformer] = []
    if len(numbers := _columns(schema, "number", "date")):
        transformers.append(Numbers(numbers, standardize, reach))
    if len(categories := _columns(schema, "category")):
        n_levels = _level_counts(schema)[categories]
        transformers.append(Indicators(categories, n_levels, drop_first=purpose == "linear"))
    return Preprocessor(transformers)


def output_names(schema: Schema, preprocessor: Preprocessor) -> list[str]:
    """Name the prepared columns: "Age", "Sex=male"."""
    return preprocessor.output_names(schema.names, [feature.levels for feature in schema.features])


def _for_every_kind(schema: Schema) -> list[Transformer]:
    transformers: list[Transformer] = []
    if len(numbers := _columns(schema, "number")):
        transformers.append(Numbers(numbers, tame=True))
    if len(dates := _columns(schema, "date")):
        # Nothing says that a trend goes on, so a later date counts as the last one.
        transformers.append(Numbers(dates, reach=0.0))
        transformers += map(Cycles, dates.tolist())
    n_levels = _level_counts(schema)
    categories = _columns(schema, "category")
    if len(few := categories[n_levels[categories] <= MANY_LEVELS]):
        transformers.append(Indicators(few, n_levels[few]))
    if len(many := categories[n_levels[categories] > MANY_LEVELS]):
        transformers.append(Indicators(many, n_levels[many], min_share=_COMMON_SHARE))
        transformers += map(TargetMeans, many.tolist(), n_levels[many].tolist())
    transformers += map(Words, _columns(schema, "text").tolist())
    return [*transformers, Gaps(np.arange(len(schema.features)))]


def _columns(schema: Schema, *kinds: str) -> np.ndarray:
    return np.flatnonzero([feature.kind in kinds for feature in schema.features])


def _level_counts(schema: Schema) -> np.ndarray:
    return np.array([len(feature.levels or ()) for feature in schema.features])


# Sparse data wider and emptier than this is treated as counts of words.
WORD_COLUMNS = 1_000
WORD_DENSITY = 0.01
# A wild value is further than this from the mean, in deviations, even among 20 rows.
_SUSPECT_DEVIATIONS = 2.5


class Preparation(TransformerMixin, BaseEstimator):
    """Turn the matrix from `Schema.encode` into what an estimator takes.

    A missing number becomes the training mean. A category becomes one 0/1 column for each level
    in the training rows; a missing or unknown one gets each level's share of those rows. Sparse
    data is only divided by each column's largest absolute value, and stays sparse.

    Parameters
    ----------
    schema : Schema
    standardize : bool
        Give numbers mean 0 and standard deviation 1, after capping wild values, which would
        squeeze all the others together. If False, numbers stay as they are.
    drop_first : bool
        Give a category's first level no column, so that a linear model's coefficients are unique.

    Attributes
    ----------
    origin_, level_ : ndarray of int
        For each output column, its input column, and the level it stands for (-1 for a number).
    fill_, offset_, scale_ : ndarray
        For each output column, what replaces a missing value, and then `(x - offset_) / scale_`.
    low_, high_ : ndarray
        For each input column, the range of the training rows, once capped.
    capped_ : ndarray of bool
        For each input column, whether it had wild values, and so is clipped to that range.
    unit_rows_ : bool
        Whether each row is then scaled to length 1, as very wide and empty sparse data is.
    """

    def __init__(self, schema: Schema, standardize: bool = True, drop_first: bool = False) -> None:
        self.schema = schema
        self.standardize = standardize
        self.drop_first = drop_first

    def fit(self, X: Any, y: Any = None) -> Self:
        if scipy.sparse.issparse(X):
            return self._fit_sparse(X)
        self.unit_rows_ = False
        low, high = np.fmin.reduce(X, axis=0), np.fmax.reduce(X, axis=0)
        self.low_, self.high_ = np.nan_to_num(low), np.nan_to_num(high)
        mean, deviation = _mean_and_deviation(X, self.low_, self.high_)
        self.capped_ = np.zeros(X.shape[1], bool)
        if self.standardize and self._find_caps(X, mean, deviation):
            mean, deviation = _mean_and_deviation(self._capped(X), self.low_, self.high_)
        outputs = []
        for index, feature in enumerate(self.schema.features):
            if feature.levels is None:
                offset, scale = (mean[index], deviation[index]) if self.standardize else (0, 1)
                outputs.append((index, -1, mean[index], offset, scale or 1))
                continue
            levels, counts = np.unique(X[~np.isnan(X[:, index]), index], return_counts=True)
            shares = list(zip(levels, counts / max(1, counts.sum()), strict=True))
            outputs += [(index, *share, 0, 1) for share in shares[self.drop_first :]]
        origin, level, self.fill_, self.offset_, self.scale_ = np.reshape(outputs, (-1, 5)).T.copy()
        self.origin_, self.level_ = origin.astype(np.int64), level.astype(np.int64)
        return self

    def _find_caps(self, X: np.ndarray, mean: np.ndarray, deviation: np.ndarray) -> bool:
        reach = np.maximum(mean - self.low_, self.high_ - mean)
        for at in np.flatnonzero(reach > _SUSPECT_DEVIATIONS * deviation):
            if self.schema.features[at].levels is None:
                tame = tame_range(X[:, at])
                self.capped_[at] = tame != (self.low_[at], self.high_[at])
                self.low_[at], self.high_[at] = tame
        return bool(self.capped_.any())

    def _capped(self, X: np.ndarray) -> np.ndarray:
        if not self.capped_.any():
            return X
        return np.where(self.capped_, np.clip(X, self.low_, self.high_), X)

    def _fit_sparse(self, X: Any) -> Self:
        width = X.shape[1]
        self.capped_ = np.zeros(width, bool)
        self.low_, self.high_ = np.zeros(width), np.zeros(width)
        np.minimum.at(self.low_, X.indices, X.data)
        np.maximum.at(self.high_, X.indices, X.data)
        largest = np.maximum(-self.low_, self.high_)
        used = np.count_nonzero(largest)
        like_words = used > WORD_COLUMNS and X.nnz < WORD_DENSITY * used * X.shape[0]
        self.unit_rows_ = bool(self.standardize and like_words)
        if self.unit_rows_:
            # Stretching each column to 1 would blow up the rare words. Shrink the few large ones.
            largest = np.maximum(largest, np.quantile(largest[largest > 0], 0.99))
        self.scale_ = np.where((largest > 0) & self.standardize, largest, 1.0)
        self.origin_, self.level_ = np.arange(width), np.full(width, -1)
        self.fill_ = self.offset_ = np.zeros(width)
        return self

    def transform(self, X: Any) -> Any:
        if scipy.sparse.issparse(X):
            prepared = X.copy()
            prepared.data /= self.scale_[prepared.indices]
            return normalize(prepared, copy=False) if self.unit_rows_ else prepared
        prepared = np.take(self._capped(np.asarray(X, np.float64)), self.origin_, axis=1)
        gaps = np.isnan(prepared)
        if (indicators := self.level_ >= 0).any():
            prepared[:, indicators] = prepared[:, indicators] == self.level_[indicators]
        np.copyto(prepared, self.fill_, where=gaps)
        if self.standardize:
            prepared -= self.offset_
            prepared /= self.scale_
        return prepared

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the output columns: "Age", "Sex=male"."""
        names, features = self.schema.names, self.schema.features
        return np.array(
            [
                names[at] if level < 0 else f"{names[at]}={(features[at].levels or ())[level]}"
                for at, level in zip(self.origin_, self.level_, strict=True)
            ],
            object,
        )

    def outside(self, X: Any) -> Any:
        """Mark the numbers that lie beyond the training range by more than its whole width."""
        width = self.high_ - self.low_
        low, high = self.low_ - width, self.high_ + width
        if not scipy.sparse.issparse(X):
            numbers = [feature.levels is None for feature in self.schema.features]
            return ((low > X) | (high < X)) & numbers
        # A feature that training never met has no range, and most sparse rows have a few.
        beyond = ((X.data < low[X.indices]) | (X.data > high[X.indices])) & (width[X.indices] > 0)
        return scipy.sparse.csr_matrix((beyond, X.indices, X.indptr), shape=X.shape)


def _mean_and_deviation(X: np.ndarray, low: np.ndarray, high: np.ndarray) -> tuple[Any, Any]:
    """Per column, over the values present. Working within 0..1 keeps a constant one exact."""
    width = np.where(high > low, high - low, 1.0)
    unit = X - low
    unit /= width
    gaps = np.isnan(unit)
    counts = np.maximum(1, len(X) - gaps.sum(axis=0))
    unit[gaps] = 0
    mean = unit.sum(axis=0) / counts
    unit -= mean
    unit[gaps] = 0
    return low + width * mean, width * np.sqrt(np.einsum("ij,ij->j", unit, unit) / counts)
