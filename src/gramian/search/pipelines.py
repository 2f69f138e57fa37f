"""Finds the estimator at the end of a model, and the rows that reach it.

The search never runs a pipeline's steps itself. It puts a `Recorder` in the last place and lets
the pipeline run, so resampling, nesting, caching and routing all work as they do in `fit`.
"""

import copy
from typing import Any, Self

from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from gramian.runtime.paths import PathEstimator

# A path stands in for these methods, so it would skip a subclass's own version of them.
_BYPASSED = frozenset({"fit", "predict", "decision_function", "score", "set_params"})


def _is_plain_pipeline(model: Any) -> bool:
    """Whether `model` is known to return its last step's answers unchanged. Subclasses may not."""
    cls = type(model)
    return cls is Pipeline or (cls.__module__, cls.__name__) == ("imblearn.pipeline", "Pipeline")


def final_step(model: Any) -> tuple[str, Any]:
    """The last step of nested pipelines, or else `model` itself, after its parameters' prefix."""
    if not _is_plain_pipeline(model):
        return "", model
    name, last = model.steps[-1]
    prefix, final = final_step(last)
    return f"{name}__{prefix}", final


def with_final_step(model: Any, final: Any) -> Any:
    """A model that ends in `final`, and shares its earlier steps with `model`."""
    if not _is_plain_pipeline(model):
        return final
    name, last = model.steps[-1]
    changed = copy.copy(model)
    changed.steps = [*model.steps[:-1], (name, with_final_step(last, final))]
    return changed


def has_earlier_steps(model: Any) -> bool:
    """Whether anything is done to the rows before they reach the final step."""
    if not _is_plain_pipeline(model):
        return False
    *earlier, last = (step for _, step in model.steps)
    return any(step not in (None, "passthrough") for step in earlier) or has_earlier_steps(last)


def follows_paths(estimator: Any) -> bool:
    """Whether a path gives just what this estimator's own methods would."""
    if not isinstance(estimator, PathEstimator):
        return False
    for cls in type(estimator).__mro__:
        if cls.__module__.startswith("gramian.") or "start_path" in vars(cls):
            break
        if not _BYPASSED.isdisjoint(vars(cls)):
            return False
    return True


def path_estimators_in(model: Any) -> dict[str, Any]:
    """The path estimators at any depth of `model`, by the prefix of their parameters."""
    parts = {"": model} | {f"{name}__": part for name, part in model.get_params().items()}
    return {prefix: part for prefix, part in parts.items() if isinstance(part, PathEstimator)}


def weight_parameters(model: Any, final: bool = True) -> list[str]:
    """The `fit` parameters that give weights to the final step, and to others that take them."""
    if isinstance(model, Pipeline):
        last = model.steps[-1][0]
        return [
            f"{name}__{parameter}"
            for name, step in model.steps
            for parameter in weight_parameters(step, final and name == last)
        ]
    if hasattr(model, "fit_resample"):
        raise ValueError(f"sample_weight cannot follow the rows through {type(model).__name__}.")
    takes_weights = hasattr(model, "fit") and has_fit_parameter(model, "sample_weight")
    return ["sample_weight"] if final or takes_weights else []


class Recorder(BaseEstimator):
    """Takes the place of `estimator`: `fit` keeps its arguments, and `predict` returns its rows."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        self.X_ = X
        self.y_ = y
        self.sample_weight_ = sample_weight
        return self

    def predict(self, X: Any) -> Any:
        return X

    decision_function = predict

    def get_metadata_routing(self) -> Any:
        return get_routing_for_object(self.estimator)

    def __sklearn_tags__(self) -> Any:
        return get_tags(self.estimator)


def fit_earlier_steps(model: Any, X: Any, y: Any, params: dict[str, Any]) -> tuple[Any, Recorder]:
    """Fit a copy of `model` with a recorder as its final step, and return both."""
    recorder = Recorder(final_step(model)[1])
    front = with_final_step(clone(model), recorder)
    front.fit(X, y, **params)
    return front, recorder


class _Reached(BaseException):
    """Carries a recorder out of a model's `fit`; no `except Exception` may swallow it."""


class _Tripwire(Recorder):
    """Stops the fit that reaches it. Meta-estimators fit copies, which cannot be read later."""

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        raise _Reached(super().fit(X, y, sample_weight))


def first_input(model: Any, prefix: str, X: Any, y: Any, params: dict[str, Any]) -> Recorder:
    """What the estimator at `prefix`, at any depth, is first fitted on when `model` is fitted."""
    rigged: Any = _Tripwire(path_estimators_in(model)[prefix])
    if prefix:
        rigged = clone(model).set_params(**{prefix.removesuffix("__"): rigged})
    try:
        rigged.fit(X, y, **params)
    except _Reached as reached:
        return reached.args[0]
    raise ValueError(f'{prefix.removesuffix("__")} is never fitted, so it cannot have an "auto".')
