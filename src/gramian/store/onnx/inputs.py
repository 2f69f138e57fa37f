"""A graph's inputs, one for each feature, and the matrix that `Schema.encode` makes of them."""

import re
from contextlib import suppress
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from gramian.model.schema import Feature, Schema
from gramian.runtime.errors import InputError
from gramian.store.onnx.dates import date_seconds
from gramian.store.onnx.graph import Graph, Tensor, side_by_side, where
from gramian.tables.labels import listed
from gramian.tables.table import Column

ML_DOMAIN = "ai.onnx.ml"
ROWS = "rows"  # the name of the axis whose length is free


def declare_inputs(schema: Schema) -> list[Any]:
    """Describe the inputs. Raises InputError if a column's type cannot be expressed."""
    if texts := [feature.name for feature in schema.features if feature.kind == "text"]:
        raise InputError(
            f"The model reads free text from {listed(texts)}, and standard ONNX cannot split text "
            "into words as Gramian does. To export a model, fit it without that."
        )
    return [
        helper.make_tensor_value_info(
            feature.name,
            TensorProto.DOUBLE if feature.kind == "number" else TensorProto.STRING,
            [ROWS, 1],
            _description(feature),
        )
        for feature in _features(schema)
    ]


def encoded(schema: Schema, graph: Graph) -> Tensor:
    """Return the inputs as one matrix, with NaN for what is missing or unknown."""
    columns = {}
    for feature in _features(schema):
        given = Tensor(graph, feature.name)
        if feature.kind == "category":
            columns[feature.name] = _codes(feature, given)
        elif feature.kind == "date":
            columns[feature.name] = date_seconds(given, feature.notation)
        else:
            for marker in _numbers_among([*schema.missing, *feature.notation.missing]):
                given = where(given.equals(marker), np.nan, given)
            columns[feature.name] = given
    for feature in schema.features:
        if feature.clock is not None:
            columns[feature.name] += columns[feature.clock].filled(0.0)
    return side_by_side(list(columns.values()))


def _features(schema: Schema) -> list[Feature]:
    return list(schema.features or map(Feature, schema.names))


def _description(feature: Feature) -> str:
    if feature.kind == "category":
        return f'A category, or "" if missing: {listed(feature.levels or ())}.'
    if feature.kind == "date":
        return 'A date, as 2024-03-31 or 2024-03-31 18:30:00, or "" if missing.'
    unit = "seconds" if ":" in feature.notation.unit else feature.notation.unit
    return f"A number{f' in {unit}' if unit else ''}, or NaN if missing."


def _codes(feature: Feature, given: Tensor) -> Tensor:
    """A graph compares strings exactly, so it lists the usual other spellings of each level."""
    levels = feature.levels or ()
    variants = [
        variant
        for level in levels
        for variant in (level, level.lower(), level.upper(), level.title(), level.capitalize())
    ]
    variants += [f"{level}.0" for level in levels if re.fullmatch(r"-?\d+", level)]
    spellings = tuple(dict.fromkeys(variants))
    places = np.arange(len(spellings), dtype=float)
    codes = feature.encode(Column(feature.name, "category", places, spellings))
    found = given.op(
        "LabelEncoder",
        domain=ML_DOMAIN,
        keys_strings=["", *spellings],
        values_int64s=[-1, *np.nan_to_num(codes, nan=-1).astype(int).tolist()],
        default_int64=-1,
    ).as_float()
    return where(found < 0, np.nan, found)


def _numbers_among(markers: list[Any]) -> list[float]:
    numbers = []
    for marker in markers:
        with suppress(ValueError):
            numbers.append(float(marker))
    return numbers
