"""Where the table starts among the first rows of a file, and whether it has a header."""

import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from gramian.runtime.errors import InputError
from gramian.runtime.options import option
from gramian.tables import limits
from gramian.tables.labels import label_key, listed, name_key, tidy
from gramian.tables.typing.dates import is_date
from gramian.tables.typing.spelling import (
    is_missing_number,
    is_quantity,
    looks_numeric,
    mostly_quantities,
    plain_number,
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
# A row with this many words a cell is a phrase that happens to have commas in it.
_PHRASE_WORDS = 2.5


@dataclass(frozen=True)
class Layout:
    """The table's columns, and how many rows stand above its data (`start`) and its header."""

    names: list[str]
    has_header: bool
    start: int
    titles: int


def filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def usual_width(rows: Sequence[Row]) -> int:
    """The commonest number of cells; a single cell counts only if nothing is wider."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(widths, key=lambda width: (widths[width], width), default=1)


def find_layout(
    rows: Sequence[Row],
    header: bool | None,
    known: Collection[str],
    *,
    aligned: bool = False,
    quoted: bool = False,
) -> Layout:
    """Find the layout of `rows`, none of them blank.

    The data starts at the first row that looks like the last ones. The header is the row above it
    that best serves as names; what stands above that is titles, and what stands below it, units.

    `header` is the user's word on it, and `known` the column names that a model expects.
    `aligned` says that spaces separate the cells, so that a title splits into many, and `quoted`
    that the rows start with a quote.
    """
    shape = _Shape.of(rows, aligned, quoted)
    first = shape.first_data_row(rows)
    at = _best_names(rows[:first], shape, known)
    is_comment = at < first and COMMENT.match(rows[at][0]) is not None
    if first < len(rows) and (is_comment or at == first):
        rest = [row for row in shape.body if row is not rows[first]]
        if header is not False and _is_header(
            rows[first], rest, shape.numeric, known, header, is_comment
        ):
            at = first
        elif at == first:
            header = False
    if at == len(rows):
        raise InputError("it holds no table.")
    if header is False:
        # With no header below it, a row with a number in it is data, however empty.
        sparse = (
            i for i, row in enumerate(rows[:at]) if len(row) == shape.width and _has_number(row)
        )
        start = next(sparse, first if is_comment else at)
        return Layout([""] * shape.width, False, start, start)
    start = at + 1
    while start < len(rows) - 1 and shape.is_annotation(rows[start], rows[max(first, start + 1) :]):
        start += 1
    return Layout(shape.names_in(rows[at]), True, start, at)


@dataclass(frozen=True)
class _Shape:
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
    def of(cls, rows: Sequence[Row], aligned: bool, quoted: bool) -> "_Shape":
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
            return len(row) == self.width > 1 and all(map(_is_value, row))
        if self.aligned and len(row) != self.width:
            return all(map(_is_value, row))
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
        return self.fits(row) and all(_is_value(row[i]) for i in self.numeric if i < len(row))

    def is_annotation(self, row: Row, data: Sequence[Row]) -> bool:
        """Whether a row under the header holds units or questions, and is no faulty row of data."""
        cells = {index: cell.strip() for index, cell in enumerate(row) if cell.strip()}
        words = [cells[i] for i in self.numeric if i in cells and not _is_value(cells[i])]
        if not any(cell.strip("-= ") for cell in cells.values()):
            # Dashes underline the names or say "no unit", unless they mark gaps further down.
            return not any(cell.strip() in cells.values() for other in data for cell in other)
        if _are_units(row) and len(words) > 1:
            return True
        if not words or self.is_data(row) or any(self._recurring(row, data)):
            return False
        if _are_units(row):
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


def _best_names(rows: Sequence[Row], shape: _Shape, known: Collection[str]) -> int:
    """Return which of the `rows` above the data is the header, or `len(rows)` if none is."""
    keys = set(map(name_key, known))

    def may_be_header(index: int) -> bool:
        row = rows[index]
        if len(row) == shape.width:
            return not shape.is_title(row)
        if COMMENT.match(row[0]):
            return False
        if shape.aligned:
            return shape.fits(row)
        # A header of the wrong length is a fault to report, not a title to skip.
        return not shape.is_title(row) or (index == len(rows) - 1 and filled(row) == len(row) > 1)

    def merit(index: int) -> tuple[Any, ...]:
        cells = {cell.strip() for cell in rows[index]} - {""}
        # Titles and survey questions are phrases; among equals, units come after the names.
        words = sum(len(cell.split()) for cell in cells) / len(cells)
        return (
            len(keys.intersection(map(name_key, cells))),
            not COMMENT.match(rows[index][0]),  # though NumPy writes its header as one
            shape.fits(rows[index]),
            not (shape.numeric and any(map(_has_number, rows[index:]))),
            not (index and _are_units(rows[index]) and may_be_header(index - 1)),
            len(cells),
            words < _PHRASE_WORDS,
            -index,
        )

    return max(filter(may_be_header, range(len(rows))), key=merit, default=len(rows))


def _are_units(row: Row) -> bool:
    cells = [cell.strip() for cell in row if cell.strip()]
    return 2 * sum(_UNIT.fullmatch(cell) is not None for cell in cells) > len(cells)


def _has_number(row: Row) -> bool:
    return not COMMENT.match(row[0]) and any(map(looks_numeric, row))


def _is_value(cell: str) -> bool:
    return is_quantity(cell) or is_missing_number(cell)


def _is_header(
    row: Row,
    body: Sequence[Row],
    numeric: Sequence[int],
    known: Collection[str],
    told: bool | None,
    under_comment: bool,
) -> bool:
    """Judge a first row that could be data: it holds numbers, or the table holds none."""
    words = [cell for cell in row if not _is_value(cell)]
    keys = set(map(name_key, known))
    if any(name_key(word) in keys for word in words) or (
        len(row) > 1 and all(name_key(cell) in keys for cell in row)
    ):
        return True
    if under_comment:
        return False
    if told:
        return True
    if not body:
        return not known and len(words) == filled(row)
    others = [index for index in range(min(len(row), len(body[0]))) if index not in numeric]
    recurs = [
        label_key(row[index]) in {label_key(other[index]) for other in body} or is_date(row[index])
        for index in others
        if row[index].strip()
    ]
    if not numeric:
        return 2 * sum(recurs) <= len(recurs) and not (known and any(recurs))
    cells = {index: row[index] for index in numeric if index < len(row)}
    names = [
        cell for cell in cells.values() if re.match(r"\s*[^\W\d]", cell) and not _is_value(cell)
    ]
    numbers = {index: cell for index, cell in cells.items() if looks_numeric(cell)}
    if any(recurs):
        return False
    if len(names) >= len(numbers):
        return bool(names)
    if _is_series(numbers, body, beside_words=bool(names or recurs)):
        return True
    if names:
        raise InputError(
            f"its first row has both names ({listed(names, 3)}) and numbers above numeric "
            f"columns. Give {option('header', True)} if it names the columns, or "
            f"{option('header', False)} if it is data."
        )
    return False


def _is_series(cells: dict[int, str], body: Sequence[Row], beside_words: bool) -> bool:
    """Whether numbers are names: pandas' 0, 1, 2, or years or wavelengths unlike those below."""
    values = [plain_number(cell, ".") for cell in cells.values()]
    steps = {round(b - a, 6) for a, b in itertools.pairwise(values)}
    if len(values) < 2 or not (all(s > 0 for s in steps) or all(s < 0 for s in steps)):
        return False
    below = [[plain_number(row[index].replace(",", "."), ".") for row in body] for index in cells]
    counting = steps == {1} and values[0] in (0, 1) and all(map(str.isdigit, cells.values()))
    if counting and (len(values) > 5 or all(any(v % 1 > 0 for v in vs) for vs in below[:-1])):
        return True
    apart = all(
        abs(value - column[0]) > 3 * (max(column) - min(column)) > 0
        for value, column in zip(values, below, strict=True)
    )
    years = steps <= {1, -1} and 1900 < values[0] < 2100
    if beside_words and years and values[0] not in below[0]:
        return True
    regular = len(values) > 5 or (len(steps) == 1 and len(values) > 2)
    return apart and regular and (beside_words or len(body) >= 5)


def _are_row_names(column: Sequence[str], quoted: bool) -> bool:
    """R writes each row's name or number first, in quotes unless told not to, under no heading."""
    cells = [cell.strip() for cell in column]
    if len(set(cells)) < len(cells):
        return False
    if all(map(str.isdecimal, cells)):
        return quoted or all(int(a) < int(b) for a, b in itertools.pairwise(cells))
    return quoted or not any(map(looks_numeric, cells))
