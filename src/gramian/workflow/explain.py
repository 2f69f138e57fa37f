"""Views that explain a model: which columns it leans on, its Gram matrix, each class's trace."""

import time
from typing import Any

import numpy as np
from scipy import sparse

from gramian.kernels import diagnose
from gramian.model.model import Model
from gramian.runtime import progress
from gramian.stats import metrics
from gramian.workflow.assess import Answers
from gramian.workflow.baselines import answers_of
from gramian.workflow.results import Gram, Importance, Traces
from gramian.workflow.rows import Rows

IMPORTANCE_SECONDS = 2.0
_IMPORTANCE_ROWS = 1000
_FEWEST_IMPORTANCE_ROWS = 100
_REPEATS = 5
_ONE_WAY = 0.8  # nine parts one way to one part the other
_MOST_SINGLE_COLUMNS = 60
_BLOCKS = 20
_GRAM_ROWS = 100
_FEWEST_TRACE_COLUMNS = 20
_MOST_TRACE_CLASSES = 6


def permutation_importance(
    model: Model, test: Rows, seed: int, seconds: float = IMPORTANCE_SECONDS
) -> Importance | None:
    """Shuffle each column of the held-out rows in turn, and measure what the score loses.

    Many columns are shuffled in blocks of neighbours. Rows and repeats are cut to fit `seconds`.
    """
    width = test.X.shape[1]
    blocks = np.array_split(np.arange(width), width if width <= _MOST_SINGLE_COLUMNS else _BLOCKS)
    rows = test.sample(_IMPORTANCE_ROWS, seed)
    if rows.y.min() == rows.y.max():
        return None
    started = time.monotonic()
    intact = answers_of(model, rows.X)
    one_round = (time.monotonic() - started) * len(blocks)
    if one_round > seconds:
        affordable = max(_FEWEST_IMPORTANCE_ROWS, int(len(rows) * seconds / one_round))
        fewer = rows.sample(affordable, seed)
        rows = fewer if fewer.y.min() < fewer.y.max() else rows
        intact = answers_of(model, rows.X)

    name, whole = _score(intact, rows.y)
    random = np.random.default_rng(seed)
    losses: list[list[float]] = []
    while len(losses) < _REPEATS:
        progress.report("weighing the columns", len(losses), _REPEATS)
        order = random.permutation(len(rows))
        with progress.listening(None):
            shuffled = [answers_of(model, _shuffle(rows.X, block, order)) for block in blocks]
        losses.append([whole - _score(answers, rows.y)[1] for answers in shuffled])
        if (time.monotonic() - started) * (1 + 1 / len(losses)) > seconds:
            break
    direction = np.zeros(len(blocks), np.intp)
    if len(blocks) == width and len(rows.target.labels) <= 2:
        for column, feature in enumerate(rows.schema.features):
            if feature.levels is None:
                values = rows.X[:, column]
                direction[column] = _direction(values[order] - values, intact, shuffled[column])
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


def _score(answers: Answers, y: np.ndarray) -> tuple[str, float]:
    if answers.ranking is not None:
        return "roc_auc", metrics.roc_auc(y == 1, answers.ranking)
    if answers.probabilities is not None:
        return "accuracy", metrics.accuracy(y, answers.predicted)
    return "r2", metrics.r2(y, answers.predicted)


def _direction(change: np.ndarray, before: Answers, after: Answers) -> int:
    """Return 1 or -1 if nearly all the output's movement went with, or against, a column's."""
    old, new = (a.predicted if a.ranking is None else a.ranking for a in (before, after))
    moved = np.sign(np.nan_to_num(change)) * (new - old)
    return int(np.sign(moved.sum())) if abs(moved.sum()) > _ONE_WAY * np.abs(moved).sum() else 0


def _shuffle(X: Any, block: np.ndarray, order: np.ndarray) -> Any:
    start, stop = block[0], block[-1] + 1
    parts = [X[:, :start], X[:, start:stop][order], X[:, stop:]]
    return sparse.hstack(parts, format="csr") if sparse.issparse(X) else np.hstack(parts)


def gram_view(model: Model, train: Rows, seed: int) -> Gram:
    """Return the fitted kernel on about 100 training rows, with the verdict on it."""
    kernel = model.estimator.kernel_
    diagnosis = diagnose(model.preparation.transform(train.X), kernel)
    rows = train.sample(_GRAM_ROWS, seed)
    rows = rows.take(np.argsort(rows.y, kind="stable"))
    prepared = model.preparation.transform(rows.X)
    codes = rows.y if rows.target.labels else None
    return Gram(kernel(prepared, prepared), codes, diagnosis.verdict, diagnosis.summary)


def class_traces(rows: Rows) -> Traces | None:
    """Return each class's mean along the numeric columns, if there are enough to make a curve."""
    counts = rows.class_counts
    if sparse.issparse(rows.X) or not 2 <= len(counts) <= _MOST_TRACE_CLASSES or counts.min() == 0:
        return None
    features = rows.schema.features
    numeric = [index for index, feature in enumerate(features) if feature.levels is None]
    if len(numeric) < _FEWEST_TRACE_COLUMNS:
        return None
    values = np.ma.masked_invalid(rows.X[:, numeric], copy=False)
    scales = values.std(axis=0).filled(0)
    # A signal has one unit throughout; columns in mixed units must be put on one scale.
    standardised = bool(np.quantile(scales, 0.9) > 10 * np.quantile(scales, 0.1))
    if standardised:
        values = (values - values.mean(axis=0)) / np.where(scales > 0, scales, 1)
    by_class = [values[rows.y == code] for code in range(len(counts))]
    return Traces(
        names=tuple(features[index].name for index in numeric),
        mean=np.array([part.mean(axis=0).filled(np.nan) for part in by_class]),
        spread=np.array([part.std(axis=0).filled(np.nan) for part in by_class]),
        standardised=standardised,
    )
