"""What all conversions share: building scikit-learn's twin of an estimator, and checking it."""

import copy
import warnings
from inspect import signature
from typing import Any

import numpy as np
import sklearn

from gramian.runtime.errors import InputError

CHECKED_ROWS = 200
_SAME = 1e-6  # of the largest output; both sides compute in float64, but sum in different orders


def unfitted_twin(cls: type, model: Any, **changes: Any) -> Any:
    """An instance of `cls` with the parameters that it shares with `model`, and `changes`."""
    shared = signature(cls).parameters.keys() - {"n_jobs"}
    params = {name: value for name, value in model.get_params(deep=False).items() if name in shared}
    return cls(**copy.deepcopy(params | changes))


def copy_attributes(model: Any, twin: Any, names: str) -> None:
    """Copy those of the attributes `names` that `model` has, and what it knows of its input."""
    for name in [*names.split(), "n_features_in_", "feature_names_in_"]:
        if hasattr(model, name):
            setattr(twin, name, copy.deepcopy(getattr(model, name)))


def random_rows(n_features: int) -> np.ndarray:
    """Rows to check a model on that keeps none of its own; few, if they are wide."""
    return np.random.default_rng(0).normal(size=(max(2, 10_000 // n_features), n_features))


def require_same(
    model: Any, twin: Any, method: str, rows: Any, rtol: float = _SAME, scale: float = 0.0
) -> None:
    """Raise unless `method` of both gives the same, to `rtol` of the largest value or `scale`."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        expected = getattr(model, method)(rows)
        try:
            found = getattr(twin, method)(rows)
            allowed = rtol * max(scale, np.abs(expected).max())
            np.testing.assert_allclose(found, expected, rtol=0, atol=allowed)
        except Exception as error:
            raise InputError(
                f"The {type(twin).__name__} of scikit-learn {sklearn.__version__} does not give "
                "this model's answers. Its private attributes may have changed, or its rounding "
                "may matter on these columns. gramian.save keeps the model exactly."
            ) from error
