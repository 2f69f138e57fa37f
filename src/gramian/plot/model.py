"""Figures of what is inside a model. Each draws on `ax`, or on a new figure, and returns it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from matplotlib.ticker import PercentFormatter
from numpy.typing import ArrayLike

from gramian.plot.style import BLUE, DASHES, GREY, PALETTE, VERMILLION, axes, literal, round_ticks

_MOST_ANNOTATED_GAMMAS = 9
_MOST_NAMED_CLASSES = 10
_MOST_MARKED_VALUES = 5
_FEWEST_BAR_SLOTS = 6  # so that one bar does not fill the figure


def search_heatmap(
    cv_results: Mapping[str, Any], best_index: int, *, ax: Axes | None = None
) -> Axes:
    """Draw the mean score of each C and gamma, and frame the chosen cell.

    Parameters
    ----------
    cv_results : mapping
        A search's `cv_results_`. Parameters other than C and gamma are held at their best values.
    best_index : int
        The search's `best_index_`.
    ax : Axes, optional
        Where to draw. By default on a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from gramian import plot
    >>> tried = [{"C": C, "gamma": 0.1} for C in (1, 10)]
    >>> ax = plot.search_heatmap({"params": tried, "mean_test_score": [0.8, 0.9]}, 1)
    """
    ax = axes(ax)
    cells = [
        {name.rpartition("__")[2]: value for name, value in params.items()}
        for params in cv_results["params"]
    ]
    places = [(cell.pop("C", None), cell.pop("gamma", None)) for cell in cells]
    tried = {
        place: score
        for place, others, score in zip(places, cells, cv_results["mean_test_score"], strict=True)
        if others == cells[best_index]
    }
    Cs, gammas = (
        sorted(set(axis), key=lambda value: (isinstance(value, str), value))
        for axis in zip(*tried, strict=True)
    )
    scores = np.array([[tried.get((C, gamma), np.nan) for gamma in gammas] for C in Cs])
    # One hopeless cell would otherwise leave all the good ones the same colour.
    low, high = np.nanquantile(scores, [0.15, 1])
    low = min(low, high - 0.01)
    image = ax.imshow(scores, origin="lower", aspect="auto", cmap="Blues", vmin=low, vmax=high)
    if len(gammas) <= _MOST_ANNOTATED_GAMMAS:
        for row, column in np.argwhere(np.isfinite(scores)):
            score = scores[row, column]
            colour = "white" if score > low + 0.6 * (high - low) else "black"
            size = 9 if len(gammas) <= 5 else 7
            ax.text(column, row, f"{score:.3f}", ha="center", va="center", color=colour, size=size)
    else:
        ax.figure.colorbar(image, ax=ax)
    C, gamma = places[best_index]
    corner = (gammas.index(gamma) - 0.5, Cs.index(C) - 0.5)
    ax.add_patch(
        Rectangle(corner, 1, 1, fill=False, color=VERMILLION, lw=3, clip_on=False, zorder=5)
    )
    ax.set_xticks(range(len(gammas)), map(_tick, gammas), rotation=35 if len(gammas) > 5 else 0)
    ax.set_yticks(range(len(Cs)), map(_tick, Cs))
    ax.set(xlabel="" if gamma is None else "gamma", ylabel="C")
    return ax


def _tick(value: float | str | None) -> str:
    return value or "" if isinstance(value, str | None) else f"{float(f'{value:.3g}'):g}"


def gram_matrix(
    matrix: ArrayLike, classes: ArrayLike | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw a Gram matrix.

    Parameters
    ----------
    matrix : array of shape (n_samples, n_samples)
    classes : array of shape (n_samples,), optional
        Each row's class. The rows are then sorted by it, and the blocks are named.
    ax : Axes, optional
        Where to draw. By default on a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from gramian import plot
    >>> ax = plot.gram_matrix([[1, 0.1, 0.8], [0.1, 1, 0.2], [0.8, 0.2, 1]], ["a", "b", "a"])
    """
    ax = axes(ax)
    matrix = np.asarray(matrix)
    ax.set(xticks=[], yticks=[])
    if classes is not None:
        names, codes, sizes = np.unique(classes, return_inverse=True, return_counts=True)
        order = np.argsort(codes, kind="stable")
        matrix = matrix[np.ix_(order, order)]
        if len(names) <= _MOST_NAMED_CLASSES:
            ends = np.cumsum(sizes) - 0.5
            ax.set_yticks(ends - sizes / 2, [literal(name, 14) for name in names])
            ax.tick_params(length=0)
            for end in ends[:-1]:
                ax.axhline(end, color="white", linewidth=0.8)
                ax.axvline(end, color="white", linewidth=0.8)
    # Measured from zero, a nearly constant matrix looks as flat as it is.
    image = ax.imshow(
        matrix, cmap="viridis", vmin=min(0, matrix.min()), interpolation="none", aspect="auto"
    )
    ax.figure.colorbar(image, ax=ax, label="Similarity of two rows", shrink=0.85)
    return ax


