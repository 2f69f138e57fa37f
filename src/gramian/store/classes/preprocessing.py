"""The preprocessor and its transformers, in a model file."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from gramian.store.classes.stored import (
    Migrations,
    Record,
    Stored,
    require,
    require_array,
    require_type,
)

# The types of column that each transformer takes.
_KINDS = {
    "Numbers": "number date",
    "SparseNumbers": "sparse",
    "Gaps": "number category date text",
    "Indicators": "category",
    "TargetMeans": "category",
    "Cycles": "date",
    "Words": "text",
}


def _check_ranged(numbers: Any) -> int:
    width = len(require_array(numbers, "columns", int, None))
    require_type(numbers, "standardize", bool)
    require_type(numbers, "reach", Real)
    require(numbers, numbers.reach >= 0, "reach is negative")
    low, high = (require_array(numbers, name, float, width) for name in ("low_", "high_"))
    require(numbers, np.all(low <= high), "a range is upside down")
    require_array(numbers, "capped_", bool, width)
    return width


def _check_numbers(numbers: Any) -> None:
    width = _check_ranged(numbers)
    require_array(numbers, "count_", int, width)
    for name in ("mean_", "deviation_", "median_", "spread_"):
        require_array(numbers, name, float, width)


def _check_sparse_numbers(numbers: Any) -> None:
    width = _check_ranged(numbers)
    require(numbers, np.array_equal(numbers.columns, np.arange(width)), "it skips columns")
    require(numbers, np.all(require_array(numbers, "scale_", float, width) > 0), "a scale is 0")
    require_type(numbers, "n_rows_ n_entries_ unit_rows_", int)


def _check_gaps(gaps: Any) -> None:
    require_array(gaps, "n_missing_", int, len(require_array(gaps, "columns", int, None)))
    require_type(gaps, "n_rows_", int)


def _check_indicators(indicators: Any) -> None:
    width = len(require_array(indicators, "columns", int, None))
    n_levels = require_array(indicators, "n_levels", int, width)
    counts = require_array(indicators, "counts_", float, sum(n_levels.tolist()))
    require(indicators, np.all(n_levels >= 0) and np.all(counts >= 0), "a count is negative")
    require_type(indicators, "drop_first", bool)
    require_type(indicators, "min_share", Real)


def _check_target_means(means: Any) -> None:
    require_type(means, "column n_levels", Integral)
    counts = require_array(means, "counts_", float, means.n_levels)
    require(means, np.all(counts >= 0), "a count is negative")
    require_array(means, "sums_", float, means.n_levels, None)
    require_array(means, "squares_", float, means.n_levels)


def _check_cycles(cycles: Any) -> None:
    require_type(cycles, "column", Integral)
    require_type(cycles, "first_ last_", float)
    for name, length in {"hours_": 24, "weekdays_": 7, "month_days_": 31, "months_": 12}.items():
        require_array(cycles, name, bool, length)


def _check_vocabulary(vocabulary: Any) -> None:
    words = vocabulary.words
    require_type(vocabulary, "words", tuple)
    require(vocabulary, all(isinstance(word, str) for word in words), "a word is not text")
    require(vocabulary, len(set(words)) == len(words), "a word is there twice")
    n_pairs = len(require_array(vocabulary, "pairs", int, None))
    require_array(vocabulary, "weights", float, len(words) + n_pairs)


def _check_words(words: Any) -> None:
    from gramian.preprocessing.terms import Vocabulary

    require_type(words, "column", Integral)
    require_type(words, "vocabulary_", Vocabulary)
    n_terms = len(words.vocabulary_.weights)
    require_array(words, "coef_", float, n_terms, None)
    n_topics = require_array(words, "topics_", float, n_terms, None).shape[1]
    require_array(words, "topic_means_", float, n_topics)
    require(words, 0 < words.score_scale_ < np.inf, "score_scale_ is not above 0")


def _check_scaled_target(target: Any) -> None:
    require(target, target.numbers_.mean_.shape == (1,), "it has more than one column")


def _check_class_target(target: Any) -> None:
    require_type(target, "n_classes", Integral)
    require_array(target, "counts_", int, None)


def _check_preprocessor(preprocessor: Any) -> None:
    from gramian.preprocessing.transformer import Transformer

    require_type(preprocessor, "transformers", list)
    require_type(preprocessor, "n_features_in_", int)
    require(preprocessor, preprocessor.transformers, "it has no transformers")
    for each in preprocessor.transformers:
        require(preprocessor, isinstance(each, Transformer) and each.is_fitted, "one is unfitted")
        columns = _columns(each)
        within = np.all((columns >= 0) & (columns < preprocessor.n_features_in_))
        require(preprocessor, within, "a transformer takes a column that is not there")


def require_columns_of(schema: Any, transformers: list[Any]) -> None:
    """Require each transformer to take columns that `schema` has, and of the type that it needs."""
    kinds = [feature.kind for feature in schema.features] or ["sparse"] * len(schema.names)
    for each in transformers:
        columns = np.ravel(_columns(each)).tolist()
        require(each, all(0 <= at < len(kinds) for at in columns), "a column is not there")
        suited = {kinds[at] for at in columns} <= set(_KINDS[type(each).__name__].split())
        require(each, suited, "a column is of another type")
        if hasattr(each, "n_levels"):
            counts = [len(schema.features[at].levels) for at in columns]
            require(each, counts == np.ravel(each.n_levels).tolist(), "a column has other levels")
    if schema.sparse_width:
        whole = len(transformers) == 1 and len(transformers[0].columns) == len(kinds)
        require(schema, whole, "sparse columns have no transformer")


def _columns(transformer: Any) -> Any:
    return transformer.columns if hasattr(transformer, "columns") else transformer.column


def _stored(parameters: str, fitted: str, check: Any) -> Stored:
    return Stored("gramian.preprocessing", parameters, fitted, check=check)


CLASSES = {
    "Preprocessor": _stored("transformers target", "n_features_in_", _check_preprocessor),
    "Numbers": _stored(
        "columns standardize reach tame",
        "low_ high_ capped_ count_ mean_ deviation_ median_ spread_",
        _check_numbers,
    ),
    "SparseNumbers": _stored(
        "columns standardize reach",
        "low_ high_ capped_ n_rows_ n_entries_ scale_ unit_rows_",
        _check_sparse_numbers,
    ),
    "Gaps": _stored("columns", "n_rows_ n_missing_", _check_gaps),
    "Indicators": _stored("columns n_levels drop_first min_share", "counts_", _check_indicators),
    "TargetMeans": _stored("column n_levels", "counts_ sums_ squares_", _check_target_means),
    "Cycles": _stored("column", "first_ last_ hours_ weekdays_ month_days_ months_", _check_cycles),
    "Words": _stored("column", "vocabulary_ coef_ score_scale_ topics_ topic_means_", _check_words),
    "Vocabulary": Stored(
        "gramian.preprocessing.terms", "words pairs weights", check=_check_vocabulary
    ),
    "ScaledTarget": _stored("", "numbers_", _check_scaled_target),
    "ClassTarget": _stored("n_classes", "counts_", _check_class_target),
}

# Format 1's `Preparation` holds the schema too, so the migration of `Model` takes it apart.
MIGRATIONS: Migrations = {}


def from_preparation(old: Record) -> Record:
    """Return the `Preprocessor` that transforms rows as a `Preparation` of format 1 did.

    That had arrays with an entry for each output (`origin_`, `level_`, `fill_`, `offset_` and
    `scale_`) and for each input column (`low_`, `high_` and `capped_`). It kept no counts of rows.
    """
    features = old.parameters["schema"].parameters["features"]
    levels = [feature.parameters["levels"] for feature in features]
    is_category = np.array([labels is not None for labels in levels], bool)
    transformers = []
    if not features:
        transformers.append(_sparse_numbers(old))
    if not is_category.all():
        transformers.append(_numbers(old, np.flatnonzero(~is_category)))
    if is_category.any():
        n_levels = np.array([len(labels) for labels in levels if labels is not None])
        transformers.append(_indicators(old, np.flatnonzero(is_category), n_levels))
    fitted = {"n_features_in_": len(old.fitted["low_"])}
    return Record("Preprocessor", {"transformers": transformers}, fitted)


def _ranged(name: str, old: Record, columns: np.ndarray, **fitted: Any) -> Record:
    parameters = {"columns": columns, "standardize": old.parameters["standardize"], "reach": np.inf}
    ranges = {field: old.fitted[field][columns] for field in ("low_", "high_", "capped_")}
    return Record(name, parameters, ranges | fitted)


def _sparse_numbers(old: Record) -> Record:
    kept = {field: old.fitted[field] for field in ("scale_", "unit_rows_")}
    columns = np.arange(len(old.fitted["low_"]))
    return _ranged("SparseNumbers", old, columns, n_rows_=1, n_entries_=0, **kept)


def _numbers(old: Record, columns: np.ndarray) -> Record:
    outputs = old.fitted["level_"] < 0
    return _ranged(
        "Numbers",
        old,
        columns,
        count_=np.ones(len(columns), np.int64),
        mean_=old.fitted["fill_"][outputs],
        deviation_=old.fitted["scale_"][outputs],
        median_=np.zeros(len(columns)),
        spread_=np.zeros(len(columns)),
    )


def _indicators(old: Record, columns: np.ndarray, n_levels: np.ndarray) -> Record:
    drop_first = old.parameters["drop_first"]
    all_shares = []
    for column, count in zip(columns, n_levels, strict=True):
        outputs = old.fitted["origin_"] == column
        shares = np.zeros(count)
        shares[old.fitted["level_"][outputs]] = old.fitted["fill_"][outputs]
        if drop_first and count:  # any level before the others can stand for the dropped one
            shares[0] = 1 - shares.sum()
        all_shares.append(shares)
    parameters = {"columns": columns, "n_levels": n_levels, "drop_first": drop_first}
    return Record("Indicators", parameters, {"counts_": np.concatenate(all_shares)})
