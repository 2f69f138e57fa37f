"""How people write numbers, dates and missing values."""

import math
import re
from collections.abc import Iterable, Sequence

from gramian.runtime.errors import InputError

MISSING = frozenset(
    ["", "?", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NULL", "null"]
)
# Among categories these may be real labels.
_MISSING_NUMBER = re.compile(
    r"|\?|[-\u2013\u2014]+|\.|n[./]?a\.?|-?nan|null|none|#(div/0|value|ref|num|null)!|#name\?",
    re.IGNORECASE,
)

SYMBOL = re.compile(r"\s*[$€£¥₹%]\s*")
WITH_UNIT = re.compile(r"[+-]?\d[\d.,]*\s*([^\W\d_]|°)[^\d]{0,8}")

_GROUPED = {
    decimal: re.compile(
        rf"[+-]?[1-9]\d{{0,2}}([{other}\s'\u2019])(\d{{2,3}}\1)*\d{{3}}(\{decimal}\d*)?"
    )
    for decimal, other in (".,", ",.")
}
_NEGATIVE = re.compile(r"\((.+)\)|(.+)-|\u2212(.+)")

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = (
    r"\d{4}([-/.])\d\d?\2\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d){1,2}|(19|20)\d\d-[01]\d"
    rf"|\d\d?[-. ]+{_MONTH}[- ,]+\d{{2,4}}|{_MONTH}[- ]+(\d\d?,? )?\d{{2,4}}"
)
_TIME = r"\d\d?:\d\d(:\d\d([.,]\d+)?)?\s?([ap]m)?\s?(z|utc|[+-]\d\d(:?\d\d)?)?"
DATE = re.compile(rf"({_DAY})(,?[t ]{_TIME})?|{_TIME}", re.IGNORECASE)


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
    word, sign = word.strip(), 1
    if negative := _NEGATIVE.fullmatch(word):
        word, sign = "".join(negative.groups("")), -1
        if word[0] in "+-":
            return math.nan
    if grouped := _GROUPED[decimal].fullmatch(word):
        word = word.replace(grouped[1], "")
    return sign * plain_number(word, decimal)


def looks_numeric(word: str) -> bool:
    """Whether `word` is a number with either decimal mark, perhaps with a currency or % sign."""
    if not math.isnan(plain_number(word, ".")):
        return True
    word = SYMBOL.sub("", word)
    return not (math.isnan(parse_number(word, ".")) and math.isnan(parse_number(word, ",")))


def mostly_numeric(words: Iterable[str]) -> bool:
    return sum(1 if looks_numeric(word) else is_missing_number(word) - 1 for word in words) > 0


def find_decimal_mark(
    columns: Iterable[Sequence[str]], separator: str | None, *, final: bool
) -> str | None:
    """Decide a file's decimal mark from the words in its columns.

    Most numbers can be read one way only. Where all can be read both ways (1,234), the separator
    may settle it. If not, return None, or raise when there are no more words to come.
    """
    votes = {".": 0, ",": 0}
    doubtful: dict[str, str] = {}
    for words in columns:
        if max(votes.values()) >= 200:
            break
        if not mostly_numeric(words[:30]):
            continue
        for word in (word for word in words if "." in word or "," in word):
            readable = [m for m in votes if not math.isnan(parse_number(SYMBOL.sub("", word), m))]
            if len(readable) == 1:
                votes[readable[0]] += 1
                if votes[readable[0]] % 20 == 0:
                    break
            elif readable:
                doubtful.setdefault("," if "," in word else ".", word.strip())
    if any(votes.values()):
        return max(votes, key=votes.__getitem__)
    if set(doubtful) == {"."} and separator != ";":
        return "."
    if not final:
        return None
    # Spreadsheets separate cells with commas only where the decimal mark is a point.
    if not doubtful or (separator == "," and "." not in doubtful):
        return "."
    word = next(iter(doubtful.values()))
    point, comma = (parse_number(SYMBOL.sub("", word), mark) for mark in ".,")
    raise InputError(
        f"{word!r} could be {point:g} or {comma:g}, and no other number shows which. "
        "Give --decimal . for the first, or --decimal , for the second."
    )