def importance_bars(
    names: Sequence[object],
    losses: ArrayLike,
    *,
    spreads: ArrayLike | None = None,
    score: str = "score",
    most: int = 12,
    ax: Axes | None = None,
) -> Axes:
    """Draw what a score loses when each column is shuffled, the largest loss first.

    Parameters
    ----------
    names : sequence
        The columns.
    losses : array
    spreads : array, optional
        The lengths of whiskers.
    score : str, default="score"
        The score's name.
    most : int, default=12
        How many columns to show.
    ax : Axes, optional
        Where to draw. By default on a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from gramian import plot
    >>> ax = plot.importance_bars(["age", "dose"], [0.02, 0.11], score="ROC AUC")
    """
    ax = _bars(names, losses, spreads, most, ax)
    ax.set_xlabel(f"{literal(score)} lost when shuffled")
    return ax


def column_weights(
    names: Sequence[object], weights: ArrayLike, *, most: int = 12, ax: Axes | None = None
) -> Axes:
    """Draw the columns' weights as shares of them all, the largest first.

    Parameters
    ----------
    names : sequence
        The columns.
    weights : array
        Such as a learned kernel's `feature_importances_`.
    most : int, default=12
        How many columns to show.
    ax : Axes, optional
        Where to draw. By default on a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from gramian import plot
    >>> ax = plot.column_weights(["age", "dose"], [0.2, 0.8])
    """
    weights = np.asarray(weights)
    ax = _bars(names, weights / (weights.sum() or 1), None, most, ax)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.set_xlabel("Share of the weight")
    return ax


def _bars(
    names: Sequence[object],
    lengths: ArrayLike,
    spreads: ArrayLike | None,
    most: int,
    ax: Axes | None,
) -> Axes:
    ax = axes(ax)
    lengths = np.asarray(lengths)
    shown = np.argsort(-lengths, kind="stable")[:most][::-1]
    whiskers = None if spreads is None else np.asarray(spreads)[shown]
    ax.barh(range(len(shown)), lengths[shown], xerr=whiskers, color=BLUE, ecolor=GREY, height=0.7)
    ax.set_yticks(range(len(shown)), [literal(names[index], 26) for index in shown])
    ax.set_ylim(len(shown) - max(len(shown), _FEWEST_BAR_SLOTS) - 0.6, len(shown) - 0.4)
    ax.tick_params(axis="y", length=0)
    ax.locator_params(axis="x", nbins=4)
    ax.axvline(0, color="black", linewidth=0.8)
    return ax


def effect_curve(
    values: ArrayLike,
    curves: ArrayLike,
    *,
    name: str = "value",
    output: str | None = None,
    labels: Sequence[object] | None = None,
    span: tuple[float, float] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a model's mean output against the values of one column (partial dependence).

    Parameters
    ----------
    values : array of numbers or of str
        Numbers give lines, and a category's levels give dots.
    curves : array of shape (n_values,) or (n_curves, n_values)
    name, output : str
        The column, and the predicted number. With no `output`, the curves are probabilities.
    labels : sequence, optional
        A name for each curve.
    span : (float, float), optional
        Heights to include, so that several figures share one scale.
    ax : Axes, optional
        Where to draw. By default on a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from gramian import plot
    >>> ax = plot.effect_curve([40, 60, 80], [0.1, 0.2, 0.5], name="age")
    """
    ax = axes(ax)
    values = np.asarray(values)
    is_number = values.dtype.kind in "fiu"
    places = values if is_number else np.arange(len(values))
    for index, curve in enumerate(np.atleast_2d(curves)):
        ax.plot(
            places,
            curve,
            color=PALETTE[index % len(PALETTE)],
            linestyle=DASHES[index % len(DASHES)] if is_number else "none",
            marker="o" if len(values) <= _MOST_MARKED_VALUES or not is_number else None,
            markersize=5,
            label=None if labels is None else literal(labels[index], 12),
        )
    round_ticks(ax.xaxis, 3)
    if not is_number or len(values) <= _MOST_MARKED_VALUES:
        ticks = [f"{value:,.4g}" if is_number else literal(value, 10) for value in values]
        ax.set_xticks(places, ticks, rotation=90 if sum(map(len, ticks)) > 20 else 0)
        ax.margins(x=0.12)
    round_ticks(ax.yaxis, 5)
    if output is None:
        ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")
    if span is not None:
        ax.update_datalim([(places[0], height) for height in span])
        ax.autoscale_view()
    if labels is not None:
        ax.legend(fontsize="x-small", handlelength=1.5, labelspacing=0.2)
    ax.set(
        xlabel=literal(name, 26), ylabel="Probability" if output is None else literal(output, 24)
    )
    return ax
