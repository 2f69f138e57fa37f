"""Grids whose C and gamma are placed by the data, and grow when the best lies at an edge."""

from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone, is_regressor
from sklearn.model_selection import ParameterGrid

from gramian.data.arrays import canonical, count, take
from gramian.kernels import RBF, Laplacian, Linear
from gramian.kernels.algebra import Elementary
from gramian.kernels.diagnosis import typical_gamma
from gramian.search.job import Job, final_svm, has_earlier_steps, searchable
from gramian.search.runner import configured

_SAMPLED_ROWS = 2000
_MOST_EXTENSIONS = 3
_WORTH_EXTENDING = 2e-4  # a gain smaller than this share of the score is a plateau


class Axis:
    """The values `centre * ratio ** k` for a run of whole numbers k."""

    def __init__(self, centre: float, ratio: float, first: int, last: int) -> None:
        self.centre, self.ratio, self.steps = centre, ratio, list(range(first, last + 1))
        self._allowed = range(first - _MOST_EXTENSIONS, last + _MOST_EXTENSIONS + 1)

    @property
    def values(self) -> list[float]:
        return [float(f"{self.centre * self.ratio**step:.2g}") for step in self.steps]

    def inward_of(self, value: float) -> float | None:
        """The neighbour of a value that lies at an edge."""
        values = self.values
        return values[1] if value == values[0] else values[-2] if value == values[-1] else None

    def extend_past(self, value: float) -> None:
        step = self.steps[0] - 1 if value == self.values[0] else self.steps[-1] + 1
        if step in self._allowed:
            self.steps = sorted([*self.steps, step])


class Grid:
    """The candidates of `param_grid`, in GridSearchCV's order where no axis is "auto"."""

    def __init__(self, job: Job, param_grid: Any, hurried: bool) -> None:
        """A `hurried` grid offers the middle of each automatic axis first, on its own."""
        self._job = job
        self._sheets: list[tuple[dict[str, Any], dict[str, Axis]]] = []
        self._offered: list[tuple[int, dict[str, Any]]] = []
        if param_grid is None:
            param_grid = dict.fromkeys(_tunable(job.estimator), "auto")
        for grid in [param_grid] if isinstance(param_grid, Mapping) else param_grid:
            if not isinstance(grid, Mapping):
                raise TypeError(f"param_grid must be a dict or a list of dicts, got {grid!r}.")
            auto = [name for name, v in grid.items() if isinstance(v, str) and v == "auto"]
            for fixed in ParameterGrid({name: v for name, v in grid.items() if name not in auto}):
                self._sheets.append((fixed, self._axes(fixed, auto) if auto else {}))
        if not self._sheets:
            raise ValueError("param_grid holds no candidates.")
        self.automatic = any(axes for _, axes in self._sheets)
        self._only_middle = hurried and self.automatic

    def new_candidates(self) -> list[dict[str, Any]]:
        """The candidates that have not been handed out yet."""
        known = {(sheet, *map(c.get, self._sheets[sheet][1])) for sheet, c in self._offered}
        self._only_middle = self._only_middle and not self._offered
        values_of = slice(1, 3) if self._only_middle else slice(None)
        new = [
            (sheet, fixed | dict(zip(axes, values, strict=True)))
            for sheet, (fixed, axes) in enumerate(self._sheets)
            for values in product(*(axis.values[values_of] for axis in axes.values()))
            if (sheet, *values) not in known
        ]
        self._offered += new
        return [candidate for _, candidate in new]

    def extend_around(self, best: int, scores: np.ndarray) -> None:
        """Add a step to each axis along which the score still rises at the best candidate."""
        if self._only_middle:
            return
        sheet, candidate = self._offered[best]
        axes = self._sheets[sheet][1]
        score_at = {
            tuple(map(other.get, axes)): score
            for (other_sheet, other), score in zip(self._offered, scores, strict=True)
            if other_sheet == sheet
        }
        for name, axis in axes.items():
            inward = axis.inward_of(candidate[name])
            if inward is not None:
                neighbour = score_at[tuple(map((candidate | {name: inward}).get, axes))]
                if scores[best] - neighbour > _WORTH_EXTENDING * abs(scores[best]):
                    axis.extend_past(candidate[name])

    def _axes(self, fixed: dict[str, Any], names: list[str]) -> dict[str, Axis]:
        model = configured(self._job.estimator, fixed)
        prefix, svm = final_svm(model)
        reader, (X, y) = searchable(svm)._twin(), self._sample(model)
        data = reader._read(X, y, None)
        kernel = reader._resolved_kernel(data.samples, data.samples.weigh(data.weights))
        axes = {}
        for name in names:
            own = name.removeprefix(prefix)
            if own == "C":
                # C prices an error in the target's units, against a function in the kernel's.
                spread = data.samples.target.std() if is_regressor(svm) else 1.0
                weights = self._job.sample_weight
                weight = 1.0 if weights is None else weights[weights > 0].mean()
                unit = 10.0 ** np.round(np.log10((spread or 1) / weight / _variation(kernel, X)))
                axes[name] = Axis(unit, 10, -1, 2 if not is_regressor(svm) else 1)
            elif own not in ("gamma", "kernel__gamma"):
                raise ValueError(f'Only C and gamma can be "auto"; give {name} a list of values.')
            elif isinstance(kernel, Elementary) and hasattr(kernel, "gamma"):
                if callable(svm.kernel) != (own == "kernel__gamma"):
                    raise ValueError(f"{name} does not set the gamma of the kernel {svm.kernel!r}.")
                centre = typical_gamma(canonical(data.X), kernel)
                axes[name] = Axis(centre, 3, -1, 2 if isinstance(kernel, RBF | Laplacian) else 1)
        return axes

    def _sample(self, model: Any) -> tuple[Any, Any]:
        """Some rows as the SVM would see them. They set scales only, which needs no folds."""
        job = self._job
        rows = np.arange(count(job.X))
        if job.sample_weight is not None:
            rows = rows[job.sample_weight > 0]
        rows = np.sort(np.random.default_rng(0).permutation(rows)[:_SAMPLED_ROWS])
        X, y = job.rows(rows, rows), job.targets(rows)
        if has_earlier_steps(model):
            steps = clone(model[:-1])
            return steps.fit_transform(X, y, **job.fit_arguments(steps, rows)), y
        return X, y


