"""How people and computers write dates, and the seconds since 1970 that each stands for."""

import datetime
import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from gramian.tables.notation import Notation
from gramian.tables.typing.durations import DAY, parse_duration
from gramian.tables.typing.spelling import LONGEST_VALUE

# In English, German, French, Spanish, Italian, Dutch and Portuguese.
_MONTH_NAMES = (
    "january januar jänner janvier enero gennaio januari janeiro",
    "february februar février febrero febbraio februari fevereiro",
    "march märz mrz mars marzo maart mrt março",
    "april avril abril aprile",
    "may mai mayo maggio mei maio",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dicembre dezembro",
)
_MONTHS = {
    name[:length]: number
    for number, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in range(3, len(name) + 1)
}
_MONTH = r"(?P<month>[^\W\d_]{3,10})\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_EITHER_ORDER = re.compile(rf"(?P<day>\d\d?)([-/.]) ?(?P<month>\d\d?)\2 ?{_YEAR}")
_DAY_FORMS = [
    re.compile(form, re.IGNORECASE)
    for form in (
        r"(?P<year>\d{4})([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)",
        r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
        r"(?P<year>(?:19|20)\d\d)[-/m](?P<month>\d\d)",
        r"(?P<month>\d\d?)/(?P<year>(?:19|20)\d\d)",
        r"(?P<year>(?:19|20)\d\d)[- ]?q(?P<quarter>[1-4])",
        rf"{_WEEKDAY}(?P<day>\d\d?)(?:st|nd|rd|th)?[-./ ]*{_MONTH}[-/, ]*{_YEAR}",
        rf"{_WEEKDAY}{_MONTH}[- ]+(?P<day>\d\d?)(?:st|nd|rd|th)?[-, ]+{_YEAR}",
        rf"{_MONTH}(?:-| +(?=(?:19|20)\d\d)){_YEAR}",
        rf"(?P<year>\d{{4}})[- ]{_MONTH}(?:[- ](?P<day>\d\d?))?",
    )
]
_WITH_TIME = re.compile(
    r"(?P<day>.+?\d)(?:,? +|[t_:])"
    r"(?P<time>\d\d?[:.]\d\d(?:[:.]\d\d(?:[.,]\d+)?)?(?: ?[ap]\.?m\.?)?"
    r"|(?<=t)\d{4}(?:\d\d(?:\.\d+)?)?)"
    r" ?(?P<zone>z|(?:utc|gmt)?[+-]\d\d(?::?\d\d)?|[a-z]{2,4}t|utc)?",
    re.IGNORECASE,
)
_PLAIN_ISO = re.compile(r"(?:\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?\n)++")
_EPOCH = datetime.date(1970, 1, 1).toordinal()
# Two-digit years up to this are in the 2000s, as for POSIX's strptime.
_LAST_SHORT_YEAR = 68

# What a count of each size counts: (smallest, largest, seconds per unit, the count at 1970).
# Spreadsheets count days, here for 1954 to 2064; Unix time is taken from 1989 to 2049.
_COUNTS = [
    (20_000, 60_000, DAY, 25_569),
    *((6e8 * scale, 2.5e9 * scale, 1 / scale, 0) for scale in (1, 1e3, 1e6, 1e9)),
]


def is_date(word: str) -> bool:
    """Whether `word` spells a date, with its day or its month first."""
    if len(word.strip()) > LONGEST_VALUE:
        return False
    day = _split(word)[0]
    return not (math.isnan(_day_seconds(day, True)) and math.isnan(_day_seconds(day, False)))


def is_counted_date(word: str) -> bool:
    """Whether `word` is a number that could be a recent Unix time or a spreadsheet's day."""
    return not math.isnan(_from_count(word))


def shown_order(words: Iterable[str]) -> tuple[bool | None, str | None]:
    """Return whether the day comes first, if a date shows it, or else a date that leaves doubt."""
    doubtful = None
    for word in words:
        if parts := _EITHER_ORDER.match(word.strip()):
            day, month = int(parts["day"]), int(parts["month"])
            if (day > 12) != (month > 12):
                return day > 12, None
            doubtful = doubtful or parts[0]
    return None, doubtful


def has_order(words: Iterable[str]) -> bool:
    """Whether any of `words` starts with a day and a month in digits."""
    return any(_EITHER_ORDER.match(word.strip()) for word in words)


