"""From a file's bytes to pieces of UTF-8 text that end with a whole line."""

import bz2
import codecs
import gzip
import io
import lzma
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np

from gramian.runtime import progress
from gramian.runtime.errors import InputError
from gramian.tables import limits

# The first piece decides the layout; the others are sized for Polars to split on all cores.
FIRST_BYTES = 2**15
PIECE_BYTES = 2**23
_CACHED_BYTES = 2**18  # NumPy scans this much without leaving the cache

_PACKERS: dict[bytes, tuple[str, Any]] = {
    b"\x1f\x8b": ("gzip", gzip.open),
    b"BZh9": ("bzip2", bz2.open),
    b"\xfd7zXZ": ("xz", lzma.open),
}


class ByteStream:
    """The unpacked content of a file, read once and held to the limits on size."""

    def __init__(self, file: BinaryIO, size: int | None, *, in_memory: bool) -> None:
        self._size, self._in_memory, self._unpacked = size, in_memory, 0
        self._tally = _Tally(file)
        self._content: Any = self._tally
        self.packing = None
        for magic, (name, unpack) in _PACKERS.items():
            if self._tally.magic.startswith(magic):
                self.packing, self._content = name, unpack(self._tally)
        if in_memory and size:
            limits.check_in_memory(size)
        self.start = self._read(FIRST_BYTES)

    def _read(self, count: int) -> bytes:
        try:
            data = self._content.read(count)
        except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
            raise InputError(f"it is damaged or cut short ({error}).") from None
        self._unpacked += len(data)
        limits.check_expansion(self._tally.count, self._unpacked)
        if self._in_memory:
            limits.check_in_memory(self._unpacked)
        if self._size and self._size > PIECE_BYTES:
            progress.report("Reading", min(self._tally.count, self._size), self._size)
        return data

    def pieces(self) -> Iterator[bytes]:
        """Yield the content in pieces that cut no UTF-8 character and no CR LF in two."""
        piece = self.start
        while piece:
            for _ in range(FIRST_BYTES):
                whole = piece[-1] < 0x80 and not piece.endswith((b"\r", b"\r\0"))  # also UTF-16's
                if whole or not (more := self._read(2)):
                    break
                piece += more
            yield piece
            piece = self._read(PIECE_BYTES)

    def whole(self) -> bytes:
        self._in_memory = True
        return b"".join([self.start, *iter(lambda: self._read(PIECE_BYTES), b"")])


class _Tally:
    """Counts the bytes taken from a file, which a pipe cannot tell."""

    def __init__(self, file: BinaryIO) -> None:
        self.magic = file.read(8)
        self._file, self._ahead, self.count = file, io.BytesIO(self.magic), 0

    def read(self, count: int) -> bytes:
        data = self._ahead.read(count)
        data += self._file.read(count - len(data))
        self.count += len(data)
        return data


def _utf8(pieces: Iterator[bytes], encoding: str | None) -> Iterator[bytes]:
    """Re-encode as UTF-8. The first piece that is not plain ASCII decides the encoding."""
    decoder = None
    try:
        for piece in pieces:
            if encoding is None and piece.isascii():
                yield piece
                continue
            encoding = encoding or _encoding_of(piece)
            decoder = decoder or codecs.getincrementaldecoder(encoding)()
            yield decoder.decode(piece).removeprefix("\ufeff").encode()
        if decoder:
            decoder.decode(b"", final=True)
    except UnicodeError:
        raise InputError(f"not all of it is {encoding} text. Give --encoding.") from None


def _encoding_of(data: bytes) -> str:
    import charset_normalizer

    # It scores how much like prose a sample is. A table is not, so give it one character to score.
    best = charset_normalizer.from_bytes(
        data, cp_isolation=["utf_8", "utf_16", "cp1252"], steps=1, chunk_size=1, threshold=10.0
    ).best()
    if best is None:
        raise InputError(
            "it is not a table in a known format, or its text is not UTF-8, UTF-16 or cp1252. "
            "For other text, give --encoding."
        )
    return best.encoding


def line_pieces(stream: ByteStream, encoding: str | None) -> Iterator[bytes]:
    """Yield UTF-8 text in pieces of whole records, every line ending in LF or CR LF."""
    if encoding is not None:
        try:
            "".encode(encoding)
        except LookupError:
            raise InputError(f"--encoding: there is no text encoding {encoding!r}.") from None
    rest = b""
    for piece in _utf8(stream.pieces(), encoding):
        if b"\r" in piece and _has_lone_return(piece):
            piece = piece.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        end = _last_record_end(piece, rest)
        if end:
            yield b"".join([rest, memoryview(piece)[:end]])
            rest = b""
        rest += piece[end:]
        if len(rest) > limits.MAX_LINE_BYTES:
            raise InputError(f"a line is over {limits.MAX_LINE_BYTES // 2**20} MiB, the limit.")
    if rest:
        yield rest + b"\n"


def count_bytes(data: bytes | memoryview, character: str) -> int:
    """Like `bytes.count`, several times faster."""
    codes = np.frombuffer(data, np.uint8)
    parts = (codes[at : at + _CACHED_BYTES] for at in range(0, len(codes), _CACHED_BYTES))
    return sum(int(np.count_nonzero(part == ord(character))) for part in parts)


def _has_lone_return(piece: bytes) -> bool:
    codes = np.frombuffer(piece, np.uint8)
    parts = (codes[at : at + _CACHED_BYTES + 1] for at in range(0, len(codes), _CACHED_BYTES))
    return piece.endswith(b"\r") or any(
        ((part[:-1] == ord("\r")) > (part[1:] == ord("\n"))).any() for part in parts
    )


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
