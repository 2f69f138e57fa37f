"""Choose the kernel, C and gamma by cross-validation, with preparation fitted in each fold."""

from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from gramian.model.preparation import Preparation
from gramian.preprocessing.outliers import tame_range
from gramian.search import SVMSearchCV
from gramian.svm import SVC, SVR
from gramian.workflow.results import Tuning
from gramian.workflow.rows import Rows
from gramian.workflow.settings import Settings

DEFAULT_TUNE_ROWS = 5000
_SEARCH_MEGABYTES = 1200  # room for each fold's distances on a default sample of a wide table
# Where one class has more than this share, an SVM that counts rows equally may ignore the others.
_DOMINANT_SHARE = 0.75


def new_svm(rows: Rows, params: dict[str, Any], balanced: bool = False) -> Any:
    """Return the unfitted SVM for these rows. If `balanced`, each class weighs the same."""
    if not rows.target.labels:
        return SVR(**params)
    return SVC(**params, class_weight="balanced" if balanced else None)


def scaled_target(rows: Rows) -> tuple[np.ndarray, float, float]:
    """Return the target in the units that C and epsilon suit, and the mean and scale to undo it."""
    if rows.target.labels:
        return rows.y, 0, 1
    y = np.clip(rows.y, *tame_range(rows.y))
    mean, scale = float(y.mean()), float(y.std()) or 1.0
    return (y - mean) / scale, mean, scale


def tune(train: Rows, settings: Settings) -> Tuning:
    """Search the values that the settings give or leave open, on at most a sample of the rows."""
    n_classes = len(train.target.labels)
    balanced = bool(n_classes and train.class_counts.max() > _DOMINANT_SHARE * len(train))
    multiclass = "balanced_accuracy" if balanced else "accuracy"
    scoring = {0: "r2", 2: "roc_auc"}.get(n_classes, multiclass)
    sample = train.sample(settings.tune_rows or DEFAULT_TUNE_ROWS, settings.seed)
    grids = [
        {"svm__kernel": [kernel], "svm__C": list(settings.C) or "auto"}
        | ({} if kernel == "linear" else {"svm__gamma": list(settings.gamma) or "auto"})
        for kernel in settings.kernel or ["rbf"]
    ]
    svm = new_svm(sample, {"cache_size": _SEARCH_MEGABYTES}, balanced)
    folds = sample.folds(settings.seed)
    search = SVMSearchCV(
        Pipeline([("prepare", Preparation(sample.schema)), ("svm", svm)]),
        grids,
        scoring=scoring,
        cv=folds,
        refit=False,
        time_limit=settings.time_limit,
    ).fit(sample.X, scaled_target(sample)[0])
    cv_results = {key: search.cv_results_[key] for key in ("params", "mean_test_score")}
    return Tuning(
        best_params={
            name.removeprefix("svm__"): value if isinstance(value, str) else float(value)
            for name, value in search.best_params_.items()
        },
        scoring=scoring,
        cv_score=float(search.best_score_),
        cv_results=cv_results,
        best_index=int(search.best_index_),
        folds=len(folds),
        rows=len(sample),
        stopped_early=bool(search.stopped_early_),
        balanced=balanced,
    )
