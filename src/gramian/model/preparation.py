"""Which transformers prepare a schema's columns for each kind of estimator."""

from typing import Literal

import numpy as np

from gramian.model.schema import Schema
from gramian.preprocessing import (
    ClassTarget,
    Cycles,
    Gaps,
    Indicators,
    Numbers,
    Preprocessor,
    ScaledTarget,
    SparseNumbers,
    TargetMeans,
    Words,
)
from gramian.preprocessing.number import FAR
from gramian.preprocessing.transformer import Transformer

Purpose = Literal["svm", "linear", "penalised", "auto"]

# Past this many levels, an indicator for each is mostly zeros and learns little.
MANY_LEVELS = 30
# Of so many levels, those with this share of the rows keep an indicator beside the target means.
_COMMON_SHARE = 0.02


def preprocessor_for(schema: Schema, purpose: Purpose, n_classes: int = 0) -> Preprocessor:
    """Return the unfitted preprocessor for rows from `schema.encode`.

    Parameters
    ----------
    schema
    purpose
        - "svm": standardised numbers, never far outside their training range, and indicators.
        - "penalised": the same, but a linear model can extrapolate.
        - "linear": numbers in their own units, and indicators that leave coefficients unique.
        - "auto": as for "svm", and also tames long tails, marks gaps, and takes dates, free text
          and categories with many levels. It learns from the target.
    n_classes
        The number of the target's classes; 0 if it is a number.
    """
    standardize = purpose != "linear"
    reach = FAR if purpose in ("svm", "auto") else np.inf
    if schema.sparse_width:
        return Preprocessor([SparseNumbers(np.arange(len(schema.names)), standardize, reach)])
    if purpose == "auto":
        target = ClassTarget(n_classes) if n_classes else ScaledTarget()
        return Preprocessor(_for_every_kind(schema), target)
    if texts := [feature.name for feature in schema.features if feature.kind == "text"]:
        raise ValueError(f'Only "auto" prepares free text, such as the column {texts[0]!r}.')
    transformers: list[Transformer] = []
    if len(numbers := _columns(schema, "number", "date")):
        transformers.append(Numbers(numbers, standardize, reach))
    if len(categories := _columns(schema, "category")):
        n_levels = _level_counts(schema)[categories]
        transformers.append(Indicators(categories, n_levels, drop_first=purpose == "linear"))
    return Preprocessor(transformers)


def output_names(schema: Schema, preprocessor: Preprocessor) -> list[str]:
    """Name the prepared columns: "Age", "Sex=male"."""
    return preprocessor.output_names(schema.names, [feature.levels for feature in schema.features])


def _for_every_kind(schema: Schema) -> list[Transformer]:
    transformers: list[Transformer] = []
    if len(numbers := _columns(schema, "number")):
        transformers.append(Numbers(numbers, tame=True))
    if len(dates := _columns(schema, "date")):
        # Nothing says that a trend goes on, so a later date counts as the last one.
        transformers.append(Numbers(dates, reach=0.0))
        transformers += map(Cycles, dates.tolist())
    n_levels = _level_counts(schema)
    categories = _columns(schema, "category")
    if len(few := categories[n_levels[categories] <= MANY_LEVELS]):
        transformers.append(Indicators(few, n_levels[few]))
    if len(many := categories[n_levels[categories] > MANY_LEVELS]):
        transformers.append(Indicators(many, n_levels[many], min_share=_COMMON_SHARE))
        transformers += map(TargetMeans, many.tolist(), n_levels[many].tolist())
    transformers += map(Words, _columns(schema, "text").tolist())
    return [*transformers, Gaps(np.arange(len(schema.features)))]


def _columns(schema: Schema, *kinds: str) -> np.ndarray:
    return np.flatnonzero([feature.kind in kinds for feature in schema.features])


def _level_counts(schema: Schema) -> np.ndarray:
    return np.array([len(feature.levels or ()) for feature in schema.features])
