"""Where the training rows lie, to notice a row whose values are each ordinary, but not together."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from gramian.model.schema import Schema
from gramian.preprocessing import Numbers

_FEWEST_ROWS = 40
_MOST_ROWS = 8000
_MOST_CELLS = 2**21
_MOST_CENTRES = 64
_ROWS_PER_CENTRE = 10
# A centre is the mean of at least this many rows, so that it gives none of them away.
_SMALLEST_CLUSTER = 5
_LLOYD_STEPS = 5
_MOST_AXES = 32
# Differences below this share of a column's deviation are taken for rounding.
_LEAST_DEVIATION = 0.01
# The radius is `_MARGIN` times the distance within which `_COVERED` of held-out rows lie.
_COVERED = 0.99
_MARGIN = 1.5


@dataclass(frozen=True, eq=False)
class Region:
    """The training rows' number columns, as k-means clusters that share one covariance.

    A row's distance is the Mahalanobis distance from its nearest centre. It is large in the empty
    space between clusters, and where columns that always moved together part.

    Attributes
    ----------
    numbers : Numbers
        Standardises the columns.
    centres : ndarray of shape (n_centres, n_columns)
    axes : ndarray of shape (n_axes, n_columns)
        The principal directions of the rows' offsets from their centres.
    deviations : ndarray of shape (n_axes + 1,)
        Of those offsets along each axis, and last along every other direction.
    radius : float
        The distance past which a row is far from the training rows.
    """

    numbers: Numbers
    centres: np.ndarray
    axes: np.ndarray
    deviations: np.ndarray
    radius: float = np.inf

    @classmethod
    def of(cls, schema: Schema, X: Any) -> Self | None:
        """Describe rows from `schema.encode`. None if they or their number columns are too few."""
        columns = np.flatnonzero([feature.kind == "number" for feature in schema.features])
        if not len(columns) or len(X) < _FEWEST_ROWS:
            return None
        size = int(np.clip(_MOST_CELLS // len(columns), _FEWEST_ROWS, _MOST_ROWS))
        sample = np.asarray(X)[np.random.default_rng(0).permutation(len(X))[:size]]
        numbers = Numbers(columns[_are_measured(sample[:, columns])], tame=True).fit(sample)
        if not len(numbers.columns):
            return None
        held_out, known = np.split(numbers.transform(sample), [len(sample) // 3])
        centres = _cluster(known)
        region = cls(numbers, centres, *_principal_axes(known - centres[_nearest(known, centres)]))
        reach = np.quantile(region._distances(held_out), _COVERED, method="higher")
        # A distance of 1 is ordinary by construction, even if all held-out rows are nearer.
        return replace(region, radius=_MARGIN * max(1.0, float(reach)))

    def is_far(self, X: Any) -> np.ndarray:
        """Mark the rows, from `schema.encode`, that are far from all the training rows."""
        # The mean that fills a gap need not suit the rest of its row, which is no fault of the row.
        gaps = np.isnan(np.asarray(X)[:, self.numbers.columns])
        is_judged = ~gaps[:, self.numbers.count_ == self.numbers.count_.max()].any(axis=1)
        return is_judged & (self._distances(self.numbers.transform(X)) > self.radius)

    def _distances(self, rows: np.ndarray) -> np.ndarray:
        offsets = rows - self.centres[_nearest(rows, self.centres)]
        along = np.square(offsets @ self.axes.T)
        across = np.maximum(0, np.einsum("ij,ij->i", offsets, offsets) - along.sum(axis=1))
        precisions = self.deviations**-2.0
        return np.sqrt(along @ precisions[:-1] + across * precisions[-1])


def _are_measured(values: np.ndarray) -> np.ndarray:
    """Mark the columns with more than two values. A flag is a category, and may well be rare."""
    return ((values > np.fmin.reduce(values)) & (values < np.fmax.reduce(values))).any(axis=0)


def _nearest(rows: np.ndarray, centres: np.ndarray) -> np.ndarray:
    closeness = rows @ centres.T
    closeness -= np.square(centres).sum(axis=1) / 2
    return closeness.argmax(axis=1)


def _cluster(shuffled: np.ndarray) -> np.ndarray:
    """Return k-means centres by Lloyd's algorithm, dropping clusters that become too small."""
    centres = shuffled[: min(_MOST_CENTRES, len(shuffled) // _ROWS_PER_CENTRE)]
    for _ in range(_LLOYD_STEPS):
        members = np.equal.outer(np.arange(len(centres)), _nearest(shuffled, centres))
        members = members[members.sum(axis=1) >= _SMALLEST_CLUSTER]
        centres = members @ shuffled / members.sum(axis=1, keepdims=True)
    return centres


def _principal_axes(offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the axes and deviations of probabilistic principal component analysis."""
    from sklearn.utils.extmath import randomized_svd

    n_rows, n_columns = offsets.shape
    n_axes = min(_MOST_AXES, n_columns, n_rows // _SMALLEST_CLUSTER)
    _, lengths, axes = randomized_svd(offsets, n_axes, n_iter=2, random_state=0)
    rest = max(0, np.square(offsets).sum() - lengths @ lengths) / max(1, n_columns - n_axes)
    deviations = np.append(lengths, np.sqrt(rest)) / np.sqrt(n_rows)
    return np.ascontiguousarray(axes), np.maximum(deviations, _LEAST_DEVIATION)
