"""One pass over the training rows that measures them and draws a sample.

Each row's lot is a hash of its values and the seed, and the rows with the least lots are kept. So
the sample does not depend on the order of the rows or on how they are cut into chunks, and copies
of a row count as one row with their summed weight.
"""

from functools import partial, reduce
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from gramian.data.arrays import Rows, compressed
from gramian.data.block import Block
from gramian.data.chunks import Blocks, row_slices
from gramian.data.duplicates import row_hashes
from gramian.data.weights import NO_WEIGHT
from gramian.runtime.errors import InputError
from gramian.runtime.threads import checkpoint

Array = np.ndarray

_ROWS_PER_CLASS = 100  # kept of each class, however rare it is


class Moments(NamedTuple):
    """The weighted mean and variance of some numbers."""

    weight: float = 0.0
    mean: float = 0.0
    variance: float = 0.0

    @classmethod
    def of(cls, X: Rows, weights: Array) -> "Moments":
        """Of all the values in X, each with its row's weight."""
        if not (weight := float(weights.sum())):
            return cls()
        shares = weights / weight / X.shape[1]
        mean = float(np.einsum("i,i", shares, X.sum(axis=1)))
        if sp.issparse(X):
            variance = np.einsum("i,i", shares, X.power(2).sum(axis=1)) - mean * mean
        else:
            centred = X - mean
            variance = np.einsum("i,i", shares, np.einsum("ij,ij->i", centred, centred))
        return cls(weight, mean, float(variance))

    def merge(self, other: "Moments") -> "Moments":
        if not other.weight:
            return self
        share = other.weight / (self.weight + other.weight)
        step = other.mean - self.mean
        variance = (1 - share) * (self.variance + share * step * step) + share * other.variance
        return Moments(self.weight + other.weight, self.mean + share * step, variance)


class Sample(NamedTuple):
    """Distinct rows in the order of their `lots`.

    A regression's `labels` are all 0, and a row's target is that of its copy with the least one.
    """

    X: Rows
    targets: Array
    labels: Array
    weights: Array
    lots: Array

    def take(self, rows: Array | slice) -> "Sample":
        return Sample(*(part[rows] for part in self))

    def scaled_weights(self, totals: Array) -> Array:
        """Weights with which each class stands for all its rows, whose weights sum to `totals`."""
        own = np.bincount(self.labels, self.weights, len(totals))
        return self.weights * totals[self.labels] / own[self.labels]


class RowSummary(NamedTuple):
    """What a fit must know before it chooses its kernel and landmarks."""

    rows: int
    values: Moments
    targets: Moments
    samples: list[Sample]  # of the blocks so far; `survey` joins them into one

    @property
    def sample(self) -> Sample:
        (sample,) = self.samples
        return sample


def survey(blocks: Blocks, size: int, seed: int, *, by_class: bool) -> RowSummary:
    """Read all rows, and keep about `size` of them. With `by_class`, `y` holds class positions."""
    found = blocks.reduce(partial(_survey_block, size, seed, by_class), partial(_merge, size))
    if not found.rows:
        raise InputError("There are no rows to fit: found 0 sample(s), and at least 1 is required.")
    if not found.samples:
        raise InputError(NO_WEIGHT)
    return found._replace(samples=[_joined(found.samples, size)])


def draw_lots(block: Block, seed: int) -> Array:
    """A number in [0, 1) for each row, the same for equal rows."""
    parts = (_lots(float_rows(block.X[rows]), seed) for rows in _runs(block))
    return np.concatenate([np.empty(0), *parts])


def float_rows(X: Rows) -> Rows:
    """Rows of a block as kernels take them, without a change between dense and sparse."""
    return compressed(X) if sp.issparse(X) else np.ascontiguousarray(X, np.float64)


def row_weights(block: Block) -> Array:
    return block.weights if len(block.weights) else np.ones(len(block.targets))


def _runs(block: Block) -> list[slice]:
    return [slice(None)] if block.is_sparse else row_slices(block.X)


def _lots(X: Rows, seed: int) -> Array:
    # Multiplying by a random odd number makes the high bits a new random function of the hash.
    multiplier, offset = np.random.default_rng(seed).integers(2**64, size=2, dtype=np.uint64)
    mixed = (row_hashes(X) + offset) * (multiplier | np.uint64(1))
    return (mixed >> np.uint64(11)) / 2.0**53


def _survey_block(size: int, seed: int, by_class: bool, block: Block) -> RowSummary:
    block.require_finite()
    weights = row_weights(block)
    values = Moments()
    for rows in _runs(block):
        checkpoint()
        values = values.merge(Moments.of(float_rows(block.X[rows]), weights[rows]))
    found = RowSummary(len(weights), values, Moments.of(block.y[:, None], weights), [])
    if not values.weight:
        return found
    labels = block.y.astype(np.int64) if by_class else np.zeros(len(weights), np.int64)
    # Positions stand in for the rows, so that only the chosen ones are copied.
    positions = Sample(np.arange(len(weights)), block.y, labels, weights, draw_lots(block, seed))
    chosen = _least(positions.take(weights > 0), size)
    return found._replace(samples=[chosen._replace(X=float_rows(block.X[chosen.X]))])


def _merge(size: int, first: RowSummary, second: RowSummary) -> RowSummary:
    samples = first.samples + second.samples
    if sum(len(sample.lots) for sample in samples[1:]) > size:  # not for each small chunk
        samples = [_joined(samples, size)]
    values = first.values.merge(second.values)
    return RowSummary(
        first.rows + second.rows, values, first.targets.merge(second.targets), samples
    )


def _joined(samples: list[Sample], size: int) -> Sample:
    if len(samples) == 1:
        return samples[0]
    parts, *columns = zip(*samples, strict=True)
    if any(map(sp.issparse, parts)):
        X = sp.vstack([compressed(part) for part in parts], format="csr")
    else:
        X = np.vstack(parts)
    return _least(Sample(X, *map(np.concatenate, columns)), size)


def _least(sample: Sample, size: int) -> Sample:
    """Merge copies, and keep the `size` least lots and each class's least."""
    order = np.lexsort((sample.targets, sample.lots))
    differs = (np.diff(part[order]) != 0 for part in (sample.lots, sample.labels))
    firsts = np.flatnonzero(np.append(True, reduce(np.logical_or, differs)))
    weights = np.add.reduceat(sample.weights[order], firsts)
    distinct = order[firsts]

    labels = sample.labels[distinct]
    by_class = np.argsort(labels.astype(np.int32), kind="stable")
    class_starts = np.searchsorted(labels[by_class], labels[by_class])
    kept = np.arange(len(distinct)) < size
    kept[by_class[np.arange(len(distinct)) - class_starts < _ROWS_PER_CLASS]] = True
    return sample.take(distinct[kept])._replace(weights=weights[kept])
