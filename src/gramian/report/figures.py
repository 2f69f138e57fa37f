"""The report's figures, each with a title and a caption."""

import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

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
_SMALL_INCHES = (2.7, 2.3)
_DOTS_PER_INCH = {"svg": 150, "png": 300}  # an SVG holds its crowded scatters as pixels
_ROWS_FOR_TEN_BANDS = 500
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


class PlannedFigure(NamedTuple):
    """A figure to be drawn. `key` names it on the page and as a file; `draw` takes `ax=`."""

    key: str
    title: str
    caption: str
    draw: Callable[..., object]
    inches: tuple[float, float] = _INCHES


class Picture(NamedTuple):
    """A figure as the page shows it."""

    title: str
    caption: str
    svg: Markup


def pictures(result: Result) -> dict[str, Picture]:
    """Draw every figure that applies to `result`, as inline SVG."""
    drawn = {}
    for plan, figure in figures(result):
        svg = "<svg" + image(figure, "svg").decode().partition("<svg")[2]
        drawn[plan.key] = Picture(plan.title, plan.caption, Markup(svg))  # its text is escaped
    return drawn


def figures(result: Result) -> Iterator[tuple[PlannedFigure, Figure]]:
    """Draw every figure that applies to `result`."""
    plans = [*_column_plans(result), *_effect_plans(result), *_recipe_plans(result)]
    if result.test is not None:
        plans += _TEST_PLANS[result.model.head.task](result, result.test)
    for done, plan in enumerate(plans):
        progress.report("drawing the report", done, len(plans))
        with _styled():
            figure = Figure(figsize=plan.inches, layout="constrained")
            plan.draw(ax=figure.subplots())
        yield plan, figure


def image(figure: Figure, kind: str) -> bytes:
    """Return the figure as an "svg" or a "png" file, with no date in it."""
    file = io.BytesIO()
    metadata: dict[str, str | None] = {"Software": "Gramian"}  # by which a later run knows it
    if kind == "svg":
        metadata = {"Creator": "Gramian", "Date": None, "Format": None, "Type": None}
    with _styled():
        figure.savefig(file, format=kind, dpi=_DOTS_PER_INCH[kind], metadata=metadata)
    return file.getvalue()


@contextmanager
def _styled() -> Iterator[None]:
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser's fonts draw the text
        yield


def _regression_plans(result: Result, test: Assessment) -> Iterator[PlannedFigure]:
    name = result.model.target.name
    actual, predicted = test.actual[: test.rows], test.predicted[: test.rows]
    yield PlannedFigure(
        "predicted",
        "Predicted against actual",
        captions.predicted_against_actual(test),
        partial(plot.predicted_against_actual, actual, predicted, name=name),
    )
    yield PlannedFigure(
        "residuals",
        "Errors (residuals)",
        captions.residuals(test),
        partial(plot.residuals, actual, predicted, name=name),
    )


def _many_class_plans(result: Result, test: Assessment) -> Iterator[PlannedFigure]:
    yield _confusion_plan(result, test)
    stated = test.predictions.outputs[np.arange(len(test.actual)), test.predicted]
    yield _calibration_plan(test, "the predicted class", test.actual == test.predicted, stated)


def _two_class_plans(result: Result, test: Assessment) -> Iterator[PlannedFigure]:
    positive = test.actual == 1
    ranking, probabilities = test.predictions.scores, test.predictions.outputs[:, 1]
    yield _confusion_plan(result, test)
    yield _calibration_plan(test, "being positive", positive, probabilities)
    if "roc_auc" not in test.scores:
        return
    others = {b.name: b.ranking for key, b in test.baselines.items() if key != "trivial"}
    specificity, sensitivity = (recall.value for recall in test.recall)
    yield PlannedFigure(
        "roc",
        "ROC curve: cases found against false alarms",
        captions.roc(test),
        partial(
            plot.roc_curves,
            positive,
            {"this model": ranking} | others,
            operating_point=(sensitivity, specificity),
        ),
    )
    in_use = (sensitivity, test.precision[1].value)
    yield PlannedFigure(
        "precision_recall",
        "Precision against recall",
        captions.precision_recall(test),
        partial(plot.precision_recall, positive, ranking, operating_point=in_use),
    )
    yield PlannedFigure(
        "decision",
        "Decision curve: is acting on the model worth it?",
        captions.decision_curve(positive, probabilities),
        partial(plot.decision_curve, positive, probabilities, threshold=result.model.threshold),
    )


