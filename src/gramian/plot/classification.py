"""Figures for classifiers. Each draws on `ax`, or on a new figure, and returns the axes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.ticker import PercentFormatter
from numpy.typing import ArrayLike
from sklearn.metrics import ConfusionMatrixDisplay, PrecisionRecallDisplay, RocCurveDisplay

from gramian.plot.style import BLUE, DASHES, GREY, PALETTE, VERMILLION, axes, literal
from gramian.stats.intervals import Sampling, proportion
from gramian.stats.metrics import net_benefit

_REFERENCE: dict[str, Any] = {"color": GREY, "linewidth": 1, "linestyle": ":"}
_OUTCOMES = (("cleared", "false alarms"), ("missed", "found"))
_MOST_ANNOTATED_CLASSES = 12
_MOST_NAMED_CLASSES = 30


def roc_curves(
    positive: ArrayLike,
    scores: Mapping[str, ArrayLike],
    *,
    operating_point: tuple[float, float] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw one ROC curve for each model, with its AUC.

    Parameters
    ----------
    positive : array of bool
        Whether each row is positive.
    scores : mapping of str to array
        Each model's name, and its scores or probabilities for those rows.
    operating_point : (float, float), optional
        The sensitivity and specificity at the threshold in use, to be marked.
    ax : Axes, optional
        Where to draw. By default on a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from gramian import plot
    >>> plot.roc_curves([0, 0, 1, 1], {"mine": [0.1, 0.6, 0.4, 0.9]}).lines[0].get_label()
    'mine, AUC 0.750'
    """
    ax = axes(ax)
    for index, (name, values) in enumerate(scores.items()):
        style = {
            "color": PALETTE[index % len(PALETTE)],
            "linestyle": DASHES[index % len(DASHES)],
            "linewidth": 1.3 if index else 2.2,
        }
        curve = RocCurveDisplay.from_predictions(positive, values, ax=ax, curve_kwargs=style)
        curve.line_.set_label(f"{literal(name)}, AUC {_area(curve.roc_auc)}")
    ax.plot([0, 1], [0, 1], label="chance", **_REFERENCE)
    if operating_point is not None:
        _mark_threshold(ax, 1 - operating_point[1], operating_point[0])
    ax.legend(loc="lower right")
    return _shares(
        ax, "False alarms among negatives (1 - specificity)", "Positives found (sensitivity)"
    )


