"""The description of a model's columns, in a model file."""

from gramian.store.classes.stored import Migrations, Stored

CLASSES = {
    "Target": Stored("gramian.model.target", "name labels rule numeric_labels members"),
    "Feature": Stored("gramian.model.schema", "name levels kind"),
    "Schema": Stored(
        "gramian.model.schema",
        """features target file_columns id_columns missing sparse_width first_index target_is_number
        sparse_used""",
    ),
}

MIGRATIONS: Migrations = {}
