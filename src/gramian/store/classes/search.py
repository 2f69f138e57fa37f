"""The search in a model file."""

from typing import Any

from gramian.store.classes.stored import Migrations, Stored, require_type


def _check_search(search: Any) -> None:
    from sklearn.base import BaseEstimator

    require_type(search, "estimator", BaseEstimator)
    require_type(search, "cv_results_", dict)
    if "best_estimator_" in vars(search):
        require_type(search, "best_estimator_", BaseEstimator)


CLASSES = {
    "SVMSearchCV": Stored(
        "gramian.search",
        """estimator param_grid scoring cv refit n_jobs verbose random_state time_limit
        error_score return_train_score pre_dispatch""",
        "cv_results_ multimetric_ n_splits_ split_rule_ stopped_early_",
        "best_index_ best_params_ best_score_ best_estimator_ refit_time_ held_out_outputs_",
        _check_search,
    ),
}

MIGRATIONS: Migrations = {}
