"""How a class is described to the store, and the checks that its description is made of."""

from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

import numpy as np
import scipy.sparse


@dataclass(eq=False)
class Record:
    """An instance as a file holds it, before it is built.

    The fields' values are ordinary Python values and arrays, with a `Record` for each instance.
    """

    name: str
    parameters: dict[str, Any]
    fitted: dict[str, Any] = field(default_factory=dict)


# It may change the record that it is given. The records inside it have been migrated already.
Migration = Callable[[Record], Record]
Migrations = dict[int, dict[str, Migration]]


class Stored:
    """How one class is rebuilt: `cls(**parameters)`, then the fitted attributes are set.

    Parameters
    ----------
    module
        Where the class is imported from. A file never names it, so a class is free to move.
    parameters, fitted, optional
        Names, separated by white space. `optional` attributes are there for some fits only.
    check
        Raises ValueError if a loaded instance is not one that fitting could have made. It is not
        called for an instance that was saved before it was fitted.
    """

    def __init__(
        self,
        module: str,
        parameters: str,
        fitted: str = "",
        optional: str = "",
        check: Callable[[Any], None] | None = None,
    ) -> None:
        self.module = module
        self.parameters = tuple(parameters.split())
        self.fitted = tuple(fitted.split())
        self.optional = tuple(optional.split())
        self.check = check

    def resolve(self, name: str) -> Any:
        return getattr(import_module(self.module), name)

    def verify(self, instance: Any) -> None:
        """Raise an error unless a fitted instance has valid parameters, and passes `check`."""
        if hasattr(instance, "_check_parameters"):
            instance._check_parameters()
        elif self.module.startswith("sklearn") and hasattr(instance, "_parameter_constraints"):
            instance._validate_params()
        if "n_features_in_" in vars(instance):
            width = instance.n_features_in_
            require(instance, type(width) is int and width >= 0, "n_features_in_ is no count")
            if "feature_names_in_" in vars(instance):
                require_array(instance, "feature_names_in_", object, width)
        if self.check is not None:
            self.check(instance)


# What scikit-learn's `validate_data` sets on an estimator.
INPUT = "n_features_in_ feature_names_in_"

_KINDS = {float: "f", int: "iu", bool: "b", object: "biufUO"}


def require(owner: Any, holds: Any, fault: str) -> None:
    """Raise ValueError unless `holds`. `fault` says what is wrong with `owner` otherwise."""
    if not holds:
        raise ValueError(f"the fields of {type(owner).__name__} do not fit together: {fault}")


def require_array(
    owner: Any,
    name: str,
    kind: type,
    *shape: int | None,
    sparse: bool = False,
    finite: bool = True,
) -> Any:
    """Return the attribute `name`, which must be an array of `shape`, where None is any length.

    `kind` is float, int, bool, or object for labels of any type. Integers and floats have 32 or 64
    bits, and floats are finite unless `finite` is False. With `sparse`, a CSR matrix passes too.
    """
    array = getattr(owner, name)
    values = array.data if sparse and scipy.sparse.issparse(array) else array
    require(owner, type(values) is np.ndarray, f"{name} is not an array")
    require(owner, values.dtype.kind in _KINDS[kind], f"{name} has the type {values.dtype}")
    fits = len(array.shape) == len(shape) and all(
        wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)
    )
    require(owner, fits, f"{name} has the shape {array.shape}")
    if kind is int:
        require(owner, values.dtype in (np.int32, np.int64), f"{name} is {values.dtype}")
    if kind is float:
        require(owner, values.dtype in (np.float32, np.float64), f"{name} is {values.dtype}")
        require(owner, not finite or np.isfinite(values).all(), f"{name} is not finite")
    return array


def require_type(owner: Any, names: str, kind: Any) -> None:
    """Require each of the attributes `names`, separated by white space, to be of type `kind`."""
    for name in names.split():
        require(owner, isinstance(getattr(owner, name), kind), f"{name} has the wrong type")
