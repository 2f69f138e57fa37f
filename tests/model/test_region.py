import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gramian.model.region import Region
from gramian.model.schema import Feature, Schema


def region_of(X):
    return Region.of(Schema(tuple(Feature(f"x{at}") for at in range(X.shape[1])), "y", ()), X)


def spectra(count, rng):
    wavelengths = np.linspace(0, 1, 100)
    shapes = [np.ones(100), wavelengths / 3, np.exp(-((wavelengths - 0.4) ** 2) / 0.01) / 10]
    return rng.normal(size=(count, 3)) @ shapes + rng.normal(0, 1e-3, (count, 100))


def test_a_spectrum_of_a_new_shape_is_far_though_each_value_is_in_range():
    rng = np.random.default_rng(0)
    train, new = spectra(200, rng), spectra(1000, rng)
    odd = train.mean(axis=0) + 0.1 * np.sin(np.arange(100) / 3)
    assert np.all((train.min(axis=0) < odd) & (odd < train.max(axis=0)))
    region = region_of(train)
    assert region.is_far(odd[None]).all() and region.is_far(new).mean() < 0.02
    new[:, 5] = np.nan
    assert not region.is_far(new).any()


def test_the_hole_in_a_ring_is_far():
    rng = np.random.default_rng(0)
    angle = rng.uniform(0, 2 * np.pi, 1000)
    ring = np.c_[np.sin(angle), np.cos(angle)] + rng.normal(0, 0.05, (1000, 2))
    assert region_of(ring).is_far(np.array([[0.0, 0], [0, 1]])).tolist() == [True, False]


@given(st.integers(0, 1000), st.sampled_from([100, 500]), st.sampled_from([1, 5, 200]))
def test_ordinary_new_rows_are_seldom_far(seed, n_rows, n_columns):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows + 500, n_columns)) @ rng.normal(size=(n_columns, n_columns))
    assert region_of(X[:n_rows]).is_far(X[n_rows:]).mean() < 0.05


@pytest.mark.parametrize("X", [np.arange(10.0)[:, None], np.eye(60), np.full((60, 1), np.nan)])
def test_few_rows_or_only_flags_give_no_region(X):
    assert region_of(X) is None
