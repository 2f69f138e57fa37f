"""Where the table starts among the first rows of a file, and whether it has a header."""

import itertools
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from gramian.runtime.errors import InputError
from gramian.tables import limits
from gramian.tables.labels import label_key, listed, name_key, tidy
from gramian.tables.typing.spelling import (
    DATE,
    is_missing_number,
    looks_numeric,
    mostly_numeric,
    plain_number,
)

Row = Sequence[str]

SAMPLE_ROWS = 200
# Wide tables show their layout in fewer rows.
SAMPLE_CELLS = 4_000
# Without the space it may be a value, such as the order number #1001.
COMMENT = re.compile(r"\s*(#+(\s|$)|```|//)")


@dataclass(frozen=True)
class Layout:
    """The table's columns, and how many of the rows looked at stand above its first data row."""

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
    rows: Sequence[Row], header: bool | None, known: Collection[str], *, aligned: bool = False
) -> Layout:
    """Find the layout of `rows`, none of them blank.

    `header` is the user's word on it, and `known` the column names that a model expects.
    `aligned` says that spaces separate the cells, so that a title splits into many.
    """
    plain = [row for row in rows if not COMMENT.match(row[0])] or rows
    width = usual_width(plain)
    limits.check_columns(width)
    body = [row for row in plain[1:] if len(row) == width]
    body = body[-max(8, SAMPLE_CELLS // width) :]
    columns = list(zip(*body, strict=True))
    numeric = [index for index, cells in enumerate(columns) if mostly_numeric(cells)]
    used = sum(map(bool, map(filled, columns))) or width

    def is_data(row: Row) -> bool:
        cells = [row[index] for index in numeric if index < len(row)]
        if 2 * filled(row) <= used:
            return len(row) == width > 1 and all(map(_is_value, row))
        if aligned and len(row) != width:
            return all(map(_is_value, row))
        return any(map(looks_numeric, cells)) or all(map(is_missing_number, cells))

    def is_title(row: Row) -> bool:
        after_index = len(row) == 2 and not row[0].strip()
        return 2 * filled(row) <= used and not after_index and len(plain) > 1

    first = next(
        (
            index
            for index, row in enumerate(rows)
            if not COMMENT.match(row[0]) and (is_data(row) if numeric else not is_title(row))
        ),
        len(rows),
    )

    def may_be_header(index: int) -> bool:
        row = rows[index]
        if len(row) == width:
            return not is_title(row)
        if COMMENT.match(row[0]):
            return False
        if aligned:
            return len(row) == width - 1 and _has_row_names(body)
        # A header of the wrong length is a fault to report, not a title to skip.
        return not is_title(row) or (index == first - 1 and filled(row) == len(row) > 1)

    # The fullest row of words above the data is the header. NumPy writes it as a comment.
    above = [
        (not COMMENT.match(rows[index][0]), filled(rows[index]), -index)
        for index in filter(may_be_header, range(first))
    ]
    at = -max(above)[2] if above else first
    is_comment = at < first and COMMENT.match(rows[at][0]) is not None
    if first < len(rows) and (is_comment or at == first):
        rest = [row for row in body if row is not rows[first]]
        if header is not False and _is_header(
            rows[first], rest, numeric, known, header, is_comment
        ):
            at = first
        elif at == first:
            header = False
    if at == len(rows):
        raise InputError("it holds no table.")
    if header is False:
        # With no header below it, a row with a number in it is data, however empty.
        sparse = (i for i, row in enumerate(rows[:at]) if len(row) == width and _has_number(row))
        start = next(sparse, first if is_comment else at)
        return Layout([""] * width, False, start, start)
    names = [tidy(cell) for cell in rows[at]]
    names[0] = re.sub(r"^#\s*(?!of\b)(?=\w)", "", names[0])
    if len(names) == width - 1 and _has_row_names(body):
        names.insert(0, "")
    while len(names) > width and not names[-1]:
        names.pop()
    return Layout(names, True, at + 1, at)


def _has_number(row: Row) -> bool:
    return not COMMENT.match(row[0]) and any(map(looks_numeric, row))


def _is_value(cell: str) -> bool:
    return looks_numeric(cell) or is_missing_number(cell)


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
        label_key(row[index]) in {label_key(other[index]) for other in body}
        or DATE.fullmatch(row[index].strip()) is not None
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
            "columns. Give --header if it names the columns, or --no-header if it is data."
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


def _has_row_names(body: Sequence[Row]) -> bool:
    """R writes each row's name or number first, under no heading."""
    cells = [row[0].strip() for row in body]
    if all(map(str.isdecimal, cells)):
        return all(int(b) - int(a) == 1 for a, b in itertools.pairwise(cells))
    return len(set(cells)) == len(cells) and not any(map(looks_numeric, cells))