_TEST_PLANS = {
    "regression": _regression_plans,
    "two_classes": _two_class_plans,
    "many_classes": _many_class_plans,
}


def _confusion_plan(result: Result, test: Assessment) -> PlannedFigure:
    target = result.model.target
    assert test.confusion is not None
    return PlannedFigure(
        "confusion",
        "Right and wrong calls" + ", averaged over the repeats" * (test.repeats > 1),
        captions.confusion(test.confusion, target),
        partial(plot.confusion_matrix, test.confusion, target.labels),
    )


def _calibration_plan(
    test: Assessment, of: str, happened: np.ndarray, stated: np.ndarray
) -> PlannedFigure:
    bins = 10 if test.rows >= _ROWS_FOR_TEN_BANDS else 5
    return PlannedFigure(
        "calibration",
        f"Calibration: probability of {of}",
        captions.calibration(happened, stated, bins, test.sampling),
        partial(plot.calibration_curve, happened, stated, bins=bins, groups=test.sampling.units),
    )


def _column_plans(result: Result) -> Iterator[PlannedFigure]:
    target = result.model.target
    if traces := result.traces:
        names = [target.in_words(code) for code in range(len(target.labels))]
        if len(names) == 2:
            names = [f"negative: {names[0]}", f"positive: {names[1]}"]
        yield PlannedFigure(
            "traces",
            "Each class's mean along the columns",
            captions.traces(traces, target),
            partial(
                plot.class_traces, traces.mean, names, spreads=traces.spread, columns=traces.names
            ),
        )
    if found := result.importance:
        ways = zip(found.names, found.direction, strict=True)
        yield PlannedFigure(
            "importance",
            "Permutation importance",
            captions.importance(found),
            partial(
                plot.importance_bars,
                [("", "↑ ", "↓ ")[way] + name for name, way in ways],
                found.loss,
                spreads=found.spread,
                score=SCORE_NAMES[found.score],
            ),
        )
    if weights := result.details.column_weights:
        yield PlannedFigure(
            "weights",
            "Learned column weights",
            captions.column_weights(weights),
            partial(plot.column_weights, list(weights), list(weights.values())),
        )


def _effect_plans(result: Result) -> Iterator[PlannedFigure]:
    """One small figure for each leading column, all on one scale."""
    target, task = result.model.target, result.model.head.task
    heights = [height for effect in result.effects for height in effect.curves.ravel()]
    for rank, effect in enumerate(result.effects, 1):
        yield PlannedFigure(
            f"effect_{rank}",
            effect.name,
            captions.effect(effect, target),
            partial(
                plot.effect_curve,
                effect.levels or effect.values,
                effect.curves,
                name=effect.name,
                output=target.name if task == "regression" else None,
                labels=target.labels if task == "many_classes" else None,
                span=(min(heights), max(heights)),
            ),
            _SMALL_INCHES,
        )


def _recipe_plans(result: Result) -> Iterator[PlannedFigure]:
    target = result.model.target
    if tuning := result.details.tuning:
        yield PlannedFigure(
            "search",
            f"The SVM's {SCORE_NAMES[tuning.scoring]} for each setting tried",
            captions.search(tuning),
            partial(plot.search_heatmap, tuning.cv_results, tuning.best_index),
        )
    if gram := result.details.gram:
        classes = None if gram.codes is None else np.array(target.labels)[gram.codes]
        yield PlannedFigure(
            "gram",
            f"The SVM's Gram matrix of {len(gram.matrix)} rows, sorted by {target.name}",
            gram.summary,
            partial(plot.gram_matrix, gram.matrix, classes),
        )
    if result.details.equation and not target.labels:
        costs = result.model.estimator.loss_curve_
        yield PlannedFigure(
            "cost",
            "Cost during the descent",
            f"{summary.convergence(result)[:-1]}, with the cost at {number(costs[-1])}.",
            partial(plot.cost_curve, result.model.estimator),
        )
