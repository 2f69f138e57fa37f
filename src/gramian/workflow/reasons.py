"""Which columns moved each row's prediction away from that of an average row, and by how much.

The effects are Shapley values against one baseline row. A row is built up from the baseline one
column at a time, and each column is credited with the change that it brings. That is averaged over
a few orders and their reverses, which is exact when columns interact at most in pairs. The effects
always add up to the whole change. Only the model's predictions are used, whatever its estimator.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from gramian.model.model import Model
from gramian.runtime import progress

N_REASONS = 3
# Narrow tables can afford more orders: as many as this many predictions for each row allow.
_PREDICTIONS_PER_ROW = 64
_MOST_ORDERS = 4
_CELLS_PER_CALL = 2**21

# Takes prepared rows and, for each, the position of the row that it is on the way to.
Measure = Callable[[Any, np.ndarray], np.ndarray]


class Reasons(NamedTuple):
    """For each row, the `N_REASONS` strongest columns and their effects; -1 and NaN for none."""

    columns: np.ndarray
    effects: np.ndarray


def find_reasons(model: Model, X: Any) -> Reasons:
    """Explain rows from `schema.encode`, in the units that `effect_units` names."""
    effects = scipy.sparse.csr_matrix(column_effects(model, X))
    effects.eliminate_zeros()
    rows = np.repeat(np.arange(X.shape[0]), np.diff(effects.indptr))
    ranked = np.lexsort((-np.abs(effects.data), rows))
    rank = np.arange(len(rows)) - effects.indptr[rows]
    kept = rank < N_REASONS
    reasons = Reasons(*(np.full((X.shape[0], N_REASONS), none) for none in (-1, np.nan)))
    reasons.columns[rows[kept], rank[kept]] = effects.indices[ranked[kept]]
    reasons.effects[rows[kept], rank[kept]] = effects.data[ranked[kept]]
    return reasons


def column_effects(model: Model, X: Any) -> Any:
    """Return the effect of each cell of `X`, as a matrix that is sparse if `X` is."""
    measure = _measure(model, X)
    if scipy.sparse.issparse(X):
        return _sparse_effects(model, X, measure)
    return _dense_effects(model, X, measure)


def effect_units(model: Model) -> str:
    """Say what an effect measures."""
    what = f"the prediction of {model.target.name}"
    if len(model.target.labels) == 2:
        what = f"the probability of {model.target.in_words(1)}"
    elif model.target.labels:
        what = "the probability of the predicted class"
    baseline = "a row of zeros" if model.schema.sparse_width else "an average training row"
    return f"An effect is how far a column moves {what}, starting from {baseline}."


def _measure(model: Model, X: Any) -> Measure:
    n_classes = len(model.target.labels)
    classes = np.ones(X.shape[0], np.intp)
    if n_classes > 2:
        with progress.listening(None):
            classes = model.predictions(X).predicted

    def measure(prepared: Any, rows: np.ndarray) -> np.ndarray:
        with progress.listening(None):
            scores = model.head.link(model.head.raw_output(model.estimator, prepared))
        if not n_classes:
            return scores
        return model.head.predictions(scores).outputs[np.arange(len(rows)), classes[rows]]

    return measure


def _orders(n_columns: int) -> Iterator[np.ndarray]:
    """Yield each column's turn, the same for every row, so that no row depends on its company."""
    random = np.random.default_rng(0)
    for _ in range(np.clip(_PREDICTIONS_PER_ROW // (2 * n_columns), 1, _MOST_ORDERS)):
        turns = random.permutation(n_columns)
        yield turns
        yield n_columns - 1 - turns


def _dense_effects(model: Model, X: Any, measure: Measure) -> np.ndarray:
    """A prepared column depends on one input only, so the rows are prepared just once."""
    prepared = model.preprocessor.transform(X)
    average = model.preprocessor.average_row()
    origin = model.preprocessor.origin_
    n_rows, n_columns = X.shape
    # All the steps of all the rows, cut into calls of one size whether the rows are few or many.
    n_steps = n_rows * (n_columns + 1)
    per_call = max(1, _CELLS_PER_CALL // max(1, len(origin)))
    orders = list(_orders(n_columns))
    effects = np.zeros(X.shape)
    for done, turns in enumerate(orders):
        values = np.empty(n_steps)
        for start in range(0, n_steps, per_call):
            progress.report("explaining", done * n_steps + start, len(orders) * n_steps)
            rows, steps = np.divmod(np.arange(start, min(start + per_call, n_steps)), n_columns + 1)
            partial = np.where(turns[origin] < steps[:, None], prepared[rows], average)
            values[start : start + per_call] = measure(partial, rows)
        effects += np.diff(values.reshape(n_rows, -1))[:, turns]
    return effects / len(orders)


def _sparse_effects(model: Model, X: Any, measure: Measure) -> Any:
    """Only a row's own entries differ from zero, so only they take a turn."""
    effects = scipy.sparse.csr_matrix((np.zeros(X.nnz), X.indices.copy(), X.indptr.copy()), X.shape)
    for row in np.flatnonzero(np.diff(X.indptr)).tolist():
        progress.report("explaining", row, X.shape[0])
        entries = slice(X.indptr[row], X.indptr[row + 1])
        values, columns = X.data[entries], X.indices[entries]
        orders = np.array(list(_orders(len(values))))
        steps = np.arange(len(values) + 1)
        is_in = (orders[:, None, :] < steps[:, None]).reshape(-1, len(values))
        partial_rows, places = np.nonzero(is_in)
        partial = scipy.sparse.csr_matrix(
            (values[places], (partial_rows, columns[places])), (len(is_in), X.shape[1])
        )
        measured = measure(model.preprocessor.transform(partial), np.full(len(is_in), row))
        changes = np.diff(measured.reshape(len(orders), -1))
        effects.data[entries] = np.take_along_axis(changes, orders, axis=1).mean(axis=0)
    return effects
