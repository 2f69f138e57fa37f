"""Views that explain a model: which columns it leans on, their effects, and each class's trace."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from gramian.model.heads import Predictions
from gramian.model.model import Model
from gramian.runtime import progress
from gramian.stats import metrics
from gramian.workflow.results import Effect, Importance, Traces
from gramian.workflow.rows import Rows

IMPORTANCE_SECONDS = 1.0
_IMPORTANCE_ROWS = 1000
_FEWEST_IMPORTANCE_ROWS = 100
_REPEATS = 5
_ONE_WAY = 0.8  # nine parts one way to one part the other
_MOST_SINGLE_COLUMNS = 60
_BLOCKS = 20
_BATCH_CELLS = 2**21  # shuffled copies are predicted together up to this size

_EFFECTS = 4
_EFFECT_ROWS = 50
_EFFECT_POINTS = 12
_MOST_CURVES = 6  # classes in one figure

_FEWEST_TRACE_COLUMNS = 20
_TRACE_ROWS = 2000
# Along a signal, neighbouring columns are this alike, and more so than distant ones by this much.
_NEIGHBOURS_ALIKE = 0.7
_NEIGHBOURS_LEAD = 0.5


def permutation_importance(
    models: Sequence[Model], test: Rows, seed: int, model_of_row: np.ndarray | None = None
) -> Importance | None:
    """Shuffle each column of the held-out rows in turn, and measure what the score loses.

    `model_of_row` says which of several models never saw each row. Many columns are shuffled in
    blocks of neighbours. Rows and repeats are cut to fit `IMPORTANCE_SECONDS`.
    """
    width = test.X.shape[1]
    blocks = np.array_split(np.arange(width), width if width <= _MOST_SINGLE_COLUMNS else _BLOCKS)
    owners = np.zeros(len(test), np.intp) if model_of_row is None else model_of_row
    started = time.monotonic()
    chosen = test.sampled(_FEWEST_IMPORTANCE_ROWS, seed)
    _shuffled(models, test.X[chosen], owners[chosen], blocks, np.arange(len(chosen)))
    affordable = int(len(chosen) * IMPORTANCE_SECONDS / (time.monotonic() - started))
    chosen = test.sampled(int(np.clip(affordable, _FEWEST_IMPORTANCE_ROWS, _IMPORTANCE_ROWS)), seed)
    rows, owners = test.take(chosen), owners[chosen]
    if rows.y.min() == rows.y.max():
        return None

    (intact,) = _shuffled(models, rows.X, owners, blocks[:1], np.arange(len(rows)))
    name, whole = _score(models[0], intact, rows.y)
    random = np.random.default_rng(seed)
    losses: list[list[float]] = []
    while len(losses) < _REPEATS:
        progress.report("weighing the columns", len(losses), _REPEATS)
        order = random.permutation(len(rows))
        shuffled = _shuffled(models, rows.X, owners, blocks, order)
        losses.append([whole - _score(models[0], said, rows.y)[1] for said in shuffled])
        if (time.monotonic() - started) * (1 + 1 / len(losses)) > IMPORTANCE_SECONDS:
            break
    direction = np.zeros(len(blocks), np.intp)
    if len(blocks) == width and len(rows.target.labels) <= 2:
        for column, feature in enumerate(rows.schema.features):
            if feature.kind == "number":
                values = np.asarray(rows.X)[:, column]
                moved = shuffled[column].scores - intact.scores
                direction[column] = _direction(values[order] - values, moved)
    loss = np.mean(losses, axis=0)
    ranked = np.argsort(-loss, kind="stable")
    columns = rows.schema.names
    names = [" to ".join(dict.fromkeys([columns[b[0]], columns[b[-1]]])) for b in blocks]
    return Importance(
        names=tuple(names[index] for index in ranked),
        loss=loss[ranked],
        spread=np.std(losses, axis=0)[ranked],
        direction=direction[ranked],
        score=name,
        rows=len(rows),
        repeats=len(losses),
        in_blocks=len(blocks) < width,
    )


def _shuffled(
    models: Sequence[Model], X: Any, owners: np.ndarray, blocks: list[np.ndarray], order: np.ndarray
) -> list[Predictions]:
    """Return the predictions for `X` with each block of columns in turn put in `order`."""
    step = max(1, _BATCH_CELLS // max(1, X.size))
    found: list[Predictions] = []
    for start in range(0, len(blocks), step):
        batch = blocks[start : start + step]
        copies = _copies(X, batch, order)
        of_copy = np.tile(owners, len(batch))
        with progress.listening(None):
            parts = [models[k].predictions(copies[of_copy == k]) for k in np.unique(owners)]
        back = np.argsort(np.argsort(of_copy, kind="stable"))
        found += map(Predictions.joined(parts).take, back.reshape(len(batch), -1))
    return found


def _copies(X: Any, blocks: list[np.ndarray], order: np.ndarray) -> Any:
    """Stack one copy of `X` for each block, with that block's rows in `order`."""
    spans = [slice(block[0], block[-1] + 1) for block in blocks]
    if sparse.issparse(X):
        parts = [[X[:, : s.start], X[:, s][order], X[:, s.stop :]] for s in spans]
        return sparse.vstack([sparse.hstack(part) for part in parts], format="csr")
    copies = X[np.tile(np.arange(len(X)), len(blocks))]
    for number, span in enumerate(spans):
        copies[number * len(X) : (number + 1) * len(X), span] = X[order, span]
    return copies


