"""The check of `sample_weight` that every estimator shares."""

from typing import Any

import numpy as np
from sklearn.utils import check_array

from gramian.runtime.errors import InputError

NO_WEIGHT = "Every sample weight is zero, so there is nothing to fit."


def checked_weights(sample_weight: Any, rows: int, *, whole: bool = True) -> np.ndarray:
    """One float64 weight a row. Rows that are not the `whole` data may have no weight at all."""
    if sample_weight is None:
        return np.ones(rows)
    if np.isscalar(sample_weight):
        sample_weight = np.full(rows, sample_weight)
    weights = check_array(
        sample_weight,
        ensure_2d=False,
        dtype=np.float64,
        order="C",
        ensure_min_samples=0,
        input_name="sample_weight",
    )
    if weights.shape != (rows,):
        raise InputError(f"sample_weight has shape {weights.shape}, but X has {rows} rows.")
    if (weights < 0).any():
        raise InputError("Negative values in sample_weight: a weight counts repeats of its row.")
    if whole and not weights.any():
        raise InputError(NO_WEIGHT)
    return weights
