"""Weighted sums of kernel values against fixed rows: what a fitted SVM predicts with."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from gramian.data.arrays import Rows, canonical, count, dense, take
from gramian.kernels.algebra import Elementary, Linear
from gramian.kernels.compiled import tiles
from gramian.kernels.compiled.centred import CentredData, centre_of, fits_tiles, shifted
from gramian.kernels.compiled.matrices import WideRows
from gramian.operators.cpu.summed import terms_of
from gramian.operators.factory import AnyKernel
from gramian.runtime.raw import read_only
from gramian.runtime.threads import in_slices, parallel_map

_VALUES_AT_ONCE = 1 << 19


class CoefGroup(NamedTuple):
    """Some of the vectors, whose `coef[r]` weigh their share of output `outputs[r]`."""

    members: slice
    coef: np.ndarray
    outputs: np.ndarray


class Expansion:
    """Evaluates `sum_j coef_j * kernel(x, vectors_j)` for several outputs, in float64.

    For a precomputed kernel, `vectors` holds positions. Work that serves all calls is done on
    the first one.
    """

    def __init__(
        self, kernel: AnyKernel, vectors: Rows, groups: list[CoefGroup], width: int, zero_sum: bool
    ) -> None:
        self.kernel, self.vectors, self.groups = kernel, vectors, groups
        self.width, self.zero_sum = width, zero_sum

    def __call__(self, X: Rows, threads: int) -> np.ndarray:
        out = np.zeros((count(X), self.width))
        if not count(self.vectors):
            return out
        if isinstance(self.kernel, Linear):
            out += dense(X @ self._weights_by_feature)
        elif isinstance(self.kernel, Elementary) and fits_tiles(self._rows):
            self._add_compiled(self.kernel, X, out, threads)
        elif self._terms:
            for factor, term in self._terms:
                out += factor * term(X, threads)
        else:
            self._add_called(X, out, threads)
        return out

    @cached_property
    def _terms(self) -> list[tuple[float, "Expansion"]]:
        if isinstance(self.kernel, Elementary | str):
            return []
        shared = self.vectors, self.groups, self.width, self.zero_sum
        return [(f, Expansion(term, *shared)) for f, term in terms_of(self.kernel) or []]

    @property
    def weights(self) -> Any:
        """The linear kernel's weight vector for each output; sparse where the vectors are wide."""
        return self._weights_by_feature.T

    @cached_property
    def _weights_by_feature(self) -> Any:
        rows = self._rows
        if self.zero_sum:  # then a shift changes nothing, and a large offset would cancel
            rows = shifted(rows, centre_of(rows))
        entries = []
        for members, coef, outputs in self.groups:
            lines, places = np.nonzero(coef)
            entries.append((coef[lines, places], outputs[lines], places + (members.start or 0)))
        values, *at = map(np.concatenate, zip(*entries, strict=True))
        weights = (sp.csr_array((values, at), (self.width, rows.shape[0])) @ rows).T
        if self.width > 1 and not fits_tiles(rows):
            return weights.tocsr()
        return read_only(np.ascontiguousarray(dense(weights)))

    @cached_property
    def _rows(self) -> Rows:
        return canonical(self.vectors)

    @cached_property
    def _packed(self) -> tuple[CentredData, list[tuple[np.ndarray, np.ndarray, np.ndarray]]]:
        assert isinstance(self.kernel, Elementary)
        frame = CentredData(self._rows, self.kernel.formula)
        points, positions = frame.read(self._rows, np.float64), np.arange(count(self._rows))
        packed = []
        for members, coef, outputs in self.groups:
            weights = tiles.pad(coef, np.float64)
            packed.append((tiles.pack(points, positions[members]), weights, outputs))
        return frame, packed

    @cached_property
    def _wide(self) -> WideRows:
        assert isinstance(self.kernel, Elementary)
        return WideRows(self._rows, self.kernel.formula)

    def _add_compiled(self, kernel: Elementary, X: Rows, out: np.ndarray, threads: int) -> None:
        (frame, packed), formula = self._packed, kernel.formula
        step = max(64, _VALUES_AT_ONCE // (2 * X.shape[1]))

        def work(part: slice) -> None:
            for start in range(part.start, min(part.stop, len(out)), step):
                some = slice(start, min(start + step, part.stop, len(out)))
                points = frame.read(X if len(out) == 1 else X[some], np.float64)
                targets = np.arange(some.stop - start)
                for panels, weights, outputs in packed:
                    tiles.multiply(points, formula, targets, panels, weights, outputs, out[some])

        cost = 2 * count(self.vectors) * (frame.cost + 32 + 4 * len(self.groups))
        in_slices(work, len(out), cost, threads)

    def _add_called(self, X: Rows, out: np.ndarray, threads: int) -> None:
        kernel, step = self.kernel, max(1, _VALUES_AT_ONCE // count(self.vectors))

        def work(start: int) -> None:
            some = X if len(out) <= step else take(X, slice(start, start + step))
            if isinstance(kernel, str):
                block = dense(some).take(self.vectors, axis=1)
            elif isinstance(kernel, Elementary):
                block = self._wide.against(some)
            else:
                block = kernel(some, self._rows if kernel.built_in else self.vectors)
            for members, coef, outputs in self.groups:
                out[start : start + step, outputs] += block[:, members] @ coef.T

        safe = isinstance(kernel, str) or kernel.built_in
        parallel_map(work, range(0, len(out), step), threads if safe else 1)
