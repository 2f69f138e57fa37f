"""The search in a model file."""

from gramian.store.classes.stored import Migrations, Stored

CLASSES = {
    "SVMSearchCV": Stored(
        "gramian.search",
        """estimator param_grid scoring cv refit n_jobs verbose random_state time_limit
        error_score return_train_score pre_dispatch""",
        "cv_results_ multimetric_ n_splits_ split_rule_ stopped_early_",
        "best_index_ best_params_ best_score_ best_estimator_ refit_time_ held_out_outputs_",
    ),
}

MIGRATIONS: Migrations = {}
