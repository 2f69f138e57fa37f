"""Pictures of gradient descent. X may be a vector where it has one column."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from gramian.descent import GDRegressor
from gramian.descent.study import (
    BLOWN_UP,
    RATES,
    Landscape,
    as_one_column,
    cost_landscape,
    descent_path,
    sweep_rates,
)
from gramian.plot.style import BLUE, GREEN, GREY, ORANGE, VERMILLION, axes, literal

_COST = r"Cost $J(\theta)$"
_THETAS = {"xlabel": r"$\theta_0$ (intercept)", "ylabel": r"$\theta_1$ (slope)"}
_MOST_VECTOR_POINTS = 500


def cost_curve(model: GDRegressor | Sequence[float], *, ax: Axes | None = None) -> Axes:
    """Draw the cost after each iteration of a descent.

    Parameters
    ----------
    model : GDRegressor or sequence of float
        A fitted model, or its `loss_curve_`.
    ax : Axes, optional
        Where to draw. By default on a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from gramian import plot
    >>> ax = plot.cost_curve([9.0, 4.1, 2.3, 1.9])
    """
    ax = axes(ax)
    costs = np.asarray(getattr(model, "loss_curve_", model))
    marker = "o" if len(costs) <= 40 else None
    ax.plot(np.arange(1, len(costs) + 1), costs, color=BLUE, marker=marker, markersize=4)
    _label_costs(ax, "Step" if getattr(model, "method", "batch") == "batch" else "Epoch", costs)
    return ax


def learning_rate_sweep(
    X: Any,
    y: Any,
    rates: Sequence[float] = RATES,
    *,
    steps: int = 100,
    standardize: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Draw the cost of textbook descent at each rate. Diverging rates are dashed and crossed.

    Parameters
    ----------
    X : array of shape (n_samples, n_features) or (n_samples,)
    y : array of shape (n_samples,)
    rates : sequence of float
        By default nine, from 0.001 to 10.
    steps : int, default=100
    standardize : bool, default=True
        Whether to descend on standardised columns.
    ax : Axes, optional
        Where to draw. By default on a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from gramian import plot
    >>> plot.learning_rate_sweep([1, 2, 3, 4], [2, 3, 5, 6]).get_title()
    'Rates under 2 are stable'
    """
    sweep = sweep_rates(X, y, rates, steps=steps, standardize=standardize)
    ax = axes(ax)
    stable = [rate for rate, path in sweep.paths.items() if not path.diverges]
    cool = iter(colormaps["viridis"](np.linspace(0, 0.85, len(stable))))
    warm = iter(colormaps["Oranges"](np.linspace(0.45, 1, len(sweep.paths) - len(stable))))
    for rate, path in sweep.paths.items():
        if path.diverges:
            label = f"{rate:g} diverges"
            shown = np.minimum(path.costs, BLOWN_UP * path.costs[0])  # crossed where it leaves
            ax.plot(shown, "--x", markevery=[-1], color=next(warm), label=label)
        else:
            ax.plot(path.costs, color=next(cool), label=f"{rate:g}")
    _label_costs(ax, "Step", np.concatenate([path.costs for path in sweep.paths.values()]))
    ax.set_title(f"Rates under {sweep.stable_rate:.3g} are stable")
    ax.legend(title="Learning rate", loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    return ax


def cost_contours(
    X: Any,
    y: Any,
    *,
    learning_rate: float | None = None,
    steps: int = 100,
    standardize: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Draw the contours of a line's cost, and the textbook path from zero toward the minimum.

    Parameters
    ----------
    X : array of shape (n_samples,) or (n_samples, 1)
    y : array of shape (n_samples,)
    learning_rate : float, optional
        By default a quarter of the largest stable one. Above that one, the path overshoots further
        with each step, and is drawn until its cost has grown a hundredfold.
    steps : int, default=100
    standardize : bool, default=True
        Whether to descend on standardised columns.
    ax : Axes, optional
        Where to draw. By default on a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from gramian import plot
    >>> plot.cost_contours([1, 2, 3, 4], [2, 3, 5, 6], learning_rate=2.5).get_title()
    'Standardised x: 6 steps of 2.5, diverging'
    """
    land = cost_landscape(X, y, learning_rate=learning_rate, steps=steps, standardize=standardize)
    ax = axes(ax)
    levels = land.least_cost + (land.costs.max() - land.least_cost) * np.geomspace(1e-4, 1, 13)
    ax.contour(land.theta_0, land.theta_1, land.costs, levels, colors=GREY, linewidths=0.6)
    ax.plot(*land.path.thetas.T, "o-", color=VERMILLION, markersize=3, label="Descent from zero")
    ax.plot(*land.minimum, "*", color=BLUE, markersize=12, label="Least squares")
    ax.set(aspect="equal", title=_title(land, standardize), **_THETAS)
    ax.legend(loc="upper right")
    return ax


def standardizing_contours(
    X: Any,
    y: Any,
    *,
    learning_rate: float | None = None,
    steps: int = 100,
    ax: Sequence[Axes] | None = None,
) -> Sequence[Axes]:
    """Draw `cost_contours` before and after standardising.

    Parameters
    ----------
    X : array of shape (n_samples,) or (n_samples, 1)
    y : array of shape (n_samples,)
    learning_rate : float, optional
        By default a quarter of the largest stable one.
    steps : int, default=100
    ax : pair of Axes, optional
        Where to draw. By default on a new figure.

    Returns
    -------
    pair of Axes

    Examples
    --------
    >>> from gramian import plot
    >>> raw, standardised = plot.standardizing_contours([1, 2, 3, 4], [2, 3, 5, 6])
    """
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(1, 2, figsize=(9, 4.6), layout="constrained")[1]
    for panel, standardize in zip(ax, (False, True), strict=True):
        cost_contours(
            X, y, learning_rate=learning_rate, steps=steps, standardize=standardize, ax=panel
        )
    return ax


def cost_surface(
    X: Any,
    y: Any,
    *,
    learning_rate: float | None = None,
    steps: int = 100,
    standardize: bool = True,
    ax: Any = None,
) -> Axes:
    """Draw the surface whose contours `cost_contours` shows.

    Parameters
    ----------
    X : array of shape (n_samples,) or (n_samples, 1)
    y : array of shape (n_samples,)
    learning_rate : float, optional
        By default a quarter of the largest stable one.
    steps : int, default=100
    standardize : bool, default=True
        Whether to descend on standardised columns.
    ax : Axes, optional
        Made with `projection="3d"`. By default on a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from gramian import plot
    >>> ax = plot.cost_surface([1, 2, 3, 4], [2, 3, 5, 6])
    """
    land = cost_landscape(X, y, learning_rate=learning_rate, steps=steps, standardize=standardize)
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(layout="constrained").add_subplot(projection="3d")
    grid = np.meshgrid(land.theta_0, land.theta_1)
    ax.plot_surface(*grid, land.costs, cmap="viridis", alpha=0.6, linewidth=0)
    ax.plot(*land.path.thetas.T, land.path.costs, "o-", color=VERMILLION, markersize=3, zorder=10)
    ax.set(title=_title(land, standardize), zlabel=_COST, **_THETAS)
    ax.set_box_aspect(None, zoom=0.9)
    return ax


def fitted_line(model: GDRegressor, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """Draw data of one column, and a model's line through it.

    Parameters
    ----------
    model : GDRegressor
        Fitted on that column.
    X : array of shape (n_samples,) or (n_samples, 1)
    y : array of shape (n_samples,)
    ax : Axes, optional
        Where to draw. By default on a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from gramian import plot
    >>> from gramian import GDRegressor
    >>> X, y = [[1], [2], [3], [4]], [2, 3, 5, 6]
    >>> plot.fitted_line(GDRegressor().fit(X, y), X, y).lines[0].get_label()
    'y = 0.5 + 1.4 x'
    """
    x = as_one_column(X)[:, 0]
    ax = axes(ax)
    many = len(x) > _MOST_VECTOR_POINTS
    ax.scatter(x, y, s=6 if many else 24, color=BLUE, alpha=0.4 if many else 1, rasterized=many)
    ends, (slope,) = np.array([x.min(), x.max()]), model.coef_
    name = literal(getattr(model, "feature_names_in_", ["x"])[0])
    target = literal(getattr(y, "name", None) or "y")
    sign = "\N{MINUS SIGN}" if slope < 0 else "+"
    equation = f"{target} = {model.intercept_:.4g} {sign} {abs(slope):.4g} {name}"
    ax.plot(ends, model.intercept_ + slope * ends, color=VERMILLION, label=equation)
    ax.set(xlabel=name, ylabel=target)
    ax.legend()
    return ax


def method_comparison(
    X: Any,
    y: Any,
    *,
    learning_rate: float | str = 0.01,
    epochs: int = 30,
    batch_size: int = 32,
    random_state: int = 0,
    ax: Axes | None = None,
) -> Axes:
    """Draw the cost of batch, mini-batch and stochastic descent after each pass over the rows.

    Parameters
    ----------
    X : array of shape (n_samples, n_features) or (n_samples,)
    y : array of shape (n_samples,)
    learning_rate : float or "auto", default=0.01
    epochs : int, default=30
        The passes to make.
    batch_size : int, default=32
        The rows in a mini-batch.
    random_state : int, default=0
        Seeds the order of the rows.
    ax : Axes, optional
        Where to draw. By default on a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from gramian import plot
    >>> ax = plot.method_comparison([1, 2, 3, 4], [2, 3, 5, 6], batch_size=2)
    """
    ax = axes(ax)
    model = GDRegressor(
        learning_rate=learning_rate,
        max_iter=epochs,
        tol=None,
        batch_size=batch_size,
        random_state=random_state,
    )
    drawn = []
    for method, label, color, style in (
        ("batch", "Batch", BLUE, "-"),
        ("minibatch", f"Mini-batch of {batch_size}", ORANGE, "--"),
        ("stochastic", "Stochastic", GREEN, "-."),
    ):
        drawn.append(descent_path(model.set_params(method=method), X, y).costs)
        ax.plot(drawn[-1], style, color=color, label=label)
    _label_costs(ax, "Passes over the rows", np.concatenate(drawn))
    ax.legend(title=f"Learning rate {learning_rate}")
    return ax


def _label_costs(ax: Axes, unit: str, costs: np.ndarray) -> None:
    wide = costs.min() > 0 and costs.max() > 50 * costs.min()
    ax.set(xlabel=unit, ylabel=_COST, yscale="log" if wide else "linear")
    ax.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5], integer=True, min_n_ticks=1))


def _title(land: Landscape, standardize: bool) -> str:
    steps = len(land.path.costs) - 1
    taken = f"{steps} step{'s' * (steps != 1)} of {land.learning_rate:.3g}"
    return (
        f"{'Standardised' if standardize else 'Raw'} x: {taken}{', diverging' * land.path.diverges}"
    )
