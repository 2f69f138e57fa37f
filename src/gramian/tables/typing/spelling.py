"""How people write numbers and missing values."""

import math
import re
from collections.abc import Iterable

from gramian.tables.typing.durations import is_duration

MISSING = frozenset(
    {"", "?", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NaT"}
    | {"NULL", "null", r"\N"}
)
# Among categories these may be real labels.
_MISSING_NUMBER = re.compile(
    r"|\?|[-\u2013\u2014]+|\.|n[./]?a\.?|-?nan|null|none|#(div/0|value|ref|num|null)!|#name\?",
    re.IGNORECASE,
)

# In characters. Prose is not searched for numbers.
LONGEST_VALUE = 60
SYMBOL = re.compile(r"\s*[$€£¥₹%]\s*")
_WITH_UNIT = re.compile(r"([+-]?\d[\d.,]*)\s*((?:[^\W\d_]|°)\D{0,8})")
# A laboratory's <0.1, ND<10 or >=500: the value lies beyond what can be measured.
_CENSORED = re.compile(r"(?:(?:nd|bdl|b?lo[dq])\W{0,2}?)?([<>≤≥])=?\s*(.+?)\)?", re.IGNORECASE)
_ZERO_PADDED = re.compile(r"\s*0\d+([.,]\d+)?\s*")

_GROUPED = {
    decimal: re.compile(
        rf"[+-]?[1-9]\d{{0,2}}([{other}\s'\u2019])(\d{{2,3}}\1)*\d{{3}}(\{decimal}\d*)?"
    )
    for decimal, other in (".,", ",.")
}
_FULL_WIDTH = str.maketrans("\uff0e\uff0c\uff0d\uff0b", ".,-+")
_NEGATIVE = re.compile(r"\((.+)\)|(.+)-|\u2212(.+)")


def is_missing_number(word: str) -> bool:
    return word.strip() in MISSING or _MISSING_NUMBER.fullmatch(word.strip()) is not None


def plain_number(word: str, decimal: str) -> float:
    """Return the finite number that `word` spells without thousands marks, or NaN."""
    if "_" in word or (decimal == "," and "." in word):
        return math.nan
    try:
        value = float(word if decimal == "." else word.replace(",", "."))
    except ValueError:
        return math.nan
    return value if math.isfinite(value) else math.nan


def parse_number(word: str, decimal: str) -> float:
    """Return the finite number that `word` spells with the given decimal mark, or NaN."""
    if word[:1].isalpha():
        return math.nan
    value = plain_number(word, decimal)
    if not math.isnan(value):
        return value
    word = word.strip().translate(_FULL_WIDTH)
    sign = 1
    if negative := _NEGATIVE.fullmatch(word):
        word, sign = "".join(negative.groups("")), -1
        if word[0] in "+-":
            return math.nan
    if grouped := _GROUPED[decimal].fullmatch(word):
        word = word.replace(grouped[1], "")
    return sign * plain_number(word, decimal)


def split_unit(word: str) -> tuple[str, str]:
    """Split "12%", "$5" or "3 kg" into the number and its unit, which is "" if there is none."""
    if len(word.strip()) > LONGEST_VALUE:
        return word, ""
    if symbols := SYMBOL.findall(word):
        return SYMBOL.sub("", word), "".join(symbols).strip()
    parts = _WITH_UNIT.fullmatch(word.strip())
    return (parts[1], parts[2]) if parts else (word, "")


def split_censored(word: str) -> tuple[str, bool] | None:
    """Return the limit in a word such as "<0.1", and whether the value is below it."""
    parts = _CENSORED.fullmatch(word.strip())
    if parts is None or not looks_numeric(split_unit(parts[2])[0]):
        return None
    return parts[2], parts[1] in "<≤"


def is_zero_padded(word: str) -> bool:
    return _ZERO_PADDED.fullmatch(word) is not None


def looks_numeric(word: str) -> bool:
    """Whether `word` is a number with either decimal mark, perhaps with a currency or % sign."""
    if not math.isnan(plain_number(word, ".")):
        return True
    word = SYMBOL.sub("", word)
    return not (math.isnan(parse_number(word, ".")) and math.isnan(parse_number(word, ",")))


def is_quantity(word: str) -> bool:
    """Whether `word` is a number, a duration or a censored value."""
    if len(word.strip()) > LONGEST_VALUE:
        return not math.isnan(plain_number(word, "."))
    return looks_numeric(word) or is_duration(word) or split_censored(word) is not None


def mostly_quantities(words: Iterable[str]) -> bool:
    return sum(1 if is_quantity(word) else is_missing_number(word) - 1 for word in words) > 0
