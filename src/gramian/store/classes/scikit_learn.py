"""scikit-learn's pipeline, scalers and splitters, in a model file."""

from typing import Any

from gramian.store.classes.stored import INPUT, Migrations, Stored, require, require_array


def _check_pipeline(pipeline: Any) -> None:
    require(pipeline, isinstance(pipeline.steps, list) and pipeline.steps, "it has no steps")
    require(pipeline, all(isinstance(name, str) for name, _ in pipeline.steps), "a name is no text")
    pipeline._validate_steps()


def _scaler(parameters: str, arrays: str) -> Stored:
    def check(scaler: Any) -> None:
        for name in arrays.split():
            # StandardScaler keeps only what it is asked to use.
            used = {"mean_": "with_mean", "var_": "with_std", "scale_": "with_std"}.get(name, "")
            if getattr(scaler, name) is not None or getattr(scaler, used, True):
                require_array(scaler, name, float, scaler.n_features_in_, finite=False)

    return Stored("sklearn.preprocessing", parameters, f"{arrays} n_samples_seen_", INPUT, check)


_FOLDS = Stored("sklearn.model_selection", "n_splits shuffle random_state")
_SHUFFLES = Stored("sklearn.model_selection", "n_splits test_size train_size random_state")

CLASSES = {
    "Pipeline": Stored("sklearn.pipeline", "steps", check=_check_pipeline),
    "StandardScaler": _scaler("copy with_mean with_std", "mean_ var_ scale_"),
    "MinMaxScaler": _scaler(
        "feature_range copy clip", "min_ scale_ data_min_ data_max_ data_range_"
    ),
    "MaxAbsScaler": _scaler("copy clip", "scale_ max_abs_"),
    "KFold": _FOLDS,
    "StratifiedKFold": _FOLDS,
    "GroupKFold": _FOLDS,
    "StratifiedGroupKFold": _FOLDS,
    "ShuffleSplit": _SHUFFLES,
    "StratifiedShuffleSplit": _SHUFFLES,
    "GroupShuffleSplit": _SHUFFLES,
    "TimeSeriesSplit": Stored("sklearn.model_selection", "n_splits max_train_size test_size gap"),
    "LeaveOneOut": Stored("sklearn.model_selection", ""),
    "LeaveOneGroupOut": Stored("sklearn.model_selection", ""),
    "PredefinedSplit": Stored("sklearn.model_selection", "test_fold"),
}

MIGRATIONS: Migrations = {}
