"""Reading a column as numbers: units, durations, censored values, and what is left over."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gramian.runtime.errors import InputError
from gramian.runtime.options import option
from gramian.tables.cells import Cells, Declared
from gramian.tables.labels import is_long_integer, listed, number_text, yes_or_no
from gramian.tables.notation import CLOCK, PERCENT, STOPWATCH, Notation
from gramian.tables.typing import durations, spelling
from gramian.tables.typing.context import FEW_VALUES, Context

_TIME_UNITS = (CLOCK, STOPWATCH)
# V45.8 among diagnoses such as 410.1.
_LETTERED_CODE = re.compile(r"\s*[A-Z]\d+(\.\d+)?\s*")


class Parsed(NamedTuple):
    """Cells with as many numbers as could be read, and the unit that was taken off them."""

    cells: Cells
    unit: str = ""


def parse(cells: Cells, decimal: str, known: Notation | None) -> Parsed:
    """Read every cell that spells a number. `known` is how the column was written before."""
    if not cells.words:
        return Parsed(cells)
    cells = cells.parsed(decimal)
    cells = cells.without(list(map(spelling.is_missing_number, cells.words)))
    if known and known.yes_no:
        cells = cells.replacing([yes_or_no(word) for word in cells.words])
    if any(map(durations.is_duration, cells.words[:FEW_VALUES])):
        return _parse_durations(cells, known)
    return _parse_with_unit(cells, decimal, known)


def _parse_durations(cells: Cells, known: Notation | None) -> Parsed:
    unit = durations.duration_unit(cells.words) if known is None else known.unit
    # 58.2 beside 1:01.4 is seconds. Any other bare number has no known unit.
    if unit not in _TIME_UNITS or (cells.numbers >= (60 if unit == STOPWATCH else 1e-9)).any():
        return Parsed(cells)
    seconds = [durations.parse_duration(word, unit) for word in cells.words]
    return Parsed(cells.replacing(seconds), unit)


def _parse_with_unit(cells: Cells, decimal: str, known: Notation | None) -> Parsed:
    parts = list(map(spelling.split_unit, cells.words))
    values = np.array([spelling.parse_number(bare, decimal) for bare, _ in parts])
    units = {unit for (_, unit), value in zip(parts, values, strict=True) if value == value} - {""}
    if len(units) != 1:
        return Parsed(cells)
    (unit,) = units
    values[[not own for _, own in parts]] = np.nan
    is_symbol = spelling.SYMBOL.fullmatch(unit) is not None
    # 12% beside 0.12 may be the same amount or not, and 1O beside 9 is a slip.
    if (unit == PERCENT or not is_symbol) and np.nan_to_num(cells.numbers).any():
        return Parsed(cells)
    # A few such as 3A and 4A are labels.
    measured = len(values) > FEW_VALUES or (values % 1 > 0).any()
    if is_symbol or (measured if known is None else bool(known.unit)):
        return Parsed(cells.replacing(values), unit)
    return Parsed(cells)


def are_meant(name: str, written: Cells, parsed: Cells, context: Context) -> bool:
    """Whether a column is meant to be numbers, so that a word left in `parsed` is a mistake."""
    if not parsed.words:
        # With no number beside them, "None" and "-" are labels.
        return not (written.words and parsed.is_blank())
    words = parsed.words
    counts = parsed.word_counts()
    numbers = parsed.numbers[~np.isnan(parsed.numbers)]
    distinct = np.unique(numbers)
    whole = bool((distinct == np.round(distinct)).all())
    if all(map(is_long_integer, words)):
        return not whole or len(numbers) > counts.sum()
    if all(spelling.looks_numeric(word) or durations.is_duration(word) for word in words):
        return True
    # Measurements seldom repeat; the steps of 1, 2, 3, >3 do.
    measured = not whole or len(distinct) > min(FEW_VALUES, len(numbers) / 2)
    if measured and all(map(spelling.split_censored, words)):
        return True
    units = {spelling.split_unit(word)[1] for word in words}
    if len(words) > FEW_VALUES and "" not in units:
        return len(units) <= 2
    if len(numbers) < counts.sum():
        return len(distinct) > FEW_VALUES and (not whole or len(words) <= 3)
    choices = len(distinct) <= FEW_VALUES and counts.min() >= max(3, len(numbers) / 100)
    codes = len(words) > FEW_VALUES and counts.sum() >= len(numbers) / 10
    lettered = 1 < len(words) <= counts.sum() / 2 and all(map(_LETTERED_CODE.fullmatch, words))
    if lettered or (whole and (choices or codes)):
        context.notes.append(
            f"Column {name!r} mixes numbers with {listed(words, 3)}, so it is read as labels."
        )
        return False
    return True


def finish(
    name: str, parsed: Parsed, declared: Declared, known: Notation | None, context: Context
) -> tuple[np.ndarray, str]:
    """Return the column's numbers and their unit, or name the first cell that is no number."""
    cells, unit = parsed
    if cells.words:
        cells = cells.replacing([spelling.parse_number(w, context.decimal) for w in cells.words])
        cells = _with_censored(name, cells, unit or (known.unit if known else ""), context)
    _refuse_strays(name, cells, context, inferred=known is None)
    values = cells.numbers
    # A model that knows nothing of its numbers was fitted on what a sheet stores, not shows.
    if declared.unit == PERCENT and not unit and (known is None or known.magnitude or known.unit):
        values = np.round(100 * values, 12)
        unit = PERCENT
    elif declared.unit != PERCENT:
        unit = unit or declared.unit
    if known is None and unit:
        reading = "as seconds" if unit in _TIME_UNITS else f"in {unit}, as {_example(unit)}"
        context.notes.append(f"Column {name!r} is read {reading}.")
    if context.options.missing:
        values = without_codes(values, codes_in(context.options.missing))
    if known is not None:
        values = _in_known_unit(name, without_codes(values, known.missing), unit, known, context)
    return values, unit


