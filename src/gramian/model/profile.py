"""A summary of the training rows, kept with a model so that new data can be compared with it."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from scipy import sparse

from gramian.model.schema import Schema

_MOST_ROWS = 20_000  # fixes a mean to under a hundredth of a standard deviation
_MOST_LEVELS = 50  # with more, a small table's shares differ by chance


@dataclass(frozen=True, eq=False)
class Profile:
    """How each feature is distributed. For sparse data, the arrays are empty.

    Attributes
    ----------
    missing : ndarray
        For each feature, the share of rows with no value, or with a category that is not known.
    mean, spread : ndarray
        For each number, its mean and standard deviation. NaN for other features.
    shares : tuple of ndarray
        For each category of up to 50 levels, their shares of its values. Empty for the others.
    scores : dict
        The scores of the model's own test, by name.
    """

    missing: np.ndarray
    mean: np.ndarray
    spread: np.ndarray
    shares: tuple[np.ndarray, ...]
    scores: dict[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, schema: Schema, X: Any, scores: dict[str, float] | None = None) -> Self:
        """Summarise rows from `schema.encode`."""
        if sparse.issparse(X):
            return cls(np.zeros(0), np.zeros(0), np.zeros(0), (), scores or {})
        X = np.asarray(X)
        if len(X) > _MOST_ROWS:
            X = X[np.random.default_rng(0).choice(len(X), _MOST_ROWS, replace=False)]
        mean, spread = np.full((2, X.shape[1]), np.nan)
        shares = [np.zeros(0)] * X.shape[1]
        for at, (feature, column) in enumerate(zip(schema.features, X.T, strict=True)):
            values = column[~np.isnan(column)]
            if len(values) and feature.kind == "number":
                mean[at] = values.mean()
                spread[at] = values.std() if np.ptp(values) else 0.0
            elif len(values) and feature.levels and len(feature.levels) <= _MOST_LEVELS:
                counts = np.bincount(values.astype(np.intp), minlength=len(feature.levels))
                shares[at] = counts / len(values)
        return cls(np.isnan(X).mean(axis=0), mean, spread, tuple(shares), scores or {})
