"""External validation: how new data, and the model's calibration on it, differ from training."""

from collections.abc import Iterator, Sequence

import numpy as np

from gramian.model.model import Model
from gramian.model.profile import Profile
from gramian.stats import intervals
from gramian.workflow.results import Assessment, ColumnShift
from gramian.workflow.rows import Rows

# A change stands out if it is this large, and also beyond chance.
_MISSING_CHANGE = 0.2
_MEAN_CHANGE = 0.5  # in standard deviations: Cohen's medium effect
_LEVELS_CHANGE = 0.25
_RISK_CHANGE = 0.1  # of the rarer outcome's share
_BIAS = 0.2  # in the target's standard deviations: Cohen's small effect
_FAIR_SLOPES = 0.7, 1.5
_STANDARD_ERRORS = 3.5  # so that a hundred unchanged columns seldom raise a false alarm
# The training rows were a sample too, so unchanged data varies about twice as much as new rows do.
_BOTH_SAMPLES = 2**0.5
_FEWEST_ROWS = 10
_MOST_NAMED = 6


def column_shifts(model: Model, rows: Rows, independent_rows: int) -> tuple[ColumnShift, ...]:
    """Compare each feature with the training rows. A model of format 1 knows nothing of those."""
    new = Profile.of(rows.schema, rows.X)
    unknown = np.full(len(new.missing), np.nan)
    old = model.profile or Profile(unknown, unknown, unknown, tuple(np.zeros(0) for _ in unknown))
    names = rows.schema.names[: len(new.missing)]
    return tuple(_shift(name, at, old, new, independent_rows) for at, name in enumerate(names))


def _shift(name: str, at: int, old: Profile, new: Profile, size: int) -> ColumnShift:
    present = size * (1 - new.missing[at])
    chance = _STANDARD_ERRORS / np.sqrt(max(present, 1))  # for a quantity of unit spread
    distance = np.nan
    finding = ""
    if old.spread[at] > 0:
        distance = (new.mean[at] - old.mean[at]) / old.spread[at]
        if abs(distance) > max(_MEAN_CHANGE, chance):
            verb = "averages" if new.spread[at] or present < _FEWEST_ROWS else "is always"
            now, before = _rounded(new.mean[at]), _rounded(old.mean[at])
            finding = f"{verb} {now}, against a mean of {before} in training"
    elif len(old.shares[at]) and len(new.shares[at]):
        distance = np.abs(new.shares[at] - old.shares[at]).sum() / 2
        by_chance = np.sqrt(old.shares[at] * (1 - old.shares[at])).sum() * chance / 4
        if distance > max(_LEVELS_CHANGE, by_chance):
            finding = f"has another mix of categories, by {distance:.0%} of its rows"
    gaps = abs(new.missing[at] - np.nan_to_num(old.missing[at]))
    if gaps > max(_MISSING_CHANGE, _STANDARD_ERRORS / (2 * np.sqrt(size))):
        unseen = " or an unseen category" * bool(len(old.shares[at]))
        before = "" if np.isnan(old.missing[at]) else f", against {old.missing[at]:.0%} in training"
        finding = f"is missing{unseen} in {new.missing[at]:.0%} of rows{before}"
    return ColumnShift(
        name=name,
        missing=float(new.missing[at]),
        training_missing=float(old.missing[at]),
        mean=float(new.mean[at]),
        training_mean=float(old.mean[at]),
        distance=float(distance),
        finding=finding,
    )


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e15 else f"{value:.4g}"


def about_columns(shifts: Sequence[ColumnShift]) -> Iterator[str]:
    """Warn of the columns that differ from training, the most changed first."""

    def size(shift: ColumnShift) -> float:
        gaps = abs(shift.missing - np.nan_to_num(shift.training_missing)) / _MISSING_CHANGE
        return max(gaps, abs(np.nan_to_num(shift.distance)) / _MEAN_CHANGE)

    changed = sorted((shift for shift in shifts if shift.finding), key=size, reverse=True)
    if changed:
        findings = "; ".join(f"{shift.name} {shift.finding}" for shift in changed[:_MOST_NAMED])
        rest = len(changed) - _MOST_NAMED
        more = f"; and {rest:,} more" if rest > 0 else ""
        yield (
            f"These rows differ from the training rows: {findings}{more}. Check the units, and "
            "any codes for missing values."
        )


def about_calibration(model: Model, test: Assessment) -> Iterator[str]:
    """Warn where the predictions are too high or too low on the whole, or too sure."""
    target, outputs = model.target, test.predictions.outputs
    if model.head.task == "regression":
        bias = (outputs - test.actual).mean()
        clear = intervals.clear_sign(outputs - test.actual, test.sampling, _BOTH_SAMPLES)
        if clear and abs(bias) > _BIAS * test.actual.std():
            yield (
                f"The predictions are too {'high' if bias > 0 else 'low'} here: they average "
                f"{_rounded(outputs.mean())}, against {_rounded(test.actual.mean())} observed."
            )
        return
    errors = outputs - np.eye(outputs.shape[1])[test.actual]
    code = 1 if model.head.task == "two_classes" else int(np.abs(errors.mean(axis=0)).argmax())
    risk, observed = outputs[:, code].mean(), np.mean(test.actual == code)
    large = abs(risk - observed) > _RISK_CHANGE * min(observed, 1 - observed)
    if large and intervals.clear_sign(errors[:, code], test.sampling, _BOTH_SAMPLES):
        yield (
            f"The probabilities are not calibrated here: the mean risk of {target.in_words(code)} "
            f"is {100 * risk:.3g}%, against {100 * observed:.3g}% observed."
        )
    slope = test.scores.get("calibration_slope", intervals.UNKNOWN)
    too_sure = slope.value < _FAIR_SLOPES[0] and slope.high < 1
    if too_sure or (slope.value > _FAIR_SLOPES[1] and slope.low > 1):
        yield (
            f"The probabilities are too {'extreme' if too_sure else 'timid'} here: the calibration "
            f"slope is {slope.value:.2f}, where 1 is right."
        )
