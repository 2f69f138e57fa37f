"""Workbooks of Excel and LibreOffice."""

import datetime
import io
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import python_calamine as calamine

from gramian.runtime.errors import InputError
from gramian.runtime.options import option
from gramian.tables import limits
from gramian.tables.cells import Declared, RawTable
from gramian.tables.formats.frames import plain_cell
from gramian.tables.formats.records import RecordFilter, is_blank
from gramian.tables.labels import find_name, listed, number_text
from gramian.tables.notation import PERCENT
from gramian.tables.options import ReadOptions
from gramian.tables.sniffing.dialect import Record
from gramian.tables.sniffing.layout import find_layout
from gramian.tables.sniffing.shape import SAMPLE_ROWS
from gramian.tables.typing.spelling import is_missing_number

# Formats 9 and 10 are the built-in 0% and 0.00%.
_PERCENT_STYLE = re.compile(rb'numFmtId="(9|10)"|formatCode="[^"]*%')
# A % in quotes or after a backslash is only printed; any other multiplies by 100.
_LITERAL = re.compile(r'"[^"]*"|[\\_].')


def open_workbook(content: bytes, options: ReadOptions, known: Collection[str]) -> RawTable:
    """Open one sheet. A cell means what it shows: 0.42 shown as 42% is 42%."""
    has_merges = b"opendocument" not in content[:100]  # which calamine does not give for ods
    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheet = _choose_sheet(book, options.sheet, merges=has_merges)
        limits.check_in_memory(n_cells=(sheet.total_height + 1) * (sheet.total_width + 1))
        cells = sheet.to_python(skip_empty_area=False)
    except calamine.CalamineError:
        raise InputError(
            "it is not a readable workbook. It may be damaged or protected by a password."
        ) from None
    records = [(number, list(map(_cell, row))) for number, row in enumerate(cells, 1)]
    filled = [record for record in records[options.skip or 0 :] if not is_blank(record[1])]
    if not filled:
        raise InputError(f"sheet {sheet.name!r} is empty.")
    sample = [
        [cell if isinstance(cell, str) else number_text(cell) for cell in row]
        for _, row in filled[:SAMPLE_ROWS]
    ]
    layout = find_layout(sample, options.header, known)
    first = filled[layout.start - 1][0] if layout.start else filled[0][0] - 1
    if has_merges:
        _fill_merged(records, sheet.merged_cell_ranges, first)
    rows = RecordFilter(layout, "row", options.pad_rows, keep_empty=bool(known))
    rows.note_skipped(filled)
    if options.sheet is None and (others := [n for n in book.sheet_names if n != sheet.name]):
        rows.notes.append(f"Other sheets, which {option('sheet')} selects: {listed(others)}.")
    percent = _percent_columns(content, sheet.name, first)
    return RawTable(
        f"workbook, sheet {sheet.name!r}",
        layout.names,
        layout.has_header,
        lambda *_: iter([rows.batch(records[first : filled[-1][0]], last=True)]),
        declared=dict.fromkeys(percent, Declared(unit=PERCENT)),
        notes=rows.notes,
    )


def _choose_sheet(book: Any, wanted: str | None, *, merges: bool) -> Any:
    """Return the sheet asked for, or else the first visible one that holds a table."""
    if wanted is not None:
        at = find_name(book.sheet_names, wanted, option("sheet"), "sheet")
        return book.get_sheet_by_index(at, load_merged_cells=merges)
    for about in book.sheets_metadata:
        visible = about.visible == calamine.SheetVisibleEnum.Visible
        if visible and about.typ == calamine.SheetTypeEnum.WorkSheet:
            sheet = book.get_sheet_by_name(about.name, load_merged_cells=merges)
            if sheet.width > 1 and sheet.height > 1:
                return sheet
    return book.get_sheet_by_index(0, load_merged_cells=merges)


def _cell(value: Any) -> str | float:
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(abs(value.total_seconds()), 60)
        sign = "-" * (value.days < 0)
        return f"{sign}{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(
            ".000"
        )
    return plain_cell(value)


def _fill_merged(records: Sequence[Record], ranges: Any, first: int) -> None:
    """Give a cell that is merged down over data rows, from index `first` on, to each of them."""
    for (top, column), (bottom, _) in ranges:
        if first <= top < len(records) and column < len(records[top][1]):
            value = records[top][1][column]
            for _, row in records[top + 1 : bottom + 1]:
                if not is_blank(row):
                    row[column] = value


def _percent_columns(content: bytes, sheet: str, first: int) -> list[int]:
    """Find the columns whose first numbers are mostly shown as percentages.

    Calamine gives no formats. The much slower openpyxl does, so it is asked only for the first
    rows of a workbook that has such a style.
    """
    if not content.startswith(b"PK"):
        return []
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        styles = "xl/styles.xml"
        if styles not in archive.namelist() or not _PERCENT_STYLE.search(archive.read(styles)):
            return []
    import openpyxl

    votes: Counter[int] = Counter()
    with warnings.catch_warnings(action="ignore"):  # about parts that it would not save
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        book[sheet].reset_dimensions()
        for row in book[sheet].iter_rows(first + 1, first + SAMPLE_ROWS):
            for at, cell in enumerate(row):
                shown_so = PERCENT in _LITERAL.sub("", cell.number_format or "")
                if isinstance(cell.value, int | float):
                    votes[at] += 2 if shown_so else -2
                elif shown_so and is_missing_number(str(cell.value or "")):
                    votes[at] += 1
    return [at for at, count in votes.items() if count > 0]
