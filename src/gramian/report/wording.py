"""How scores are named and numbers are written, on the page and in the terminal."""

import math
from collections.abc import Sequence

from gramian.stats.intervals import Estimate
from gramian.workflow.results import Equation

SCORE_NAMES = {
    "roc_auc": "ROC AUC",
    "accuracy": "Accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "precision": "Precision",
    "balanced_accuracy": "Balanced accuracy",
    "average_precision": "Average precision",
    "npv": "NPV",
    "brier": "Brier score",
    "calibration_slope": "Calibration slope",
    "calibration_intercept": "Calibration intercept",
    "log_loss": "Log loss",
    "r2": "R²",
    "mae": "MAE",
    "rmse": "RMSE",
}

SCORE_MEANINGS = {
    "roc_auc": "Chance that a positive row is ranked above a negative one. Guessing gives 0.5.",
    "accuracy": "Share of all rows called right.",
    "sensitivity": "Share of positive rows that are found.",
    "specificity": "Share of negative rows that are cleared.",
    "precision": "Share of positive calls that are right (PPV), at this file's mix of classes.",
    "balanced_accuracy": "Share of a class that is found, averaged over the classes.",
    "npv": "Share of negative calls that are right, at this file's mix of classes.",
    "brier": "Mean squared error of the probabilities. Lower is better.",
    "calibration_slope": "1 is right. Below 1, the probabilities are too extreme.",
    "calibration_intercept": "0 is right. Below 0, the probabilities are too high.",
    "r2": "Share of the variation that is accounted for. The average alone gives 0.",
    "mae": "Mean size of an error, in the target's units.",
    "rmse": "Like MAE, but large errors weigh more.",
}


# For each task: the scores at the top of the page, beside the baselines, and for each subgroup.
_OF_VALUES = ("r2", "mae", "rmse")
_OF_MANY = ("accuracy", "balanced_accuracy")
_OF_TWO = ("roc_auc", "sensitivity", "specificity")
LEADING_SCORES = {
    "regression": _OF_VALUES,
    "many_classes": _OF_MANY,
    "two_classes": (*_OF_TWO, "precision"),
}
COMPARED_SCORES = LEADING_SCORES | {"two_classes": (*_OF_TWO, *_OF_MANY, "brier")}
SUBGROUP_SCORES = LEADING_SCORES | {"two_classes": _OF_TWO}


def in_a_sentence(name: str) -> str:
    """Return a score's name as it is written in the middle of a sentence."""
    return SCORE_NAMES[name] if SCORE_NAMES[name].isupper() else SCORE_NAMES[name].lower()


def percent(share: float) -> str:
    """Write a share, never rounding a near miss to 0% or 100%."""
    if math.isnan(share):
        return "n/a"
    if share in (0, 1):
        return f"{share:.0%}"
    return ">99.9%" if share > 0.9994 else "<0.1%" if share < 0.0006 else f"{share:.1%}"


def number(value: float, digits: int = 3) -> str:
    """Write a quantity to `digits` significant digits, and whole with separators when large."""
    if math.isnan(value):
        return "n/a"
    if 10 ** (digits - 1) <= abs(value) < 1e12:
        return f"{value:,.0f}"
    return f"{value + 0.0:,.{digits}g}"


def score(name: str, value: float) -> str:
    """Write the value of the score called `name`."""
    if name in ("mae", "rmse") or math.isnan(value):
        return number(value)
    if name.startswith("calibration"):
        return f"{round(value, 2) + 0.0:.2f}"
    if name in ("roc_auc", "r2", "average_precision", "brier", "log_loss"):
        if 0.9994 < value < 1:
            return f"{value:.4f}" if value < 0.9999 else ">0.9999"
        return f"{round(value, 3) + 0.0:.3f}"
    return percent(value)


def output(task: str, value: float) -> str:
    """Write a prediction, or for classes a probability."""
    return number(value) if task == "regression" else percent(value)


def interval(name: str, estimate: Estimate) -> str:
    """Write the ends of a score's interval, or nothing if it has none."""
    if math.isnan(estimate.low):
        return ""
    high = score(name, estimate.high)  # an upper end may be rounded up
    return f"{score(name, estimate.low)} to {score(name, 1) if high[0] == '>' else high}"


def with_interval(name: str, estimate: Estimate, label: str = "") -> str:
    """Write a score followed by its interval in brackets."""
    ends = interval(name, estimate)
    return score(name, estimate.value) + (f" ({label}{ends})" if ends else "")


def count(amount: int, noun: str, plural: str = "") -> str:
    """Write "1 row" or "2,500 rows"."""
    return f"{amount:,} {noun if amount == 1 else plural or noun + 's'}"


def listing(items: Sequence[str]) -> str:
    """Write "a, b and c"."""
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def parameters(params: dict[str, float | str]) -> str:
    """Write a search's choice, as in "kernel = rbf, C = 10, gamma = 0.1"."""
    return ", ".join(
        f"{name} = {params[name] if isinstance(params[name], str) else f'{params[name]:.4g}'}"
        for name in ("kernel", "C", "gamma")
        if name in params
    )


def formula(target: str, equation: Equation, most: int = 30) -> list[str]:
    """Write a linear model as its terms, of which only the first `most` columns are spelt out."""
    intercept, *slopes = equation.coefficients
    left = f"log-odds({equation.outcomes[0]})" if equation.outcomes else target
    terms = [f"{left} = {intercept:.{equation.digits}g}"] + [
        f"{'-' if slope < 0 else '+'} {abs(slope):.{equation.digits}g} * {name}"
        for name, slope in zip(equation.names[:most], slopes, strict=False)
    ]
    return terms + ([f"+ {count(len(slopes) - most, 'more term')}"] if len(slopes) > most else [])
