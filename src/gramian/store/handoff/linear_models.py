"""The linear models as scikit-learn's."""

from typing import Any

import numpy as np
import sklearn.linear_model
import sklearn.svm
from sklearn.base import is_classifier

from gramian.store.handoff.twins import (
    copy_attributes,
    random_rows,
    require_same,
    unfitted_twin,
)

_FITTED = "coef_ intercept_ classes_ n_iter_"


def convert_linear_svm(model: Any) -> Any:
    """`LinearSVC` or `LinearSVR`."""
    return _fitted(model, unfitted_twin(getattr(sklearn.svm, type(model).__name__), model))


def convert_logistic_regression(model: Any) -> Any:
    """`LogisticRegression`, with two classes or more."""
    return _fitted(model, unfitted_twin(sklearn.linear_model.LogisticRegression, model))


def convert_gd_regressor(model: Any) -> Any:
    """`GDRegressor`, as the regressor that minimises the same loss and penalty."""
    if model.loss == "squared_error" and model.penalty is None:
        return _fitted(
            model, sklearn.linear_model.LinearRegression(fit_intercept=model.fit_intercept)
        )
    names = "loss", "penalty", "alpha", "l1_ratio", "fit_intercept"
    twin = sklearn.linear_model.SGDRegressor(**{name: getattr(model, name) for name in names})
    if model.loss == "huber" and hasattr(model, "huber_delta_"):
        twin.epsilon = model.huber_delta_
    return _fitted(model, twin, intercept_shape=(1,))


def _fitted(model: Any, twin: Any, intercept_shape: tuple[int, ...] | None = None) -> Any:
    """Give `twin` the coefficients of `model`, if it has any yet, and compare the two."""
    if not hasattr(model, "coef_"):
        return twin
    copy_attributes(model, twin, _FITTED)
    if intercept_shape:
        twin.intercept_ = np.reshape(twin.intercept_, intercept_shape)
    rows = random_rows(model.n_features_in_)
    require_same(model, twin, "decision_function" if is_classifier(model) else "predict", rows)
    if hasattr(model, "predict_proba"):
        require_same(model, twin, "predict_proba", rows)
    return twin
