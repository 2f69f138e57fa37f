"""The model that `gramian fit` makes, in a model file."""

import math
from typing import Any

import numpy as np

from gramian.store.classes.preprocessing import from_preparation, require_columns_of
from gramian.store.classes.stored import (
    Migrations,
    Record,
    Stored,
    require,
    require_array,
    require_type,
)


def _require_numbers(
    owner: Any, name: str, count: int | None = None, above: float = -math.inf
) -> None:
    """Require a finite number or, given its `count`, a tuple of them."""
    value = getattr(owner, name)
    numbers = (value,) if count is None else value
    require(owner, isinstance(numbers, tuple) and count in (None, len(numbers)), f"{name} is cut")
    in_range = all(isinstance(each, int | float) and above < each < math.inf for each in numbers)
    require(owner, in_range, f"{name} is out of range")


def _check_regression(head: Any) -> None:
    from gramian.stats.conformal import ErrorModel

    _require_numbers(head, "target_mean")
    _require_numbers(head, "target_scale", above=0)
    require_type(head, "low high", int | float)
    require(head, head.low <= head.high, "low is above high")
    require_type(head, "error_model", ErrorModel | None)


def _check_two_classes(head: Any) -> None:
    _require_numbers(head, "calibration", 2)
    _require_numbers(head, "threshold", above=0)
    require(head, head.threshold < 1, "threshold is out of range")


def _check_many_classes(head: Any) -> None:
    _require_numbers(head, "offsets", len(head.offsets))
    _require_numbers(head, "power", above=0)
    _require_numbers(head, "class_weights", len(head.offsets) if head.class_weights else 0, above=0)


def _check_errors(errors: Any) -> None:
    knots = len(require_array(errors, "knots", float, None))
    columns = len(require_array(errors, "centre", float, None))
    require_array(errors, "sizes", float, knots)
    require(errors, (require_array(errors, "spread", float, columns) > 0).all(), "a spread is 0")
    require_array(errors, "coefficients", float, 2 * columns + 1)
    require(errors, knots and len(require_array(errors, "ratios", float, None)), "it is empty")


def _check_profile(profile: Any) -> None:
    columns = len(require_array(profile, "missing", float, None))
    require_array(profile, "mean", float, columns, finite=False)
    require_array(profile, "spread", float, columns, finite=False)
    arrays = all(isinstance(s, np.ndarray) and s.dtype.kind == "f" for s in profile.shares)
    require(profile, arrays and len(profile.shares) == columns, "shares are cut")
    require_type(profile, "scores", dict)
    require(profile, all(isinstance(s, float) for s in profile.scores.values()), "a score is text")


def _check_region(region: Any) -> None:
    from gramian.preprocessing import Numbers

    require_type(region, "numbers", Numbers)
    width = len(region.numbers.mean_)
    require(
        region, width and len(require_array(region, "centres", float, None, width)), "it is empty"
    )
    n_axes = len(require_array(region, "axes", float, None, width))
    deviations = require_array(region, "deviations", float, n_axes + 1)
    require(region, (deviations > 0).all(), "a deviation is 0")
    _require_numbers(region, "radius", above=0)


def _check_model(model: Any) -> None:
    from gramian.model.heads import plain_head
    from gramian.model.profile import Profile
    from gramian.model.region import Region
    from gramian.model.schema import Schema
    from gramian.model.target import Target
    from gramian.preprocessing import Preprocessor

    require_type(model, "schema", Schema)
    require_type(model, "preprocessor", Preprocessor)
    require_type(model, "target", Target)
    require_type(model, "head", type(plain_head(model.target)))
    require_type(model, "group", str | None)
    require_type(model, "profile", Profile | None)
    require_type(model, "region", Region | None)
    schema, estimator, n_classes = model.schema, model.estimator, len(model.target.labels)
    width = len(model.preprocessor.origin_)
    require(model, model.preprocessor.n_features_in_ == len(schema.names), "columns are lacking")
    require_columns_of(schema, model.preprocessor.transformers)
    if model.region is not None:
        require_columns_of(schema, [model.region.numbers])
    require(model, estimator.n_features_in_ == width, "the estimator takes other columns")
    require(
        model, hasattr(estimator, "classes_") == bool(n_classes), "the estimator's task differs"
    )
    if n_classes:
        codes = require_array(estimator, "classes_", int, 2 if n_classes == 2 else None)
        require(model, codes.min() >= 0 and codes.max() < n_classes, "a class is unknown")
    if n_classes > 2:
        require(model, len(model.head.offsets) == n_classes, "the head has other classes")
    if (errors := getattr(model.head, "error_model", None)) is not None:
        require(model, len(errors.centre) in (0, width), "the intervals take other columns")
    if model.profile is not None:
        sizes = [len(shares) for shares in model.profile.shares]
        pairs = zip(sizes, schema.features, strict=True)
        fit = all(size in (0, len(feature.levels or ())) for size, feature in pairs)
        require(model, fit, "the profile has other levels")


def _heads(parameters: str, check: Any) -> Stored:
    return Stored("gramian.model.heads", parameters, check=check)


CLASSES = {
    "Model": Stored(
        "gramian.model.model",
        "schema preprocessor estimator target head group profile region",
        check=_check_model,
    ),
    "RegressionHead": _heads("target_mean target_scale low high error_model", _check_regression),
    "TwoClassHead": _heads("calibration threshold", _check_two_classes),
    "ManyClassHead": _heads("offsets power class_weights", _check_many_classes),
    "ErrorModel": Stored(
        "gramian.stats.conformal",
        "knots sizes centre spread coefficients ratios",
        check=_check_errors,
    ),
    "Region": Stored(
        "gramian.model.region", "numbers centres axes deviations radius", check=_check_region
    ),
    "Profile": Stored(
        "gramian.model.profile", "missing mean spread shares scores", check=_check_profile
    ),
}


def _with_a_head(model: Record) -> Record:
    """Format 1 kept all the heads' fields on the model, and the schema in its preparation."""
    old = model.parameters
    n_classes = len(old["target"].parameters["labels"])
    if n_classes > 2:
        weights = old["class_weights"]
        offsets = tuple(-math.log(weight) for weight in weights) or (0.0,) * n_classes
        (power,) = old["calibration"] or (1.0,)
        head = Record(
            "ManyClassHead", {"offsets": offsets, "power": power, "class_weights": weights}
        )
    elif n_classes:
        head = Record("TwoClassHead", {name: old[name] for name in ("calibration", "threshold")})
    else:
        head = Record(
            "RegressionHead", {name: old[name] for name in ("target_mean", "target_scale")}
        )
    parameters = {name: old[name] for name in ("estimator", "target", "group")} | {
        "schema": old["preparation"].parameters["schema"],
        "preprocessor": from_preparation(old["preparation"]),
        "head": head,
    }
    return Record("Model", parameters)


MIGRATIONS: Migrations = {1: {"Model": _with_a_head}}