def precision_recall(
    positive: ArrayLike,
    scores: ArrayLike,
    *,
    operating_point: tuple[float, float] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw precision against recall, with the average precision.

    Parameters
    ----------
    positive : array of bool
        Whether each row is positive.
    scores : array
        A model's scores or probabilities for those rows.
    operating_point : (float, float), optional
        The recall and precision at the threshold in use, to be marked.
    ax : Axes, optional
        Where to draw. By default on a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from gramian import plot
    >>> plot.precision_recall([0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9]).lines[0].get_label()
    'average precision 0.833'
    """
    ax = axes(ax)
    curve = PrecisionRecallDisplay.from_predictions(
        positive, scores, ax=ax, curve_kwargs={"color": BLUE, "linewidth": 2}
    )
    curve.line_.set_label(f"average precision {_area(curve.average_precision)}")
    ax.axhline(np.asarray(positive).mean(), label="chance", **_REFERENCE)
    if operating_point is not None:
        _mark_threshold(ax, *operating_point)
    ax.legend(loc="lower left" if curve.average_precision > 0.5 else "upper right")
    return _shares(ax, "Positives found (recall)", "Positive calls that are right (precision)")


def confusion_matrix(
    counts: ArrayLike, labels: Sequence[object], *, ax: Axes | None = None
) -> Axes:
    """Draw counts of actual against predicted classes, shaded by their share of each actual one.

    Parameters
    ----------
    counts : array of shape (n_classes, n_classes)
        A row for each actual class, and a column for each predicted one.
    labels : sequence
        The classes. Of two, the second is taken as the positive one.
    ax : Axes, optional
        Where to draw. By default on a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from gramian import plot
    >>> ax = plot.confusion_matrix([[40, 5], [8, 22]], ["well", "ill"])
    """
    ax = axes(ax)
    counts = np.asarray(counts)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    names = [literal(label, 14) for label in labels]
    annotated = len(names) <= _MOST_ANNOTATED_CLASSES
    display = ConfusionMatrixDisplay(shares, display_labels=names).plot(
        ax=ax,
        cmap="Blues",
        colorbar=False,
        include_values=annotated,
        xticks_rotation="vertical" if sum(map(len, names)) > 40 else "horizontal",
        # Among many classes the mistakes are small shares, which a linear scale would hide.
        im_kw={"vmin": 0, "vmax": 1} if annotated else {"norm": PowerNorm(0.4, 0, 1)},
    )
    if annotated:
        for cell, text in np.ndenumerate(display.text_):
            size = 15 if len(names) <= 3 else 8
            colour = "white" if shares[cell] > 0.6 else "black"
            text.set(text=f"{counts[cell]:,}", fontsize=size, color=colour)
    else:
        ax.tick_params(labelsize=7, length=0)
    if len(names) > _MOST_NAMED_CLASSES:
        ax.set(xticks=[], yticks=[])
    if len(names) == 2:
        for (row, column), outcome in np.ndenumerate(_OUTCOMES):
            colour = display.text_[row, column].get_color()
            ax.text(column, row + 0.2, outcome, color=colour, ha="center", va="center")
        sides = [f"{names[0]}\n(negative)", f"{names[1]}\n(positive)"]
        ax.set(xticklabels=sides, yticklabels=sides)
    ax.set(xlabel="Predicted", ylabel="Actual")
    return ax


def calibration_curve(
    happened: ArrayLike,
    probabilities: ArrayLike,
    *,
    bins: int = 10,
    groups: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw how often an outcome happened against its probability, with 95% intervals.

    Parameters
    ----------
    happened : array of bool
    probabilities : array
    bins : int, default=10
        The number of bands of probability. Each is a dot, larger if it holds more rows.
    groups : array, optional
        Equal for rows that are not independent, such as one patient's, which widens the intervals.
    ax : Axes, optional
        Where to draw. By default on a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from gramian import plot
    >>> ax = plot.calibration_curve([0, 0, 1, 0, 1, 1], [0.1, 0.2, 0.3, 0.6, 0.8, 0.9], bins=2)
    """
    ax = axes(ax)
    happened, probabilities = np.asarray(happened, bool), np.asarray(probabilities)
    units = np.arange(len(happened)) if groups is None else np.asarray(groups)
    sampling = Sampling(np.unique(units, return_inverse=True)[1])
    band = calibration_bands(probabilities, bins)
    members = [band == number for number in np.unique(band)]
    stated = np.array([probabilities[rows].mean() for rows in members])
    seen, low, high = np.transpose([proportion(happened[r], sampling.take(r)) for r in members])
    sizes = np.sum(members, axis=1)
    ax.plot([stated, stated], [low, high], color=BLUE, linewidth=1.2, alpha=0.6)
    ax.scatter(stated, seen, 10 + 160 * sizes / sizes.max(), color=BLUE, clip_on=False, zorder=3)
    ax.plot([0, 1], [0, 1], label="perfect", **_REFERENCE)
    title = "Larger dots hold more rows.\nBars are 95% intervals."
    ax.legend(loc="lower right", title=title, title_fontsize="small")
    _shares(ax, "Probability given", "How often it came true")
    top = 1.2 * max(stated.max(), seen.max())
    if 0 < top < 0.5:
        ax.set(xlim=(-0.02 * top, top), ylim=(-0.02 * top, max(top, 1.05 * high.max())))
    return ax


def calibration_bands(probabilities: np.ndarray, bins: int) -> np.ndarray:
    """Return each probability's band: of equal widths, or for a rare outcome of equal counts."""
    edges = np.linspace(0, 1, bins + 1)[1:-1]
    if np.quantile(probabilities, 0.99) <= 0.5:
        edges = np.quantile(probabilities, edges)
    return np.searchsorted(edges, probabilities)


def decision_curve(
    positive: ArrayLike,
    probabilities: ArrayLike,
    *,
    threshold: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the net benefit of acting on the model at each threshold, beside acting on all or none.

    Net benefit is the cases found for each row, less the false alarms priced at the threshold's
    odds.

    Parameters
    ----------
    positive : array of bool
        Whether each row is positive.
    probabilities : array
        Of being positive.
    threshold : float, optional
        The one in use, to be marked.
    ax : Axes, optional
        Where to draw. By default on a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from gramian import plot
    >>> ax = plot.decision_curve([0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9], threshold=0.3)
    """
    ax = axes(ax)
    positive, probabilities = np.asarray(positive, bool), np.asarray(probabilities)
    thresholds = decision_thresholds(probabilities)
    ours = [net_benefit(positive, probabilities, each) for each in thresholds]
    on_all = [net_benefit(positive, np.ones(len(positive)), each) for each in thresholds]
    ax.plot(thresholds, ours, color=BLUE, linewidth=2.2, label="act on the model")
    ax.plot(thresholds, on_all, color=VERMILLION, linestyle="--", label="act on all")
    ax.axhline(0, label="act on none", **_REFERENCE)
    if threshold is not None and threshold <= thresholds[-1]:
        _mark_threshold(ax, threshold, net_benefit(positive, probabilities, threshold))
    most = positive.mean() or 1.0
    ax.set(xlabel="Threshold", ylabel="Net benefit", xlim=(0, thresholds[-1]))
    ax.set_ylim(-0.15 * most, 1.3 * most)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.legend(loc="upper right", ncols=2, columnspacing=1)
    return ax


def decision_thresholds(probabilities: np.ndarray) -> np.ndarray:
    """Return thresholds up to the highest that calls any row positive, in round steps."""
    step = 0.01 if probabilities.max() > 0.2 else 0.002
    return step * np.arange(1, np.clip(probabilities.max() // step + 1, 10, 0.95 // step + 1) + 1)


def class_traces(
    means: ArrayLike,
    labels: Sequence[object],
    *,
    spreads: ArrayLike | None = None,
    columns: Sequence[object] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each class's mean along the columns of a signal.

    Parameters
    ----------
    means : array of shape (n_classes, n_features)
    labels : sequence
        The classes.
    spreads : array of shape (n_classes, n_features), optional
        Half the height of a band around each line.
    columns : sequence, optional
        The columns' names.
    ax : Axes, optional
        Where to draw. By default on a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from gramian import plot
    >>> ax = plot.class_traces([[0, 2, 1, 0], [0, 1, 2, 1]], ["normal", "late"])
    """
    ax = axes(ax)
    means = np.asarray(means)
    places = np.arange(means.shape[1])
    for index, (mean, label) in enumerate(zip(means, labels, strict=True)):
        colour, dashes = PALETTE[index % len(PALETTE)], DASHES[index % len(DASHES)]
        ax.plot(places, mean, color=colour, linestyle=dashes, linewidth=2, label=literal(label))
        if spreads is not None:
            spread = np.asarray(spreads)[index]
            ax.fill_between(places, mean - spread, mean + spread, color=colour, alpha=0.14, lw=0)
    if columns is not None:
        ticks = np.unique(np.linspace(0, places[-1], 5).round().astype(int))
        ax.set_xticks(
            ticks, [literal(columns[tick], 18) for tick in ticks], rotation=20, ha="right"
        )
    ax.set(ylabel="Mean", xlim=(0, places[-1]))
    ax.legend(loc="best")
    return ax


def _area(value: float) -> str:
    return ">0.999" if 0.9994 < value < 1 else f"{value:.3f}"


def _mark_threshold(ax: Axes, x: float, y: float) -> None:
    ax.plot(
        x, y, "o", color="black", markeredgecolor="white", markersize=8, label="threshold in use"
    )


def _shares(ax: Axes, xlabel: str, ylabel: str) -> Axes:
    ax.set(xlabel=xlabel, ylabel=ylabel, xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="auto")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    return ax
