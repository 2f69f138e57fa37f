"""An operator for a weighted sum of built-in kernels: each term keeps its own fast path."""

from functools import cached_property
from typing import Any

import numpy as np

from gramian.kernels.algebra import Elementary, Kernel, Scaled, Sum
from gramian.operators.base import Operator, rows_of
from gramian.runtime.lanes import padded


def terms_of(kernel: Kernel, factor: float = 1.0) -> list[tuple[float, Elementary]] | None:
    """The kernel as a weighted sum of built-in ones, if it is one."""
    if isinstance(kernel, Elementary):
        return [(factor, kernel)]
    if isinstance(kernel, Scaled):
        return terms_of(kernel.parts[0], factor * kernel.checked_factor)
    if isinstance(kernel, Sum):
        left, right = (terms_of(part, factor) for part in kernel.parts)
        return left and right and left + right
    return None


class SumOperator(Operator):
    def __init__(self, terms: list[tuple[float, Operator]]) -> None:
        self.terms, self.size = terms, terms[0][1].size
        self.dtype = np.result_type(*(term.dtype for _, term in terms)).type
        self.cost = 3 * sum(term.cost for _, term in terms)

    @cached_property
    def rounding(self) -> np.ndarray:
        return np.sum([factor * term.rounding for factor, term in self.terms], axis=0)

    @cached_property
    def diagonal(self) -> np.ndarray:
        return np.sum([factor * term.diagonal for factor, term in self.terms], axis=0)

    @property
    def exact(self) -> Operator:
        return self if all(term.exact is term for _, term in self.terms) else self._in_float64

    @cached_property
    def _in_float64(self) -> Operator:
        return SumOperator([(factor, term.exact) for factor, term in self.terms])

    def origin_values(self, sources: np.ndarray, coef: np.ndarray, edges: np.ndarray) -> Any:
        return sum(f * term.origin_values(sources, coef, edges) for f, term in self.terms)

    def fill(self, rows: np.ndarray, columns: np.ndarray, out: np.ndarray, stride: int) -> None:
        lines = rows_of(out, len(rows), len(columns), stride)
        lines[:] = 0
        for factor, term in self.terms:
            values = np.empty((len(rows), padded(len(columns), term.dtype)), term.dtype)
            term.fill(rows, columns, values.ravel(), values.shape[1])
            lines += np.multiply(values[:, : len(columns)], factor, dtype=self.dtype)

    def multiply(
        self, targets: np.ndarray, sources: np.ndarray, coef: np.ndarray, threads: int
    ) -> np.ndarray:
        products = (f * term.multiply(targets, sources, coef, threads) for f, term in self.terms)
        return sum(products, np.zeros((len(targets), len(coef))))
