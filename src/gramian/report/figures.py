"""The report's figures, as inline SVG with a title and a reading each."""

import io
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import matplotlib.style
import numpy as np
from markupsafe import Markup
from matplotlib.figure import Figure

from gramian import plot
from gramian.report import captions, summary
from gramian.report.wording import SCORE_NAMES, number
from gramian.runtime import progress
from gramian.workflow.results import Assessment, Result

_INCHES = (4.7, 3.7)
_STYLE = {
    "svg.fonttype": "none",  # text stays text: small, searchable, and in any script
    "svg.hashsalt": "gramian",
    "font.size": 10,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "legend.fontsize": 9,
    "legend.edgecolor": "none",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#6B7280",
    "axes.formatter.limits": (-4, 7),
    "axes.formatter.useoffset": False,
    "xtick.labelsize": 9,
    "ytick.labelsize": 9,
}

# The key on the page, the title, the reading, and a function that draws on `ax=`.
Plan = tuple[str, str, str, Callable[..., object]]


@dataclass(frozen=True)
class Picture:
    """A finished figure."""

    title: str
    reading: str
    svg: Markup


def draw_all(result: Result) -> dict[str, Picture]:
    """Draw every figure that applies to `result`."""
    plans = list(_model_plans(result))
    if result.test is not None:
        about_test = _class_plans if result.model.target.labels else _value_plans
        plans += about_test(result, result.test)
    pictures: dict[str, Picture] = {}
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser's fonts draw the text
        for key, title, reading, draw in plans:
            progress.report("drawing the report", len(pictures), len(plans))
            pictures[key] = Picture(title, reading, _svg(draw))
    return pictures


def _svg(draw: Callable[..., object]) -> Markup:
    figure = Figure(figsize=_INCHES, layout="constrained")
    draw(ax=figure.subplots())
    text = io.StringIO()
    no_metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
    figure.savefig(text, format="svg", dpi=150, metadata=no_metadata)
    return Markup("<svg" + text.getvalue().partition("<svg")[2])  # matplotlib escapes all text


def _class_plans(result: Result, test: Assessment) -> Iterator[Plan]:
    target = result.model.target
    assert test.confusion is not None and test.probabilities is not None
    yield (
        "confusion",
        "Right and wrong calls",
        captions.confusion(test.confusion, target),
        partial(plot.confusion_matrix, test.confusion, target.labels),
    )
    if len(target.labels) == 2:
        title, happened, stated = (
            "Probability of being positive",
            test.actual == 1,
            test.probabilities[:, 1],
        )
    else:
        title, happened = "Probability of the predicted class", test.actual == test.predicted
        stated = test.probabilities[np.arange(len(happened)), test.predicted]
    bins = 10 if len(stated) >= 500 else 5
    yield (
        "calibration",
        f"Calibration: {title.lower()}",
        captions.calibration(happened, stated, bins),
        partial(plot.calibration_curve, happened, stated, bins=bins),
    )
    if "roc_auc" not in test.scores or test.ranking is None:
        return
    curves = {"tuned SVM" if result.tuning else "this model": test.ranking} | {
        baseline.name: baseline.ranking
        for key, baseline in test.baselines.items()
        if key != "trivial" and baseline.ranking is not None
    }
    sensitivity, specificity = test.recall[1].value, test.recall[0].value
    yield (
        "roc",
        "ROC curve: cases found against false alarms",
        captions.roc(test),
        partial(plot.roc_curves, happened, curves, operating_point=(sensitivity, specificity)),
    )
    in_use = (sensitivity, test.precision[1].value)
    yield (
        "precision_recall",
        "Precision against recall",
        captions.precision_recall(test),
        partial(plot.precision_recall, happened, test.ranking, operating_point=in_use),
    )


def _value_plans(result: Result, test: Assessment) -> Iterator[Plan]:
    name = result.model.target.name
    yield (
        "predicted",
        "Predicted against actual",
        captions.predicted_against_actual(test),
        partial(plot.predicted_against_actual, test.actual, test.predicted, name=name),
    )
    yield (
        "residuals",
        "Errors (residuals)",
        captions.residuals(test),
        partial(plot.residuals, test.actual, test.predicted, name=name),
    )


def _model_plans(result: Result) -> Iterator[Plan]:
    target = result.model.target
    if traces := result.traces:
        names = [target.in_words(code) for code in range(len(target.labels))]
        if len(names) == 2:
            names = [f"negative: {names[0]}", f"positive: {names[1]}"]
        yield (
            "traces",
            "Each class's mean along the columns" + (", standardised" * traces.standardised),
            captions.traces(traces, target),
            partial(
                plot.class_traces, traces.mean, names, spreads=traces.spread, columns=traces.names
            ),
        )
    if weights := result.importance:
        yield (
            "importance",
            "Permutation importance",
            captions.importance(weights),
            partial(
                plot.importance_bars,
                [
                    ("", "↑ ", "↓ ")[way] + name
                    for name, way in zip(weights.names, weights.direction, strict=True)
                ],
                weights.loss,
                spreads=weights.spread,
                score=SCORE_NAMES[weights.score],
            ),
        )
    if tuning := result.tuning:
        yield (
            "search",
            f"{SCORE_NAMES[tuning.scoring]} for each setting tried",
            captions.search(tuning),
            partial(plot.search_heatmap, tuning.cv_results, tuning.best_index),
        )
    if gram := result.gram:
        classes = None if gram.codes is None else np.array(target.labels)[gram.codes]
        yield (
            "gram",
            f"Gram matrix of {len(gram.matrix)} rows, sorted by {target.name}",
            gram.summary,
            partial(plot.gram_matrix, gram.matrix, classes),
        )
    if result.equation:
        costs = result.model.estimator.loss_curve_
        yield (
            "cost",
            "Cost during the descent",
            f"{summary.convergence(result)[:-1]}, with the cost at {number(costs[-1])}.",
            partial(plot.cost_curve, result.model.estimator),
        )
