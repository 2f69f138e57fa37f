"""Text tables: delimited, aligned with spaces, or under a first line `m n`."""

import itertools
import math
import re
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from gramian.runtime.errors import InputError
from gramian.runtime.options import option
from gramian.tables.cells import CellBatch, RawTable
from gramian.tables.formats.records import RecordFilter
from gramian.tables.labels import is_long_integer
from gramian.tables.options import ReadOptions
from gramian.tables.sniffing.dialect import (
    NO_SEPARATOR,
    SEPARATORS,
    find_quote,
    find_separator,
    named_separator,
    sample_rows,
    split_rows,
)
from gramian.tables.sniffing.layout import Layout, find_layout
from gramian.tables.sniffing.shape import SAMPLE_CELLS, SAMPLE_ROWS, usual_width
from gramian.tables.typing.spelling import MISSING, is_zero_padded, plain_number

# Below this size, importing Polars takes longer than it saves.
BULK_BYTES = 2**21

_SEPARATOR_HINT = re.compile(rb'"?sep=(.)"?\1*\r?\n', re.IGNORECASE)


def open_text(pieces: Iterator[bytes], options: ReadOptions, known: Collection[str]) -> RawTable:
    """Open a text table, given pieces of whole lines and the column names a model expects."""
    head, pieces = _split_head(pieces, options.skip or 0)
    first_line = (options.skip or 0) + 1
    separator = None if options.separator is None else named_separator(options.separator)
    if hint := _SEPARATOR_HINT.match(head):
        head = head[hint.end() :]
        first_line += 1
        separator = separator or hint[1].decode()
    text = _text(head)
    quote = find_quote(text)
    separator = separator or find_separator(text, quote, known)
    sample = sample_rows(text, separator, quote, first_line)
    if not sample:
        raise InputError(
            f"nothing is left after {option('skip')}." if options.skip else "it is empty."
        )
    rows = [cells for _, cells in sample]
    promised = _promised_rows(rows, known) if separator == " " and options.header is None else None
    if promised is None:
        quoted = text.split("\n")[sample[-1][0] - first_line].startswith('"')
        layout = find_layout(rows, options.header, known, aligned=separator == " ", quoted=quoted)
    else:
        layout = Layout([""] * usual_width(rows[1:]), False, 1, 0)
    width = len(layout.names)
    body = [row[:width] for row in rows[layout.start :] if len(row) >= width]
    columns = list(zip(*body[: max(8, SAMPLE_CELLS // width)], strict=True)) or [()] * width
    records = RecordFilter(layout, "line", options.pad_rows, keep_empty=bool(known))
    records.note_skipped(sample)
    above = sample[layout.start - 1][0] if layout.start else 0
    if len(head) >= BULK_BYTES and layout.start < len(sample):
        # Wide rows: those that showed the layout are left to the fast splitter too.
        data = head.split(b"\n", sample[layout.start][0] - first_line)[-1]
        head = head[: -len(data)]
        pieces = itertools.chain([data], pieces)

    def batches(keep_spelling: Sequence[bool], decimal: str | None) -> Iterator[CellBatch]:
        numeric = [
            not keep and all(_is_plain(cell, decimal or ".") for cell in cells)
            for cells, keep in zip(columns, keep_spelling, strict=True)
        ]
        markers = (cell for cells in columns for cell in cells if cell and cell in MISSING)
        marker = next(markers, "NA")

        def in_bulk(piece: bytes) -> tuple[CellBatch, int] | None:
            if len(piece) < BULK_BYTES or piece is head or width == 1:
                return None
            from gramian.tables.formats.bulk import BulkSplitter

            return BulkSplitter(layout.names, numeric, separator, quote, decimal, marker).split(
                piece
            )

        line = first_line
        n_rows = 0
        for piece, regular, last in _split_ahead(itertools.chain([head], pieces), in_bulk):
            if regular is None:
                split = split_rows(_text(piece), separator, quote, line)
                batch = records.batch([row for row in split if row[0] > above], last=last)
                line += piece.count(b"\n")
            else:
                batch, n_lines = regular
                batch = replace(batch, row_numbers=batch.row_numbers + line)
                line += n_lines
            n_rows += len(batch.row_numbers)
            yield batch
        if promised not in (None, n_rows):
            raise InputError(
                f"its first line promises {promised:,} rows, but {n_rows:,} follow. "
                f"If that line is data, give {option('header', False)}."
            )

    return RawTable(
        _describe(separator, promised is not None),
        layout.names,
        layout.has_header,
        batches,
        first_cells=columns,
        separator=separator,
        row_word="line",
        notes=records.notes,
    )


def _split_ahead(
    pieces: Iterator[bytes], split: Callable[[bytes], Any]
) -> Iterator[tuple[bytes, Any, bool]]:
    """Yield each piece, `split(piece)` and whether it is the last, while the next two are split."""
    pending: deque[tuple[bytes, Future[Any]]] = deque()
    with ThreadPoolExecutor(2) as threads:
        while True:
            for piece in itertools.islice(pieces, 3 - len(pending)):
                pending.append((piece, threads.submit(split, piece)))
            if not pending:
                return
            piece, outcome = pending.popleft()
            yield piece, outcome.result(), not pending


def _text(piece: bytes) -> str:
    return piece.decode().replace("\r\n", "\n")


def _split_head(pieces: Iterator[bytes], skip: int) -> tuple[bytes, Iterator[bytes]]:
    """Drop `skip` lines, then take enough to show the layout. Return those and the rest."""
    if skip < 0:
        raise InputError(f"{option('skip')} cannot be negative.")
    head = b""
    for piece in pieces:
        if skip:
            *dropped, piece = piece.split(b"\n", skip)
            skip -= len(dropped)
        if len(piece) >= BULK_BYTES and b'"' not in piece:
            # Wide rows: take a few more, and leave the bulk of the piece to the fast splitter.
            *lines, rest = piece.split(b"\n", 20)
            return head + b"\n".join([*lines, b""]), itertools.chain([rest] * bool(rest), pieces)
        head += piece
        if head.count(b"\n") >= 20 and head.strip():
            break
    return head, pieces


def _is_plain(cell: str, decimal: str) -> bool:
    """Whether a float holds all that the cell says."""
    if math.isnan(plain_number(cell, decimal)):
        return cell.strip() in MISSING
    return not (is_zero_padded(cell) or (len(cell) > 15 and is_long_integer(cell)))


def _promised_rows(rows: Sequence[Sequence[str]], known: Collection[str]) -> int | None:
    """Return m if the first row is `m n`: the counts of rows, and of features before the target."""
    if len(rows) < 2 or len(rows[0]) != 2 or not all(map(str.isdecimal, rows[0])):
        return None
    m, n = map(int, rows[0])
    width, following = usual_width(rows[1:]), len(rows) - 1
    if width == 2:
        # It could as well be the first row of two columns.
        fractional = [
            any(not row[i].lstrip("-").isdecimal() for row in rows[1:] if row[1:]) for i in (0, 1)
        ]
        fits = m == following or m > following >= SAMPLE_ROWS - 1
        if not ((n == 1 and (m == following or any(fractional))) or (fits and all(fractional))):
            return None
    if width != n + 1 and not (known and width == n):
        raise InputError(
            f"its first line promises {n:,} features and a target, but the rows hold {width:,} "
            f"values. If that line is data, give {option('header', False)}; to ignore it, "
            f"{option('skip', 1)}."
        )
    return m


def _describe(separator: str, counted: bool) -> str:
    if counted:
        return "text under a first line 'm n'"
    special = {"\t": "TSV", " ": "text aligned with spaces", NO_SEPARATOR: "text, one column"}
    return special.get(separator) or f"CSV, {SEPARATORS.get(separator, repr(separator))}"
