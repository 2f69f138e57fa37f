"""Excel workbooks."""

import io
import math
import zipfile
from collections.abc import Collection
from typing import Any

import fastexcel

from gramian.runtime.errors import InputError
from gramian.tables import limits
from gramian.tables.cells import RawTable
from gramian.tables.formats.records import Record, RecordFilter
from gramian.tables.labels import find_name, listed, number_text
from gramian.tables.options import ReadOptions
from gramian.tables.sniffing.layout import SAMPLE_ROWS, find_layout
from gramian.tables.typing.spelling import plain_number


def open_workbook(content: bytes, options: ReadOptions, known: Collection[str]) -> RawTable:
    try:
        if content.startswith(b"PK"):
            unpacked = sum(
                part.file_size for part in zipfile.ZipFile(io.BytesIO(content)).infolist()
            )
            limits.check_expansion(len(content), unpacked)
            limits.check_in_memory(unpacked)
        book = fastexcel.read_excel(content)
        sheet = _choose_sheet(book, options.sheet)
        rows = _rows(book, sheet)[options.skip or 0 :]
    except (fastexcel.FastExcelError, zipfile.BadZipFile):
        raise InputError(
            "it is not a readable workbook. It may be damaged, protected by a password, "
            "or a zip archive to unpack first."
        ) from None
    rows = [row for row in rows if any(str(cell).strip() for cell in row[1])]
    if not rows:
        raise InputError(f"sheet {sheet.name!r} is empty.")
    sample = [
        [cell if isinstance(cell, str) else number_text(cell) for cell in cells]
        for _, cells in rows[:SAMPLE_ROWS]
    ]
    layout = find_layout(sample, options.header, known)
    sorter = RecordFilter(layout, "row", options.pad_rows)
    sorter.note_titles(rows)
    if options.sheet is None and (others := [n for n in book.sheet_names if n != sheet.name]):
        sorter.notes.append(f"Other sheets, which --sheet selects: {listed(others)}.")
    return RawTable(
        f"workbook, sheet {sheet.name!r}",
        layout.names,
        layout.has_header,
        lambda _: iter([sorter.block(rows[layout.start :], last=True)]),
        options.decimal,
        notes=sorter.notes,
    )


def _load(book: Any, sheet: int | str, dtype: str) -> Any:
    return book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype)


def _choose_sheet(book: Any, wanted: str | None) -> Any:
    """Return the sheet asked for, or else the first visible one that holds a table."""
    if wanted is not None:
        return _load(book, find_name(book.sheet_names, wanted, "--sheet", "sheet"), "string")
    for name in book.sheet_names:
        sheet = _load(book, name, "string")
        if sheet.visible == "visible" and sheet.width > 1 and sheet.height > 1:
            return sheet
    return _load(book, 0, "string")


def _rows(book: Any, sheet: Any) -> list[Record]:
    """Read a sheet as text and again as numbers, because its text keeps only nine decimals."""
    texts = sheet.to_polars().fill_null("").iter_rows()
    numbers = _load(book, sheet.name, "float").to_polars().iter_rows()
    return [
        (number, [_cell(text, value) for text, value in zip(*both, strict=True)])
        for number, both in enumerate(zip(texts, numbers, strict=True), 1)
    ]


def _cell(text: str, value: float | None) -> str | float:
    is_number = value is not None and not math.isnan(plain_number(text, "."))
    spelled_as_code = len(text) > 1 and text.isdecimal() and (text[0] == "0" or len(text) > 15)
    return value if value is not None and is_number and not spelled_as_code else text
