"""The closed list of classes that a model file can hold: one module for each family of them.

This list is the file format. Each module has

- `CLASSES`: for each class's name, its fields and the check of a loaded instance;
- `MIGRATIONS`: for each earlier format version, the classes whose records differ in the next one,
  each with the function that rewrites a record.

A new parameter whose default keeps the old behaviour needs no migration. Any other change to a
released class's fields does, and so needs a new format version.
"""

from gramian.store.classes import (
    kernels,
    learned,
    linear,
    model,
    preprocessing,
    ridge,
    schema,
    scikit_learn,
    search,
    svm,
)
from gramian.store.classes.stored import Migration, Stored

_FAMILIES = kernels, learned, linear, model, preprocessing, ridge, schema, scikit_learn, search, svm

CLASSES: dict[str, Stored] = {
    name: stored for family in _FAMILIES for name, stored in family.CLASSES.items()
}


def migrations_from(version: int) -> dict[str, Migration]:
    """Return, by class name, the functions that turn records of `version` into the next one's."""
    return {
        name: migration
        for family in _FAMILIES
        for name, migration in family.MIGRATIONS.get(version, {}).items()
    }