def _variation(kernel: Any, X: Any) -> float:
    """How far the kernel's values for two rows fall short of those for a row with itself."""
    if isinstance(kernel, RBF | Laplacian):
        return 1.0
    if isinstance(kernel, Linear) and not sp.issparse(X):
        # One column in large units must not hide the others from every C on the axis.
        variances = np.var(np.asarray(X, np.float64), axis=0)
        return float(np.median(variances[variances > 0]) * len(variances)) if variances.any() else 1
    rows = np.arange(count(X))[:: count(X) // 100 + 1]
    K = np.asarray(X)[np.ix_(rows, rows)] if isinstance(kernel, str) else kernel(take(X, rows))
    return float(abs(K.diagonal().mean() - K.mean())) or 1.0


def _tunable(estimator: Any) -> list[str]:
    prefix, svm = final_svm(estimator)
    names = ["C"] if hasattr(svm, "C") else []
    kernel = getattr(svm, "kernel", None)
    if isinstance(kernel, RBF | Laplacian):
        names.append("kernel__gamma")
    elif kernel in ("rbf", "laplacian"):
        names.append("gamma")
    return [prefix + name for name in names]


def smoothest(candidates: list[dict[str, Any]], places: np.ndarray) -> int:
    """Of the candidates at `places`, the one with the least gamma, and then the least C."""

    def roughness(place: int) -> list[float]:
        named = {name.rpartition("__")[2]: value for name, value in candidates[place].items()}
        values = (named.get(name) for name in ("gamma", "C"))
        return [value if isinstance(value, int | float) else 0 for value in values]

    return int(min(places, key=roughness))
