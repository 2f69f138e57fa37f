"""A result as the plain record that `--json` prints."""

import math
from typing import Any

import numpy as np

from gramian.report.summary import earlier_scores
from gramian.stats.intervals import Estimate
from gramian.workflow.results import Assessment, Equation, Result, Subgroup


def as_record(result: Result) -> dict[str, Any]:
    """Return the result as dictionaries, lists, numbers and text."""
    data, model, tuning = result.data, result.model, result.details.tuning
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
    if members := result.details.members:
        record["members"] = {member.name: member.weight for member in members}
    if result.details.column_weights:
        record["column_weights"] = result.details.column_weights
    if result.details.gram is not None:
        record["gram_verdict"] = result.details.gram.verdict
    if result.details.equation is not None:
        record |= {"best_params": {}, "cv_score": None} | _equations(
            result.details.equation, labels
        )
        record["converged"] = bool(model.estimator.converged_)
        record["n_iter"] = int(np.max(model.estimator.n_iter_))
    record |= {"test": None} if result.test is None else _test(result.test)
    if result.test is not None and len(labels) <= 2:
        outputs = result.test.predictions.outputs
        predicted = float((outputs[:, 1] if labels else outputs).mean())
        record["calibration"] = {
            "predicted": predicted,
            "observed": float(result.test.actual.mean()),
        }
    if result.subgroups:
        record["subgroups"] = {
            column: {subgroup.level: _subgroup(subgroup) for subgroup in subgroups}
            for column, subgroups in result.subgroups.items()
        }
    if result.shifts:
        record["columns"] = {shift.name: _without(vars(shift), "name") for shift in result.shifts}
    if earlier := earlier_scores(result):
        record["test_when_fitted"] = earlier
    if (screening := result.screening) is not None:
        record["per_1000"] = {
            "prevalence": screening.prevalence,
            "missed": screening.missed.value,
            "false_alarms": screening.false_alarms.value,
        }
    return record | {"cautions": list(result.cautions)}


def _equations(equation: Equation, labels: tuple[str, ...]) -> dict[str, Any]:
    """With more than two classes, each key holds one entry for each class after the first."""
    records = [_equation(each) for each in equation.each()]
    if len(labels) <= 2:
        return records[0]
    by_class = dict(zip(labels[1:], records, strict=True))
    return {key: {label: each[key] for label, each in by_class.items()} for key in records[0]}


def _equation(equation: Equation) -> dict[str, Any]:
    intercept, *slopes = equation.terms()
    record = {
        "intercept": intercept.coefficient,
        "coefficients": {term.name: term.coefficient for term in slopes},
        "intercept_standard_error": intercept.standard_error,
        "standard_errors": {term.name: term.standard_error for term in slopes},
    }
    if not equation.outcomes:
        return record
    return record | {
        "odds_ratios": {term.name: term.effect.value for term in slopes},
        "odds_ratio_intervals": {term.name: [*term.effect[1:]] for term in slopes},
    }


def _test(test: Assessment) -> dict[str, Any]:
    baselines = {key: baseline.scores for key, baseline in test.baselines.items()}
    record = _scores(test.scores) | {"baselines": baselines}
    return record if test.confusion is None else record | {"confusion": test.confusion.tolist()}


def _subgroup(subgroup: Subgroup) -> dict[str, Any]:
    return _without(vars(subgroup), "level", "scores") | _scores(subgroup.scores)


def _scores(scores: dict[str, Estimate]) -> dict[str, Any]:
    return {
        "test": {name: score.value for name, score in scores.items()},
        "intervals": {name: [*s[1:]] for name, s in scores.items() if not math.isnan(s.low)},
    }


def _without(fields: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if name not in names}
