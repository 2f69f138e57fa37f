"""A result as the plain record that `--json` prints."""

import math
from typing import Any

from gramian.workflow.results import Assessment, Equation, Result


def as_record(result: Result) -> dict[str, Any]:
    """Return the result as dictionaries, lists, numbers and text."""
    data, model, tuning = result.data, result.model, result.tuning
    labels = model.target.labels
    record: dict[str, Any] = {
        "task": "classification" if labels else "regression",
        "target": model.target.name,
        "rows": data.rows,
        "features": data.features,
        "duplicate_rows": data.duplicate_rows,
        "rows_without_target": data.rows_without_target,
        "left_out": data.left_out,
        "data_hash": data.digest,
    }
    if labels:
        record["classes"] = dict(zip(labels, data.class_counts, strict=True))
    if model.threshold is not None:
        record |= {"positive": labels[1], "threshold": model.threshold}
    if result.split is not None:
        record["split"] = vars(result.split) | {"group": model.group}
    if tuning is not None:
        record |= {
            "best_params": tuning.best_params,
            "scoring": tuning.scoring,
            "cv_score": tuning.cv_score,
            "tuned_on_rows": tuning.rows,
            "stopped_early": tuning.stopped_early,
        }
    if result.gram is not None:
        record["gram_verdict"] = result.gram.verdict
    if result.equation is not None:
        record |= {"best_params": {}, "cv_score": None} | _equation(result.equation)
        record["converged"] = bool(model.estimator.converged_)
        record["n_iter"] = int(model.estimator.n_iter_)
    record |= {"test": None} if result.test is None else _test(result.test)
    if (screening := result.screening) is not None:
        record["per_1000"] = {
            "prevalence": screening.prevalence,
            "missed": screening.missed.value,
            "false_alarms": screening.false_alarms.value,
        }
    return record | {"cautions": list(result.cautions)}


def _equation(equation: Equation) -> dict[str, Any]:
    intercept, *slopes = equation.coefficients.tolist()
    intercept_error, *errors = equation.standard_errors.tolist()
    return {
        "intercept": intercept,
        "coefficients": dict(zip(equation.names, slopes, strict=True)),
        "intercept_standard_error": intercept_error,
        "standard_errors": dict(zip(equation.names, errors, strict=True)),
    }


def _test(test: Assessment) -> dict[str, Any]:
    scores = test.scores.items()
    record = {
        "test": {name: score.value for name, score in scores},
        "intervals": {name: score[1:] for name, score in scores if not math.isnan(score.low)},
        "baselines": {key: baseline.scores for key, baseline in test.baselines.items()},
    }
    return record if test.confusion is None else record | {"confusion": test.confusion.tolist()}
