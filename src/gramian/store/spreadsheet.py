"""CSV in which a user's text stays text, whichever separator a spreadsheet splits it on."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

# What starts a formula, with the full-width forms that some spreadsheets convert.
_OPERATOR = r"[=+\-@\uff1d\uff0b\uff0d\uff20]"
_FORMULA = rf"^([\t\r]|\s*=|\s*{_OPERATOR}\s*\S)"
_NUMBER = r"^\s*[+-]?(\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?\s*$"
# Quotes protect a cell only from a reader that splits on commas. To any other they stand in the
# middle of a cell, and a new cell starts after each separator inside them.
_AFTER_SEPARATOR = rf'([;|\t\r\n][\s"]*)({_OPERATOR})'
_AFTER_SPACE = r'( "*)(=\S)'
_NEEDS_QUOTES = r'[,;|"\t\r\n]'


def csv_header(names: Sequence[str]) -> str:
    """Return the line of column names."""
    return csv_rows([[name] for name in names])


def csv_rows(columns: Sequence[Any]) -> str:
    """Return one line for each row of the columns, which are sequences of numbers or of strings.

    An apostrophe goes before anything that a spreadsheet could run as a formula. NaN is left empty.
    """
    frame = pl.DataFrame({str(at): _cells(column) for at, column in enumerate(columns)})
    return frame.write_csv(include_header=False, quote_style="never")


def _cells(column: Any) -> pl.Series:
    if isinstance(column, np.ndarray) and column.dtype.kind in "fiu":
        return pl.Series(column, nan_to_null=True)
    text = pl.col("text")
    is_formula = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    marked = (
        pl.when(is_formula)
        .then("'" + text)
        .otherwise(text)
        .str.replace_all(_AFTER_SEPARATOR, "${1}'${2}")
        .str.replace_all(_AFTER_SPACE, "${1}'${2}")
    )
    quoted = (
        pl.when(text.str.contains(_NEEDS_QUOTES))
        .then('"' + text.str.replace_all('"', '""', literal=True) + '"')
        .otherwise(text)
    )
    cells = pl.DataFrame({"text": list(map(str, column))}, {"text": pl.String})
    return cells.select(text=marked).select(quoted).to_series()
