import itertools

import pytest

from gramian.runtime.options import spelled_as_flags
from gramian.tables import ReadOptions, read_table


@pytest.fixture(autouse=True)
def flags():
    with spelled_as_flags():
        yield


@pytest.fixture
def saved(tmp_path):
    """Write text or bytes to a new file."""
    numbers = itertools.count()

    def save(content):
        path = tmp_path / f"file{next(numbers)}"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read(saved):
    return lambda content, **options: read_table(saved(content), ReadOptions(**options))


@pytest.fixture
def cells(read):
    """Read content as {name: list of numbers or labels}, with None where missing."""

    def plain(column):
        if column.kind == "number":
            return [None if value != value else value for value in column.values.tolist()]
        return [text or None for text in column.texts()]

    return lambda content, **options: {c.name: plain(c) for c in read(content, **options).columns}
