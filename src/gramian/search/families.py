"""Arranges candidates by the work that they can share."""

from collections.abc import Hashable
from enum import Enum, auto
from numbers import Real
from typing import Any, NamedTuple

from gramian.search import pipelines
from gramian.search.job import SearchJob
from gramian.search.metadata import Params


class Candidate(NamedTuple):
    """One setting of the parameters."""

    place: int  # its row in the results
    params: Params
    value: Any  # of the path parameter, if its family has one


class Family(NamedTuple):
    """Candidates that differ only in their path parameter, in the order of the path.

    A candidate that follows no path is a family of one.
    """

    model: Any  # unfitted, with the parameters that they have in common
    candidates: list[Candidate]


class Unshared(Enum):
    """The two groups of families that share nothing."""

    ON_THREADS = auto()  # built on our estimators, which release the GIL and keep no global state
    ON_JOBLIB = auto()  # any others, which may not be safe on threads


def arrange(job: SearchJob, candidates: list[Params], first: int) -> dict[Hashable, list[Family]]:
    """Gather `candidates[first:]` into families, and those into groups that can share a `Stage`."""
    groups: dict[Hashable, list[Family]] = {}
    families: dict[str, dict[Hashable, Family]] = {}  # by the full name of the path parameter
    for place, params in enumerate(candidates[first:], first):
        # Looking among the known families first saves building an estimator for each candidate.
        for name, known in families.items():
            if name in params and (family := known.get(_key_without(name, params))):
                family.candidates.append(Candidate(place, params, params[name]))
                break
        else:
            model = job.configured(params)
            prefix, final = pipelines.final_step(model)
            group: Any
            if pipelines.follows_paths(final):
                name = prefix + final.path_parameter
                value = getattr(final, final.path_parameter)
                family = Family(model, [Candidate(place, params, value)])
                families.setdefault(name, {})[_key_without(name, params)] = family
                earlier = {k: v for k, v in params.items() if not k.startswith(prefix)}
                group = _key(earlier), type(final), final.sharing_key()
            else:
                family = Family(model, [Candidate(place, params, None)])
                ours = pipelines.path_estimators_in(model)
                group = Unshared.ON_THREADS if ours else Unshared.ON_JOBLIB
            groups.setdefault(group, []).append(family)
    for known in families.values():
        for family in known.values():
            _sort_along_path(family)
    return groups


def _sort_along_path(family: Family) -> None:
    family.candidates.sort(
        key=lambda candidate: float(candidate.value) if isinstance(candidate.value, Real) else 0,
        reverse=not pipelines.final_step(family.model)[1].path_ascends,
    )


def _key_without(name: str, params: Params) -> Hashable:
    return _key({other: value for other, value in params.items() if other != name})


def _key(params: Params) -> Any:
    """Equal for the very same objects, and for equal plain values of one type: 1 is not 1.0."""
    plain = Real, str, type(None)
    return tuple(
        (name, type(value), value if isinstance(value, plain) else id(value))
        for name, value in sorted(params.items())
    )
