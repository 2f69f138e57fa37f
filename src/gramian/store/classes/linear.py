"""The linear models in a model file."""

from typing import Any

from gramian.store.classes.stored import (
    INPUT,
    Migrations,
    Stored,
    require,
    require_array,
    require_type,
)


def _check_regressor(regressor: Any) -> None:
    require_array(regressor, "coef_", float, regressor.n_features_in_)
    require_type(regressor, "intercept_", float)
    terms = regressor.n_features_in_ + 1
    require_array(regressor, "mean_", float, terms)
    require_array(regressor, "std_", float, terms)
    if regressor.root_ is not None:
        require_array(regressor, "root_", float, None, terms)
    if hasattr(regressor, "rounding_"):
        require_array(regressor, "rounding_", float, regressor.n_features_in_)


def _check_intercept(model: Any, outputs: int) -> None:
    if not (isinstance(model.intercept_, float) and model.intercept_ == 0):
        require_array(model, "intercept_", float, outputs)


def _check_svr(model: Any) -> None:
    require_array(model, "coef_", float, model.n_features_in_)
    _check_intercept(model, 1)


def _check_classifier(model: Any) -> None:
    classes = len(require_array(model, "classes_", object, None))
    require(model, classes >= 2, "there are fewer than two classes")
    outputs = 1 if classes == 2 else classes
    require_array(model, "coef_", float, outputs, model.n_features_in_, sparse=True)
    _check_intercept(model, outputs)


def _check_logistic(model: Any) -> None:
    _check_classifier(model)
    require_array(model, "intercept_", float, None)
    if model.standard_errors_ is not None or model.separated_ is not None:
        shape = len(model.classes_) - 1, model.n_features_in_ + 1
        require_array(model, "standard_errors_", float, *shape, finite=False)
        require_array(model, "separated_", bool, *shape)


_PENALISED = "C tol dual fit_intercept intercept_scaling verbose random_state max_iter n_jobs"

CLASSES = {
    "GDRegressor": Stored(
        "gramian.descent",
        """method learning_rate max_iter tol standardize fit_intercept batch_size random_state
        loss huber_delta penalty alpha l1_ratio warm_start n_jobs verbose""",
        """coef_ intercept_ theta_ loss_curve_ n_iter_ converged_ huber_delta_ n_samples_seen_
        weight_seen_ mean_ std_ root_""",
        f"{INPUT} rounding_",
        _check_regressor,
    ),
    "LinearSVC": Stored(
        "gramian.descent",
        f"{_PENALISED} penalty loss multi_class class_weight",
        "coef_ intercept_ classes_ n_iter_",
        INPUT,
        _check_classifier,
    ),
    "LinearSVR": Stored(
        "gramian.descent",
        f"{_PENALISED} epsilon loss",
        "coef_ intercept_ n_iter_",
        INPUT,
        _check_svr,
    ),
    "LogisticRegression": Stored(
        "gramian.descent",
        f"{_PENALISED} penalty l1_ratio class_weight solver warm_start",
        "coef_ intercept_ classes_ n_iter_ converged_ standard_errors_ separated_",
        INPUT,
        _check_logistic,
    ),
}

MIGRATIONS: Migrations = {}
