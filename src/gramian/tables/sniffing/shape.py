"""What the rows of a table look like, which tells them from titles, names and units."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gramian.tables import limits
from gramian.tables.labels import tidy
from gramian.tables.typing.spelling import (
    is_missing_number,
    is_quantity,
    looks_numeric,
    mostly_quantities,
    split_unit,
)

Row = Sequence[str]

SAMPLE_ROWS = 200
# Wide tables show their layout in fewer rows.
SAMPLE_CELLS = 4_000
# Without the space it may be a value, such as the order number #1001.
COMMENT = re.compile(r"\s*(#+(\s|$)|```|//)")
# A unit in brackets, one with a sign that names lack, or a common one; or a column's type.
_UNIT = re.compile(
    r"[(\[].*[)\]]|\S{0,4}[/%°µ²³^]\S{0,5}|[-$€£]|[kcmnu]?[gmlLsVAWN]|[khM]?(Pa|Hz|J)|[CFKh]"
    r"|min|sec|hours?|days?|years?|deg\w*|pp[mb]|m?bar|mmHg|bpm|rpm|kWh|dB|psi|lbs?|ft|USD|EUR"
    r"|string|text|float|double|int(eger)?|numeric|continuous|discrete"
)
# A cell with more characters than this is a question, not a label.
_LONGEST_LABEL = 15


def filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def usual_width(rows: Sequence[Row]) -> int:
    """The commonest number of cells; a single cell counts only if nothing is wider."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(widths, key=lambda width: (widths[width], width), default=1)


@dataclass(frozen=True)
class BodyShape:
    """What the last rows of a sample, the `body`, show of the table.

    `numeric` lists the columns of quantities, and `used` counts those that are not empty.
    """

    width: int
    body: Sequence[Row]
    numeric: Sequence[int]
    used: int
    aligned: bool
    has_row_names: bool
    is_one_row: bool

    @classmethod
    def of(cls, rows: Sequence[Row], aligned: bool, quoted: bool) -> "BodyShape":
        plain = [row for row in rows if not COMMENT.match(row[0])] or rows
        # Among a few rows, the last is likelier to be data than a title is.
        width = usual_width([*plain, plain[-1]] if len(plain) > 2 else plain)
        limits.check_columns(width)
        body = [row for row in plain[1:] if len(row) == width][-max(8, SAMPLE_CELLS // width) :]
        columns = list(zip(*body, strict=True))
        numeric = [
            index
            for index, cells in enumerate(columns)
            if mostly_quantities(cells[len(cells) // 2 :]) or mostly_quantities(cells)
        ]
        used = sum(map(bool, map(filled, columns))) or width
        # A separator at the end of each row also makes the rows one cell longer than the header.
        named = bool(columns and filled(columns[-1])) and _are_row_names(columns[0], quoted)
        return cls(width, body, numeric, used, aligned, named, len(plain) == 1)

    def is_title(self, row: Row) -> bool:
        after_index = len(row) == 2 and not row[0].strip()
        return 2 * filled(row) <= self.used and not after_index and not self.is_one_row

    def is_data(self, row: Row) -> bool:
        if COMMENT.match(row[0]):
            return False
        if not self.numeric:
            return not self.is_title(row)
        if 2 * filled(row) <= self.used:
            return len(row) == self.width > 1 and all(map(is_value, row))
        if self.aligned and len(row) != self.width:
            return all(map(is_value, row))
        cells = [row[index] for index in self.numeric if index < len(row)]
        return any(map(is_quantity, cells)) or all(map(is_missing_number, cells))

    def fits(self, row: Row) -> bool:
        """Whether `row` has a cell over each column, but perhaps for row names or an empty last."""
        if len(row) == self.width - 1:
            return self.has_row_names or not any(other[-1].strip() for other in self.body)
        return len(row) >= self.width and not filled(row[self.width :])

    def first_data_row(self, rows: Sequence[Row]) -> int:
        """Odd rows with numbers in them, such as "Gain,5", are no data if a header follows."""
        data = [index for index, row in enumerate(rows) if self.is_data(row)]
        fitting = next((index for index in data if self._is_regular(rows[index])), None)
        if fitting is None or fitting == data[0]:
            return data[0] if data else len(rows)
        if self.numeric:
            headed = any(
                self.fits(row) and not (self.is_title(row) or self.is_data(row))
                for row in rows[data[0] : fitting]
            )
            return fitting if headed else data[0]
        is_new = not any(self._recurring(rows[fitting], rows[fitting + 1 :]))
        return fitting + 1 if is_new and len(rows[data[0]]) > self.width else data[0]

    def _is_regular(self, row: Row) -> bool:
        return self.fits(row) and all(is_value(row[i]) for i in self.numeric if i < len(row))

    def is_annotation(self, row: Row, data: Sequence[Row]) -> bool:
        """Whether a row under the header holds units or questions, and is no faulty row of data."""
        cells = {index: cell.strip() for index, cell in enumerate(row) if cell.strip()}
        words = [cells[i] for i in self.numeric if i in cells and not is_value(cells[i])]
        if not any(cell.strip("-= ") for cell in cells.values()):
            # Dashes underline the names or say "no unit", unless they mark gaps further down.
            return not any(cell.strip() in cells.values() for other in data for cell in other)
        if are_units(row) and len(words) > 1:
            return True
        if not words or self.is_data(row) or any(self._recurring(row, data)):
            return False
        if are_units(row):
            return True
        like_numbers = any(
            looks_numeric(split_unit(word)[0]) or word[0].isdigit() for word in words
        )
        long_words = all(
            len(cell) > _LONGEST_LABEL for i, cell in cells.items() if i not in self.numeric
        )
        return not like_numbers and (len(words) > 1 or long_words)

    def _recurring(self, row: Row, others: Sequence[Row]) -> Iterator[bool]:
        for index, cell in enumerate(row):
            if not is_missing_number(cell):
                yield any(other[index : index + 1] == [cell] for other in others)

    def names_in(self, row: Row) -> list[str]:
        names = [tidy(cell) for cell in row]
        names[0] = re.sub(r"^#\s*(?!of\b)(?=\w)", "", names[0])
        if len(names) == self.width - 1 and self.fits(row):
            names.insert(0 if self.has_row_names else len(names), "")
        while len(names) > self.width and not names[-1]:
            names.pop()
        return names


def are_units(row: Row) -> bool:
    cells = [cell.strip() for cell in row if cell.strip()]
    return 2 * sum(_UNIT.fullmatch(cell) is not None for cell in cells) > len(cells)


def has_number(row: Row) -> bool:
    return not COMMENT.match(row[0]) and any(map(looks_numeric, row))


def is_value(cell: str) -> bool:
    return is_quantity(cell) or is_missing_number(cell)


def _are_row_names(column: Sequence[str], quoted: bool) -> bool:
    """R writes each row's name or number first, in quotes unless told not to, under no heading."""
    cells = [cell.strip() for cell in column]
    if len(set(cells)) < len(cells):
        return False
    if all(map(str.isdecimal, cells)):
        return quoted or all(int(a) < int(b) for a, b in itertools.pairwise(cells))
    return quoted or not any(map(looks_numeric, cells))
