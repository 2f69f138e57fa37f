"""Columns of dates: where in the day, the week and the year each one falls."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from gramian.preprocessing.transformer import DECIMALS, Levels, Transformer, cells_of

HOUR = 3600.0
DAY = 24 * HOUR
WEEK = 7 * DAY
YEAR = 365.2425 * DAY
MONDAY = 4 * DAY  # the first after 1 January 1970
FIRST_WEEKEND_DAY = 5

# Monthly dates fall on the first, or on the 28th to the 31st, and their weekday means nothing.
_MONTHLY_DAYS = 4


class Cycle(NamedTuple):
    """A period in seconds, the step to which times are rounded down, and the span that shows it."""

    name: str
    period: float
    step: float
    needed_span: float


DAILY = Cycle("time of day", DAY, 1.0, 2 * DAY)
WEEKLY = Cycle("weekday", WEEK, DAY, 2 * WEEK)
# With a season unseen, the model would have to guess what happens in it.
YEARLY = Cycle("season", YEAR, DAY, 0.9 * YEAR)


@dataclass(eq=False)
class Cycles(Transformer):
    """One column of seconds since 1970, as a sine and a cosine for each cycle that it shows.

    The weekly cycle also gives a 0/1 output for Saturday and Sunday. A missing date gets zeros.
    The trend is not here: `Numbers` gives it.

    Parameters
    ----------
    column : int

    Attributes
    ----------
    first_, last_ : float
        The earliest and the latest time.
    hours_, weekdays_, month_days_, months_ : ndarray of bool
        Which of them occur.
    """

    column: int

    def partial_fit(self, X: Any, targets: Any = None) -> Self:
        if not self.is_fitted:
            self.first_ = np.inf
            self.last_ = -np.inf
            self.hours_ = np.zeros(24, bool)
            self.weekdays_ = np.zeros(7, bool)
            self.month_days_ = np.zeros(31, bool)
            self.months_ = np.zeros(12, bool)
        seconds = cells_of(X, self.column)
        seconds = seconds[~np.isnan(seconds)]
        self.first_ = float(seconds.min(initial=self.first_))
        self.last_ = float(seconds.max(initial=self.last_))
        days = (seconds // DAY).astype(np.int64).astype("datetime64[D]")
        months = days.astype("datetime64[M]")
        self.hours_[(seconds // HOUR % 24).astype(np.intp)] = True
        self.weekdays_[_weekday(seconds).astype(np.intp)] = True
        self.month_days_[(days - months).astype(np.intp)] = True
        self.months_[months.astype(np.intp) % 12] = True
        return self

    def cycles(self) -> list[Cycle]:
        """Return the cycles that the training rows both move within and cover."""
        varies = {
            DAILY: self.hours_.sum() > 1,
            WEEKLY: self.weekdays_.sum() > 1 and self.month_days_.sum() > _MONTHLY_DAYS,
            YEARLY: self.months_.sum() > 1,
        }
        span = self.last_ - self.first_
        return [cycle for cycle in varies if varies[cycle] and span >= cycle.needed_span]

    def transform(self, X: Any) -> np.ndarray:
        seconds = cells_of(X, self.column)
        outputs = []
        for cycle in self.cycles():
            angle = 2 * np.pi / cycle.period * (seconds // cycle.step * cycle.step % cycle.period)
            outputs += [np.sin(angle).round(DECIMALS), np.cos(angle).round(DECIMALS)]
            if cycle is WEEKLY:
                outputs.append(_weekday(seconds) >= FIRST_WEEKEND_DAY)
        return np.nan_to_num(np.reshape(outputs, (len(outputs), len(seconds))).T)

    def origins(self) -> np.ndarray:
        return np.full(len(self.suffixes(())), self.column)

    def suffixes(self, levels: Levels) -> list[str]:
        names = []
        for cycle in self.cycles():
            names += [f" ({cycle.name}, sine)", f" ({cycle.name}, cosine)"]
            if cycle is WEEKLY:
                names.append(" (weekend)")
        return names


def _weekday(seconds: np.ndarray) -> np.ndarray:
    """Monday is 0."""
    return (seconds - MONDAY) // DAY % 7
