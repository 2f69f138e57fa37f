"""Finding the column that says when each row happened."""

import re
from dataclasses import replace

import numpy as np

from gramian.runtime.errors import InputError
from gramian.runtime.options import option
from gramian.tables.labels import name_key
from gramian.tables.notation import CLOCK
from gramian.tables.table import Column, Table
from gramian.tables.typing.durations import DAY

_YEAR = 365.25 * DAY
# Fewer different times cannot be cut into a past, a future and folds.
_FEWEST_TIMES = 10
_SHARE_DATED = 0.9
# Dates in no order that span this many years, under a name that does not say, are births.
_GENERATION = 25
_AGE_CORRELATION = -0.9

_NOT_THE_ROWS = re.compile(
    r"(?i)birth|born|dob|brth|bday|geb(urt|oorte)|naiss|nacim|nascita|death|died|(?<![a-z])dod"
    r"|expir|founded|built|hire|matur"
)
_EVENT = re.compile(
    r"(?i)^(date|datum|fecha|day|dt|ds|month|period|time|datetime|timestamp)$|dte?day|visit|order"
    r"|sale|sold|transact|record|sampl|measur|observ|admi|event|creat|issue|report|invoice"
)
_LATER_EVENT = re.compile(r"(?i)(?<![a-z])(end|last|due)|updat|modif|discharg|ship|deliver|clos")
# The names and the range of a year, a month and a day.
_CALENDAR = (
    (("year", "yr"), 1800, 2200),
    (("month", "mnth"), 1, 12),
    (("day", "dayofmonth"), 1, 31),
)


def find_time(table: Table, target: Column) -> Column | None:
    """Return the column that dates the rows, or None. A date of birth does not.

    Of several, it is the one that the rows are sorted by, or else the one named for an event.
    Columns of years, months and days count as one, under the year's name.
    """
    columns = [c for c in table.columns if c.kind == "date"] or _calendar_columns(table)[:1]
    merits = {}
    for column in columns:
        if column.name == target.name or _NOT_THE_ROWS.search(column.name):
            continue
        times = _times(table, column)
        known = times[~np.isnan(times)]
        if len(known) < _SHARE_DATED * len(times) or len(np.unique(known)) < _FEWEST_TIMES:
            continue
        steps = np.diff(known)
        in_order = max(np.mean(steps >= 0), np.mean(steps <= 0)) >= 0.95
        named = _EVENT.search(column.name) is not None
        lifelong = np.ptp(known) >= _GENERATION * _YEAR and not (in_order or named)
        if not (lifelong or _follows_age(table, times)):
            merits[column] = (in_order, not _LATER_EVENT.search(column.name), named, len(known))
    return max(merits, key=merits.__getitem__, default=None)


def time_of(table: Table, name: str) -> np.ndarray:
    """Return a number for each row that puts the rows in the order of time; NaN where unknown.

    For dates it is the seconds since 1970, with the time of day if that has a column of its own.
    A column of numbers is taken as it is.
    """
    column = table.find(name, option("time"))
    if column.kind not in ("date", "number"):
        raise InputError(
            f"{option('time')} needs dates or numbers, but {column.name!r} holds text such as "
            f"{column.levels[0][:40]!r}."
        )
    return _times(table, column)


def clock_beside(table: Table, dates: Column) -> Column | None:
    """Return the column next to `dates` that holds their times of day, if they have none."""
    at = table.names.index(dates.name)
    beside = (table.columns[near] for near in (at + 1, at - 1) if 0 <= near < len(table.columns))
    clock = next((column for column in beside if column.notation.unit == CLOCK), None)
    return None if clock is None or np.nansum(dates.seconds() % DAY) else clock


def _times(table: Table, column: Column) -> np.ndarray:
    if column.kind == "number":
        calendar = _calendar_columns(table)
        if not calendar or calendar[0].name != column.name:
            return column.values
        year, month, day = (part.values for part in calendar)
        months = 12 * (year - 1970) + month - 1
        firsts = (
            np.nan_to_num(months).astype(np.int64).astype("datetime64[M]").astype("datetime64[D]")
        )
        return np.where(np.isnan(months), np.nan, DAY * (firsts.astype(np.int64) + day - 1))
    # Instants in several time zones are compared in one.
    in_one_zone = replace(column.notation, utc_offsets=column.notation.utc_offsets[:1])
    seconds = replace(column, notation=in_one_zone).seconds()
    clock = clock_beside(table, column)
    return seconds if clock is None else seconds + np.nan_to_num(clock.values)


def _calendar_columns(table: Table) -> list[Column]:
    """The columns of the year, the month and the day, if the table has all three."""
    numbers = {name_key(c.name): c for c in table.columns if c.kind == "number"}
    found = []
    for names, low, high in _CALENDAR:
        column = next((numbers[name] for name in names if name in numbers), None)
        if column is None or ((column.values < low) | (column.values > high)).any():
            return []
        found.append(column)
    return found


def _follows_age(table: Table, times: np.ndarray) -> bool:
    """Whether the dates fall as a column of ages rises."""
    for column in table.columns:
        if column.kind == "number" and re.search(r"(?i)(?<![a-z])age(?![a-z])", column.name):
            both = np.array([times, column.values])
            both = both[:, ~np.isnan(both).any(axis=0)]
            if (
                both.size
                and np.ptp(both, axis=1).all()
                and np.corrcoef(both)[0, 1] <= _AGE_CORRELATION
            ):
                return True
    return False
