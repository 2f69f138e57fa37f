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
from gramian.tables.cells import CellBatch, RawTable
from gramian.tables.formats.records import RecordFilter
from gramian.tables.labels import is_long_integer
from gramian.tables.options import ReadOptions
from gramian.tables.sniffing.dialect import (
    NO_SEPARATOR,
    SEPARATORS,
    find_separator,
    named_separator,
    sample_rows,
    split_rows,
)
from gramian.tables.sniffing.layout import (
    SAMPLE_CELLS,
    SAMPLE_ROWS,
    Layout,
    find_layout,
    usual_width,
)
from gramian.tables.typing.spelling import MISSING, find_decimal_mark, plain_number

# Below this size, importing Polars takes longer than it saves.
BULK_BYTES = 2**21

_SEPARATOR_HINT = re.compile(rb'"?sep=(.)"?\1*\r?\n', re.IGNORECASE)


def open_text(pieces: Iterator[bytes], options: ReadOptions, known: Collection[str]) -> RawTable:
    """Open a text table, given pieces of whole lines and the column names a model expects."""
    head, pieces = _split_head(pieces, options.skip or 0)
    first_line = (options.skip or 0) + 1
    separator = None if options.separator is None else named_separator(options.separator)
    if hint := _SEPARATOR_HINT.match(head):
        head, first_line = head[hint.end() :], first_line + 1
        separator = separator or hint[1].decode()
    text = _text(head)
    separator = separator or find_separator(text, known)
    sample = sample_rows(text, separator, first_line)
    if not sample:
        raise InputError("it is empty." if not options.skip else "nothing is left after --skip.")
    rows = [cells for _, cells in sample]
    declared = _declared_rows(rows, known) if separator == " " and options.header is None else None
    if declared is None:
        layout = find_layout(rows, options.header, known, aligned=separator == " ")
    else:
        layout = Layout([""] * usual_width(rows[1:]), False, 1, 0)
    width = len(layout.names)
    body = [row for row in rows[layout.start :] if len(row) == width]
    columns = list(zip(*body[: max(8, SAMPLE_CELLS // width)], strict=True)) or [()] * width
    decimal = options.decimal or find_decimal_mark(columns, separator, final=False)
    sorter = RecordFilter(layout, "line", options.pad_rows)
    sorter.note_titles(sample)
    above = sample[layout.start - 1][0] if layout.start else 0

    def blocks(keep_spelling: Sequence[bool]) -> Iterator[CellBatch]:
        numeric = [
            not keep and all(_is_plain(cell, decimal or ".") for cell in cells)
            for cells, keep in zip(columns, keep_spelling, strict=True)
        ]
        markers = (cell for cells in columns for cell in cells if cell and cell in MISSING)
        marker = next(markers, "NA")

        def in_bulk(piece: bytes) -> tuple[CellBatch, int] | None:
            if len(piece) < BULK_BYTES or piece is head or width == 1:
                return None
            from gramian.tables.formats.bulk import split_regular

            return split_regular(piece, layout.names, numeric, separator, decimal, marker)

        line, n_rows = first_line, 0
        for piece, regular, last in _split_ahead(itertools.chain([head], pieces), in_bulk):
            if regular is None:
                split = split_rows(_text(piece), separator, line)
                block = sorter.block([row for row in split if row[0] > above], last=last)
                line += piece.count(b"\n")
            else:
                block = replace(regular[0], row_numbers=regular[0].row_numbers + line)
                line += regular[1]
            n_rows += len(block.row_numbers)
            yield block
        if declared not in (None, n_rows):
            raise InputError(
                f"its first line promises {declared:,} rows, but {n_rows:,} follow. "
                "If that line is data, give --no-header."
            )

    described = _describe(separator, declared is not None)
    return RawTable(
        described, layout.names, layout.has_header, blocks, decimal, separator, "line", sorter.notes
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
        raise InputError("--skip cannot be negative.")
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
    return cell in MISSING or not (math.isnan(plain_number(cell, decimal)) or is_long_integer(cell))


def _declared_rows(rows: Sequence[Sequence[str]], known: Collection[str]) -> int | None:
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
            "values. If that line is data, give --no-header; to ignore it, --skip 1."
        )
    return m


def _describe(separator: str, counted: bool) -> str:
    if counted:
        return "text under a first line 'm n'"
    special = {"\t": "TSV", " ": "text aligned with spaces", NO_SEPARATOR: "text, one column"}
    return special.get(separator) or f"CSV, {SEPARATORS.get(separator, repr(separator))}"
