"""From the records in a file of any format version to today's instances."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from gramian.store.classes import CLASSES, migrations_from
from gramian.store.classes.stored import Migration, Record

VERSION = 2


def restore(content: Any, version: int) -> Any:
    """Upgrade the records in `content` one format version at a time, then build and check them."""
    for step in range(version, VERSION):
        content = _map_records(partial(_migrate, migrations_from(step)), content)
    return _map_records(_build, content)


def _map_records(change: Callable[[Record], Any], value: Any) -> Any:
    """Replace every record in `value` by `change(record)`, from the inside out."""
    visit = partial(_map_records, change)
    if isinstance(value, Record):
        return change(Record(value.name, visit(value.parameters), visit(value.fitted)))
    if isinstance(value, list | tuple):
        return type(value)(map(visit, value))
    if isinstance(value, dict):
        return {visit(key): visit(item) for key, item in value.items()}
    if isinstance(value, np.ndarray) and value.dtype.kind == "O":
        changed = value.copy()
        cells = np.ma.getdata(changed)
        for at in np.ndindex(cells.shape):
            cells[at] = visit(cells[at])
        return changed
    return value


def _migrate(migrations: dict[str, Migration], record: Record) -> Record:
    return migrations[record.name](record) if record.name in migrations else record


def _build(record: Record) -> Any:
    if record.name not in CLASSES:
        raise ValueError(f"{record.name!r} is not among the classes that a model file can hold")
    stored = CLASSES[record.name]
    # A parameter that the record lacks was added later, and takes its default.
    odd = set(record.parameters) - set(stored.parameters)
    if record.fitted:
        odd |= (set(record.fitted) - set(stored.optional)) ^ set(stored.fitted)
    if odd:
        raise ValueError(f"{record.name} has the wrong fields: {', '.join(sorted(odd))}")
    instance = stored.resolve(record.name)(**record.parameters)
    for field, item in record.fitted.items():
        setattr(instance, field, item)
    if record.fitted or not stored.fitted:
        stored.verify(instance)
    return instance
