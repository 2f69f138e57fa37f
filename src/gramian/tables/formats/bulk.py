"""Splitting large pieces of regular text with Polars, on all cores."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from gramian.tables.cells import CellBatch, Cells
from gramian.tables.formats.frames import polars_cells
from gramian.tables.formats.records import REMARK, TOTAL
from gramian.tables.formats.streams import count_bytes
from gramian.tables.typing.spelling import MISSING

# These two search words that are joined by NUL.
_PADDED_QUOTE = re.compile(r'\0 +"')
_REMARK = re.compile(r"\0" + REMARK.pattern)


def split_regular(
    piece: bytes,
    names: Sequence[str],
    numeric: Sequence[bool],
    separator: str,
    decimal: str | None,
    marker: str,
) -> tuple[CellBatch, int] | None:
    """Split a piece whose every line is a full row of data or empty, and count its lines from 0.

    `numeric` marks the columns expected to hold plain numbers or `marker`. Until the `decimal`
    mark is known they must be whole. Polars names no lines and pads short rows, so whatever is
    irregular gives None, and is left to the slower reader.
    """
    if separator == " ":
        if b'"' in piece:
            return None
        piece = _single_spaced(piece)
    number_type = pl.Float64 if decimal else pl.Int64
    schema = {str(i): number_type if plain else pl.String for i, plain in enumerate(numeric)}
    frame = _read(piece, schema, separator, decimal, marker)
    if frame is None:
        # Padding, a second marker or a stray word: take text, and cast the columns that allow it.
        frame = _read(piece, dict.fromkeys(schema, pl.String), separator, decimal, marker)
        if frame is None:
            return None
        frame = frame.with_columns(
            _cast(frame[column], kind, decimal)
            for column, kind in schema.items()
            if kind != pl.String
        )
    n_lines = frame.height
    lines = np.arange(n_lines)
    if all(frame.null_count().row(0)):
        filled = _filled_lines(piece)
        if len(filled) != n_lines or not filled.any():
            return None
        frame, lines = frame.filter(filled), lines[filled]
    columns = [polars_cells(series) for series in frame.get_columns()]
    nulls = frame.null_count().row(0)

    def outside_words(mark: str) -> int:
        inside = sum(
            int(cells.word_counts() @ [word.count(mark) for word in cells.words])
            for cells in columns
            if cells.words
        )
        return count_bytes(piece, mark) - inside

    if (
        any(_is_irregular(cells, name) for cells, name in zip(columns, names, strict=True))
        or _REMARK.search("\0".join(["", *columns[0].words]))
        or any(isinstance(cell, str) and TOTAL.fullmatch(cell) for cell in frame.row(-1))
        or (all(nulls) and frame.select(pl.all_horizontal(pl.all().is_null()).any()).item())
        or (nulls[-1] and outside_words(separator) != frame.height * (frame.width - 1))
        or (decimal == "," and b"." in piece and outside_words("."))
    ):
        return None
    return CellBatch(columns, lines), n_lines


def _read(
    piece: bytes, schema: Mapping[str, Any], separator: str, decimal: str | None, marker: str
) -> pl.DataFrame | None:
    try:
        return pl.read_csv(
            piece,
            has_header=False,
            schema=schema,
            separator=separator,
            decimal_comma=decimal == ",",
            null_values={column: marker for column, kind in schema.items() if kind != pl.String},
        )
    except pl.exceptions.PolarsError:
        return None


def _cast(texts: pl.Series, kind: Any, decimal: str | None) -> pl.Series:
    """Return the numbers in `texts` or, if some cell is neither that nor missing, `texts`."""
    bare = texts.str.strip_chars(" \t")
    plain = bare.str.replace_many([".", ","], ["x", "."]) if decimal == "," else bare
    numbers = plain.cast(kind, strict=False)
    return numbers if bare.filter(numbers.is_null()).is_in(list(MISSING)).all() else texts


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


def _is_irregular(cells: Cells, name: str) -> bool:
    """Whether a cell spans lines, has padding outside its quotes, or repeats the header."""
    words = "\0" + "\0".join(cells.words)
    return "\n" in words or _PADDED_QUOTE.search(words) is not None or name in cells.words
