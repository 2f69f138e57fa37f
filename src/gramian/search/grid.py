"""Grids whose axes are placed by the data, and grow when the best candidate lies at an edge."""

from collections.abc import Mapping
from itertools import product
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import ParameterGrid

from gramian.data.arrays import count
from gramian.data.weights import checked_weights
from gramian.runtime.paths import Axis
from gramian.search import pipelines
from gramian.search.job import SearchJob
from gramian.search.metadata import Params

_SAMPLED_ROWS = 2000  # enough to place an axis to within a small part of one step
_MOST_EXTENSIONS = 3  # at each end of an axis
_WORTH_EXTENDING = 2e-4  # a gain smaller than this share of the score is a plateau
_MIDDLE = slice(1, 3)  # the values of each axis that a hurried search tries first
# Which way each parameter makes a model rougher, with the most telling first.
_ROUGHER = {"gamma": 1, "C": 1, "alpha": -1, "epsilon": -1}


class _GrowingAxis:
    """An axis that can be extended by a few steps at either end."""

    def __init__(self, axis: Axis) -> None:
        self._axis = axis
        self._lowest = axis.first - _MOST_EXTENSIONS
        self._highest = axis.last + _MOST_EXTENSIONS

    @property
    def values(self) -> list[float]:
        return self._axis.values

    def inward_of(self, value: float) -> float | None:
        """The neighbour of a value that lies at an edge."""
        values = self.values
        if len(values) < 2:
            return None
        return values[1] if value == values[0] else values[-2] if value == values[-1] else None

    def extend_past(self, value: float) -> None:
        axis = self._axis
        if value == self.values[0]:
            self._axis = axis._replace(first=max(axis.first - 1, self._lowest))
        else:
            self._axis = axis._replace(last=min(axis.last + 1, self._highest))


class _Subgrid(NamedTuple):
    """One combination of the listed values, and the automatic axes that go with it."""

    fixed: Params
    axes: dict[str, _GrowingAxis]


class Grid:
    """The candidates of `param_grid`, in GridSearchCV's order where no axis is "auto".

    Attributes
    ----------
    automatic : bool
        Whether any axis is.
    """

    def __init__(self, job: SearchJob, param_grid: Any, hurried: bool) -> None:
        """A `hurried` grid offers the middle of each automatic axis first, on its own."""
        self._job = job
        self._subgrids: list[_Subgrid] = []
        self._offered: list[tuple[int, Params]] = []  # each candidate, after its subgrid's number
        if param_grid is None:
            self._subgrids.append(_Subgrid({}, self._axes({}, None)))
            param_grid = []
        for grid in [param_grid] if isinstance(param_grid, Mapping) else param_grid:
            if not isinstance(grid, Mapping):
                raise TypeError(f"param_grid must be a dict or a list of dicts, got {grid!r}.")
            auto = [name for name, v in grid.items() if isinstance(v, str) and v == "auto"]
            for fixed in ParameterGrid({name: v for name, v in grid.items() if name not in auto}):
                self._subgrids.append(_Subgrid(fixed, self._axes(fixed, auto) if auto else {}))
        if not self._subgrids:
            raise ValueError("param_grid holds no candidates.")
        self.automatic = any(subgrid.axes for subgrid in self._subgrids)
        self._only_middle = hurried and self.automatic

    def new_candidates(self) -> list[Params]:
        """The candidates that have not been handed out yet."""
        known = {
            (number, *map(candidate.get, self._subgrids[number].axes))
            for number, candidate in self._offered
        }
        self._only_middle = self._only_middle and not self._offered
        part = _MIDDLE if self._only_middle else slice(None)
        new = [
            (number, fixed | dict(zip(axes, values, strict=True)))
            for number, (fixed, axes) in enumerate(self._subgrids)
            for values in product(*(axis.values[part] or axis.values for axis in axes.values()))
            if (number, *values) not in known
        ]
        self._offered += new
        return [candidate for _, candidate in new]

    def extend_around(self, best: int, scores: np.ndarray) -> None:
        """Add a step to each axis along which the score still rises at the best candidate."""
        if self._only_middle:
            return
        number, candidate = self._offered[best]
        axes = self._subgrids[number].axes
        score_at = {
            tuple(map(other.get, axes)): score
            for (other_number, other), score in zip(self._offered, scores, strict=True)
            if other_number == number
        }
        for name, axis in axes.items():
            inward = axis.inward_of(candidate[name])
            if inward is not None:
                neighbour = score_at[tuple(map((candidate | {name: inward}).get, axes))]
                if scores[best] - neighbour > _WORTH_EXTENDING * abs(scores[best]):
                    axis.extend_past(candidate[name])

    def _axes(self, fixed: Params, names: list[str] | None) -> dict[str, _GrowingAxis]:
        """Ask the estimators that own `names` for their axes; with None, for their usual ones."""
        model = self._job.configured(fixed)
        estimators = pipelines.path_estimators_in(model)
        asked: dict[str, Any] = {}
        if names is None:
            asked[_main_prefix(model, list(estimators))] = None
        for name in names or []:
            prefix = max((p for p in estimators if name.startswith(p)), key=len, default=None)
            if prefix is None:
                raise ValueError(
                    f'Only parameters of Gramian\'s estimators can be "auto"; give {name} a list '
                    "of values."
                )
            asked.setdefault(prefix, []).append(name.removeprefix(prefix))
        axes: dict[str, Axis] = {}
        for prefix, own_names in asked.items():
            seen = pipelines.first_input(model, prefix, *self._sample(model))
            weights = seen.sample_weight_
            if weights is not None:
                weights = checked_weights(weights, count(seen.X_))
            found = estimators[prefix].search_axes(own_names, seen.X_, seen.y_, weights)
            axes |= {prefix + name: axis for name, axis in found.items()}
        return {name: _GrowingAxis(axis) for name, axis in axes.items() if name not in fixed}

    def _sample(self, model: Any) -> tuple[Any, Any, Params]:
        """A training set from some rows. They set scales only, which needs no folds."""
        job = self._job
        rows = np.arange(count(job.X))
        weights = job.metadata.fit.get("sample_weight", job.metadata.step_weights)
        if weights is not None:
            rows = rows[checked_weights(weights, len(rows)) > 0]
        rows = np.sort(np.random.default_rng(0).permutation(rows)[:_SAMPLED_ROWS])
        return job.training_set(model, rows)


def _main_prefix(model: Any, prefixes: list[str]) -> str:
    """The prefix of the one estimator that a search with no grid should tune."""
    final, _ = pipelines.final_step(model)
    inside = [prefix for prefix in prefixes if prefix.startswith(final)]
    if final not in inside and len(inside) != 1:
        raise ValueError(
            "Give a param_grid: the automatic one needs a model that ends in one of Gramian's "
            f"estimators, and this {type(model).__name__} ends in {len(inside)}."
        )
    return inside[0]


def smoothest(candidates: list[Params], places: np.ndarray) -> int:
    """Of the candidates at `places`, the one with the least gamma, then the strongest penalty."""

    def roughness(place: int) -> list[float]:
        named = {name.rpartition("__")[2]: value for name, value in candidates[place].items()}
        return [
            sign * float(named[name]) if isinstance(named.get(name), Real) else 0
            for name, sign in _ROUGHER.items()
        ]

    return int(min(places, key=roughness))
