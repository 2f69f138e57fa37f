"""The linear models in a model file."""

from typing import Any

from gramian.store.classes.stored import INPUT, Migrations, Stored, require_array


def _check_regressor(regressor: Any) -> None:
    require_array(regressor, "coef_", float, regressor.n_features_in_)


CLASSES = {
    "GDRegressor": Stored(
        "gramian.descent",
        """method learning_rate max_iter tol standardize fit_intercept batch_size random_state
        loss huber_delta penalty alpha l1_ratio warm_start n_jobs verbose""",
        """coef_ intercept_ theta_ loss_curve_ n_iter_ converged_ huber_delta_ n_samples_seen_
        weight_seen_ mean_ std_ root_""",
        INPUT,
        _check_regressor,
    ),
}

MIGRATIONS: Migrations = {}
