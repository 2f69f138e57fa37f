"""From the records of a text file or a sheet to columns, leaving out those that are not data."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gramian.runtime.errors import InputError
from gramian.runtime.options import option
from gramian.tables.cells import CellBatch, Cells
from gramian.tables.labels import name_key
from gramian.tables.sniffing.dialect import Record
from gramian.tables.sniffing.layout import Layout
from gramian.tables.typing.spelling import looks_numeric

# How a line of the wrong length, or with one cell filled, shows that it is a comment.
REMARK = re.compile(r"\s*(#(?![A-Z/0]+[!?]|N/A|\d)|```|//)")
TOTAL = re.compile(r"\W*((grand )?totals?|sum|mean|average)\W*", re.IGNORECASE)


def is_blank(cells: Sequence[Any]) -> bool:
    return not any(cell != "" and str(cell).strip() for cell in cells)


@dataclass
class RecordFilter:
    """Turns the records of one file into batches, and notes what it skips.

    `row_word` is what messages call a record. With `keep_empty`, as when a model is applied, a
    record whose cells are all empty is a row of missing values.
    """

    layout: Layout
    row_word: str
    pad_rows: bool
    keep_empty: bool
    notes: list[str] = field(default_factory=list)
    _noted: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        names = self.layout.names
        self._width = len(names)
        self._needed = max((i + 1 for i, name in enumerate(names) if name), default=self._width)
        self._header = [name_key(name) for name in names if name]
        # A header of numbers cannot be told from data when it comes again.
        self._signpost = next((i for i, n in enumerate(names) if n and not looks_numeric(n)), None)

    def batch(self, rows: Sequence[Record], *, last: bool) -> CellBatch:
        rows = self._without_blanks(rows, last)
        headers = self._repeated_headers(rows)
        kept: list[Record] = []
        for index, (number, cells) in enumerate(rows):
            if self.keep_empty and is_blank(cells):
                kept.append((number, [""] * self._width))
            elif index in headers:
                self._note("repeats the header and is skipped", number)
            elif (index + 1 in headers or index + 2 in headers) and self._is_title(cells):
                self._note("is a title and is skipped", number)
            elif REMARK.match(str(cells[0])) and (
                len(cells) != self._width or self._is_title(cells)
            ):
                self._note("is a comment and is skipped", number)
            elif last and index == len(rows) - 1 and _is_total(cells, kept):
                self._note("sums up the table and is skipped", number)
            else:
                kept.append(
                    (number, cells if len(cells) == self._width else self._fit(number, cells))
                )
        columns = zip(*(cells for _, cells in kept), strict=True) if kept else [()] * self._width
        numbers = np.array([number for number, _ in kept], np.int64)
        return CellBatch([Cells.of(cells) for cells in columns], numbers)

    def _without_blanks(self, rows: Sequence[Record], last: bool) -> list[Record]:
        if not self.keep_empty:
            return [row for row in rows if not is_blank(row[1])]
        # An empty line has no cells, unless the table has just one column.
        rows = [row for row in rows if self._width == 1 or row[1][1:] or not is_blank(row[1])]
        end = len(rows)
        while last and end and is_blank(rows[end - 1][1]):
            end -= 1
        # Spreadsheets save the rows below a table that were once in use, and editors add lines.
        return rows if len(rows) - end == 1 and rows[-1][1] else rows[:end]

    def _repeated_headers(self, rows: Sequence[Record]) -> set[int]:
        if (at := self._signpost) is None:
            return set()
        name = self.layout.names[at].casefold()
        return {
            index
            for index, (_, cells) in enumerate(rows)
            if len(cells) > at
            and name in str(cells[at]).casefold()
            and [key for cell in cells if (key := name_key(str(cell).lstrip("\ufeff")))]
            == self._header
        }

    def _is_title(self, cells: Sequence[Any]) -> bool:
        words = [cell for cell in map(str, cells) if cell.strip()]
        sparse = len(words) == 1 < self._width or len(cells) != self._width
        return (
            sparse and not looks_numeric(words[0]) and not (words[1:] and looks_numeric(words[1]))
        )

    def _fit(self, number: int, cells: list[Any]) -> list[Any]:
        """Return a row of the wrong length at the right one, if no value can be misplaced."""
        count = f"{len(cells)} cell{'s' * (len(cells) > 1)}"
        fault = f"{self.row_word} {number} has {count} where the table has {self._width}"
        if any(map(str.strip, cells[self._width :])):
            raise InputError(
                f"{fault}. A cell that holds the separator needs quotes. If the separator or "
                f"the start of the table was misjudged, give {option('separator')} or "
                f"{option('skip')}."
            )
        if len(cells) < self._needed:
            if not self.pad_rows:
                raise InputError(
                    f"{fault}; it starts with {cells[0][:40]!r}. Correct it, or give "
                    f"{option('pad_rows', True)} if it is the last cells that are missing, or "
                    f"{option('skip')} if the table starts later."
                )
            self._note("is short, and its last cells are taken as missing", number)
        return (cells + [""] * self._width)[: self._width]

    def _note(self, what: str, number: int) -> None:
        self._noted[what] += 1
        if self._noted[what] <= 3:
            more = " Later ones are not listed." if self._noted[what] == 3 else ""
            self.notes.append(f"{self.row_word.capitalize()} {number} {what}.{more}")

    def note_skipped(self, rows: Sequence[Record]) -> None:
        """Note the rows before the data, given the rows that the layout was found in."""
        layout = self.layout
        under_header = rows[layout.titles + 1 : layout.start] if layout.has_header else []
        places = {"above the table": rows[: layout.titles], "under the header": under_header}
        for place, skipped in places.items():
            if skipped:
                first, last = skipped[0][0], skipped[-1][0]
                span = f" {first} stands" if first == last else f"s {first} to {last} stand"
                self.notes.append(f"{self.row_word.capitalize()}{span} {place}, skipped.")


def _is_total(cells: Sequence[Any], above: Sequence[Record]) -> bool:
    """Whether a last row is labelled as a total, with a label that no other row has."""
    at, label = next((i, str(cell)) for i, cell in enumerate(cells) if str(cell).strip())
    return (
        TOTAL.fullmatch(label) is not None
        and len(above) > 1
        and not any(at < len(row) and TOTAL.fullmatch(str(row[at])) for _, row in above)
    )
