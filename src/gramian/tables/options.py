"""What a user can say about a file where the file itself leaves doubt."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a file. Whatever is left unset is worked out from its content.

    Parameters
    ----------
    sheet
        The sheet of a workbook, by name or position. Default: the first that holds a table.
    separator
        The character between cells, or "tab", or "space" for aligned columns.
    decimal
        The decimal mark, "." or ",". The other then separates thousands.
    header
        Whether the first row of the table holds column names.
    skip
        How many lines stand above the table.
    encoding
        The text encoding, if not UTF-8, UTF-16 or cp1252. For example cp1251.
    missing
        A value that marks a missing cell, such as -200. May be repeated.
    categorical
        A column to read as categories even where it holds numbers. May be repeated.
    numeric
        A column to read as numbers even where they look like codes or dates. May be repeated.
    missing_codes
        Whether a code such as -200 or 999, recurring far from all other values, marks a gap.
    day_first
        Whether 03/04/2024 is the 3rd of April.
    pad_rows
        Accept rows with too few cells, and take their last cells as missing.
    drop
        Columns that will not be used. They are kept as written, so nothing in them is an error.

    Examples
    --------
    >>> ReadOptions(missing=-200, categorical="postcode").missing
    ('-200',)
    """

    sheet: str | None = None
    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    header: bool | None = None
    skip: int | None = None
    encoding: str | None = None
    missing: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    missing_codes: bool = True
    day_first: bool | None = None
    pad_rows: bool = False
    drop: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        # Python callers give one value bare, several as a list, and codes as numbers.
        for name in ("missing", "categorical", "numeric", "drop"):
            given = getattr(self, name)
            several = isinstance(given, Iterable) and not isinstance(given, str)
            object.__setattr__(self, name, tuple(map(str, given if several else [given])))
