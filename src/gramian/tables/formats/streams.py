"""From a file to its unpacked bytes, and from those to pieces of whole lines in UTF-8."""

import bz2
import codecs
import gzip
import io
import itertools
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from gramian.runtime import progress
from gramian.runtime.errors import InputError
from gramian.runtime.options import option
from gramian.tables import limits

# The first piece decides the layout; the others are sized for Polars to split on all cores.
FIRST_BYTES = 2**15
PIECE_BYTES = 2**23
CACHED_BYTES = 2**18  # NumPy scans this much without leaving the cache

_PACKERS: dict[str, tuple[bytes, Any]] = {
    "gzip": (rb"\x1f\x8b", gzip.open),
    "bzip2": (rb"BZh[1-9](1AY&|\x17rE8)", bz2.open),
    "xz": (rb"\xfd7zXZ", lzma.open),
}
# A table is mostly digits, and its few letters cannot tell the older code pages apart.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


class ByteStream:
    """The unpacked content of a file, read once and held to the limits on size."""

    def __init__(self, file: IO[bytes], size: int | None, *, in_memory: bool) -> None:
        self._size = size
        self._in_memory = in_memory
        self._unpacked = 0
        self._tally = _Tally(file)
        self._content: Any = self._tally
        self.packing = None
        for name, (magic, unpack) in _PACKERS.items():
            if re.match(magic, self._tally.magic):
                self.packing = name
                self._content = unpack(self._tally)
        if in_memory and size:
            limits.check_in_memory(size)
        self.start = self._read(FIRST_BYTES)

    def _read(self, count: int) -> bytes:
        try:
            data = self._content.read(count)
        except (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
            raise InputError(f"it is damaged or cut short ({error}).") from None
        self._unpacked += len(data)
        limits.check_expansion(self._tally.count, self._unpacked)
        if self._in_memory:
            limits.check_in_memory(self._unpacked)
        if self._size and self._size > PIECE_BYTES:
            progress.report("Reading", min(self._tally.count, self._size), self._size)
        return data

    def pieces(self) -> Iterator[bytes]:
        """Yield the start, a large piece that ends with a whole character, and then the rest."""
        yield self.start
        piece = self._read(PIECE_BYTES)
        end = piece[-1:]
        while not end[-1:].isascii() and len(end) < FIRST_BYTES and (more := self._read(2)):
            end += more
        piece += end[1:]
        while piece:
            yield piece
            piece = self._read(self._up_to_line_end(PIECE_BYTES))

    def _up_to_line_end(self, count: int) -> int:
        """Lengthen `count` to end with a line, if the file can be looked into. It saves a copy."""
        file = self._tally.file
        if self.packing or not isinstance(file, io.BufferedReader) or not file.seekable():
            return count
        position = file.tell()
        file.seek(position + count)
        count += len(file.readline(FIRST_BYTES))
        file.seek(position)
        return count

    def whole(self) -> bytes:
        self._in_memory = True
        return b"".join(self.pieces())


class _Tally:
    """Counts the bytes taken from a file, which a pipe cannot tell."""

    def __init__(self, file: IO[bytes]) -> None:
        self.magic = file.read(8)
        self.count = 0
        self.file = file
        self._ahead = io.BytesIO(self.magic)

    def read(self, count: int) -> bytes:
        data = self._ahead.read(count)
        data += self.file.read(count - len(data))
        self.count += len(data)
        return data


def utf8_pieces(stream: ByteStream, encoding: str | None, notes: list[str]) -> Iterator[bytes]:
    """Return the stream's text in UTF-8. Unless it is given, the first 8 MB show the encoding."""
    pieces = stream.pieces()
    first = list(itertools.islice(pieces, 2))
    name = _codec_name(encoding or _detect_encoding(b"".join(first)))
    if encoding is None and not name.startswith("utf"):
        notes.append(
            f"The text is read as {name}. If its letters look wrong, give {option('encoding')}."
        )
    pieces = itertools.chain(first, pieces)
    if name != "utf-8":
        pieces = map(str.encode, codecs.iterdecode(pieces, name))
    return itertools.chain([next(pieces, b"").removeprefix(codecs.BOM_UTF8)], pieces)


def _detect_encoding(data: bytes) -> str:
    import charset_normalizer

    # It scores how much like prose a sample is. A table is not, so give it one character to score.
    best = charset_normalizer.from_bytes(
        data, cp_isolation=_ENCODINGS, steps=1, chunk_size=1, threshold=10.0
    ).best()
    if best is None:
        raise InputError(
            "it is not a table in a known format, or its text is not UTF-8, UTF-16 or cp1252. "
            f"For other text, give {option('encoding')}."
        )
    return best.encoding


def _codec_name(encoding: str) -> str:
    try:
        "".encode(encoding)
    except LookupError:
        raise InputError(
            f"there is no text encoding {encoding!r} for {option('encoding')}."
        ) from None
    return codecs.lookup(encoding).name.removesuffix("-sig")


def line_pieces(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """Cut UTF-8 text into pieces of whole records, every line ending in LF or CR LF."""
    rest = b""
    after_return = False
    for piece in pieces:
        if after_return:
            piece = piece.removeprefix(b"\n")
        after_return = piece.endswith(b"\r")
        if after_return:
            piece += b"\n"
        if b"\r" in piece and _has_lone_return(piece):
            piece = piece.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        end = _last_record_end(piece, rest)
        if end:
            is_whole = not rest and end == len(piece)
            yield piece if is_whole else b"".join([rest, memoryview(piece)[:end]])
            rest = b""
        rest += piece[end:]
        if len(rest) > limits.MAX_LINE_BYTES:
            raise InputError(f"a line is over {limits.MAX_LINE_BYTES // 2**20} MiB, the limit.")
    if rest := rest.rstrip(b"\x1a\0"):  # DOS ends a file with Ctrl-Z, and some programs pad it
        yield rest + b"\n"


def count_bytes(data: bytes | memoryview, character: str) -> int:
    """Like `bytes.count`, several times faster."""
    codes = np.frombuffer(data, np.uint8)
    parts = (codes[at : at + CACHED_BYTES] for at in range(0, len(codes), CACHED_BYTES))
    return sum(int(np.count_nonzero(part == ord(character))) for part in parts)


def _has_lone_return(piece: bytes) -> bool:
    codes = np.frombuffer(piece, np.uint8)
    parts = (codes[at : at + CACHED_BYTES + 1] for at in range(0, len(codes), CACHED_BYTES))
    return any(((part[:-1] == ord("\r")) > (part[1:] == ord("\n"))).any() for part in parts)


def _last_record_end(piece: bytes, before: bytes) -> int:
    """Find the last line end outside quotes. A stray quote (5" nail) leaves none: take the last."""
    last = end = piece.rfind(b"\n") + 1
    if b'"' not in piece and b'"' not in before:
        return last
    quotes = before.count(b'"') + count_bytes(memoryview(piece)[:last], '"')
    while quotes % 2 and end and last - end < FIRST_BYTES:
        start = piece.rfind(b"\n", 0, end - 1) + 1
        quotes -= piece.count(b'"', start, end)
        end = start
    return last if quotes % 2 else end