def likely_order(words: Sequence[str], decimal: str | None) -> bool:
    """Guess whether the day comes first, among dates that could all be read both ways."""
    dates = [parts for word in words if (parts := _EITHER_ORDER.match(word.strip()))]
    if len({parts["year"] for parts in dates}) > 1:
        # Monthly data is dated on the first.
        for field in ("day", "month"):
            if all(int(parts[field]) == 1 for parts in dates):
                return field == "day"
    return decimal == "," or dates[0][2] != "/"


def utc_offsets(words: Iterable[str]) -> tuple[int, ...]:
    """Return the time zones that `words` name, the commonest first."""
    counts = Counter(_split(word)[2] for word in words)
    return tuple(offset for offset, _ in counts.most_common() if offset is not None)


def parse_dates(words: Sequence[str], notation: Notation) -> np.ndarray:
    """Return the seconds since 1970 on the writer's clock; NaN for what is no date.

    A time in a zone that is not among `notation.utc_offsets` is moved to the first of those.
    """
    words = list(words)
    if _PLAIN_ISO.fullmatch("\n".join([*words, ""])):
        try:
            return np.array(words, "datetime64[us]").astype(np.int64) / 1e6
        except ValueError:
            pass  # a day that no month has, which is marked below
    zones = notation.utc_offsets

    def parse(word: str) -> float:
        day, seconds, offset = _split(word)
        if zones and offset is not None and offset not in zones:
            seconds += zones[0] - offset
        midnight = _day_seconds(day, bool(notation.day_first))
        return _from_count(word) if math.isnan(midnight) else midnight + seconds

    return np.fromiter(map(parse, words), np.float64, len(words))


def _split(word: str) -> tuple[str, float, int | None]:
    """Return the text of the day, the seconds since midnight and the zone's offset."""
    word = word.strip()
    if len(word) in (12, 14) and word.isdecimal() and word[:2] in ("19", "20"):
        word = f"{word[:8]}T{word[8:]}"
    parts = _WITH_TIME.fullmatch(word)
    if parts is None:
        return word, 0.0, None
    seconds = _clock_seconds(parts["time"])
    return "" if math.isnan(seconds) else parts["day"], seconds, _offset(parts["zone"])


@lru_cache(DAY)
def _clock_seconds(time: str) -> float:
    if time[:4].isdecimal():
        time = f"{time[:2]}:{time[2:4]}:{time[4:] or '00'}"
    seconds = parse_duration(time if ":" in time else time.replace(".", ":", 2))
    return seconds if seconds <= DAY else math.nan


def _offset(zone: str | None) -> int | None:
    """None also for a zone's nickname, such as CST, which several zones share."""
    if zone is None:
        return None
    if parts := re.search(r"([+-])(\d\d):?(\d\d)?", zone):
        return int(f"{parts[1]}60") * (60 * int(parts[2]) + int(parts[3] or 0))
    return 0 if zone.lower() in ("z", "utc", "gmt") else None


@lru_cache(2**16)
def _day_seconds(text: str, day_first: bool) -> float:
    """The seconds from 1970 to the start of the day that `text` spells, or NaN."""
    if parts := _EITHER_ORDER.fullmatch(text):
        fields = parts.groupdict()
        if not day_first:
            fields["day"], fields["month"] = fields["month"], fields["day"]
    elif parts := next(filter(None, (form.fullmatch(text) for form in _DAY_FORMS)), None):
        fields = parts.groupdict()
    else:
        return math.nan
    year = int(fields["year"])
    if len(fields["year"]) == 2:
        year += 2000 if year <= _LAST_SHORT_YEAR else 1900
    month = fields.get("month") or str(3 * int(fields["quarter"]) - 2)
    try:
        date = datetime.date(
            year, _MONTHS.get(month.lower()) or int(month), int(fields.get("day") or 1)
        )
    except ValueError:
        return math.nan
    if text.isdecimal() and not 1900 <= year <= 2100:
        return math.nan
    return float(DAY * (date.toordinal() - _EPOCH))


def _from_count(word: str) -> float:
    try:
        count = float(word.replace(",", "."))
    except ValueError:
        return math.nan
    for smallest, largest, seconds, at_epoch in _COUNTS:
        if smallest <= count <= largest:
            return (count - at_epoch) * seconds
    return math.nan
