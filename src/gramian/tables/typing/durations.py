"""Durations and times of day, both read as seconds."""

import math
import re
from collections.abc import Sequence

from gramian.tables.notation import CLOCK, STOPWATCH

DAY = 86_400

_AMOUNT = r"\d+(?:[.,]\d+)?"
# 0:24:10, 24:10.5, 6:30 pm, and with days in front as Python and pandas print them.
_COLONS = re.compile(
    r"(?:(?P<days>-?\d+) days?,? )?(?P<sign>[-+]?)(?P<first>\d+):(?P<second>[0-5]\d)"
    r"(?::(?P<third>[0-5]\d))?(?P<fraction>[.,]\d+)?\s?(?:(?P<half>[ap])\.?m\.?)?",
    re.IGNORECASE,
)
_DOTTED_CLOCK = re.compile(r"([01]?\d|2[0-3])\.[0-5]\d\.[0-5]\d")
# ISO 8601's P1DT2H30M, and 2h 30min. One part alone, as in 5m, is a number with a unit.
_LETTERS = re.compile(
    rf"(?=P|.*[a-z] ?\d)P?(?:({_AMOUNT}) ?d ?)?T?(?:({_AMOUNT}) ?h(?:rs?)? ?)?"
    rf"(?:({_AMOUNT}) ?m(?:in)? ?)?(?:({_AMOUNT}) ?s(?:ec)?)?",
    re.IGNORECASE,
)


def parse_duration(word: str, unit: str = CLOCK) -> float:
    """Return the seconds that `word` spells, or NaN. `unit` says how to read "12:30"."""
    word = word.strip()
    if _DOTTED_CLOCK.fullmatch(word):
        word = word.replace(".", ":")
    if parts := _COLONS.fullmatch(word):
        return _from_colons(parts, unit)
    if (parts := _LETTERS.fullmatch(word)) and any(parts.groups()):
        amounts = (float(amount.replace(",", ".")) for amount in parts.groups("0"))
        return sum(amount * size for amount, size in zip(amounts, (DAY, 3600, 60, 1), strict=True))
    return math.nan


def is_duration(word: str) -> bool:
    return not math.isnan(parse_duration(word))


def duration_unit(words: Sequence[str]) -> str:
    """Return CLOCK if `words` could be times of day, and otherwise STOPWATCH.

    A clock stays under 24 hours, and passes 10 o'clock or writes a zero before the hour.
    Where some cells have three parts and others two, the two are minutes and seconds.
    """
    matches = (
        _COLONS.fullmatch(word.strip().replace(".", ":", 2 * (":" not in word))) for word in words
    )
    times = [parts for parts in matches if parts]
    if any(parts["half"] for parts in times):
        return CLOCK
    short = [parts for parts in times if not parts["third"]]
    if 0 < len(short) < len(times) or any(parts["fraction"] for parts in short):
        return STOPWATCH
    if any(parts["days"] or parts["sign"] or int(parts["first"]) > 23 for parts in times):
        return STOPWATCH
    return CLOCK if any(len(parts["first"]) == 2 for parts in times) else STOPWATCH


def _from_colons(parts: re.Match[str], unit: str) -> float:
    first = int(parts["first"])
    if parts["half"]:
        first = first % 12 + 12 * (parts["half"].lower() == "p")
    seconds: float = 60 * first + int(parts["second"])
    if parts["third"] or parts["half"] or unit == CLOCK:
        seconds = 60 * seconds + int(parts["third"] or 0)
    seconds += float((parts["fraction"] or "0").replace(",", "."))
    return DAY * int(parts["days"] or 0) + (-seconds if parts["sign"] == "-" else seconds)
