"""One sentence for each figure, saying what it shows for this data."""

from itertools import groupby

import numpy as np

from gramian.model.target import Target
from gramian.plot.classification import calibration_bands, decision_thresholds
from gramian.report.wording import (
    count,
    in_a_sentence,
    listing,
    number,
    output,
    parameters,
    percent,
    score,
)
from gramian.stats import metrics
from gramian.stats.intervals import Sampling
from gramian.workflow.results import Assessment, Effect, Importance, Traces, Tuning


def roc(test: Assessment) -> str:
    """Read the ROC curves."""
    area = test.scores["roc_auc"]
    text = f"A positive row is ranked above a negative one {percent(area.value)} of the time"
    if area.low <= 0.5 <= area.high:
        text += ", and these rows cannot tell that from the 50% of guessing"
    return text + "."


def precision_recall(test: Assessment) -> str:
    """Read the precision-recall curve at the threshold in use."""
    calls = round(test.predicted.sum() / test.repeats)
    if calls == 0:
        return "At the threshold in use, no row is called positive."
    return (
        f"Of the {count(calls, 'row')} called positive, {percent(test.precision[1].value)} really "
        f"are, against {percent(test.actual.mean())} of rows picked at random."
    )


def confusion(counts: np.ndarray, target: Target) -> str:
    """Read the confusion matrix."""
    if len(counts) == 2:
        return (
            f"The model missed {counts[1, 0]:,} of {count(counts[1].sum(), 'positive')} and raised "
            f"{count(counts[0, 1], 'false alarm')} among {count(counts[0].sum(), 'negative')}."
        )
    wrong = counts - np.diag(np.diag(counts))
    if not wrong.any():
        return f"All {count(counts.sum(), 'row')} were called right."
    actual, predicted = np.unravel_index(wrong.argmax(), wrong.shape)
    return (
        f"The commonest mistake is to take {target.labels[actual]} for {target.labels[predicted]}: "
        f"{wrong.max():,} of {count(wrong.sum(), 'mistake')}."
    )


def calibration(
    happened: np.ndarray, probabilities: np.ndarray, bins: int, sampling: Sampling
) -> str:
    """Read the calibration curve, weighing its dots by their rows."""
    band = calibration_bands(probabilities, bins)
    gap = np.abs(np.bincount(band, happened - probabilities)).sum() / len(band)
    # The mean gap that perfect probabilities would show by chance, in bands of these sizes.
    spreads = np.sqrt(np.bincount(band, probabilities * (1 - probabilities)))
    dependence = len(band) / sampling.effective_size()
    chance = np.sqrt(2 / np.pi * dependence) * spreads.sum() / len(band)
    judgement = (
        "take them as rough" if gap > 2 * chance else "chance alone gives that much on so many rows"
    )
    if gap < min(0.01, happened.mean() / 10):
        judgement = "they can be taken at face value for rows like these"
    return (
        f"The probabilities are on average {100 * gap:.1f} percentage points from how often they "
        f"came true: {judgement}."
    )


def decision_curve(positive: np.ndarray, probabilities: np.ndarray) -> str:
    """Name the longest range of thresholds at which the model beats acting on all rows or none."""
    thresholds = decision_thresholds(probabilities)

    def helps(threshold: float) -> bool:
        on_all = metrics.net_benefit(positive, np.ones(len(positive)), threshold)
        return metrics.net_benefit(positive, probabilities, threshold) > max(on_all, 0)

    runs = [list(run) for helped, run in groupby(thresholds, helps) if helped]
    text = "A threshold of 20% prices a false alarm at a quarter of a missed case. "
    if not runs:
        return text + "At no threshold is the model better than acting on every row or on none."
    best = max(runs, key=len)
    return text + (
        f"From {100 * best[0]:.2g}% to {100 * best[-1]:.2g}%, the model is better than acting on "
        "every row or on none."
    )


