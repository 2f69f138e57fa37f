"""The one typing step: from the cells of any format to numbers, dates, categories or text."""

import re
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from gramian.runtime.options import option
from gramian.tables.cells import MAX_LEVELS, Cells, Declared
from gramian.tables.labels import label_key, number_text
from gramian.tables.notation import Kind, Notation
from gramian.tables.table import Column
from gramian.tables.typing import categories, dates, numbers, spelling
from gramian.tables.typing.context import FEW_VALUES, Context
from gramian.tables.words import among, spread_sample

# "verbatim" keeps each cell as it was written; "infer" decides from the cells.
Role = Kind | Literal["verbatim", "infer"]

# A count of days or seconds is a date only under such a name, and under "time" only Unix time.
_DATE_NAME = re.compile(
    r"(?i:(^|[\W_])(date|datum|datetime|timestamp|epoch|unix\w*|ts|dt|created|updated)($|[\W_])"
    r"|_at$)|[a-z](Date|Timestamp|At)$"
)
_TIME_NAME = re.compile(r"(?i:(^|[\W_])time($|[\W_]))|[a-z]Time$")
_FIRST_COMPACT_DATE = 19000101


@dataclass(frozen=True)
class ColumnSpec:
    """What is asked of a column. `notation` is None where it is still to be found."""

    name: str
    role: Role
    declared: Declared
    notation: Notation | None = None

    @property
    def may_be_numbers(self) -> bool:
        return self.role in ("number", "infer")


def type_column(spec: ColumnSpec, cells: Cells, context: Context) -> Column:
    """Type one column as `spec` asks.

    Left to the cells, it is dates if they spell dates; else labels if they are written as codes;
    else numbers if they are mostly numbers; else categories or, if mostly distinct, text.
    """
    name = spec.name
    if spec.role == "verbatim":
        return _unmerged(name, "text", cells.spelled(), Notation())
    notation = spec.notation or _first_notation(spec, cells, context)
    cells = _without_missing(cells, notation, context)
    inferred = spec.role == "infer"
    if spec.role == "date" or (inferred and _are_dates(name, cells)):
        cells = cells.spelled()
        return _unmerged(name, "date", cells, _date_notation(name, cells, notation, context))
    if inferred and (width := categories.code_width(name, cells)):
        _note_codes(name, "leading zeros", context)
        cells = cells.spelled(width)
    elif inferred and (twins := categories.twin_spellings(cells, context.decimal)):
        _note_codes(name, f"both {twins[0]} and {twins[1]} many times", context)
    elif spec.role == "number" or (inferred and not _plainly_words(cells)):
        parsed = numbers.parse(cells, context.decimal, spec.notation)
        if not inferred or numbers.are_meant(name, cells, parsed.cells, context):
            values, unit = numbers.finish(name, parsed, spec.declared, spec.notation, context)
            return Column(name, "number", values, (), spec.notation or replace(notation, unit=unit))
    cells = cells.spelled()
    if spec.role == "text" or len(cells.words) > MAX_LEVELS:
        column = _unmerged(name, "text", cells, notation)
    else:
        merge = not (notation.as_written or context.for_model)
        column = categories.category_column(name, cells, notation, context.notes, merge=merge)
    if spec.role != "infer":
        return replace(
            column, kind=spec.role, notation=replace(notation, decimal=context.shown_decimal)
        )
    mostly_distinct = len(column.levels) > max(
        FEW_VALUES, (len(column.values) - column.missing) / 2
    )
    return replace(column, kind="text" if mostly_distinct else "category")


def _note_codes(name: str, sign: str, context: Context) -> None:
    context.notes.append(
        f"Column {name!r} has {sign}, so it is read as labels. If it holds quantities, give "
        f"{option('numeric', name)}."
    )


