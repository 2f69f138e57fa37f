"""The preprocessor in ONNX: one function for each transformer."""

from functools import singledispatch

import numpy as np

from gramian.preprocessing import (
    Cycles,
    Gaps,
    Indicators,
    Numbers,
    Preprocessor,
    SparseNumbers,
    TargetMeans,
    date,
)
from gramian.preprocessing.number import Ranged
from gramian.preprocessing.transformer import DECIMALS, Transformer
from gramian.runtime.errors import InputError
from gramian.store.onnx.graph import Tensor, side_by_side, where


def prepared(preprocessor: Preprocessor, X: Tensor) -> Tensor:
    """Return `preprocessor.transform(X)`."""
    used = [each for each in preprocessor.transformers if len(each.origins())]
    return side_by_side([_outputs(each, X) for each in used]).take(preprocessor.order())


@singledispatch
def _outputs(transformer: Transformer, X: Tensor) -> Tensor:
    raise InputError(f"{type(transformer).__name__} cannot be written as ONNX.")


@_outputs.register
def _numbers(numbers: Numbers, X: Tensor) -> Tensor:
    values = _within_reach(numbers, X.take(numbers.columns))
    if (is_tamed := numbers.spread_ > 0).any():
        scaled = (values - numbers.median_) / np.where(is_tamed, numbers.spread_, 1)
        values = where(X.graph.tensor(is_tamed), _rounded(_asinh(scaled)), values)
    values = values.filled(numbers.mean_)
    return (values - numbers.mean_) / numbers.scale if numbers.standardize else values


@_outputs.register
def _sparse_numbers(numbers: SparseNumbers, X: Tensor) -> Tensor:
    values = _within_reach(numbers, X.filled(0.0)) / numbers.scale_
    if not numbers.unit_rows_:
        return values
    lengths = (values * values).sum().op("Sqrt")
    return values / where(lengths > 0, lengths, 1.0)


@_outputs.register
def _gaps(gaps: Gaps, X: Tensor) -> Tensor:
    return X.take(gaps.origins()).op("IsNaN").as_float()


@_outputs.register
def _indicators(indicators: Indicators, X: Tensor) -> Tensor:
    indicated = indicators.indicated()
    codes = X.take(indicated.column)
    return codes.equals(indicated.level).as_float().filled(indicated.share, codes)


@_outputs.register
def _target_means(means: TargetMeans, X: Tensor) -> Tensor:
    codes = X.take(means.column).filled(float(means.n_levels)).as_int()
    return X.graph.tensor(means.table()).take(codes, axis=0)


@_outputs.register
def _cycles(cycles: Cycles, X: Tensor) -> Tensor:
    seconds = X.take([cycles.column])
    outputs = []
    for cycle in cycles.cycles():
        phase = _modulo((seconds / cycle.step).op("Floor") * cycle.step, cycle.period)
        angle = 2 * np.pi / cycle.period * phase
        outputs += [_rounded(angle.op("Sin")), _rounded(angle.op("Cos"))]
        if cycle is date.WEEKLY:
            in_week = _modulo(seconds - date.MONDAY, date.WEEK)
            outputs.append((in_week >= date.FIRST_WEEKEND_DAY * date.DAY).as_float())
    return side_by_side(outputs).filled(0.0, seconds)


def _within_reach(numbers: Ranged, values: Tensor) -> Tensor:
    lower, upper = numbers.limits()
    return where(values < lower, numbers.low_, where(values > upper, numbers.high_, values))


def _asinh(values: Tensor) -> Tensor:
    """onnxruntime has the operator for float32 only."""
    size = values.op("Abs")
    magnitude = (size + (size * size + 1).op("Sqrt")).op("Log")
    return where(values < 0, magnitude * -1, magnitude)


def _rounded(values: Tensor) -> Tensor:
    return (values * 10**DECIMALS).op("Round") / 10**DECIMALS


def _modulo(values: Tensor, period: float) -> Tensor:
    return values - (values / period).op("Floor") * period
