"""The model that `gramian fit` makes, in a model file."""

from gramian.store.classes.stored import Migrations, Stored

CLASSES = {
    "Model": Stored(
        "gramian.model.model",
        """preparation estimator target calibration threshold target_mean target_scale group
        class_weights""",
    ),
}

MIGRATIONS: Migrations = {}
