"""How a column is written, which a model remembers so that it reads new files the same way."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["number", "category", "text", "date"]

PERCENT = "%"
# The units of durations and times of day. Either is read as seconds; they differ on "12:30".
CLOCK = "h:mm"
STOPWATCH = "m:ss"


@dataclass(frozen=True, kw_only=True)
class Notation:
    """What the cells of one column showed about how it is written.

    Attributes
    ----------
    decimal : str or None
        The file's decimal mark, if any number showed it.
    unit : str
        The sign or word beside each number, such as "%" or "kg", or how a duration is written.
    magnitude : float
        The largest absolute number. It tells shares (0.42) from percentages (42).
    missing : tuple of float
        The codes, such as -200, that were found to mark missing values.
    yes_no : bool
        Whether the numbers are all 0 and 1, so that "yes" and "false" can stand for them.
    as_written : bool
        Whether the column was declared to hold labels, so that no spellings are merged.
    na_is_label : bool
        Whether "NA" is a label, as it is among regions.
    day_first : bool or None
        Whether 03/04/2024 is in April. None if no date is written that way.
    utc_offsets : tuple of int
        The time zones of the dates, in seconds east of Greenwich, the commonest first.
    dtype : {"", "bool", "int", "float", "str"}
        The type that a data frame gave the column; empty for a file.

    Examples
    --------
    >>> from gramian.tables import as_table
    >>> as_table({"humidity": ["42%", "65%"]}).columns[0].notation.unit
    '%'
    """

    decimal: str | None = None
    unit: str = ""
    magnitude: float = 0.0
    missing: tuple[float, ...] = ()
    yes_no: bool = False
    as_written: bool = False
    na_is_label: bool = False
    day_first: bool | None = None
    utc_offsets: tuple[int, ...] = ()
    dtype: str = ""
