"""The one reader: any file or frame to a `Table`, whole or in chunks."""

import itertools
import os
import re
import sys
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from gramian.runtime.errors import InputError
from gramian.tables.assembly import typed_tables
from gramian.tables.cells import RawTable
from gramian.tables.columns import Expected
from gramian.tables.formats.frames import open_frame
from gramian.tables.formats.libsvm import is_libsvm, open_libsvm
from gramian.tables.formats.streams import ByteStream, line_pieces
from gramian.tables.formats.text import open_text
from gramian.tables.options import ReadOptions
from gramian.tables.table import Table

FilePath = str | os.PathLike[str]

DEFAULTS = ReadOptions()

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_MARKUP = re.compile(rb'\s*(\[\s*)?\{\s*"|\s*<(!doctype|\?xml|html|table)', re.IGNORECASE)


def read_table(
    path: FilePath, options: ReadOptions = DEFAULTS, expected: Expected | None = None
) -> Table:
    """Read a whole file.

    Parameters
    ----------
    path
        A text table, a workbook, a Parquet file or folder, or LIBSVM text, perhaps compressed.
        "-" is standard input. The content decides the format, never the name.
    options
        Settles what the file leaves in doubt.
    expected
        A model's columns, whose types then drive the typing.

    Raises
    ------
    InputError
        If the file is unreadable, empty, ambiguous or past a limit.
    """
    (table,) = _read(path, options, expected, in_memory=True)
    return table


def read_chunks(
    path: FilePath, options: ReadOptions = DEFAULTS, expected: Expected | None = None
) -> Iterator[Table]:
    """Read a file as `read_table` does, a few MB at a time.

    The first chunk fixes the names and kinds of the columns. Each has its own levels and notes.
    """
    return _read(path, options, expected, in_memory=False)


def as_table(data: Any, options: ReadOptions = DEFAULTS, expected: Expected | None = None) -> Table:
    """Type a pandas or Polars frame, a dict of columns or a 2-D array as a file would be."""
    if isinstance(data, Table):
        return data
    with _naming("The data"):
        (table,) = typed_tables(open_frame(data), "The data", options, expected, in_memory=True)
    return table


def _read(
    path: FilePath, options: ReadOptions, expected: Expected | None, *, in_memory: bool
) -> Iterator[Table]:
    name = "Standard input" if path == "-" else os.fspath(path)
    with _naming(name), ExitStack() as stack:
        source = _open(path, options, expected.columns if expected else (), in_memory, stack)
        if options.sheet is not None and not source.format.startswith("workbook"):
            raise InputError("--sheet was given, but it is not a workbook.")
        yield from typed_tables(source, name, options, expected, in_memory=in_memory)


@contextmanager
def _naming(name: str) -> Iterator[None]:
    """Put the file's name before every message."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except OSError as error:
        raise InputError(f"{name}: {error.strerror or error}.") from None


def _open(
    path: FilePath, options: ReadOptions, known: Collection[str], in_memory: bool, stack: ExitStack
) -> RawTable:
    file = None if path == "-" else Path(path)
    if file is not None and file.is_dir():
        return _open_parquet(file, in_memory)
    size = file.stat().st_size if file is not None and file.is_file() else None
    opened = sys.stdin.buffer if file is None else stack.enter_context(file.open("rb"))
    stream = ByteStream(opened, size, in_memory=in_memory)
    if stream.start.startswith(b"PAR1") and b"\0" in stream.start:
        in_place = file is not None and size and not stream.packing
        source = _open_parquet(file if file and in_place else stream.whole(), in_memory)
    elif stream.start.startswith(_WORKBOOKS):
        from gramian.tables.formats.workbook import open_workbook

        source = open_workbook(stream.whole(), options, known)
    else:
        pieces = line_pieces(stream, options.encoding)
        head = next(pieces, b"")
        if 10 * head.count(b"\0") > len(head):
            raise InputError("it is not a table in a known format. If it is text, give --encoding.")
        if _MARKUP.match(head):
            raise InputError("it looks like JSON, HTML or XML. Save the table as CSV.")
        pieces = itertools.chain([head], pieces)
        is_sparse = options.separator is None and is_libsvm(head)
        source = open_libsvm(pieces) if is_sparse else open_text(pieces, options, known)
        if size and head:
            line_bytes = max(len(head) / head.count(b"\n"), len(source.names))
            source.rows_hint = int(1.2 * size / line_bytes)
    if stream.packing:
        source.format += f", {stream.packing}"
    return source


def _open_parquet(where: Path | bytes, in_memory: bool) -> RawTable:
    from gramian.tables.formats.parquet import open_parquet

    return open_parquet(where, in_memory=in_memory)
