"""The description of a model's columns, in a model file."""

from typing import Any, get_args

import numpy as np

from gramian.model.schema import Feature
from gramian.model.target import parse_comparison
from gramian.store.classes.stored import Migrations, Stored, require, require_array, require_type
from gramian.tables import limits
from gramian.tables.notation import Kind, Notation


def _require_tuples(owner: Any, names: str, kind: Any) -> None:
    require_type(owner, names, tuple)
    for name in names.split():
        fits = all(isinstance(item, kind) for item in getattr(owner, name))
        require(owner, fits, f"{name} has an entry of the wrong type")


def _check_notation(notation: Any) -> None:
    require(notation, notation.decimal in (None, ".", ","), "decimal is no decimal mark")
    require_type(notation, "unit dtype", str)
    require_type(notation, "magnitude", int | float)
    require_type(notation, "yes_no as_written na_is_label", bool)
    require_type(notation, "day_first", bool | None)
    _require_tuples(notation, "missing utc_offsets", int | float)


def _check_feature(feature: Any) -> None:
    require_type(feature, "name", str)
    require_type(feature, "notation", Notation)
    require(feature, feature.kind in get_args(Kind), "kind is unknown")
    if feature.kind == "category":
        _require_tuples(feature, "levels", str)


def _check_schema(schema: Any) -> None:

    _require_tuples(schema, "features", Feature)
    _require_tuples(schema, "file_columns id_columns missing", str)
    require_type(schema, "target", str)
    require_type(schema, "target_notation", Notation)
    require_type(schema, "sparse_width first_index", int)
    width = schema.sparse_width
    require(schema, 0 <= width <= limits.MAX_SPARSE_COLUMNS, "sparse_width is out of range")
    require(schema, schema.first_index in (0, 1), "first_index is out of range")
    require(schema, bool(schema.features) != bool(width), "it must be either dense or sparse")
    if schema.sparse_used is not None:
        used = require_array(schema, "sparse_used", int, None).astype(np.int64)
        rising = (np.diff(used, prepend=-1, append=width) > 0).all()
        require(schema, len(used) and rising, "sparse_used does not rise within the width")
    names = [feature.name for feature in schema.features]
    require(schema, set(names) <= set(schema.file_columns), "a feature is not among file_columns")
    clocks = (feature.clock for feature in schema.features if feature.clock is not None)
    require(schema, all(clock in names for clock in clocks), "a clock is not among the features")


def _check_target(target: Any) -> None:
    require_type(target, "name", str)
    _require_tuples(target, "labels members", str)
    n_labels = len(target.labels)
    fits = {
        "value": n_labels == 0,
        "label": n_labels >= 2,
        "rest": n_labels == 2,
        "comparison": n_labels == 2 and all(map(parse_comparison, target.labels)),
    }
    require(target, fits.get(str(target.rule)), "the labels do not fit the rule")
    require(target, target.dtype in ("", "bool", "int", "float", "str"), "dtype is unknown")
    require(target, len(target.classes) == n_labels, "the labels do not have their type")


CLASSES = {
    "Notation": Stored(
        "gramian.tables.notation",
        """decimal unit magnitude missing yes_no as_written na_is_label day_first utc_offsets
        dtype""",
        check=_check_notation,
    ),
    "Target": Stored(
        "gramian.model.target",
        "name labels rule numeric_labels members dtype",
        check=_check_target,
    ),
    "Feature": Stored(
        "gramian.model.schema", "name levels kind notation clock", check=_check_feature
    ),
    "Schema": Stored(
        "gramian.model.schema",
        """features target file_columns id_columns missing sparse_width first_index target_is_number
        sparse_used target_notation""",
        check=_check_schema,
    ),
}

MIGRATIONS: Migrations = {}