def column_weights(weights: dict[str, float]) -> str:
    """Read the learned weights."""
    leading = sorted(weights, key=weights.__getitem__, reverse=True)[:3]
    share = sum(weights[name] for name in leading) / (sum(weights.values()) or 1)
    rest = f", with {share:.0%} of the total" if len(weights) > len(leading) else ""
    return f"The most weight went to {listing(leading)}{rest}."


def effect(shown: Effect, target: Target) -> str:
    """Say where the curve that moves most is lowest and highest."""
    widest = int(np.ptp(shown.curves, axis=1).argmax())
    curve = shown.curves[widest]
    places = shown.levels or [number(value, 4) for value in shown.values]
    task = "classes" if target.labels else "regression"
    ends = sorted({curve.argmin(), curve.argmax()})
    text = " to ".join(f"{output(task, curve[at])} at {places[at]}" for at in ends)
    whose = f"{target.labels[widest]}: " if len(shown.curves) > 1 else ""
    return f"{whose}From {text}." if len(ends) > 1 else "No effect."


def traces(shown: Traces, target: Target) -> str:
    """Read the mean traces, so that a reader who knows the signal can check the labels."""
    spans = np.nan_to_num(shown.mean.max(axis=0) - shown.mean.min(axis=0))
    widest = int(spans.argmax())
    high, low = shown.mean[:, widest].argmax(), shown.mean[:, widest].argmin()
    return (
        f"The classes differ most at {shown.names[widest]}, where {target.in_words(int(high))} "
        f"averages {number(shown.mean[high, widest])} and {target.in_words(int(low))} "
        f"averages {number(shown.mean[low, widest])}."
    )


def search(tuning: Tuning) -> str:
    """Read the heat map of the search."""
    means = np.asarray(tuning.cv_results["mean_test_score"])
    chosen = (
        f"{parameters(tuning.best_params)}, had a cross-validated "
        f"{in_a_sentence(tuning.scoring)} of {score(tuning.scoring, tuning.cv_score)}"
    )
    if len(means) == 1:
        return f"The only setting tried, {chosen}."
    near = int(np.sum(means >= tuning.cv_score - 0.005)) - 1
    return (
        f"The framed choice, {chosen}; {near} of the "
        f"{count(len(means) - 1, 'other setting')} came within 0.005 of it."
    )


def importance(weights: Importance) -> str:
    """Read the permutation importance."""
    leading = [
        name for name, loss in zip(weights.names, weights.loss[:3], strict=False) if loss > 0
    ]
    if not leading:
        return "No column, or block of columns, lowered the score when it was shuffled."
    lowers = f"lowers {in_a_sentence(weights.score)} by"
    if weights.loss[0] < 0.002:
        return (
            f"No one part is essential: at most, shuffling {leading[0]} {lowers} "
            f"{weights.loss[0]:.1g}."
        )
    others = f", then on {listing(leading[1:])}" if leading[1:] else ""
    cost = f"shuffling it {lowers} {weights.loss[0]:.2g}"
    return f"The model leans most on {leading[0]} ({cost}){others}."


def predicted_against_actual(test: Assessment) -> str:
    """Read the scatter of predictions."""
    half, most = np.quantile(np.abs(test.actual - test.predicted), [0.5, 0.9])
    return (
        f"Half of the predictions are within {number(half)} of the actual value, and nine in ten "
        f"within {number(most)}."
    )


def residuals(test: Assessment) -> str:
    """Read the errors for a lean to one side, and for growth with the prediction."""
    errors = (test.actual - test.predicted)[np.argsort(test.predicted, kind="stable")]
    third = max(len(errors) // 3, 1)
    low, high = np.abs(errors[:third]).mean(), np.abs(errors[-third:]).mean()
    return (
        f"Errors average {number(low)} in size for the lowest third of predictions and "
        f"{number(high)} for the highest; overall the model predicts {number(abs(errors.mean()))} "
        f"too {'low' if errors.mean() > 0 else 'high'}."
    )
