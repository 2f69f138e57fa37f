"""Dates in ONNX, from text such as "2024-03-31 18:30" to seconds since 1970."""

import numpy as np

from gramian.preprocessing.date import DAY, HOUR
from gramian.store.onnx.graph import Tensor, where
from gramian.tables.notation import Notation

_YEAR_FIRST = r"\d{4}[-/.](0?[1-9]|1[0-2])[-/.](0?[1-9]|[12]\d|3[01])"
_DAY_FIRST = r"(0?[1-9]|[12]\d|3[01])[-/.](0?[1-9]|1[0-2])[-/.]\d{4}"
_MONTH_FIRST = r"(0?[1-9]|1[0-2])[-/.](0?[1-9]|[12]\d|3[01])[-/.]\d{4}"
_TIME = r"([01]?\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)?"
_DAYS_BEFORE_1970 = 719_469  # counted from the last day of February of the year 0


def date_seconds(texts: Tensor, notation: Notation) -> Tensor:
    """Read dates in digits: with the year first, or in the order that the training file had.

    The empty string gives NaN. Any other text stops the run with an error, since it cannot be cast
    to a number. So does a time zone that the training file did not have.
    """
    days = {None: _YEAR_FIRST, True: f"{_YEAR_FIRST}|{_DAY_FIRST}"}.get(
        notation.day_first, f"{_YEAR_FIRST}|{_MONTH_FIRST}"
    )
    pattern = f"({days})([T ]{_TIME}({_zones(notation.utc_offsets)})?)?"
    is_missing = texts.op("Equal", "")
    texts = where(is_missing, "1970-01-01", texts)
    texts = where(texts.op("RegexFullMatch", pattern=pattern), texts, "unreadable")
    day, time = _fields(_spaced(texts, "T", 2), " ", 2)
    for start_of_zone in "Z+-":
        (time,) = _fields(time, start_of_zone, 1)
    hours, minutes, seconds = (
        texts.graph.op("StringConcat", "0", field).as_float() for field in _fields(time, ":", 3)
    )
    midnight = DAY * _days_since_1970(day, bool(notation.day_first))
    return where(is_missing, np.nan, midnight + HOUR * hours + 60 * minutes + seconds)


def _zones(offsets: tuple[int, ...]) -> str:
    """The zones whose times are taken as written."""
    if not offsets:
        return r"Z|[+-]\d\d(:?\d\d)?"
    spellings = ["Z"] if 0 in offsets else []
    for offset in offsets:
        hours, minutes = divmod(abs(offset) // 60, 60)
        sign = "-" if offset < 0 else "[+]"
        spellings.append(f"{sign}{hours:02}(:?{minutes:02}){'' if minutes else '?'}")
    return "|".join(spellings)


def _days_since_1970(text: Tensor, day_first: bool) -> Tensor:
    for separator in "-/.":
        text = _spaced(text, separator, 3)
    words, _ = text.graph.ops("StringSplit", 2, text.reshape(-1))
    first, second, third = (words.take([at]).as_float() for at in range(3))
    is_year_first = first > 31
    year = where(is_year_first, first, third)
    month = where(is_year_first, second, second if day_first else first)
    day = where(is_year_first, third, first if day_first else second)
    # In a year that starts in March the leap day comes last, and five months have 153 days.
    is_early = (month < 3).as_float()
    year, month = year - is_early, month - 3 + 12 * is_early
    leap_days = _floor(year / 4) - _floor(year / 100) + _floor(year / 400)
    return 365 * year + leap_days + _floor((153 * month + 2) / 5) + day - _DAYS_BEFORE_1970


def _floor(values: Tensor) -> Tensor:
    return values.op("Floor")


def _fields(texts: Tensor, separator: str, count: int) -> list[Tensor]:
    """Split a column into its first `count` fields, which are empty where it has fewer."""
    padded = texts.op("StringConcat", separator * count).reshape(-1)
    fields, _ = texts.graph.ops("StringSplit", 2, padded, delimiter=separator)
    return [fields.take([at]) for at in range(count)]


def _spaced(texts: Tensor, separator: str, count: int) -> Tensor:
    """Join the first `count` fields by spaces."""
    joined, *rest = _fields(texts, separator, count)
    for field in rest:
        joined = joined.op("StringConcat", " ").op("StringConcat", field)
    return joined
