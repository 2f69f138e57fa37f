"""Score a model's outputs on labelled rows, alone and against baselines."""

from dataclasses import dataclass

import numpy as np

from gramian.stats import intervals, metrics
from gramian.stats.intervals import Estimate
from gramian.workflow.results import Assessment, Baseline, Mistake, Screening

_MISTAKES_LISTED = 10


@dataclass(frozen=True)
class Answers:
    """What one model said about the test rows.

    `predicted` holds values or class positions; `ranking`, for two classes, rises with the
    chance that a row is positive.
    """

    name: str
    predicted: np.ndarray
    ranking: np.ndarray | None = None
    probabilities: np.ndarray | None = None


def assess(
    actual: np.ndarray,
    ours: Answers,
    baselines: dict[str, Answers],
    units: np.ndarray,
    row_numbers: np.ndarray,
    *,
    balanced: bool = False,
) -> Assessment:
    """Score `ours`, as classes if it has probabilities. Rows with equal `units` are dependent.

    If `balanced`, baselines are judged by balanced rather than plain accuracy.
    """
    units = np.unique(units, return_inverse=True)[1]
    if ours.probabilities is None:
        return _assess_values(actual, ours, baselines, units, row_numbers)
    n_classes = ours.probabilities.shape[1]
    right = ours.predicted == actual

    def right_among(classes: np.ndarray) -> tuple[Estimate, ...]:
        members = (classes == code for code in range(n_classes))
        return tuple(intervals.proportion(right[rows], units[rows]) for rows in members)

    recall, precision = right_among(actual), right_among(ours.predicted)
    scores = {"accuracy": intervals.proportion(right, units)}
    mean_recall = {"balanced_accuracy": intervals.average(recall)}
    scores = mean_recall | scores if balanced else scores | mean_recall
    if ours.ranking is not None:
        area = intervals.roc_auc(actual == 1, ours.ranking, units)
        scores |= {"sensitivity": recall[1], "specificity": recall[0], "precision": precision[1]}
        if _ranked(actual, ours):
            value = metrics.average_precision(actual == 1, ours.ranking)
            scores = {"roc_auc": area, **scores}
            scores["average_precision"] = intervals.UNKNOWN._replace(value=value)

    chance = ours.probabilities[np.arange(len(actual)), actual]
    worst = [row for row in np.argsort(chance, kind="stable") if not right[row]]
    cells = np.bincount(actual * n_classes + ours.predicted, minlength=n_classes**2)
    merit = _class_merit(actual, ours, balanced)

    def gain_on(baseline: Answers) -> int:
        if "roc_auc" in scores and baseline.ranking is not None and np.ptp(baseline.ranking) == 0:
            return (scores["roc_auc"].low > 0.5) - (scores["roc_auc"].high < 0.5)
        return intervals.clear_sign(merit - _class_merit(actual, baseline, balanced), units)

    return Assessment(
        scores=scores,
        actual=actual,
        predicted=ours.predicted,
        mistakes=[
            Mistake(int(row_numbers[row]), actual[row], ours.predicted[row], chance[row])
            for row in worst[:_MISTAKES_LISTED]
        ],
        independent_rows=int(units.max()) + 1,
        baselines={
            key: Baseline(
                baseline.name, _class_scores(actual, baseline), gain_on(baseline), baseline.ranking
            )
            for key, baseline in baselines.items()
        },
        probabilities=ours.probabilities,
        ranking=ours.ranking,
        confusion=cells.reshape(n_classes, n_classes),
        recall=recall,
        precision=precision,
    )


def _ranked(actual: np.ndarray, answers: Answers) -> bool:
    return answers.ranking is not None and actual.min() < actual.max()


def _class_merit(actual: np.ndarray, answers: Answers, balanced: bool = False) -> np.ndarray:
    """Return a term per row whose mean is the headline score."""
    if answers.ranking is not None and _ranked(actual, answers):
        return intervals.auc_terms(actual == 1, answers.ranking)
    if balanced:
        return _recall_terms(actual, answers.predicted)
    return (answers.predicted == actual).astype(np.float64)


def _recall_terms(actual: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Return terms whose mean is the balanced accuracy, and whose spread gives its variance."""
    right = predicted == actual
    counts = np.bincount(actual)
    recalls, present = np.bincount(actual, right) / np.maximum(counts, 1), np.count_nonzero(counts)
    deviations = (right - recalls[actual]) * len(actual) / counts[actual]
    return (recalls.sum() + deviations) / present


def _class_scores(actual: np.ndarray, answers: Answers) -> dict[str, float]:
    scores = {
        "accuracy": metrics.accuracy(actual, answers.predicted),
        "balanced_accuracy": metrics.balanced_accuracy(actual, answers.predicted),
    }
    if answers.ranking is not None and _ranked(actual, answers):
        scores["roc_auc"] = metrics.roc_auc(actual == 1, answers.ranking)
        scores["average_precision"] = metrics.average_precision(actual == 1, answers.ranking)
    return scores


def _assess_values(
    actual: np.ndarray,
    ours: Answers,
    baselines: dict[str, Answers],
    units: np.ndarray,
    row_numbers: np.ndarray,
) -> Assessment:
    squared = (actual - ours.predicted) ** 2

    def compare(baseline: Answers) -> Baseline:
        scores = intervals.regression_scores(actual, baseline.predicted, np.zeros_like(units))
        gain = intervals.clear_sign((actual - baseline.predicted) ** 2 - squared, units)
        return Baseline(baseline.name, {name: score.value for name, score in scores.items()}, gain)

    return Assessment(
        scores=intervals.regression_scores(actual, ours.predicted, units),
        actual=actual,
        predicted=ours.predicted,
        mistakes=[
            Mistake(int(row_numbers[row]), actual[row], ours.predicted[row], None)
            for row in np.argsort(-squared, kind="stable")[:_MISTAKES_LISTED]
        ],
        independent_rows=int(units.max()) + 1,
        baselines={key: compare(baseline) for key, baseline in baselines.items()},
    )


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