def _score(model: Model, said: Predictions, y: np.ndarray) -> tuple[str, float]:
    if model.head.task == "two_classes":
        return "roc_auc", metrics.roc_auc(y == 1, said.scores)
    if model.head.task == "many_classes":
        return "accuracy", metrics.accuracy(y, said.predicted)
    return "r2", metrics.r2(y, said.predicted)


def _direction(change: np.ndarray, moved: np.ndarray) -> int:
    """Return 1 or -1 if nearly all the output's movement went with, or against, a column's."""
    along = np.sign(np.nan_to_num(change)) * moved
    return int(np.sign(along.sum())) if abs(along.sum()) > _ONE_WAY * np.abs(along).sum() else 0


def effects(model: Model, rows: Rows, leading: Sequence[str], seed: int) -> tuple[Effect, ...]:
    """Return the partial dependence on the first few numbers and categories among `leading`.

    That is the model's mean output over some rows when all are given one value of the column.
    """
    if sparse.issparse(rows.X) or len(rows.target.labels) > _MOST_CURVES:
        return ()
    features = {feature.name: (at, feature) for at, feature in enumerate(rows.schema.features)}
    some = np.random.default_rng(seed).permutation(len(rows))[:_EFFECT_ROWS]
    found: list[Effect] = []
    for at, feature in (features[name] for name in leading if name in features):
        values = np.asarray(rows.X)[:, at]
        distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        if feature.kind not in ("number", "category") or len(distinct) < 2:
            continue
        if feature.levels is not None:
            grid = np.sort(distinct[np.argsort(-counts, kind="stable")[:_EFFECT_POINTS]])
        elif len(distinct) <= 2 * _EFFECT_POINTS:
            grid = distinct
        else:
            low, high = np.nanquantile(values, [0.025, 0.975])
            grid = np.linspace(low, high, _EFFECT_POINTS)
        copies = rows.X[np.tile(some, len(grid))]
        copies[:, at] = np.repeat(grid, len(some))
        with progress.listening(None):
            outputs = model.outputs(copies).reshape(len(grid), len(some), -1).mean(axis=1).T
        levels = tuple(feature.levels[int(code)] for code in grid) if feature.levels else ()
        curves = outputs[1:] if model.head.task == "two_classes" else outputs
        found.append(Effect(feature.name, grid, levels, curves))
        if len(found) == _EFFECTS:
            break
    return tuple(found)


def class_traces(rows: Rows) -> Traces | None:
    """Return each class's mean along the numeric columns, if those form a signal."""
    counts = rows.class_counts
    if sparse.issparse(rows.X) or not 2 <= len(counts) <= _MOST_CURVES or counts.min() == 0:
        return None
    features = rows.schema.features
    numeric = [index for index, feature in enumerate(features) if feature.kind == "number"]
    if len(numeric) < _FEWEST_TRACE_COLUMNS:
        return None
    rows = rows.sample(_TRACE_ROWS, seed=0)
    values = np.ma.masked_invalid(np.asarray(rows.X)[:, numeric])
    if not _is_signal(values):
        return None
    by_class = [values[rows.y == code] for code in range(len(counts))]
    return Traces(
        names=tuple(features[index].name for index in numeric),
        mean=np.array([part.mean(axis=0).filled(np.nan) for part in by_class]),
        spread=np.array([part.std(axis=0).filled(np.nan) for part in by_class]),
    )


def _is_signal(values: np.ma.MaskedArray) -> bool:
    """Whether the columns share one unit and change smoothly, as a heartbeat's or spectrum's do."""
    scales = values.std(axis=0).filled(0)
    if not np.quantile(scales, 0.9) < 30 * np.quantile(scales, 0.1):
        return False
    standardised = ((values - values.mean(axis=0)) / np.where(scales > 0, scales, 1)).filled(0)

    def unlike(distance: int) -> float:
        products = standardised[:, distance:] * standardised[:, :-distance]
        return float(1 - np.median(products.mean(axis=0)))

    near, far = unlike(1), unlike(len(scales) // 4)
    return near < 1 - _NEIGHBOURS_ALIKE and near < _NEIGHBOURS_LEAD * far
