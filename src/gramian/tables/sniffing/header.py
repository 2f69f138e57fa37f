"""Which row names the columns, if any does."""

import itertools
import re
from collections.abc import Collection, Sequence
from typing import Any

from gramian.runtime.errors import InputError
from gramian.runtime.options import option
from gramian.tables.labels import label_key, listed, name_key
from gramian.tables.sniffing.shape import (
    COMMENT,
    BodyShape,
    Row,
    are_units,
    filled,
    has_number,
    is_value,
)
from gramian.tables.typing.dates import is_date
from gramian.tables.typing.spelling import (
    looks_numeric,
    plain_number,
)

# A row with this many words a cell is a phrase that happens to have commas in it.
_PHRASE_WORDS = 2.5


def best_names(rows: Sequence[Row], shape: BodyShape, known: Collection[str]) -> int:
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
            not (shape.numeric and any(map(has_number, rows[index:]))),
            not (index and are_units(rows[index]) and may_be_header(index - 1)),
            len(cells),
            words < _PHRASE_WORDS,
            -index,
        )

    return max(filter(may_be_header, range(len(rows))), key=merit, default=len(rows))


def is_header(
    row: Row,
    body: Sequence[Row],
    numeric: Sequence[int],
    known: Collection[str],
    told: bool | None,
    under_comment: bool,
) -> bool:
    """Judge a first row that could be data: it holds numbers, or the table holds none."""
    words = [cell for cell in row if not is_value(cell)]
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
        cell for cell in cells.values() if re.match(r"\s*[^\W\d]", cell) and not is_value(cell)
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