def _example(unit: str) -> str:
    return "12 for 12%" if unit == PERCENT else "plain numbers"


def codes_in(markers: Sequence[str]) -> list[float]:
    """Return the user's markers of missing values as numbers; NaN for those that are words."""
    return [spelling.parse_number(marker.replace(",", "."), ".") for marker in markers]


def without_codes(values: np.ndarray, codes: Sequence[float]) -> np.ndarray:
    """Put NaN for each of `codes`, also as a file with 32-bit floats has rounded it."""
    if not codes:
        return values
    with np.errstate(over="ignore"):
        marked = np.isin(values, [*codes, *np.array(codes, np.float32).tolist()])
    return np.where(marked, np.nan, values) if marked.any() else values


def _with_censored(name: str, cells: Cells, unit: str, context: Context) -> Cells:
    """Take half the limit for a value below it, as laboratories do, and the limit for one above."""
    values = np.full(len(cells.words), np.nan)
    for at, word in enumerate(cells.words):
        if censored := spelling.split_censored(word):
            written, below = censored
            bare, own_unit = spelling.split_unit(written)
            limit = (
                spelling.parse_number(bare, context.decimal) if own_unit in ("", unit) else math.nan
            )
            values[at] = limit / 2 if below and limit > 0 else limit
    read = ~np.isnan(values)
    if read.any():
        first = int(read.argmax())
        count = cells.word_counts()[read].sum()
        context.notes.append(
            f"Column {name!r} gives a limit in place of a value in {count:,} of its cells. "
            "Below a limit counts as half of it, and above as the limit: "
            f"{cells.words[first].strip()!r} is read as {values[first]:g}."
        )
    return cells.replacing(values)


def _in_known_unit(
    name: str, values: np.ndarray, unit: str, known: Notation, context: Context
) -> np.ndarray:
    """Bring `values`, written in `unit`, to the unit that the column had before."""
    if unit == known.unit or {unit, known.unit} <= set(_TIME_UNITS):
        return values
    if unit and known.unit:
        raise InputError(f"column {name!r} is in {unit}, but it was in {known.unit} before.")
    largest = np.fmax.reduce(np.abs(values))
    if (
        unit == PERCENT
        and known.magnitude
        and (known.magnitude <= 1 or largest > 10 * known.magnitude)
    ):
        context.notes.append(f"Column {name!r} held shares before, so 12% is read as 0.12.")
        return values / 100
    if known.unit == PERCENT and known.magnitude >= 10 and largest <= 1 and (values % 1 > 0).any():
        raise InputError(
            f"column {name!r} was in percent before, up to {known.magnitude:g}%, but has no % "
            f"sign here, and {largest:g} could be {largest:g}% or {100 * largest:g}%. Add the sign."
        )
    return values


def _refuse_strays(name: str, cells: Cells, context: Context, *, inferred: bool) -> None:
    strays = np.isinf(cells.numbers)
    if cells.codes is not None:
        strays |= cells.codes >= 0
    if not strays.any():
        return
    row = int(strays.argmax())
    code = -1 if cells.codes is None else cells.codes[row]
    word = cells.words[code].strip() if code >= 0 else number_text(cells.numbers[row])
    fault = "is not a finite number" if "inf" in word.lower() else "is not a number"
    if spelling.is_quantity(word):
        fault = f"is not written like the other numbers (decimal mark {context.decimal!r})"
    if others := int(strays.sum()) - 1:
        fault += f", like {others:,} more in that column"
    advice = f"Correct it, or name it with {option('missing')} if it marks a missing value."
    if inferred:
        advice += f" If the column holds labels, name it with {option('categorical')}."
    place = f"{context.row_word} {context.row_numbers[row]}, column {name!r}"
    raise InputError(f"{place}: {word[:60]!r} {fault}. {advice}")
