"""An operator for a weighted sum of kernels, in which each term keeps its own fast path."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gramian.data.arrays import Rows
from gramian.operators.base import CoefGroup, Operator, Predictor, fill_view
from gramian.runtime.lanes import padded

_ADDING_COST = 3  # adding up blocks in NumPy makes a value about this many times as slow


class Summand(NamedTuple):
    factor: float
    operator: Operator


class SumOperator(Operator):
    """`sum(factor * operator)` over the terms, in the finest precision among them."""

    def __init__(self, terms: list[Summand]) -> None:
        self.terms: list[Summand] = []
        for factor, operator in terms:
            inner = (
                operator.terms if isinstance(operator, SumOperator) else [Summand(1.0, operator)]
            )
            self.terms += [Summand(factor * term.factor, term.operator) for term in inner]
        operators = [term.operator for term in self.terms]
        self.shape = operators[0].shape
        self.symmetric = operators[0].symmetric
        self.dtype = np.result_type(*(operator.dtype for operator in operators)).type
        self.cost = _ADDING_COST * sum(operator.cost for operator in operators)

    def with_rows(self, A: Rows) -> Operator:
        return SumOperator([Summand(factor, term.with_rows(A)) for factor, term in self.terms])

    def fill(self, rows: np.ndarray, columns: np.ndarray, out: np.ndarray, stride: int) -> None:
        sums = fill_view(out, len(rows), len(columns), stride)
        sums[:] = 0
        for factor, term in self.terms:
            values = np.empty((len(rows), padded(len(columns), term.dtype)), term.dtype)
            term.fill(rows, columns, values.ravel(), values.shape[1])
            sums += np.multiply(values[:, : len(columns)], factor, dtype=self.dtype)

    def multiply(
        self, targets: np.ndarray, sources: np.ndarray, coef: np.ndarray, threads: int
    ) -> np.ndarray:
        products = (f * term.multiply(targets, sources, coef, threads) for f, term in self.terms)
        return sum(products, np.zeros((len(targets), len(coef))))

    def predictor(self, groups: list[CoefGroup], width: int) -> Predictor:
        predictors = [
            term.predictor([group._replace(coef=factor * group.coef) for group in groups], width)
            for factor, term in self.terms
        ]

        def add(A: Rows, out: np.ndarray, threads: int) -> None:
            for add_term in predictors:
                add_term(A, out, threads)

        return add

    @cached_property
    def diagonal(self) -> np.ndarray:
        return np.sum([factor * term.diagonal for factor, term in self.terms], axis=0)

    @cached_property
    def rounding(self) -> np.ndarray:
        return np.sum([factor * term.rounding for factor, term in self.terms], axis=0)

    @property
    def exact(self) -> Operator:
        return self if all(term.exact is term for _, term in self.terms) else self._in_float64

    @cached_property
    def _in_float64(self) -> Operator:
        return SumOperator([Summand(factor, term.exact) for factor, term in self.terms])

    @property
    def coarse(self) -> Operator:
        return SumOperator([Summand(factor, term.coarse) for factor, term in self.terms])

    def origin_values(self, sources: np.ndarray, coef: np.ndarray, edges: np.ndarray) -> Any:
        return sum(f * term.origin_values(sources, coef, edges) for f, term in self.terms)
