"""Sends the arguments of the search's `fit` to the estimator, the splitter and the scorers."""

import warnings
from inspect import signature
from typing import Any, NamedTuple

import numpy as np
from sklearn import get_config
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from gramian.data.arrays import count
from gramian.data.weights import checked_weights

Params = dict[str, Any]


class Metadata(NamedTuple):
    """Keyword arguments for each callee, over all rows."""

    fit: Params
    split: Params
    score: dict[str, Params]  # by the metric's name
    step_weights: np.ndarray | None = None  # for every step of a pipeline that takes weights


def router(search: Any, splitter: Any, scorers: dict[str, Any]) -> MetadataRouter:
    """The routes of `GridSearchCV`, with one for each scorer."""
    routes = MetadataRouter(owner=search)
    routes.add(estimator=search.estimator, method_mapping=_calls("fit", "fit"))
    routes.add(splitter=splitter, method_mapping=_calls("fit", "split"))
    routes.add(
        **{_route_of(name): scorer for name, scorer in scorers.items()},
        method_mapping=_calls("fit", "score").add(caller="score", callee="score"),
    )
    return routes


def for_fit(search: Any, scorers: dict[str, Any], X: Any, params: Params) -> Metadata:
    """Follow the callees' requests if routing is enabled, and otherwise `GridSearchCV`'s rules."""
    params = {name: _sliceable(value) for name, value in params.items()}
    if get_config()["enable_metadata_routing"]:
        routed = process_routing(search, "fit", **params)
        score = {name: dict(routed[_route_of(name)].score) for name in scorers}
        return Metadata(dict(routed.estimator.fit), dict(routed.splitter.split), score)

    fit = dict(params)
    split = {"groups": fit.pop("groups", None)}
    weights = fit.pop("sample_weight", None)
    if weights is None:
        return Metadata(fit, split, {name: {} for name in scorers})
    for_steps = isinstance(search.estimator, Pipeline)
    if for_steps or np.isscalar(weights):
        weights = checked_weights(weights, count(X))
    score = {name: _weights_for(scorer, weights) for name, scorer in scorers.items()}
    if for_steps:
        return Metadata(fit, split, score, step_weights=weights)
    return Metadata(fit | {"sample_weight": weights}, split, score)


def for_score(search: Any, metric: str, params: Params) -> Params:
    """Those arguments of the search's `score` that go to one metric's scorer."""
    if not get_config()["enable_metadata_routing"]:
        return params
    return dict(process_routing(search, "score", **params)[_route_of(metric)].score)


def _sliceable(value: Any) -> Any:
    only_converts = hasattr(value, "__array__") and not hasattr(value, "__getitem__")
    return np.asarray(value) if only_converts else value


def _weights_for(scorer: Any, weights: Any) -> Params:
    # Every scorer from `make_scorer` names sample_weight, whether its metric takes one or not.
    if hasattr(scorer, "_accept_sample_weight"):
        accepted = scorer._accept_sample_weight()
    else:
        accepted = "sample_weight" in signature(scorer).parameters
    if accepted:
        return {"sample_weight": weights}
    message = f"The scorer {scorer!r} does not support sample_weight: only the fits are weighted."
    warnings.warn(message, stacklevel=6)
    return {}


def _calls(caller: str, callee: str) -> MethodMapping:
    return MethodMapping().add(caller=caller, callee=callee)


def _route_of(metric: str) -> str:
    return f"scorer_{metric}"
