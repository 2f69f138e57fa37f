"""Figures for regression. Each draws on `ax`, or on a new figure, and returns the axes."""

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from sklearn.metrics import PredictionErrorDisplay

from gramian.plot.style import BLUE, axes, literal, round_ticks

_MOST_POINTS = 5000


def predicted_against_actual(
    actual: ArrayLike, predicted: ArrayLike, *, name: str = "value", ax: Axes | None = None
) -> Axes:
    """Draw each row's actual value against the prediction, around the line where they agree.

    Parameters
    ----------
    actual, predicted : array of shape (n_samples,)
    name : str, default="value"
        What is predicted, for the axes' labels.
    ax : Axes, optional
        Where to draw. By default on a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from gramian import plot
    >>> ax = plot.predicted_against_actual([3, 5, 9], [3.5, 4, 8], name="price")
    """
    ax = _scatter(actual, predicted, "actual_vs_predicted", name, ax)
    ax.set(ylabel=f"Actual {literal(name, 30)}", aspect="auto")
    return ax


def residuals(
    actual: ArrayLike, predicted: ArrayLike, *, name: str = "value", ax: Axes | None = None
) -> Axes:
    """Draw each row's error against the prediction.

    Parameters
    ----------
    actual, predicted : array of shape (n_samples,)
    name : str, default="value"
        What is predicted, for the axes' labels.
    ax : Axes, optional
        Where to draw. By default on a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from gramian import plot
    >>> ax = plot.residuals([3, 5, 9], [3.5, 4, 8], name="price")
    """
    ax = _scatter(actual, predicted, "residual_vs_predicted", name, ax)
    ax.set(ylabel="Actual minus predicted")
    return ax


def _scatter(
    actual: ArrayLike, predicted: ArrayLike, kind: str, name: str, ax: Axes | None
) -> Axes:
    ax = axes(ax)
    few = np.size(actual) < 300
    PredictionErrorDisplay.from_predictions(
        np.asarray(actual),
        np.asarray(predicted),
        kind=kind,
        subsample=_MOST_POINTS,
        random_state=0,
        ax=ax,
        scatter_kwargs={
            "color": BLUE,
            "s": 22 if few else 7,
            "alpha": 0.7 if few else 0.3,
            "linewidths": 0,
            "rasterized": not few,
        },
        line_kwargs={"color": "black", "linewidth": 1},
    )
    round_ticks(ax.xaxis, 4 if np.abs(np.asarray(actual)).max() >= 10_000 else 7)
    round_ticks(ax.yaxis, 7)
    ax.margins(0.04)
    ax.set(xlabel=f"Predicted {literal(name, 30)}")
    return ax
