"""Tables that are already in memory: pandas and Polars frames, and arrays."""

import datetime
import numbers
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from gramian.runtime.errors import InputError
from gramian.tables.cells import EXACT_INTEGERS, Cells, Declared, RawTable
from gramian.tables.labels import tidy
from gramian.tables.notation import STOPWATCH
from gramian.tables.words import ManyWords

# So many first cells mostly show every category, which spares a search of the whole column.
_HEAD_ROWS = 1000
_DTYPES = {"b": "bool", "i": "int", "u": "int", "f": "float", "U": "str"}


def open_frame(data: Any) -> RawTable:
    """Open a data frame, a dict of columns, rows as dicts or a 2-D array, importing no library."""
    names: Sequence[Any]
    data = _records_as_columns(data)
    if hasattr(data, "get_columns"):
        names = data.columns
        series = data.get_columns()
    elif hasattr(data, "items") and getattr(data, "ndim", 2) == 2:
        names = list(data)
        series = [values for _, values in data.items()]
        if all(isinstance(name, numbers.Integral) for name in names):
            names = [""] * len(names)
    else:
        array = data if isinstance(data, np.ndarray) else np.array(data, object)
        if array.ndim != 2:
            raise InputError(f"it must have rows and columns, but its shape is {array.shape}.")
        names = [""] * array.shape[1]
        series = list(np.asarray(array).T)
    in_polars = hasattr(data, "get_columns")
    columns = list(map(polars_cells if in_polars else array_cells, series))
    if len({len(cells.numbers) for cells in columns}) != 1:
        raise InputError("it must have columns, all of one length.")
    declared = [polars_declared(s.dtype) if in_polars else _array_declared(s) for s in series]
    return RawTable.of("data in memory", [tidy(str(name)) for name in names], columns, declared)


def _records_as_columns(data: Any) -> Any:
    """Turn a list of dicts, or one dict of single values, into columns. Other data stays."""
    if isinstance(data, Mapping) and any(map(_is_one_value, data.values())):
        if not all(map(_is_one_value, data.values())):
            raise InputError("it must have single values, or columns that are all of one length.")
        data = [data]
    if not (isinstance(data, list | tuple) and data and all(isinstance(r, Mapping) for r in data)):
        return data
    names = dict.fromkeys(name for row in data for name in row)
    return {name: [row.get(name) for row in data] for name in names}


def _is_one_value(value: Any) -> bool:
    return isinstance(value, str) or not isinstance(value, Iterable)


def polars_cells(series: Any) -> Cells:
    """Return a Polars series as cells. Integers too long for a float keep every digit."""
    import polars as pl

    dtype = series.dtype
    if dtype == pl.Float64:
        return Cells(series.to_numpy())
    if dtype == pl.Duration:
        return Cells(series.dt.total_microseconds().cast(pl.Float64).to_numpy() / 1e6)
    if dtype.is_numeric():
        values = series.cast(pl.Float64).to_numpy()
        whole = dtype.is_integer() or (dtype.is_decimal() and not dtype.scale)
        if not (whole and (np.abs(values) >= EXACT_INTEGERS).any()):
            return Cells(values)
    if dtype == pl.Datetime and (zone := dtype.time_zone or "").startswith(("+", "-")):
        # Polars prints only named zones.
        offset = datetime.datetime.strptime(zone, "%z").utcoffset()
        series = (series.to_physical().cast(pl.Datetime(dtype.time_unit)) + offset).cast(
            pl.String
        ) + zone
    if dtype.is_nested() or dtype in (pl.Binary, pl.Object):
        return array_cells(series.to_list())
    return _string_cells(series.cast(pl.String))


def _string_cells(series: Any) -> Cells:
    import polars as pl

    words = series.head(_HEAD_ROWS).drop_nulls().unique(maintain_order=True)
    if 2 * len(words) < _HEAD_ROWS or len(series) <= _HEAD_ROWS:
        coded = series.cast(pl.Enum(words), strict=False)
        if coded.null_count() == series.null_count():
            codes = coded.to_physical().cast(pl.Int32).fill_null(-1)
            return Cells.of_codes(codes.to_numpy(), words.to_list())
    # Each cell is a word of its own. Those that repeat are found once the column is whole.
    present = series.is_not_null().to_numpy()
    return Cells.of_codes(
        np.where(present, present.cumsum() - 1, -1), ManyWords(series.drop_nulls())
    )


def polars_declared(dtype: Any) -> Declared:
    import polars as pl

    if dtype == pl.Duration:
        return Declared(unit=STOPWATCH)
    if dtype.is_numeric():
        return Declared(dtype="int" if dtype.is_integer() else "float")
    categorical = dtype in (pl.Categorical, pl.Enum)
    return Declared(dtype="bool" if dtype == pl.Boolean else "str", categorical=categorical)


def array_cells(values: Any) -> Cells:
    """Return a NumPy array, a pandas series or a list as cells."""
    dtype = getattr(values, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind in "iuf":
        return Cells.of_numbers(np.asarray(values))
    if isinstance(dtype, np.dtype) and dtype.kind == "m":
        return Cells(np.asarray(values) / np.timedelta64(1, "s"))
    if hasattr(values, "notna"):
        values = values.astype(object).where(values.notna(), None)
    return Cells.of(list(map(plain_cell, values)))


def _array_declared(values: Any) -> Declared:
    dtype = getattr(values, "dtype", None)
    categories = getattr(dtype, "categories", None)
    if categories is not None:
        return Declared(dtype=_array_declared(categories).dtype, categorical=True)
    kind = getattr(dtype, "kind", "O")
    if kind == "O":
        present = (v for v in values if isinstance(v, str | np.bool_ | numbers.Real) and v == v)
        kind = np.asarray(next(present, None)).dtype.kind
    return Declared(dtype=_DTYPES.get(kind, ""), unit=STOPWATCH if kind == "m" else "")


def plain_cell(value: Any) -> str | float:
    """Return a number as a float and anything else as its text, which is empty if missing."""
    if isinstance(value, str | float):
        return value if value == value else ""
    if isinstance(value, bool | np.bool_ | np.timedelta64) or not isinstance(value, numbers.Real):
        return "" if value is None else str(value)
    if isinstance(value, numbers.Integral) and abs(int(value)) > EXACT_INTEGERS:
        return str(value)
    return float(value) if value == value else ""
