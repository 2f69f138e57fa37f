"""Files and data frames to typed columns."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gramian.tables.labels import find_label, label_key
    from gramian.tables.notation import Notation
    from gramian.tables.options import ReadOptions
    from gramian.tables.reader import as_table, read_chunks, read_table
    from gramian.tables.table import Column, Table

__all__ = [
    "Column",
    "Notation",
    "ReadOptions",
    "Table",
    "as_table",
    "find_label",
    "label_key",
    "read_chunks",
    "read_table",
]

# Names load on first use, so that the command line gets its options without importing NumPy.
_HOMES = {
    "Column": "table",
    "Table": "table",
    "Notation": "notation",
    "ReadOptions": "options",
    "find_label": "labels",
    "label_key": "labels",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'gramian.tables' has no attribute {name!r}")
    return getattr(import_module(f"gramian.tables.{_HOMES.get(name, 'reader')}"), name)
