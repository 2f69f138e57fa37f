"""Where the table starts among the first rows of a file, and whether it has a header."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from gramian.runtime.errors import InputError
from gramian.tables.sniffing.header import best_names, is_header
from gramian.tables.sniffing.shape import (
    COMMENT,
    BodyShape,
    Row,
    has_number,
)


@dataclass(frozen=True)
class Layout:
    """The table's columns, and how many rows stand above its data (`start`) and its header."""

    names: list[str]
    has_header: bool
    start: int
    titles: int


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
    shape = BodyShape.of(rows, aligned, quoted)
    first = shape.first_data_row(rows)
    at = best_names(rows[:first], shape, known)
    is_comment = at < first and COMMENT.match(rows[at][0]) is not None
    if first < len(rows) and (is_comment or at == first):
        rest = [row for row in shape.body if row is not rows[first]]
        if header is not False and is_header(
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
            i for i, row in enumerate(rows[:at]) if len(row) == shape.width and has_number(row)
        )
        start = next(sparse, first if is_comment else at)
        return Layout([""] * shape.width, False, start, start)
    start = at + 1
    while start < len(rows) - 1 and shape.is_annotation(rows[start], rows[max(first, start + 1) :]):
        start += 1
    return Layout(shape.names_in(rows[at]), True, start, at)
