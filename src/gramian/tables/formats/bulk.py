"""Splitting large pieces of regular text with Polars, on all cores."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from gramian.tables.cells import CellBatch, Cells
from gramian.tables.formats.frames import polars_cells
from gramian.tables.formats.records import TOTAL
from gramian.tables.formats.streams import CACHED_BYTES, count_bytes
from gramian.tables.typing.spelling import MISSING
from gramian.tables.words import as_series

# So much of a piece shows whether its cells are padded.
_GLANCE_BYTES = 2**12


@dataclass(frozen=True)
class BulkSplitter:
    """Splits the pieces of one file whose every line is a full row of data, or empty.

    Polars names no lines and pads short rows, so whatever is irregular is left to the slower
    reader. `numeric` marks the columns expected to hold plain numbers or `marker`. Until the
    `decimal` mark is known they must be whole.
    """

    names: Sequence[str]
    numeric: Sequence[bool]
    separator: str
    quote: str
    decimal: str | None
    marker: str

    def split(self, piece: bytes) -> tuple[CellBatch, int] | None:
        """Return the rows, their lines counted from 0, and how many lines; None if irregular."""
        has_quotes = self.quote.encode() in piece
        if has_quotes and (self.separator == " " or (self.quote == "'" and b"\\" in piece)):
            return None
        if self.separator == " ":
            piece = _single_spaced(piece)
        elif not has_quotes and f" {self.separator}".encode() in piece[:_GLANCE_BYTES]:
            piece = _padding_in_front(piece, self.separator)
        frame = self._frame(piece)
        if frame is None:
            return None
        n_lines = frame.height
        lines = np.arange(n_lines)
        if all(frame.null_count().row(0)):
            filled = _filled_lines(piece)
            if len(filled) != n_lines or not filled.any():
                return None
            frame = frame.filter(filled)
            lines = lines[filled]
        columns = [polars_cells(series) for series in frame.get_columns()]
        if self._has_odd_words(columns, has_quotes) or self._has_odd_rows(frame, columns, piece):
            return None
        return CellBatch(columns, lines), n_lines

    def _frame(self, piece: bytes) -> pl.DataFrame | None:
        number = pl.Float64 if self.decimal else pl.Int64
        schema = {str(i): number if plain else pl.String for i, plain in enumerate(self.numeric)}
        frame = self._read(piece, schema)
        if frame is not None:
            return frame
        # Padding, a second marker or a stray word: take text, and cast the columns that allow it.
        frame = self._read(piece, dict.fromkeys(schema, pl.String))
        if frame is None:
            return None
        return frame.with_columns(
            self._cast(frame[column], kind) for column, kind in schema.items() if kind != pl.String
        )

    def _read(self, piece: bytes, schema: Mapping[str, Any]) -> pl.DataFrame | None:
        try:
            return pl.read_csv(
                piece,
                has_header=False,
                schema=schema,
                separator=self.separator,
                quote_char=self.quote if self.quote.encode() in piece else None,
                decimal_comma=self.decimal == ",",
                null_values={
                    name: self.marker for name, kind in schema.items() if kind != pl.String
                },
            )
        except pl.exceptions.PolarsError:
            return None

    def _cast(self, texts: pl.Series, kind: Any) -> pl.Series:
        """Return the numbers in `texts` or, if some cell is neither that nor missing, `texts`."""
        bare = texts.str.strip_chars(" \t")
        plain = bare.str.replace_many([".", ","], ["x", "."]) if self.decimal == "," else bare
        numbers = plain.cast(kind, strict=False)
        return numbers if bare.filter(numbers.is_null()).is_in(list(MISSING)).all() else texts

    def _has_odd_words(self, columns: Sequence[Cells], has_quotes: bool) -> bool:
        """Whether a cell repeats the header, spans lines or has padding outside its quotes."""
        for cells, name in zip(columns, self.names, strict=True):
            if cells.words:
                words = as_series(cells.words)
                if (name and (words == name).any()) or (
                    has_quotes and words.str.contains(f"\n|^ +{self.quote}").any()
                ):
                    return True
        return False

    def _has_odd_rows(self, frame: pl.DataFrame, columns: Sequence[Cells], piece: bytes) -> bool:
        """Whether a row is a comment, a total, empty or short, or has a stray decimal point."""

        def outside_words(mark: str) -> int:
            inside = 0
            for cells in (cells for cells in columns if cells.words):
                marks = as_series(cells.words).str.count_matches(mark, literal=True)
                inside += int(cells.word_counts() @ marks.to_numpy())
            return count_bytes(piece, mark) - inside

        nulls = frame.null_count().row(0)
        first_words = as_series(columns[0].words)
        # Padding and the signs of a comment all sort before the digits.
        may_comment = len(first_words) and str(first_words.min()) < "0"
        return bool(
            (may_comment and first_words.str.contains(r"^\s*(#(\D|$)|//)").any())
            or any(isinstance(cell, str) and TOTAL.fullmatch(cell) for cell in frame.row(-1))
            or (all(nulls) and frame.select(pl.all_horizontal(pl.all().is_null()).any()).item())
            or (nulls[-1] and outside_words(self.separator) != frame.height * (frame.width - 1))
            or (self.decimal == "," and b"." in piece and outside_words("."))
        )


def _padding_in_front(piece: bytes, separator: str) -> bytes:
    """Move a space before a separator behind it: Polars skips spaces only before a number."""
    content = io.BytesIO(piece)  # which gives the result back without another copy
    with content.getbuffer() as view:
        _swap(np.frombuffer(view, np.uint8), ord(" "), ord(separator))
    return content.getvalue()


def _swap(codes: np.ndarray, first: int, second: int) -> None:
    for start in range(0, len(codes), CACHED_BYTES):
        part = codes[start : start + CACHED_BYTES + 1]
        flips = ((part[:-1] == first) & (part[1:] == second)).view(np.uint8)
        flips *= first ^ second
        part[:-1] ^= flips
        part[1:] ^= flips


def _filled_lines(piece: bytes) -> np.ndarray:
    """Mark the lines that hold more than their line end."""
    codes = np.frombuffer(piece, np.uint8)
    ends = np.flatnonzero(codes == ord("\n"))
    return np.diff(ends, prepend=-1) > 1 + (codes[ends - 1] == ord("\r"))


def _single_spaced(piece: bytes) -> bytes:
    """Leave one space between cells, and none at either end of a line."""
    codes = np.frombuffer(b"\n" + piece.replace(b"\t", b" "), np.uint8)
    codes = codes[:-1][(codes[:-1] != ord(" ")) | (codes[1:] > ord(" "))]
    return codes[1:][(codes[1:] != ord(" ")) | (codes[:-1] != ord("\n"))].tobytes() + b"\n"
