"""The one reader: any file or frame to a `Table`, whole or in chunks."""

import itertools
import os
import re
import sys
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from gramian.runtime.errors import InputError
from gramian.runtime.options import option
from gramian.tables import limits
from gramian.tables.assembly import typed_tables
from gramian.tables.cells import RawTable
from gramian.tables.columns import Expected
from gramian.tables.formats import archives
from gramian.tables.formats.arff import is_arff, open_arff
from gramian.tables.formats.frames import open_frame
from gramian.tables.formats.libsvm import is_libsvm, open_libsvm
from gramian.tables.formats.statistical import open_statistical, statistical_format
from gramian.tables.formats.streams import ByteStream, line_pieces, utf8_pieces
from gramian.tables.formats.text import open_text
from gramian.tables.options import ReadOptions
from gramian.tables.table import Table

FilePath = str | os.PathLike[str]

DEFAULTS = ReadOptions()

_ZIP = (b"PK\x03\x04", b"PK\x05\x06")
_OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"
_MARKUP = re.compile(rb'\s*(\[\s*)?\{\s*"|\s*<(!doctype|\?xml|html|table)', re.IGNORECASE)
# Formats that are not read, by how their files start.
_OTHER_FORMATS = {
    "a tar archive": rb"(?s).{257}ustar[\0 ]",
    "a 7-Zip or RAR archive": rb"7z\xbc\xaf|Rar!\x1a",
    "compressed with Zstandard": rb"\x28\xb5\x2f\xfd",
    "an Arrow or Feather file": rb"ARROW1\0|FEA1\0",
    "a data file of R": rb"(RD[AX]\d\n)?X\n\0\0\0",
    "an HDF5 or MATLAB file": rb"\x89HDF|MATLAB \d\.\d MAT",
    "an SQLite database": rb"SQLite format 3\0",
    "a PDF document": rb"%PDF-",
}


def read_table(
    path: FilePath, options: ReadOptions = DEFAULTS, expected: Expected | None = None
) -> Table:
    """Read a whole file.

    Parameters
    ----------
    path : str or path
        A text table, a workbook, a Parquet file or folder, LIBSVM or ARFF text, or a data file of
        SPSS, Stata or SAS, perhaps compressed. "-" is standard input. The content decides the
        format, never the name.
    options : ReadOptions
        Settles what the file leaves in doubt.
    expected : Expected, optional
        A model's columns, whose types then drive the typing.

    Returns
    -------
    Table

    Raises
    ------
    InputError
        If the file is unreadable, empty, ambiguous or past a limit.

    Examples
    --------
    >>> import tempfile
    >>> path = Path(tempfile.mkdtemp()) / "plots.csv"
    >>> _ = path.write_text("plot;yield\\nA;1.250,5\\nB;980\\n")
    >>> read_table(path).find("yield").values.tolist()
    [1250.5, 980.0]
    """
    (table,) = _read(path, options, expected, in_memory=True)
    return table


def read_chunks(
    path: FilePath, options: ReadOptions = DEFAULTS, expected: Expected | None = None
) -> Iterator[Table]:
    """Read a file as `read_table` does, a few MB at a time.

    The first chunk fixes the columns' names, kinds and notation. Each has its own levels and notes.

    Parameters
    ----------
    path, options, expected
        As for `read_table`.

    Examples
    --------
    >>> import tempfile
    >>> path = Path(tempfile.mkdtemp()) / "counts.csv"
    >>> _ = path.write_text("day,count\\n1,5\\n2,7\\n")
    >>> sum(chunk.n_rows for chunk in read_chunks(path))
    2
    """
    return _read(path, options, expected, in_memory=False)


def as_table(data: Any, options: ReadOptions = DEFAULTS, expected: Expected | None = None) -> Table:
    """Type a pandas or Polars frame, a dict of columns or a 2-D array as a file would be.

    Parameters
    ----------
    data : frame, dict, array or Table
    options, expected
        As for `read_table`.

    Examples
    --------
    >>> [column.kind for column in as_table({"day": ["2024-01-31"], "lap": ["0:24:10"]}).columns]
    ['date', 'number']
    """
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
        raw = _Opener(options, expected.columns if expected else (), in_memory, stack).path(path)
        if options.sheet is not None and not raw.format.startswith("workbook"):
            raise InputError(f"{option('sheet')} was given, but it is not a workbook.")
        yield from typed_tables(raw, name, options, expected, in_memory=in_memory)


