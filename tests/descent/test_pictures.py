import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from gramian import GDRegressor, plot
from gramian.descent.study import cost_landscape, descent_path

X = np.array([1.73, 4.07, 5.34, 7.14, 9.56, 12.26])
Y = np.array([1.94, 2.87, 5.01, 6.74, 7.71, 8.6])


@pytest.fixture
def ax():
    return Figure().add_subplot()


@pytest.mark.parametrize("method", ["batch", "stochastic"])
@pytest.mark.parametrize("rate", ["auto", 0.05])
def test_a_path_is_the_one_that_fit_takes(method, rate):
    model = GDRegressor(method, rate, 8, None, random_state=0)
    path = descent_path(model, X, Y)
    model.fit(X[:, None], Y)
    np.testing.assert_allclose(path.costs[1:], model.loss_curve_)
    np.testing.assert_allclose(path.thetas[-1], model.theta_)


def test_the_landscape_is_the_cost():
    land = cost_landscape(X, Y, standardize=False)
    cost = np.mean((land.theta_0[3] + land.theta_1[80] * X - Y) ** 2) / 2
    assert land.costs[80, 3] == pytest.approx(cost)
    np.testing.assert_allclose(land.minimum, [0.942411, 0.678692], atol=1e-6)


def test_the_sweep_marks_the_rates_that_diverge(ax):
    plot.learning_rate_sweep(X, Y, standardize=False, ax=ax)
    assert ["diverges" in line.get_label() for line in ax.lines] == [False] * 4 + [True] * 5
    assert "0.0347" in ax.get_title()


def test_contours_and_surface_show_the_path():
    pair = Figure().subplots(1, 2)
    plot.standardizing_contours(X, Y, learning_rate=0.01, steps=400, ax=pair)
    ends = [panel.lines[0].get_xydata()[-1] for panel in pair]
    np.testing.assert_allclose(ends, [[0.576465, 0.721916], [5.379994, 2.320888]], atol=1e-6)
    solid = plot.cost_surface(X, Y, ax=Figure().add_subplot(projection="3d"))
    assert solid.lines[0].get_data_3d()[2][0] == pytest.approx(np.mean(Y**2) / 2)
    with pytest.raises(ValueError, match="one column"):
        plot.cost_contours(np.eye(6), Y)


@pytest.mark.parametrize("rate", [0.036, 0.1, 1e6])
def test_contours_show_a_diverging_path(ax, rate):
    plot.cost_contours(X, Y, learning_rate=rate, standardize=False, ax=ax)
    path = ax.lines[0].get_xydata()
    np.testing.assert_allclose(path[1], [rate * Y.mean(), rate * np.mean(X * Y)])
    overshoots = path[:, 1] - 0.678692
    assert (overshoots[1:] * overshoots[:-1] < 0).all()
    assert abs(overshoots[-1]) > 5 * abs(overshoots[0])
    assert ax.get_title().endswith("diverging")


def test_the_fitted_line_keeps_names_as_text(ax):
    frame = pd.DataFrame({"$^$": X})
    plot.fitted_line(GDRegressor().fit(frame, Y), frame, Y, ax=ax)
    ax.figure.draw_without_rendering()
    assert ax.lines[0].get_label() == r"y = 0.9424 + 0.6787 \$^\$"


def test_more_steps_per_pass_descend_faster(ax):
    plot.method_comparison(X, Y, batch_size=2, ax=ax)
    batch, minibatch, stochastic = (line.get_ydata()[-1] for line in ax.lines)
    assert batch > minibatch > stochastic


def test_the_example_runs(tmp_path):
    script = Path(__file__).parents[2] / "examples" / "gradient_descent.py"
    subprocess.run([sys.executable, script], cwd=tmp_path, check=True, capture_output=True)
    assert len(list(tmp_path.glob("descent-*.png"))) == 6
