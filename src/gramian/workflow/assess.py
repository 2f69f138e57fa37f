"""Score a model's predictions for labelled rows, alone and against baselines."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from gramian.model.heads import Head, Predictions, Task
from gramian.model.model import Model
from gramian.stats import intervals, metrics
from gramian.stats.bootstrap import regression_scores
from gramian.stats.calibration import calibration_line
from gramian.stats.intervals import UNKNOWN, Estimate, Sampling
from gramian.workflow.baselines import Answers, guesses, trivial_name
from gramian.workflow.results import Assessment, Baseline, Mistake, Screening
from gramian.workflow.rows import Rows

Scores = dict[str, Estimate]

_MISTAKES_LISTED = 10
_ONLY_FOR_OUR_MODEL = ("precision", "npv", "calibration_slope", "calibration_intercept")


def assess(
    head: Head,
    actual: np.ndarray,
    ours: Predictions,
    baselines: Mapping[str, Answers],
    sampling: Sampling,
    numbers: np.ndarray,
    *,
    folds: np.ndarray | None = None,
    repeats: int = 1,
) -> Assessment:
    """Score `ours`, which a model with this kind of `head` predicted for the rows `numbers`.

    With several `repeats`, the arrays hold one after another, and `sampling` ties a row's together.
    """
    scores = SCORES[head.task](actual, ours, sampling)
    if getattr(head, "class_weights", ()):  # the model aims at this, so it leads
        scores = {"balanced_accuracy": scores["balanced_accuracy"]} | scores
    headline = next(iter(scores))

    def compare(name: str, theirs: Predictions) -> Baseline:
        # One unit gives no intervals, and so spares their cost.
        found = SCORES[head.task](actual, theirs, Sampling(np.zeros(len(actual), np.intp)))
        values = {key: score.value for key, score in found.items()}
        values = {key: value for key, value in values.items() if key not in _ONLY_FOR_OUR_MODEL}
        if headline == "roc_auc" and np.ptp(theirs.scores) == 0:
            gain = (scores[headline].low > 0.5) - (scores[headline].high < 0.5)
        else:
            gain = _gain(headline, actual, ours, theirs, sampling)
        return Baseline(name, values, gain, theirs.scores)

    once = slice(len(actual) // repeats)
    mistakes = _worst_values if head.task == "regression" else _worst_classes
    test = Assessment(
        scores=scores,
        actual=actual,
        predictions=ours,
        sampling=sampling,
        numbers=numbers,
        folds=np.zeros(len(actual), np.intp) if folds is None else folds,
        repeats=repeats,
        mistakes=mistakes(actual[once], ours.take(once), numbers[once]),
        baselines={key: compare(*answers) for key, answers in baselines.items()},
    )
    if head.task == "regression":
        return test
    return replace(
        test,
        confusion=_confusion(actual, ours, repeats),
        recall=_right_among(actual, actual, ours, sampling),
        precision=_right_among(ours.predicted, actual, ours, sampling),
    )


def assess_model(model: Model, known: Rows, test: Rows, sampling: Sampling) -> Assessment:
    """Score one model on the rows `test`, beside guessing the average or commonest of `known`."""
    trivial = Answers(trivial_name(known), guesses(known, len(test)))
    ours = model.predictions(test.X)
    return assess(model.head, test.y, ours, {"trivial": trivial}, sampling, test.numbers)


def _regression_scores(actual: np.ndarray, said: Predictions, sampling: Sampling) -> Scores:
    return regression_scores(actual, said.predicted, sampling)


def _many_class_scores(actual: np.ndarray, said: Predictions, sampling: Sampling) -> Scores:
    return {
        "accuracy": intervals.proportion(said.predicted == actual, sampling),
        "balanced_accuracy": intervals.average(_right_among(actual, actual, said, sampling)),
    }


def _two_class_scores(actual: np.ndarray, said: Predictions, sampling: Sampling) -> Scores:
    positive = actual == 1
    specificity, sensitivity = _right_among(actual, actual, said, sampling)
    npv, precision = _right_among(said.predicted, actual, said, sampling)
    squared = (said.outputs[:, 1] - positive) ** 2
    brier = Estimate(*np.clip(intervals.around(squared.mean(), squared, sampling), 0, 1).tolist())
    scores = _many_class_scores(actual, said, sampling) | {
        "sensitivity": sensitivity,
        "specificity": specificity,
        "precision": precision,
        "npv": npv,
        "brier": brier,
    }
    if positive.all() or not positive.any():
        return scores
    slope, intercept = calibration_line(positive, said.scores, sampling)
    return {
        "roc_auc": intervals.roc_auc(positive, said.scores, sampling),
        **scores,
        "average_precision": UNKNOWN._replace(
            value=metrics.average_precision(positive, said.scores)
        ),
        "calibration_slope": slope,
        "calibration_intercept": intercept,
    }


# Each gives the headline score first.
SCORES: dict[Task, Callable[[np.ndarray, Predictions, Sampling], Scores]] = {
    "regression": _regression_scores,
    "two_classes": _two_class_scores,
    "many_classes": _many_class_scores,
}


def _right_among(
    classes: np.ndarray, actual: np.ndarray, said: Predictions, sampling: Sampling
) -> tuple[Estimate, ...]:
    """Return the share called right among the rows of each of `classes`."""
    right = said.predicted == actual
    members = (classes == code for code in range(said.outputs.shape[1]))
    return tuple(intervals.proportion(right[rows], sampling.take(rows)) for rows in members)


def _gain(
    score: str, actual: np.ndarray, ours: Predictions, theirs: Predictions, sampling: Sampling
) -> int:
    """Return 1 if `ours` is clearly better by `score`, -1 if clearly worse, and else 0."""
    if score == "r2":
        losses, others = ((actual - said.predicted) ** 2 for said in (ours, theirs))
        return intervals.clearly_smaller(losses, others, sampling)

    def terms(said: Predictions) -> np.ndarray:
        if score == "roc_auc":
            return intervals.auc_terms(actual == 1, said.scores)
        if score == "balanced_accuracy":
            return intervals.recall_terms(actual, said.predicted)
        return (said.predicted == actual).astype(np.float64)

    return intervals.clear_sign(terms(ours) - terms(theirs), sampling)


def _confusion(actual: np.ndarray, said: Predictions, repeats: int) -> np.ndarray:
    """Count actual (rows) against predicted classes, averaged over the repeats."""
    n_classes = said.outputs.shape[1]
    cells = np.bincount(actual * n_classes + said.predicted, minlength=n_classes**2)
    # Rounding the running totals keeps each class's number of rows.
    totals = np.round(cells.reshape(n_classes, n_classes).cumsum(axis=1) / repeats)
    return np.diff(totals.astype(np.intp), axis=1, prepend=0)


def _worst_values(actual: np.ndarray, said: Predictions, numbers: np.ndarray) -> list[Mistake]:
    worst = np.argsort(-np.abs(actual - said.predicted), kind="stable")[:_MISTAKES_LISTED]
    return [Mistake(int(numbers[row]), actual[row], said.predicted[row], None) for row in worst]


def _worst_classes(actual: np.ndarray, said: Predictions, numbers: np.ndarray) -> list[Mistake]:
    wrong = np.flatnonzero(said.predicted != actual)
    chances = said.outputs[np.arange(len(actual)), actual]
    worst = wrong[np.argsort(chances[wrong], kind="stable")[:_MISTAKES_LISTED]]
    return [Mistake(int(numbers[r]), actual[r], said.predicted[r], chances[r]) for r in worst]


def screening(test: Assessment, prevalence: float) -> Screening:
    """Carry sensitivity and specificity over to 1000 rows with the given share of positives."""

    def failures(rate: Estimate, rows: float) -> Estimate:
        return Estimate(rows * (1 - rate.value), rows * (1 - rate.high), rows * (1 - rate.low))

    specificity, sensitivity = test.recall
    cases = 1000 * prevalence
    found = Estimate(*(cases * rate for rate in sensitivity))
    false_alarms = failures(specificity, 1000 - cases)
    # The fewest cases found go with the most false alarms, and the other way round.
    pairs = zip(found, (false_alarms.value, false_alarms.high, false_alarms.low), strict=True)
    precision = Estimate(*(right / (right + wrong or np.nan) for right, wrong in pairs))
    return Screening(prevalence, found, failures(sensitivity, cases), false_alarms, precision)