@contextmanager
def _naming(name: str) -> Iterator[None]:
    """Put the file's name before every message."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except OSError as error:
        raise InputError(f"{name}: {error.strerror or error}.") from None
    except UnicodeError as error:
        encoding = getattr(error, "encoding", "charmap").replace("charmap", "one code page's")
        raise InputError(
            f"{name}: not all of it is {encoding} text. Give {option('encoding')}."
        ) from None


@dataclass(frozen=True)
class _Opener:
    """Hands content to the format that its first bytes show. `known` are a model's columns."""

    options: ReadOptions
    known: Collection[str]
    in_memory: bool
    stack: ExitStack

    def path(self, path: FilePath) -> RawTable:
        if path == "-":
            return self._content(sys.stdin.buffer, None, None)
        path = Path(path)
        if path.is_dir():
            return self._parquet(path)
        file = self.stack.enter_context(path.open("rb"))
        if not path.is_file():  # a pipe
            return self._content(file, None, None)
        return self._content(file, path.stat().st_size, path)

    def _content(
        self, file: IO[bytes], size: int | None, path: Path | None, *, zipped: bool = False
    ) -> RawTable:
        stream = ByteStream(file, size, in_memory=self.in_memory)
        start = stream.start
        in_place = None if stream.packing else path
        if start.startswith(b"PAR1") and b"\0" in start:
            raw = self._parquet(in_place or stream.whole())
        elif start.startswith(_ZIP):
            raw = self._zip(in_place or stream.whole(), zipped)
        elif start.startswith(_OLD_WORKBOOK):
            raw = self._workbook(stream.whole())
        elif format := statistical_format(start):
            raw = open_statistical(format, stream.whole(), path, self.options.encoding)
        else:
            raw = self._text(stream, size)
        if stream.packing:
            raw.format += f", {stream.packing}"
        return raw

    def _parquet(self, where: Path | bytes) -> RawTable:
        from gramian.tables.formats.parquet import open_parquet

        return open_parquet(where, in_memory=self.in_memory)

    def _workbook(self, content: bytes) -> RawTable:
        from gramian.tables.formats.workbook import open_workbook

        return open_workbook(content, self.options, self.known)

    def _zip(self, where: Path | bytes, zipped: bool) -> RawTable:
        archive = self.stack.enter_context(archives.open_archive(where))
        if archives.is_workbook(archive):
            limits.check_in_memory(archives.unpacked_size(archive))
            return self._workbook(where if isinstance(where, bytes) else where.read_bytes())
        if zipped:
            raise InputError("it is a zip archive inside another. Unpack it first.")
        file, member = archives.open_only_table(archive)
        raw = self._content(self.stack.enter_context(file), member.file_size, None, zipped=True)
        raw.format += f", {member.filename!r} in a zip archive"
        return raw

    def _text(self, stream: ByteStream, size: int | None) -> RawTable:
        for format, magic in _OTHER_FORMATS.items():
            if re.match(magic, stream.start):
                raise InputError(f"it is {format}, which is not read. Save the table as CSV.")
        notes: list[str] = []
        pieces = line_pieces(utf8_pieces(stream, self.options.encoding, notes))
        head = next(pieces, b"")
        if 10 * head.count(b"\0") > len(head):
            raise InputError(
                f"it is not a table in a known format. If it is text, give {option('encoding')}."
            )
        if _MARKUP.match(head):
            raise InputError("it looks like JSON, HTML or XML. Save the table as CSV.")
        pieces = itertools.chain([head], pieces)
        if is_arff(head):
            raw = open_arff(b"".join(pieces).decode())
        elif self.options.separator is None and is_libsvm(head):
            raw = open_libsvm(pieces)
        else:
            raw = open_text(pieces, self.options, self.known)
        raw.notes[:0] = notes
        if size and head:
            line_bytes = max(len(head) / head.count(b"\n"), len(raw.names))
            raw.rows_hint = int(1.2 * size / line_bytes)
        return raw
