"""The preprocessor and its transformers, in a model file."""

from gramian.store.classes.stored import Migrations, Stored

CLASSES = {
    "Preparation": Stored(
        "gramian.model.preparation",
        "schema standardize drop_first",
        "origin_ level_ fill_ offset_ scale_ low_ high_ capped_ unit_rows_",
    ),
}

MIGRATIONS: Migrations = {}
