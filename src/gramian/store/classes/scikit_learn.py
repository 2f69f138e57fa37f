"""scikit-learn's pipeline, scalers and splitters, in a model file."""

from gramian.store.classes.stored import INPUT, Migrations, Stored


def _scaler(parameters: str, fitted: str) -> Stored:
    return Stored("sklearn.preprocessing", parameters, fitted, INPUT)


_FOLDS = Stored("sklearn.model_selection", "n_splits shuffle random_state")
_SHUFFLES = Stored("sklearn.model_selection", "n_splits test_size train_size random_state")

CLASSES = {
    "Pipeline": Stored("sklearn.pipeline", "steps"),
    "StandardScaler": _scaler("copy with_mean with_std", "mean_ var_ scale_ n_samples_seen_"),
    "MinMaxScaler": _scaler(
        "feature_range copy clip", "min_ scale_ data_min_ data_max_ data_range_ n_samples_seen_"
    ),
    "MaxAbsScaler": _scaler("copy clip", "scale_ max_abs_ n_samples_seen_"),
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
