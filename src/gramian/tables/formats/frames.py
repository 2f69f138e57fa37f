"""Tables that are already in memory: pandas and Polars frames, and arrays."""

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from gramian.runtime.errors import InputError
from gramian.tables.cells import EXACT_INTEGERS, CellBatch, Cells, RawTable
from gramian.tables.labels import tidy


def open_frame(data: Any) -> RawTable:
    """Open a data frame, a dict of columns or a 2-D array, importing no library for it."""
    names: Sequence[Any]
    if hasattr(data, "get_columns"):
        names, columns = data.columns, list(map(polars_cells, data.get_columns()))
    elif hasattr(data, "items") and getattr(data, "ndim", 2) == 2:
        names, columns = list(data), [_array_cells(values) for _, values in data.items()]
        if all(isinstance(name, numbers.Integral) for name in names):
            names = [""] * len(names)
    else:
        array = data if isinstance(data, np.ndarray) else np.array(data, object)
        if array.ndim != 2:
            raise InputError(f"it must have rows and columns, but its shape is {array.shape}.")
        names, columns = [""] * array.shape[1], list(map(_array_cells, np.asarray(array).T))
    if len({len(cells.numbers) for cells in columns}) != 1:
        raise InputError("it must have columns, all of one length.")
    block = CellBatch(columns, np.arange(1, len(columns[0].numbers) + 1))
    names = [tidy(str(name)) for name in names]
    return RawTable("data in memory", names, any(names), lambda _: iter([block]))


def polars_cells(series: Any) -> Cells:
    import polars as pl

    if series.dtype.is_integer() and not series.is_between(-EXACT_INTEGERS, EXACT_INTEGERS).all():
        series = series.cast(pl.String)
    if series.dtype == pl.Float64:
        return Cells(series.to_numpy())
    if series.dtype.is_numeric():
        return Cells(series.cast(pl.Float64).to_numpy())
    if series.dtype.is_nested() or series.dtype in (pl.Binary, pl.Object, pl.Duration):
        return Cells.of([_plain(value) for value in series.to_list()])
    series = series.cast(pl.String)
    # The first cells mostly show every category, which spares a search of the whole column.
    for searched in (series.head(1000), series):
        words = searched.drop_nulls().unique(maintain_order=True)
        coded = series.cast(pl.Enum(words), strict=False)
        if coded.null_count() == series.null_count():
            break
    codes = coded.to_physical().cast(pl.Int32).fill_null(-1)
    return Cells.of_codes(codes.to_numpy(), words.to_list())


def _array_cells(values: Any) -> Cells:
    if isinstance(getattr(values, "dtype", None), np.dtype) and values.dtype.kind in "iuf":
        return Cells.of_numbers(np.asarray(values))
    if hasattr(values, "notna"):
        values = values.astype(object).where(values.notna(), None)
    return Cells.of([_plain(value) for value in values])


def _plain(value: Any) -> str | float:
    if isinstance(value, bool | np.bool_) or not isinstance(value, numbers.Real):
        return "" if value is None else str(value)
    if isinstance(value, numbers.Integral) and abs(int(value)) > EXACT_INTEGERS:
        return str(value)
    return float(value) if value == value else ""
