"""Kernel ridge regression and the machines built on it, in a model file."""

from gramian.store.classes.stored import Migrations, Stored

CLASSES: dict[str, Stored] = {}

MIGRATIONS: Migrations = {}
