"""The forms in which operators read one set of rows. Each is made once, and shared."""

from typing import Any

import numpy as np

from gramian.data.arrays import Rows
from gramian.kernels import Transformed
from gramian.kernels.compiled.centred import CentredData
from gramian.kernels.compiled.formula import DOT, Formula

_TRANSFORMS_KEPT = 4  # enough for the terms of a sum; a search over weights must not pile them up


class Layouts:
    """The rows `X`, centred for each metric and transformed for each set of weights.

    Attributes
    ----------
    X : rows
        After the `transforms`, if this is the result of `transformed`.
    stored_metrics : dict
        The matrices of distances or dot products among the rows that a factory has kept.
    """

    def __init__(self, X: Rows, transforms: tuple[Transformed, ...] = ()) -> None:
        self.X = X
        self.transforms = transforms
        self.stored_metrics: dict[Any, np.ndarray] = {}
        self._centred: dict[tuple[int, bool], CentredData] = {}
        self._transformed: list[Layouts] = []

    def centred(self, formula: Formula, *, centre_products: bool = False) -> CentredData:
        """The rows as the tiles read them for this formula's metric."""
        key = formula.metric, centre_products or formula.metric != DOT
        data = self._centred.get(key)
        if data is None or (data.sparse and data.cancels(formula)):
            data = self._centred[key] = CentredData(self.X, formula, centred=centre_products)
        return data

    def transformed(self, kernel: Transformed) -> "Layouts":
        """The layouts of the rows that `kernel` hands to its inner kernel."""
        for known in self._transformed:
            if np.array_equal(known.transforms[-1].weights, kernel.checked_weights):
                return known
        del self._transformed[: 1 - _TRANSFORMS_KEPT]
        self._transformed.append(Layouts(kernel.transform(self.X), (*self.transforms, kernel)))
        return self._transformed[-1]

    def transform(self, A: Rows) -> Rows:
        """Give other rows the transforms that `X` has had."""
        for kernel in self.transforms:
            A = kernel.transform(A)
        return A