def may_parse_early(cells: Cells, decimal: str) -> bool:
    """Whether a batch's words can become numbers before the rest of their column is seen."""
    return (
        any(map(spelling.looks_numeric, cells.words[:FEW_VALUES]))
        and not any(map(spelling.is_zero_padded, cells.words))
        and not categories.twin_spellings(cells, decimal)
    )


def _first_notation(spec: ColumnSpec, cells: Cells, context: Context) -> Notation:
    as_written = spec.role == "category"
    return Notation(
        decimal=context.shown_decimal,
        as_written=as_written,
        na_is_label=categories.is_na_a_label(cells.words, as_written=as_written),
        dtype=spec.declared.dtype,
    )


def _without_missing(cells: Cells, notation: Notation, context: Context) -> Cells:
    """Empty the cells that hold a common marker of a missing value, or one of the user's."""
    markers = spelling.MISSING - {"NA"} if notation.na_is_label else spelling.MISSING
    cells = cells.without(among(cells.words, markers))
    if told := context.options.missing:
        keys = {label_key(marker, ",") for marker in told}
        cells = cells.without([label_key(word, context.decimal) in keys for word in cells.words])
        cells = replace(cells, numbers=numbers.without_codes(cells.numbers, numbers.codes_in(told)))
    return cells


def _plainly_words(cells: Cells) -> bool:
    """Whether a glance shows that the cells are no numbers, which spares parsing each."""
    sample = spread_sample(cells.words) if len(cells.words) > MAX_LEVELS else cells.words
    return (
        bool(sample)
        and not any(
            spelling.is_quantity(spelling.split_unit(word)[0]) or spelling.is_quantity(word)
            for word in sample
        )
        and bool(np.isnan(cells.numbers).all())
    )


def _are_dates(name: str, cells: Cells) -> bool:
    """Judge by a sample. Most words must be dates, and every number."""
    named = _DATE_NAME.search(name) is not None
    sample = cells.numbers[:: max(1, len(cells.numbers) // 200)]
    sample = sample[~np.isnan(sample)]
    if len(sample) and not named and sample.min() < _FIRST_COMPACT_DATE:
        return False

    def is_date(word: str) -> bool:
        may_count = named or (len(word) > 8 and _TIME_NAME.search(name) is not None)
        return dates.is_date(word) or (may_count and dates.is_counted_date(word))

    words = [word for word in spread_sample(cells.words) if not spelling.is_missing_number(word)]
    others = [word for word in words if not is_date(word)]
    if not len(sample) and len(cells.words) < FEW_VALUES and not np.isnan(cells.numbers).all():
        return False  # the sample missed the numbers
    return (
        len(words) + len(sample) > 0
        and len(others) <= (len(words) + len(sample)) / 5
        and not any(map(spelling.looks_numeric, others))
        and all(is_date(number_text(number)) for number in sample)
    )


def _date_notation(name: str, cells: Cells, notation: Notation, context: Context) -> Notation:
    """Add the time zones, and the order of day and month: told, shown, known or likely."""
    sample = spread_sample(cells.words)
    if not (context.for_model or notation.utc_offsets):
        notation = replace(notation, utc_offsets=dates.utc_offsets(sample))
    if not dates.has_order(sample):
        return notation
    shown, doubtful = dates.shown_order(cells.words)
    known = (context.options.day_first, shown, notation.day_first)
    day_first = next((order for order in known if order is not None), None)
    if day_first is None:
        day_first = dates.likely_order(sample, context.shown_decimal)
        context.notes.append(
            f"In column {name!r}, {doubtful!r} is read with the {'day' if day_first else 'month'} "
            f"first. If that is wrong, give {option('day_first', not day_first)}."
        )
    return replace(notation, day_first=day_first)


def _unmerged(name: str, kind: Kind, cells: Cells, notation: Notation) -> Column:
    values = (
        cells.numbers if cells.codes is None else np.where(cells.codes < 0, np.nan, cells.codes)
    )
    levels = tuple(cells.words) if isinstance(cells.words, list) else cells.words
    return Column(name, kind, values, levels, notation)
