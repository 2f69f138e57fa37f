"""A matrix of numbers that can carry columns of free text."""

from collections.abc import Mapping
from typing import Any

import numpy as np


class MatrixWithTexts(np.ndarray):
    """A float64 matrix in which a text column holds positions in `texts[column]`, NaN if empty.

    Rows can be taken, copied, shuffled and pickled as those of any array, and keep their texts.
    """

    texts: Mapping[int, np.ndarray]

    def __array_finalize__(self, parent: Any) -> None:
        self.texts = getattr(parent, "texts", {})

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        # What arithmetic makes of the positions no longer points at any text.
        plain = array.view(np.ndarray)
        return plain[()] if return_scalar else plain

    def __reduce_ex__(self, protocol: Any) -> Any:
        return with_texts, (np.asarray(self), self.texts)


def with_texts(X: np.ndarray, texts: Mapping[int, np.ndarray]) -> np.ndarray:
    """Attach to `X` an object array of strings for each of its text columns, if it has any."""
    if not texts:
        return X
    matrix = X.view(MatrixWithTexts)
    matrix.texts = texts
    return matrix


def texts_of(X: Any, column: int) -> np.ndarray:
    """Return a text column of `X` as an object array of strings, empty where missing."""
    positions = np.nan_to_num(np.asarray(X)[:, column], nan=-1).astype(np.intp)
    texts = np.full(len(positions), "", object)
    texts[positions >= 0] = X.texts[column][positions[positions >= 0]]
    return texts
